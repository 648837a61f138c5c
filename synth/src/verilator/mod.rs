//! The exported Verilog as Verilator builds it, and the engine that runs it.

mod build;
mod guest;
mod model;
mod verilated;

pub use guest::simulate;
use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::hardware::{DramOptions, RtlEngine, RtlOptions, Simulate};
use heddle_runtime::{Engine, EngineError, Launch, Memory, Outcome, Pace, Stop};
pub use verilated::Verilated;

use self::build::Effort;
use crate::Error;

/// How a [`VerilatorEngine`] starts, and what memory it has.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerilatorOptions {
    /// Seeds random contents for memories and unreset registers, which otherwise start at zero.
    pub initial_state: Option<u64>,
    /// How the memory misbehaves.
    pub dram: DramOptions,
    /// Builds for the most speed on this processor, with no assertions. That takes longer.
    pub fastest: bool,
}

/// The exported Verilog under Verilator, with its assertions on.
pub struct VerilatorEngine(RtlEngine);

impl VerilatorEngine {
    /// Builds `design`, which must be the GPU for `config`, unless that Verilog was built before.
    pub fn new(design: &Design, config: &Config, options: VerilatorOptions) -> Result<Self, Error> {
        let mut all = RtlOptions::default();
        (all.initial_state, all.dram) = (options.initial_state, options.dram);
        Self::start(
            design,
            config,
            all,
            if options.fastest { Effort::FASTEST } else { Effort::CHECKED },
        )
    }

    /// The same, with observers or a waveform. These add nets to the Verilog, and so need a
    /// build of their own.
    pub fn observed(design: &Design, config: &Config, options: RtlOptions) -> Result<Self, Error> {
        Self::start(design, config, options, Effort::CHECKED)
    }

    fn start(
        design: &Design,
        config: &Config,
        options: RtlOptions,
        effort: Effort,
    ) -> Result<Self, Error> {
        let mut cause = None;
        let start = |design: &Design, options| match Verilated::with_effort(design, options, effort)
        {
            Ok(verilated) => Ok(Box::new(verilated) as Box<dyn Simulate>),
            Err(error) => Err(cause.insert(error).to_string()),
        };
        let engine = RtlEngine::on(start, design, config, options);
        engine.map(Self).map_err(|error| cause.unwrap_or(Error::Design(error.to_string())))
    }

    /// What drives it, for its profiles and cover points.
    pub fn rtl(&self) -> &RtlEngine {
        &self.0
    }
}

impl Engine for VerilatorEngine {
    fn config(&self) -> &Config {
        self.0.config()
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        self.0.launch(launch, memory, max_cycles, progress)
    }

    fn pace(&self) -> &[Pace] {
        self.0.pace()
    }

    fn pass_over(&mut self) {
        self.0.pass_over();
    }

    fn split(&mut self, large_l1: bool) {
        self.0.split(large_l1);
    }

    fn obey(&mut self, stop: Stop) {
        self.0.obey(stop);
    }

    fn finish(&mut self) -> Result<(), EngineError> {
        self.0.finish()
    }
}
