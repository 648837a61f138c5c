//! The examples of `docs/projects.md`, and the figures that it gives for them.

use heddle_figures::{grouped, hold};
use heddle_tiers::full_test;
use serde_json::Value;

use crate::support::{Finished, Folder, repository};

const PAGE: &str = "docs/projects.md";

/// A project's folder, the module that it replaces, and its file.
pub struct Project(&'static str, &'static str, &'static str);

pub const CUSTOM: Project = Project("custom", "custom_lane", "lane.v");
const PREFETCH: Project = Project("prefetch", "prefetcher", "stride.v");
const FMA: Project = Project("fma", "fma32", "exact.v");

impl Project {
    pub fn path(&self, file: &str) -> String {
        repository(&format!("examples/projects/{}/{file}", self.0))
    }

    pub fn options(&self) -> [String; 4] {
        let replacement = format!("{}={}", self.1, self.path(self.2));
        ["--config".into(), self.path("machine.toml"), "--replace".into(), replacement]
    }

    fn heddle(&self, command: &[&str]) -> Value {
        let options = self.options();
        let words = [command, &options.each_ref().map(String::as_str), &["--json"]].concat();
        Folder::new().heddle(&words).succeeds().json()
    }

    /// Runs a command on a copy of its Verilog with one edit.
    fn broken(&self, old: &str, new: &str, command: &[&str]) -> Finished {
        let folder = Folder::new();
        folder.write("mine.v", std::fs::read(self.path(self.2)).unwrap()).edit("mine.v", old, new);
        let (machine, replacement) = (self.path("machine.toml"), format!("{}=mine.v", self.1));
        folder.heddle(&[command, &["--config", &machine, "--replace", &replacement]].concat())
    }
}

fn cycles(run: &Value, launch: usize) -> u64 {
    run["launches"][launch]["cycles"].as_u64().unwrap()
}

#[test]
fn the_custom_instruction_passes_every_check_and_gains_what_the_manual_says() {
    CUSTOM.heddle(&["bench", "custom_lane"]);
    CUSTOM.heddle(&["fuzz", "--seeds", "0..10"]);
    let run = CUSTOM.heddle(&["run", &CUSTOM.path("job.toml"), "--lockstep"]);
    hold(PAGE, "`search.cu` | {} | {} |", &[0, 1].map(|launch| grouped(cycles(&run, launch))));
}

#[test]
fn no_launch_is_left_to_the_golden_model_when_the_custom_lanes_are_replaced() {
    let command = ["run", &CUSTOM.path("job.toml"), "--launch-skip", "1"];
    CUSTOM
        .broken("endmodule", "endmodule", &command)
        .fails(2, &["does not know what your custom lanes compute"]);
}

#[test]
fn a_custom_lane_may_loop_and_may_take_operands_while_its_result_waits() {
    Project("custom", "custom_lane", "loop.v").heddle(&["fuzz", "--seeds", "0..10"]);
    let queue = "module mine (input clk, reset, operands_valid, result_ready, input [1:0] operands_function,
                   input [31:0] operands_a, operands_b, operands_c,
                   output operands_ready, result_valid, output [31:0] result);
           reg [31:0] results [0:3];
           reg [1:0] head, tail;
           assign {operands_ready, result_valid, result} = {tail + 2'd1 != head, head != tail, results[head]};
           always @(posedge clk) begin
             if (operands_valid && operands_ready) {results[tail], tail} <= {operands_a ^ operands_b, tail + 2'd1};
             if (result_valid && result_ready) head <= head + 2'd1;
             if (reset) {head, tail} <= 0;
           end
         endmodule";
    let bench =
        ["bench", "custom_lane", "--set", "custom_lanes=1", "--replace", "custom_lane=mine.v"];
    Folder::new().write("mine.v", queue).heddle(&bench).succeeds();
}

#[test]
fn a_run_says_when_the_custom_lanes_were_not_replaced() {
    let said = Folder::new().heddle(&["run", &CUSTOM.path("job.toml")]).fails(1, &["wrong"]).stdout;
    assert!(said.contains("--replace custom_lane=FILE.v"), "{said}");
}

#[test]
fn a_custom_lane_that_does_not_wait_is_blamed_by_name() {
    let (waits, moves) = ("!result_valid || result_ready;", "1'b1;");
    CUSTOM.broken(waits, moves, &["bench", "custom_lane"]).fails(1, &["`custom_lane`, seed 0"]);
    let (reset, no_reset) = ("if (reset) {", "if (1'b0) {");
    CUSTOM.broken(reset, no_reset, &["fuzz", "--seeds", "0..10"]).fails(1, &["`custom_lane`"]);
}

#[test]
fn a_machine_without_custom_lanes_refuses_the_instruction_at_its_line() {
    let run = ["run", &CUSTOM.path("job.toml"), "--set", "custom_lanes=0"];
    Folder::new().heddle(&run).fails(2, &["custom_lanes"]);
    Folder::new().heddle(&["bench", "custom_lane"]).fails(2, &["--set custom_lanes=1"]);
}

#[test]
fn the_prefetcher_passes_random_kernels_and_gains_what_the_manual_says() {
    PREFETCH.heddle(&["fuzz", "--seeds", "0..10"]);
    let job = PREFETCH.path("job.toml");
    let without = ["run", &job, "--set", "prefetcher=false", "--json"];
    let runs = [
        Folder::new().heddle(&without).succeeds().json(),
        PREFETCH.heddle(&["run", &job, "--lockstep"]),
    ];
    hold(PAGE, "`columns.cu` | {} | {} |", &runs.map(|run| grouped(cycles(&run, 0))));
}

#[test]
fn the_exact_fma_passes_its_bench_and_random_kernels() {
    FMA.heddle(&["bench", "fma32"]);
    FMA.heddle(&["fuzz", "--seeds", "0..10"]);
}

#[full_test]
fn the_examples_have_the_area_that_the_manual_says() {
    for project in [CUSTOM, PREFETCH] {
        let luts = project.heddle(&["synth", "--module", project.1])["lut4"].as_u64().unwrap();
        hold(PAGE, &format!("| `{}` | {{}} |", project.2), &[grouped(luts)]);
    }
}
