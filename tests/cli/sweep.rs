//! `heddle sweep`.

use std::fs;

use crate::support::{Finished, Folder, JOB};

fn sweep(folder: &Folder, line: &str) -> Finished {
    let words = ["sweep", "--config", "tiny", "--json"].into_iter().chain(line.split(' '));
    folder.heddle(&Vec::from_iter(words))
}

const GRID: &str = "job.toml --vary memory_latency=10,200 --vary lanes=4,5,8";

#[test]
fn each_row_has_the_cycles_of_run_and_only_what_is_missing_runs_again() {
    let folder = Folder::new();
    let json = sweep(&folder, &format!("{GRID} --out a")).succeeds().json();
    let run = "run job.toml --json --config tiny --set memory_latency=200 --set lanes=8";
    let run = folder.heddle(&Vec::from_iter(run.split(' '))).succeeds().json();
    assert_eq!(json["rows"][5]["figures"]["cycles"], run["launches"][0]["cycles"]);
    assert!(json["ran"] == 4 && json["rows"][1]["result"] == "impossible", "{json}");
    let table = folder.read("a/results.csv");
    assert!(
        table.starts_with("job,memory_latency,lanes,result,cycles,") && table.lines().count() == 7
    );
    assert!(folder.read("a/plot.svg").contains("memory_latency=200, lanes=8"));

    let point = fs::read_dir(folder.path("a/points")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(point).unwrap();
    assert_eq!(sweep(&folder, &format!("{GRID} --out a")).succeeds().json()["ran"], 1);
    assert_eq!(folder.read("a/results.csv"), table);

    for shard in 0..2 {
        let json =
            sweep(&folder, &format!("{GRID} --out s{shard} --shard {shard}/2")).succeeds().json();
        assert!(json["ran"] == 2 && json["rows"].to_string().contains("waiting"));
    }
    folder.heddle(&["sweep", "--merge", "s0", "s1", "--out", "both"]).succeeds();
    assert_eq!(folder.read("both/results.csv"), table);

    folder.edit("triple.ptx", "%r3, %r3, 3", "%r3, %r3, 4");
    let json = sweep(&folder, &format!("{GRID} --out a")).fails(1, &["job.toml (10, 4)"]).json();
    assert!(json["ran"] == 4 && json["rows"][0]["result"] == "wrong");
    folder.heddle(&["sweep", "--merge", "a", "s1", "--out", "both"]).fails(2, &["differ"]);
}

#[test]
fn a_jobs_name_stays_text_and_area_comes_on_request() {
    let folder = Folder::new();
    folder.write("=1,<b>&.toml", JOB);
    let line = "=1,<b>&.toml --vary scheduler=round-robin,two-level --area=warp_scheduler --out a";
    let json = sweep(&folder, line).succeeds().json();
    let luts = |row: usize| json["rows"][row]["figures"]["lut4"].as_u64().unwrap();
    assert!(0 < luts(0) && luts(0) < luts(1), "{json}");
    assert!(folder.read("a/results.csv").contains("\n\"'=1,<b>&.toml\",two-level,pass,"));
    assert!(folder.read("a/plot.svg").contains("=1,&lt;b&gt;&amp;.toml"));
}

#[test]
fn a_bad_grid_or_folder_is_refused_before_any_run() {
    let folder = Folder::new();
    let numbers = Vec::from_iter((1..=101).map(|it| it.to_string())).join(",");
    for (options, part) in [
        ("--vary lames=4", "`lanes`"),
        ("--vary lanes=", "lanes=8,16"),
        ("--vary lanes=4,x", "whole number"),
        ("--vary lanes=4 --vary lanes=8", "twice"),
        ("--vary lanes=5,6", "impossible"),
        (&format!("--vary memory_latency={numbers} --vary warps={numbers}"), "at most 10000"),
    ] {
        sweep(&folder, &format!("job.toml --out a {options}")).fails(2, &[part]);
    }
    assert!(!folder.path("a").exists());
    sweep(folder.write("results.csv", "mine"), "job.toml --out .").fails(2, &["overwritten"]);
    assert_eq!(folder.read("results.csv"), "mine");
}
