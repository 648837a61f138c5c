//! Large programs: choosing launches, sampling them, capturing them, and sweeping whole programs.

use heddle_figures::{grouped, hold};
use heddle_tiers::full_test;
use serde_json::Value;

use crate::support::{Finished, Folder, JOB, SHARED, repository};

const LISTS: &str = "tests/cli/sources/lists.cu";
const RESULT: &str = "total 27\nlast 117, timed";

fn heddle(folder: &Folder, line: &str) -> Finished {
    folder.heddle(&Vec::from_iter(line.split_whitespace()))
}

fn built(source: &str) -> Folder {
    let folder = Folder::new();
    folder.nvcc(repository(source), SHARED);
    folder
}

fn launches(json: &Value) -> &[Value] {
    json["launches"].as_array().unwrap()
}

#[test]
fn only_the_chosen_launches_run_on_the_rtl_and_only_they_have_times() {
    let folder = built(LISTS);
    for (options, chosen) in [
        ("", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11][..]),
        ("--launch-skip 1 --launch-count 2 --lockstep", &[2, 3]),
        ("--kernel-name walk<1> --launch-skip 1 --launch-count 2", &[3, 4]),
        ("--kernel-name regex:<2", &[2]),
        ("--profile-from-start off --kernel-name walk --launch-skip 5", &[10, 11]),
        ("--kernel-name wlak", &[]),
    ] {
        let json = heddle(&folder, &format!("exec program --config tiny --json {options}"))
            .fails(0, &["NaN"])
            .json();
        let numbers = String::from_iter(chosen.iter().map(|number| format!(" {number}")));
        assert_eq!(json["stdout"], format!("{RESULT}{numbers}\n"), "{options}");
        for (number, launch) in (1..).zip(launches(&json)) {
            let engine = if chosen.contains(&number) { "rtl" } else { "golden" };
            assert!(
                launch["engine"] == engine && launch["cycles"].is_u64() == (engine == "rtl"),
                "{options}: {launch}"
            );
        }
    }
    heddle(&folder, "exec program --config tiny")
        .fails(0, &["1 of the 12 launches ran on the golden model"]);
    heddle(&folder, "exec program --config tiny --kernel-name wlak")
        .fails(0, &["no launch was chosen"]);
    heddle(&folder, "exec program --engine golden --launch-skip 99 --capture none")
        .fails(0, &["no launch was chosen"]);
    heddle(&folder, "sweep program --config tiny --kernel-name wlak --out none")
        .fails(2, &["no job can run"]);
    let wave =
        "exec program --config tiny --launch-skip 2 --wave-launch 4 --wave w.fst --wave-when pc=1";
    heddle(&folder, wave).fails(0, &["of launch 4"]);
    heddle(&folder, "exec program --kernel-name regex:(").fails(2, &["--kernel-name"]);
    heddle(&folder, "exec program --sample --engine golden").fails(2, &["a sample needs"]);
}

#[test]
fn many_launches_are_summed_by_kernel_for_people_and_listed_in_the_json() {
    let folder = built(LISTS);
    let line = "exec program --config tiny --counters --profile --html page.html";
    let text = heddle(&folder, line)
        .fails(0, &["10 launches: walk<1>", "10 launches of walk<1>", "launch 2: walk<2>, on tiny"])
        .stderr;
    assert_eq!(text.matches("bottleneck:").count(), 2, "{text}");
    assert!(folder.read("page.html").contains("10 launches of walk"));

    let json = heddle(&folder, &format!("{line} --json")).fails(0, &[]).json();
    let is_summed = |it: &&Value| it["demangled"] == "walk<1>" && it["engine"] == "rtl";
    let cycles: u64 =
        launches(&json).iter().filter(is_summed).map(|it| it["cycles"].as_u64().unwrap()).sum();
    assert!(
        json["kernels"][0]["cycles"] == cycles && json["kernels"][0]["launches"] == 10,
        "{json}"
    );
    assert_eq!(
        text.lines()
            .filter(|it| it.starts_with("cycles ") && it.ends_with(&grouped(cycles)))
            .count(),
        1,
        "{text}"
    );
    assert_eq!(json["profiles"].as_array().unwrap().len(), 11);
}

