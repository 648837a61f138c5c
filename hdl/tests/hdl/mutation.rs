//! Listing and planting faults.

use heddle_hdl::Change;
use heddle_hdl::prelude::*;

use crate::Bench;

/// Two instances of a module that gives the lesser of `a + b` and 9, a cycle later.
fn adders() -> Design {
    let adder = |m: &Module, name, operands: [Bits; 2]| {
        let m = m.child("adder", name);
        let [a, b] = m.input("operand", operands);
        let sum = m.wire("sum", a + b);
        let small = m.wire("small", sum.lt(9));
        m.output("result", m.delay("held", small.select(sum, Bits::constant(4, 9))))
    };
    let design = elaborate("top", |m| {
        let [a, b] = ["a", "b"].map(|name| m.input(name, Bits::zero(4)));
        m.output("y", [adder(m, "first", [a, b]), adder(m, "second", [b, a])]);
    });
    design.unwrap()
}

fn results(design: &Design) -> Vec<[u64; 2]> {
    let mut bench = Bench::new(design);
    let result = |inputs: u64| {
        bench.set("a", inputs / 16);
        bench.set("b", inputs % 16);
        bench.step();
        [bench.get("y_0"), bench.get("y_1")]
    };
    (0..256).map(result).collect()
}

#[test]
fn planted_faults_do_what_they_say_in_every_instance() {
    let five_and_two =
        |signal, change| results(&adders().plant("adder", signal, change).unwrap())[5 * 16 + 2];
    assert_eq!(five_and_two("sum", Change::Swapped), [3, 9]);
    assert_eq!(five_and_two("small", Change::Inverted), [9, 9]);
    assert_eq!(five_and_two("held", Change::Stuck { bit: 1, value: false }), [5, 5]);
    assert_eq!(five_and_two("operand_0", Change::Stuck { bit: 0, value: true }), [7, 8]);
}

#[test]
fn every_listed_fault_shows_but_the_one_that_is_equivalent() {
    let design = adders();
    let (mutations, healthy) = (design.mutations(), results(&design));
    assert_eq!(mutations.len(), (8 + 1) + (2 + 2) + (8 + 1) + 8);
    let hidden: Vec<_> =
        mutations.iter().filter(|it| results(&design.mutated(it)) == healthy).collect();
    let [equivalent] = hidden[..] else { panic!("{hidden:?}") };
    assert!(equivalent.to_string().starts_with("`<` swapped for `<=` at `adder.small` ("));
    let line =
        include_str!("mutation.rs").lines().nth(equivalent.line.unwrap().line() as usize - 1);
    assert!(line.unwrap().contains("sum.lt(9)"));
}

#[test]
fn bits_that_are_constant_or_reach_no_output_have_no_faults() {
    let design = elaborate("top", |m| {
        let a = m.input("a", Bits::zero(2));
        m.wire("only_traced", a + 1);
        m.assert("only_asserted", (a ^ 1).any());
        m.cover("only_covered", (a - 1).any());
        let child = m.child("stage", "stage");
        let held = child.output("out", child.delay("held", child.input("a", a.extend(4))));
        m.output("y", held.slice(1..));
    });
    let listed: Vec<_> = design.unwrap().mutations().into_iter().map(|it| it.change).collect();
    assert_eq!(listed, [false, true].map(|value| Change::Stuck { bit: 1, value }));
}

#[test]
fn fault_that_cannot_be_planted_is_explained() {
    let error = |module, signal, change| adders().plant(module, signal, change).unwrap_err();
    assert!(error("addre", "sum", Change::Swapped).to_string().ends_with("is `adder`"));
    assert!(error("adder", "smal", Change::Swapped).to_string().ends_with("is `small`"));
    for change in [Change::Inverted, Change::Swapped, Change::Stuck { bit: 4, value: true }] {
        assert!(error("adder", "held", change).to_string().starts_with("`adder.held` has no"));
    }
}
