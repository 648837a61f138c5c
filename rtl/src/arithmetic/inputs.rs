//! The inputs of a lane that come from the instruction, and not from a register. It is combinational.
//!
//! `fadd r2, r0, 1.5` is computed as `r0 * 1.0 + 1.5`, so its `y` is 1.0 and its `z` is 1.5.

use heddle_isa::Opcode;
use heddle_isa::field::{self, OperandKind, Rounding};

use crate::common::*;
use crate::float::Format;
use crate::pipeline::adds_b;

/// What `x`, `y` and `z` are in every lane when they are not read from registers.
#[hardware]
pub fn uniform_inputs(word: Word, uniform: Bits) -> [Bits; 3] {
    let zero = Bits::zero(WORD_BITS);
    let scale = word.get(field::SHIFT).gate(word.is(Opcode::Iscadd));
    let unit = word.is(Opcode::Fadd).select(Format::SINGLE.one(), one_hot(scale, WORD_BITS));
    // A multiplication adds -0, which leaves even a zero product's sign alone. Rounding down needs +0.
    let neutral = word.is(Opcode::Fmul) & !word.has(field::ROUNDING, Rounding::Down);
    first_of(
        [
            (adds_b(word), [zero, unit, uniform]),
            (word.b_is(OperandKind::SwappedConstant), [zero, zero, uniform]),
        ],
        [zero, uniform, neutral.append(Bits::zero(WORD_BITS - 1))],
    )
}

/// What an instruction does to the sign of one float source: `|x|`, and then `-x`.
#[derive(Clone, Copy, Bundle)]
pub struct SignChange {
    /// Clear the sign.
    pub absolute: Bit,
    /// Then flip it.
    pub negate: Bit,
}

impl SignChange {
    /// The modifiers of source number `n`.
    pub fn of(word: Word, n: usize) -> Self {
        Self { absolute: word.get(field::ABSOLUTE[n]), negate: word.get(field::NEGATE[n]) }
    }

    pub fn apply(self, value: Bits) -> Bits {
        (value.top() & !self.absolute ^ self.negate).append(value.low(value.width() - 1))
    }
}

/// The change of sign for each input of an FMA lane.
#[hardware]
pub fn float_signs(word: Word) -> [SignChange; 3] {
    let [a, b, c] = [0, 1, 2].map(|n| SignChange::of(word, n));
    let none = a.zeroed();
    first_of(
        [(word.is(Opcode::Fadd), [a, none, b]), (word.is(Opcode::Fmul), [a, b, none])],
        [a, b, c],
    )
}
