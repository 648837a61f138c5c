//! Exports a design as Verilog, and drives the tools that read it: Verilator, Icarus and Yosys.

mod area;
mod error;
mod export;
mod formal;
mod lint;
mod tool;
mod verilator;

pub use area::{Area, ecp5_area};
pub use error::Error;
pub use export::{FILE_LIST, export};
pub use formal::{Check, Counterexample, Findings, Reach, model_check};
pub use lint::{compile_in_icarus, lint};
pub use tool::Tool;
pub use verilator::{VerilatorEngine, VerilatorOptions};
