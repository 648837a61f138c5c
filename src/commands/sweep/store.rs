//! A sweep's folder: `sweep.json` lists its rows, and `points/` has a file for each run that is done.
//!
//! Each file appears whole or not at all, and a point is named by all that decides it. So a sweep can
//! be killed, widened or shared among computers, and no result is ever taken for another's.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use heddle_gpu::InputError;
use heddle_runtime::read_text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::commands::files;

const FORMAT: u32 = 1;
const PLAN: &str = "sweep.json";
pub const TABLE: &str = "results.csv";
pub const PLOT: &str = "plot.svg";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    pub keys: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub job: String,
    /// One for each key.
    pub values: Vec<String>,
    /// The name of its point, or why its machine is impossible.
    pub run: Result<String, String>,
    pub area: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Point {
    pub result: String,
    pub message: String,
    pub figures: Vec<(String, u64)>,
}

impl Point {
    /// Figures of one name are added up.
    pub fn new<'a>(
        result: &str,
        message: String,
        counts: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Self {
        let mut figures: Vec<(String, u64)> = Vec::new();
        for (name, count) in counts {
            match figures.iter_mut().find(|(known, _)| known == name) {
                Some((_, total)) => *total += count,
                None => figures.push((name.into(), count)),
            }
        }
        Self { result: result.into(), message, figures }
    }

    pub fn figure(&self, name: &str) -> Option<u64> {
        self.figures.iter().find(|(known, _)| known == name).map(|&(_, count)| count)
    }
}

impl Plan {
    pub fn new(keys: Vec<String>, rows: Vec<Row>) -> Self {
        Self { format: FORMAT, keys, rows }
    }

    fn points(&self) -> impl Iterator<Item = &String> {
        self.rows.iter().flat_map(|row| row.run.iter().chain(&row.area))
    }

    fn read(folder: &Path) -> Result<Self, InputError> {
        let path = folder.join(PLAN);
        let plan: Self = read_json(&path)?;
        let is_whole = plan.rows.iter().all(|row| row.values.len() == plan.keys.len())
            && plan.points().all(|name| name.chars().all(|it| it.is_ascii_hexdigit()));
        let fault = match plan.format {
            FORMAT if is_whole => return Ok(plan),
            FORMAT => "it is damaged; delete it, and run the sweep again".into(),
            other => format!("its format is version {other}, and this Heddle reads {FORMAT}"),
        };
        Err(InputError::in_file(&path, fault))
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    serde_json::from_str(&read_text(path)?).map_err(|why| {
        InputError::in_file(
            path,
            format!("this is not a sweep's file ({why}); move it, and run the sweep again"),
        )
    })
}

fn replace(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    let write = || -> io::Result<()> {
        let create = |path: &Path| fs::File::create_new(path);
        let mut partial = tempfile::Builder::new().make_in(path.with_file_name(""), create)?;
        partial.write_all(bytes).and_then(|()| partial.as_file().sync_all())?;
        Ok(partial.persist(path).map(drop)?)
    };
    write().map_err(|error| InputError::in_file(path, format!("cannot write it: {error}")))
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it has only strings and numbers")
}

pub struct Store {
    pub folder: PathBuf,
    pub plan: Plan,
}

impl Store {
    /// Makes a folder this plan's. The points of earlier plans stay.
    pub fn create(folder: &Path, plan: Plan) -> Result<Self, InputError> {
        if folder.join(PLAN).exists() {
            Plan::read(folder)?;
        } else if let Some(path) =
            [TABLE, PLOT].map(|it| folder.join(it)).iter().find(|it| it.exists())
        {
            return Err(InputError::in_file(
                path,
                "no sweep wrote this, and it would be overwritten; choose another folder",
            ));
        }
        files::create_folder(&folder.join("points"))?;
        replace(&folder.join(PLAN), &json(&plan))?;
        Ok(Self { folder: folder.to_owned(), plan })
    }

    pub fn merge(folders: &[PathBuf], out: &Path) -> Result<Self, InputError> {
        let open =
            |folder: &PathBuf| Plan::read(folder).map(|plan| Self { folder: folder.clone(), plan });
        let shards: Vec<_> = folders.iter().map(open).collect::<Result<_, _>>()?;
        if let Some(other) = shards.iter().find(|shard| shard.plan != shards[0].plan) {
            let first = folders[0].display();
            let message =
                format!("its jobs, settings or build of Heddle differ from those of {first}");
            return Err(InputError::in_file(&other.folder, message));
        }
        let whole = Self::create(out, Plan::read(&folders[0])?)?;
        for shard in &shards {
            for name in whole.plan.points() {
                shard.point(name)?.iter().try_for_each(|point| whole.keep(name, point))?;
            }
        }
        Ok(whole)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("points/{name}.json"))
    }

    pub fn point(&self, name: &str) -> Result<Option<Point>, InputError> {
        let path = self.path(name);
        path.exists().then(|| read_json(&path)).transpose()
    }

    pub fn keep(&self, name: &str, point: &Point) -> Result<(), InputError> {
        replace(&self.path(name), &json(point))
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        replace(&self.folder.join(name), bytes)
    }
}
