//! Ports, probes, assertions, covers, reset and random starts.

use heddle_hdl::prelude::*;
use heddle_hdl::{Options, Simulator};

use crate::Bench;

/// Two counters, of which the second may not reach 3.
pub fn counters() -> Design {
    let counter = |m: &Module, name, step: Bit, limit: u64| {
        let m = m.child("counter", name);
        let count = m.register("count", 4, 0);
        count.load_when(m.input("step", step), count.value() + 1);
        m.assert("below_limit", count.value().ne(limit));
        m.cover("reached_two", count.value().eq(2));
        m.wire("doubled", count.value() << 1);
        m.delay("unused", count.value());
        m.output("count", count.value())
    };
    let design = elaborate("top", |m| {
        let steps = m.input("step", [Bits::zero(1); 2]);
        m.output("count", [counter(m, "first", steps[0], 15), counter(m, "second", steps[1], 3)]);
    });
    design.unwrap()
}

#[test]
fn failed_assertion_names_its_instance_cycle_and_line() {
    let mut bench = Bench::new(&counters());
    bench.set("step_1", true);
    (0..3).for_each(|_| bench.step());
    let failure = bench.0.step().unwrap_err();
    assert_eq!((&*failure.path, &*failure.name, failure.cycle), ("top.second", "below_limit", 3));
    let line = include_str!("simulator.rs").lines().nth(failure.line.line() as usize - 1);
    assert!(line.unwrap().contains("m.assert(\"below_limit\""));
    bench.step();
    assert_eq!(bench.get("count_1"), 5);
}

#[test]
fn reset_hides_checks_and_restarts_the_count_of_cycles() {
    let mut bench = Bench::with(&counters(), Options { covers: true, ..Options::default() });
    let hits = |bench: &Bench| {
        bench.0.covers().into_iter().map(|it| (it.path, it.hit)).collect::<Vec<_>>()
    };
    bench.set("step_1", true);
    for (cycles, hit) in [(2, false), (3, true), (0, true)] {
        (0..cycles).for_each(|_| bench.step());
        assert_eq!(bench.0.cycle(), cycles);
        bench.0.reset();
        assert_eq!(hits(&bench), [("top.first".into(), false), ("top.second".into(), hit)]);
        assert_eq!(bench.get("count_1"), 0);
    }
    bench.step();
}

#[test]
fn probes_keep_wires_and_registers_that_reach_no_port() {
    let probes = vec!["first.doubled".to_owned(), "first.unused".to_owned()];
    let mut bench =
        Bench::with(&counters(), Options { probes: probes.clone(), ..Options::default() });
    bench.set("step_0", true);
    (0..3).for_each(|_| bench.step());
    let values: Vec<_> =
        probes.iter().map(|path| bench.0.get(bench.0.probe(path).unwrap())).collect();
    assert_eq!(values, [6, 2]);
}

#[test]
fn skipped_arm_is_fresh_when_an_input_selects_it_later_in_the_cycle() {
    let design = elaborate("top", |m| {
        let count = m.register("count", 32, 0);
        count.load(count.value() + 1);
        let costly = (0..50).fold(count.value(), |sum, _| sum + count.value());
        m.output("y", costly.gate(m.input("enable", Bits::zero(1))));
    });
    let mut bench = Bench::new(&design.unwrap());
    bench.step();
    assert_eq!(bench.get("y"), 0);
    bench.set("enable", true);
    assert_eq!(bench.get("y"), 51);
}

#[test]
fn unknown_names_suggest_the_nearest() {
    let options = Options { probes: vec!["first.dubled".to_owned()], ..Options::default() };
    let error = Simulator::new(&counters(), options).err().unwrap();
    assert_eq!(
        error.to_string(),
        "no signal is named `first.dubled`; the nearest is `first.doubled`"
    );
    let error = Bench::new(&counters()).0.port("stop_0").unwrap_err();
    assert_eq!(error.to_string(), "no port is named `stop_0`; the nearest is `step_0`");
}

#[test]
#[should_panic(expected = "does not fit the 1 bits of `step_0`")]
fn an_input_is_never_silently_cut() {
    Bench::new(&counters()).set("step_0", 2u64);
}

