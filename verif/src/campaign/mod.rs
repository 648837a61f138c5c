//! Campaigns: a range of seeds on many threads or machines, with results that merge and resume.

mod queue;
mod results;
mod worker;

use std::fs::{self, File, TryLockError};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::InputError;
use heddle_synth::Replacement;

use self::queue::Queue;
pub use self::queue::{SEEDS_PER_MACHINE, Shard};
pub use self::results::{Finding, Results, Settings};
use self::worker::Worker;

/// The most work that a kill can undo.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// Makes the netlist of a machine.
pub type Elaborate<'a> = &'a (dyn Fn(&Config) -> Result<Design, InputError> + Sync);

/// Some seeds, and how to run them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Campaign {
    /// What a seed means.
    pub settings: Settings,
    /// The seeds of all shards.
    pub seeds: Range<u64>,
    /// The part of them to run.
    pub shard: Shard,
    /// Where each failure gets a folder.
    pub folder: PathBuf,
    /// Whether results are kept in the folder too. Seeds that it already has are then not run.
    pub keep_results: bool,
    /// Whether to go on after a failure.
    pub keep_going: bool,
    /// How many seeds run at once.
    pub threads: NonZeroUsize,
    /// What has been replaced in the design that it is given, for a failure's report to name.
    pub replacements: Vec<Replacement>,
}

impl Campaign {
    /// All of `seeds` on every core, up to the first failure, with no results kept.
    pub fn new(settings: Settings, seeds: Range<u64>, folder: impl Into<PathBuf>) -> Self {
        Self {
            settings,
            seeds,
            shard: Shard::WHOLE,
            folder: folder.into(),
            keep_results: false,
            keep_going: false,
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            replacements: Vec::new(),
        }
    }

    /// Runs the seeds. What it gives, and shows to `progress` after each seed, includes the results
    /// that the folder already had.
    pub fn run(
        &self,
        elaborate: Elaborate,
        progress: &mut dyn FnMut(&Results),
    ) -> Result<Results, InputError> {
        let mut journal = self.keep_results.then(|| Journal::open(self)).transpose()?;
        let mut total = match journal {
            Some(_) => Results::sum(&self.settings, &results::files_in(&self.folder)?)?,
            None => Results::new(&self.settings),
        };
        let workers = self.threads.get();
        let queue = Mutex::new(Some(Queue::new(&self.seeds, self.shard, &total.seeds, workers)));
        let queue = || queue.lock().expect("no worker panics while it takes a seed");

        let mut error = None;
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for number in 0..workers {
                let sender = sender.clone();
                scope.spawn(move || {
                    let mut worker = Worker::new(self, elaborate);
                    let take = || queue().as_mut()?.take(number);
                    while let Some(seed) = take() {
                        let outcome = worker.run(seed, &|| *queue() = None);
                        if outcome.is_err() {
                            *queue() = None;
                        }
                        sender.send(outcome).expect("the receiver outlives the workers");
                    }
                });
            }
            drop(sender);
            for outcome in receiver {
                let noted = outcome.and_then(|seed| {
                    total.add(&seed);
                    progress(&total);
                    journal.as_mut().map_or(Ok(()), |journal| journal.add(&seed))
                });
                if let Err(first) = noted {
                    error.get_or_insert(first);
                    *queue() = None;
                }
            }
        });
        let saved = journal.as_mut().map_or(Ok(()), Journal::save);
        error.map_or(saved, Err).map(|()| total)
    }
}

/// The results file of one shard of one range.
struct Journal {
    path: PathBuf,
    results: Results,
    saved: Instant,
    /// Keeps a second copy of the same command out. The system releases it after a kill.
    _lock: File,
}

impl Journal {
    fn open(campaign: &Campaign) -> Result<Self, InputError> {
        let Campaign { settings, seeds, shard: Shard { index, count }, folder, .. } = campaign;
        let name = format!("{}-{}-shard-{index}-of-{count}", seeds.start, seeds.end);
        let path = results::file(folder, &name);
        create_folder(folder)?;
        let lock = File::create(path.with_extension("lock"))
            .map_err(|error| InputError::in_file(folder, format!("cannot write here: {error}")))?;
        // A cluster's file system may have no locks, and its scheduler runs a shard only once.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(InputError::in_file(&path, "another `heddle fuzz` is running this shard"));
        }
        let earlier = Vec::from_iter(path.exists().then(|| path.clone()));
        let results = Results::sum(settings, &earlier)?;
        Ok(Self { path, results, saved: Instant::now(), _lock: lock })
    }

    fn add(&mut self, seed: &Results) -> Result<(), InputError> {
        self.results.add(seed);
        let due = self.saved.elapsed() >= SAVE_INTERVAL || !seed.failures.is_empty();
        if due { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<(), InputError> {
        self.saved = Instant::now();
        self.results.write(&self.path)
    }
}

pub(crate) fn create_folder(path: &Path) -> Result<(), InputError> {
    fs::create_dir_all(path)
        .map_err(|error| InputError::in_file(path, format!("cannot make this folder: {error}")))
}
