//! A sweep's folder: a store of points, and `sweep.json`, which gives the key of each row's point.
//!
//! A point's key is a hash of all that decides it. So a sweep can be killed, widened or shared among
//! computers, and no result is ever taken for another's.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use heddle_runtime::read_text;
use heddle_verif::store::{self, Key, Kind, Log, Record};
use serde::{Deserialize, Serialize};

use crate::InputError;
use crate::files::create_folder;

/// The version of `sweep.json`. Version 1 lacks only the build.
const FORMAT: u32 = 2;
const PLAN: &str = "sweep.json";
pub const TABLE: &str = "results.csv";
pub const PLOT: &str = "plot.svg";
/// The figure for the most bytes that shared memory lent to the L1 in any launch of a run.
pub const LENT: &str = "lent_bytes";
/// The figure for the launches that were sampled, which add nothing to `cycles`.
pub const ESTIMATED: &str = "estimated_cycles";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    /// The build of Heddle whose points these are, if that is known.
    pub build: Option<Key>,
    pub keys: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub job: String,
    /// One for each key.
    pub values: Vec<String>,
    /// The key of its point, or why its machine is impossible.
    pub run: Result<Key, String>,
    pub area: Option<Key>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub result: String,
    pub message: String,
    pub figures: Vec<(String, u64)>,
}

impl Record for Point {
    const KIND: Kind = Kind::Sweep;
}

impl Point {
    pub fn new<'a>(
        result: &str,
        message: String,
        counts: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Self {
        let mut point = Self { result: result.into(), message, figures: Vec::new() };
        point.add(counts);
        point
    }

    /// Figures of one name are added up, but for the loan, of which the largest is kept.
    pub fn add<'a>(&mut self, counts: impl IntoIterator<Item = (&'a str, u64)>) {
        for (name, count) in counts {
            match self.figures.iter_mut().find(|(known, _)| known == name) {
                Some((_, most)) if name == LENT => *most = count.max(*most),
                Some((_, total)) => *total += count,
                None => self.figures.push((name.into(), count)),
            }
        }
    }

    pub fn figure(&self, name: &str) -> Option<u64> {
        self.figures.iter().find(|(known, _)| known == name).map(|&(_, count)| count)
    }
}

impl Plan {
    pub fn new(build: Key, keys: Vec<String>, rows: Vec<Row>) -> Self {
        Self { format: FORMAT, build: Some(build), keys, rows }
    }

    fn read(folder: &Path) -> Result<Self, InputError> {
        let path = folder.join(PLAN);
        let fault = match serde_json::from_str::<Self>(&read_text(&path)?) {
            Err(why) => {
                format!("this is not a sweep's file ({why}); move it, and run the sweep again")
            }
            Ok(Self { format, .. }) if !(1..=FORMAT).contains(&format) => {
                format!("its format is version {format}, and this Heddle reads 1 to {FORMAT}")
            }
            Ok(plan) if plan.rows.iter().any(|row| row.values.len() != plan.keys.len()) => {
                "it is damaged; delete it, and run the sweep again".into()
            }
            Ok(plan) => return Ok(Self { format: FORMAT, ..plan }),
        };
        Err(InputError::in_file(&path, fault))
    }
}

pub struct Folder {
    pub path: PathBuf,
    pub plan: Plan,
}

impl Folder {
    /// Makes a folder this plan's. The points of earlier plans stay.
    pub fn create(path: &Path, plan: Plan) -> Result<Self, InputError> {
        if path.join(PLAN).exists() {
            Plan::read(path)?;
        } else if let Some(output) =
            [TABLE, PLOT].map(|it| path.join(it)).iter().find(|it| it.exists())
        {
            return Err(InputError::in_file(
                output,
                "no sweep wrote this, and it would be overwritten; choose another folder",
            ));
        }
        create_folder(path)?;
        let folder = Self { path: path.to_owned(), plan };
        let json = serde_json::to_vec(&folder.plan).expect("it has only strings and numbers");
        folder.write(PLAN, &json)?;
        Ok(folder)
    }

    /// Gathers in `out` the points of some shards of one plan.
    pub fn merge(shards: &[PathBuf], out: &Path) -> Result<Self, InputError> {
        let first = shards.first().ok_or_else(|| InputError::new("there is no shard to merge"))?;
        let (plan, mut found) = (Plan::read(first)?, HashMap::new());
        for shard in shards {
            if Plan::read(shard)? != plan {
                let first = first.display();
                let message =
                    format!("its jobs, settings or build of Heddle differ from those of {first}");
                return Err(InputError::in_file(shard, message));
            }
            found.extend(points_in(shard)?);
        }
        let whole = Self::create(out, plan)?;
        let present = whole.points()?;
        let keys = whole.plan.rows.iter().flat_map(|row| row.run.iter().chain(&row.area));
        let missing = keys.filter(|key| !present.contains_key(key));
        let added = Vec::from_iter(missing.filter_map(|key| found.remove_entry(key)));
        if !added.is_empty() {
            Log::in_folder(out, "merged")?
                .add_all(added.iter().map(|(key, point)| (key, point)))?;
        }
        Ok(whole)
    }

    /// All that the folder has now, from any shard.
    pub fn points(&self) -> Result<HashMap<Key, Point>, InputError> {
        points_in(&self.path)
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        let path = self.path.join(name);
        let write = || -> io::Result<()> {
            let create = |path: &Path| fs::File::create_new(path);
            let mut partial = tempfile::Builder::new().make_in(&self.path, create)?;
            partial.write_all(bytes).and_then(|()| partial.as_file().sync_all())?;
            Ok(partial.persist(&path).map(drop)?)
        };
        write().map_err(|error| InputError::in_file(&path, format!("cannot write it: {error}")))
    }
}

fn points_in(folder: &Path) -> Result<HashMap<Key, Point>, InputError> {
    Ok(store::read(folder)?.into_iter().map(|entry| (entry.key, entry.record)).collect())
}
