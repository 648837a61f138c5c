//! Puts pairs in order.

use heddle_hdl::prelude::*;

#[derive(Clone, Copy, Bundle)]
struct Pair {
    first: Bits,
    second: Bits,
}

/// Swaps the two halves of a pair if the first is the larger. Combinational.
#[hardware]
fn exchange(parent: &Module, pair: Pair) -> Pair {
    let m = &parent.child("exchange", "exchange");
    let Pair { first, second } = m.input("pair", pair);
    let in_order = first.le(second);
    let swapped = Pair { first: second, second: first };
    m.output("ordered", in_order.select(Pair { first, second }, swapped))
}

/// Two pairs can wait, so the producer's ready does not depend on the consumer's.
#[hardware]
fn sorter(parent: &Module, pairs: Stream<Pair>) -> Stream<Pair> {
    let m = &parent.child("sorter", "sorter");
    let waiting = m.input_stream("pairs", pairs).queue(m, "waiting", 2);
    m.output_stream("sorted", waiting.map(|pair| exchange(m, pair)))
}

pub fn alone(m: &Module) {
    let shape = Pair { first: Bits::zero(4), second: Bits::zero(4) };
    m.output_stream("sorted", sorter(m, m.input_stream_port("pairs", shape)));
}
