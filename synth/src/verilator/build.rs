//! Builds Verilog into a shared library, once for each content.
//!
//! It calls the C++ compiler itself, because Verilator's makefiles refuse a path with a space.

use std::env::consts::DLL_SUFFIX;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use heddle_hdl::{PortInfo, VerilogFile, verilog_name};
use heddle_runtime::tools::cache_folder;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use crate::error::AtPath;
use crate::export::{FILE_LIST, Scratch};
use crate::tool::Run;
use crate::{Error, Tool};

const BRIDGE: &str = include_str!("bridge.cpp");
const RUNTIME: &str = include_str!("runtime.cpp");
const SETTINGS: &str = "settings.vlt";
const GENERATED: &str = "generated";
/// Small functions keep the C++ compiler's time linear.
const VERILATOR_FLAGS: &str = "--cc --prefix Vtop -O3 --x-assign fast --no-timing \
    -Wno-fatal -Wno-lint -Wno-style --output-split 10000 --output-split-cfuncs 1000";
const COMPILER_FLAGS: &str = "-std=c++17 -fPIC -fvisibility=hidden -w -DVL_TIME_CONTEXT -c";
/// Each unit pays for Verilator's headers once, so generated files are compiled in bundles of about
/// this many bytes.
const BYTES_IN_A_UNIT: u64 = 2 << 20;

/// Further flags for Verilator, and for the C++ of every cycle.
#[derive(Clone, Copy)]
pub(super) struct Effort(&'static str, &'static str);

impl Effort {
    pub const CHECKED: Self = Self("-DHEDDLE_CHECKS -DHEDDLE_STRESS", "-O1");
    pub const FASTEST: Self = Self("--x-initial fast --no-assert", "-O2 -march=native");
}

/// What the bridge must know of a top module.
#[derive(Clone)]
pub(super) struct Top {
    /// Those beside the clock and reset.
    pub ports: Vec<PortInfo>,
    pub has_clock: bool,
    pub has_reset: bool,
    /// The modules in which every signal is to be a net.
    pub open_modules: Vec<String>,
}

impl Top {
    fn ports_header(&self) -> String {
        let own = self.ports.iter().map(|port| (verilog_name(&port.name), port.width));
        let implicit = [("clk", self.has_clock), ("reset", self.has_reset)];
        let implicit = implicit.into_iter().filter(|&(_, has)| has).map(|(it, _)| (it.into(), 1));
        let entry = |(name, width): (String, usize)| {
            format!(" DO({}, \"{name}\", {width})", name.replace('$', "__024"))
        };
        format!("#define FOR_EACH_PORT(DO){}\n", String::from_iter(own.chain(implicit).map(entry)))
    }

    fn settings(&self) -> String {
        let open = |name: &String| {
            let pattern = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "*");
            format!("public_flat_rd -module \"{pattern}\" -var \"*\"\n")
        };
        format!("`verilator_config\n{}", String::from_iter(self.open_modules.iter().map(open)))
    }
}

/// The library for this Verilog, from the cache or newly built.
pub(super) fn library(
    files: Vec<VerilogFile>,
    top: &Top,
    effort: Effort,
) -> Result<PathBuf, Error> {
    let scratch = Scratch::of(files)?;
    let version = Tool::Verilator.run(scratch.path(), ["--version"])?;
    let (ports, settings) = (top.ports_header(), top.settings());
    let recipe = [&*version, VERILATOR_FLAGS, COMPILER_FLAGS, BRIDGE, RUNTIME, &ports, &settings];
    let sources = scratch.files.iter().flat_map(|file| [&*file.name, &*file.text]);
    cached(recipe.into_iter().chain([effort.0, effort.1]).chain(sources), DLL_SUFFIX, || {
        scratch.add("ports.h", &ports)?;
        scratch.add(SETTINGS, &settings)?;
        scratch.add("bridge.cpp", BRIDGE)?;
        scratch.add("runtime.cpp", RUNTIME)?;
        build(&scratch, &version, effort)
    })
}

