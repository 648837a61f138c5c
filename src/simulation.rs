//! Choosing an engine, and opening a device on it.

use std::path::PathBuf;

use heddle_fpga::BoardEngine;
use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::hardware::{Injection, RtlEngine, RtlOptions, Wave};
use heddle_runtime::profile::Profile;
use heddle_runtime::trace::{Observer, Sampler};
use heddle_runtime::{Device, Engine, InputError, Recording, Stop};
use heddle_synth::{Replacement, VerilatorEngine};
use heddle_verif::{Golden, Lockstep};

use crate::Choice;

/// The GPU's netlist.
pub fn design(config: &Config) -> Result<Design, InputError> {
    config.check().map_err(refusal)?;
    heddle_rtl::gpu(config).map_err(refusal)
}

/// That netlist as it is simulated: with these replacements, and beside each a monitor of its protocol.
pub fn design_with(config: &Config, replacements: &[Replacement]) -> Result<Design, InputError> {
    let original = design(config)?;
    let replaced = heddle_synth::replace(&original, replacements)?;
    heddle_rtl::monitored(&replaced, &original, &replaced.replaced()).map_err(refusal)
}

fn refusal(error: impl ToString) -> InputError {
    InputError::new(error.to_string())
}

fn require_machine(board: Device, wanted: &Config) -> Result<Device, InputError> {
    let [found, wanted] = [board.config(), wanted].map(Config::to_toml);
    match found.lines().zip(wanted.lines()).find(|(found, wanted)| found != wanted) {
        Some((found, wanted)) => Err(InputError::new(format!(
            "the board has `{found}`, not `{wanted}`; leave out --config and --set, or load another \
             bitstream"
        ))),
        None => Ok(board),
    }
}

/// What runs the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum EngineKind {
    /// The RTL, in Heddle's own simulator
    #[default]
    Rtl,
    /// The golden model: much faster, with no notion of time
    Golden,
    /// The exported Verilog, built by Verilator
    Verilator,
    /// An FPGA board, over its serial port
    Board,
}

impl EngineKind {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rtl => "rtl",
            Self::Golden => "golden",
            Self::Verilator => "verilator",
            Self::Board => "board",
        }
    }
}

/// What the debugger or a trigger adds to an engine. The golden model tells only of starts and issues.
#[derive(Default)]
pub(crate) struct Watchers {
    pub observer: Option<Box<dyn Observer>>,
    pub samplers: Vec<Box<dyn Sampler>>,
}

/// An engine, and how to run it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Simulation {
    /// The engine.
    pub engine: EngineKind,
    /// Check every instruction against the golden model. For the RTL, in either simulator.
    pub lockstep: bool,
    /// The waveform to write. For the RTL, in either simulator.
    pub wave: Option<Wave>,
    /// Seeds a random initial state, and a memory that stalls and reorders. Results must not
    /// change, but cycle counts do. For the RTL, in either simulator.
    pub stress: Option<u64>,
    /// Bits to flip in the register files, shared memory and caches. For [`EngineKind::Rtl`].
    pub injection: Option<Injection>,
    /// Record [`Simulation::profiles`]. For the RTL, in either simulator.
    pub profile: bool,
    /// The threads to share a machine's SMs among, or the golden model's blocks, if more than one. No result or
    /// cycle count changes. For [`EngineKind::Rtl`] and [`EngineKind::Golden`].
    pub threads: usize,
    /// Which launches run on the engine. Without it all do, even after `cudaProfilerStop`.
    pub choice: Option<Choice>,
    /// Check every access; see [`Device::sanitizer`]. For [`EngineKind::Golden`].
    pub sanitize: bool,
    /// Verilog to put in the place of modules. For the RTL, in either simulator; Verilator builds them.
    pub replacements: Vec<Replacement>,
    /// The serial port. For [`EngineKind::Board`], which needs one.
    pub port: Option<PathBuf>,
}

impl Simulation {
    /// This engine, with nothing added.
    pub fn new(engine: EngineKind) -> Self {
        Self { engine, ..Self::default() }
    }

    /// Builds the machine. A board must already be that machine.
    pub fn open(&self, config: &Config) -> Result<Device, InputError> {
        self.open_watched(config, Watchers::default())
    }

    pub(crate) fn open_watched(
        &self,
        config: &Config,
        watchers: Watchers,
    ) -> Result<Device, InputError> {
        config.check().map_err(refusal)?;
        self.check()?;
        if self.engine == EngineKind::Board {
            return require_machine(self.open_board()?, config);
        }
        let mut device = Device::new(self.simulator(config, watchers)?);
        if self.sanitize {
            device.sanitize();
        }
        self.routed(device)
    }

    fn golden(&self, config: &Config) -> Box<dyn Engine> {
        Box::new(Golden::new(config).on_threads(self.threads))
    }

