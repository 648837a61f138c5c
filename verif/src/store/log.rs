//! A file of results, with a line of JSON for each.
//!
//! A line is added in one write, and is on the disk before the next. So a kill or a power cut can
//! only cut the last line short. Readers pass over such a line, and its work runs again.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use heddle_runtime::InputError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Key, Kind, Record, Untyped, create_folder, damaged};

/// How the names of a folder's logs start and end.
pub(super) const PREFIX: &str = "results-";
pub(super) const SUFFIX: &str = ".jsonl";
/// How every line starts. The version of its format follows.
pub(super) const START: &str = "{\"heddle_results\":";
const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Line<K, T> {
    heddle_results: u64,
    kind: Kind,
    key: K,
    record: T,
}

/// A log that is open for more records. Threads may share it, and other processes may add to the
/// same file.
pub struct Log<T> {
    path: PathBuf,
    file: Mutex<File>,
    records: PhantomData<fn(T)>,
}

impl<T: Record> Log<T> {
    /// Opens a file, or makes it and its folder. Call [`read`](super::read) first, which refuses a
    /// file that is no log.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        path.parent().map_or(Ok(()), create_folder)?;
        let file = File::options().read(true).append(true).create(true).open(path);
        let file = file.map_err(|error| unwritable(path, error))?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(file), records: PhantomData })
    }

    /// Opens the log that is called `name` in a folder. Shards take different names, since a
    /// cluster's file system may mix up what two computers add to one file.
    pub fn in_folder(folder: &Path, name: &str) -> Result<Self, InputError> {
        Self::open(&folder.join(format!("{PREFIX}{name}{SUFFIX}")))
    }

    /// Adds a record, and waits until it is on the disk.
    pub fn add(&self, key: &Key, record: &T) -> Result<(), InputError> {
        self.add_all([(key, record)])
    }

    /// Adds some records, and waits once.
    pub fn add_all<'a>(
        &self,
        records: impl IntoIterator<Item = (&'a Key, &'a T)>,
    ) -> Result<(), InputError>
    where
        T: 'a,
    {
        let add = || {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            let mut bytes = Vec::from_iter(ends_within_a_line(&mut file)?.then_some(b'\n'));
            for (key, record) in records {
                let line = Line { heddle_results: FORMAT, kind: T::KIND, key, record };
                serde_json::to_writer(&mut bytes, &line)?;
                bytes.push(b'\n');
            }
            file.write_all(&bytes)?;
            file.sync_data()
        };
        add().map_err(|error| unwritable(&self.path, error))
    }
}

fn ends_within_a_line(file: &mut File) -> io::Result<bool> {
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last != [b'\n'])
}

fn unwritable(path: &Path, error: io::Error) -> InputError {
    InputError::in_file(path, format!("cannot write it: {error}"))
}

/// The sole right to a name in a folder, for work that must not run twice. It ends when it is
/// dropped, or when its process does.
pub struct Claim {
    _lock: File,
}

impl Claim {
    /// Gives none if another process has it.
    pub fn new(folder: &Path, name: &str) -> Result<Option<Self>, InputError> {
        create_folder(folder)?;
        let path = folder.join(format!("{PREFIX}{name}.lock"));
        let lock = File::create(&path).map_err(|error| unwritable(&path, error))?;
        // A cluster's file system may have no locks, and its scheduler runs a shard only once.
        let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        Ok((!is_taken).then_some(Self { _lock: lock }))
    }
}

/// Whether a file is a log: it has a log's line, or nothing but the first bytes of one.
pub(super) fn is_one(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(START))
        || text.lines().all(|line| START.starts_with(line.trim_end_matches('\0')))
}

/// The record on a line, unless the line was cut short or is of another kind.
pub(super) fn parse_line(
    kind: Kind,
    file: &Path,
    number: u32,
    text: &str,
) -> Result<Option<Untyped>, InputError> {
    // After a power cut, a file may have zeros in the place of its last bytes.
    let value: Value = match serde_json::from_str(text.trim_end_matches('\0')) {
        Err(error) if error.is_eof() => return Ok(None),
        other => other.map_err(|why| damaged(file, number, why))?,
    };
    if let Some(format) = value["heddle_results"].as_u64().filter(|&format| format != FORMAT) {
        let message = format!("its format is version {format}, and this Heddle reads {FORMAT}");
        return Err(InputError::in_file(file, message));
    }
    let line = Line::<Key, Value>::deserialize(value).map_err(|why| damaged(file, number, why))?;
    Ok((line.kind == kind).then_some(Untyped { line: number, key: line.key, record: line.record }))
}
