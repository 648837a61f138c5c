//! The RTL passes the directed tests, each of which can fail, and mutants get the right verdicts.

use std::sync::LazyLock;

use heddle_hdl::{Change, Design};
use heddle_isa::Config;
use heddle_verif::mutate::{Suite, Verdict};

static DESIGN: LazyLock<Design> = LazyLock::new(|| heddle_rtl::gpu(&Config::tiny()).unwrap());
static SUITE: LazyLock<Suite> = LazyLock::new(|| {
    Suite::new(&DESIGN, &Config::tiny()).unwrap_or_else(|error| panic!("{error}"))
});

fn stuck_at_zero(module: &str, signal: &str, bit: usize) -> Design {
    DESIGN.plant(module, signal, Change::Stuck { bit, value: false }).unwrap()
}

#[test]
fn faults_that_random_kernels_miss_are_killed_by_the_test_made_for_them() {
    for (module, signal, bit, complaint) in [
        ("gpu", "s_axil_bresp", 1, "control_port: the responses to writes"),
        ("axi_master", "bus_error", 0, "bus_error: the launch's end"),
        ("control_registers", "grid_x", 30, "huge_grids: the launch's end"),
        ("control_registers", "local_bytes", 15, ": the "),
        ("counters", "l1_misses", 1, "`l1_hits + l1_misses + l1_merges` is"),
        ("counters", "register_conflicts", 2, "`register_conflicts` is"),
        ("control_registers", "code_address", 24, ""),
        ("axi_master", "written_line_1", 15, ""),
        ("barrier_unit", "block2_begun", 15, ""),
        ("leader", "so_far_value", 19, ""),
        ("route", "surroundings_clock_high", 7, "clock_and_sm: `clock_high` is"),
        ("sm", "fault_address", 27, "bad_address: the launch's end"),
        ("partition", "inspected_pc", 18, "residents: the launch's end"),
    ] {
        let verdict = SUITE.judge(&stuck_at_zero(module, signal, bit)).unwrap();
        let Verdict::Killed { test, message, .. } = verdict else {
            panic!("{signal}: {verdict:?}")
        };
        assert!(format!("{test}: {message}").contains(complaint), "{signal}: {test}: {message}");
    }
}

#[test]
fn a_mutant_that_never_ends_a_launch_is_killed_by_the_cycle_limit() {
    let verdict = SUITE.judge(&stuck_at_zero("barrier_unit", "retired", 0)).unwrap();
    assert!(matches!(verdict, Verdict::Killed { hung: true, .. }), "{verdict:?}");
}

/// A busy computer may run out of time, which is no kill either.
#[test]
fn a_mutant_that_is_only_slower_is_not_killed() {
    let without_prefetch = stuck_at_zero("read_only_cache", "try_ahead", 0);
    let verdict = SUITE.judge(&without_prefetch).unwrap();
    assert!(matches!(verdict, Verdict::Timing | Verdict::OutOfTime), "{verdict:?}");
}

#[test]
fn a_design_that_is_already_broken_is_refused() {
    let broken = stuck_at_zero("control_registers", "code_address", 24);
    let error = Suite::new(&broken, &Config::tiny()).err().unwrap().to_string();
    assert!(error.starts_with("the design fails with no fault planted: random_kernel"), "{error}");
}
