//! What each unit may take of an ECP5. A whole route takes half an hour, so these fail first.
//!
//! A budget is about a twentieth above what the unit took when the board last met its clock. Before you
//! raise one, build the bitstream.

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_synth::{Sources, Target, in_temporary_folder, synthesize};
use heddle_tiers::{full_test, sized_test};

/// A module, its look-up tables with those of its small RAMs, and its longest path in nanoseconds.
type Budget = (&'static str, u64, f64);

/// The units of `ulx3s` that every lane or warp multiplies, which are also quick to map.
const SMALL: &[Budget] = &[
    ("fma32", 0, 0.0),
    ("integer_lane", 0, 0.0),
    ("issue", 0, 0.0),
    ("route", 0, 0.0),
    ("atomic_unit", 0, 0.0),
];
const LARGE: &[Budget] = &[
    ("fetch", 0, 0.0),
    ("divergence_unit", 0, 0.0),
    ("arithmetic_collector", 0, 0.0),
    ("memory_collector", 0, 0.0),
    ("register_file", 0, 0.0),
    ("narrow_lanes", 0, 0.0),
    ("load_write_back", 0, 0.0),
    ("load_store_unit", 0, 0.0),
    ("barrier_unit", 0, 0.0),
    ("block_slots", 0, 0.0),
    ("slice", 0, 0.0),
    ("axi_master", 0, 0.0),
    ("counters", 0, 0.0),
    ("control_registers", 0, 0.0),
];

/// What a design takes, if that is past its budget.
fn excess(design: &Design, (name, most_luts, most_ns): Budget) -> Option<String> {
    let mut sources = Sources::of(design);
    sources.units.clear();
    let map = |folder: &_| synthesize(&sources, Target::Ecp5, folder, &mut |_| {});
    let mapped = in_temporary_folder(map).unwrap();
    let luts = Target::Ecp5.luts_with_ram(&mapped.cells);
    let ns = f64::from(mapped.logic_ps.unwrap()) / 1000.0;
    (luts > most_luts || ns > most_ns).then(|| {
        format!("{name} takes {luts} LUTs and {ns:.1} ns; its budget is {most_luts} and {most_ns}")
    })
}

#[sized_test(for_the_small_units = SMALL, for_every_unit = &[SMALL, LARGE].concat())]
fn ulx3s_is_within_its_budgets_of_area_and_depth(budgets: &[Budget]) {
    let gpu = heddle_rtl::gpu(&Config::ulx3s()).unwrap();
    let check = |&budget: &Budget| excess(&gpu.extract(budget.0).unwrap(), budget);
    let excesses = Vec::from_iter(budgets.iter().filter_map(check));
    assert!(excesses.is_empty(), "{excesses:#?}");
}

#[full_test]
fn pico_takes_at_most_15000_look_up_tables() {
    let gpu = heddle_rtl::gpu(&Config::pico()).unwrap();
    assert_eq!(excess(&gpu, ("pico", 15_000, 16.0)), None);
}

#[test]
fn a_unit_past_either_budget_is_reported() {
    let scheduler = heddle_rtl::gpu(&Config::pico()).unwrap().extract("warp_scheduler").unwrap();
    let reports = [(1000, 20.0), (5, 20.0), (1000, 0.1)]
        .map(|(luts, ns)| excess(&scheduler, ("warp_scheduler", luts, ns)).is_some());
    assert_eq!(reports, [false, true, true]);
}
