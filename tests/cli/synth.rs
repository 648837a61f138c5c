//! `heddle synth`.

use heddle_figures::{grouped, hold};
use heddle_tiers::{full_test, sized_test};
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

/// A NAND gate, an inverter and a buffer that each take 0.1 ns, and a flip-flop.
fn small_library() -> String {
    let timing = |pin: &str| {
        let tables = ["cell_rise", "cell_fall", "rise_transition", "fall_transition"]
            .map(|table| format!("{table} (grid) {{ values (\"0.1, 0.1\", \"0.1, 0.1\"); }}\n"));
        format!("timing () {{ related_pin : \"{pin}\";\n{} }}\n", tables.concat())
    };
    let gate = |name: &str, area: u32, inputs: &[&str], function: &str| {
        let pin =
            |pin: &&str| format!("pin ({pin}) {{ direction : input; capacitance : 0.01; }}\n");
        let (pins, arcs): (String, String) = inputs.iter().map(|it| (pin(it), timing(it))).unzip();
        format!(
            "cell ({name}) {{ area : {area};\n{pins}\
             pin (Y) {{ direction : output; function : \"{function}\";\n{arcs} }} }}\n"
        )
    };
    let gates = [
        gate("NAND", 3, &["A", "B"], "!(A B)"),
        gate("NOT", 2, &["A"], "!A"),
        gate("BUF", 4, &["A"], "A"),
    ];
    format!(
        "library (small) {{ time_unit : \"1ns\"; capacitive_load_unit (1, pf);
         lu_table_template (grid) {{
           variable_1 : input_net_transition; variable_2 : total_output_net_capacitance;
           index_1 (\"0.01, 1\"); index_2 (\"0.01, 1\"); }}
         {}cell (FLOP) {{ area : 10; ff (S, N) {{ next_state : \"D\"; clocked_on : \"C\"; }}
           pin (C) {{ direction : input; }} pin (D) {{ direction : input; }}
           pin (Q) {{ direction : output; function : \"S\"; }} }} }}\n",
        gates.concat()
    )
}

#[test]
fn a_librarys_area_is_the_sum_of_its_cells_and_memories_stay_whole() {
    let folder = Folder::new();
    folder.write("my cells.lib", small_library()).write("bad.lib", "no library");
    let map =
        |library| synth(&folder, &["--module", "predicate_file", "--liberty", library, "--json"]);
    let json = map("my cells.lib").succeeds().json();
    let areas = [("NAND", 3), ("NOT", 2), ("BUF", 4), ("FLOP", 10)];
    let area: u64 =
        areas.iter().map(|(it, area)| json["cells"][it].as_u64().unwrap_or(0) * area).sum();
    assert!(area > 100 && json["area"] == area as f64, "{json:#}");
    assert!(count(&json["memory_bits"]) >= 8 * 32, "{json:#}");
    let gates_deep = json["delay_ns"].as_f64().unwrap() * 10.0;
    assert!(gates_deep >= 2.0 && (gates_deep - gates_deep.round()).abs() < 0.01, "{json:#}");

    map("absent.lib").fails(2, &["absent.lib"]);
    map("bad.lib").fails(2, &["yosys"]);
}

#[full_test]
fn the_fma_takes_what_the_manual_says_in_a_real_library() {
    const LIBRARY: &str = "/usr/share/qflow/tech/osu018/osu018_stdcells.lib";
    let options = ["--module", "fma32", "--liberty", LIBRARY, "--json"];
    let json = synth(&Folder::new(), &options).succeeds().json();
    let [area, delay] = ["area", "delay_ns"].map(|key| json[key].as_f64().unwrap());
    let figures = [grouped(area as u64), format!("{delay:.1}")];
    hold("docs/synthesis.md", "the FMA takes {} square micrometres and {} ns", &figures);
}

#[test]
fn what_cannot_be_synthesized_is_refused_at_once() {
    let folder = Folder::new();
    synth(&folder, &["--route", "--target", "xilinx7"]).fails(2, &["needs the target `ecp5`"]);
    synth(&folder, &["--route", "--mhz", "nan"]).fails(2, &["a number from 1 to 1000"]);
    synth(&folder, &["--module", "fma3"]).fails(2, &["unknown module `fma3`"]);
    synth(&folder, &["--board", "basys3", "--module", "fma32"]).fails(2, &["cannot be used with"]);

    let mut command = folder.command(&["synth", "--config", "tiny"]);
    command.env("PATH", folder.path("")).env("XDG_CACHE_HOME", folder.path("cache"));
    Finished::of(&mut command).fails(2, &["yosys is needed", "heddle install-tools yosys"]);
}