#[test]
fn a_captured_launch_replays_on_other_machines_with_its_pointers_variables_and_output() {
    let folder = built(LISTS);
    let line = "exec program --launch-skip 1 --launch-count 1 --capture taken";
    heddle(&folder, line).fails(0, &["captured taken/launch-2/job.toml"]);
    heddle(&folder, line).fails(2, &["an earlier capture"]);
    for options in [
        "--config tiny --lockstep",
        "--config tiny --set sms=2 --set data_share_bytes=4096 --lockstep",
        "--engine golden",
    ] {
        let json = heddle(&folder, &format!("run taken/launch-2/job.toml --json {options}"))
            .succeeds()
            .json();
        assert!(
            json["printed"] == "total 27\n" && json["launches"][0]["result"] == "pass",
            "{json}"
        );
    }
    assert!(std::fs::metadata(folder.path("taken/launch-2/printf.npy")).unwrap().len() < 1000);
    folder.edit("taken/launch-2/job.toml", "0.001]", "1.001]");
    heddle(&folder, "run taken/launch-2/job.toml --engine golden").fails(1, &["buffer4"]);
}

#[test]
fn a_captured_job_takes_the_same_cycles_and_a_fault_is_captured_too() {
    let folder = Folder::new();
    let run = |line: &str| heddle(&folder, &format!("run {line} --config tiny --json"));
    let cycles = |line: &str| run(line).succeeds().json()["launches"][0]["cycles"].clone();
    assert_eq!(cycles("job.toml --capture a"), cycles("a/launch-1/job.toml"));
    folder.edit("job.toml", "\"out\", 0]", "\"out\", 100000]");
    let faults = ["job.toml --capture b", "b/launch-1/job.toml"]
        .map(|line| run(line).fails(1, &["illegal address"]).json());
    assert_eq!(faults[0]["error"]["address"], faults[1]["error"]["address"]);
}

#[test]
fn a_captured_buffer_takes_a_tolerance_only_once_it_has_its_true_type() {
    let (folder, job) = (Folder::new(), "a/launch-1/job.toml");
    folder.run(&["--capture", "a"]).succeeds();
    folder
        .edit(job, "expect = \"buffer2", "atol = 1e-30, expect = \"buffer2")
        .edit(job, ", 0]", ", 1]");
    let run = || heddle(&folder, &format!("run {job} --engine golden"));
    run().fails(2, &["its true `type`"]);
    folder.edit(job, "\"u32\", count = 8, atol", "\"f32\", count = 8, atol");
    run().succeeds();
}

#[test]
fn a_fault_after_the_sample_is_reported_with_no_estimate_and_no_waveform() {
    let folder = Folder::new();
    folder
        .write("late.hasm", ".kernel late\ns2r r0, block_x\nisetp.eq p0, r0, 9000\n@p0 trap\nexit");
    folder.write(
        "job.toml",
        "module = \"late.hasm\"\n[[launch]]\nkernel = \"late\"\ngrid = 9999\nblock = 32",
    );
    let line = "run job.toml --config tiny --sample --wave w.fst --wave-when failure --json";
    let json = heddle(&folder, line).fails(1, &["block (9000, 0, 0)"]).json();
    let launch = &json["launches"][0];
    assert!(launch["engine"] == "sampled" && launch["estimated_cycles"].is_null(), "{launch}");
    assert!(
        launch["sampled_counters"]["cycles"].is_u64() && json["wave_event"].is_null(),
        "{json}"
    );
}

#[test]
fn a_buffer_cannot_be_put_where_it_does_not_belong() {
    let folder = Folder::new();
    for (first, second, complaint) in [
        ("address = 0x5_0002_0000", "address = 0x5_0002_0010", "overlap another buffer"),
        ("address = 0x5_0002_0000", "address = 0x6_0003_0000", "upper 32 bits"),
        ("address = 0x5_0000_0100", "count = 8", "no buffer can lie below"),
        ("address = 0x5_ffff_fff0", "count = 8", "out of device memory"),
        ("address = 0x5_0002_0004", "count = 8", "a multiple of 16"),
        ("variables = \"global\"", "count = 8", "needs an `address`"),
    ] {
        let job = JOB.replace("\"in.npy\"", &format!("\"in.npy\", {first}"));
        let second = if second.starts_with("count") {
            second.to_owned()
        } else {
            format!("count = 8, {second}")
        };
        folder
            .write("job.toml", job.replace("count = 8", &second))
            .run(&[])
            .fails(2, &[complaint, "job.toml:"]);
    }
}

