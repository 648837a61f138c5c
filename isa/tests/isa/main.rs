//! The instruction set, its assembler and its configurations, through their public interfaces.

mod assembly;
mod config;
mod image;
mod random;
mod reference;
mod table;

use quickcheck::{Gen, QuickCheck, Testable};

/// Tries a property on so many cases, which are the same each time. A failure is shrunk.
fn check(cases: u64, property: impl Testable) {
    let random = Gen::from_size_and_seed(16, 1);
    QuickCheck::new().rng(random).tests(cases).max_tests(cases).quickcheck(property);
}

/// A file of the repository.
fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
