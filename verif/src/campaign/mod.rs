//! Campaigns: a range of seeds on many threads or machines, with results that merge and resume.

mod queue;
mod record;
mod results;
mod worker;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::InputError;
use heddle_synth::Replacement;

use self::queue::Queue;
pub use self::queue::{SEEDS_PER_MACHINE, Shard};
use self::record::Recorder;
pub use self::results::{Finding, Results, Settings};
use self::worker::Worker;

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
        let opened = self.keep_results.then(|| Recorder::open(self, elaborate)).transpose()?;
        let (mut recorder, earlier) = opened.unzip();
        let mut total = earlier.unwrap_or_else(|| Results::new(&self.settings));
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
                    recorder.as_mut().map_or(Ok(()), |recorder| recorder.add(&seed))
                });
                if let Err(first) = noted {
                    error.get_or_insert(first);
                    *queue() = None;
                }
            }
        });
        let saved = recorder.as_mut().map_or(Ok(()), Recorder::save);
        error.map_or(saved, Err).map(|()| total)
    }
}
