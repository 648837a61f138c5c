//! Mutation testing: plants single faults in the netlist, and sees which the tests catch.
//!
//! A [`Suite`] first passes on the healthy design, which tells it how long each test should take.
//! Then it gives a [`Verdict`] on any mutant, or on a [`Sample`] of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use heddle_hdl::{Design, Mutation};
use heddle_isa::Config;
use heddle_runtime::InputError;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::campaign::SEEDS_PER_MACHINE;
use crate::directed::{Bench, Test};
use crate::fuzz::directed;
use crate::store::{self, Entry, Key, Kind, Log, Record};

/// No test starts on a mutant after this long.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The cycles that a launch on the healthy design may take.
const HEALTHY_LIMIT: u64 = 5_000_000;

/// The cycles after which a launch hangs, if the healthy design ran its whole test in `healthy`.
fn cycle_limit(healthy: u64) -> u64 {
    5 * healthy + 10_000
}

/// What the tests make of a mutant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// A test failed.
    Killed {
        /// The test's family.
        test: String,
        /// The test's seed.
        seed: u64,
        /// Whether it failed by reaching its cycle limit.
        hung: bool,
        /// The first line of its complaint.
        message: String,
    },
    /// Every test passed, but some took another number of cycles.
    Timing,
    /// Every test passed, in the very same cycles.
    Survived,
    /// Every test passed that there was time for.
    OutOfTime,
}

/// A verdict in a journal. Its key stands for the healthy design, its machine and the tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judged {
    /// The fault's place among the design's [`Design::mutations`].
    pub number: usize,
    /// The fault, in words.
    pub fault: String,
    /// What the tests made of it.
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl Record for Judged {
    const KIND: Kind = Kind::Mutation;
}

/// Which mutants to try.
#[derive(Clone, Debug)]
pub struct Sample {
    /// How many, at most. A smaller sample is the start of a larger one with the same seed.
    pub count: usize,
    /// Seeds the draw, in which every fault is as likely as any other, and none comes twice.
    pub seed: u64,
    /// Draws only from modules of this name.
    pub module: Option<String>,
    /// Keeps each verdict in this file, and does not repeat those that it has for the same
    /// hardware and tests.
    pub journal: Option<PathBuf>,
}

/// The verdicts on a [`Sample`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings {
    /// The number of faults that it was drawn from.
    pub faults: usize,
    /// In the order of the draw.
    pub mutants: Vec<(Mutation, Verdict)>,
    /// How many of the verdicts came from the journal.
    pub reused: usize,
    /// How many verdicts the journal has of other hardware or other tests. None of them was used.
    pub stale: usize,
}

/// A test that fails with no fault planted.
#[derive(Clone, Debug)]
pub struct Unhealthy(String);

impl std::fmt::Display for Unhealthy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the design fails with no fault planted: {}", self.0)
    }
}

impl std::error::Error for Unhealthy {}

/// The tests, and a design that passes them.
pub struct Suite {
    design: Design,
    config: Config,
    /// In the order to run them, each with the cycles that the healthy design takes.
    tests: Vec<(Test, u64)>,
}

impl Suite {
    /// Refuses a machine that has given up something which the tests rely on.
    pub fn check(config: &Config) -> Result<(), InputError> {
        let needs = [
            (config.pc_bits >= 16, "pc_bits=16"),
            (config.address_bits == 32, "address_bits=32"),
            (config.counters, "counters=true"),
            (config.occupancy(64, 24, 1024).blocks > 0, "warps=8 --set registers=8192"),
            (config.moves_vectors(), "banks=4"),
        ];
        let unmet = needs.iter().filter(|(met, _)| !met);
        let settings = String::from_iter(unmet.map(|(_, setting)| format!(" --set {setting}")));
        if settings.is_empty() {
            return Ok(());
        }
        Err(InputError::new(format!(
            "the mutation tests use long kernels, several warps, far addresses, every counter and whole vectors; add{settings}"
        )))
    }

    /// Runs every test on `design`, which is the GPU for `config`.
    pub fn new(design: &Design, config: &Config) -> Result<Self, Unhealthy> {
        Self::of(design, config, Test::all())
    }

    /// The same with just the tests that `heddle fuzz --seeds 0..200` runs.
    pub fn of_the_fuzzer(design: &Design, config: &Config) -> Result<Self, Unhealthy> {
        let of_seed = |seed| std::iter::once(Test::plain(seed)).chain(directed::tests_of(seed));
        Self::of(design, config, (0..SEEDS_PER_MACHINE).flat_map(of_seed))
    }

    fn of(
        design: &Design,
        config: &Config,
        tests: impl Iterator<Item = Test>,
    ) -> Result<Self, Unhealthy> {
        let bench = Bench::new(design, config, Default::default());
        let bench = &mut bench.map_err(|error| Unhealthy(error.to_string()))?;
        let tests = Vec::from_iter(tests.filter(|&test| bench.suits(test)));
        let healthy = |test: Test| {
            let failure = |why| Unhealthy(format!("{} {}: {why}", test.family, test.seed));
            Ok((test, test.run(bench, HEALTHY_LIMIT).map_err(failure)?))
        };
        let mut tests: Vec<_> = tests.into_iter().map(healthy).collect::<Result<_, _>>()?;

        // A family's first cycles kill far more than its last. So each family runs its cheapest
        // tests first, and the one that will have had the fewest cycles goes next.
        tests.sort_by_key(|&(_, cycles)| cycles);
        let mut spent = HashMap::new();
        let turn = |(test, cycles): (Test, u64)| {
            let spent = spent.entry(test.family).or_insert(0);
            *spent += cycles;
            (*spent / test.weight(), (test, cycles))
        };
        let mut turns: Vec<_> = tests.into_iter().map(turn).collect();
        turns.sort_by_key(|&(turn, _)| turn);
        let tests = turns.into_iter().map(|(_, test)| test).collect();
        Ok(Self { design: design.clone(), config: config.clone(), tests })
    }

