//! A campaign in the store.
//!
//! A run first notes its settings, and then a batch every few seconds. A batch holds some seeds
//! together with their totals. So however a run ends, each seed is counted once or is still to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use heddle_runtime::InputError;
use serde::{Deserialize, Serialize};

use super::{Campaign, Elaborate, Finding, Results, Settings};
use crate::coverage::Coverage;
use crate::store::{self, Claim, Entry, Key, Kind, Log, Record};

/// The most work that a kill can undo.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// All the notes of a campaign have one key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Note {
    Settings(Box<Settings>),
    Batch(Batch),
}

impl Record for Note {
    const KIND: Kind = Kind::Campaign;
}

#[derive(Serialize, Deserialize)]
struct Batch {
    /// The start and the end of each range.
    seeds: Vec<(u64, u64)>,
    warp_instructions: u64,
    cycles: u64,
    /// Only what the earlier batches of its run did not have, which is soon nothing.
    coverage: Coverage,
    failures: BTreeMap<u64, Finding>,
}

impl Results {
    /// Everything in some campaign folders or results files, as one.
    pub fn merge(paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut entries = Vec::new();
        for path in paths {
            let found = store::read(path)?;
            if found.is_empty() {
                let message = "it has no results; `heddle fuzz --seeds A..B --out DIR` makes them";
                return Err(InputError::in_file(path, message));
            }
            entries.extend(found);
        }
        let first = entries.iter().find_map(|entry| match &entry.record {
            Note::Settings(settings) => Some((entry.key.clone(), Settings::clone(settings))),
            Note::Batch(_) => None,
        });
        let (key, settings) =
            first.ok_or_else(|| InputError::new("no results say what their settings were"))?;
        sum(&key, &settings, entries)
    }
}

/// Adds up notes, which must all be of the campaign with this key and these settings.
fn sum(key: &Key, settings: &Settings, entries: Vec<Entry<Note>>) -> Result<Results, InputError> {
    let mut sum = Results::new(settings);
    for entry in entries {
        if let Some(difference) = difference(key, settings, &entry) {
            let advice = "give each campaign a folder of its own";
            let message = format!("these results were made {difference}; {advice}");
            return Err(InputError::in_file(&entry.file, message));
        }
        if let Note::Batch(batch) = entry.record {
            add_batch(&mut sum, batch, &entry.file)?;
        }
    }
    Ok(sum)
}

fn difference(key: &Key, settings: &Settings, entry: &Entry<Note>) -> Option<&'static str> {
    Some(match &entry.record {
        Note::Settings(found) if found.ptx != settings.ptx => "with another choice of `--ptx`",
        Note::Settings(found) if found.config != settings.config => {
            "with another `--config` or `--set`"
        }
        Note::Settings(found) if found.build != settings.build => {
            "by another build of Heddle, whose RTL or kernels may differ"
        }
        _ if entry.key != *key => "on other hardware, such as other Verilog for `--replace`",
        _ => return None,
    })
}

fn add_batch(sum: &mut Results, batch: Batch, file: &Path) -> Result<(), InputError> {
    let Batch { seeds, warp_instructions, cycles, coverage, failures } = batch;
    let mut part =
        Results { warp_instructions, cycles, coverage, failures, ..Results::new(&sum.settings) };
    for run in seeds.into_iter().map(|(start, end)| start..end) {
        let fault = if run.is_empty() {
            "are no range, so the file is damaged; delete it, and its seeds will run again"
        } else if sum.seeds.overlaps(&run) {
            "overlap those of other results, and would count twice; leave one of the two out"
        } else {
            part.seeds.insert(run);
            continue;
        };
        return Err(InputError::in_file(file, format!("seeds {run:?} {fault}")));
    }
    sum.add(&part);
    Ok(())
}

/// Keeps the results of one shard of one range as they come.
pub(super) struct Recorder {
    key: Key,
    log: Log<Note>,
    unsaved: Results,
    saved_coverage: Coverage,
    saved_at: Instant,
    /// Keeps out a second copy of the same command, whose seeds would count twice.
    _claim: Claim,
}

impl Recorder {
    /// Also gives all that the campaign's folder has already.
    pub fn open(campaign: &Campaign, elaborate: Elaborate) -> Result<(Self, Results), InputError> {
        let Campaign { settings, seeds, shard, folder, .. } = campaign;
        let name = format!("{}-{}-{}", seeds.start, seeds.end, shard.name());
        let claim = Claim::new(folder, &name)?.ok_or_else(|| {
            InputError::in_file(folder, "another `heddle fuzz` is running this shard")
        })?;
        // Nothing can be replaced in a random machine, so the build alone decides its netlist.
        let machine = settings.config.as_ref().filter(|_| !settings.ptx);
        let netlist = machine.map(elaborate).transpose()?;
        let key = Key(settings.build.clone()).with((settings, netlist));
        let earlier = sum(&key, settings, store::read(folder)?)?;

        let log = Log::in_folder(folder, &name)?;
        log.add(&key, &Note::Settings(Box::new(settings.clone())))?;
        let recorder = Self {
            key,
            log,
            unsaved: Results::new(settings),
            saved_coverage: Coverage::default(),
            saved_at: Instant::now(),
            _claim: claim,
        };
        Ok((recorder, earlier))
    }

    pub fn add(&mut self, seed: &Results) -> Result<(), InputError> {
        self.unsaved.add(seed);
        let due = self.saved_at.elapsed() >= SAVE_INTERVAL || !seed.failures.is_empty();
        if due { self.save() } else { Ok(()) }
    }

    pub fn save(&mut self) -> Result<(), InputError> {
        let empty = Results::new(&self.unsaved.settings);
        let results = std::mem::replace(&mut self.unsaved, empty);
        if results.seeds.is_empty() {
            return Ok(());
        }
        let batch = Batch {
            seeds: results.seeds().map(|run| (run.start, run.end)).collect(),
            warp_instructions: results.warp_instructions,
            cycles: results.cycles,
            coverage: results.coverage.beyond(&self.saved_coverage),
            failures: results.failures,
        };
        self.log.add(&self.key, &Note::Batch(batch))?;
        self.saved_coverage.merge(&results.coverage);
        self.saved_at = Instant::now();
        Ok(())
    }
}
