//! The store of results gives back what was added, whatever cut its writers short.

use std::fs;
use std::path::Path;

use heddle_verif::store::{self, Key, Kind, Log, Record};
use quickcheck::{Gen, QuickCheck};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Sample(String, u64);

impl Record for Sample {
    const KIND: Kind = Kind::Mutation;
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Other(bool);

impl Record for Other {
    const KIND: Kind = Kind::Sweep;
}

fn key(sample: &Sample) -> Key {
    Key::of_build().unwrap().with((&sample.0, sample.1))
}

fn add(path: &Path, samples: &[Sample]) {
    let keys = Vec::from_iter(samples.iter().map(key));
    Log::open(path).unwrap().add_all(keys.iter().zip(samples)).unwrap();
}

fn read(place: &Path) -> Vec<Sample> {
    let entries = store::read::<Sample>(place).unwrap();
    assert!(entries.iter().all(|entry| entry.key == key(&entry.record)));
    entries.into_iter().map(|entry| entry.record).collect()
}

#[test]
fn a_log_that_is_cut_at_any_byte_keeps_its_whole_records_and_takes_more() {
    fn property(samples: Vec<(String, u64)>, lost: u8, zeros: bool) {
        let samples = Vec::from_iter(samples.into_iter().map(|(text, count)| Sample(text, count)));
        let file = tempfile::NamedTempFile::new().unwrap();
        add(file.path(), &samples);
        assert_eq!(read(file.path()), samples);

        let whole = fs::read(file.path()).unwrap();
        let kept = whole.len().saturating_sub(lost.into());
        let padding = vec![0; if zeros { whole.len() - kept } else { 0 }];
        fs::write(file.path(), [&whole[..kept], &padding].concat()).unwrap();
        // A record that has lost only its line's end is still whole.
        let survivors = whole.iter().take(kept + 1).filter(|&&byte| byte == b'\n').count();
        assert_eq!(read(file.path()), samples[..survivors]);

        add(file.path(), &samples);
        assert_eq!(read(file.path()), [&samples[..survivors], &samples].concat());
    }
    let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(6, 1)).tests(100);
    check.quickcheck(property as fn(_, _, _));
}

#[test]
fn writers_share_a_folder_and_a_file_and_each_kind_is_read_apart() {
    let folder = tempfile::tempdir().unwrap();
    let samples = |writer: u64| (0..20).map(move |count| Sample(writer.to_string(), count));
    std::thread::scope(|scope| {
        for (writer, name) in [(0, "a"), (1, "a"), (2, "b")] {
            let log = Log::in_folder(folder.path(), name).unwrap();
            scope.spawn(move || samples(writer).for_each(|it| log.add(&key(&it), &it).unwrap()));
        }
    });
    let log = Log::in_folder(folder.path(), "a").unwrap();
    log.add(&Key::of_build().unwrap(), &Other(true)).unwrap();

    let mut found = read(folder.path());
    found.sort();
    assert_eq!(found, Vec::from_iter((0..3).flat_map(samples)));
    let others = store::read::<Other>(folder.path()).unwrap();
    assert_eq!(Vec::from_iter(others.into_iter().map(|entry| entry.record)), [Other(true)]);
}

#[test]
fn a_log_that_windows_has_saved_reads_the_same() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let samples = [Sample("é\n".into(), 1), Sample(String::new(), u64::MAX)];
    add(file.path(), &samples);
    let text = fs::read_to_string(file.path()).unwrap();
    fs::write(file.path(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(read(file.path()), samples);
}

#[test]
fn damage_is_refused_at_its_line_and_so_are_other_versions_and_other_files() {
    let file = tempfile::NamedTempFile::new().unwrap();
    add(file.path(), &[Sample("a".into(), 1), Sample("b".into(), 2)]);
    let text = fs::read_to_string(file.path()).unwrap();
    for (damaged, line, why) in [
        (text.replace("\"b\",", "\"b\";"), 2, "delete the line"),
        (text.replace("\"a\",1", "\"a\",-1"), 1, "delete the line"),
        (text.replace("results\":2", "results\":3"), 0, "version 3"),
        ("module = \"a.ptx\"\n".to_owned(), 0, "not a journal"),
        ("{\n  \"mine\": 1\n}\n".to_owned(), 0, "not a journal"),
    ] {
        fs::write(file.path(), &damaged).unwrap();
        let error = store::read::<Sample>(file.path()).unwrap_err();
        assert!(error.line == line && error.message.contains(why), "{damaged}: {error}");
    }
}
