//! The engine that runs the exported Verilog, as Verilator builds it.

mod build;
mod model;

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::hardware::{DramOptions, Driver};
use heddle_runtime::{Engine, EngineError, Launch, Memory, Outcome};
use model::Model;

use crate::{Error, Tool};

/// How a [`VerilatorEngine`] starts, and what memory it has.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerilatorOptions {
    /// Seeds random contents for memories and unreset registers, which otherwise start at zero.
    pub initial_state: Option<u64>,
    /// How the memory misbehaves.
    pub dram: DramOptions,
}

/// The exported Verilog under Verilator, with its assertions on.
pub struct VerilatorEngine {
    driver: Driver,
    model: Model,
}

impl VerilatorEngine {
    /// Builds `design`, which must be the GPU for `config`, unless that Verilog was built before.
    pub fn new(design: &Design, config: &Config, options: VerilatorOptions) -> Result<Self, Error> {
        let library = build::library(design)?;
        let model = Model::load(&library, options.initial_state).map_err(|error| {
            let advice = format!("delete {} to build it again", library.display());
            Tool::Verilator.failed(&format!("its build cannot be loaded: {error}; {advice}"))
        })?;
        Ok(Self { driver: Driver::new(config, &options.dram), model })
    }
}

impl Engine for VerilatorEngine {
    fn config(&self) -> &Config {
        self.driver.config()
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        self.driver.launch(&mut self.model, launch, memory, max_cycles, progress)
    }
}
