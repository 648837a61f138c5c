//! The exported Verilog suits other people's tools, and fits the board.

use heddle_isa::Config;
use heddle_synth::{Area, compile_in_icarus, ecp5_area, lint};
use heddle_tiers::full_test;

use crate::support::design;

/// The tools take gigabytes for `m2070`, so a small chip of several SMs and slices stands in for it.
fn check_machines(check: fn(&heddle_hdl::Design) -> Result<(), heddle_synth::Error>) {
    let chip =
        "base = 'tiny' \n sms = 3 \n l2_slices = 3 \n l2_bytes = 3072 \n data_share_bytes = 512";
    for text in ["base = 'tiny'", "base = 'ulx3s'", "base = 'fermi'", chip] {
        let design = design(&Config::from_toml(text).unwrap());
        check(&design).unwrap_or_else(|error| panic!("{text}: {error}"));
    }
}

#[test]
fn the_presets_of_one_sm_and_a_small_chip_are_clean_under_verilators_lint() {
    check_machines(lint);
}

#[test]
fn the_presets_of_one_sm_and_a_small_chip_compile_in_icarus() {
    check_machines(compile_in_icarus);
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

/// Yosys also refuses a latch.
fn area(design: &heddle_hdl::Design) -> Area {
    let area = ecp5_area(design).unwrap_or_else(|error| panic!("{error}"));
    println!("{area:#?}");
    area
}

/// A 16 x 4 RAM takes the place of six look-up tables.
fn look_up_tables(area: &Area) -> u64 {
    area.lut4 + 6 * area.lut_ram
}

#[test]
fn the_register_file_of_ulx3s_is_small_with_no_latch_and_its_banks_in_block_ram() {
    let area = area(&design(&Config::ulx3s()).extract("register_file").unwrap());
    assert!(look_up_tables(&area) <= 6000 && area.bram <= 32, "{area:#?}");
    assert_eq!(in_block_ram(&area, &["register_file.", "bank"]), 4, "{area:#?}");
}

#[full_test]
fn ulx3s_fits_its_budget_with_no_latch_and_its_arrays_in_block_ram() {
    let area = area(&design(&Config::ulx3s()));
    // This is 85% of an ECP5-85F.
    assert!(look_up_tables(&area) <= 71_094 && area.bram <= 110, "{area:#?}");
    assert_eq!(in_block_ram(&area, &["register_file.", "bank"]), 4, "{area:#?}");
    assert_eq!(in_block_ram(&area, &[".l1.", "data"]), 1, "{area:#?}");
    assert!(in_block_ram(&area, &["instruction", "data"]) >= 1, "{area:#?}");
    assert!(in_block_ram(&area, &["constant", "data"]) >= 1, "{area:#?}");
}
