//! `--replace`: a user's Verilog in the place of a component.

use heddle_tiers::{full_test, sized_test};
use std::fs;

use crate::support::{Finished, Folder, repository};

const FILE: &str = "my folder/my scheduler.v";
const REPLACE: &str = "warp_scheduler=my folder/my scheduler.v";

/// A folder with the example scheduler in [`FILE`].
fn with_scheduler() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("my folder")).unwrap();
    fs::copy(repository("examples/replace/least_recently_issued.v"), folder.path(FILE)).unwrap();
    folder
}

/// A warp that is not ready misses the news that another has gone behind it.
fn plant_bug(folder: &Folder) {
    folder.edit(FILE, "else if (taken)", "else if (taken && ready[w])");
}

fn replacing(folder: &Folder, replacement: &str, command: &[&str]) -> Finished {
    folder.heddle(&[command, &["--config", "tiny", "--replace", replacement]].concat())
}

fn bench(folder: &Folder) -> Finished {
    replacing(folder, REPLACE, &["bench", "warp_scheduler", "--wave", "w.vcd"])
}

#[test]
fn the_example_passes_its_bench_however_it_is_saved_and_fails_it_with_a_bug() {
    let folder = with_scheduler();
    let said = bench(&folder).succeeds().stdout;
    assert!(said.contains("replaces warp_scheduler, at sm0.partition0.issue.scheduler"), "{said}");
    let wave = folder.read("w.vcd");
    assert!(wave.contains("$scope module warp[7]") && wave.contains(" ahead "));

    let text = folder.read(FILE);
    folder.write(FILE, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(bench(&folder).succeeds().stdout, said);
    assert_eq!(folder.read("w.vcd"), wave);

    plant_bug(&folder);
    bench(&folder).fails(1, &["`warp_scheduler`, seed 0, cycle ", "the grant"]);
}

#[test]
fn a_wrong_port_or_a_syntax_error_is_named_with_its_line() {
    let cases: [(&str, &str, &[&str]); 9] = [
        (
            "  input  wire [WARPS-1:0] started,",
            "",
            &[".v:6: ", "`started` is missing: an input of 8"],
        ),
        (
            "input  wire             taken",
            "input wire taken, spare",
            &[".v:13: ", "`spare` is extra"],
        ),
        (
            "input  wire [WARPS-1:0] started",
            "output wire [7:0] started",
            &["an output, but must be an input"],
        ),
        ("input  wire             taken", "inout wire taken", &["`taken` is an inout"]),
        (
            "WARPS = 8",
            "WARPS = 4",
            &[".v:11: ", "`ready` is 4 bits wide, but must be 8", "`grant` is 4"],
        ),
        ("genvar w;", "genvar w", &["my folder/my scheduler.v:18:3: syntax error"]),
        ("genvar w;", "genvar w; helper h();", &["my scheduler.v:17:", "helper"]),
        (
            "module heddle_warp_scheduler",
            "module other; endmodule module mine",
            &["`other`", "`mine`"],
        ),
        ("module heddle", "`ifdef NEVER\nmodule heddle", &["my scheduler.v"]),
    ];
    for (old, new, parts) in cases {
        let folder = with_scheduler();
        bench(folder.edit(FILE, old, new)).fails(2, parts);
    }
}

#[test]
fn a_replacement_that_makes_no_sense_is_refused_before_any_build() {
    let folder = with_scheduler();
    folder.write("empty.v", "");
    let run = ["run", "job.toml"];
    let cases: [(&str, &[&str], &[&str]); 11] = [
        ("warp_scheduler", &run, &["like `--replace warp_scheduler=mine.v`"]),
        ("warp_schedular=empty.v", &run, &["did you mean `warp_scheduler`?"]),
        ("fma32=absent.v", &run, &["absent.v: cannot read it"]),
        ("fma32=empty.v", &run, &["empty.v: "]),
        ("crossbar_1=my folder/my scheduler.v", &run, &["write_crossbar", "`granted` is missing"]),
        (REPLACE, &["run", "job.toml", "--replace", REPLACE], &["replaced twice"]),
        (REPLACE, &["run", "job.toml", "--replace", "sm=empty.v"], &["lies inside `sm`"]),
        (REPLACE, &["run", "job.toml", "--engine", "golden"], &["needs the `rtl` engine or"]),
        (REPLACE, &["run", "job.toml", "--wave", FILE], &["would be overwritten"]),
        (REPLACE, &["bench", "fma32"], &["not part of `fma32`"]),
        (REPLACE, &["fuzz", "--seeds", "0..1", "--ptx"], &["cannot be used with"]),
    ];
    for (replacement, command, parts) in cases {
        replacing(&folder, replacement, command).fails(2, parts);
    }
    folder.heddle(&["fuzz", "--seeds", "0..1", "--replace", REPLACE]).fails(2, &["needs --config"]);
}

#[test]
fn a_replacement_may_have_any_name_and_use_the_files_beside_it() {
    let folder = with_scheduler();
    let text = folder.read(FILE).replace("heddle_warp_scheduler", "inner");
    folder.write("my folder/inner.v", text).write("my folder/sizes.vh", "`define WARPS 8\n");
    folder.write(
        FILE,
        "`include \"sizes.vh\"
         module wrapper (input clk, reset, taken, input [`WARPS-1:0] ready, started,
                         output [1:0][3:0] grant);
           inner inner (.*);
           always @(posedge clk) if (!reset && &ready) begin $display(\"full\"); $finish; end
         endmodule",
    );
    bench(&folder).fails(1, &["full\n", "called $finish"]);
}

#[test]
fn synth_counts_the_replacements_cells() {
    let command = ["synth", "--module", "warp_scheduler", "--json"];
    let json = replacing(&with_scheduler(), REPLACE, &command).succeeds().json();
    // A bit for each ordered pair of warps, and perhaps one for each warp with itself.
    assert!((56..=64).contains(&json["ff"].as_u64().unwrap()), "{json}");
    assert_eq!(json["replaced"][0]["instances"][0], "sm0.partition0.issue.scheduler");
}

#[test]
fn synth_takes_system_verilog_in_a_v_file_as_verilator_does() {
    let folder = Folder::new();
    folder.write(
        "mine.v",
        "module mine (input logic clk, reset, taken, input logic [7:0] ready, started,
                      output logic [7:0] grant);
           for (genvar w = 0; w < 8; w++) assign grant[w] = (ready >> w) == 1;
         endmodule",
    );
    let command = ["synth", "--module", "warp_scheduler", "--json"];
    let json = replacing(&folder, "warp_scheduler=mine.v", &command).succeeds().json();
    assert!(json["ff"] == 0 && json["lut4"].as_u64() > Some(0), "{json}");
}

#[test]
fn a_sweep_and_a_profile_run_the_replacement_and_a_sweep_notices_an_edit() {
    let folder = with_scheduler();
    let heddle = |command: &[&str]| replacing(&folder, REPLACE, command);
    let ran = heddle(&["run", "job.toml", "--json"]).succeeds().json();
    let profiled = heddle(&["profile", "job.toml", "--json"]).succeeds().json();
    assert_eq!(profiled["replaced"], ran["replaced"]);

    let sweep = ["sweep", "job.toml", "--vary", "l1_ways=4,2", "--out", "grid", "--json"];
    let swept = heddle(&sweep).succeeds().json();
    assert_eq!(swept["rows"][0]["figures"]["cycles"], ran["launches"][0]["cycles"]);
    folder.edit(FILE, "genvar w;", "genvar w; always @(posedge clk) if (taken && !reset) $stop;");
    heddle(&sweep).fails(1, &[]);
}

#[test]
fn a_proof_holds_for_the_example_and_fails_with_a_bug() {
    let folder = with_scheduler();
    let json = replacing(&folder, REPLACE, &["prove", "--json"]).succeeds().json();
    assert_eq!(json["proofs"][0]["name"], "issue");
    plant_bug(&folder);
    replacing(&folder, REPLACE, &["prove"]).fails(1, &["never_idles_with_a_ready_warp"]);
}

#[test]
fn an_export_has_the_replacement_in_it_and_never_overwrites_its_file() {
    let folder = with_scheduler();
    replacing(&folder, REPLACE, &["export", "--out", "v"]).succeeds();
    let files = folder.read("v/files.f");
    assert!(files.lines().any(|file| folder.read(&format!("v/{file}")).contains("genvar w;")));
    let mut lint = std::process::Command::new("verilator");
    lint.args(["--lint-only", "--top-module", "heddle_gpu", "-F"]).arg(folder.path("v/files.f"));
    assert!(lint.output().unwrap().status.success());
    replacing(&folder, REPLACE, &["export", "--out", "my folder"]).fails(2, &["another folder"]);
}

/// Only the top file is given, so the modules inside it are found in Heddle's own export.
fn stands_for_itself(name: &str) {
    let folder = Folder::new();
    folder.heddle(&["export", "--config", "tiny", "--module", name, "--out", "v"]).succeeds();
    folder.write("mine.v", folder.read(&format!("v/heddle_{name}.v")));
    replacing(&folder, &format!("{name}=mine.v"), &["bench", name]).succeeds();
}

#[test]
fn the_exported_register_file_can_stand_for_itself() {
    stands_for_itself("register_file");
}

#[full_test]
fn the_exported_fma_crossbar_and_l1_can_stand_for_themselves() {
    ["fma32", "crossbar", "l1_cache"].into_iter().for_each(stands_for_itself);
}

#[test]
fn a_bug_in_a_replacement_is_caught_and_shrunk_to_a_job_that_shows_it() {
    let folder = with_scheduler();
    plant_bug(&folder);
    let command = ["fuzz", "--seeds", "0..20", "--threads", "1", "--out", "results", "--json"];
    let failed = replacing(&folder, REPLACE, &command).fails(1, &["never_idles_with_a_ready_warp"]);
    let finding = &failed.json()["failed"][0];
    let (saved, report) =
        (finding["folder"].as_str().unwrap(), finding["report"].as_str().unwrap());
    let instructions = report.lines().find_map(|line| line.strip_prefix("instructions: "));
    assert!(instructions.unwrap().parse::<u32>().unwrap() <= 10, "{report}");
    assert!(!report.contains("but the saved job passes"), "{report}");

    let job = format!("{saved}/job.toml");
    let again = format!("heddle run {job} --lockstep --replace warp_scheduler='{FILE}'");
    assert!(report.ends_with(&again), "{report}");
    folder.heddle(&["run", &job, "--lockstep"]).succeeds();
    let run = ["run", &job, "--lockstep", "--replace", REPLACE, "--wave", "w.vcd"];
    folder.heddle(&run).fails(1, &[report.lines().next().unwrap()]);
    let wave = folder.read("w.vcd");
    assert!(
        wave.contains("trace_issue_pc")
            && wave.contains("word_bits$label")
            && wave.contains(" ahead ")
    );

    folder.heddle(&["fuzz", "--merge", "results"]).fails(1, &[&again]);
    folder.edit(FILE, " && ready[w])", ")");
    replacing(&folder, REPLACE, &command).fails(2, &["other Verilog for `--replace`"]);
}

#[sized_test(on_3_seeds = 3, on_100_seeds = 100)]
fn the_example_passes_random_kernels(count: u64) {
    let command = ["fuzz", "--seeds", &format!("0..{count}"), "--json"];
    let json = replacing(&with_scheduler(), REPLACE, &command).succeeds().json();
    assert_eq!((&json["kernels"], &json["failures"]), (&count.into(), &0.into()));
}

/// Loops over arrays, and state that the author forgot to reset.
#[test]
fn a_register_without_a_reset_starts_at_random() {
    let folder = with_scheduler();
    folder.write(
        FILE,
        "module mine (input clk, reset, taken, input [7:0] ready, started, output reg [7:0] grant);
           reg resting [0:7];
           integer w;
           always @* begin
             grant = 0;
             for (w = 0; w < 8; w = w + 1) if (ready[w] && !resting[w]) grant = 1 << w;
           end
           always @(posedge clk) for (w = 0; w < 8; w = w + 1) resting[w] <= resting[w] & !started[w];
         endmodule",
    );
    bench(&folder).fails(1, &["seed 0, cycle "]);
}

/// The waveform of a run in lockstep.
fn wave(folder: &Folder, options: &[&str]) -> String {
    let run = ["run", "job.toml", "--config", "tiny", "--lockstep", "--wave", "w.vcd", "--json"];
    let json = folder.heddle(&[&run[..], options].concat()).succeeds().json();
    assert_eq!(json["engine"], if options.contains(&"verilator") { "verilator" } else { "rtl" });
    folder.read("w.vcd")
}

#[test]
fn with_a_replacement_the_waveform_has_as_many_trace_signals_as_the_simulators() {
    let folder = with_scheduler();
    let names = |options| wave(&folder, options).matches(" trace_").count();
    assert_eq!(names(&["--replace", REPLACE]), names(&[]));
}

#[full_test]
fn verilator_in_lockstep_writes_the_waveform_that_the_simulator_does() {
    let folder = Folder::new();
    assert!(wave(&folder, &["--engine", "verilator"]) == wave(&folder, &[]));
}

const REPLACE_SM: &str = "sm=v/heddle_sm.v";

fn with_sm() -> Folder {
    let folder = Folder::new();
    folder.heddle(&["export", "--config", "tiny", "--module", "sm", "--out", "v"]).succeeds();
    folder
}

#[test]
fn lockstep_is_refused_with_a_replaced_sm() {
    replacing(&with_sm(), REPLACE_SM, &["run", "job.toml", "--lockstep"])
        .fails(2, &["lockstep reads signals inside"]);
}

/// A file in the working folder turns the fault on, so that one build shows both outcomes.
#[full_test]
fn a_replaced_sm_is_judged_by_the_buffers_that_it_leaves() {
    let folder = with_sm();
    let fault = "integer broken;
                 initial broken = $fopen(\"broken\", \"r\");
                 assign memory_data = {broken != 0, 31'd0} ^ ";
    folder.edit("v/heddle_sm.v", "assign memory_data = ", fault);
    let heddle = |command: &[&str]| replacing(&folder, REPLACE_SM, command);
    heddle(&["bench", "sm"]).succeeds();
    folder.write("broken", "");
    heddle(&["fuzz", "--seeds", "0..1"]).fails(1, &["but should be", "job.toml --replace sm="]);
    heddle(&["run", "fuzz-failures/seed-0/job.toml"]).fails(1, &[]);
    folder.heddle(&["run", "fuzz-failures/seed-0/job.toml"]).succeeds();
}
