//! `heddle debug`, with its commands on standard input.

use std::fs::{self, File};

use crate::support::{Finished, Folder, files, repository};

const ENGINES: [&str; 2] = ["rtl", "golden"];

/// A folder with the example, which lacks a barrier.
fn example() -> Folder {
    let folder = Folder::new();
    for file in files(repository("examples/debug").as_ref()) {
        fs::copy(&file, folder.path(file.file_name().unwrap())).unwrap();
    }
    folder
}

fn mended() -> Folder {
    let folder = example();
    folder.edit("reverse.cu", "sum;\n\n", "sum;\n    __syncthreads();\n");
    folder
}

/// `commands` has a semicolon between each two.
fn debug(folder: &Folder, arguments: &[&str], commands: &str) -> Finished {
    folder.write("commands", commands.replace("; ", "\n"));
    let mut command = folder.command(&[&["debug"], arguments].concat());
    Finished::of(command.stdin(File::open(folder.path("commands")).unwrap()))
}

fn debug_job(folder: &Folder, engine: &str, commands: &str) -> Finished {
    let machine = ["--config", "tiny", "--set", "memory_latency=4"];
    debug(folder, &[&["job.toml", "--engine", engine][..], &machine].concat(), commands)
}

/// Requires these parts in the output, in this order.
#[track_caller]
fn says(finished: Finished, parts: &[&str]) {
    let mut rest = &*finished.stdout;
    for part in parts {
        let found = rest.split_once(part);
        rest = found.unwrap_or_else(|| panic!("{part:?} is missing from:\n{}", finished.stdout)).1;
    }
}

#[test]
fn a_breakpoint_in_recorded_ptx_stops_at_its_line_and_lists_the_warps() {
    let job = repository("testbenches/silicon/kernels/vec_add/job.toml");
    let commands = "break kernel.cu:4; run; info warps; stepi; quit";
    let finished = debug(&Folder::new(), &[&job], commands).succeeds();
    says(finished, &["Breakpoint 1, vec_add at kernel.cu:4", "active", "0xffffffff", "=> pc"]);
}

#[test]
fn a_missing_barrier_is_found_by_the_names_of_variables() {
    let commands = "break 14 if value == 0; run; print j; print tile; delete; watch tile[j]; continue; \
                    print i; print sum";
    for engine in ENGINES {
        let finished = debug_job(&example(), engine, commands).succeeds();
        let read_too_soon = ["thread (0, 0, 0)", "j = 63", "32, 0 <repeats 33 times>}"];
        let written_later =
            ["Old value = 0", "New value = 64", "reverse.cu:10", "i = 63", "sum = 64"];
        says(finished, &[&read_too_soon[..], &written_later].concat());

        let finished = debug_job(&mended(), engine, "break 14 if value == 0; run").succeeds();
        says(finished, &["The job has ended", "64 elements as expected"]);
    }
}

#[test]
fn a_wrong_index_is_found_and_followed_back_into_its_function() {
    let folder = mended();
    folder.edit("reverse.cu", "count - 1 - index", "count - index");
    let commands = "break 13 if j >= n; run; print j; delete; break mirror thread 0; reverse-continue; \
                    backtrace; info args; up; print i; down; finish; delete; continue";
    for engine in ENGINES {
        let finished = debug_job(&folder, engine, commands);
        let stack = ["#0  mirror at reverse.cu:3", "#1  reverse at reverse.cu:12"];
        let parts =
            [&["j = 64"][..], &stack, &["index = 0", "count = 64", "i = 0", "elements wrong"]];
        says(finished.fails(1, &[]), &parts.concat());
    }
}

#[test]
fn steps_backwards_undo_steps_forwards() {
    let look = "info registers; info warps; print tile; print out[0]@64";
    let commands =
        format!("break 10 thread 40; run; delete; {look}; stepi 9; {look}; rsi 9; {look}");
    for engine in ENGINES {
        let folder = mended();
        let arguments = ["job.toml", "--config", "tiny", "--engine", engine, "--json"];
        let json = debug(&folder, &arguments, &commands).succeeds().json();
        let state =
            |first: usize| Vec::from_iter((first..first + 4).map(|at| &json["commands"][at]));
        assert_ne!(state(3), state(8));
        assert_eq!(state(3), state(13));
    }
}

#[test]
fn a_warp_says_why_it_waits() {
    let commands = "break 10 thread 63; run; info warps; lanes sum; print $lane; x/2dw in";
    for engine in ENGINES {
        let finished = debug_job(&mended(), engine, commands).succeeds();
        says(finished, &["barrier", "33", "64", "$lane = 31", "1", "1"]);
    }
}

#[test]
fn a_fault_stops_in_its_thread_and_a_waveform_ends_there() {
    let folder = Folder::new();
    folder.edit("job.toml", "[\"in\",", "[0,");
    for engine in ENGINES {
        let finished = debug_job(&folder, engine, "run; backtrace; print threadIdx.y");
        says(finished.fails(1, &[]), &["null", "#0  triple at triple.cu:7", "threadIdx.y = 0"]);
    }
    debug_job(&folder, "rtl", "run; wave last.vcd 30").fails(1, &[]);
    let cycles = crate::wave::cycles(&folder.read("last.vcd"));
    assert!((30..=32).contains(&cycles.len()), "{cycles:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_stops_where_it_asks_to() {
    let (folder, source) = (Folder::new(), repository("tests/cli/sources/paused.cu"));
    for engine in ENGINES {
        let commands = "run; print pair; print value; print out[5]; run; continue";
        folder.write("commands", commands.replace("; ", "\n"));
        let mut command =
            folder.command(&["debug", &source, "--config", "tiny", "--engine", engine]);
        command.env_remove("HEDDLE_CUDA").stdin(File::open(folder.path("commands")).unwrap());
        let place = "paused.cu:11 [block (1, 0, 0), thread (5, 0, 0); launch 2";
        let values = ["{round = 2, scale = 1.0}", "value = 5.0", "out[5] = "];
        let parts = [&[place][..], &values, &[place, "last is 31", "The program has ended"]];
        says(Finished::of(&mut command).succeeds(), &parts.concat());
    }
}

#[test]
fn a_mistaken_command_is_explained_and_the_session_goes_on() {
    let folder = mended();
    let mistakes = [
        ("print i", "nothing is running"),
        ("brake 3", "did you mean `break`"),
        ("break other.cu:3", "other.cu"),
        ("break 10 thread", "thread"),
        ("start; print nothing", "nothing"),
        ("print 1 +", "where a value should be"),
        ("print 1 / 0", "zero"),
        ("thread 99", "no such thread"),
        ("wave job.toml", "job.toml"),
        ("next -1", "not a whole number"),
    ];
    let commands = Vec::from_iter(mistakes.iter().map(|it| it.0).chain(["print 6 * 7"])).join("; ");
    let finished = debug_job(&folder, "rtl", &commands).fails(2, &[]);
    assert_eq!(finished.stderr.lines().count(), mistakes.len(), "{}", finished.stderr);
    for (error, (command, part)) in finished.stderr.lines().zip(mistakes) {
        assert!(error.contains(part), "{command}: {error}");
    }
    says(finished, &["42"]);
    assert!(folder.read("job.toml").starts_with("module"));
}
