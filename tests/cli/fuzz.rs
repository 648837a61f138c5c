//! `heddle fuzz`, and the jobs that name their own machine and timing.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Folder, JOB};

fn fuzz(folder: &Folder, options: &[&str]) -> Value {
    let mut json = folder.heddle(&[&["fuzz", "--json"], options].concat()).succeeds().json();
    json["seconds"].take();
    json
}

#[test]
fn a_run_reports_its_totals_and_its_holes_and_writes_nothing() {
    let folder = Folder::new();
    let json = fuzz(&folder, &["--seeds", "0..2", "--config", "tiny"]);
    assert_eq!((&json["kernels"], &json["failures"]), (&2.into(), &0.into()));
    assert!(json["warp_instructions"].as_u64() > Some(0));
    let holes = json["coverage"]["cover_points"]["holes"].as_array().unwrap();
    assert_eq!(json["cover_points"], json["covered"].as_u64().unwrap() + holes.len() as u64);

    let text = folder.heddle(&["fuzz", "--seeds", "0..2", "--config", "tiny"]).succeeds().stdout;
    assert!(text.contains(&format!("never {}", holes[0].as_str().unwrap())), "{text}");
    assert!(!folder.path("fuzz-failures").exists());
    assert_eq!(fuzz(&folder, &["--seeds", "199..201", "--ptx"])["configurations"], 2);
}

#[test]
fn a_killed_campaign_resumes_to_the_results_of_one_that_ran_through() {
    let folder = Folder::new();
    let endless =
        ["fuzz", "--config", "tiny", "--seeds", "0..1_000_000", "--threads", "1", "--out", "a b"];
    let mut child = folder.command(&endless).stdout(Stdio::null()).spawn().unwrap();
    let log = folder.path("a b/results-0-1000000-shard-0-of-1.jsonl");
    while !std::fs::read_to_string(&log).is_ok_and(|text| text.contains("batch")) {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    let twin = folder.heddle(&["fuzz", "--seeds", "0..1000000", "--out", "a b"]);
    child.kill().unwrap();
    child.wait().unwrap();
    twin.fails(2, &["is running this shard"]);

    let merged = fuzz(&folder, &["--merge", "a b"]);
    assert_eq!(merged["this_build"], true);
    let seeds = format!("0..{}", merged["kernels"].as_u64().unwrap() + 3);
    let through = fuzz(&folder, &["--config", "tiny", "--seeds", &seeds]);
    assert_eq!(fuzz(&folder, &["--config", "tiny", "--seeds", &seeds, "--out", "a b"]), through);
}

#[test]
fn bad_seeds_shards_and_folders_are_refused() {
    let folder = Folder::new();
    for (options, why) in [
        (&["--seeds", "7..7"][..], "`7..8`"),
        (&["--seeds", "100"], "like `0..1000`"),
        (&["--seeds", "0..9", "--shard", "4/4"], "from 0 to N - 1"),
        (&["--seeds", "0..9", "--threads", "0"], "--threads"),
        (&["--seeds", "0..9", "--set", "lanes=3"], "`lanes` cannot be 3"),
        (&["--seeds", "0..9", "--out", "job.toml"], "cannot make this folder"),
        (&["--merge", "."], "it has no results"),
        (&["--merge", "job.toml"], "not a results file"),
        (&["--merge", ".", "--ptx"], "cannot be used with"),
        (&[], "--seeds"),
    ] {
        folder.heddle(&[&["fuzz"], options].concat()).fails(2, &[why]);
    }
}

#[test]
fn a_job_brings_its_machine_and_stress_unless_the_command_line_says_otherwise() {
    let folder = Folder::new();
    let own = JOB.replace("[buffers]", "[simulation]\nconfig = \"m.toml\"\nstress = 5\n[buffers]");
    folder.write("own.toml", own).write("m.toml", "base = \"tiny\"\nmemory_latency = 9");
    let cycles = |options: &[&str]| {
        let run = folder.heddle(&[&["run", "--lockstep", "--json"], options].concat());
        run.succeeds().json()["launches"][0]["cycles"].as_u64().unwrap()
    };
    assert_eq!(cycles(&["own.toml"]), cycles(&["job.toml", "--config", "m.toml", "--stress", "5"]));
    let other = ["--config", "tiny", "--stress", "6"];
    let [own, plain] = ["own.toml", "job.toml"].map(|job| cycles(&[&[job][..], &other].concat()));
    assert_eq!(own, plain);

    folder.heddle(&["run", "own.toml", "--engine", "golden"]).succeeds();
    folder.edit("own.toml", "m.toml", "missing.toml");
    folder.heddle(&["run", "own.toml"]).fails(2, &["own.toml:4", "missing.toml"]);
}
