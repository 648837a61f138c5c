//! `heddle profile`: where a job's cycles go, and what to do about it.

mod advice;
mod html;
mod lines;
mod perfetto;
mod summary;
mod text;

use std::path::PathBuf;

use heddle_gpu::{DEFAULT_MAX_CYCLES, EngineKind, InputError, Job, Simulation};
use serde_json::json;

use self::summary::Summary;
use super::machine::Machine;
use super::replace::Replace;
use super::reply::Reply;
use super::{files, progress, results};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
    /// Write a page with a roofline, the annotated source and a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the timeline as a trace that Perfetto opens
    #[arg(long, value_name = "FILE.json")]
    perfetto: Option<PathBuf>,
    /// Report only this launch, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    launch: Option<u32>,
    /// Keep short branches, instead of guarding their instructions
    #[arg(long)]
    no_predicate: bool,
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
    if arguments.html.is_some() && arguments.html == arguments.perfetto {
        return Err(InputError::new("--html and --perfetto name the same file"));
    }
    for output in [&arguments.html, &arguments.perfetto].into_iter().flatten() {
        let inputs = job.inputs().chain(arguments.machine.file()).chain(arguments.replace.files());
        files::keep_inputs(output, inputs)?;
        output.parent().map_or(Ok(()), files::create_folder)?;
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let spinner = progress::spinner("compiling the kernels");
    let mut job = Job::read(&arguments.job)?;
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
    let report = job.run(&mut device, &mut |it| progress::launch(&spinner, it, "cycles"))?;

    let summaries: Vec<_> = (1..)
        .zip(results::launches(&report).zip(Simulation::profiles(&device)))
        .filter(|(number, _)| arguments.launch.is_none_or(|wanted| wanted == *number))
        .map(|(number, (launch, profile))| Summary::new(number, launch, profile, &config))
        .collect();
    let json = json!({ "config": config, "launches": summaries });
    let mut reply = Reply::new(text::render(&machine.name(), &summaries), json);
    results::add_failures(&mut reply, &report);
    arguments.replace.report(&config, &mut reply)?;

    let title = format!("{} on {}", arguments.job.display(), machine.name());
    let page = arguments.html.as_ref().map(|path| (path, html::render(&title, &summaries)));
    let trace = arguments.perfetto.as_ref().map(|path| (path, perfetto::render(&summaries)));
    for (path, contents) in page.into_iter().chain(trace) {
        let sources = summaries.iter().flat_map(|it| &it.lines).filter_map(|it| it.path.as_deref());
        let kept = files::keep_inputs(path, sources);
        if let Err(error) = kept.and_then(|()| files::write(path, contents.as_bytes())) {
            reply.refuse(&error);
        }
    }
    Ok(reply)
}
