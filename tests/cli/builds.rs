//! `heddle env`: projects that are built by their own Makefile or CMake file.

use std::process::Command;

use heddle_tiers::full_test;

use crate::support::{Finished, Folder, repository};

/// What `tests/cli/sources/project` prints.
const PRINTED: &str = "1000.5 2 1 1\n";

/// Runs a line in a shell that has taken Heddle's toolkit. `$0` is `heddle`, and `$1` is the project.
fn shell(folder: &Folder, line: &str) -> Finished {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("eval \"$(\"$0\" env)\"; {line}"), env!("CARGO_BIN_EXE_heddle")]);
    Finished::of(shell.arg(repository("tests/cli/sources/project")).current_dir(folder.path("")))
}

#[test]
fn an_old_makefile_gives_a_program_that_runs_alone_and_under_exec() {
    let line = r#"cp "$1"/* .; make >&2; ./program; "$0" exec program --engine golden"#;
    assert_eq!(shell(&Folder::new(), line).fails(0, &[]).stdout, PRINTED.repeat(2));
}

#[full_test]
fn cmake_finds_the_toolkit_and_gives_a_program_that_runs() {
    let cmake = heddle_runtime::tools::cache_folder().unwrap().join("python/bin/cmake");
    assert!(cmake.exists(), "CMake is needed, which `scripts/test --full` installs");
    let folder = Folder::new();
    std::os::unix::fs::symlink(cmake, folder.path("cmake")).unwrap();
    let line = r#"./cmake -S "$1" -B build >&2; make -C build >&2; build/program"#;
    assert_eq!(shell(&folder, line).fails(0, &[]).stdout, PRINTED);
}

#[test]
fn a_closed_library_is_named_as_the_program_is_built() {
    let folder = Folder::new();
    folder.write("a.cpp", "#include <cublas_v2.h>\n");
    shell(&folder, "g++ -c a.cpp").fails(1, &["needs cuBLAS, a closed library"]);
    let source = "#include <curand.h>\nvoid f() { curandCreateGenerator(0, CURAND_RNG_TEST); }\n";
    shell(folder.write("a.cpp", source), "g++ -c a.cpp").fails(1, &["cuRAND's host API"]);
}
