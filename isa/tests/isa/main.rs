//! The instruction set, its assembler and its configurations, through their public interfaces.

mod assembly;
mod config;
mod image;
mod random;
mod reference;
mod table;

/// A file of the repository.
fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
