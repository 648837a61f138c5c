//! Hsiao's code for a word: it corrects any one wrong bit, and detects any two. It is combinational.
//!
//! Each data bit counts toward three of the seven check bits, a different three for each. The *syndrome* is
//! the set of the checks that fail. Data bit 0 counts toward checks 0, 1 and 2, so the syndrome `0000111` says
//! that bit 0 is wrong. Two wrong bits make an even number of checks fail, which no single bit can.

use heddle_isa::abi::CHECK_BITS;

use crate::common::*;

/// What a stored word turns out to be.
#[derive(Clone, Copy, Bundle)]
pub struct CheckedWord {
    pub word: Bits,
    pub corrected: Bit,
    pub failed: Bit,
}

/// For each data bit, the set of its check bits.
fn columns() -> impl Iterator<Item = u64> {
    (0u64..1 << CHECK_BITS).filter(|set| set.count_ones() == 3).take(WORD_BITS)
}

#[hardware]
fn checks(word: Bits) -> Bits {
    those(0..CHECK_BITS, |check| {
        let covered = columns().enumerate().map(|(bit, column)| (column >> check & 1) << bit);
        (word & covered.sum::<u64>()).parity()
    })
}

/// Adds seven check bits above a word. A word of zeros has check bits of zeros.
#[hardware]
pub fn encode(parent: &Module, name: &str, word: Bits) -> Bits {
    let m = &parent.child("secded_encoder", name);
    let word = m.input("word", word);
    m.output("stored", checks(word).append(word))
}

/// Checks a stored word. It corrects one wrong bit, and reports two.
#[hardware]
pub fn decode(parent: &Module, name: &str, stored: Bits) -> CheckedWord {
    let m = &parent.child("secded_decoder", name);
    let stored = m.input("stored", stored);
    let word = stored.low(WORD_BITS);
    let syndrome = checks(word) ^ stored.high(CHECK_BITS);
    let mended = CheckedWord {
        word: word ^ those(columns(), |column| syndrome.eq(column)),
        corrected: syndrome.parity(),
        failed: !syndrome.parity(),
    };
    m.output("read", syndrome.any().select(mended, CheckedWord { word, ..mended.zeroed() }))
}
