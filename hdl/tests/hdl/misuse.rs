//! Misuse of the builder is an error that names the cause and the Rust line.

use heddle_hdl::Error;
use heddle_hdl::prelude::*;

fn input(m: &Module, name: &str, width: usize) -> Bits {
    m.input(name, Bits::zero(width))
}

/// Checks the message, and that the blamed line of this file holds the text `culprit`.
fn fails<R>(culprit: &str, expected: &str, describe: impl FnOnce(&Module) -> R) {
    let error = elaborate("top", |m| drop(describe(m))).unwrap_err();
    let Error::Misuse { line, message } = &error else { panic!("{error}") };
    assert!(message.contains(expected), "{error}");
    assert!(error.to_string().starts_with(&format!("{}:{}: ", file!(), line.line())), "{error}");
    let source = include_str!("misuse.rs").lines().nth(line.line() as usize - 1).unwrap();
    assert!(source.contains(culprit), "{error} blames `{source}`");
}

#[test]
fn widths_never_change_implicitly() {
    fails("+", "8 and 4 bits wide", |m| input(m, "a", 8) + input(m, "b", 4));
    fails("eq", "16 does not fit in 4 bits", |m| input(m, "a", 4).eq(16));
    fails("slice", "2..9 lie outside", |m| input(m, "a", 8).slice(2..9));
    fails("extend", "cannot extend 8 bits to 4", |m| input(m, "a", 8).extend(4));
    fails("chunks", "do not divide", |m| input(m, "a", 8).chunks(0));
    fails("zero", "not 0", |_| Bits::zero(0));
    fails("repeat", "a width must be", |m| input(m, "a", 8).repeat(usize::MAX));
    fails("select", "1 bit wide, not 2", |m| input(m, "a", 2).select((), ()));
    fails("any_of", "1 and 2 bits wide", |m| any_of([input(m, "a", 1), input(m, "b", 2)]));
}

#[test]
fn bundles_of_different_shapes_name_the_leaf() {
    let (narrow, wide) = (|| vec![Bits::zero(1); 2], || vec![Bits::zero(1), Bits::zero(3)]);
    fails("load", "_1` is 1 bits wide, but is given 3", |m| {
        m.register_of("r", narrow()).load(wide())
    });
    fails("drive", "has 2 signals, but is given 0", |m| m.forward("f", narrow()).drive(vec![]));
    fails("with_bits", "has 4 bits, but 5", |_| wide().with_bits(Bits::zero(5)));
}

#[test]
fn every_signal_is_driven_exactly_once() {
    fails("forward", "`top.f` is never driven", |m| m.forward("f", Bits::zero(1)));
    fails("register", "`top.r` is never loaded", |m| m.register("r", 1, 0));
    fails("port", "s_ready` is never driven", |m| m.input_stream_port("s", ()));
    fails("drive(true", "`f` is driven twice; the first time is at", |m| {
        let forward = m.forward("f", Bits::zero(1));
        forward.drive(false.into());
        forward.drive(true.into());
    });
    fails("queue", "is driven twice", |m| {
        let stream = m.input_stream_port("s", ());
        stream.accept(true.into());
        stream.queue(m, "q", 2)
    });
}

#[test]
fn a_signal_stays_in_its_module() {
    fails("wire", "a signal of `top` is used in `top.inner`", |m| {
        m.child("child", "inner").wire("x", input(m, "a", 1))
    });
    fails("^", "a signal of `top.inner` is used in `top`", |m| {
        input(m, "a", 1) ^ input(&m.child("child", "inner"), "b", 1)
    });
    let mut stale = Bits::zero(1);
    elaborate("earlier", |m| stale = input(m, "a", 1)).unwrap();
    fails("output", "another call of `elaborate`", |m| m.output("y", stale));
}

#[test]
fn a_loop_through_an_instance_is_traced() {
    fails("drive", "loop: top.echo -> top.inner.a -> top.inner.y -> top.echo", |m| {
        let (echo, child) = (m.forward("echo", Bits::zero(4)), m.child("child", "inner"));
        let result = child.output("y", child.input("a", echo.value()) + 1);
        echo.drive(result);
    });
    fails("drive", "loop: top.own -> top.own", |m| {
        let own = m.forward("own", Bits::zero(4));
        own.drive(own.value());
    });
}

#[test]
fn names_are_identifiers_and_ports_are_unique() {
    fails("wire", "\"a b\" cannot be a name", |m| m.wire("a b", Bits::zero(1)));
    fails("child", "\"../x\" cannot be a name", |m| m.child("../x", "x"));
    fails("assert", "cannot be a name", |m| m.assert("\"%s", true.into()));
    fails("output", "already has a port `a`", |m| m.output("a", input(m, "a", 1)));
    fails("output", "`reset` is implicit", |m| m.output("reset", Bits::zero(1)));
}

#[test]
fn state_has_only_the_shapes_that_hardware_has() {
    let memory = |m: &Module, depth| m.memory("ram", depth, 8, Collision::Old);
    let (on, byte) = (|| Bit::from(true), || Bits::zero(8));
    fails("register_of", "not a constant", |m| m.register_of("r", input(m, "a", 1)));
    fails("m.memory", "neither a write port nor contents", |m| memory(m, 4));
    fails("m.memory", "can have 1 to", |m| memory(m, usize::MAX));
    fails("read_async", "too many to read asynchronously", |m| memory(m, 256).read_async(byte()));
    fails("read", "has 2 bits, not 8", |m| memory(m, 4).read(on(), byte()));
    fails("with_contents", "more than the memory's 4", |m| memory(m, 4).with_contents(0..));
    fails("with_contents", "256 does not fit", |m| memory(m, 4).with_contents([256]));
    fails("write_masked", "3 mask bits do not divide", |m| {
        memory(m, 256).write_masked(on(), byte(), byte(), Bits::zero(3));
    });
    fails("!byte", "already has its one write port", |m| {
        let ram = memory(m, 256);
        ram.write(on(), byte(), byte());
        ram.write(on(), byte(), !byte());
    });
}

#[test]
#[should_panic(expected = "the author's own")]
fn other_panics_pass_through() {
    let _ = elaborate("top", |_| panic!("the author's own"));
}

/// Two instances, each of which passes its input on. The second's input has `width` bits.
fn twins(m: &Module, first: Bits, width: usize) -> Bits {
    let mut twins = Twins::default();
    [8, width].into_iter().fold(first, |value, width| {
        let m = m.child("wire", "wire");
        let value = m.input("a", value.resize(width));
        m.output("y", twins.describe(&m, || !value))
    })
}

#[test]
fn a_twin_has_the_ports_and_the_paths_of_its_original() {
    fails("describe", "the same ports", |m| twins(m, input(m, "a", 8), 9));
    fails("drive", "combinational loop", |m| {
        let back = m.forward("back", Bits::zero(8));
        back.drive(twins(m, back.value(), 8));
    });
}
