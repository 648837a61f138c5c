//! Greedy-then-oldest: the last warp issued for as long as it is ready, then the one that started
//! first. Warps drift apart, so that they do not all wait for memory at once.
//!
//! Say the warps started in the order 2, 0, 1, and warp 1 issued last. Warp 1 keeps the grant while it is
//! ready. When it stalls, warp 2 gets the grant, and keeps it even after warp 1 is ready again.

use super::Candidates;
use crate::common::*;

#[hardware]
pub fn pick(m: &Module, warps: Candidates) -> Bits {
    let Candidates { ready, started, taken } = warps;
    let count = ready.width();

    // An age matrix: row `n` is the set of the warps that are older than warp `n`. After reset, a
    // lower slot is older. A warp that starts is younger than all the others.
    let oldest = those(0..count, |warp| {
        let older = m.register(&format!("older_than_{warp}"), count, (1 << warp) - 1);
        older
            .load_when(started.any(), started.bit(warp).select(!started, older.value() & !started));
        (ready & older.value()).none()
    }) & ready;

    let last = m.register("last", count, 0);
    let greedy = last.value() & ready;
    let grant = greedy.any().select(greedy, oldest);
    last.load_when(taken & ready.any(), grant);

    m.cover("stayed_with_a_younger_warp", greedy.any() & greedy.ne(oldest));
    grant
}
