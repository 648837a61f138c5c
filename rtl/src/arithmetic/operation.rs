//! How an instruction's operands reach the three inputs of a lane: `x`, `y` and `z`.
//!
//! Most arithmetic is cast as `x * y + z`, so that a lane needs only one adder. An addition, for
//! one, multiplies by 1.

use heddle_isa::field::{self, OperandKind, Rounding};
use heddle_isa::{Opcode, Register, Slot};

use crate::common::*;
use crate::float::Format;

/// Where one input of the lanes comes from.
#[derive(Clone, Copy, Bundle)]
pub struct Source {
    /// Whether it is read from the register file. If not, it is one of the [`uniform_inputs`].
    pub read: Bit,
    pub register: Bits,
}

/// An issued arithmetic instruction.
#[derive(Clone, Bundle)]
pub struct Operation {
    pub word: Word,
    /// Operand `b`, when that is the same for every thread.
    pub uniform: Bits,
    pub sources: [Source; 3],
    pub warp: Bits,
    pub entry: Bits,
    pub register_base: Bits,
    pub executed: Bits,
    /// `ps` for the threads that execute. For the others, what `pd` is to become.
    pub predicates: Bits,
}

/// One cycle's work for the lanes: a beat, or the part of one that the conversion lanes take.
#[derive(Clone, Bundle)]
pub struct Step {
    pub word: Word,
    /// The first thread of the step.
    pub thread: Bits,
    pub executed: Bits,
    pub predicates: Bits,
    pub x: Vec<Bits>,
    pub y: Vec<Bits>,
    pub z: Vec<Bits>,
}

/// Whether operand `b` is an addend, and so goes to `z`.
fn adds_b(word: Word) -> Bit {
    use Opcode::{Fadd, Iadd, Irsub, Iscadd, Isub, Mov, Movi, S2r};
    word.is_any(&[Mov, Movi, S2r, Iadd, Isub, Irsub, Iscadd, Fadd])
}

pub fn lane_sources(word: Word) -> [Source; 3] {
    let source = |used: Bit, register: Bits| Source {
        read: used & !encodes(register, Register::ZERO),
        register,
    };
    let a = source(word.uses(&[Slot::A]), word.get(field::A));
    let b = source(word.b_is(OperandKind::Register), word.get(field::B_REGISTER));
    let c = source(word.uses(&[Slot::C]), word.get(field::C));
    let none = a.zeroed();

    first_of(
        [
            (adds_b(word), [a, none, b]),
            (word.b_is(OperandKind::SwappedConstant), [a, c, none]),
            // The shifter funnels `z:x`.
            (word.is(Opcode::Shl), [none, b, a]),
        ],
        [a, b, c],
    )
}

/// What `x`, `y` and `z` are in every lane when they are not read from registers.
pub fn uniform_inputs(word: Word, uniform: Bits) -> [Bits; 3] {
    let zero = Bits::zero(WORD_BITS);
    let scale = word.get(field::SHIFT).gate(word.is(Opcode::Iscadd));
    let unit = word.is(Opcode::Fadd).select(Format::SINGLE.one(), one_hot(scale, WORD_BITS));
    // The zero that changes no product, whatever its sign.
    let neutral = word.is(Opcode::Fmul) & !word.has(field::ROUNDING, Rounding::Down);
    first_of(
        [
            (adds_b(word), [zero, unit, uniform]),
            (word.b_is(OperandKind::SwappedConstant), [zero, zero, uniform]),
        ],
        [zero, uniform, neutral.append(Bits::zero(WORD_BITS - 1))],
    )
}

/// For each input of an FMA lane: whether to clear its sign, and whether to flip it then.
pub fn float_signs(word: Word) -> [(Bit, Bit); 3] {
    let [a, b, c] = [0, 1, 2].map(|n| (word.get(field::ABSOLUTE[n]), word.get(field::NEGATE[n])));
    let none = (low(), low());
    first_of(
        [(word.is(Opcode::Fadd), [a, none, b]), (word.is(Opcode::Fmul), [a, b, none])],
        [a, b, c],
    )
}
