//! Checks that an executable can run on Heddle, before it starts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use elf::abi::{DT_NEEDED, DT_RPATH, SHF_ALLOC, SHT_DYNAMIC, SHT_NOTE};
use elf::endian::AnyEndian;
use elf::{ElfBytes, ElfStream, ParseError};
use heddle_runtime::InputError;

use crate::fatbin;
use crate::libraries::{CLOSED, STAND_INS, needs_closed};

/// How to get a program that Heddle can run.
pub const REMEDY: &str = "rebuild it with `nvcc -arch=compute_75 -cudart shared`, or in any way after `eval \"$(heddle env)\"`";

/// What an executable says of itself.
#[derive(Default)]
struct Facts {
    /// The names of the libraries that it loads.
    libraries: Vec<String>,
    has_own_search_path: bool,
    has_kernels: bool,
    /// For each of its fat binaries, whether that has PTX.
    has_ptx: Vec<bool>,
}

fn read(file: File) -> Result<Facts, ParseError> {
    let (mut elf, mut facts) = (ElfStream::<AnyEndian, _>::open_stream(file)?, Facts::default());
    let dynamic = elf.section_headers().iter().find(|it| it.sh_type == SHT_DYNAMIC);
    let names = dynamic.and_then(|it| elf.section_headers().get(it.sh_link as usize)).copied();
    let entries: Vec<_> = elf.dynamic()?.into_iter().flatten().collect();
    if let Some(names) = names {
        let names = elf.section_data_as_strtab(&names)?;
        let needed = entries.iter().filter(|entry| entry.d_tag == DT_NEEDED);
        facts.libraries = needed
            .filter_map(|it| names.get(it.d_val() as usize).ok())
            .map(str::to_owned)
            .collect();
    }
    facts.has_own_search_path = entries.iter().any(|entry| entry.d_tag == DT_RPATH);
    if let Some((symbols, names)) = elf.dynamic_symbol_table()? {
        let mut names = symbols.iter().filter_map(|it| names.get(it.st_name as usize).ok());
        facts.has_kernels = names.any(|name| name == "__cudaRegisterFunction");
    }
    for name in [".nv_fatbin", "__nv_relfatbin"] {
        if let Some(section) = elf.section_header_by_name(name)?.copied() {
            let fatbins = fatbin::all_in(elf.section_data(&section)?.0);
            facts.has_ptx.extend(fatbins.map(|fatbin| fatbin::best_ptx(fatbin, 0).is_some()));
        }
    }
    Ok(facts)
}

/// Whether a file starts as a binary or a script does.
pub fn is_executable(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && matches!(&start, [b'#', b'!', ..] | b"\x7fELF")
}

/// A script's text, or the sections that a binary loads. Its other sections name the compiler's temporary files.
pub fn content(path: &Path) -> Result<Vec<u8>, InputError> {
    let bytes = std::fs::read(path)
        .map_err(|error| InputError::in_file(path, format!("cannot read it: {error}")))?;
    let loaded = ElfBytes::<AnyEndian>::minimal_parse(&bytes).ok().and_then(|elf| {
        let sections = elf.section_headers()?.iter();
        let loaded =
            sections.filter(|it| it.sh_flags & u64::from(SHF_ALLOC) != 0 && it.sh_type != SHT_NOTE);
        Some(
            loaded
                .map(|it| Some(elf.section_data(&it).ok()?.0))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        )
    });
    Ok(loaded.unwrap_or(bytes))
}

/// Gives the libraries to preload, if the program would look for them in a place of its own. A script,
/// or a program whose CUDA is all in its libraries, passes.
pub fn check(path: &Path) -> Result<Vec<String>, InputError> {
    let wrong = |message: String| InputError::in_file(path, message);
    let unreadable = |error| wrong(format!("cannot read it: {error}"));
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(wrong("it is not a file".into()));
    }
    let (file, mut start) = (File::open(path).map_err(unreadable)?, Vec::new());
    (&file).take(4).read_to_end(&mut start).map_err(unreadable)?;
    let facts = match start.as_slice() {
        [b'#', b'!', ..] => Facts::default(),
        b"\x7fELF" => read(file).map_err(|error| wrong(format!("it is damaged: {error}")))?,
        _ => {
            let advice = "it is neither a `.cu` or `.py` file nor a program; `heddle run` takes jobs and PTX";
            return Err(wrong(advice.into()));
        }
    };
    let needs =
        |stem: &str| facts.libraries.iter().find(|it| it.starts_with(&format!("lib{stem}.so")));
    if let Some((name, ..)) = CLOSED.iter().find(|closed| needs(closed.1).is_some()) {
        return Err(wrong(needs_closed(name)));
    }
    let fault = match needs("cudart") {
        Some(name) if STAND_INS.iter().all(|it| it.0 != name) => {
            format!("it needs {name}, and Heddle stands in for CUDA 12 and 13")
        }
        None if !facts.has_ptx.is_empty() => "it has the CUDA runtime linked statically".into(),
        _ if facts.has_kernels && !facts.has_ptx.contains(&true) => {
            "it has no PTX, only code for NVIDIA's GPUs".into()
        }
        runtime => {
            let ours =
                runtime.into_iter().chain(needs("cuda")).filter(|_| facts.has_own_search_path);
            return Ok(ours.cloned().collect());
        }
    };
    Err(wrong(format!("{fault}; {REMEDY}")))
}
