//! The one store of results, which campaigns, sweeps and mutation all use.
//!
//! A result is kept under a [`Key`], a hash of all that decided it, so it is never taken for the
//! result of anything else. Results are lines of JSON in a [`Log`], which only grows. A store is
//! one log, or a folder in which each shard has its own. [`read`] gives all that a store holds.

mod format_1;
mod key;
mod log;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_runtime::InputError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::key::Key;
pub use self::log::{Claim, Log};

/// The command whose results a line holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// `heddle fuzz`.
    Campaign,
    /// `heddle sweep`.
    Sweep,
    /// `heddle mutate`.
    Mutation,
}

/// What one kind of line holds.
pub trait Record: Serialize + DeserializeOwned {
    /// That kind. A store may hold several, and a reader sees only its own.
    const KIND: Kind;
}

/// A record in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<T> {
    /// What decided it.
    pub key: Key,
    /// The result.
    pub record: T,
    /// The file that holds it.
    pub file: Arc<Path>,
}

/// Every record of one kind in a folder or a file, file by file in the order of writing.
pub fn read<T: Record>(place: &Path) -> Result<Vec<Entry<T>>, InputError> {
    let mut files = vec![place.to_owned()];
    if place.is_dir() {
        files = format_1::files(T::KIND, place)?;
        files.extend(files_in(place, log::PREFIX, log::SUFFIX)?);
    }
    let mut entries = Vec::new();
    for file in files {
        let (text, file) = (read_whole(&file)?, Arc::<Path>::from(file));
        for Untyped { line, key, record } in parse(T::KIND, &file, &text)? {
            let record = T::deserialize(record).map_err(|why| damaged(&file, line, why))?;
            entries.push(Entry { key, record, file: file.clone() });
        }
    }
    Ok(entries)
}

/// A record as it was read, and its line, or 0 if it fills its file.
struct Untyped {
    line: u32,
    key: Key,
    record: Value,
}

fn parse(kind: Kind, file: &Path, text: &str) -> Result<Vec<Untyped>, InputError> {
    let journal = format_1::Journal::of(kind, text);
    if journal.is_none() && !log::is_one(text) {
        return format_1::parse_file(kind, file, text);
    }
    let parse_line = |(number, line): (u32, &str)| match &journal {
        Some(journal) if !line.starts_with(log::START) => Ok(journal.parse_line(number, line)),
        _ => log::parse_line(kind, file, number, line),
    };
    (1..).zip(text.lines()).map(parse_line).filter_map(Result::transpose).collect()
}

fn damaged(file: &Path, line: u32, why: impl std::fmt::Display) -> InputError {
    let what = if line == 0 { "file" } else { "line" };
    let message = format!(
        "this is not a results {what} ({why}); delete the {what}, and its work will run again"
    );
    let mut error = InputError::in_file(file, message);
    error.line = line;
    error
}

fn unreadable(path: &Path, error: io::Error) -> InputError {
    InputError::in_file(path, format!("cannot read it: {error}"))
}

/// What a file holds now, however much another shard adds meanwhile.
fn read_whole(path: &Path) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| (&file).take(file.metadata()?.len()).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, error))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// The files of a folder whose names start and end so, in order.
fn files_in(folder: &Path, prefix: &str, suffix: &str) -> Result<Vec<PathBuf>, InputError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| unreadable(folder, error))?;
    let is_wanted = |name: &str| name.starts_with(prefix) && name.ends_with(suffix);
    let wanted = entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(is_wanted));
    let mut paths: Vec<PathBuf> = wanted.map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

pub(crate) fn create_folder(path: &Path) -> Result<(), InputError> {
    fs::create_dir_all(path)
        .map_err(|error| InputError::in_file(path, format!("cannot make this folder: {error}")))
}
