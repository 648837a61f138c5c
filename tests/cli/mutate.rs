//! `heddle mutate`.

use crate::support::Folder;

#[test]
fn a_larger_sample_goes_on_from_the_journal_of_a_smaller_one() {
    let folder = Folder::new();
    let mutate = |count| {
        let options = ["--module", "register_file", "--journal", "runs/log", "--json"];
        folder.heddle(&[&["mutate", "--count", count], &options[..]].concat()).succeeds().json()
    };
    let first = mutate("1");
    assert_eq!((&first["mutants"], &first["killed"]), (&1.into(), &1.into()));

    // A verdict that is taken from the journal shows this edit.
    folder.edit("runs/log", "\"killed\"", "\"timing\"");
    let second = mutate("2");
    assert_eq!((&second["killed"], &second["timing"]), (&1.into(), &1.into()));
    assert_eq!(second["modules"][0]["name"], "register_file");
    assert_eq!(second["survivors"][0]["verdict"], "timing");
    assert_eq!(folder.read("runs/log").lines().count(), 3);
}

#[test]
fn an_unknown_module_gets_a_suggestion() {
    let command = ["mutate", "--module", "scorebord"];
    Folder::new().heddle(&command).fails(2, &["unknown module `scorebord`", "scoreboard"]);
}
