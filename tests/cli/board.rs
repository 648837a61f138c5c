//! `--engine board` on a virtual board.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use heddle_tiers::{full_test, sized_test};
use serde_json::Value;

use crate::projects::CUSTOM;
use crate::support::{Finished, Folder, repository};

const MACHINE: [&str; 6] = ["--config", "tiny", "--set", "fp64_lanes=0", "--set", "sfu_lanes=0"];

/// A `heddle virtual-board`, and a folder to run jobs in.
struct Board {
    process: Child,
    port: String,
    folder: Folder,
}

impl Board {
    fn start(options: &[&str]) -> Self {
        Self::with(&MACHINE, options)
    }

    fn with(machine: &[&str], options: &[&str]) -> Self {
        let folder = Folder::new();
        let arguments = [&["virtual-board", "--json"], machine, options].concat();
        let mut process = folder.command(&arguments).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let started: Value = serde_json::from_str(&line).expect("the board starts");
        Self { process, port: started["port"].as_str().unwrap().to_owned(), folder }
    }

    fn run(&self, job: &str, options: &[&str]) -> Finished {
        let arguments = ["run", job, "--engine", "board", "--port", &self.port, "--json"];
        self.folder.heddle(&[&arguments, options].concat())
    }

    /// Runs a recorded kernel, and returns what crossed the line.
    fn pass(&self, kernel: &str) -> Value {
        let job = repository(&format!("testbenches/silicon/kernels/{kernel}/job.toml"));
        let mut json = self.run(&job, &[]).succeeds().json();
        assert!(json["launches"].as_array().unwrap().iter().all(|it| it["result"] == "pass"));
        json["link"].take()
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[sized_test(in_block_ram = &["bram"], in_each_memory = &["bram", "sdram"])]
fn only_changed_memory_crosses_the_line(memories: &[&str]) {
    for memory in memories {
        let board = Board::start(&["--memory", memory]);
        board.pass("vec_add");
        // Its 12,000 bytes of data go out for the first of two launches, and never come back.
        let link = board.pass("reduce");
        let bytes = |way: &str| link[way].as_u64().unwrap();
        assert!((12_000..22_000).contains(&bytes("bytes_sent")), "{link}");
        assert!(bytes("bytes_received") < 11_000, "{link}");
    }
}

#[full_test]
fn a_custom_instruction_runs_on_a_board_that_was_built_with_it() {
    let board = Board::with(&CUSTOM.options().each_ref().map(String::as_str), &[]);
    let json = board.run(&CUSTOM.path("job.toml"), &[]).succeeds().json();
    assert_eq!(json["launches"][1]["result"], "pass");
}

#[test]
fn the_atomics_and_the_l2_of_a_small_machine_work_behind_the_shell() {
    Board::start(&[]).pass("histogram");
}

#[sized_test(on_the_ulx3s_25f = &["ulx3s-25f"], on_every_board = &Vec::from_iter(heddle_fpga::Board::names()))]
fn four_recorded_kernels_pass_with_the_boards_own_machine_and_memory(boards: &[&str]) {
    for name in boards {
        let board = Board::with(&["--board", name], &[]);
        for kernel in ["vec_add", "matmul_tiled", "collatz", "reduce"] {
            board.pass(kernel);
        }
        if *name == "ulx3s-85f" {
            // These need its atomics and its SFU.
            board.pass("histogram");
            board.pass("nbody");
        }
    }
}

#[sized_test(
    with_one_kernel_in_block_ram = (&["bram"], &["collatz"]),
    with_four_kernels_in_each_memory =
        (&["bram", "sdram"], &["collatz", "vec_add", "reduce", "matmul_tiled"])
)]
fn the_link_survives_bytes_that_are_dropped_and_corrupted((memories, kernels): (&[&str], &[&str])) {
    for memory in memories {
        let board = Board::start(&["--memory", memory, "--noise", "500"]);
        for kernel in kernels {
            let link = board.pass(kernel);
            assert!(link["retries"].as_u64().unwrap() > 0, "{link}");
        }
    }
}

#[test]
fn a_board_reports_its_machine_and_recovers_from_each_failure() {
    let board = Board::start(&[]);
    let folder = &board.folder;
    let other = board.run("job.toml", &["--config", "ulx3s"]);
    other.fails(2, &["the board has `lanes = 4`", "leave out --config"]);

    folder.write(
        "large.toml",
        folder
            .read("job.toml")
            .replace("[buffers]", "[buffers]\nspare = { type = \"u8\", count = 140000 }"),
    );
    board.run("large.toml", &[]).fails(2, &["large.toml:4", "out of device memory", "has 128 KiB"]);

    folder.write("wild.toml", folder.read("job.toml").replace(", 0]", ", 1000000]"));
    let fault = board.run("wild.toml", &[]).fails(1, &["illegal address", "triple.cu:7"]).json();
    let expected = folder.heddle(&[&["run", "wild.toml", "--json"], &MACHINE[..]].concat()).json();
    assert_eq!(fault["error"]["pc"], expected["error"]["pc"]);

    folder.write("endless.ptx", folder.read("triple.ptx").replace("    ret;", "spin: bra spin;"));
    folder.write("endless.toml", folder.read("job.toml").replace("triple.ptx", "endless.ptx"));
    let stopped = board.run("endless.toml", &["--max-cycles", "5000"]).fails(1, &["--max-cycles"]);
    assert_eq!(stopped.json()["error"]["warps"].as_array().unwrap().len(), 2);

    let ptx = repository("testbenches/tests/gpu/library/kernels.ptx");
    let launch = "kernel = \"speak\"\ngrid = [1]\nblock = [1]\nargs = [1, 0, 4]";
    folder.write("speak.toml", format!("module = {ptx:?}\n[[launch]]\n{launch}"));
    let stopped = board.run("speak.toml", &["--max-cycles", "20000"]).fails(1, &["--max-cycles"]);
    assert_eq!(stopped.json()["printed"], "0\n");

    let json = board.run("job.toml", &MACHINE).succeeds().json();
    assert_eq!((&json["engine"], &json["config"]), (&"board".into(), &expected["config"]));
}

#[test]
fn the_board_engine_needs_a_port_and_nothing_that_only_a_simulator_has() {
    let folder = Folder::new();
    let run = |options: &[&str]| folder.heddle(&[&["run", "job.toml"], options].concat());
    run(&["--engine", "board"]).fails(2, &["--port"]);
    run(&["--port", "absent"]).fails(2, &["a port needs the `board` engine"]);
    let board = ["--engine", "board", "--port"];
    run(&[&board[..], &["absent"]].concat()).fails(2, &["absent: cannot open the serial port"]);
    run(&[&board[..], &["absent", "--lockstep"]].concat()).fails(2, &["lockstep", "not `board`"]);
    let job = folder.read("job.toml");
    run(&[&board[..], &["job.toml"]].concat()).fails(2, &["job.toml: cannot open the serial port"]);
    assert_eq!(folder.read("job.toml"), job);
}
