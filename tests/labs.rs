//! Each lab's solution gets full marks, and its starter does not. Only with `HEDDLE_FULL` for the
//! hardware labs, which build Heddle, Verilator models and a bitstream.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

fn labs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("labs")
}

fn lab(arguments: &[&str], paths: &[&Path]) -> Output {
    let mut command = Command::new("python3");
    command.arg(labs().join("lab.py")).args(arguments).args(paths);
    // Both compilers must give full marks, and clang is the quicker.
    let compiler = if std::env::var_os("HEDDLE_FULL").is_some() { "nvcc" } else { "clang" };
    command.env("HEDDLE_CUDA", compiler);
    command.env("HEDDLE", env!("CARGO_BIN_EXE_heddle")).output().unwrap()
}

#[test]
fn solutions_pass_and_starters_fail() {
    let folders = fs::read_dir(labs()).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = folders.filter(|folder| folder.join("starter").is_dir()).collect();
    folders.sort();
    assert_eq!(folders.len(), 9);
    folders.truncate(if std::env::var_os("HEDDLE_FULL").is_some() { 9 } else { 4 });
    for folder in folders {
        assert!(folder.join("README.md").is_file());
        let verilog = Some(("solution/verilog", 0)).filter(|it| folder.join(it.0).is_dir());
        for (work, status) in [("starter", 1), ("solution", 0)].into_iter().chain(verilog) {
            let name = folder.file_name().unwrap().to_str().unwrap();
            let output = lab(&["check", name], &[&folder.join(work)]);
            let expected = output.status.code() == Some(status) && output.stderr.is_empty();
            assert!(expected, "{name}/{work}: {output:?}");
        }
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

#[test]
fn the_students_tree_has_starters_and_no_solutions_or_history() {
    let scratch = tempfile::tempdir().unwrap();
    let tree = scratch.path().join("heddle");
    assert!(lab(&["student-tree"], &[&tree]).status.success());
    let has = |path: &str| tree.join(path).exists();
    assert!(has("Cargo.lock") && has("labs/8-bug/starter/crossbar.v"));
    assert!(!has("labs/8-bug/solution") && !has(".git") && !has("target"));
}
