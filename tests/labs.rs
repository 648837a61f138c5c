//! Each lab's solution gets full marks, and its starter does not.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use heddle_tiers::full_test;

fn labs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("labs")
}

fn command(arguments: &[&str], paths: &[&Path]) -> Command {
    let mut command = Command::new("python3");
    command.arg(labs().join("lab.py")).args(arguments).args(paths);
    command.env("HEDDLE_CUDA", "clang").env("HEDDLE", env!("CARGO_BIN_EXE_heddle"));
    command
}

fn lab(arguments: &[&str], paths: &[&Path]) -> Output {
    command(arguments, paths).output().unwrap()
}

/// Checks the labs with these numbers.
fn solutions_pass_and_starters_fail(numbers: Range<usize>, compiler: &str) {
    let folders = fs::read_dir(labs()).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = folders.filter(|folder| folder.join("starter").is_dir()).collect();
    folders.sort_by_key(|folder| {
        let name = folder.file_name().unwrap().to_str().unwrap();
        name.split_once('-').unwrap().0.parse::<usize>().unwrap()
    });
    assert_eq!(folders.len(), 14);
    for folder in numbers.map(|number| &folders[number - 1]) {
        assert!(folder.join("README.md").is_file());
        let verilog = Some(("solution/verilog", 0)).filter(|it| folder.join(it.0).is_dir());
        for (work, status) in [("starter", 1), ("solution", 0)].into_iter().chain(verilog) {
            let name = folder.file_name().unwrap().to_str().unwrap();
            let mut check = command(&["check", name], &[&folder.join(work)]);
            let output = check.env("HEDDLE_CUDA", compiler).output().unwrap();
            let expected = output.status.code() == Some(status) && output.stderr.is_empty();
            assert!(expected, "{name}/{work}: {output:?}");
        }
    }
}

#[test]
fn solutions_of_the_cuda_labs_pass_and_starters_fail_with_clang() {
    solutions_pass_and_starters_fail(1..5, "clang");
    solutions_pass_and_starters_fail(10..11, "clang");
}

#[full_test]
fn solutions_of_the_cuda_labs_pass_and_starters_fail_with_nvcc() {
    solutions_pass_and_starters_fail(1..5, "nvcc");
    solutions_pass_and_starters_fail(10..11, "nvcc");
    solutions_pass_and_starters_fail(14..15, "nvcc");
}

/// They share one build of Heddle, so they take turns.
#[full_test]
fn solutions_of_the_labs_that_rebuild_heddle_pass_and_starters_fail() {
    solutions_pass_and_starters_fail(5..8, "nvcc");
}

#[full_test]
fn solutions_of_the_bug_and_bitstream_labs_pass_and_starters_fail() {
    solutions_pass_and_starters_fail(8..10, "nvcc");
}

#[full_test]
fn solutions_of_the_term_projects_pass_and_starters_fail() {
    solutions_pass_and_starters_fail(11..14, "nvcc");
}

#[full_test]
fn neither_a_built_in_scheduler_nor_one_that_starves_a_warp_gets_full_marks() {
    let mine = tempfile::tempdir().unwrap();
    let check = |missed: &str| {
        let output = lab(&["check", "5"], &[mine.path()]);
        let marks = String::from_utf8_lossy(&output.stdout);
        let is_missed = |line: &str| line.trim_start().starts_with("0/") && line.contains(missed);
        assert!(output.status.code() == Some(1) && marks.lines().any(is_missed), "{output:?}");
    };
    let fixed_priority =
        "module mine (input clk, reset, taken, input [7:0] ready, started, output [7:0] grant);
           for (genvar w = 0; w < 8; w++) assign grant[w] = (ready >> w) == 1;
         endmodule";
    fs::write(mine.path().join("policy.v"), fixed_priority).unwrap();
    check("starves");

    for policy in ["round-robin", "greedy-then-oldest", "two-level"] {
        let out = mine.path().join(policy);
        let mut export = Command::new(env!("CARGO_BIN_EXE_heddle"));
        export.args(["export", "--config", "tiny", "--module", "warp_scheduler", "--set"]);
        export.arg(format!("scheduler={policy}")).arg("--out").arg(&out);
        assert!(export.output().unwrap().status.success());
        fs::copy(out.join("heddle_warp_scheduler.v"), mine.path().join("policy.v")).unwrap();
        check("cycles");
    }
}

#[test]
fn a_class_is_graded_by_the_labs_own_job_into_rows_of_text() {
    let class = tempfile::tempdir().unwrap();
    let [cheat, empty, good] =
        ["=cheat, \"x\"", "empty", "good"].map(|name| class.path().join(name));
    for folder in [&cheat, &good] {
        assert!(lab(&["start", "divergence"], &[folder]).status.success());
    }
    fs::create_dir(empty).unwrap();
    fs::write(cheat.join("job.toml"), "").unwrap();
    fs::copy(labs().join("2-divergence/solution/kernel.cu"), good.join("kernel.cu")).unwrap();

    let table = class.path().join("marks.csv");
    assert!(lab(&["grade", "2"], &[class.path(), &table]).status.success());
    let rows = fs::read_to_string(&table).unwrap();
    let starts =
        [r#""'=cheat, ""x""",2-divergence,20,"#, "empty,2-divergence,0,", "good,2-divergence,100,"];
    assert!(starts.iter().all(|start| rows.lines().any(|row| row.starts_with(start))), "{rows}");
    assert_eq!(lab(&["grade", "2"], &[class.path(), &table]).status.code(), Some(2));
    assert_eq!(fs::read_to_string(&table).unwrap(), rows);
}

#[cfg(unix)]
#[test]
fn an_old_or_missing_tool_gives_no_score_and_no_table() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = tempfile::tempdir().unwrap();
    let (tools, table) = (scratch.path().join("bin"), scratch.path().join("marks.csv"));
    fs::create_dir(&tools).unwrap();
    for (name, body) in [
        ("verilator", "echo Verilator 5.006"),
        ("clang", "echo clang version 14.0.6"),
        ("cargo", "echo error: rustc 1.63.0 is not supported >&2; exit 101"),
    ] {
        fs::write(tools.join(name), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(tools.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    // `python3` may be a script that needs the PATH of the user.
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    let python = String::from_utf8(python.unwrap().stdout).unwrap();
    std::os::unix::fs::symlink(python.trim(), tools.join("python3")).unwrap();

    for (lab, cause) in [
        ("2-divergence", "clang is 14.0.6"),
        ("5-scheduler", "heddle install-tools yosys"),
        ("6-replacement", "rustc 1.63.0"),
        ("8-bug", "verilator is 5.006"),
    ] {
        // Its starter and its solution stand for a class.
        let mut grade = command(&["grade", lab], &[&labs().join(lab), &table]);
        let output =
            grade.env("PATH", &tools).env("XDG_CACHE_HOME", scratch.path()).output().unwrap();
        let is_named = String::from_utf8_lossy(&output.stderr).contains(cause);
        assert!(output.status.code() == Some(2) && is_named, "{lab}: {output:?}");
        assert!(output.stdout.is_empty() && !table.exists(), "{lab}: {output:?}");
    }
}

#[test]
fn the_students_tree_has_starters_and_no_solutions_or_history() {
    let scratch = tempfile::tempdir().unwrap();
    let tree = scratch.path().join("heddle");
    assert!(lab(&["student-tree"], &[&tree]).status.success());
    let has = |path: &str| tree.join(path).exists();
    assert!(has("Cargo.lock") && has("labs/8-bug/starter/crossbar.v"));
    assert!(!has("labs/8-bug/solution") && !has(".git") && !has("target"));
}
