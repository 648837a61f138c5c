//! The atomic unit, in front of an array that stalls and answers when it likes.
//!
//! The lowest bit of one word is followed from the read to the write. The arithmetic on whole values needs no
//! state, so it is checked apart. There are no floats.

use heddle_isa::field::{self, Atomic as Function};

use super::Proof;
use super::ghost::{any_index, finishes, free_index};
use crate::atomic::arithmetic::{AtomicOperands, integer};
use crate::atomic::{ArrayStep, Atomic, HeldRequest, StepReply, atomic_unit};
use crate::common::*;

pub const PROOF: Proof = Proof {
    name: "atomic",
    claim: "makes one read and one write of each operation, with the right value, and finishes",
    small: |config| (config.atomic_lanes, config.fp64_lanes) = (2, 0),
    harness,
};

/// The functions in which a result's lowest bit follows from the operands' lowest bits.
const BITWISE: [Function; 5] =
    [Function::Add, Function::And, Function::Or, Function::Xor, Function::Exchange];

/// What PTX says that an integer function leaves in the place of `x`.
#[hardware]
fn meaning(function: Function, [x, c, replacement]: [Bits; 3]) -> Bits {
    let sign = 1 << (x.width() - 1);
    let is_less_signed = (x ^ sign).lt(c ^ sign);
    match function {
        Function::Add | Function::FloatAdd => x + c,
        Function::Min => x.lt(c).select(x, c),
        Function::Max => x.lt(c).select(c, x),
        Function::SignedMin => is_less_signed.select(x, c),
        Function::SignedMax => is_less_signed.select(c, x),
        Function::Increment => (x + 1).gate(x.lt(c)),
        Function::Decrement => (x.none() | x.gt(c)).select(c, x - 1),
        Function::And => x & c,
        Function::Or => x | c,
        Function::Xor => x ^ c,
        Function::Exchange => c,
        Function::CompareAndSwap => x.eq(c).select(replacement, x),
    }
}

fn code(function: Function) -> Bits {
    number(field::ATOMIC.span.width, function as usize)
}

/// One lane's arithmetic, for every integer function and all values of 32 and 64 bits.
#[hardware]
fn check_arithmetic(m: &Module) {
    let old = m.input("any_old", Bits::zero(2 * WORD_BITS));
    let operands = m.input("any_operands", Bits::zero(4 * WORD_BITS));
    let functions = Function::ALL.iter().filter(|it| **it != Function::FloatAdd);
    for (&function, bits) in functions.flat_map(|it| [(it, WORD_BITS), (it, 2 * WORD_BITS)]) {
        let wide = Bits::from(bits > WORD_BITS);
        let got = integer(AtomicOperands { function: code(function), wide, old, operands });
        let [c, replacement] = [0, 1].map(|n| operands.chunks(bits)[n]);
        let expected = meaning(function, [old.low(bits), c, replacement]);
        let name = format!("computes_{function:?}_of_{bits}_bits").to_lowercase();
        m.assert(&name, got.low(bits).eq(expected));
    }
}

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let words = config.banks.max(4);
    let mut config = config.clone();
    (config.banks, config.atomics_in_flight) = (words, 2);
    check_arithmetic(m);
    let any_sector = |name| m.input(name, Bits::zero(words * WORD_BITS));
    let function = free_index(m, "function", BITWISE.len()).choose(&BITWISE.map(code));
    let (is_atomic, changed) = (m.input("is_atomic", low()), m.input("changed", Bits::zero(words)));
    let request = HeldRequest {
        valid: high(),
        write: m.input("write", low()) | is_atomic,
        data: any_sector("data"),
        strobe: those(changed.bits(), |word| word.repeat(WORD_BYTES)),
        atomic: Some(Valid {
            valid: is_atomic,
            value: Atomic { function, wide: m.input("wide", low()) & changed.bit(0) },
        }),
    };
    let (offered, _) = m.stream("offered", m.input("asks", low()) & changed.any(), request);
    let held = offered.stage(m, "held");
    let HeldRequest { write, data, strobe, atomic, .. } = held.payload.clone();
    let Valid { valid: is_atomic, value: Atomic { function, wide } } =
        atomic.expect("it was given one");

    let reply = m.forward("reply", StepReply::shape(data));
    let request = HeldRequest { valid: held.valid, ..held.payload.clone() };
    let step: ArrayStep = atomic_unit(m, &config, request, reply.value(), false);
    let [takes, sends, ends] = ["takes", "sends", "ends"].map(|name| m.input(name, low()));
    let taken = step.valid & takes;
    let finished = held.accept(taken & step.last);

    // The sector comes some time after the read, and the end of the answer with it or later.
    let reads = taken & is_atomic & !step.write;
    let has_read = set_register(m, "has_read", reads, finished);
    let owes_sector = set_register(m, "owes_sector", reads, sends & !reads);
    let owes_end = set_register(m, "owes_end", reads, ends & !reads & owes_sector.implies(sends));
    let old = Valid { valid: owes_sector & sends, value: any_sector("old") };
    reply.drive(StepReply {
        taken,
        old: old.clone(),
        answered: owes_end & ends & owes_sector.implies(sends),
    });

    let watched = any_index(m, "watched_word", words);
    let bit = |sector: Bits| watched.choose(&sector.chunks(WORD_BITS)).bit(0);
    let before = m.capture("before", old.valid, bit(old.value));
    let results =
        BITWISE.map(|it| (encodes(function, it), meaning(it, [before, bit(data), low()])));
    let expected = one_hot_select(&results);
    let writes_back = step.valid & is_atomic & has_read;
    let changes_it = watched.choose(&strobe.chunks(WORD_BYTES)).any();
    let is_plain = step.last & step.write.eq(write) & step.data.eq(data);

    m.assert("steps_only_for_a_request", step.valid.implies(held.valid & step.strobe.eq(strobe)));
    m.assert(
        "passes_an_ordinary_request_on",
        (held.valid & !is_atomic).implies(step.valid & is_plain),
    );
    m.assert("reads_first", (step.valid & is_atomic & !has_read).implies(!step.write & !step.last));
    m.assert(
        "then_writes_once_it_has_the_answer",
        writes_back.implies(step.write & step.last & !owes_end),
    );
    m.assert(
        "writes_the_new_value",
        (writes_back & changes_it & !wide).implies(bit(step.data).eq(expected)),
    );
    finishes(m, words + 4, held.valid & !finished, takes & sends & ends);
    m.cover("changed_a_word", writes_back & changes_it & !wide & expected.ne(before));
    format!("words {words}, lanes {}", config.atomic_lanes.min(words))
}