    fn routed(&self, mut device: Device) -> Result<Device, InputError> {
        let Some(choice) = &self.choice else { return Ok(device) };
        let is_unknown = device.config().custom_lanes > 0
            && (!self.replacements.is_empty() || self.engine == EngineKind::Board);
        if is_unknown && (Choice { capture: None, ..choice.clone() }).is_made() {
            return Err(InputError::new(
                "the golden model does not know what your custom lanes compute, so launches cannot be chosen or sampled",
            ));
        }
        let has_stand_in = self.engine != EngineKind::Golden && !is_unknown;
        device.route(choice.routing(has_stand_in.then(|| self.golden(device.config()))));
        Ok(device)
    }

    fn samples(&self) -> bool {
        self.choice.as_ref().is_some_and(|choice| choice.sample)
    }

    /// Connects to the board at [`Self::port`], whatever machine it is.
    pub fn open_board(&self) -> Result<Device, InputError> {
        self.check()?;
        let advice = "the `board` engine needs a serial port, such as `--port /dev/ttyUSB0`";
        let port = self.port.as_ref().ok_or_else(|| InputError::new(advice))?;
        self.routed(Device::new(Box::new(BoardEngine::open(port).map_err(refusal)?)))
    }

    /// A profile of each launch that a device has made on the RTL, if [`Self::profile`] was set.
    pub fn profiles(device: &Device) -> &[Profile] {
        let rtl = device.engine().or(device.engine().map(VerilatorEngine::rtl));
        rtl.map_or(&[], RtlEngine::profiles)
    }

    /// Runs the launches of a run again, for a waveform that names one launch and has an end.
    pub(crate) fn replay(
        &self,
        config: &Config,
        recording: &Recording,
        wave: Wave,
        stop: &Stop,
    ) -> Result<(), InputError> {
        let until = (wave.launch.unwrap_or(0), wave.trace.cycles.end);
        let again = Self { wave: Some(wave), lockstep: false, profile: false, ..self.clone() };
        let mut engine = again.simulator(config, Watchers::default())?;
        engine.obey(stop.clone());
        recording.replay(&mut *engine, until).map_err(refusal)
    }

    fn simulator(
        &self,
        config: &Config,
        watchers: Watchers,
    ) -> Result<Box<dyn Engine>, InputError> {
        let design = || design_with(config, &self.replacements);
        Ok(match (self.engine, watchers) {
            (EngineKind::Golden, Watchers { observer: Some(mut observer), .. }) => Box::new(
                Golden::new(config)
                    .telling(Box::new(move |time, event| _ = observer.event(time, event))),
            ),
            (EngineKind::Golden, _) => self.golden(config),
            (EngineKind::Rtl, watchers) => {
                let options = self.options(config, watchers);
                let engine = RtlEngine::on(heddle_synth::simulate, &design()?, config, options);
                Box::new(engine.map_err(refusal)?)
            }
            (_, watchers) => Box::new(VerilatorEngine::observed(
                &design()?,
                config,
                self.options(config, watchers),
            )?),
        })
    }

    fn options(&self, config: &Config, Watchers { observer, samplers }: Watchers) -> RtlOptions {
        let mut options = RtlOptions::default();
        // It comes first, so that it hears of the event to which lockstep objects.
        (options.observers, options.samplers) = (observer.into_iter().collect(), samplers);
        if self.lockstep {
            options.observers.push(Box::new(Lockstep::new(config)));
        }
        (options.injection, options.profile) = (self.injection, self.profile);
        (options.threads, options.pace) = (self.threads, self.samples());
        options.wave.clone_from(&self.wave);
        (options.initial_state, options.dram.stress) = (self.stress, self.stress);
        options
    }

    pub(crate) fn check(&self) -> Result<(), InputError> {
        let rtl = matches!(self.engine, EngineKind::Rtl | EngineKind::Verilator);
        let board = self.engine == EngineKind::Board;
        let unmet = [
            (self.port.is_some() && !board, "a port needs the `board` engine"),
            (
                self.sanitize && self.engine != EngineKind::Golden,
                "the sanitizer needs the `golden` engine",
            ),
            (
                self.threads > 1 && !matches!(self.engine, EngineKind::Rtl | EngineKind::Golden),
                "threads need the `rtl` engine or `golden`",
            ),
            (
                self.samples() && self.sanitize,
                "the sanitizer has no cycles to sample, so `--sample` needs the `rtl` engine",
            ),
            (self.samples() && !rtl, "a sample needs the `rtl` engine or `verilator`"),
            (self.lockstep && !rtl, "lockstep needs the `rtl` engine or `verilator`"),
            (self.wave.is_some() && !rtl, "a waveform needs the `rtl` engine or `verilator`"),
            (
                !self.replacements.is_empty() && !rtl,
                "a replacement needs the `rtl` engine or `verilator`",
            ),
            (self.profile && !rtl, "a profile needs the `rtl` engine or `verilator`"),
            (self.stress.is_some() && !rtl, "stress needs the `rtl` or `verilator` engine"),
            (
                self.injection.is_some() && self.engine != EngineKind::Rtl,
                "flipping bits needs the `rtl` engine",
            ),
        ];
        match unmet.into_iter().find(|&(unmet, _)| unmet) {
            Some((_, need)) => {
                Err(InputError::new(format!("{need}, not `{}`", self.engine.name())))
            }
            None => Ok(()),
        }
    }
}
