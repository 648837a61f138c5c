//! The lines of the host's source that its calls come from, by the executable's debug information.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian};
use elf::ElfStream;
use elf::abi::ELFCOMPRESS_ZLIB;
use elf::endian::AnyEndian;
use heddle_runtime::sanitize::Line;

type Tables = Context<EndianSlice<'static, NativeEndian>>;

pub struct Lines {
    executable: PathBuf,
    tables: OnceCell<Option<Tables>>,
}

/// Whether a file belongs to CUDA or to C++, which tells the user less than their line that called it.
fn is_library(file: &str) -> bool {
    let marks = ["/include/cuda", "/include/crt/", "/cccl/", "/thrust/", "/cub/", "/include/c++/"];
    file.ends_with(".stub.c") || marks.iter().any(|mark| file.contains(mark))
}

fn section(elf: &mut ElfStream<AnyEndian, File>, name: &str) -> Option<Vec<u8>> {
    let header = *elf.section_header_by_name(name).ok()??;
    match elf.section_data(&header).ok()? {
        (bytes, None) => Some(bytes.to_vec()),
        (bytes, Some(packing)) if packing.ch_type == ELFCOMPRESS_ZLIB => {
            miniz_oxide::inflate::decompress_to_vec_zlib(bytes).ok()
        }
        (bytes, Some(_)) => {
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(bytes).ok()?;
            let mut whole = Vec::new();
            decoder.read_to_end(&mut whole).ok().map(|_| whole)
        }
    }
}

/// The tables borrow their sections, which are therefore kept until Heddle exits.
fn read(executable: &Path) -> Option<Tables> {
    let mut elf = ElfStream::open_stream(File::open(executable).ok()?).ok()?;
    let dwarf = Dwarf::load(|id| {
        let bytes = section(&mut elf, id.name()).unwrap_or_default();
        Ok::<_, ()>(EndianSlice::new(bytes.leak(), NativeEndian))
    });
    Context::from_dwarf(dwarf.ok()?).ok()
}

impl Lines {
    pub fn new(executable: PathBuf) -> Self {
        Self { executable, tables: OnceCell::new() }
    }

    /// The innermost of the user's lines among some callers. It needs a build with `-g`.
    pub fn find(&self, callers: &[u64]) -> Option<Line> {
        let tables = self.tables.get_or_init(|| read(&self.executable)).as_ref()?;
        callers.iter().find_map(|&address| {
            let mut frames = tables.find_frames(address).skip_all_loads().ok()?;
            std::iter::from_fn(|| frames.next().ok()?).find_map(|frame| {
                let place = frame.location?;
                Some((place.file.filter(|it| !is_library(it))?.to_owned(), place.line?))
            })
        })
    }
}
