//! Whole programs on the tensor unit, and threads with more than 63 registers.

use std::fs;

use heddle_figures::hold;
use heddle_tiers::full_test;
use indicatif::HumanCount;
use serde_json::Value;

use crate::support::{Folder, repository, words};

const GOLDEN: &[&str] = &["--config", "tensor", "--engine", "golden"];
const LOCKSTEP: &[&str] = &["--config", "tensor", "--lockstep"];

fn prints_what_it_did_on_the_card(name: &str, machines: &[&[&str]]) {
    let (folder, path) = (Folder::new(), repository(&format!("testbenches/silicon/tensor/{name}")));
    let (source, expected) = (format!("{path}.cu"), fs::read_to_string(path + ".stdout").unwrap());
    let mut program = vec!["exec", &source, "-Xcompiler", "-O2", "-o", "program"];
    for options in machines {
        let finished = folder.heddle(&[&program, *options].concat()).fails(0, &[]);
        assert_eq!(finished.stdout, expected, "{name} {options:?}: {}", finished.stderr);
        program = vec!["exec", "program"];
    }
}

#[test]
fn every_form_of_mma_gives_the_cards_bits() {
    prints_what_it_did_on_the_card("shapes", &[GOLDEN, LOCKSTEP]);
}

#[test]
fn every_form_of_wmma_gives_the_cards_fragments_and_bits() {
    prints_what_it_did_on_the_card("fragments", &[GOLDEN, LOCKSTEP]);
}

#[test]
fn a_million_dot_products_of_each_type_match_the_card_on_the_golden_model() {
    prints_what_it_did_on_the_card("million", &[GOLDEN]);
}

#[full_test]
fn a_million_dot_products_of_each_type_match_the_card_on_the_rtl() {
    prints_what_it_did_on_the_card("million", &[&["--config", "tensor"]]);
}

fn cycles(json: &Value, launch: usize) -> u64 {
    json["launches"][launch]["counters"]["cycles"].as_u64().unwrap()
}

#[full_test]
fn wmma_is_four_times_as_fast_as_fmas_and_slow_with_63_registers() {
    let (folder, example) = (Folder::new(), repository("examples/programs/tensor_product.cu"));
    let run = ["exec", &example, "--config", "tensor", "--json"];
    let wide = folder.heddle(&run).fails(0, &[]).json();
    let narrow = folder.heddle(&[&run[..], &["--set", "register_bits=6"]].concat());
    let (fmas, wmma) = (cycles(&wide, 0), cycles(&wide, 1));
    assert!(fmas >= 4 * wmma, "{fmas} and {wmma}");
    let spilling = cycles(&narrow.fails(0, &[]).json(), 1);
    for (row, figure) in [("FMAs", fmas), ("`wmma`", wmma), ("63 registers", spilling)] {
        hold("docs/tensor.md", &format!("{row} | {{}} |"), &[HumanCount(figure).to_string()]);
    }
}

#[test]
fn a_profile_has_the_units_use_and_its_own_ceiling() {
    let job = repository("testbenches/silicon/matrix/peak_mma/job.toml");
    let json =
        Folder::new().heddle(&["profile", &job, "--config", "tensor", "--json"]).succeeds().json();
    let profile = &json["launches"][0];
    assert_eq!(profile["bottleneck"]["cause"], "tensor");
    assert_eq!(profile["roofline"]["peak_tensor_flop_per_cycle"], 1024.0);
    assert_eq!(profile["roofline"]["flop"], 4096 * 2 * 16 * 8 * 16);
    assert!(profile["units"]["tensor"].as_f64() > Some(0.75), "{profile}");
}

#[test]
fn an_image_with_more_than_63_registers_runs_only_where_they_have_names() {
    let folder = Folder::new();
    let assembly = ".kernel k \n .param out, ptr \n mov r63, 5 \n iadd r254, r63, 2 \n imad r127, r254, r63, r254
                    mov r191, c[out] \n st.global [r191], r127 \n ld.global r0, [r191] \n exit";
    folder.write("k.hasm", assembly);
    folder.heddle(&["asm", "k.hasm", "-o", "k.hbin"]).succeeds();
    let listing = folder.heddle(&["disasm", "k.hbin"]).succeeds().stdout;
    assert!(listing.contains("imad r127, r254, r63, r254"), "{listing}");
    words(&[1], [42]).write(&folder.path("out.npy")).unwrap();
    let job =
        "module = 'k.hbin' \n [buffers] \n out = { type = 'u32', count = 1, expect = 'out.npy' }
               [[launch]] \n kernel = 'k' \n grid = 1 \n block = 1 \n args = ['out']";
    folder.write("job.toml", job);
    let run = ["run", "job.toml", "--config", "tiny", "--lockstep"];
    folder.heddle(&run).fails(2, &["255 registers", "register_bits"]);
    folder.heddle(&[&run[..], &["--set", "register_bits=8"]].concat()).succeeds();
}

#[test]
fn a_machine_without_the_unit_says_how_to_get_its_modules() {
    for command in [&["bench", "tensor_unit"][..], &["synth", "--module", "dot_product"]] {
        let command = [command, &["--config", "tiny"]].concat();
        Folder::new().heddle(&command).fails(2, &["no tensor unit", "tiny-tensor"]);
    }
}

#[full_test]
fn an_exported_lane_replaces_itself_and_a_fault_in_it_is_found() {
    let (folder, machine) = (Folder::new(), ["--config", "tiny-tensor"]);
    let export = ["export", "--module", "dot_product", "--out", "v"];
    folder.heddle(&[&export[..], &machine].concat()).succeeds();
    let job = repository("testbenches/silicon/matrix/mma_integer/job.toml");
    let mine = [&machine[..], &["--replace", "dot_product=v/heddle_dot_product.v"]].concat();
    folder.heddle(&[&["run", &job, "--lockstep"], &mine[..]].concat()).fails(0, &[]);

    let verilog = folder.read("v/heddle_dot_product.v");
    assert!(verilog.contains(">> "), "{verilog}");
    folder.write("v/heddle_dot_product.v", verilog.replacen(">> ", "<< ", 1));
    folder.heddle(&[&["bench", "tensor_unit"], &mine[..]].concat()).fails(1, &["of `mma"]);
}
