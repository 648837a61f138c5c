//! Greedy-then-oldest: the last warp issued for as long as it is ready, then the one that started
//! first. Warps drift apart, so that they do not all wait for memory at once.

use super::Candidates;
use crate::common::*;

pub fn pick(m: &Module, warps: Candidates) -> Bits {
    let Candidates { ready, started, taken } = warps;
    let count = ready.width();

    // Age is a total order, kept as the set of each warp's elders. It begins as slot order.
    let oldest = those(0..count, |warp| {
        let elders = m.register(&format!("elders_of_{warp}"), count, (1 << warp) - 1);
        elders.load_when(
            started.any(),
            started.bit(warp).select(!started, elders.value() & !started),
        );
        (ready & elders.value()).none()
    }) & ready;

    let last = m.register("last", count, 0);
    let greedy = last.value() & ready;
    let grant = greedy.any().select(greedy, oldest);
    last.load_when(taken & ready.any(), grant);

    m.cover("stayed_with_a_younger_warp", greedy.any() & greedy.ne(oldest));
    grant
}
