//! What each unit may take of an ECP5. A whole route takes half an hour, so these fail first.
//!
//! A budget is a twentieth more area and a tenth more depth than the unit took when the board last met
//! its clock. Before you raise one, build the bitstream.

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_synth::{Sources, Target, in_temporary_folder, synthesize};
use heddle_tiers::{full_test, sized_test};

/// A module, its look-up tables with those of its small RAMs, and its longest path in nanoseconds.
type Budget = (&'static str, u64, f64);

/// The units of `ulx3s` that every lane or warp multiplies, which are also quick to map.
const SMALL: &[Budget] = &[
    ("fma32", 1220, 5.2),
    ("integer_lane", 900, 5.0),
    ("issue", 750, 7.0),
    ("route", 1490, 3.8),
    ("atomic_unit", 2270, 5.4),
];
const LARGE: &[Budget] = &[
    ("fetch", 1470, 6.3),
    ("divergence_unit", 2340, 4.6),
    ("arithmetic_collector", 1210, 4.5),
    ("memory_collector", 1310, 5.2),
    ("register_file", 4320, 3.2),
    ("narrow_lanes", 5120, 6.0),
    ("load_write_back", 850, 5.5),
    ("load_store_unit", 15920, 6.4),
    ("barrier_unit", 670, 5.8),
    ("block_slots", 180, 2.7),
    ("slice", 7870, 5.4),
    ("axi_master", 310, 3.7),
    ("counters", 1050, 7.4),
    ("control_registers", 310, 2.9),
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
