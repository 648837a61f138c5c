//! The commands that build the RTL.

use crate::support::{Finished, Folder, repository};

#[test]
fn the_readmes_first_command_passes_on_the_rtl_and_tiling_wins() {
    let job = repository("examples/matmul/job.toml");
    let json = Folder::new().heddle(&["run", &job, "--json"]).succeeds().json();
    let [naive, tiled] = [0, 1].map(|launch| &json["launches"][launch]);
    assert_eq!((&json["engine"], &tiled["result"]), (&"rtl".into(), &"pass".into()));
    let [slow, fast] = [naive, tiled].map(|launch| launch["cycles"].as_f64().unwrap());
    assert!(slow > 1.5 * fast, "tiling should clearly win: {slow} and {fast} cycles");
    assert_eq!(naive["counters"]["load_accesses"], 32 * 64);
    assert_eq!(tiled["counters"]["load_accesses"], 32 * 2);
    assert_eq!(tiled["counters"]["shared_passes_per_access"], 1.0);
}

#[test]
fn a_waveform_is_written_in_lockstep_even_when_the_kernel_faults() {
    let folder = Folder::new();
    let command =
        ["run", "job.toml", "--config", "tiny", "--set", "memory_latency=4", "--lockstep"];
    let command = [&command[..], &["--counters", "--wave", "waves/run.vcd"]].concat();
    assert!(folder.heddle(&command).succeeds().stdout.contains("load_requests_per_access"));

    folder.edit("job.toml", "[\"in\",", "[0,").heddle(&command).fails(1, &["null", "triple.cu:7"]);
    let wave = folder.read("waves/run.vcd");
    assert!(wave.contains("$scope module partition0") && wave.contains("trace_issue_pc"));
    assert!(wave.lines().last().unwrap().starts_with('#'));
}

#[test]
fn export_writes_the_files_that_it_lists() {
    let folder = Folder::new();
    for (options, top) in [(&[][..], "heddle_gpu"), (&["--module", "fma32"], "heddle_fma32")] {
        let command = [&["export", "--config", "tiny", "--out", "v", "--json"], options].concat();
        assert_eq!(folder.heddle(&command).succeeds().json()["top"], top);
        let list = folder.read("v/files.f");
        assert!(folder.read(&format!("v/{top}.v")).contains(&format!("module {top} (")));
        assert!(list.lines().all(|name| folder.path("v").join(name).exists()));
        let files = std::fs::read_dir(folder.path("v")).unwrap().map(|file| file.unwrap().path());
        let verilog = files.filter(|path| path.extension().is_some_and(|it| it == "v"));
        assert_eq!(verilog.count(), list.lines().count());
    }
    let command = ["export", "--config", "tiny", "--out", "v", "--module", "fma"];
    folder.heddle(&command).fails(2, &["unknown module `fma`", "register_file"]);
}

#[test]
fn a_missing_tool_is_named_with_how_to_install_it() {
    let folder = Folder::new();
    let mut command =
        folder.command(&["run", "job.toml", "--config", "tiny", "--engine", "verilator"]);
    command.env("PATH", folder.path("")).env("XDG_CACHE_HOME", folder.path("cache"));
    Finished::of(&mut command).fails(2, &["verilator is needed", "heddle install-tools verilator"]);
}
