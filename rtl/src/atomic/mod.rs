//! Atomic operations: a read, some arithmetic and a write, with no other access between them.
//!
//! Shared memory and each slice of the L2 have one of these units in front of them. An ordinary request
//! passes straight through. An atomic one is held there, and the memory sees two ordinary steps:
//!
//! ```text
//! atom.add of 5, on a word that holds 10:   read (10) ─► add ─► write (15)
//! ```
//!
//! The answer to the read, 10, is also the thread's result. The unit serves one thread at a time, and every
//! later request stalls from the read until the write. The arithmetic takes two cycles, or seven for a float.

mod arithmetic;

use heddle_isa::field;

use self::arithmetic::{AtomicOperands, arithmetic};
use crate::common::*;

/// Bits in the widest value.
pub const PAIR_BITS: usize = 2 * WORD_BITS;
/// The most words of operands: a 64-bit value to compare with, and one to store. They travel where a
/// store's data would, and even the narrowest sector holds them.
pub const OPERAND_WORDS: usize = 4;

/// What one thread does to a sector.
#[derive(Clone, Copy, Bundle)]
pub struct Atomic {
    /// Which operation it is, as `atom` encodes that.
    pub function: Bits,
    /// It works on 64 bits.
    pub wide: Bit,
    /// Which word of the sector it changes.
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

/// A request to the memory, which is held steady until its last step is taken.
#[derive(Clone, Bundle)]
pub struct HeldRequest {
    pub valid: Bit,
    pub write: Bit,
    pub data: Bits,
    pub strobe: Bits,
    pub atomic: Option<Valid<Atomic>>,
}

/// What the memory is actually asked for: an ordinary read or write.
#[derive(Clone, Bundle)]
pub struct ArrayStep {
    pub valid: Bit,
    pub write: Bit,
    pub data: Bits,
    pub strobe: Bits,
    /// The request is finished when this step is taken.
    pub last: Bit,
}

/// What the memory does about the steps.
#[derive(Clone, Bundle)]
pub struct StepReply {
    /// The memory takes the step that is offered.
    pub taken: Bit,
    /// The sector that the atomic operation has read.
    pub old: Valid<Bits>,
    /// The whole answer to that read has arrived. A slice answers with a line, so that may be later than `old`.
    pub answered: Bit,
}

impl StepReply {
    pub fn shape(sector: Bits) -> Self {
        Self { taken: low(), old: Valid::never(sector), answered: low() }
    }
}

/// Read: keep the aligned pair of words that holds the old value. It is valid for one cycle, once the
/// whole answer has arrived.
#[hardware]
fn take_old_value(m: &Module, atomic: Atomic, old: Valid<Bits>, answered: Bit) -> Valid<Bits> {
    Valid {
        valid: m.delay("pair_valid", answered),
        value: m.capture("pair", old.valid, atomic.pair_of(old.value)),
    }
}

/// Write: the new value, copied all through a sector of `banks` words, and the strobes of its own bytes.
#[hardware]
fn write_back(m: &Module, atomic: Atomic, new: &Valid<Bits>, banks: usize) -> (Bits, Bits) {
    let result = m.capture("result", new.valid, new.value);
    let new_pair = atomic.wide.select(result, result.low(WORD_BITS).repeat(2));
    let written_words = those(0..banks as u64, |bank| {
        quotient(atomic.bank, 2).eq(bank / 2) & (atomic.wide | atomic.bank.bit(0).eq(bank % 2))
    });
    let strobe = Bits::pack(written_words.bits().into_iter().map(|word| word.repeat(WORD_BYTES)));
    (new_pair.repeat(banks / 2), strobe)
}

/// Turns an atomic request into a read and a write, and passes any other request straight on. With
/// `flush`, an FP32 addition treats subnormals as zeros.
#[hardware]
pub fn atomic_unit(
    parent: &Module,
    config: &Config,
    request: HeldRequest,
    reply: StepReply,
    flush: bool,
) -> ArrayStep {
    if request.atomic.is_none() {
        let HeldRequest { valid, write, data, strobe, .. } = request;
        return ArrayStep { valid, write, data, strobe, last: high() };
    }
    let m = &parent.child("atomic_unit", "atomics");
    let HeldRequest { valid, write, data, strobe, atomic } = m.input("request", request);
    let StepReply { taken, old, answered } = m.input("", reply);
    let Valid { valid: is_atomic, value: atomic } = atomic.expect("checked above");

    let old_pair = take_old_value(m, atomic, old, answered);
    let operands = old_pair.map(|pair| AtomicOperands {
        function: atomic.function,
        wide: atomic.wide,
        old: atomic.bank.bit(0).select(pair >> WORD_BITS, pair),
        operands: data.low(OPERAND_WORDS * WORD_BITS),
    });
    let new = arithmetic(m, config, operands, flush);

    /// The atomic operation's read has been taken, and its write has not.
    let begun = m.register("begun", 1, 0);
    begun.load_when(taken, is_atomic & !begun.value());
    /// The new value is ready to be written.
    let computed = m.register("computed", 1, 0);
    computed.load(new.valid | computed.value() & !taken);
    let (new_data, new_strobe) = write_back(m, atomic, &new, data.width() / WORD_BITS);
    let (data, strobe) = computed.value().select((new_data, new_strobe), (data, strobe));

    m.assert(
        "computes_only_for_a_held_request",
        new.valid.implies(begun.value() & !computed.value()),
    );
    let follows = m.delay("finished", taken & begun.value());
    m.cover("atomic_followed_an_atomic", follows & valid.select(is_atomic, low()));
    m.cover("wide_atomic", computed.value() & atomic.wide);
    let step = ArrayStep {
        valid: valid & begun.value().implies(computed.value()),
        write: is_atomic.select(begun.value(), write),
        data,
        strobe,
        last: is_atomic.implies(begun.value()),
    };
    m.output("step", step)
}
