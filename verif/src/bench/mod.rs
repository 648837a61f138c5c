//! A randomised bench for each of Heddle's components.
//!
//! A bench takes its component out of the GPU's design, drives the ports with seeded stimulus and
//! back-pressure, and compares every answer with a plain model. The SM's and the GPU's stimulus is
//! random kernels, and their model the golden one.

mod crossbar;
mod fma;
mod harness;
mod kernels;
mod l1;
mod register_file;
mod scheduler;

use std::fmt;

pub use fma::fma_operands;
use heddle_hdl::{Cover, Design};
use heddle_isa::Config;
use heddle_runtime::hardware::Wave;

use self::harness::Bench;

/// A part of the GPU that has a bench of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// The warp scheduler.
    Scheduler,
    /// The banked register file.
    RegisterFile,
    /// One FP32 fused multiply-add lane.
    Fma,
    /// The crossbar, in each size that the GPU uses.
    Crossbar,
    /// The L1 data cache.
    L1,
    /// The SM, in its place in the GPU.
    Sm,
    /// The whole GPU.
    Gpu,
}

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
    /// The module's cover points. Verilator evaluates none.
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

impl Subject {
    /// Every component.
    pub const ALL: &[Self] = &[
        Self::Scheduler,
        Self::RegisterFile,
        Self::Fma,
        Self::Crossbar,
        Self::L1,
        Self::Sm,
        Self::Gpu,
    ];

    /// Its module's name in the design.
    pub fn module(self) -> &'static str {
        match self {
            Self::Scheduler => "warp_scheduler",
            Self::RegisterFile => "register_file",
            Self::Fma => "fma32",
            Self::Crossbar => "crossbar",
            Self::L1 => "l1_cache",
            Self::Sm => "sm",
            Self::Gpu => "gpu",
        }
    }

    /// Runs the bench on each definition of the component in `gpu`, which was built for `config`.
    /// Returns their cover points.
    pub fn bench(self, gpu: &Design, config: &Config, run: &Run) -> Result<Vec<Cover>, Failure> {
        let mut covers = self.bench_one(gpu, self.module(), config, run)?.covers;
        let later = (1..).map(|number| format!("{}_{number}", self.module()));
        for name in later.take_while(|name| gpu.extract(name).is_some()) {
            covers.extend(self.bench_one(gpu, &name, config, run)?.covers);
        }
        Ok(covers)
    }

    /// Runs it on the one definition that [`Design::extract`] knows by `name`.
    pub fn bench_one(
        self,
        gpu: &Design,
        name: &str,
        config: &Config,
        run: &Run,
    ) -> Result<Passed, Failure> {
        let design = gpu.extract(name).filter(|design| design.name() == self.module());
        let design =
            design.ok_or_else(|| Failure::of_host(format!("the design has no `{name}`")))?;
        let check = match self {
            Self::Scheduler => scheduler::check,
            Self::RegisterFile => register_file::check,
            Self::Fma => fma::check,
            Self::Crossbar => crossbar::check,
            Self::L1 => l1::check,
            Self::Sm | Self::Gpu => return kernels::check(gpu, name, config, run),
        };
        let mut bench = Bench::new(&design, name, run)?;
        let checked = check(&mut bench, config);
        bench.finish(checked)
    }
}
