//! What a campaign has found so far, and the files that keep it.
//!
//! A file holds the seeds that are done together with their totals, and is only ever replaced
//! whole. So however a campaign ends, each seed is either counted once or still to run.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use heddle_isa::Config;
use heddle_runtime::{InputError, read_text};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::SEEDS_PER_MACHINE;
use crate::coverage::Coverage;

/// The version of a results file.
const FORMAT: u32 = 1;
const PREFIX: &str = "results-";

/// What decides the meaning of a seed. Results with different settings are never mixed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// Random PTX on the golden model, instead of random machine code on the RTL.
    pub ptx: bool,
    /// The machine. Without one, each run of [`SEEDS_PER_MACHINE`] seeds draws its own.
    pub config: Option<Config>,
    /// Tells this build of the RTL, the model and the generator, with any replacements, from
    /// every other.
    pub build: String,
}

impl Settings {
    /// Refuses the settings that were found in a file, unless they are these.
    fn require(&self, found: &Self, path: &Path) -> Result<(), InputError> {
        let difference = if found.ptx != self.ptx {
            "with another choice of `--ptx`"
        } else if found.config != self.config {
            "with another `--config` or `--set`"
        } else if found.build != self.build {
            "by another build of Heddle, whose RTL or kernels may differ, or with other Verilog \
             for `--replace`"
        } else {
            return Ok(());
        };
        let message =
            format!("these results were made {difference}; give each campaign a folder of its own");
        Err(InputError::in_file(path, message))
    }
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    format: u32,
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
            format: FORMAT,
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

    /// Everything in some campaign folders or results files, as one.
    pub fn merge(paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut all = Vec::new();
        for path in paths {
            let found = if path.is_dir() { files_in(path)? } else { vec![path.clone()] };
            if found.is_empty() {
                let message = "it has no results; `heddle fuzz --seeds A..B --out DIR` makes them";
                return Err(InputError::in_file(path, message));
            }
            all.extend(found);
        }
        let first = all.first().ok_or_else(|| InputError::new("there are no results to merge"))?;
        Self::sum(&Self::read(first)?.settings, &all)
    }

    pub(super) fn sum(settings: &Settings, files: &[PathBuf]) -> Result<Self, InputError> {
        let mut sum = Self::new(settings);
        for path in files {
            let part = Self::read(path)?;
            settings.require(&part.settings, path)?;
            if let Some(run) = sum.seeds.intersection(&part.seeds).next() {
                let message = format!(
                    "seeds {run:?} are in another results file too, and would count twice; leave \
                     one of the two out"
                );
                return Err(InputError::in_file(path, message));
            }
            sum.add(&part);
        }
        Ok(sum)
    }

    fn read(path: &Path) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
            // Read as a plain list first, since a `RangeSet` panics at a range that is empty.
            #[serde(default)]
            seeds: serde_json::Value,
        }
        let text = read_text(path)?;
        let damaged = |why: &dyn std::fmt::Display| {
            let advice = "delete it, and its seeds will run again";
            InputError::in_file(path, format!("this is not a results file ({why}); {advice}"))
        };
        let Header { format, seeds } = serde_json::from_str(&text).map_err(|why| damaged(&why))?;
        if format != FORMAT {
            let message = format!("its format is version {format}, and this Heddle reads {FORMAT}");
            return Err(InputError::in_file(path, message));
        }
        let seeds: Vec<(u64, u64)> = serde_json::from_value(seeds).map_err(|why| damaged(&why))?;
        if seeds.iter().any(|(start, end)| start >= end) {
            return Err(damaged(&"a range of seeds is empty"));
        }
        serde_json::from_str(&text).map_err(|why| damaged(&why))
    }

    /// Replaces a file in one step.
    pub(super) fn write(&self, path: &Path) -> Result<(), InputError> {
        let replace = || -> io::Result<()> {
            let partial = path.with_extension("partial");
            let mut file = fs::File::create(&partial)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.sync_all()?;
            fs::rename(partial, path)
        };
        replace().map_err(|error| InputError::in_file(path, format!("cannot write it: {error}")))
    }
}

/// The results file called `name` in a folder.
pub(super) fn file(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{PREFIX}{name}.json"))
}

pub(super) fn files_in(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries =
        entries.map_err(|error| InputError::in_file(folder, format!("cannot read it: {error}")))?;
    let is_results = |name: &str| name.starts_with(PREFIX) && name.ends_with(".json");
    let ours = entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(is_results));
    let mut paths: Vec<PathBuf> = ours.map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}
