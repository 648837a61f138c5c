//! Atomic operations: a read, some arithmetic and a write, with nothing between them.
//!
//! Shared memory and each slice of the L2 have one of these units at their door. It serves one
//! thread at a time, and holds the door from the read until the write. The arithmetic takes two
//! cycles, or seven for a float.

mod arithmetic;

use heddle_isa::field;

use self::arithmetic::{Inputs, arithmetic};
use crate::common::*;

/// Bits in the widest value.
pub const PAIR_BITS: usize = 2 * WORD_BITS;
/// The most words of operands: a pair to compare with, and a pair to store. They travel in the place
/// of a store's data, and the narrowest sector holds them.
pub const OPERAND_WORDS: usize = 4;

/// What one thread does to a sector.
#[derive(Clone, Copy, Bundle)]
pub struct Atomic {
    pub function: Bits,
    pub wide: Bit,
    /// Its word of the sector.
    pub bank: Bits,
}

impl Atomic {
    pub fn new(word: Word, bank: Bits) -> Self {
        Self { function: word.get(field::ATOMIC), wide: word.get(field::WIDE), bank }
    }

    /// The aligned pair of words that holds its value.
    pub fn pair_of(self, sector: Bits) -> Bits {
        quotient(self.bank, 2).choose(&sector.chunks(PAIR_BITS))
    }
}

/// A request at a memory's door, which stays there until it is `finished`.
#[derive(Clone, Bundle)]
pub struct Door {
    pub valid: Bit,
    pub write: Bit,
    pub data: Bits,
    pub strobe: Bits,
    pub atomic: Option<Valid<Atomic>>,
}

/// What the memory is asked for in its place: an ordinary read or write.
#[derive(Clone, Bundle)]
pub struct Step {
    pub valid: Bit,
    pub write: Bit,
    pub data: Bits,
    pub strobe: Bits,
    /// The request leaves the door when this step is taken.
    pub last: Bit,
}

/// What the memory does about the steps.
#[derive(Clone, Bundle)]
pub struct Reply {
    pub taken: Bit,
    /// The sector that an atomic's read is for.
    pub old: Valid<Bits>,
    /// That read's answer ends, with this sector or a later one.
    pub answered: Bit,
}

impl Reply {
    pub fn shape(sector: Bits) -> Self {
        Self { taken: low(), old: Valid::never(sector), answered: low() }
    }
}

/// With `flush`, an FP32 addition takes subnormals for zeros.
pub fn atomic_unit(
    parent: &Module,
    config: &Config,
    door: Door,
    reply: Reply,
    flush: bool,
) -> Step {
    if door.atomic.is_none() {
        let Door { valid, write, data, strobe, .. } = door;
        return Step { valid, write, data, strobe, last: high() };
    }
    let m = &parent.child("atomic_unit", "atomics");
    let Door { valid, write, data, strobe, atomic } = m.input("door", door);
    let Reply { taken, old, answered } = m.input("", reply);
    let Valid { valid: is_atomic, value: atomic } = atomic.expect("checked above");

    let pair = Valid {
        valid: m.delay("pair_valid", answered),
        value: m.capture("pair", old.valid, atomic.pair_of(old.value)),
    };
    let inputs = pair.map(|pair| Inputs {
        function: atomic.function,
        wide: atomic.wide,
        old: atomic.bank.bit(0).select(pair >> WORD_BITS, pair),
        operands: data.low(OPERAND_WORDS * WORD_BITS),
    });
    let new = arithmetic(m, config, inputs, flush);

    let computed = m.register("computed", 1, 0);
    let begun = m.register("begun", 1, 0);
    begun.load_when(taken, is_atomic & !begun.value());
    computed.load(new.valid | computed.value() & !taken);
    let result = m.capture("result", new.valid, new.value);
    let result = atomic.wide.select(result, result.low(WORD_BITS).repeat(2));

    let banks = data.width() / WORD_BITS;
    let written = those(0..banks as u64, |bank| {
        quotient(atomic.bank, 2).eq(bank / 2) & (atomic.wide | atomic.bank.bit(0).eq(bank % 2))
    });
    let bytes = Bits::pack(written.bits().into_iter().map(|bank| bank.repeat(WORD_BYTES)));
    let (data, strobe) = computed.value().select((result.repeat(banks / 2), bytes), (data, strobe));

    m.assert("computes_only_for_the_door", new.valid.implies(begun.value() & !computed.value()));
    let follows = m.delay("finished", taken & begun.value());
    m.cover("atomic_followed_an_atomic", follows & valid.select(is_atomic, low()));
    m.cover("wide_atomic", computed.value() & atomic.wide);
    let step = Step {
        valid: valid & begun.value().implies(computed.value()),
        write: is_atomic.select(begun.value(), write),
        data,
        strobe,
        last: is_atomic.implies(begun.value()),
    };
    m.output("step", step)
}
