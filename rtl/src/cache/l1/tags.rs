//! The L1's tags and replacement state, read within the cycle and cleared a set at a time.

use super::policy::{Choice, Lookup, policy};
use super::{sets, ways};
use crate::cache::replacement;
use crate::common::*;

pub struct Tags {
    ways: Vec<DeepTable<Valid<Bits>>>,
    histories: DeepTable<Bits>,
    history: Bits,
    empty: Bits,
    tag: Bits,
    /// The set that is written in this cycle.
    written_set: Bits,
    /// The way, if any, that has the line.
    pub found: Bits,
    pub clearing: Bit,
}

#[hardware]
impl Tags {
    /// Looks `line` up.
    pub fn new(m: &Module, config: &Config, line: Bits, invalidate: Bit) -> Self {
        let (sets, count) = (sets(config), ways(config));
        let (set, tag) = (remainder(line, sets), quotient(line, sets));
        let way = |n| DeepTable::new(m, &format!("tags_{n}"), sets, Valid::never(tag));
        let ways: Vec<_> = (0..count).map(way).collect();
        let histories = DeepTable::new(m, "history", sets, replacement::initial(count));

        let cleared = m.register("sets_cleared", log2(sets) + 1, 0);
        let clearing = !cleared.value().top();
        cleared.load_when(clearing, cleared.value() + 1);
        cleared.load_when(invalidate, cleared.value().zeroed());

        let entries: Vec<_> = ways.iter().map(|way| way.read(set)).collect();
        let found = those(&entries, |entry| entry.valid & entry.value.eq(tag));
        let empty = those(&entries, |entry| !entry.valid);
        let written_set = clearing.select(remainder(cleared.value(), sets), set);
        let (history, found) = (histories.read(set), found.gate(!clearing));
        Self { ways, histories, history, empty, tag, written_set, found, clearing }
    }

    /// Which of the `candidates` to replace, unless a way is `found`.
    pub fn choose(&self, m: &Module, found: Bits, candidates: Bits) -> Choice {
        policy(m, Lookup { history: self.history, found, candidates, empty: self.empty })
    }

    /// Notes that `way` was `used`, and gives it to the line when `allocate`; or, for a `store`, to none.
    pub fn update(self, used: Bit, (way, history): (Bits, Bits), allocate: Bit, store: Bit) {
        let entry = Valid { valid: !self.clearing & !store, value: self.tag };
        for (table, chosen) in self.ways.iter().zip(way.bits()) {
            table.write(self.clearing | allocate & chosen, self.written_set, entry.clone());
        }
        let history = self.clearing.select(replacement::initial(way.width()), history);
        self.histories.write(self.clearing | used, self.written_set, history);
    }
}
