//! `heddle debug`: a job or a program under the debugger.

#[cfg(target_os = "linux")]
mod program;
mod prompt;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_gpu::debugger::{Conclusion, Debugger, Setup};
use heddle_gpu::{
    Config, DEFAULT_MAX_CYCLES, Device, EngineKind, InputError, Job, Simulation, Stop,
};

use super::fmad::Fmad;
use super::machine::Machine;
use super::replace::Replace;
use super::reply::Reply;
use super::results::{self, Results};
use super::{progress, signals};

#[derive(clap::Args)]
#[command(
    override_usage = "heddle debug [OPTIONS] <JOB.toml|PROGRAM> [NVCC FLAGS]... [-- <ARGS>...]"
)]
pub struct Arguments {
    /// A job file, or a program as `heddle exec` takes it
    #[arg(value_name = "JOB.toml|PROGRAM")]
    target: PathBuf,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    nvcc: Vec<OsString>,
    #[command(flatten)]
    machine: Machine,
    /// What runs the kernels; the RTL runs in lockstep
    #[arg(long, value_enum, default_value = "rtl")]
    engine: EngineKind,
    #[command(flatten)]
    replace: Replace,
    /// Compile a .cu file as `run` and `exec` do, instead of with `nvcc -G`; its variables then have no names
    #[arg(long, alias = "optimized")]
    optimised: bool,
    #[command(flatten)]
    fmad: Fmad,
    /// Start the RTL in a random state, and make memory stall and reorder at random
    #[arg(long, value_name = "SEED")]
    stress: Option<u64>,
    /// Stop a launch after so many cycles; on the golden model, warp instructions
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_CYCLES, value_parser = clap::value_parser!(u64).range(1..))]
    max_cycles: u64,
    /// The program's own arguments
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub fn run(arguments: Arguments, json: bool) -> Result<Reply, InputError> {
    if arguments.engine == EngineKind::Board {
        return Err(InputError::new(
            "a board cannot be stopped; debug with `--engine rtl` or `golden`",
        ));
    }
    let spinner = progress::spinner("compiling the kernels");
    let setup = if Job::is_named(&arguments.target) {
        job(&arguments)?
    } else {
        program::setup(&arguments, json)?
    };
    drop(spinner);
    signals::pause_on_interrupt(&setup.interrupt);
    prompt::converse(Debugger::new(setup), json)
}

impl Arguments {
    /// All but what is particular to a job or to a program.
    fn setup(
        &self,
        (config, simulation): (Config, Simulation),
        target: impl Fn(&mut Device) -> Conclusion + Send + Sync + 'static,
    ) -> Setup {
        let inputs =
            self.machine.file().into_iter().chain(self.replace.files()).chain([&*self.target]);
        Setup {
            simulation,
            config,
            max_cycles: self.max_cycles,
            target: Arc::new(target),
            abandon: |_| {},
            kernels: None,
            source: self.target.clone(),
            inputs: inputs.map(Path::to_owned).collect(),
            interrupt: Stop::default(),
        }
    }

    /// `stress` is the seed to use if the options give none.
    fn simulation(&self, stress: Option<u64>) -> Simulation {
        let mut simulation = Simulation::new(self.engine);
        simulation.replacements.clone_from(&self.replace.replacements);
        simulation.lockstep = self.engine != EngineKind::Golden;
        simulation.stress = self.stress.or(stress.filter(|_| simulation.lockstep));
        simulation
    }
}

fn job(arguments: &Arguments) -> Result<Setup, InputError> {
    if let Some(word) = arguments.nvcc.iter().chain(&arguments.args).next() {
        return Err(InputError::new(format!(
            "`{}` is no option of `heddle debug` for a job",
            word.display()
        )));
    }
    let job = Job::read_for_debugger(&arguments.target, arguments.fmad.fmad, !arguments.optimised)?;
    let (machine, simulation) =
        (arguments.machine.or(job.config()), arguments.simulation(job.stress()));
    let config = machine.config()?;
    let kernels = (job.kernels(&config)?, job.module().path().to_owned());
    let inputs = Vec::from_iter(job.inputs().map(Path::to_owned));
    // The job file comes first, and then its module.
    let source = inputs.get(1).unwrap_or(&arguments.target).clone();

    let mut setup = arguments.setup((config, simulation.clone()), move |device| {
        let reply = job.run(device, &mut |_| {}).map_or_else(Reply::from, |report| {
            let results = Results {
                launches: report.started().collect(),
                job: Some(&report),
                config: device.config(),
                machine: machine.name(),
                simulation: &simulation,
                times: None,
            };
            let mut reply = results.reply(false);
            results::add_printed(&mut reply, &report);
            reply
        });
        Conclusion {
            has_failed: reply.has_failed(),
            text: format!("The job has ended.\n{}", reply.into_text()),
        }
    });
    (setup.kernels, setup.source) = (Some(kernels), source);
    setup.inputs.extend(inputs);
    Ok(setup)
}

#[cfg(not(target_os = "linux"))]
mod program {
    use super::{Arguments, InputError, Setup};

    pub fn setup(_: &Arguments, _: bool) -> Result<Setup, InputError> {
        Err(InputError::new("whole CUDA programs need Linux, or WSL; a job's name ends in `.toml`"))
    }
}
