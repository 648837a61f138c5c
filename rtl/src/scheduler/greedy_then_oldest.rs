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

    // An age matrix. Of two warps one is the older, so half of it is enough: a warp's row is the set of
    // the lower slots that are older than it, which after reset is all of them. A warp that starts is
    // younger than all the others.
    let rows = Vec::from_iter((1..count).map(|warp| {
        let older = m.register(&format!("older_than_{warp}"), warp, (1 << warp) - 1);
        older.load(started.bit(warp).select(Bits::ones(warp), older.value() & !started.low(warp)));
        older.value()
    }));
    let is_older = |this: usize, that: usize| match this < that {
        true => rows[that - 1].bit(this),
        false => !rows[this - 1].bit(that),
    };
    let oldest = those(0..count, |warp| {
        let others = (0..count).filter(|&other| other != warp);
        !any_of(others.map(|other| ready.bit(other) & is_older(other, warp)))
    }) & ready;

    let last = m.register("last", count, 0);
    let greedy = last.value() & ready;
    let grant = greedy.any().select(greedy, oldest);
    last.load_when(taken & ready.any(), grant);

    m.cover("stayed_with_a_younger_warp", greedy.any() & greedy.ne(oldest));
    grant
}
