//! Which way of a set the L1 gives to a new line: the least recently used. Combinational.
//!
//! It is a module of its own, so that another policy can take its place.

use crate::cache::replacement;
use crate::common::*;

/// One set, as a request finds it. All but `history` are sets of ways.
#[derive(Clone, Bundle)]
pub struct Lookup {
    /// Whatever the policy keeps for the set: zeros at first, and a bit for each pair of ways.
    pub history: Bits,
    /// The way that has the line, or none.
    pub found: Bits,
    /// Those that may be replaced.
    pub candidates: Bits,
    /// Those that hold no line.
    pub empty: Bits,
}

#[derive(Clone, Bundle)]
pub struct Choice {
    /// One of the candidates, if there are any.
    pub victim: Bits,
    /// The history after a use of the way found, or else after a fill of the victim.
    pub next_history: Bits,
}

#[hardware]
pub fn policy(parent: &Module, lookup: Lookup) -> Choice {
    let m = &parent.child("replacement_policy", "policy");
    let Lookup { history, found, candidates, .. } = m.input("", lookup);
    let victim = replacement::victim(history, candidates);
    let next_history = replacement::touch(history, found.any().select(found, victim));
    m.output("", Choice { victim, next_history })
}
