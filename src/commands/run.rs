//! `heddle run`: a job on an engine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use heddle_gpu::{DEFAULT_MAX_CYCLES, InputError, Job, files};

use super::engine::{EngineOptions, preset_of};
use super::fmad::Fmad;
use super::reply::Reply;
use super::results::{self, Results};
use super::{progress, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,
    #[command(flatten)]
    options: EngineOptions,
    /// Write every buffer to this folder, as NAME.npy
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep short branches, instead of guarding their instructions
    #[arg(long)]
    no_predicate: bool,
    #[command(flatten)]
    fmad: Fmad,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let options = &arguments.options;
    let spinner = progress::spinner("compiling the kernels");
    let started = Instant::now();
    let mut job = arguments.fmad.read_job(&arguments.job)?;
    job.set_predication(!arguments.no_predicate);
    let machine = options.machine.or(job.config());
    let chosen = options.config(&machine)?;
    chosen.iter().try_for_each(|config| job.check(config))?;
    let inputs: Vec<_> = job.inputs().chain(options.inputs()).collect();
    let mut simulation = options.simulation(job.stress());
    if let Some((when, config)) = options.wave.wave_when.as_ref().zip(chosen.as_ref()) {
        when.check(&job.kernels(config)?, job.module().path())?;
    }
    let awaited = options.wave.prepare(&mut simulation, Some(job.launch_count()), &inputs)?;
    prepare_outputs(arguments, &job, &inputs)?;

    spinner.set_message("building the GPU");
    let mut device =
        options.open(&simulation, chosen.as_ref(), awaited.as_ref(), DEFAULT_MAX_CYCLES)?;
    signals::stop_first(device.stop());
    let build = started.elapsed();

    let report = job.run(&mut device, &mut |it| progress::launch(&spinner, it, options.unit()))?;
    let results = Results {
        launches: report.started().collect(),
        job: Some(&report),
        config: device.config(),
        machine: chosen.map_or(preset_of(device.config()).to_owned(), |_| machine.name()),
        simulation: &simulation,
        times: Some([build, started.elapsed() - build]),
    };
    let mut reply = results.reply(options.counters);
    results::add_printed(&mut reply, &report);
    options.close(device, report.failure.is_none(), &mut reply)?;
    drop(spinner);
    awaited.inspect(|awaited| awaited.write(&simulation, &mut reply));
    if let Some(out) = &arguments.out {
        for buffer in &report.buffers {
            if let Err(error) = buffer.array.write(&buffer_path(out, &buffer.name)) {
                reply.refuse(&error);
            }
        }
    }
    Ok(reply)
}

fn buffer_path(out: &Path, name: &str) -> PathBuf {
    out.join(format!("{name}.npy"))
}

/// Finds what would go wrong with the output before the simulation, not after it.
fn prepare_outputs(arguments: &Arguments, job: &Job, inputs: &[&Path]) -> Result<(), InputError> {
    let Some(out) = &arguments.out else { return Ok(()) };
    let mut folded = HashMap::new();
    for name in job.buffer_names() {
        files::keep_inputs(&buffer_path(out, name), inputs.iter().copied())?;
        // The usual file systems of macOS and Windows ignore case.
        if let Some(other) = folded.insert(name.to_lowercase(), name)
            && cfg!(any(windows, target_os = "macos"))
        {
            let message = format!("buffers `{other}` and `{name}` would be one file; rename one");
            return Err(InputError::in_file(&arguments.job, message));
        }
    }
    files::create_folder(out)
}
