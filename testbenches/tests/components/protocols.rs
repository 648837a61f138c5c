//! Heddle's own units keep the rules that a replacement is held to, and each kind of rule can fail.

use heddle_hdl::{Change, Design};
use heddle_isa::Config;
use heddle_tiers::sized_test;
use heddle_verif::fuzz::Rig;
use heddle_verif::generate::random_config;

use crate::pages::units::{boxes, with_every_box};

/// The first failure among some seeds, with a monitor at each box.
fn first_failure(gpu: &Design, config: &Config, seeds: u64) -> Option<String> {
    let monitored = heddle_rtl::monitored(gpu, gpu, &boxes()).unwrap();
    let mut rig = Rig::new(&monitored, config).unwrap();
    (0..seeds).find_map(|seed| rig.run_seed(seed).err()).map(|failure| failure.to_string())
}

#[sized_test(on_2_random_machines = 2, on_20_random_machines = 20)]
fn every_unit_keeps_its_own_rules(machines: u64) {
    for config in (0..machines).map(random_config).chain([with_every_box(), Config::pico()]) {
        assert_eq!(
            first_failure(&heddle_rtl::gpu(&config).unwrap(), &config, 12),
            None,
            "{config:?}"
        );
    }
}

#[test]
fn each_kind_of_rule_catches_a_fault() {
    let config = with_every_box();
    let gpu = heddle_rtl::gpu(&config).unwrap();
    for (module, signal, value, rule) in [
        ("grid_walker", "block_valid", true, "block_valid_is_low_after_reset"),
        ("l1_cache", "memory_ready", true, "memory_stays_until_it_is_taken"),
        ("custom_lane", "operands_valid", true, "result_was_asked_for"),
        ("custom_lane", "operands_valid", false, "result_comes_for_all_that_was_taken"),
    ] {
        let broken = gpu.plant(module, signal, Change::Stuck { bit: 0, value }).unwrap();
        let failure = first_failure(&broken, &config, 12).unwrap_or_default();
        assert!(
            failure.contains(rule) && failure.contains(".protocol"),
            "{module}.{signal}: {failure}"
        );
    }
}
