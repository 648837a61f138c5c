//! Seeded random PTX, for the compiler.
//!
//! A kernel always ends, has no race, and does nothing that PTX leaves undefined or to the machine.
//! So it must leave the same bytes however it is compiled, and the same as NVIDIA's hardware.

mod calls;
mod case;
mod compare;
mod control;
mod dice;
mod expression;
mod forms;
mod generator;
mod memory;
mod products;
#[cfg(test)]
mod tests;
mod tree;

pub use case::Case;
pub use compare::Failure;
use heddle_isa::Config;

/// Checks the kernel of one seed, as [`Case::check`] does. Gives the warp instructions run.
pub fn check(seed: u64, config: &Config) -> Result<u64, Box<Failure>> {
    Case::new(seed, config).check(config).map(|(instructions, _)| instructions)
}
