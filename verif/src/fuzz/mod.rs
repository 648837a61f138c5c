//! Random kernels on the RTL, in lockstep.
//!
//! A seed means one [`Trial`] on a given machine. A [`Rig`] starts every trial afresh, so what ran
//! before it makes no difference.
//!
//! Lockstep cannot see into a replaced SM or GPU, so only the buffers that it leaves are checked.

pub(crate) mod directed;

use std::fmt;

use heddle_hdl::{Cover, Design};
use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::hardware::{RtlEngine, RtlOptions, is_observable};
use heddle_runtime::trace::{Mismatch, Observer};
use heddle_runtime::{Device, EngineError, Error, Report};

use crate::generate::{Buffer, Case, Run, random_latency};
use crate::{Golden, Lockstep};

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

    pub(crate) fn on_the_model(&self) -> Result<Run, Error> {
        self.case.run(&mut Device::new(Box::new(Golden::new(&self.config))))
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
    is_in_lockstep: bool,
}

impl Rig {
    /// Compiles `design`, which is the GPU for `machine` or a mutant of it.
    pub fn new(design: &Design, machine: &Config) -> Result<Self, EngineError> {
        Self::with_options(design, machine, RtlOptions::default())
    }

    pub(crate) fn with_options(
        design: &Design,
        machine: &Config,
        mut options: RtlOptions,
    ) -> Result<Self, EngineError> {
        let is_in_lockstep = is_observable(design, machine);
        if is_in_lockstep {
            options.observers.push(Box::new(Lockstep::new(machine)));
        }
        // Each trial gives it another seed.
        options.initial_state = Some(0);
        let engine = RtlEngine::on(heddle_synth::simulate, design, machine, options)?;
        Ok(Self { device: Device::new(Box::new(engine)), machine: machine.clone(), is_in_lockstep })
    }

    pub(crate) fn is_in_lockstep(&self) -> bool {
        self.is_in_lockstep
    }

    pub(crate) fn machine(&self) -> &Config {
        &self.machine
    }

    pub(crate) fn engine(&mut self) -> &mut RtlEngine {
        self.device.engine_mut().expect("a rig runs the RTL")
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
        if !self.is_in_lockstep {
            return self.compare_buffers(trial).map_err(|error| Failure(Box::new(error)));
        }
        let mut observers = Vec::from_iter(watcher);
        observers.push(Box::new(Lockstep::new(&trial.config)));
        let run = self.run_afresh(trial, max_cycles, observers);
        run.map(|run| run.report).map_err(|error| Failure(Box::new(error)))
    }

    fn run_afresh(
        &mut self,
        trial: &Trial,
        max_cycles: u64,
        observers: Vec<Box<dyn Observer>>,
    ) -> Result<Run, Error> {
        self.engine().restart(&trial.config, trial.stress, observers);
        self.device.set_max_cycles(max_cycles);
        trial.case.run(&mut self.device)
    }

    fn compare_buffers(&mut self, trial: &Trial) -> Result<Report, Error> {
        let expected = trial.on_the_model()?;
        let instructions = expected.report.outcome.counters.get(Counter::WarpInstructions);
        // Enough for every instruction to wait for memory, several times over.
        let allowance =
            4 * (trial.config.miss_latency() + trial.config.shared_load_latency() + 32) as u64;
        let limit =
            crate::lockstep::patience(&trial.config) + allowance * instructions.unwrap_or(0);
        let Run { report, buffers } = self.run_afresh(trial, limit, Vec::new())?;
        for ((buffer, got), expected) in Buffer::ALL.iter().zip(buffers).zip(expected.buffers) {
            let Some(at) = got.iter().zip(&expected).position(|(got, right)| got != right) else {
                continue;
            };
            let (name, got, expected) = (buffer.name(), got[at], expected[at]);
            let message = format!("byte {at} of `{name}` is {got:#x}, but should be {expected:#x}");
            let cycle = report.outcome.counters.get(Counter::Cycles).unwrap_or(0);
            let error = EngineError::Mismatch {
                cycle,
                mismatch: Mismatch { message, ..Mismatch::default() },
            };
            return Err(Error::Engine {
                kernel: trial.case.kernel.name.clone(),
                error,
                place: String::new(),
            });
        }
        Ok(report)
    }

    /// Completes the waveform.
    pub(crate) fn close(self) -> Result<(), EngineError> {
        self.device.close()
    }

    pub(crate) fn covers(&self) -> Vec<Cover> {
        self.device.engine::<RtlEngine>().expect("a rig runs the RTL").covers()
    }
}
