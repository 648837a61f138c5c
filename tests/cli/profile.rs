//! `heddle profile` and `heddle occupancy`.

use std::process::Command;

use heddle_tiers::full_test;
use serde_json::{Value, json};

use crate::support::{Finished, Folder, repository};

fn recorded(kernel: &str) -> String {
    repository(&format!("testbenches/silicon/kernels/{kernel}/job.toml"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn the_profiler_names_the_cause_and_the_line_and_only_where_it_applies() {
    for (kernel, cause, line, expected) in [
        ("divergence", "divergence", 5, &[Some("splits a warp 16 times"), None][..]),
        (
            "transpose",
            "bank_conflict",
            7,
            &[Some("kernel.cu:7: 32-way bank conflict; pad the row"), None],
        ),
        ("strided_copy", "uncoalesced", 4, &[None, Some("2.0 requests"), Some("32.0 requests")]),
        ("spill", "spill", 10, &[Some("registers spill")]),
    ] {
        let json =
            Folder::new().heddle(&["profile", &recorded(kernel), "--json"]).succeeds().json();
        assert_eq!(items(&json["launches"]).count(), expected.len());
        for (launch, expected) in items(&json["launches"]).zip(expected) {
            let advice = items(&launch["advice"]).find(|it| it["cause"] == cause);
            assert_eq!(advice.is_some(), expected.is_some(), "{kernel}: {}", launch["advice"]);
            if let Some((advice, words)) = advice.zip(*expected) {
                let says = advice["message"].as_str().unwrap().contains(words);
                assert!(says && advice["line"] == line, "{advice}");
            }
            let stalls = launch["stalls"].as_object().unwrap().values();
            assert_eq!(launch["cycles"], stalls.map(|it| it.as_u64().unwrap()).sum::<u64>());
        }
    }
}

#[test]
fn a_launch_that_faults_or_runs_too_long_is_profiled_as_far_as_it_got() {
    let folder = Folder::new();
    let command = ["profile", "job.toml", "--config", "tiny"];
    let stopped = folder.heddle(&[&command[..], &["--max-cycles", "50"]].concat());
    assert!(stopped.fails(1, &["cycle limit"]).stdout.contains("launch 1: triple"));
    folder.edit("job.toml", "[\"in\",", "[0,");
    assert!(folder.heddle(&command).fails(1, &["null"]).stdout.contains("triple.cu:7"));
}

#[test]
fn no_output_takes_the_place_of_an_input() {
    let folder = Folder::new();
    folder.write("triple.cu", "// mine");
    for input in ["job.toml", "in.npy", "triple.cu"] {
        folder
            .heddle(&["profile", "job.toml", "--config", "tiny", "--html", input])
            .fails(2, &["is an input"]);
    }
    assert_eq!(folder.read("triple.cu"), "// mine");
    folder.heddle(&["profile", "job.toml", "--launch", "2"]).fails(2, &["last is 1"]);
}

#[test]
fn the_trace_has_each_instruction_in_one_slice_of_its_line() {
    let folder = Folder::new();
    let command = ["profile", "job.toml", "--config", "tiny", "--perfetto", "trace.json", "--json"];
    let launch = folder.heddle(&command).succeeds().json()["launches"][0].take();
    let trace: Value = serde_json::from_str(&folder.read("trace.json")).unwrap();
    let counts = items(&trace["traceEvents"]).filter_map(|it| it["args"]["instructions"].as_u64());
    assert_eq!(launch["warp_instructions"], counts.sum::<u64>());
    for name in ["triple.cu:7", "stall: load"] {
        assert!(items(&trace["traceEvents"]).any(|it| it["name"] == name), "{name}");
    }
}

const HOSTILE: &str = "</script><!--<img src=x onerror=alert(1)> /*DATA*/";

/// A folder with the `page.html` of a source that is full of [`HOSTILE`], and the launch's JSON.
fn hostile_page() -> (Folder, Value) {
    let folder = Folder::new();
    folder.write("triple.cu", format!("{HOSTILE}\r\n").repeat(8));
    let command = ["profile", "job.toml", "--config", "tiny", "--html", "page.html", "--json"];
    let launch = folder.heddle(&command).succeeds().json()["launches"][0].take();
    (folder, launch)
}

#[test]
fn the_page_needs_nothing_else_and_keeps_source_as_text() {
    let (folder, launch) = hostile_page();
    assert_eq!(launch["lines"][1]["text"], HOSTILE);
    let page = folder.read("page.html");
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!["<img", "<!--", "<link", "src=\""].iter().any(|tag| page.contains(tag)));
}

#[full_test]
fn chromium_draws_the_page_and_shows_source_as_text() {
    let (folder, launch) = hostile_page();
    let mut chromium = Command::new("chromium");
    chromium
        .args("--headless --disable-gpu --no-first-run --disable-background-networking".split(' '));
    chromium.args("--disable-component-update --virtual-time-budget=20000 --dump-dom".split(' '));
    // Chromium does not start as root otherwise.
    let is_root = Finished::of(Command::new("id").arg("-u")).stdout.trim() == "0";
    chromium.args(is_root.then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", folder.path("chromium").display()));
    let drawn = Finished::of(chromium.arg(folder.path("page.html"))).stdout;
    let counted = format!("data-instructions=\"{}\"", launch["warp_instructions"]);
    assert!(drawn.contains(&counted) && drawn.contains("&lt;img src=x") && !drawn.contains("<img"));
}

#[test]
fn achieved_occupancy_is_of_all_sms_together() {
    let job = recorded("strided_copy");
    let [run, profile] = ["run", "profile"].map(|command| {
        let command = [command, &job, "--config", "tiny", "--set", "sms=4", "--json"];
        Folder::new().heddle(&command).succeeds().json()["launches"][0]["achieved_occupancy"]
            .as_f64()
            .unwrap()
    });
    assert!((0.3..=1.0).contains(&run) && (run - profile).abs() < 1e-9, "{run}, {profile}");
}

#[test]
fn occupancy_names_what_runs_out_and_where_that_changes() {
    let folder = Folder::new();
    let ask = |line: &str| folder.heddle(&line.split(' ').collect::<Vec<_>>());
    for (arguments, blocks, warps, limit) in [
        ("--block 256 --registers 20", 6, 48, "warps"),
        ("--block 256 --registers 21", 5, 40, "registers"),
        ("--block 32 --registers 10", 8, 8, "blocks"),
        ("--block 128 --registers 10 --shared 12289", 3, 12, "shared_bytes"),
        ("--block 1024 --registers 33", 0, 0, "registers"),
    ] {
        let json = ask(&format!("occupancy {arguments} --json")).succeeds().json();
        assert_eq!(
            json!([json["blocks"], json["warps"], json["limit"]]),
            json!([blocks, warps, limit])
        );
    }
    let text = ask("occupancy --block 256 --registers 21").succeeds().stdout;
    assert!(
        text.contains("83% occupancy, limited by registers") && text.contains(">  21 to 24"),
        "{text}"
    );
    ask("occupancy --block 0 --registers 1").fails(2, &["--block"]);
    ask("occupancy --block 32 --registers 64").fails(2, &["--registers"]);
}

#[test]
fn a_custom_policy_is_chosen_by_its_file_name() {
    let run = |policy: &str| {
        let setting = format!("scheduler=custom:{policy}");
        Folder::new().heddle(&[
            "run",
            "job.toml",
            "--config",
            "tiny",
            "--lockstep",
            "--set",
            &setting,
        ])
    };
    run("lowest_slot").succeeds();
    run("lowest_slat").fails(2, &["custom_policies!", "lowest_slot"]);
}

#[test]
fn completions_offer_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Folder::new().heddle(&["completions", shell]).succeeds().stdout;
        assert!(script.contains("occupancy") && script.contains("perfetto"), "{shell}");
    }
}
