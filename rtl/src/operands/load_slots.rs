//! The loads that a partition has in flight.
//!
//! A load's data comes back in any order and in any number of parts, each marked only with the load's
//! slot. The slot says which registers the data goes to, and counts its words. Say 32 threads load a word
//! each, and half of them miss in the L1. The count stands at 16 until the line arrives, and at 32 the load
//! is complete. Its slot is free once it has been written back. The memory collector stalls a load while no slot is free.

use crate::common::*;
use crate::pipeline::{Completion, LoadData};

/// Enough to count the words of a whole warp's widest load.
pub const WORD_COUNT_BITS: usize = 8;

#[derive(Clone, Copy, Bundle)]
pub struct PendingLoad {
    pub instruction: Completion,
    /// Where the warp's registers begin.
    pub register_base: Bits,
    /// The first register that it writes.
    pub register: Bits,
    /// How many registers follow that one: 0, 1 or 3.
    pub more_words: Bits,
    /// The threads that load.
    pub executed: ThreadMask,
    /// How many words it loads, over all its threads.
    pub words: Bits,
}

pub struct LoadSlots {
    loads: Table<PendingLoad>,
    received: Table<Bits>,
    free: Register<Bits>,
    /// The slots whose count is left over from their last load.
    stale: Register<Bits>,
    next: Register<Valid<Bits>>,
}

#[hardware]
impl LoadSlots {
    /// Records `new_load` in the next slot.
    pub fn new(m: &Module, config: &Config, new_load: Valid<PendingLoad>) -> Self {
        let count = config.loads_in_flight;
        let slots = Self {
            loads: m.table("loads", count, new_load.value),
            received: m.table("received", count, Bits::zero(WORD_COUNT_BITS)),
            free: m.register_of("free", Bits::ones(count)),
            stale: m.register_of("stale", Bits::ones(count)),
            next: m.register_of("next_slot", Valid::never(index_of(count))),
        };
        slots.loads.write(new_load.valid, slots.next().value, new_load.value);
        slots
    }

    /// The slot that the next load gets.
    pub fn next(&self) -> Valid<Bits> {
        self.next.value()
    }

    pub fn load(&self, slot: Bits) -> PendingLoad {
        self.loads.read(slot)
    }

    /// Counts the words that `arrive`, and gives whether they complete their load.
    pub fn count(&self, m: &Module, arriving: &Valid<LoadData>) -> Bit {
        let (stale, LoadData { slot, columns, .. }) = (self.stale.value(), &arriving.value);
        let before = self.received.read(*slot).gate(!stale.bit_at(*slot));
        let received = before + columns.count_ones().extend(WORD_COUNT_BITS);
        self.received.write(arriving.valid, *slot, received);

        let counted = only(arriving.valid, *slot, stale.width());
        self.stale.load(stale & !counted | self.free.value());
        m.assert("data_is_for_a_load_in_flight", (counted & self.free.value()).none());
        arriving.valid.select(received.eq(self.load(*slot).words), low())
    }

    /// Frees the slot that has been `written` back. Once the new load has been `sent`, another slot is set
    /// aside for the next one.
    pub fn update(self, m: &Module, sent: Bit, written: Valid<Bits>) {
        let free = self.free.value();
        let reserving = sent | !self.next().valid;
        self.next.load_when(reserving, Valid { valid: free.any(), value: first_member(free) });
        let freed = only(written.valid, written.value, free.width());
        self.free.load(free & !lowest_one(free).gate(reserving) | freed);
        m.cover("out_of_load_slots", free.none() & !self.next().valid);
    }
}