#[test]
fn a_program_is_a_row_of_a_sweep_and_passes_if_it_exits_with_zero() {
    let folder = Folder::new();
    let source = repository(LISTS);
    let sweep = |line: &str| {
        let words = "--config tiny --vary memory_latency=10,200 --launch-count 3 --out grid --json"
            .split(' ');
        folder.heddle(&Vec::from_iter(
            ["sweep", &source, "job.toml"].into_iter().chain(words).chain(line.split_whitespace()),
        ))
    };
    let json = sweep("").succeeds().json();
    assert!(json["ran"] == 4 && (0..4).all(|row| json["rows"][row]["result"] == "pass"), "{json}");
    let alone = [
        "exec",
        &source,
        "--config",
        "tiny",
        "--set",
        "memory_latency=200",
        "--launch-count",
        "3",
        "--json",
    ];
    let alone = folder.heddle(&alone).fails(0, &[]).json();
    let cycles: u64 = launches(&alone).iter().filter_map(|it| it["cycles"].as_u64()).sum();
    assert_eq!(json["rows"][1]["figures"]["cycles"], cycles);

    let json = sweep("-- fail").fails(1, &["exit status: 1", "last 117"]).json();
    assert!(json["ran"] == 2 && json["rows"][0]["result"] == "wrong", "{json}");
    assert_eq!(
        sweep("").succeeds().json()["ran"],
        0,
        "a program that is built again is the same program"
    );
}

#[test]
fn each_task_of_a_slurm_array_runs_its_shard_of_a_sweep() {
    let folder = Folder::new();
    for task in ["0", "1"] {
        let mut script = std::process::Command::new(repository("scripts/sweep.slurm"));
        script
            .args(["grid", "job.toml", "--config", "tiny", "--vary", "lanes=4,8", "--json"])
            .current_dir(folder.path(""));
        let array = [("MIN", "0"), ("MAX", "1"), ("COUNT", "2"), ("ID", task)];
        script.envs(array.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value)));
        assert_eq!(
            Finished::of(script.env("HEDDLE", env!("CARGO_BIN_EXE_heddle"))).succeeds().json()["ran"],
            1
        );
    }
    let merged = heddle(&folder, "sweep --merge grid --out grid --json").succeeds().json();
    assert!((0..2).all(|row| merged["rows"][row]["result"] == "pass"), "{merged}");
}

/// Each chosen launch of `grids.cu`, whole and sampled. Both runs must print the same.
fn whole_and_sampled(options: &str) -> Vec<(Value, Value)> {
    let folder = built("examples/programs/grids.cu");
    let run = |sample| {
        heddle(&folder, &format!("exec program --json {options} {sample}")).fails(0, &[]).json()
    };
    let [whole, sampled] = ["", "--sample"].map(run);
    assert_eq!(whole["stdout"], sampled["stdout"]);
    let both = launches(&whole).iter().cloned().zip(launches(&sampled).iter().cloned());
    both.filter(|(whole, _)| whole["engine"] == "rtl").collect()
}

/// The estimate's error and its spread, as shares of the true cycles.
fn error_and_spread((whole, sampled): &(Value, Value)) -> [f64; 2] {
    assert!(sampled["engine"] == "sampled" && sampled["cycles"].is_null(), "{sampled}");
    assert_eq!(whole["warp_instructions"], sampled["warp_instructions"]);
    let [cycles, estimate, spread] =
        [&whole["cycles"], &sampled["estimated_cycles"], &sampled["estimated_spread"]]
            .map(|it| it.as_f64().unwrap());
    [estimate / cycles - 1.0, spread / cycles]
}

#[test]
fn a_sampled_launch_gives_the_same_results_and_an_estimate_that_is_marked_as_one() {
    let [error, _] = error_and_spread(&whole_and_sampled("--kernel-name transpose")[0]);
    assert!(error.abs() < 0.1, "{error}");
    let small =
        heddle(&Folder::new(), "run job.toml --config tiny --sample --json").succeeds().json();
    assert!(
        small["launches"][0]["engine"] == "rtl"
            && small["launches"][0]["estimated_cycles"].is_null()
    );
}

#[full_test]
fn estimates_are_as_close_as_the_manual_says_and_within_a_tenth_for_ten_regular_kernels() {
    let all = whole_and_sampled("");
    assert_eq!(all.len(), 11);
    for (number, both @ (whole, sampled)) in all.iter().enumerate() {
        let ([error, spread], name) =
            (error_and_spread(both), whole["demangled"].as_str().unwrap());
        let counts =
            [&whole["cycles"], &sampled["sampled_blocks"]].map(|it| grouped(it.as_u64().unwrap()));
        let shares = [format!("{:.1}", 100.0 * error.abs()), format!("{:.1}", 100.0 * spread)];
        hold(
            "docs/large-programs.md",
            &format!("| `{name}` | {{}} | {{}} | {{}}% | {{}}% |"),
            &[counts, shares].concat(),
        );
        assert_eq!(error.abs() < 0.1, number < 10, "{name}: {error}");
    }
}
