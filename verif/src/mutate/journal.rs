//! Verdicts on disk as they come, a line of JSON each, so that an interrupted run can go on.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use heddle_runtime::InputError;
use serde::{Deserialize, Serialize};

use super::Verdict;

/// The first line. Verdicts hold only for the same hardware under the same tests.
#[derive(Serialize)]
pub struct Header {
    pub heddle_mutation_journal: u32,
    pub faults: usize,
    pub healthy_cycles: u64,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    number: usize,
    fault: String,
    #[serde(flatten)]
    verdict: Verdict,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    /// By the fault's number, its description and its verdict.
    known: HashMap<usize, (String, Verdict)>,
}

impl Journal {
    pub fn open(path: &Path, header: &Header) -> Result<Self, InputError> {
        let refusal =
            |error: io::Error| InputError::in_file(path, format!("cannot use it: {error}"));
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(refusal)?;
        let mut text = String::new();
        file.read_to_string(&mut text).map_err(refusal)?;

        let header = serde_json::to_string(header).expect("a header is plain data");
        if text.is_empty() {
            writeln!(file, "{header}").map_err(refusal)?;
        } else if text.lines().next() != Some(&header) {
            let message = "this is not a journal of this hardware and these tests; name a new file";
            return Err(InputError::in_file(path, message));
        } else if !text.ends_with('\n') {
            writeln!(file).map_err(refusal)?;
        }
        // A line that was cut short is no entry, so its mutant runs again.
        let entries = text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok());
        let known = entries.map(|Entry { number, fault, verdict }| (number, (fault, verdict)));
        Ok(Self { path: path.to_owned(), file, known: known.collect() })
    }

    /// A mutant that ran out of time gets another chance.
    pub fn verdict(&self, number: usize, fault: &str) -> Option<Verdict> {
        let (known, verdict) = self.known.get(&number)?;
        (known == fault && *verdict != Verdict::OutOfTime).then(|| verdict.clone())
    }

    pub fn record(
        &mut self,
        number: usize,
        fault: String,
        verdict: Verdict,
    ) -> Result<(), InputError> {
        let line = serde_json::to_string(&Entry { number, fault, verdict });
        let written =
            self.file.write_all((line.expect("an entry is plain data") + "\n").as_bytes());
        written
            .map_err(|error| InputError::in_file(&self.path, format!("cannot write it: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: Header = Header { heddle_mutation_journal: 1, faults: 9, healthy_cycles: 100 };

    #[test]
    fn a_line_cut_short_loses_only_its_own_verdict() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let open = || Journal::open(file.path(), &HEADER).unwrap();
        (1..3).for_each(|number| open().record(number, "a".into(), Verdict::Timing).unwrap());
        file.as_file().set_len(file.as_file().metadata().unwrap().len() - 5).unwrap();
        open().record(3, "a".into(), Verdict::Survived).unwrap();
        let verdicts = [1, 2, 3].map(|number| open().verdict(number, "a"));
        assert_eq!(verdicts, [Some(Verdict::Timing), None, Some(Verdict::Survived)]);
        assert_eq!(open().verdict(1, "another fault"), None);
    }

    #[test]
    fn any_other_file_is_refused_and_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Journal::open(file.path(), &Header { faults: 10, ..HEADER }).unwrap();
        let before = std::fs::read(file.path()).unwrap();
        let error = Journal::open(file.path(), &HEADER).err().unwrap();
        assert!(error.to_string().contains("not a journal of this hardware"));
        assert_eq!(std::fs::read(file.path()).unwrap(), before);
    }
}
