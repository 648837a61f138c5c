//! IEEE 754 arithmetic out of integer logic, for any format.
//!
//! The steps are pure functions; the units that use them place the pipeline registers.

mod adder;
mod convert;
mod fma;
mod format;
mod round;

pub use adder::adder;
pub use convert::{Conversion, ConversionRequest, Converter, Kind};
pub use fma::{FmaOperands, STAGES, fma, fma_alone};
pub use format::{Format, Unpacked};
pub use round::{Normalised, Special, Unrounded, rounds_up};
