//! `heddle profile`: where a job's cycles go, and what to do about it.

use std::path::PathBuf;

use heddle_gpu::{DEFAULT_MAX_CYCLES, EngineKind, InputError, Job, Simulation};
use serde_json::json;

use super::fmad::Fmad;
use super::machine::Machine;
use super::profile_outputs::{Outputs, Subject};
use super::replace::Replace;
use super::reply::Reply;
use super::{progress, results, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    outputs: Outputs,
    /// Report only this launch, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    launch: Option<u32>,
    /// Keep short branches, instead of guarding their instructions
    #[arg(long)]
    no_predicate: bool,
    #[command(flatten)]
    fmad: Fmad,
    /// Stop a launch after so many cycles, and report what it did until then
    #[arg(
        long,
        value_name = "N",
        default_value_t = DEFAULT_MAX_CYCLES,
        value_parser = clap::value_parser!(u64).range(1..),
    )]
    max_cycles: u64,
}

/// Finds what would go wrong with the output before the simulation, not after it.
fn check_outputs(arguments: &Arguments, job: &Job) -> Result<(), InputError> {
    let count = job.launch_count();
    if let Some(launch) = arguments.launch.filter(|&launch| launch as usize > count) {
        return Err(InputError::new(format!("--launch {launch}: the job's last is {count}")));
    }
    let inputs = job.inputs().chain(arguments.machine.file()).chain(arguments.replace.files());
    arguments.outputs.prepare(&inputs.collect::<Vec<_>>())
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let spinner = progress::spinner("compiling the kernels");
    let mut job = arguments.fmad.read_job(&arguments.job)?;
    job.set_predication(!arguments.no_predicate);
    let machine = arguments.machine.or(job.config());
    let config = machine.config()?;
    job.check(&config)?;
    check_outputs(arguments, &job)?;

    spinner.set_message("building the GPU");
    let mut simulation = Simulation::new(EngineKind::Rtl);
    simulation.replacements.clone_from(&arguments.replace.replacements);
    simulation.profile = true;
    let mut device = simulation.open(&config)?;
    device.set_max_cycles(arguments.max_cycles);
    signals::stop_first(device.stop());
    let report = job.run(&mut device, &mut |it| progress::launch(&spinner, it, "cycles"))?;

    let launches = (1..)
        .zip(report.started().zip(Simulation::profiles(&device)))
        .filter(|(number, _)| arguments.launch.is_none_or(|wanted| wanted == *number));
    let mut reply = Reply::new(String::new(), json!({ "config": config }));
    results::add_failures(&mut reply, &report);
    let subject = Subject { path: &arguments.job, machine: &machine.name(), config: &config };
    reply.absorb(arguments.outputs.report(&subject, launches, "launches"), true);
    arguments.replace.report(&config, &mut reply)?;
    Ok(reply)
}
