//! A randomised bench for each of Heddle's components. The whole-GPU tests are in `tests/`.
//!
//! A bench takes its component out of the GPU's design, drives the ports with seeded stimulus and
//! back-pressure, and compares every answer with a plain model.

mod bench;
mod crossbar;
mod fma;
mod l1;
mod register_file;
mod scheduler;

pub use bench::{Failure, Run};
pub use fma::fma_operands;
use heddle_hdl::{Cover, Design};
use heddle_isa::Config;

use self::bench::Bench;

/// A part of the GPU that has a bench of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Component {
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
}

impl Component {
    /// Every component.
    pub const ALL: &[Self] =
        &[Self::Scheduler, Self::RegisterFile, Self::Fma, Self::Crossbar, Self::L1];

    /// Its module's name in the design.
    pub fn module(self) -> &'static str {
        match self {
            Self::Scheduler => "warp_scheduler",
            Self::RegisterFile => "register_file",
            Self::Fma => "fma32",
            Self::Crossbar => "crossbar",
            Self::L1 => "l1_cache",
        }
    }

    /// Runs the bench on each definition of the component in `gpu`, which was built for `config`.
    /// Returns their cover points.
    pub fn bench(self, gpu: &Design, config: &Config, run: &Run) -> Result<Vec<Cover>, Failure> {
        let check = match self {
            Self::Scheduler => scheduler::check,
            Self::RegisterFile => register_file::check,
            Self::Fma => fma::check,
            Self::Crossbar => crossbar::check,
            Self::L1 => l1::check,
        };
        let variants = (1..).map(|n| format!("{}_{n}", self.module()));
        let names = [self.module().to_owned()].into_iter().chain(variants);
        let designs: Vec<_> = names.map_while(|name| gpu.extract(&name)).collect();
        if designs.is_empty() {
            return Err(Failure::new(format!("the design has no `{}`", self.module())));
        }

        let mut covers = Vec::new();
        for design in designs {
            let mut bench = Bench::new(&design, run)?;
            check(&mut bench, config).map_err(|failure| bench.locate(failure))?;
            covers.extend(bench.covers());
        }
        Ok(covers)
    }
}
