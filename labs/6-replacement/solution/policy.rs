//! A new line stays the least recently used until it is used again, unless it fills an empty way. So
//! a sweep that is too large for the cache passes through one way, and leaves the others alone.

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
    let Lookup { history, found, candidates, empty } = m.input("", lookup);
    let victim = replacement::victim(history, candidates);
    let used = found.any().select(found, victim & empty);
    let next_history = replacement::touch(history, used);
    m.output("", Choice { victim, next_history })
}
