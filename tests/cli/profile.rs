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

/// The load comes from a header, through a function of the toolkit and two calls.
const INLINED: &str = ".loc 1 7 1
    .loc 2 2 1, function_name $outer, inlined_at 1 7 1
    .loc 2 1 1, function_name $inner, inlined_at 2 2 1
    .loc 3 99 1, function_name $ldg, inlined_at 2 1 1";

#[test]
fn inlined_code_is_charged_to_its_own_line_with_its_callers_from_ptx_image_and_assembly() {
    let folder = Folder::new();
    let files = ".file 2 \"load.cuh\" .file 3 \"/opt/cuda/bin/../include/ldg.hpp\" .file 1";
    folder.edit("triple.ptx", ".loc 1 7 1", INLINED).edit("triple.ptx", ".file 1", files);
    folder.write("load.cuh", "return __ldg(p);\nreturn inner(p);\n");
    let job = folder.read("job.toml");
    let command = ["profile", "job.toml", "--config", "tiny"];
    for module in ["triple.ptx", "triple.hbin", "triple.hasm"] {
        if module != "triple.ptx" {
            folder.heddle(&["compile", "triple.ptx", "--out", module]).succeeds();
        }
        folder.write("job.toml", job.replace("triple.ptx", module));
        let json = folder.heddle(&[&command[..], &["--json"]].concat()).succeeds().json();
        let line = &json["launches"][0]["lines"][0];
        assert!(line["file"] == "load.cuh" && line["text"] == "return __ldg(p);", "{line}");
        let callers =
            items(&line["inlined"][0]["callers"]).map(|it| json!([it["file"], it["line"]]));
        assert_eq!(Value::from_iter(callers), json!([["load.cuh", 2], ["triple.cu", 7]]));
    }
    let text = folder.heddle(&command).succeeds().stdout;
    assert!(
        text.contains("\n  from load.cuh:2") && text.contains("\n    from triple.cu:7"),
        "{text}"
    );
}

#[test]
fn a_mangled_name_is_shown_demangled_and_stays_the_key_in_json() {
    const MANGLED: &str = "_Z6tripleILi3EEvPKjPjj";
    let folder = Folder::new();
    folder.edit("triple.ptx", ".entry triple", &format!(".entry {MANGLED}"));
    folder.edit("job.toml", "\"triple\"", &format!("\"{MANGLED}\""));
    for command in ["profile", "run"] {
        let command = [command, "job.toml", "--config", "tiny", "--json"];
        let text = folder.heddle(&command[..4]).succeeds().stdout;
        assert!(text.contains("triple<3>") && !text.contains(MANGLED), "{text}");
        let launch = folder.heddle(&command).succeeds().json()["launches"][0].take();
        assert!(launch["kernel"] == MANGLED && launch["demangled"] == "triple<3>");
    }
}

#[test]
fn a_profile_and_a_sweep_say_when_shared_memory_was_lent_to_the_l1() {
    let folder = Folder::new();
    let print = |line: &str| {
        let words = line.split(' ').chain(["job.toml", "--config", "tiny"]);
        folder.heddle(&Vec::from_iter(words)).succeeds()
    };
    let lending = "--set small_shared_bytes=8192";
    assert!(print(&format!("profile {lending}")).stdout.contains("shared memory lent 8.00 KiB"));
    assert!(!print("profile").stdout.contains("lent"));
    for command in ["profile", "run"] {
        assert_eq!(
            print(&format!("{command} {lending} --json")).json()["launches"][0]["lent_bytes"],
            8192
        );
    }

    let sweep = "sweep --vary l1_bytes=2048,4096 --out grid";
    let text = print(&format!("{sweep} {lending}")).stdout;
    assert!(text.contains("8,192") && text.contains("small_shared_bytes=0"), "{text}");
    assert!(folder.read("grid/results.csv").contains(",lent_bytes,"));
    assert!(folder.read("grid/plot.svg").contains("l1_bytes=4096, 8192 lent to the L1"));
    assert!(!print(sweep).stdout.contains("lent"));
}

/// How far apart two colours are, to an eye that sees red and green as one.
fn distance([a, b]: [&Value; 2]) -> f64 {
    let seen = |entry: &Value| {
        let colour = u32::from_str_radix(&entry["colour"].as_str().unwrap()[1..], 16).unwrap();
        let [_, red, green, blue] = colour.to_be_bytes().map(f64::from);
        (0.3 * red + 0.7 * green, blue)
    };
    let (a, b) = (seen(a), seen(b));
    (1.4 * (a.0 - b.0)).hypot(a.1 - b.1)
}

#[test]
fn the_legend_defines_each_state_in_a_colour_that_is_unlike_the_others() {
    let (folder, launch) = hostile_page();
    let page = folder.read("page.html");
    let data = page.split("type=\"application/json\">").nth(1).unwrap().split("</script>").next();
    let legend = serde_json::from_str::<Value>(data.unwrap()).unwrap()["legend"].take();
    for state in launch["stalls"].as_object().unwrap().keys() {
        assert!(items(&legend["states"]).any(|it| it["name"] == *state), "{state}");
    }
    for entries in ["states", "stages"].map(|it| legend[it].as_array().unwrap()) {
        for (place, entry) in entries.iter().enumerate() {
            assert!(entry["meaning"].as_str().unwrap().contains(' '));
            for other in &entries[..place] {
                assert!(distance([entry, other]) >= 60.0, "{entry} is too like {other}");
            }
        }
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
    ask("occupancy --block 32 --registers 64").fails(2, &["at most 63 registers"]);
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

#[test]
fn a_machine_without_counters_is_profiled_only_with_them_and_in_the_same_cycles() {
    let folder = Folder::new();
    let on_pico =
        |words: &[&str]| folder.heddle(&[words, &["job.toml", "--config", "pico"]].concat());
    on_pico(&["profile"]).fails(2, &["--set counters=true"]);
    let cycles =
        |words| on_pico(words).succeeds().json()["launches"][0]["cycles"].as_u64().unwrap();
    assert_eq!(cycles(&["profile", "--json", "--set=counters=true"]), cycles(&["run", "--json"]));
}
