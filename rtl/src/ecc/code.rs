//! Hsiao's code for a word: it corrects any one wrong bit, and detects any two.
//!
//! Each data bit counts toward three of the seven check bits, a different three for each. So the
//! *syndrome*, the checks that fail, names one wrong bit; and two leave an even number failing.

use heddle_isa::abi::CHECK_BITS;

use crate::common::*;

/// What a stored word turns out to be.
#[derive(Clone, Copy, Bundle)]
pub struct Decoded {
    pub word: Bits,
    pub corrected: Bit,
    pub failed: Bit,
}

/// For each data bit, the set of its check bits.
fn columns() -> impl Iterator<Item = u64> {
    (0u64..1 << CHECK_BITS).filter(|set| set.count_ones() == 3).take(WORD_BITS)
}

fn checks(word: Bits) -> Bits {
    those(0..CHECK_BITS, |check| {
        let covered = columns().enumerate().map(|(bit, column)| (column >> check & 1) << bit);
        (word & covered.sum::<u64>()).parity()
    })
}

/// The word, with its check bits above it. Zeros encode as zeros.
pub fn encode(parent: &Module, name: &str, word: Bits) -> Bits {
    let m = &parent.child("secded_encoder", name);
    let word = m.input("word", word);
    m.output("stored", checks(word).append(word))
}

pub fn decode(parent: &Module, name: &str, stored: Bits) -> Decoded {
    let m = &parent.child("secded_decoder", name);
    let stored = m.input("stored", stored);
    let word = stored.low(WORD_BITS);
    let syndrome = m.wire("syndrome", checks(word) ^ stored.high(CHECK_BITS));
    let mended = Decoded {
        word: word ^ those(columns(), |column| syndrome.eq(column)),
        corrected: syndrome.parity(),
        failed: !syndrome.parity(),
    };
    m.output("read", syndrome.any().select(mended, Decoded { word, ..mended.zeroed() }))
}
