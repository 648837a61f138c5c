//! The exported Verilog suits other people's tools, and fits the board.

use heddle_isa::Config;
use heddle_synth::{Area, Replacement, compile_in_icarus, ecp5_area, lint, replace};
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

/// Each module's file is taken from the export of the whole GPU, and put alone in a folder.
fn check_own_replacements(config: &Config, wanted: impl Fn(&str) -> bool) {
    let gpu = design(config);
    let modules = gpu.modules().into_iter().map(|module| module.name);
    let files = modules.zip(gpu.verilog(&Default::default())).filter(|(name, _)| wanted(name));
    let replaced = files.map(|(name, file)| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(file.name);
        std::fs::write(&path, file.text).unwrap();
        replace(&gpu, &[Replacement::new(&name, path)])
            .unwrap_or_else(|why| panic!("{name}: {why}"))
    });
    assert!(replaced.count() >= 2);
}

#[test]
fn the_l1_and_a_second_size_of_cache_from_a_whole_export_are_their_own_replacements() {
    check_own_replacements(&Config::tiny(), |it| ["l1_cache", "read_only_cache_1"].contains(&it));
}

#[full_test]
fn every_module_of_a_whole_export_is_its_own_replacement() {
    check_own_replacements(&Config::tiny(), |_| true);
}

/// A replacement finds the modules that it lacks in the export of the module that it replaces.
#[test]
fn a_modules_export_has_the_files_that_the_whole_export_has_for_it() {
    let gpu = design(&Config::tiny());
    let whole = gpu.verilog(&Default::default());
    for (module, file) in gpu.modules().iter().zip(&whole).skip(1) {
        let alone = gpu.extract(&module.name).unwrap().verilog(&Default::default());
        let declaration = |name: &str| format!("module {}", name.trim_end_matches(".v"));
        let top = alone[0].text.replace(&declaration(&alone[0].name), &declaration(&file.name));
        assert!(top == file.text, "{}", module.name);
        for inner in &alone[1..] {
            assert!(whole.contains(inner), "{} of {}", inner.name, module.name);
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
