//! `--sanitize` finds each kind of mistake at its line, and none in correct code.

use std::fs;

use crate::support::{Folder, SHARED, repository};

/// The argument of `mistakes.cu`, the kind, the mark of the line, and a part of the message.
const MISTAKES: [[&str; 4]; 19] = [
    ["past", "out_of_bounds", "store", "byte 256 of the allocation at"],
    ["before", "out_of_bounds", "store", "byte -4 of the allocation at"],
    ["variable", "out_of_bounds", "index", "byte 32 of"],
    ["constant", "out_of_bounds", "tap", "byte 16 of"],
    ["shared", "out_of_bounds", "exchange", "byte 132 of shared memory"],
    ["freed", "out_of_bounds", "store", "has been freed"],
    ["unwritten", "uninitialised", "load", "byte 4 of"],
    ["unwritten-copy", "uninitialised", "load", "byte 0 of"],
    ["unwritten-atomic", "uninitialised", "count", "atomic"],
    ["unwritten-shared", "uninitialised", "exchange", "shared memory"],
    ["unwritten-result", "uninitialised", "result", "byte 0 of"],
    ["race-in-warp", "race", "exchange", "races with a write"],
    ["race-of-warps", "race", "exchange", "races with a write"],
    ["race-with-read", "race", "reuse", "races with a read"],
    ["race-of-blocks", "race", "shift", "races with a write"],
    ["race-in-global", "race", "neighbour", "races with a write"],
    ["barrier", "divergent_barrier", "halves", "thread (20, 0, 0) goes round it"],
    ["shuffle", "shuffle_outside_mask", "sum", "lane 16"],
    ["leak", "leak", "allocate", "256-byte"],
];

#[test]
fn each_mistake_of_a_program_is_found_at_its_line() {
    let (folder, path) = (Folder::new(), repository("tests/cli/sources/mistakes.cu"));
    let source = fs::read_to_string(&path).unwrap();
    let line =
        |mark| 1 + source.lines().position(|it| it.ends_with(&format!("// {mark}"))).unwrap();
    folder.nvcc(&path, SHARED);
    let sanitize = |name| folder.heddle(&["exec", "program", "--sanitize", "--json", "--", name]);

    assert_eq!(sanitize("none").succeeds().json()["findings"], serde_json::json!([]));
    for [name, kind, mark, part] in MISTAKES {
        let json = sanitize(name).fails(1, &[part]).json();
        let is_it = |it: &serde_json::Value| it["kind"] == kind && it["source_line"] == line(mark);
        assert!(json["findings"].as_array().unwrap().iter().any(is_it), "{name}: {json}");
    }
    sanitize("host").fails(1, &["host", &format!("mistakes.cu:{}", line("store"))]);
}

#[test]
fn a_hand_over_is_no_race_until_one_of_its_steps_is_left_out() {
    let folder = Folder::new();
    folder.nvcc(repository("tests/cli/sources/hand_over.cu"), SHARED);
    let ways =
        "leader fence-first relay barriers arrive counter lock release global-flag masks readers";
    for way in ways.split(' ') {
        let whole = ["exec", "program", "--sanitize", "--config", "tiny", "--json", "--", way];
        let findings = folder.heddle(&whole).succeeds().json()["findings"].take();
        assert_eq!(findings, serde_json::json!([]), "{way}");
        folder.heddle(&[&whole[..], &["broken"]].concat()).fails(1, &["races with"]);
    }
}

#[test]
fn a_job_is_told_the_name_of_its_buffer() {
    let folder = Folder::new();
    assert!(folder.run(&["--sanitize"]).succeeds().stdout.contains("found nothing"));
    folder.edit("job.toml", "\"out\", 0]", "\"out\", 1]");
    folder
        .run(&["--sanitize"])
        .fails(1, &["triple.cu:7", "byte 32 of", "`in`", "thread (3, 0, 0)"]);
    let faulted =
        folder.edit("job.toml", "[\"in\",", "[0,").run(&["--sanitize"]).fails(1, &["null"]);
    assert!(!faulted.stdout.contains("found nothing"), "{faulted:?}");
    folder.heddle(&["run", "job.toml", "--sanitize", "--engine", "rtl"]).fails(2, &["golden"]);
}

#[test]
fn recorded_kernels_that_share_memory_are_clean() {
    for kernel in ["sgemm", "scan", "transpose", "barrier_storm", "atomics"] {
        let job = repository(&format!("testbenches/silicon/kernels/{kernel}/job.toml"));
        Folder::new().heddle(&["run", &job, "--sanitize"]).succeeds();
    }
}
