//! The exported Verilog suits other people's tools, and fits the board.

use heddle_isa::Config;
use heddle_synth::{Area, compile_in_icarus, ecp5_area, lint};
use heddle_testbenches::full;

use crate::support::design;

/// The tools take gigabytes for `m2070`, so a small chip of several SMs and slices stands in for it.
fn check_every_preset(check: fn(&heddle_hdl::Design) -> Result<(), heddle_synth::Error>) {
    let chip =
        "base = 'tiny' \n sms = 3 \n l2_slices = 3 \n l2_bytes = 3072 \n data_share_bytes = 512";
    for text in ["base = 'tiny'", "base = 'ulx3s'", "base = 'fermi'", chip] {
        let design = design(&Config::from_toml(text).unwrap());
        check(&design).unwrap_or_else(|error| panic!("{text}: {error}"));
    }
}

#[test]
fn every_preset_is_clean_under_verilators_lint() {
    check_every_preset(lint);
}

#[test]
fn every_preset_compiles_in_icarus() {
    check_every_preset(compile_in_icarus);
}

#[test]
fn only_unused_bits_are_waived() {
    for file in design(&Config::tiny()).verilog(&heddle_hdl::VerilogOptions::default()) {
        for waiver in file.text.lines().filter(|line| line.contains("lint_off")) {
            assert!(waiver.contains("lint_off UNUSEDSIGNAL "), "{}: {waiver}", file.name);
        }
    }
}

/// How many memories in block RAM have all these parts in their names.
fn in_block_ram(area: &Area, parts: &[&str]) -> usize {
    area.in_block_ram.iter().filter(|name| parts.iter().all(|part| name.contains(part))).count()
}

/// The whole GPU with `HEDDLE_FULL`, else its register file.
#[test]
fn ulx3s_fits_its_budget_with_no_latch_and_its_arrays_in_block_ram() {
    let gpu = design(&Config::ulx3s());
    let design = if full() { gpu } else { gpu.extract("register_file").unwrap() };
    let area = ecp5_area(&design).unwrap_or_else(|error| panic!("{error}"));
    println!("{area:#?}");
    // 85% of an ECP5-85F, where a 16 x 4 RAM takes the place of six look-up tables.
    assert!(area.lut4 + 6 * area.lut_ram <= 71_094 && area.bram <= 110, "{area:#?}");
    assert_eq!(in_block_ram(&area, &["register_file.", "bank"]), 4, "{area:#?}");
    if full() {
        assert_eq!(in_block_ram(&area, &[".l1.", "data"]), 1, "{area:#?}");
        assert!(in_block_ram(&area, &["instruction", "data"]) >= 1, "{area:#?}");
        assert!(in_block_ram(&area, &["constant", "data"]) >= 1, "{area:#?}");
    }
}
