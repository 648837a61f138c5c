//! `heddle sweep`.

use crate::support::{Finished, Folder, JOB, words};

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

    let log = folder.read("a/results-shard-0-of-1.jsonl");
    folder.write("a/results-shard-0-of-1.jsonl", &log[..log.len() - 9]);
    assert_eq!(sweep(&folder, &format!("{GRID} --out a")).succeeds().json()["ran"], 1);
    assert_eq!(folder.read("a/results.csv"), table);

    for shard in 0..2 {
        let json =
            sweep(&folder, &format!("{GRID} --out s{shard} --shard {shard}/2")).succeeds().json();
        assert!(json["ran"] == 2 && json["rows"].to_string().contains("waiting"));
    }
    let merged = folder.heddle(&["sweep", "--merge", "s0", "s1", "--out", "both", "--json"]);
    assert_eq!(merged.succeeds().json()["this_build"], true);
    assert_eq!(folder.read("both/results.csv"), table);

    folder.edit("triple.ptx", "%r3, %r3, 3", "%r3, %r3, 4");
    let json = sweep(&folder, &format!("{GRID} --out a")).fails(1, &["job.toml (10, 4)"]).json();
    assert!(json["ran"] == 4 && json["rows"][0]["result"] == "wrong");
    folder.heddle(&["sweep", "--merge", "a", "s1", "--out", "both"]).fails(2, &["differ"]);
}

#[test]
fn shards_that_run_at_once_in_one_folder_leave_nothing_to_run() {
    let folder = Folder::new();
    let line = "job.toml --vary memory_latency=10,20 --out a";
    std::thread::scope(|scope| {
        for shard in ["0/2", "1/2"] {
            let folder = &folder;
            scope.spawn(move || sweep(folder, &format!("{line} --shard {shard}")).succeeds());
        }
    });
    let json = sweep(&folder, line).succeeds().json();
    assert!(json["ran"] == 0 && json["rows"][1]["result"] == "pass", "{json}");
}

/// How many runs a sweep of `job.toml` makes, and the result of its only row.
fn verdict(folder: &Folder, options: &str) -> (u64, String) {
    let json = sweep(folder, format!("job.toml --out a {options}").trim_end()).json();
    (json["ran"].as_u64().unwrap(), json["rows"][0]["result"].as_str().unwrap().to_owned())
}

#[test]
fn an_edited_header_runs_again_and_its_old_text_finds_its_old_verdict() {
    let folder = Folder::new();
    let source = r#"#include "factor.h"
        extern "C" __global__ void triple(const unsigned* in, unsigned* out, int) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] = FACTOR * in[i] + offset + __popc(i >> 8);
        }"#;
    folder.write("triple.cu", source).edit("job.toml", "triple.ptx", "triple.cu");
    for (factor, offset, ran, result) in
        [(3, 0, 1, "pass"), (5, 0, 1, "wrong"), (3, 1, 1, "wrong"), (3, 0, 0, "pass")]
    {
        let header = format!("#define FACTOR {factor}\n__device__ int offset = {offset};\n");
        assert_eq!(verdict(folder.write("factor.h", header), ""), (ran, result.into()));
    }
}

#[test]
fn an_array_a_tolerance_or_an_option_that_changes_runs_again() {
    let folder = Folder::new();
    let runs = |options, result: &str| assert_eq!(verdict(&folder, options), (1, result.into()));
    runs("", "pass");
    runs("--fmad=false", "pass");
    runs("--max-cycles 5", "stopped");
    words(&[8], 2..=9).write(&folder.path("in.npy")).unwrap();
    runs("", "wrong");
    folder.edit("job.toml", "count = 8", "count = 8, atol = 3");
    runs("", "pass");
    words(&[8], [0; 8]).write(&folder.path("out.expect.npy")).unwrap();
    runs("", "wrong");
}

#[test]
fn a_job_that_expects_nothing_is_done_and_does_not_pass() {
    let folder = Folder::new();
    folder.edit("job.toml", ", expect = \"out.expect.npy\"", "");
    let json = sweep(&folder, "job.toml --out a").succeeds().json();
    assert_eq!(json["rows"][0]["result"], "done");
    assert!(folder.read("a/results.csv").contains("\njob.toml,done,"));
    assert!(!folder.read("a/plot.svg").contains("width='0'"), "its cycles have a bar");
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
