//! From Verilog to area, a clock rate and a bitstream: Yosys, nextpnr and a packer.
//!
//! The tools work in one folder, where their inputs, scripts and logs stay for the user to read.

mod carries;
mod floorplan;
mod liberty;
mod pairing;
mod part;
mod ports;
mod refine;
mod report;
mod route;
mod router_log;
mod statistics;
mod target;
mod yosys;

use std::iter::once;
use std::path::Path;

use heddle_hdl::{Design, VerilogFile, VerilogOptions};

pub use liberty::{StandardCells, map_to_library};
pub use part::Part;
pub use report::{Clock, PinDelays, Step, Usage};
pub use route::{Implementation, Placement, implement};
pub use statistics::{Cells, Unit};
pub use target::Target;
pub(crate) use target::{SYNTH_ECP5, map_logic_to_ecp5};
pub(crate) use yosys::read_commands;
pub use yosys::{Synthesis, synthesize};

use crate::Error;
use crate::folder::Folder;

/// The Verilog to synthesize.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sources {
    /// Every file.
    pub files: Vec<VerilogFile>,
    /// The top module.
    pub top: String,
    /// The modules whose area is wanted too. Any but the top one cost a second run of Yosys.
    pub units: Vec<String>,
}

impl Sources {
    /// These files, with no units.
    pub fn new(files: Vec<VerilogFile>, top: &str) -> Self {
        Self { files, top: top.to_owned(), units: Vec::new() }
    }

    /// A design's export. Each of its modules is a unit, and holds its own memories.
    pub fn of(design: &Design) -> Self {
        let files = design.verilog(&VerilogOptions::default());
        let modules = files.iter().take(design.modules().len() - design.foreign().len());
        let units: Vec<_> = modules.map(|file| file.name.trim_end_matches(".v").into()).collect();
        Self { files, top: String::clone(&units[0]), units }
    }

    /// Writes the files in a folder, and clears the way there for `outputs`.
    fn write<'a>(&self, path: &'a Path, outputs: &[&str]) -> Result<Folder<'a>, Error> {
        self.check_names()?;
        let names = self.files.iter().map(|file| &*file.name).chain(outputs.iter().copied());
        let folder = Folder::claim(path, ".heddle-flow", &names.collect::<Vec<_>>())?;
        self.files.iter().try_for_each(|file| folder.write(&file.name, &file.text))?;
        Ok(folder)
    }

    /// Names go into scripts as they are.
    fn check_names(&self) -> Result<(), Error> {
        let plain = |name: &str| {
            name.starts_with(|first| first != '.')
                && name.chars().all(|each| each.is_ascii_alphanumeric() || "_.".contains(each))
        };
        let files = self.files.iter().map(|file| &file.name);
        let odd = files.chain(once(&self.top)).chain(&self.units).find(|name| !plain(name));
        odd.map_or(Ok(()), |name| Err(Error::Name(name.clone())))
    }
}
