//! A board, as its TOML file describes it. Those that ship are in the repository's `boards/`.

mod constraints;
mod file;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use heddle_isa::Config;
use heddle_runtime::{InputError, read_text};
use heddle_synth::Part;

use self::file::BoardFile;
use crate::MemoryKind;

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../boards/", $name, ".toml")))),*]
    };
}

const SHIPPED: &[(&str, &str)] =
    &shipped!["ulx3s-85f", "ulx3s-25f", "colorlight-i5", "tang-nano-20k", "basys3", "arty-a7-100t"];

/// An FPGA board with a serial line and 3.3 V pins.
#[derive(Clone, Debug)]
pub struct Board {
    name: String,
    /// Where a file that it names is looked for.
    folder: PathBuf,
    pub(crate) file: BoardFile,
}

impl Board {
    /// The names of the boards that ship with Heddle.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SHIPPED.iter().map(|&(name, _)| name)
    }

    /// The shipped board of this name, or else the board in the file at this path.
    pub fn find(name: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = name.as_ref();
        let name = path.to_string_lossy().into_owned();
        let text = match SHIPPED.iter().find(|(shipped, _)| *shipped == name) {
            Some((_, text)) => text.to_string(),
            None if path.extension().is_none() && !path.exists() => {
                return Err(InputError::unknown("board", &name, Self::names()));
            }
            None => read_text(path)?,
        };
        let file = BoardFile::parse(&text).map_err(|error| InputError::in_source(path, error))?;
        Ok(Self { name, folder: path.parent().unwrap_or(path).to_owned(), file })
    }

    /// The name or the path by which it was found.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its FPGA.
    pub fn part(&self) -> &Part {
        &self.file.part.0
    }

    /// Its name to `openFPGALoader --board`, if its file gives one.
    pub fn loader(&self) -> Option<&str> {
        self.file.loader.as_deref()
    }

    /// The machine that suits it: the name of a preset, or the path of a file.
    pub fn machine(&self) -> PathBuf {
        let machine = &self.file.machine;
        Config::preset(machine).map_or_else(|| self.folder.join(machine), |_| machine.into())
    }

    /// The clock rate that suits that machine.
    pub fn mhz(&self) -> f64 {
        *self.file.mhz.get_ref()
    }

    /// The memory that it uses unless another is chosen.
    pub fn memory(&self) -> MemoryKind {
        self.file.memory.default.as_ref().map_or(MemoryKind::BlockRam, |kind| *kind.get_ref())
    }

    pub(crate) fn oscillator_hz(&self) -> u64 {
        (self.file.oscillator.mhz.get_ref() * 1e6).round() as u64
    }
}
