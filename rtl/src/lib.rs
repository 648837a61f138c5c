//! The Heddle GPU as synthesizable hardware.
//!
//! The modules follow the block diagram in `docs/architecture.md`. Each unit is a function that
//! adds one child module to its parent, and takes and returns the signals at its ports.

mod arithmetic;
mod atomic;
mod cache;
mod chip;
mod common;
mod components;
mod crossbar;
mod divergence;
mod ecc;
mod float;
mod front_end;
mod load_store;
mod operands;
mod pipeline;
mod proofs;
mod protocols;
mod scheduler;
mod sm;
#[cfg(test)]
mod structure;
mod tensor;
mod texture;

pub use components::Component;
use heddle_hdl::{Design, Error, elaborate};
use heddle_isa::Config;
pub use proofs::{Harness, Proof};
pub use protocols::{Protocol, monitored};

/// Builds the GPU for a configuration that has passed [`Config::check`].
///
/// [`Design::extract`] takes one component out of it.
pub fn gpu(config: &Config) -> Result<Design, Error> {
    scheduler::policy(config)?;
    elaborate("gpu", |m| chip::gpu(m, config))
}

/// Builds one fused multiply-add lane for any IEEE 754 binary format, from the generator that
/// builds the GPU's. The format needs at least 2 bits of exponent and 2 of fraction.
pub fn fma_lane(exponent_bits: usize, fraction_bits: usize) -> Result<Design, Error> {
    let format = float::Format { exponent_bits, fraction_bits };
    elaborate("fma_lane", |m| float::fma_alone(m, format))
}

/// Builds one FP64 lane. It takes `valid`, `instruction`, `a`, `b`, `c` and `ps`, and gives `result`
/// and `pd` 6 cycles later.
pub fn double_lane() -> Result<Design, Error> {
    elaborate("double_alone", arithmetic::double::alone)
}

/// Builds one special-function lane. It takes `valid`, `instruction` and `b`, and gives `result` 8
/// cycles later.
pub fn special_lane() -> Result<Design, Error> {
    elaborate("special_alone", arithmetic::special::alone)
}
