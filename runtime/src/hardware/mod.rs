//! Running the RTL: one driver and one DRAM model, over the pins of any simulator.

mod dram;
mod driver;
pub mod pins;

pub use dram::DramOptions;
pub use driver::Driver;
