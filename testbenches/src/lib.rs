//! Heddle's tests of components and of the whole GPU, which are in `tests/`.
//!
//! The components' benches are [`heddle_verif::bench`], so that `heddle bench` can run them.

pub use heddle_verif::bench::fma_operands;
