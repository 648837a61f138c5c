//! Runs jobs and programs on every machine of a grid, and keeps the results in a folder. `heddle sweep` is its
//! command, and `docs/sweeps.md` is the guide.

mod folder;
mod grid;
mod plot;
#[cfg(target_os = "linux")]
mod program;
mod report;
mod task;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use heddle_hdl::Design;
pub use heddle_verif::campaign::Shard;
use heddle_verif::store::{Key, Log};

use self::folder::Folder;
pub use self::grid::Axis;
#[cfg(target_os = "linux")]
pub use self::program::Program;
pub use self::report::{Failure, Results};
use crate::{Choice, Config, DEFAULT_MAX_CYCLES, InputError, Job, Replacement};

/// Gives the hardware whose area is wanted on a machine: the whole GPU, or a module of it.
pub type Measured<'a> = &'a (dyn Fn(&Config) -> Result<Design, InputError> + Sync);

/// What a sweep can run.
#[non_exhaustive]
pub enum Runnable {
    /// It passes if its buffers are as expected.
    Job(Box<Job>),
    /// It passes if it exits with 0.
    #[cfg(target_os = "linux")]
    Program(Box<Program>),
}

/// A job or a program of a sweep.
pub struct Workload {
    /// What the results call it.
    pub name: String,
    /// The job or the program itself.
    pub runnable: Runnable,
    /// The machine to which each combination of settings is applied.
    pub base: Config,
}

/// Some jobs, and the settings to try them with.
#[non_exhaustive]
pub struct Sweep<'a> {
    /// The jobs, in the order of their rows.
    pub workloads: &'a [Workload],
    /// Every combination of their values is run.
    pub axes: &'a [Axis],
    /// Verilog to put in the place of modules. A machine whose ports it does not have is refused.
    pub replacements: &'a [Replacement],
    /// What to synthesize for each machine, if anything.
    pub area: Option<Measured<'a>>,
    /// The most cycles that a launch may take.
    pub max_cycles: u64,
    /// Which launches run on the RTL. The figures are theirs alone.
    pub choice: Choice,
    /// The share of the runs to make here.
    pub shard: Shard,
    /// How many runs to make at once. Without it, one for each core.
    pub threads: Option<NonZeroUsize>,
}

impl<'a> Sweep<'a> {
    /// A sweep that makes every run, and synthesizes nothing.
    pub fn new(workloads: &'a [Workload], axes: &'a [Axis]) -> Self {
        let (max_cycles, shard) = (DEFAULT_MAX_CYCLES, Shard::WHOLE);
        Self {
            workloads,
            axes,
            replacements: &[],
            area: None,
            max_cycles,
            choice: Choice::default(),
            shard,
            threads: None,
        }
    }

    fn threads(&self) -> usize {
        self.threads.or(thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    /// Makes the runs that the folder `out` lacks, and writes its table and its plot. As each run
    /// starts, `progress` gets its number, from 1, and how many there are.
    pub fn run(
        &self,
        out: &Path,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<Results, InputError> {
        let (plan, tasks) = grid::lay_out(Key::of_build()?, self)?;
        let folder = Folder::create(out, plan)?;
        // If this run is interrupted, the table must not be left with the verdicts of an earlier one.
        report::write(&folder, 0)?;

        let (shard, done) = (self.shard, folder.points()?);
        let log = Log::in_folder(&folder.path, &shard.name())?;
        let own = (0..).zip(&tasks).filter(|&(number, _)| shard.has(number)).map(|(_, task)| task);
        let waiting = Vec::from_iter(own.filter(|task| !done.contains_key(&task.key)));
        let (count, queue) = (waiting.len(), Mutex::new(waiting.into_iter().enumerate()));
        let work = || {
            let next = || queue.lock().expect("taking a task does not panic").next();
            std::iter::from_fn(next).try_for_each(|(number, task)| {
                progress(number + 1, count);
                log.add(&task.key, &task.carry_out(self)?)
            })
        };
        thread::scope(|scope| {
            let workers = (0..self.threads().min(count)).map(|_| scope.spawn(work));
            Vec::from_iter(workers)
                .into_iter()
                .try_for_each(|it| it.join().expect("a run does not panic"))
        })?;
        report::write(&folder, count)
    }
}

/// Gathers the folders of one sweep's shards in `out`, and runs nothing. Also tells whether it was
/// this build of Heddle that made their results.
pub fn merge(shards: &[PathBuf], out: &Path) -> Result<(Results, bool), InputError> {
    let build = Key::of_build()?;
    let whole = Folder::merge(shards, out)?;
    Ok((report::write(&whole, 0)?, whole.plan.build == Some(build)))
}
