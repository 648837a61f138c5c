//! Exports a design as Verilog, and drives the tools that read it: Verilator, Icarus, Yosys
//! and nextpnr.

mod area;
mod error;
mod export;
mod flow;
mod folder;
mod formal;
mod lint;
mod registers;
mod replace;
mod soc;
mod testbench;
mod tool;
mod verilator;

pub use area::{Area, ecp5_area};
pub use error::Error;
pub use export::{FILE_LIST, Stub, export, export_stub, export_with, verilog_ports};
pub use flow::{
    Cells, Clock, Implementation, Part, PinDelays, Placement, Sources, StandardCells, Step,
    Synthesis, Target, Unit, Usage, implement, map_to_library, synthesize,
};
pub use folder::{in_temporary_folder, write_generated};
pub use formal::{Check, Counterexample, Findings, Reach, model_check, model_check_from_zero};
pub use heddle_runtime::tools::Tool;
pub use lint::{compile_in_icarus, lint};
pub use replace::{Replacement, replace};
pub use soc::{DRIVER_FOLDER, export_core};
pub use testbench::export_testbench;
pub use verilator::{Verilated, VerilatorEngine, VerilatorOptions, simulate};
