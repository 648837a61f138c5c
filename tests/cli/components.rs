//! `heddle modules`, `heddle bench`, and the export of one component.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::Folder;

const COMPONENTS: [&str; 7] =
    ["warp_scheduler", "register_file", "fma32", "crossbar", "l1_cache", "sm", "gpu"];

fn tiny<'a>(command: &[&'a str]) -> Vec<&'a str> {
    [command, &["--config", "tiny"]].concat()
}

#[test]
fn modules_lists_each_component_with_the_ports_that_it_exports() {
    let folder = Folder::new();
    let json = folder.heddle(&tiny(&["modules", "--json"])).succeeds().json();
    let modules = json["modules"].as_array().unwrap();
    assert_eq!(Vec::from_iter(modules.iter().map(|module| &module["name"])), COMPONENTS);
    let [scheduler, _, fma, crossbar, ..] = &modules[..] else { unreachable!() };
    let parameters = json!({ "partitions": 1, "warps": 8, "scheduler": "greedy-then-oldest" });
    assert_eq!((&scheduler["parameters"], &fma["latency"]), (&parameters, &json!(6)));
    assert_eq!(
        crossbar["other_sizes"][1]["instances"],
        json!(["sm0.load_store_unit.shared_crossbar"])
    );

    for module in modules {
        let name = module["name"].as_str().unwrap();
        folder.heddle(&tiny(&["export", "--module", name, "--out", "v"])).succeeds();
        let text = folder.read(&format!("v/heddle_{name}.v"));
        let port = |line: &str| -> Value {
            let words = Vec::from_iter(line.trim_end_matches(',').split_whitespace());
            let top = words[2].strip_prefix('[').map_or("0", |it| it.trim_end_matches(":0]"));
            let width = top.parse::<u64>().unwrap() + 1;
            json!({ "name": words.last(), "direction": words[0], "width": width })
        };
        let lines = text
            .split_once(&format!("module heddle_{name} (\n"))
            .unwrap()
            .1
            .lines()
            .take_while(|&line| line != ");");
        let lines = lines.map(|line| line.split("//").next().unwrap().trim());
        let mut written = Vec::from_iter(lines.filter(|line| !line.is_empty()).map(port));
        let mut listed = module["ports"].as_array().unwrap().clone();
        [&mut written, &mut listed].into_iter().for_each(|it| it.sort_by_key(Value::to_string));
        assert_eq!(listed, written, "{name}");
    }

    let text = folder.heddle(&["modules", "warp_scheduler", "--set", "warps=12"]).succeeds().stdout;
    assert!(text.contains("warps=12") && text.contains("grant    output         6"), "{text}");
    folder.heddle(&["modules", "l1cache"]).fails(2, &["did you mean `l1_cache`?"]);
}

#[test]
fn exports_with_different_prefixes_share_no_module() {
    let folder = Folder::new();
    let mut names = HashSet::new();
    for prefix in ["left_", "right_", ""] {
        let command = ["export", "--module", "sm", "--out", "v", "--prefix", prefix, "--json"];
        let json = folder.heddle(&tiny(&command)).succeeds().json();
        assert_eq!(json["top"], format!("{prefix}sm"));
        for file in folder.read("v/files.f").lines() {
            assert!(names.insert(file.to_owned()), "{file}");
            let text = folder.read(&format!("v/{file}"));
            let mut code = text.lines().filter_map(|line| line.split("//").next());
            assert!(!code.any(|line| line.contains("heddle_")), "{file}");
        }
    }
    for prefix in ["9lives", "a b", "../up", "é"] {
        folder
            .heddle(&["export", "--out", "w", "--prefix", prefix])
            .fails(2, &["cannot be a prefix"]);
    }
    assert!(!folder.path("w").exists());
}

#[test]
fn a_stub_is_overwritten_only_until_it_is_filled_in() {
    let folder = Folder::new();
    let export = tiny(&["export", "--module", "crossbar_1", "--out", "v"]);
    let stub = [&export[..], &["--stub"]].concat();
    for command in [&stub, &export, &stub, &stub] {
        folder.heddle(command).succeeds();
    }
    assert_eq!(folder.read("v/files.f"), "heddle_crossbar_1.v\n");

    folder.edit("v/heddle_crossbar_1.v", "endmodule", "assign granted = 0;\nendmodule");
    for command in [&stub, &export] {
        folder.heddle(command).fails(2, &["would be lost"]);
    }
    assert!(folder.read("v/heddle_crossbar_1.v").contains("assign granted"));
    folder.heddle(&["export", "--out", "v", "--stub"]).fails(2, &["--module"]);
}

#[test]
fn every_component_passes_its_bench_and_leaves_a_waveform() {
    let folder = Folder::new();
    for name in COMPONENTS.into_iter().chain(["crossbar_2"]) {
        let options =
            ["--cycles", "300", "--seed", "3", "--wave", "a b/w.vcd", "--wave-cycles", "..50"];
        let command = tiny(&[&["bench", name, "--json"], &options[..]].concat());
        let json = folder.heddle(&command).succeeds().json();
        assert!(json["cycles"].as_u64() >= Some(300), "{json}");
        assert_eq!(json["kernels"].is_null(), !matches!(name, "sm" | "gpu"), "{json}");
        let wave = folder.read("a b/w.vcd");
        assert!(wave.contains("\n#495\n"), "{name}");
        assert_eq!(wave.contains("m_axi_araddr"), name == "gpu");
    }
}

#[test]
fn a_benchs_seed_decides_its_stimulus() {
    let folder = Folder::new();
    let [first, again, other] = ["1", "1", "2"].map(|seed| {
        let command = ["bench", "fma32", "--cycles", "50", "--seed", seed, "--wave", "w.vcd"];
        folder.heddle(&tiny(&command)).succeeds();
        folder.read("w.vcd")
    });
    assert!(first == again && first != other);
    folder.heddle(&tiny(&["bench", "fetch"])).fails(2, &["unknown component", "crossbar_2"]);
    folder.heddle(&tiny(&["bench", "fma32", "--wave", "."])).fails(2, &["cannot write"]);
}
