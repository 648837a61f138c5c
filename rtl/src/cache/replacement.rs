//! The caches' replacement policy: least recently used (LRU).
//!
//! A set's history has a bit for each pair of ways, which is set when the lower-numbered way was used later.
//! With three ways, after uses of ways 0, 2 and 1 in that order, only the bit of the pair (1, 2) is set. No
//! way is older than way 0, so that is the victim. Empty ways have never been used, so they go first.
//!
//! A way is given one-hot, and several ways as a bit for each.

use crate::common::*;

fn pairs(ways: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..ways).flat_map(|upper| (0..upper).map(move |lower| (lower, upper)))
}

/// The history of an empty set.
pub fn initial(ways: usize) -> Bits {
    Bits::zero(pairs(ways).count().max(1))
}

/// The history after a use of `way`.
pub fn touch(history: Bits, way: Bits) -> Bits {
    if way.width() == 1 {
        return history;
    }
    those(pairs(way.width()).zip(history.bits()), |((lower, upper), lower_is_newer)| {
        way.bit(lower) | lower_is_newer & !way.bit(upper)
    })
}

/// The one of the `candidates` to replace.
#[hardware]
pub fn victim(history: Bits, candidates: Bits) -> Bits {
    let mut has_older = vec![Vec::new(); candidates.width()];
    for ((lower, upper), lower_is_newer) in pairs(candidates.width()).zip(history.bits()) {
        has_older[lower].push(lower_is_newer & candidates.bit(upper));
        has_older[upper].push(!lower_is_newer & candidates.bit(lower));
    }
    candidates & !those(has_older, any_of)
}
