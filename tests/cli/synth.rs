//! `heddle synth`.

use heddle_figures::{grouped, hold};
use heddle_tiers::sized_test;
use serde_json::Value;

use crate::support::{Finished, Folder};

fn synth(folder: &Folder, options: &[&str]) -> Finished {
    folder.heddle(&[&["synth", "--config", "tiny"], options].concat())
}

fn count(json: &Value) -> u64 {
    json.as_u64().unwrap()
}

#[sized_test(of_area = false, of_area_and_clock_rate_as_the_manual_says = true)]
fn the_fma_is_within_its_budget(routes: bool) {
    let options = ["--module", "fma32", "--json", "--route", "--mhz", "60"];
    let json = synth(&Folder::new(), &options[..if routes { 6 } else { 3 }]).succeeds().json();
    assert!((500..=2500).contains(&count(&json["lut4"])), "{json:#}");
    assert_eq!((count(&json["dsp"]), count(&json["bram"])), (4, 0));
    assert_eq!(
        json["fmax_mhz"].as_f64().map(|mhz| mhz >= 60.0),
        routes.then_some(true),
        "{json:#}"
    );
    if let Some(mhz) = json["fmax_mhz"].as_f64() {
        let [luts, ff, dsp] = ["lut4", "ff", "dsp"].map(|key| grouped(count(&json[key])));
        hold(
            "docs/synthesis.md",
            "| {} | {} | {} | 6 | {} |",
            &[luts, ff, dsp, format!("{mhz:.0}")],
        );
    }
}

#[test]
fn a_routed_modules_critical_path_is_in_the_rtls_names() {
    let folder = Folder::new();
    let options = ["--module", "warp_scheduler", "--route", "--out", "work", "--json"];
    let json = synth(&folder, &options).succeeds().json();
    assert!(count(&json["usage"]["lut4"]["used"]) >= count(&json["lut4"]));
    assert!(json["fmax_mhz"].as_f64().unwrap() > 50.0 && json["meets_timing"] == true);
    let verilog = folder.read("work/heddle_warp_scheduler.v");
    let path = json["critical_path"].as_array().unwrap();
    assert!(path.len() >= 2, "{json:#}");
    for step in path {
        let name = step["name"].as_str().unwrap();
        assert!(verilog.contains(name.split(['[', '.']).next().unwrap()), "{name}");
    }
}

#[test]
fn area_is_broken_down_by_unit() {
    let options = ["--module", "issue", "--target", "generic"];
    let text = synth(&Folder::new(), &options).succeeds().stdout;
    for part in ["gates", "\nissue ", "\n  warp_scheduler ", "\ntotal"] {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}

#[test]
fn what_cannot_be_synthesized_is_refused_at_once() {
    let folder = Folder::new();
    synth(&folder, &["--route", "--target", "xilinx7"]).fails(2, &["needs the target `ecp5`"]);
    synth(&folder, &["--route", "--mhz", "nan"]).fails(2, &["a number from 1 to 1000"]);
    synth(&folder, &["--module", "fma3"]).fails(2, &["unknown module `fma3`"]);

    let mut command = folder.command(&["synth", "--config", "tiny"]);
    command.env("PATH", folder.path("")).env("XDG_CACHE_HOME", folder.path("cache"));
    Finished::of(&mut command).fails(2, &["yosys is needed", "heddle install-tools yosys"]);
}
