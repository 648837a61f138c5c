//! `heddle sweep`: jobs and programs over a grid of settings.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use heddle_gpu::sweep::{self, Axis, Results, Runnable, Shard, Sweep, Workload};
use heddle_gpu::{Config, DEFAULT_MAX_CYCLES, InputError};
use serde_json::json;

use super::choice::ChoiceOptions;
use super::fmad::Fmad;
use super::machine::Machine;
use super::replace::Replace;
use super::reply::{Reply, Status};
use super::{modules, progress, stored};

#[derive(clap::Args)]
pub struct Arguments {
    /// Job files, and CUDA programs as `heddle exec` takes them
    #[arg(value_name = "JOB.toml|PROGRAM", required_unless_present = "merge")]
    jobs: Vec<PathBuf>,
    /// Try each of these values of a key; with several, every combination
    #[arg(long = "vary", value_name = "KEY=A,B,...")]
    axes: Vec<Axis>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    fmad: Fmad,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    choice: ChoiceOptions,
    /// Give nvcc this flag as it builds a .cu file, as in --nvcc=-DSIZE=64
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    nvcc: Vec<OsString>,
    /// Write results.csv and plot.svg in this folder, and skip what it already has
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Synthesize each machine for an ECP5 too, or only this module of it
    #[arg(long, value_name = "MODULE", require_equals = true)]
    area: Option<Option<String>>,
    /// Stop a launch after so many cycles
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_CYCLES, value_parser = clap::value_parser!(u64).range(1..))]
    max_cycles: u64,
    /// Run only shard K of N, counting from 0
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Runs to make at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Run nothing, and gather the shards in these folders
    #[arg(
        long,
        value_name = "DIR",
        num_args = 1..,
        conflicts_with_all = ["jobs", "axes", "config", "settings", "fmad", "replacements", "area", "max_cycles", "shard", "threads", "ChoiceOptions", "nvcc", "args"],
    )]
    merge: Vec<PathBuf>,
    /// The programs' own arguments
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    if !arguments.merge.is_empty() {
        let (results, is_this_build) = sweep::merge(&arguments.merge, &arguments.out)?;
        let mut reply = reply(results);
        stored::name_build(&mut reply, is_this_build);
        return Ok(reply);
    }
    let spinner = progress::spinner("compiling the kernels");
    let read = |path: &PathBuf| {
        let name = path.to_string_lossy().into();
        #[cfg(target_os = "linux")]
        if sweep::Program::is_at(path) {
            let program = sweep::Program::prepare(
                path,
                &arguments.nvcc,
                &arguments.args,
                arguments.fmad.fmad,
            )?;
            return Ok(Workload {
                name,
                runnable: Runnable::Program(Box::new(program)),
                base: arguments.machine.unchecked()?,
            });
        }
        let job = arguments.fmad.read_job(path)?;
        let base = arguments.machine.or(job.config()).unchecked()?;
        Ok(Workload { name, runnable: Runnable::Job(Box::new(job)), base })
    };
    let workloads = arguments.jobs.iter().map(read).collect::<Result<Vec<_>, InputError>>()?;
    let module = arguments.area.as_ref().and_then(Option::as_deref);
    let measured = |config: &Config| {
        let gpu = arguments.replace.gpu(config)?;
        module.map_or_else(|| Ok(gpu.clone()), |name| modules::extract(&gpu, name))
    };

    let mut sweep = Sweep::new(&workloads, &arguments.axes);
    sweep.area = arguments.area.is_some().then_some(&measured);
    sweep.replacements = &arguments.replace.replacements;
    (sweep.max_cycles, sweep.choice) = (arguments.max_cycles, arguments.choice.choice());
    sweep.shard = arguments.shard.unwrap_or(Shard::WHOLE);
    sweep.threads = arguments.threads;
    let show = |number, count| spinner.set_message(format!("run {number} of {count}"));
    sweep.run(&arguments.out, show).map(reply)
}

fn reply(results: Results) -> Reply {
    let mut reply = Reply::new(results.text, results.json);
    for failure in results.failures {
        reply.fail(Status::Failure, failure.message, json!({ "kind": failure.kind }));
    }
    if results.nothing_can_run {
        reply.refuse(&InputError::new("no job can run on any of these machines"));
    }
    reply
}
