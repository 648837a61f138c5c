//! The loads that a partition has in flight.
//!
//! A load's data comes back in any order and in any number of parts, each marked only with the load's
//! slot. The slot says which registers the data goes to, and counts its words. Say 32 threads load a word
//! each, and half of them miss in the L1. The count stands at 16 until the line arrives, and at 32 the load
//! is complete and its slot is free. The memory collector stalls a load while no slot is free.

use crate::common::*;
use crate::pipeline::Completion;

/// Enough to count the words of a whole warp's widest load.
pub const WORD_COUNT_BITS: usize = 8;

#[derive(Clone, Copy, Bundle)]
pub struct PendingLoad {
    pub instruction: Completion,
    pub register_base: Bits,
    /// The first register that it writes.
    pub register: Bits,
    /// The `Size` of the value that each thread loads.
    pub size: Bits,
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

    /// Counts the words that have `arrived` for a slot, as a mask of lanes, and gives whether they complete its
    /// load. Once the new load has been `sent`, another slot is set aside for the next one.
    pub fn update(self, m: &Module, sent: Bit, arrived: Valid<(Bits, Bits)>) -> Bit {
        let (free, stale) = (self.free.value(), self.stale.value());
        let (slot, lanes) = arrived.value;
        let before = self.received.read(slot).gate(!stale.bit_at(slot));
        let received = before + lanes.count_ones().extend(WORD_COUNT_BITS);
        self.received.write(arrived.valid, slot, received);
        let complete = arrived.valid.select(received.eq(self.load(slot).words), low());

        let counted = only(arrived.valid, slot, free.width());
        let finished = counted.gate(complete);
        let reserving = sent | !self.next().valid;
        self.next.load_when(reserving, Valid { valid: free.any(), value: first_member(free) });
        self.free.load(free & !lowest_one(free).gate(reserving) | finished);
        self.stale.load(stale & !counted | finished);

        m.assert("data_is_for_a_load_in_flight", (counted & free).none());
        m.cover("out_of_load_slots", free.none() & !self.next().valid);
        complete
    }
}
