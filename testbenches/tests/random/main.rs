//! Random input: generated PTX against silicon, and damaged files against the parsers.

mod damage;
mod parsers;
mod recorded;

/// Whether slow checks run at their large size.
fn full() -> bool {
    std::env::var_os("HEDDLE_FULL").is_some()
}
