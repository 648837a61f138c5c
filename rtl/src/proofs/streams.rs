//! The stream components of `heddle-hdl`, of which every queue in the GPU is made.

use super::Proof;
use super::ghost::{first_in_first_out, holds_until_taken, same};
use crate::common::*;

pub const QUEUES: Proof = Proof {
    name: "queues",
    claim: "stages, skid buffers and queues lose, copy and reorder nothing",
    small: |_| {},
    harness: queues,
};

pub const ARBITER: Proof = Proof {
    name: "arbiter",
    claim: "merges streams without loss, copy or starvation, and holds its choice",
    small: |_| {},
    harness: arbiter,
};

const PAYLOAD_BITS: usize = 2;
/// One has no ring, and a depth that is no power of two wraps in its own way.
const DEEPEST_QUEUE: usize = 4;
const ARBITER_INPUTS: usize = 4;

fn moving(stream: &Stream<Bits>) -> Valid<Bits> {
    Valid { valid: stream.fires(), value: stream.payload }
}

/// Takes from a stream at any pace.
#[hardware]
fn drain(m: &Module, stream: &Stream<Bits>) {
    let ready = m.input("out_ready", low());
    stream.accept(ready);
    holds_until_taken(m, &Valid { valid: stream.valid, value: stream.payload }, ready);
}

#[hardware]
fn check(m: &Module, capacity: usize, buffer: impl FnOnce(Stream<Bits>) -> Stream<Bits>) {
    let input = m.input_stream_port("in", Bits::zero(PAYLOAD_BITS));
    let (offered, entering) = (input.valid, moving(&input));
    let output = buffer(input);
    drain(m, &output);
    let inside = first_in_first_out(m, capacity, entering.clone(), moving(&output));
    m.assert("offers_whatever_is_inside", output.valid.eq(inside.any()));
    m.assert(
        "takes_while_it_has_room",
        (offered & inside.lt(capacity as u64)).implies(entering.valid),
    );
}

#[hardware]
fn queues(m: &Module, _: &Config) -> String {
    let [stage, skid] = ["stage", "skid"].map(|name| m.group(name));
    check(&stage, 1, |input| input.stage(&stage, "buffer"));
    check(&skid, 2, |input| input.skid(&skid, "buffer"));
    for depth in 1..=DEEPEST_QUEUE {
        let m = &m.group(&format!("queue{depth}"));
        check(m, depth, |input| input.queue(m, "buffer", depth));
    }
    format!("depths 1 to {DEEPEST_QUEUE}")
}

#[hardware]
fn arbiter(m: &Module, _: &Config) -> String {
    // The stage makes each source hold its offer, as the arbiter requires.
    let source = |n| {
        let input = m.input_stream_port(&format!("in{n}"), Bits::zero(PAYLOAD_BITS));
        input.stage(m, &format!("source{n}"))
    };
    let sources: Vec<_> = (0..ARBITER_INPUTS).map(source).collect();
    let output = arbitrate(m, "arbiter", sources.clone());
    drain(m, &output);

    let (offering, served) = (those(&sources, |it| it.valid), those(&sources, Stream::fires));
    let passed = those(&sources, |source| same(&source.payload, &output.payload));
    let starved = those(0..ARBITER_INPUTS, |n| {
        let waits = offering.bit(n) & !served.bit(n);
        let ahead = m.register(&format!("served_ahead_of_{n}"), ARBITER_INPUTS, 0);
        ahead.load((ahead.value() | served).gate(waits));
        waits & (ahead.value() & served).any()
    });
    let count = served.count_ones();
    m.assert("offers_whenever_a_source_does", output.valid.eq(offering.any()));
    m.assert("takes_one_for_each_that_leaves", count.eq(output.fires().extend(count.width())));
    m.assert("passes_the_payload_that_it_takes", (served & !passed).none());
    m.assert("serves_none_twice_while_one_waits", starved.none());
    m.cover("served_while_all_offered", offering.all() & served.any());
    format!("streams {ARBITER_INPUTS}")
}
