//! The L1's tags and replacement state. They are cleared a set at a time.
//!
//! A request's tags are compared a cycle before it is served, and the answer waits in a register. Say a load of
//! line A misses and takes way 2, in the cycle in which the next load of A is looked up. That lookup does not see
//! the new tag in the RAM yet, so a bypass tells it of way 2.

use super::policy::{Choice, Lookup, policy};
use super::{sets, ways};
use crate::cache::replacement;
use crate::common::*;

/// What the ways of a set hold. Each mask has a bit for each way.
#[derive(Clone, Copy, Bundle)]
pub struct Ways {
    /// The way, if any, that has the line.
    pub found: Bits,
    /// The ways that hold no line.
    pub empty: Bits,
}

/// What serving a request does to its set.
#[derive(Clone, Copy, Bundle)]
pub struct TagUpdate {
    pub line: Bits,
    /// One-hot.
    pub way: Bits,
    /// The way gets the line.
    pub fills: Bit,
    /// The way loses its line.
    pub evicts: Bit,
}

pub struct Tags {
    ways: Vec<DeepTable<Valid<Bits>>>,
    histories: DeepTable<Bits>,
    sets: usize,
    /// The set that is being cleared.
    pub cleared: Valid<Bits>,
}

#[hardware]
impl Tags {
    /// The tags, for lines like `line`.
    pub fn new(m: &Module, config: &Config, line: Bits, invalidate: Bit) -> Self {
        let (sets, count) = (sets(config), ways(config));
        let way =
            |n| DeepTable::new(m, &format!("tags_{n}"), sets, Valid::never(quotient(line, sets)));
        let ways: Vec<_> = (0..count).map(way).collect();
        let histories = DeepTable::new(m, "history", sets, replacement::initial(count));

        let sets_cleared = m.register("sets_cleared", log2(sets) + 1, 0);
        let clearing = !sets_cleared.value().top();
        sets_cleared.load_when(clearing, sets_cleared.value() + 1);
        sets_cleared.load_when(invalidate, sets_cleared.value().zeroed());
        let cleared = Valid { valid: clearing, value: remainder(sets_cleared.value(), sets) };
        Self { ways, histories, sets, cleared }
    }

    /// Compares `line` with the tags of its set, as they will be after this cycle's `update`.
    pub fn look_up(&self, line: Bits, update: TagUpdate) -> Ways {
        let (set, tag) = (remainder(line, self.sets), quotient(line, self.sets));
        let entries: Vec<_> = self.ways.iter().map(|way| way.read(set)).collect();
        let stored = Ways {
            found: those(&entries, |entry| entry.valid & entry.value.eq(tag)),
            empty: those(&entries, |entry| !entry.valid),
        };
        let way = update.way.gate(remainder(update.line, self.sets).eq(set));
        let updated = Ways {
            found: stored.found & !way | way.gate(update.fills & update.line.eq(line)),
            empty: stored.empty & !way | way.gate(update.evicts),
        };
        (update.fills | update.evicts).select(updated, stored)
    }

    /// Which of the `candidates` of `set` to replace, unless the line is found.
    pub fn choose(
        &self,
        m: &Module,
        set: Bits,
        Ways { found, empty }: Ways,
        candidates: Bits,
    ) -> Choice {
        policy(m, Lookup { history: self.histories.read(set), found, candidates, empty })
    }

    /// Makes the `update`, and gives its set a new `history`.
    pub fn update(self, update: TagUpdate, history: Valid<Bits>) {
        let Valid { valid: clearing, value: cleared_set } = self.cleared;
        let set = clearing.select(cleared_set, remainder(update.line, self.sets));
        let entry = Valid { valid: update.fills, value: quotient(update.line, self.sets) };
        let changed = (update.fills | update.evicts).select(update.way, update.way.zeroed());
        for (table, is_changed) in self.ways.iter().zip(changed.bits()) {
            table.write(clearing | is_changed, set, entry.clone());
        }
        let new_history = clearing.select(replacement::initial(self.ways.len()), history.value);
        self.histories.write(clearing | history.valid, set, new_history);
    }
}
