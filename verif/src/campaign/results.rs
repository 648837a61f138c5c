//! What a campaign has found so far.

use std::collections::BTreeMap;

use heddle_isa::Config;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::SEEDS_PER_MACHINE;
use crate::coverage::Coverage;

/// What decides the meaning of a seed. Results with different settings are never mixed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// Random PTX on the golden model, instead of random machine code on the RTL.
    pub ptx: bool,
    /// The machine. Without one, each run of [`SEEDS_PER_MACHINE`] seeds draws its own.
    pub config: Option<Config>,
    /// Tells this build of the RTL, the model and the generator from every other, as
    /// [`Key::of_build`](crate::store::Key::of_build) does.
    pub build: String,
}

/// A seed that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// `mismatch`, `hang`, `assertion`, `stopped` or `compiler`.
    pub kind: String,
    /// What went wrong, and how to see it again.
    pub report: String,
    /// The folder that holds the job.
    pub folder: String,
}

/// What some seeds did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Results {
    /// What the seeds meant.
    pub settings: Settings,
    pub(super) seeds: RangeSet<u64>,
    /// Run by the kernels that passed.
    pub warp_instructions: u64,
    /// Taken by the kernels that passed.
    pub cycles: u64,
    /// What the kernels exercised.
    pub coverage: Coverage,
    /// The failures, by seed.
    pub failures: BTreeMap<u64, Finding>,
}

impl Results {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            seeds: RangeSet::new(),
            warp_instructions: 0,
            cycles: 0,
            coverage: Coverage::default(),
            failures: BTreeMap::new(),
        }
    }

    /// The seeds that are done, as the fewest ranges.
    pub fn seeds(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        self.seeds.iter().cloned()
    }

    /// How many seeds are done.
    pub fn kernels(&self) -> u64 {
        self.seeds().map(|run| run.end - run.start).sum()
    }

    /// How many machines they ran on.
    pub fn configurations(&self) -> u64 {
        let numbers = self.seeds().map(|run| match self.settings.config {
            Some(_) => 0..1,
            None => run.start / SEEDS_PER_MACHINE..run.end.div_ceil(SEEDS_PER_MACHINE),
        });
        RangeSet::from_iter(numbers).iter().map(|run| run.end - run.start).sum()
    }

    /// Adds the results of other seeds.
    pub(super) fn add(&mut self, other: &Self) {
        self.seeds.extend(other.seeds());
        self.warp_instructions = self.warp_instructions.saturating_add(other.warp_instructions);
        self.cycles = self.cycles.saturating_add(other.cycles);
        self.coverage.merge(&other.coverage);
        self.failures.extend(other.failures.clone());
    }
}
