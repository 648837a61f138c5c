//! Random kernels on the RTL, in lockstep.
//!
//! A seed means one [`Trial`] on a given machine. A [`Rig`] starts every trial afresh, so what ran
//! before it makes no difference.

use std::fmt;

use heddle_hdl::{Cover, Design};
use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::trace::Observer;
use heddle_runtime::{Device, EngineError, Error, Report};

use crate::Lockstep;
use crate::generate::{Case, random_latency};

/// Lockstep notices a hang long before this, which only bounds a kernel that issues for ever.
pub(crate) const MAX_CYCLES: u64 = 100_000_000;

/// Everything that decides a run.
#[derive(Clone)]
pub struct Trial {
    /// The kernel, its launch and its buffers.
    pub case: Case,
    /// The machine, with this trial's memory latency.
    pub config: Config,
    /// Seeds the initial state, and the memory's stalls and reordering.
    pub stress: u64,
}

impl Trial {
    /// The trial of a seed. Its memory latency is at most the machine's.
    pub fn new(seed: u64, machine: &Config) -> Self {
        let mut config = machine.clone();
        config.memory_latency = random_latency(seed).min(machine.memory_latency);
        Self { case: Case::new(seed, &config), config, stress: seed }
    }
}

/// How a trial went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Symptom {
    /// The hardware and the model differ.
    Mismatch,
    /// The hardware stopped doing anything.
    Hang,
    /// The hardware failed an assertion, or broke the rules of a port.
    Assertion,
    /// The kernel did not complete, though the model has no objection.
    Stopped,
}

impl Symptom {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mismatch => "mismatch",
            Self::Hang => "hang",
            Self::Assertion => "assertion",
            Self::Stopped => "stopped",
        }
    }
}

/// A trial that went wrong.
#[derive(Debug)]
pub struct Failure(pub Box<Error>);

impl Failure {
    /// How it went wrong.
    pub fn symptom(&self) -> Symptom {
        match self.cause() {
            Some(EngineError::Mismatch { .. }) => Symptom::Mismatch,
            Some(EngineError::Hang { .. }) => Symptom::Hang,
            Some(EngineError::Hardware { .. }) => Symptom::Assertion,
            _ => Symptom::Stopped,
        }
    }

    /// When, in cycles since the launch began. A hang is dated from the last thing that happened.
    pub fn cycle(&self) -> u64 {
        match (&*self.0, self.cause()) {
            (Error::Stopped(report), _) => {
                report.outcome.counters.get(Counter::Cycles).unwrap_or(0)
            }
            (
                _,
                Some(
                    &(EngineError::Mismatch { cycle, .. }
                    | EngineError::Hang { cycle, .. }
                    | EngineError::Hardware { cycle, .. }),
                ),
            ) => cycle,
            _ => 0,
        }
    }

    pub(crate) fn cause(&self) -> Option<&EngineError> {
        match &*self.0 {
            Error::Engine { error, .. } => Some(error),
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Failure {}

/// One design, compiled once for any number of trials.
pub struct Rig {
    device: Device,
    machine: Config,
}

impl Rig {
    /// Compiles `design`, which is the GPU for `machine` or a mutant of it.
    pub fn new(design: &Design, machine: &Config) -> Result<Self, EngineError> {
        Self::build(design, machine, false)
    }

    /// The same, with the cover points evaluated.
    pub(crate) fn with_covers(design: &Design, machine: &Config) -> Result<Self, EngineError> {
        Self::build(design, machine, true)
    }

    fn build(design: &Design, machine: &Config, covers: bool) -> Result<Self, EngineError> {
        let mut options = RtlOptions::default();
        options.observers.push(Box::new(Lockstep::new(machine)));
        options.covers = covers;
        let device = Device::new(Box::new(RtlEngine::new(design, machine, options)?));
        Ok(Self { device, machine: machine.clone() })
    }

    /// Runs the trial of a seed.
    pub fn run_seed(&mut self, seed: u64) -> Result<Report, Failure> {
        self.run(&Trial::new(seed, &self.machine))
    }

    /// Runs a trial, whose machine may differ from the rig's only in its memory latency.
    pub fn run(&mut self, trial: &Trial) -> Result<Report, Failure> {
        self.run_watched(trial, MAX_CYCLES, None)
    }

    /// The `watcher` sees each event before lockstep does.
    pub(crate) fn run_watched(
        &mut self,
        trial: &Trial,
        max_cycles: u64,
        watcher: Option<Box<dyn Observer>>,
    ) -> Result<Report, Failure> {
        let mut observers = Vec::from_iter(watcher);
        observers.push(Box::new(Lockstep::new(&trial.config)));
        let engine = self.device.engine_mut::<RtlEngine>().expect("a rig runs the RTL");
        engine.restart(&trial.config, trial.stress, observers);
        self.device.set_max_cycles(max_cycles);
        let run = trial.case.run(&mut self.device);
        run.map(|run| run.report).map_err(|error| Failure(Box::new(error)))
    }

    pub(crate) fn covers(&self) -> Vec<Cover> {
        self.device.engine::<RtlEngine>().expect("a rig runs the RTL").covers()
    }
}
