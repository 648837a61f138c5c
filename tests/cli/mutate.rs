//! `heddle mutate`.

use crate::support::{Folder, JOB};

#[test]
fn a_larger_sample_goes_on_from_the_journal_but_only_on_the_same_machine() {
    let folder = Folder::new();
    let mutate = |own: &[&str]| {
        let options = ["mutate", "--module", "register_file", "--journal", "runs/log", "--json"];
        folder.heddle(&[&options, own].concat()).succeeds().json()
    };
    let first = mutate(&["--count", "1"]);
    assert_eq!((&first["mutants"], &first["killed"]), (&1.into(), &1.into()));

    // A verdict that is taken from the journal shows this edit.
    folder.edit("runs/log", "\"killed\"", "\"timing\"");
    let second = mutate(&["--count", "2"]);
    assert!(second["killed"] == 1 && second["timing"] == 1 && second["reused"] == 1, "{second}");
    assert_eq!(second["modules"][0]["name"], "register_file");
    assert_eq!(second["survivors"][0]["verdict"], "timing");
    assert_eq!(folder.read("runs/log").lines().count(), 2);

    // This machine has as many faults, and its tests take as many cycles.
    let other = mutate(&["--count", "1", "--set", "memory_ecc=true"]);
    assert!(other["killed"] == 1 && other["reused"] == 0 && other["stale"] == 2, "{other}");
}

#[test]
fn a_file_that_is_no_journal_is_refused_and_left_alone() {
    let folder = Folder::new();
    folder.heddle(&["mutate", "--journal", "job.toml"]).fails(2, &["not a journal"]);
    assert_eq!(folder.read("job.toml"), JOB);
}

#[test]
fn an_unknown_module_gets_a_suggestion() {
    let command = ["mutate", "--module", "scorebord"];
    Folder::new().heddle(&command).fails(2, &["unknown module `scorebord`", "scoreboard"]);
}

#[test]
fn a_machine_that_is_too_narrow_for_the_tests_is_told_what_to_set() {
    let settings = "add --set pc_bits=16 --set address_bits=32 --set counters=true --set banks=4";
    Folder::new().heddle(&["mutate", "--config", "pico"]).fails(2, &[settings]);
}
