//! `heddle sweep`: jobs over a grid of settings.

mod folder;
mod grid;
mod plot;
mod report;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use heddle_gpu::{DEFAULT_MAX_CYCLES, EngineKind, Error, InputError, Simulation};
use heddle_synth::{Target, in_temporary_folder, synthesize};
use heddle_verif::campaign::Shard;
use heddle_verif::store::{Key, Log};

use self::folder::{Folder, Point};
use self::grid::{Axis, Task, Work};
use super::fmad::Fmad;
use super::machine::Machine;
use super::reply::Reply;
use super::{progress, results, stored};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job files
    #[arg(value_name = "JOB.toml", required_unless_present = "merge")]
    jobs: Vec<PathBuf>,
    /// Try each of these values of a key; with several, every combination
    #[arg(long = "vary", value_name = "KEY=A,B,...")]
    axes: Vec<Axis>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    fmad: Fmad,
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
        conflicts_with_all = ["jobs", "axes", "config", "settings", "fmad", "area", "max_cycles", "shard", "threads"],
    )]
    merge: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let build = Key::of_build()?;
    if !arguments.merge.is_empty() {
        let whole = Folder::merge(&arguments.merge, &arguments.out)?;
        let mut reply = report::write(&whole, 0)?;
        stored::name_build(&mut reply, whole.plan.build == Some(build));
        return Ok(reply);
    }
    let spinner = progress::spinner("compiling the kernels");
    let jobs = arguments.jobs.iter().map(|path| arguments.fmad.read_job(path));
    let jobs: Vec<_> = jobs.collect::<Result<_, _>>()?;
    let (plan, tasks) = grid::lay_out(build, arguments, &jobs)?;
    let folder = Folder::create(&arguments.out, plan)?;
    // If this run is interrupted, the table must not be left with the verdicts of an earlier one.
    report::write(&folder, 0)?;

    let (shard, done) = (arguments.shard.unwrap_or(Shard::WHOLE), folder.points()?);
    let log = Log::in_folder(&folder.path, &shard.name())?;
    let own = (0..).zip(&tasks).filter(|&(number, _)| shard.has(number)).map(|(_, task)| task);
    let waiting = Vec::from_iter(own.filter(|task| !done.contains_key(&task.key)));
    let (count, queue) = (waiting.len(), Mutex::new(waiting.into_iter().enumerate()));
    let work = || {
        let next = || queue.lock().expect("taking a task does not panic").next();
        std::iter::from_fn(next).try_for_each(|(number, task)| {
            spinner.set_message(format!("run {} of {count}", number + 1));
            log.add(&task.key, &carry_out(task, arguments.max_cycles)?)
        })
    };
    let threads = arguments.threads.or(thread::available_parallelism().ok());
    thread::scope(|scope| {
        let workers = (0..threads.map_or(1, usize::from).min(count)).map(|_| scope.spawn(work));
        Vec::from_iter(workers)
            .into_iter()
            .try_for_each(|it| it.join().expect("a run does not panic"))
    })?;
    report::write(&folder, count)
}

fn carry_out(Task { config, work, .. }: &Task, max_cycles: u64) -> Result<Point, InputError> {
    let job = match work {
        Work::Run(job) => job,
        Work::Synthesize(module) => {
            let sources = grid::sources(config, *module)?;
            let found =
                in_temporary_folder(|it| synthesize(&sources, Target::Ecp5, it, &mut |_| {}));
            let cells = found.map_err(|error| InputError::new(error.to_string()))?.cells;
            return Ok(Point::new("done", String::new(), Target::Ecp5.figures(&cells)));
        }
    };
    // Each run has a new GPU, so that its cycles are those of `heddle run`.
    let mut simulation = Simulation::new(EngineKind::Rtl);
    simulation.stress = job.stress();
    let report = job.check(config).and_then(|()| {
        let mut device = simulation.open(config)?;
        device.set_max_cycles(max_cycles);
        job.run(&mut device, &mut |_| {})
    });
    let report = match report {
        Ok(report) => report,
        Err(error) => return Ok(Point::new("refused", error.to_string(), [])),
    };
    let wrong = report.comparisons().find(|it| !it.passed());
    let (result, message) = match (&report.failure, wrong) {
        (Some(Error::Input(error)), _) => ("refused", error.to_string()),
        (Some(failure), _) => ("stopped", failure.to_string()),
        (None, Some(wrong)) => ("wrong", wrong.to_string()),
        (None, None) if report.comparisons().next().is_none() => ("done", String::new()),
        (None, None) => ("pass", String::new()),
    };
    let counts = results::launches(&report).flat_map(|launch| launch.outcome.counters.iter());
    Ok(Point::new(result, message, counts.map(|(counter, count)| (counter.name(), count))))
}
