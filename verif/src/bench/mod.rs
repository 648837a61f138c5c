//! A randomised bench for each of Heddle's components.
//!
//! A bench takes its component out of the GPU's design, drives the ports with seeded stimulus and
//! back-pressure, and compares every answer with a plain model. The SM's and the GPU's stimulus is
//! random kernels, and their model the golden one.
//!
//! The catalogue of components is `heddle_rtl::Component`. A bench is found by its module's name,
//! because this crate must not depend on the RTL: an edit there would then rebuild it.

mod crossbar;
mod custom;
mod fma;
mod harness;
mod kernels;
mod l1;
mod register_file;
mod scheduler;
mod tensor;

use std::fmt;

pub use fma::fma_operands;
use heddle_hdl::{Cover, Design};
use heddle_isa::Config;
use heddle_runtime::hardware::Wave;

use self::harness::Bench;

/// The one module that has a bench without being a component. It is there only to be replaced.
pub const CUSTOM_LANE: &str = "custom_lane";

/// How to run a bench.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Decides the stimulus, and the first contents of RAM and unreset registers.
    pub seed: u64,
    /// Cycles of stimulus. A kernel that begins within them runs to its end.
    pub cycles: u64,
    /// An output whose lowest bit the bench sees inverted, to show that it notices. Kernels ignore it.
    pub corrupt: Option<String>,
    /// The waveform to write, after a failure too. Only the SM's and the GPU's have layouts.
    pub wave: Option<Wave>,
}

impl Run {
    /// A run in which nothing is corrupted.
    pub fn new(seed: u64, cycles: u64) -> Self {
        Self { seed, cycles, corrupt: None, wave: None }
    }
}

/// What a bench that passed did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Passed {
    /// The cycles that it took.
    pub cycles: u64,
    /// The kernels that it ran, if it runs any.
    pub kernels: Option<u64>,
    /// The module's cover points. A replacement has none.
    pub covers: Vec<Cover>,
}

/// Why a bench failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    reason: String,
    blames_hardware: bool,
}

impl Failure {
    fn new(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), blames_hardware: true }
    }

    fn of_host(reason: impl ToString) -> Self {
        Self { blames_hardware: false, ..Self::new(reason) }
    }

    /// Whether the hardware did wrong. If not, it could not be built, or a file not be written.
    pub fn blames_hardware(&self) -> bool {
        self.blames_hardware
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Failure {}

/// Runs the bench of the module that [`Design::extract`] knows by `name`, such as `crossbar_1`.
/// `gpu` was built for `config`.
pub fn check(gpu: &Design, name: &str, config: &Config, run: &Run) -> Result<Passed, Failure> {
    let design = gpu.extract(name);
    let design = design.ok_or_else(|| Failure::of_host(format!("the design has no `{name}`")))?;
    let drive = match design.name() {
        "warp_scheduler" => scheduler::check,
        "register_file" => register_file::check,
        "fma32" => fma::check,
        "tensor_unit" => tensor::check,
        CUSTOM_LANE => custom::check,
        "crossbar" => crossbar::check,
        "l1_cache" => l1::check,
        "sm" | "gpu" => return kernels::check(gpu, name, config, run),
        _ => return Err(Failure::of_host(format!("`{name}` has no bench of its own"))),
    };
    let mut bench = Bench::new(&design, name, run)?;
    let checked = drive(&mut bench, config);
    bench.finish(checked)
}
