//! The loads that a partition has in flight.
//!
//! A load's threads come back in any order and any number of pieces, each marked only with its
//! slot. The slot says where they go, and counts them until all are in. A load stalls while no slot
//! is free.

use crate::common::*;
use crate::front_end::Completion;

/// Enough to count the words of a whole warp's widest load.
pub const WORD_COUNT_BITS: usize = 8;

#[derive(Clone, Copy, Bundle)]
pub struct Load {
    pub instruction: Completion,
    pub register_base: Bits,
    pub register: Bits,
    pub size: Bits,
    /// Over all its threads.
    pub words: Bits,
}

pub struct LoadSlots {
    loads: Table<Load>,
    received: Table<Bits>,
    free: Register<Bits>,
    /// The slots whose count is left over from their last load.
    stale: Register<Bits>,
    next: Register<Valid<Bits>>,
}

impl LoadSlots {
    /// `describing` is the load that has the next slot until it is `sent`.
    pub fn new(m: &Module, config: &Config, describing: Valid<Load>) -> Self {
        let count = config.loads_in_flight;
        let slots = Self {
            loads: m.table("loads", count, describing.value),
            received: m.table("received", count, Bits::zero(WORD_COUNT_BITS)),
            free: m.register_of("free", Bits::ones(count)),
            stale: m.register_of("stale", Bits::ones(count)),
            next: m.register_of("next_slot", Valid::never(index_of(count))),
        };
        slots.loads.write(describing.valid, slots.next().value, describing.value);
        slots
    }

    /// The slot that the next load gets.
    pub fn next(&self) -> Valid<Bits> {
        self.next.value()
    }

    pub fn load(&self, slot: Bits) -> Load {
        self.loads.read(slot)
    }

    /// `arrived` is a slot and the lanes of it that are written. Returns whether they are its last.
    pub fn update(self, m: &Module, sent: Bit, arrived: Valid<(Bits, Bits)>) -> Bit {
        let (free, stale) = (self.free.value(), self.stale.value());
        let (slot, lanes) = arrived.value;
        let before = self.received.read(slot).gate(!stale.bit_at(slot));
        let received = before + lanes.count_ones().extend(WORD_COUNT_BITS);
        self.received.write(arrived.valid, slot, received);
        let complete = arrived.valid.select(received.eq(self.load(slot).words), low());

        let counted = only(arrived.valid, slot, free.width());
        let finished = counted.gate(complete);
        let drawing = sent | !self.next().valid;
        self.next.load_when(drawing, Valid { valid: free.any(), value: first_member(free) });
        self.free.load(free & !lowest_one(free).gate(drawing) | finished);
        self.stale.load(stale & !counted | finished);

        m.assert("data_is_for_a_load_in_flight", (counted & free).none());
        m.cover("out_of_load_slots", free.none() & !self.next().valid);
        complete
    }
}
