//! The names that `#[hardware]` takes from variables.

use heddle_hdl::prelude::*;
use heddle_hdl::{Change, Options};

use crate::Bench;

#[derive(Clone, Copy, Bundle)]
struct Count(Bits);

#[derive(Clone, Copy, Bundle)]
struct Halves {
    low: Count,
    high: Bits,
}

#[hardware]
impl Halves {
    const WIDTH: usize = 4;

    fn of(byte: Bits) -> Self {
        let inverted = !byte;
        Halves { low: Count(inverted.low(Self::WIDTH)), high: inverted.high(Self::WIDTH) }
    }
}

/// The signals of a module with the inputs `a` and `b`, but for those two.
fn names(describe: fn(&Module, Bits, Bits)) -> String {
    let paths = design(describe).signals().into_iter().skip(2).map(|signal| signal.path);
    Vec::from_iter(paths).join(" ")
}

fn design(describe: fn(&Module, Bits, Bits)) -> Design {
    let ports = |m: &Module| ["a", "b"].map(|name| m.input(name, Bits::zero(8)));
    let design = elaborate("top", |m| {
        let [a, b] = ports(m);
        describe(m, a, b);
    });
    design.unwrap()
}

#[test]
fn a_let_names_bits_bundles_patterns_registers_and_streams_and_nothing_else() {
    #[hardware]
    fn describe(m: &Module, a: Bits, b: Bits) {
        let (width, text, constant) = (8, "no hardware", Bits::zero(8));
        let mut later = Vec::new();
        (0..width).for_each(|_| later.push(text));
        let sum: Bits = a + b + constant;
        let halves @ Halves { low: Count(nibble), .. } = Halves::of(sum);
        let [r#type, _unnamed] = [halves.high + nibble, a.low(4)];
        let Some(same) = Some(r#type) else { return };
        let held = m.register("state", width, 0);
        held.load(same.extend(width));
        let (offer, _) = m.stream("out", a.top(), b);
        offer.accept(true.into());
    }
    assert_eq!(
        names(describe),
        "state out_valid out_ready out sum halves_low halves_high nibble type same held \
         offer_valid offer_ready offer inverted"
    );
}

#[test]
fn loops_shadows_assignments_calls_and_groups_each_keep_their_names_apart() {
    #[hardware]
    fn double(x: Bits) -> Bits {
        let sum = x + x;
        sum | 1
    }
    #[hardware]
    fn grouped(parent: &Module, x: Bits) {
        let m = &parent.group("stage");
        let sum = x + 3;
        m.assert("is_small", sum.lt(9));
    }
    #[hardware]
    fn describe(m: &Module, a: Bits, b: Bits) {
        let sum = a + b;
        let mut sum = sum + 1;
        sum ^= b;
        for bit in a.low(2).bits() {
            let (gated, invariant) = (sum.gate(bit), !b);
        }
        let a = double(a) & double(b) & double(a);
        grouped(m, a);
    }
    assert_eq!(
        names(describe),
        "sum sum_v2 sum_v3 gated_0 invariant gated_1 a_v2 double0_sum double1_sum stage_sum"
    );
}

#[hardware]
fn adder(m: &Module, a: Bits, b: Bits) {
    let sum = a + b;
    let total = sum;
    let difference = a - b;
    m.output("y", sum);
}

#[test]
fn every_name_can_be_probed_even_a_second_one_or_one_that_drives_nothing() {
    let probes = ["sum", "total", "difference"].map(String::from);
    let options = Options { probes: probes.to_vec(), ..Options::default() };
    let mut bench = Bench::with(&design(adder), options);
    bench.set("a", 7u8);
    bench.set("b", 2u8);
    assert_eq!(probes.map(|path| bench.0.get(bench.0.probe(&path).unwrap())), [9, 9, 5]);
}

#[test]
fn a_mutant_is_described_by_the_variable() {
    let swaps = design(adder).mutations().into_iter().filter(|it| it.change == Change::Swapped);
    let [swap] = &Vec::from_iter(swaps)[..] else { panic!("only the sum is built") };
    assert!(swap.to_string().starts_with("`+` swapped for `-` at `top.sum` ("), "{swap}");
}

#[test]
fn instances_share_a_module_unless_a_variable_holds_something_else() {
    #[hardware]
    fn describe(m: &Module, a: Bits, _: Bits) {
        for step in [1, 1, 2] {
            let m = m.child("lane", "lane");
            let next = m.input("a", a) + step;
        }
    }
    let modules = design(describe).modules().into_iter().map(|module| module.name);
    assert_eq!(Vec::from_iter(modules), ["top", "lane", "lane_1"]);
}
