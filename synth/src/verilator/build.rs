//! Builds the exported Verilog into a shared library, once for each content.
//!
//! It calls the C++ compiler itself, because Verilator's makefiles refuse a path with a space.

use std::env::consts::DLL_SUFFIX;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use heddle_hdl::{Design, verilog_name};
use heddle_runtime::hardware::pins::{self, Input, Output};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::error::AtPath;
use crate::export::{FILE_LIST, Scratch};
use crate::tool::cache_folder;
use crate::{Error, Tool};

const BRIDGE: &str = include_str!("bridge.cpp");
const GENERATED: &str = "generated";
/// Small functions keep the C++ compiler's time linear.
const VERILATOR_FLAGS: &str = "--cc --prefix Vgpu -DHEDDLE_CHECKS -O3 --x-assign fast --no-timing \
    -Wno-fatal -Wno-lint -Wno-style --output-split 10000 --output-split-cfuncs 1000";
const COMPILER_FLAGS: &str = "-std=c++17 -fPIC -fvisibility=hidden -w -DVL_TIME_CONTEXT -c";
/// Each unit pays for Verilator's headers once, so generated files are compiled in bundles of about
/// this many bytes.
const BYTES_IN_A_UNIT: u64 = 2 << 20;

/// The library for this design, from the cache or newly built.
pub(super) fn library(design: &Design) -> Result<PathBuf, Error> {
    let scratch = Scratch::new(design)?;
    let version = Tool::Verilator.run(scratch.path(), ["--version"])?;
    let ports = ports_header();
    let recipe = [&*version, VERILATOR_FLAGS, COMPILER_FLAGS, BRIDGE, &ports];
    let mut hash = Sha256::new();
    for text in recipe.into_iter().chain(scratch.files.iter().map(|file| &*file.text)) {
        hash.update(text);
    }
    let name = format!("{:x}", hash.finalize());

    let cache = cache_folder().ok_or_else(|| {
        Tool::Verilator.failed("there is no folder for its builds; set XDG_CACHE_HOME to one")
    })?;
    let cache = cache.join("verilator");
    fs::create_dir_all(&cache).at(&cache)?;
    let library = cache.join(format!("{name}{DLL_SUFFIX}"));

    // Whoever wants the same library waits for this build, instead of doing it again.
    let lock_path = library.with_extension("lock");
    let lock = File::create(&lock_path).at(&lock_path)?;
    lock.lock().at(&lock_path)?;
    if !library.exists() {
        scratch.add("ports.h", &ports)?;
        scratch.add("bridge.cpp", BRIDGE)?;
        let built = build(&scratch)?;
        let partial = library.with_extension("partial");
        fs::copy(built, &partial).at(&partial)?;
        fs::rename(&partial, &library).at(&library)?;
    }
    Ok(library)
}

fn ports_header() -> String {
    fn for_each(names: impl Iterator<Item = &'static str>) -> String {
        names
            .enumerate()
            .map(|(index, name)| format!(" DO({index}, {})", verilog_name(name)))
            .collect()
    }
    [
        ("INPUT_COUNT", Input::ALL.len().to_string()),
        ("OUTPUT_COUNT", Output::ALL.len().to_string()),
        ("MAX_BEAT_BYTES", pins::MAX_BEAT_BYTES.to_string()),
        ("READ_DATA", pins::READ_DATA.to_owned()),
        ("WRITE_DATA", pins::WRITE_DATA.to_owned()),
        ("WRITE_STROBES", pins::WRITE_STROBES.to_owned()),
        ("FOR_EACH_INPUT(DO)", for_each(Input::ALL.iter().map(|input| input.name()))),
        ("FOR_EACH_OUTPUT(DO)", for_each(Output::ALL.iter().map(|output| output.name()))),
    ]
    .map(|(name, value)| format!("#define {name} {value}\n"))
    .concat()
}

/// A C++ file, and its optimisation flag.
type Unit = (String, &'static str);

fn build(scratch: &Scratch) -> Result<PathBuf, Error> {
    let folder = scratch.path();
    Tool::CppCompiler.find()?;
    let files = ["--Mdir", GENERATED, "--top-module", scratch.top(), "-f", FILE_LIST];
    Tool::Verilator.run(folder, VERILATOR_FLAGS.split_whitespace().chain(files))?;
    let root = Tool::Verilator.run(folder, ["--getenv", "VERILATOR_ROOT"])?;
    let root = root.trim().lines().last().unwrap_or_default();
    let includes =
        [format!("-I{root}/include"), format!("-I{root}/include/vltstd"), format!("-I{GENERATED}")];

    let mut units = bundles(scratch)?;
    units.insert(0, ("bridge.cpp".to_owned(), "-O1"));
    let objects: Vec<String> = units.iter().map(|(file, _)| format!("{file}.o")).collect();
    units.into_par_iter().with_max_len(1).try_for_each(|(file, optimisation)| {
        let flags = COMPILER_FLAGS.split_whitespace().chain(includes.iter().map(String::as_str));
        let object = format!("{file}.o");
        Tool::CppCompiler.run(folder, flags.chain([optimisation, &file, "-o", &object])).map(drop)
    })?;

    let link = ["-shared", "-pthread", "-o", "library"];
    Tool::CppCompiler.run(folder, link.into_iter().chain(objects.iter().map(String::as_str)))?;
    Ok(folder.join("library"))
}

/// Writes files that include the generated ones. Code that runs only once is not optimised.
fn bundles(scratch: &Scratch) -> Result<Vec<Unit>, Error> {
    let sources = generated_sources(&scratch.path().join(GENERATED))?;
    let mut units = Vec::new();
    for (slow, optimisation) in [(false, "-O1"), (true, "-O0")] {
        let sources = || sources.iter().filter(|(name, _)| name.ends_with("__Slow.cpp") == slow);
        let count =
            sources().map(|(_, bytes)| bytes).sum::<u64>().div_ceil(BYTES_IN_A_UNIT) as usize;
        for first in 0..count {
            let share = sources().skip(first).step_by(count);
            let text: String = share.map(|(name, _)| format!("#include \"{name}\"\n")).collect();
            let file = format!("unit{}.cpp", units.len());
            scratch.add(&file, &text)?;
            units.push((file, optimisation));
        }
    }
    Ok(units)
}

/// The name and size of each C++ file, largest first.
fn generated_sources(folder: &Path) -> Result<Vec<(String, u64)>, Error> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cpp") {
            sources.push((name, entry.metadata().at(folder)?.len()));
        }
    }
    sources.sort_by(|left, right| (right.1, &right.0).cmp(&(left.1, &left.0)));
    Ok(sources)
}
