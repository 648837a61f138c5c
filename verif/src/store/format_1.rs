//! Reads format 1, in which each command had files of its own, as today's records.
//!
//! | Command | Kept | Which become |
//! | --- | --- | --- |
//! | `fuzz` | `results-*.json`: the settings and the totals | A record of each |
//! | `sweep` | `points/NAME.json` | A record each, with `NAME` as its key |
//! | `mutate` | A journal: a header, and a line for each verdict | A record each |
//!
//! These files do not say all that decided their results. None of the keys that they get has the
//! form of a [`Key`] that is made today, so they can be reported but never stand for a new run.

use std::path::{Path, PathBuf};

use heddle_runtime::InputError;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Key, Kind, Untyped, damaged, files_in};

/// The files of format 1 in a folder.
pub(super) fn files(kind: Kind, folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let points = folder.join("points");
    match kind {
        Kind::Campaign => files_in(folder, "results-", ".json"),
        Kind::Sweep if points.is_dir() => files_in(&points, "", ".json"),
        Kind::Sweep | Kind::Mutation => Ok(Vec::new()),
    }
}

/// The records of a file that is neither a log nor a journal.
pub(super) fn parse_file(kind: Kind, file: &Path, text: &str) -> Result<Vec<Untyped>, InputError> {
    #[derive(Deserialize)]
    struct Campaign {
        format: u32,
        settings: Value,
        #[serde(flatten)]
        totals: Map<String, Value>,
    }
    let whole = |key: &str, record| Untyped { line: 0, key: Key(key.to_owned()), record };
    let damaged = |why| damaged(file, 0, why);
    match kind {
        Kind::Campaign => match serde_json::from_str(text).map_err(damaged)? {
            Campaign { format: 1, settings, totals } => {
                let build = settings["build"].as_str().unwrap_or_default();
                let records = [json!({ "settings": settings }), json!({ "batch": totals })];
                Ok(records.map(|record| whole(build, record)).into())
            }
            Campaign { format, .. } => Err(InputError::in_file(
                file,
                format!("its format is version {format}, which this Heddle does not read"),
            )),
        },
        Kind::Sweep => {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            Ok(vec![whole(&name, serde_json::from_str(text).map_err(damaged)?)])
        }
        Kind::Mutation => Err(InputError::in_file(file, "this is not a journal; name a new file")),
    }
}

/// The header of a journal, which knew its hardware only by these two counts.
#[derive(Deserialize)]
pub(super) struct Journal {
    heddle_mutation_journal: u32,
    faults: u64,
    healthy_cycles: u64,
}

impl Journal {
    /// The header, if the text starts with one. Lines of today's format may follow its verdicts.
    pub fn of(kind: Kind, text: &str) -> Option<Self> {
        let header: Self = serde_json::from_str(text.lines().next()?).ok()?;
        (kind == Kind::Mutation && header.heddle_mutation_journal == 1).then_some(header)
    }

    /// The verdict on a line, unless that is the header or was cut short.
    pub fn parse_line(&self, number: u32, text: &str) -> Option<Untyped> {
        let record = serde_json::from_str(text).ok().filter(|_| number > 1)?;
        let key = Key(format!("{} faults, {} cycles", self.faults, self.healthy_cycles));
        Some(Untyped { line: number, key, record })
    }
}