    /// Runs the tests on a changed copy of the design, until one fails.
    pub fn judge(&self, mutant: &Design) -> Result<Verdict, InputError> {
        let started = Instant::now();
        let bench = Bench::new(mutant, &self.config, Default::default());
        let bench = &mut bench.map_err(|error| InputError::new(error.to_string()))?;
        let mut verdict = Verdict::Survived;
        for &(test, healthy) in &self.tests {
            if started.elapsed() > TIME_LIMIT {
                return Ok(Verdict::OutOfTime);
            }
            match test.run(bench, cycle_limit(healthy)) {
                Ok(cycles) if cycles == healthy => {}
                Ok(_) => verdict = Verdict::Timing,
                Err(why) => {
                    let message = why.lines().next().unwrap_or_default().to_owned();
                    let (seed, hung) = (test.seed, bench.hung);
                    return Ok(Verdict::Killed { test: test.family.into(), seed, hung, message });
                }
            }
        }
        Ok(verdict)
    }

    /// Judges a sample on every core. `progress` hears of each verdict, and of the sample's size.
    pub fn sample(
        &self,
        sample: &Sample,
        progress: &mut dyn FnMut(&Verdict, usize),
    ) -> Result<Findings, InputError> {
        let all = self.design.mutations();
        let (faults, drawn) = sample.draw(&all)?;
        let tests = Vec::from_iter(self.tests.iter().map(|(test, _)| (test.family, test.seed)));
        let key = Key::of_build()?.with((&self.design, &self.config, tests));
        let (current, stale): (Vec<_>, Vec<_>) =
            sample.read_journal()?.into_iter().partition(|entry| entry.key == key);
        let journal = sample.journal.as_deref().map(Log::open).transpose()?;

        // A mutant that ran out of time gets another chance.
        let known = current.into_iter().map(|entry| (entry.record.number, entry.record.verdict));
        let known: HashMap<_, _> = known.filter(|it| it.1 != Verdict::OutOfTime).collect();
        let mut verdicts: Vec<_> = drawn.iter().map(|number| known.get(number).cloned()).collect();
        let reused = verdicts.iter().flatten().count();
        verdicts.iter().flatten().for_each(|verdict| progress(verdict, drawn.len()));
        let waiting: Vec<_> = (0..drawn.len()).filter(|&at| verdicts[at].is_none()).collect();
        let waiting = Mutex::new(waiting.into_iter());
        let next = || waiting.lock().ok()?.next();
        let judge = |at: usize| (at, self.judge(&self.design.mutated(&all[drawn[at]])));

        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                let sender = sender.clone();
                scope.spawn(move || {
                    std::iter::from_fn(next).try_for_each(|at| sender.send(judge(at)))
                });
            }
            drop(sender);
            receiver.into_iter().try_for_each(|(at, verdict)| {
                let verdict = verdicts[at].insert(verdict?);
                progress(verdict, drawn.len());
                let (number, verdict) = (drawn[at], verdict.clone());
                let judged = Judged { number, fault: all[number].to_string(), verdict };
                journal.iter().try_for_each(|journal| journal.add(&key, &judged))
            })
        })?;
        let mutations = drawn.iter().map(|&number| all[number].clone());
        let mutants = mutations.zip(verdicts.into_iter().flatten()).collect();
        Ok(Findings { faults, mutants, reused, stale: stale.len() })
    }
}

impl Sample {
    /// Refuses a module that `design` lacks, or a file that is no journal, without the wait for a
    /// [`Suite`].
    pub fn check(&self, design: &Design) -> Result<(), InputError> {
        self.module.iter().try_for_each(|_| self.draw(&design.mutations()).map(drop))?;
        // The program is read now, since a rebuild may replace it during that wait.
        Key::of_build().and(self.read_journal()).map(drop)
    }

    fn read_journal(&self) -> Result<Vec<Entry<Judged>>, InputError> {
        self.journal.as_deref().filter(|path| path.exists()).map_or(Ok(Vec::new()), store::read)
    }

    /// How many faults there are to draw from, and the numbers of those drawn.
    fn draw(&self, all: &[Mutation]) -> Result<(usize, Vec<usize>), InputError> {
        let is_wanted = |it: &Mutation| self.module.as_ref().is_none_or(|name| it.module == *name);
        let mut numbers: Vec<_> = (0..all.len()).filter(|&at| is_wanted(&all[at])).collect();
        if let (Some(name), []) = (&self.module, &numbers[..]) {
            let known: std::collections::BTreeSet<_> = all.iter().map(|it| &*it.module).collect();
            return Err(InputError::unknown("module", name, known));
        }
        let faults = numbers.len();
        numbers.shuffle(&mut ChaCha8Rng::seed_from_u64(self.seed));
        numbers.truncate(self.count);
        Ok((faults, numbers))
    }
}
