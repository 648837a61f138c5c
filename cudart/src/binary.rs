//! Checks that an executable can run on Heddle, before it starts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use elf::abi::{DT_NEEDED, DT_RPATH, SHF_ALLOC, SHT_DYNAMIC, SHT_NOTE};
use elf::endian::AnyEndian;
use elf::{ElfBytes, ElfStream, ParseError};
use heddle_runtime::InputError;

use crate::fatbin;

/// What a program must be built with.
pub const FLAGS: [&str; 3] = ["-arch=compute_75", "-cudart", "shared"];

/// What an executable says of itself.
#[derive(Default)]
struct Facts {
    /// The name of the runtime library that it loads.
    library: Option<String>,
    has_own_search_path: bool,
    has_kernels: bool,
    /// Whether its device code was compiled in pieces, with `-rdc`.
    is_relocatable: bool,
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
        let mut needed = needed.filter_map(|entry| names.get(entry.d_val() as usize).ok());
        facts.library = needed.find(|name| name.starts_with("libcudart.so")).map(str::to_owned);
    }
    facts.has_own_search_path = entries.iter().any(|entry| entry.d_tag == DT_RPATH);
    if let Some((symbols, names)) = elf.dynamic_symbol_table()? {
        let mut names = symbols.iter().filter_map(|it| names.get(it.st_name as usize).ok());
        facts.has_kernels = names.any(|name| name == "__cudaRegisterFunction");
    }
    facts.is_relocatable = elf.section_header_by_name("__nv_relfatbin")?.is_some();
    if let Some(section) = elf.section_header_by_name(".nv_fatbin")?.copied() {
        let (mut rest, _) = elf.section_data(&section)?;
        while let Some(fatbin) = fatbin::length(rest).and_then(|length| rest.split_off(..length)) {
            facts.has_ptx.push(fatbin::best_ptx(fatbin).is_some());
            rest = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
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

/// Gives the library to preload, if the program would look for it in a place of its own. A script,
/// or a program whose CUDA is all in its libraries, passes.
pub fn check(path: &Path, libraries: &[&str]) -> Result<Option<String>, InputError> {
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
            let advice =
                "it is neither a `.cu` file nor a program; `heddle run` takes jobs and PTX";
            return Err(wrong(advice.into()));
        }
    };
    let fault = match &facts.library {
        Some(name) if !libraries.contains(&name.as_str()) => {
            format!("it needs {name}, and Heddle stands in for CUDA 12 and 13")
        }
        None if !facts.has_ptx.is_empty() => "it has the CUDA runtime linked statically".into(),
        _ if facts.is_relocatable => {
            return Err(wrong("Heddle cannot link device code; rebuild it without `-rdc`".into()));
        }
        _ if facts.has_kernels && !facts.has_ptx.contains(&true) => {
            "it has no PTX, only code for NVIDIA's GPUs".into()
        }
        _ => return Ok(facts.library.filter(|_| facts.has_own_search_path)),
    };
    Err(wrong(format!("{fault}; rebuild it with `nvcc {}`", FLAGS.join(" "))))
}