/// The cache's copy of the file that `make` makes from this recipe.
fn cached<'a>(
    recipe: impl IntoIterator<Item = &'a str>,
    suffix: &str,
    make: impl FnOnce() -> Result<PathBuf, Error>,
) -> Result<PathBuf, Error> {
    let mut hash = Xxh3::new();
    recipe.into_iter().for_each(|text| hash.update(text.as_bytes()));
    let cache = cache_folder().ok_or_else(|| {
        Tool::Verilator.failed("there is no folder for its builds; set XDG_CACHE_HOME to one")
    })?;
    let cache = cache.join("verilator");
    fs::create_dir_all(&cache).at(&cache)?;
    let kept = cache.join(format!("{:032x}{suffix}", hash.digest128()));

    // Whoever wants the same file waits for this build, instead of doing it again.
    let lock_path = kept.with_extension("lock");
    let lock = File::create(&lock_path).at(&lock_path)?;
    lock.lock().at(&lock_path)?;
    if !kept.exists() {
        let partial = kept.with_extension("partial");
        fs::copy(make()?, &partial).at(&partial)?;
        fs::rename(&partial, &kept).at(&kept)?;
    }
    Ok(kept)
}

/// A C++ file, and its optimisation flags.
type Unit = (String, &'static str);

fn build(scratch: &Scratch, version: &str, effort: Effort) -> Result<PathBuf, Error> {
    let folder = scratch.path();
    let compiler = Tool::CppCompiler.run(folder, ["--version"])?;
    let files = ["--Mdir", GENERATED, "--top-module", scratch.top(), SETTINGS, "-f", FILE_LIST];
    let flags = [VERILATOR_FLAGS, effort.0].into_iter().flat_map(str::split_whitespace);
    Tool::Verilator.run(folder, flags.chain(files))?;
    let root = Tool::Verilator.run(folder, ["--getenv", "VERILATOR_ROOT"])?;
    let root = root.trim().lines().last().unwrap_or_default();
    let includes =
        [format!("-I{root}/include"), format!("-I{root}/include/vltstd"), format!("-I{GENERATED}")];
    let compile = |(file, optimisation): Unit| {
        let flags = [COMPILER_FLAGS, optimisation].into_iter().flat_map(str::split_whitespace);
        let flags = flags.chain(includes.iter().map(String::as_str));
        let object = format!("{file}.o");
        Tool::CppCompiler.run(folder, flags.chain([&*file, "-o", &object]))?;
        Ok(folder.join(object))
    };

    let mut units = bundles(scratch, effort)?;
    units.push(("bridge.cpp".to_owned(), "-O1"));
    let recipe = [version, &compiler, COMPILER_FLAGS, RUNTIME];
    // Nothing that holds the run-time library's lock waits for rayon, so this cannot deadlock.
    let (objects, runtime) = rayon::join(
        || units.into_par_iter().with_max_len(1).map(compile).collect::<Result<Vec<_>, _>>(),
        || cached(recipe, ".o", || compile(("runtime.cpp".to_owned(), "-O1"))),
    );

    let mut link = Vec::from(["-shared", "-pthread", "-o", "library"].map(PathBuf::from));
    // Linux would leave a DPI function that nothing defines to crash at its first call.
    link.extend(cfg!(target_os = "linux").then(|| "-Wl,--no-undefined".into()));
    link.extend(objects?.into_iter().chain([runtime?]));
    Tool::CppCompiler.run(folder, link)?;
    Ok(folder.join("library"))
}

/// Writes files that include the generated ones. Code that runs only once is not optimised.
fn bundles(scratch: &Scratch, effort: Effort) -> Result<Vec<Unit>, Error> {
    let sources = generated_sources(&scratch.path().join(GENERATED))?;
    let mut units = Vec::new();
    for (slow, optimisation) in [(false, effort.1), (true, "-O0")] {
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
