//! What users stored with an earlier release still opens whole. The files are in `tests/released`.

use std::fs;
use std::path::Path;

use heddle_verif::mutate::{Judged, Verdict};
use heddle_verif::store;
use serde_json::{Value, json};

use crate::support::{Folder, repository};

const CAMPAIGN: &str = "campaign/results-0-4-shard-0-of-1.json";

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        let names = fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name());
        names.for_each(|name| copy(&from.join(&name), &to.join(&name)));
    } else {
        fs::copy(from, to).unwrap();
    }
}

/// A copy, since some commands add to what they open.
fn released() -> Folder {
    let folder = Folder::new();
    copy(Path::new(&repository("tests/released")), &folder.path(""));
    folder
}

#[test]
fn jobs_with_an_image_and_with_assembly_pass() {
    for job in ["hbin.toml", "hasm.toml"] {
        let run = released()
            .heddle(&["run", job, "--config", "machine.toml"])
            .fails(0, &["link_latency"]);
        assert_eq!(run.stdout.matches("1024 elements as expected").count(), 2, "{}", run.stdout);
    }
}

#[test]
fn a_configuration_keeps_each_of_its_values() {
    let folder = released();
    let printed = folder.heddle(&["info", "--config", "machine.toml"]).fails(0, &[]).stdout;
    for line in folder.read("machine.toml").lines() {
        assert!(printed.lines().any(|each| each == line), "{line} is not in: {printed}");
    }
}

#[test]
fn a_campaign_is_reported_whole_and_is_not_resumed() {
    let folder = released();
    let before = folder.read(CAMPAIGN);
    let stored: Value = serde_json::from_str(&before).unwrap();
    for place in ["campaign", CAMPAIGN] {
        let json = folder.heddle(&["fuzz", "--merge", place, "--json"]).succeeds().json();
        assert!(json["kernels"] == 4 && json["this_build"] == false, "{json}");
        for total in ["warp_instructions", "cycles"] {
            assert_eq!(json[total], stored[total]);
        }
        for (shown, kept) in
            [("cover_points", "covers"), ("opcodes", "opcodes"), ("modifiers", "modifiers")]
        {
            let points = stored["coverage"][kept].as_object().unwrap();
            let holes = Vec::from_iter(points.keys().filter(|name| points[*name] == false));
            let (total, hit) = (points.len(), points.len() - holes.len());
            assert_eq!(
                json["coverage"][shown],
                json!({ "hit": hit, "total": total, "holes": holes })
            );
        }
    }
    let resume = ["fuzz", "--seeds", "0..4", "--config", "tiny", "--out", "campaign"];
    folder.heddle(&resume).fails(2, &["a folder of its own"]);
    assert_eq!(folder.read(CAMPAIGN), before);

    // A key that a stored machine lacks is one that was added later.
    folder.edit(CAMPAIGN, r#""fp64_lanes": 2,"#, "");
    let failure = r#""failures": {"3": {"kind": "hang", "report": "stuck", "folder": "seed-3"}}"#;
    folder.edit(CAMPAIGN, r#""failures": {}"#, failure);
    folder.heddle(&["fuzz", "--merge", "campaign"]).fails(1, &["seed 3: stuck"]);
}

#[test]
fn a_sweep_merges_to_the_same_table_and_its_points_stand_for_no_new_run() {
    let folder = released();
    // The second merge reads what the first has written in today's format.
    for (from, out) in [("sweep", "merged"), ("merged", "again")] {
        let merge = folder.heddle(&["sweep", "--merge", from, "--out", out]).succeeds();
        assert!(merge.stdout.starts_with("another build of Heddle made these results"));
        for name in ["results.csv", "plot.svg"] {
            assert_eq!(
                folder.read(&format!("{out}/{name}")),
                folder.read(&format!("sweep/{name}"))
            );
        }
    }
    let again = "sweep hbin.toml --config tiny --vary lanes=4,8 --shard 1/2 --out sweep --json";
    let json = folder.heddle(&Vec::from_iter(again.split(' '))).succeeds().json();
    assert_eq!((&json["ran"], &json["rows"][0]["result"]), (&1.into(), &"waiting".into()));
    assert_eq!(json["rows"][1]["result"], "pass");
}

#[test]
fn a_journal_keeps_its_verdicts_and_its_mutants_are_judged_again() {
    let folder = released();
    let read = || store::read::<Judged>(&folder.path("mutants.jsonl")).unwrap();
    let killers = read().into_iter().map(|entry| match entry.record.verdict {
        Verdict::Killed { test, .. } => format!("{} {test}", entry.record.number),
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(killers), ["79963 bad_address", "80232 clock_and_sm"]);

    let before = read();
    let mutate = "mutate --count 1 --module register_file --journal mutants.jsonl --json";
    let json = folder.heddle(&Vec::from_iter(mutate.split(' '))).succeeds().json();
    assert!(json["mutants"] == 1 && json["reused"] == 0 && json["stale"] == 2, "{json}");
    assert!(read().starts_with(&before) && read().len() == 3);
}
