//! Bundles, enums, names and hierarchy.

use heddle_hdl::prelude::*;

use crate::Bench;

#[derive(Clone, Copy, Encoded)]
pub enum Colour {
    Red,
    Green,
    Blue = 5,
}

#[derive(Clone, Bundle)]
struct Packet<T> {
    colour: Enum<Colour>,
    body: T,
    absent: Option<Bits>,
}

fn packet(colour: Colour, body: [u64; 2]) -> Packet<[Bits; 2]> {
    Packet { colour: Enum::of(colour), body: body.map(|it| Bits::constant(4, it)), absent: None }
}

fn signal_paths(design: &Design) -> Vec<String> {
    design.signals().into_iter().map(|signal| signal.path).collect()
}

#[test]
fn bundle_packs_its_first_field_lowest_and_unpacks_again() {
    let shape = packet(Colour::Blue, [0xa, 0xb]);
    assert_eq!(shape.to_bits().as_constant(), Some(0xba << 3 | 5));
    let unpacked = shape.with_bits(Bits::constant(11, 0x21 << 3 | 1));
    assert_eq!(unpacked.body.map(Bits::as_constant), [Some(1), Some(2)]);
    assert_eq!(unpacked.colour.is(Colour::Green).as_constant(), Some(1));
    assert_eq!(unpacked.colour.is_any(&[Colour::Red, Colour::Blue]).as_constant(), Some(0));
}

#[test]
fn leaves_are_named_by_field_and_position() {
    let design = elaborate("top", |m| _ = m.input("in", packet(Colour::Red, [0, 0]))).unwrap();
    let ports: Vec<_> = design.ports().into_iter().map(|port| (port.name, port.width)).collect();
    assert_eq!(ports, [("in_colour".into(), 3), ("in_body_0".into(), 4), ("in_body_1".into(), 4)]);
}

#[test]
fn repeated_names_get_suffixes_that_spare_the_authors_own() {
    let design = elaborate("top", |m| {
        let x = m.input("x", Bits::zero(4));
        m.wire("x", x + 1);
        m.wire("x_1", x + 2);
        m.group("unit").wire("y", x + 3);
        m.group("unit").wire("y", x + 4);
    });
    assert_eq!(signal_paths(&design.unwrap()), ["x", "x_2", "x_1", "unit_y", "unit_1_y"]);
}

#[test]
fn identical_instances_share_a_definition_and_any_can_be_the_top() {
    let design = elaborate("top", |m| {
        let total = [1, 1, 2].into_iter().fold(m.input("x", Bits::zero(8)), |x, step| {
            let adder = m.child("adder", "adder");
            adder.output("sum", adder.input("x", x) + step)
        });
        m.output("total", total);
    });
    let design = design.unwrap();
    let names: Vec<_> = design.modules().into_iter().map(|module| module.name).collect();
    assert_eq!(names, ["top", "adder", "adder_1"]);
    assert!(signal_paths(&design).contains(&"adder_2.sum".to_owned()));
    assert_eq!(Bench::new(&design).get("total"), 4);
    assert_eq!(Bench::new(&design.extract("adder_1").unwrap()).get("sum"), 2);
    assert!(design.extract("subtracter").is_none());
}

#[test]
fn feedback_through_separate_ports_of_an_instance_is_no_loop() {
    let design = elaborate("top", |m| {
        let child = m.child("child", "child");
        let first = child.output("first", child.input("a", m.input("x", Bits::zero(8))) + 1);
        m.output("y", child.output("second", child.input("b", first * 3) + 1));
    });
    assert_eq!(Bench::new(&design.unwrap()).get("y"), 4);
}

#[test]
fn helpers_give_their_documented_values() {
    let constant = |value| Bits::constant(4, value);
    let choices = |a: bool, b: bool| [(a.into(), constant(3)), (b.into(), constant(8))];
    let values = [
        (one_hot(constant(2), 3), 4),
        (one_hot(constant(3), 3), 0),
        (lowest_one(constant(12)), 4),
        (one_hot_select(&choices(false, true)), 8),
        (one_hot_select(&choices(false, false)), 0),
        (any_of([]), 0),
        (all_of([]), 1),
        (constant(1).append(constant(2)), 0x12),
        (constant(9).ge_signed(1), 0),
        (constant(9).le_signed(1), 1),
        (constant(9).high(2), 2),
    ];
    for (index, (bits, expected)) in values.into_iter().enumerate() {
        assert_eq!(bits.as_constant(), Some(expected), "case {index}");
    }
    assert_eq!([0, 1, 2, 3, 4, 5].map(index_width), [1, 1, 1, 2, 2, 3]);
    assert_eq!([0, 1, 2, 3, 4].map(count_width), [1, 1, 2, 2, 3]);
}

#[test]
fn a_very_long_chain_of_logic_needs_no_deep_stack() {
    let design = elaborate("top", |m| {
        let x = m.input("x", Bits::zero(32));
        m.output("y", (0..50_000).fold(x, |sum, _| (sum ^ x) + 1));
    });
    let design = design.unwrap();
    assert_eq!(Bench::new(&design).get("y"), 50_000);
    assert_eq!(design.verilog(&Default::default()).len(), 1);
}