#[test]
fn write_past_the_end_of_a_memory_fails_an_assertion() {
    let design = elaborate("top", |m| {
        let address = m.input("address", Bits::zero(2));
        m.table("entries", 3, address).write(true.into(), address, address);
    });
    let mut bench = Bench::new(&design.unwrap());
    bench.set("address", 2u64);
    bench.step();
    bench.set("address", 3u64);
    assert_eq!(bench.0.step().unwrap_err().name, "entries_write_is_in_range");
}

#[test]
fn a_seed_alone_decides_what_reset_leaves_undefined() {
    let design = elaborate("top", |m| {
        let (enable, data) = m.input("in", (Bits::zero(1), Bits::zero(64)));
        m.capture("hidden", enable, data);
        let table = m.table("table", 2, data);
        table.write(enable, enable, data);
        m.output(
            "out",
            [m.capture("held", enable, data), table.read(enable), m.delay("cleared", data)],
        );
    });
    let design = design.unwrap();
    let start = |seed, probes: &[&str]| {
        let probes = probes.iter().map(|&path| path.to_owned()).collect();
        let mut bench = Bench::with(&design, Options { seed, probes, ..Options::default() });
        ["out_0", "out_1", "out_2"].map(|name| bench.get(name))
    };
    let (first, second) = (start(Some(1), &[]), start(Some(2), &[]));
    assert_eq!(start(None, &[]), [0; 3]);
    assert_eq!(start(Some(1), &["hidden"]), first);
    assert!(first[0] != second[0] && first[1] != second[1] && first[2] == 0);
}

#[test]
fn designs_and_simulators_cross_threads() {
    let design = counters();
    let mut bench = std::thread::scope(|scope| scope.spawn(|| Bench::new(&design)).join().unwrap());
    assert_eq!(bench.get("count_0"), 0);
}

#[test]
fn randomising_gives_the_state_of_a_new_simulator_with_that_seed() {
    let design = elaborate("top", |m| {
        let (go, count) = (m.input("go", Bits::zero(1)), m.register("count", 2, 0));
        count.load(count.value() + 1);
        let table = m.table("table", 4, Bits::zero(32));
        table.write(go, count.value(), Bits::zero(32));
        m.cover("went", go);
        m.output("y", table.read(count.value()).append(m.delay("held", count.value().extend(32))));
    });
    let design = design.unwrap();
    let new = |seed| Bench::with(&design, Options { seed, covers: true, ..Options::default() });
    let words = |bench: &mut Bench| [(); 8].map(|()| (bench.get("y"), bench.step()).0);
    let mut used = new(Some(1));
    used.set("go", true);
    (0..3).for_each(|_| used.step());
    used.0.randomise(2);
    assert_eq!(words(&mut used), words(&mut new(Some(2))));
    assert_ne!(words(&mut new(Some(1))), words(&mut new(Some(2))));
    assert!(used.0.covers()[0].hit);
    used.0.clear_covers();
    assert!(!used.0.covers()[0].hit);
}

#[test]
fn deposit_shows_at_once_and_stays_until_the_register_is_loaded() {
    let probes = vec!["first.count".to_owned(), "first.doubled".to_owned()];
    let mut bench = Bench::with(&counters(), Options { probes, ..Options::default() });
    let [count, doubled] = ["first.count", "first.doubled"].map(|it| bench.0.probe(it).unwrap());
    assert_eq!(bench.0.get(doubled), 0);
    bench.0.deposit(count, 6);
    assert_eq!(bench.0.get(doubled), 12);
    bench.step();
    bench.set("step_0", true);
    bench.step();
    assert_eq!(bench.get("count_0"), 7);
}

#[test]
fn an_assertion_fails_at_every_edge_and_a_cover_is_hit_again_though_nothing_changes() {
    let design = elaborate("top", |m| {
        let high = m.input("high", Bits::zero(1));
        m.assert("is_high", high);
        m.cover("is_low", !high);
    });
    let mut sim =
        Simulator::new(&design.unwrap(), Options { covers: true, ..Options::default() }).unwrap();
    for cycle in 0..3 {
        sim.clear_covers();
        assert_eq!(sim.step().unwrap_err().cycle, cycle);
        assert!(sim.covers()[0].hit);
    }
}
