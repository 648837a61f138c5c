//! Measures the whole GPU with small kernels, as one would a card: `cargo run --example measure -- WHAT`.
//!
//! Its tests hold each figure to its target.

mod latency;
mod litmus;
mod throughput;

use clap::{Parser, ValueEnum};
use heddle_gpu::{Config, Counter, Device, EngineKind, Report, Simulation};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, ValueEnum)]
enum What {
    /// The cycles from a load to one that depends on it, in each memory
    Latency,
    /// Multiply-adds and copies, against the M2070's peaks
    Throughput,
    /// The orders in which two SMs see each other's stores
    Litmus,
}

#[derive(Parser)]
struct Arguments {
    what: What,
}

fn open(config: &Config) -> Result<Device> {
    Ok(Simulation::new(EngineKind::Rtl).open(config)?)
}

fn cycles(report: &Report) -> u64 {
    report.outcome.counters.get(Counter::Cycles).expect("the RTL counts cycles")
}

fn to_bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn main() -> Result<()> {
    match Arguments::parse().what {
        What::Latency => latency::report(),
        What::Throughput => throughput::report(),
        What::Litmus => litmus::report(),
    }
}
