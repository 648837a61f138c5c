//! How an instruction's operands reach the three inputs of a lane: `x`, `y` and `z`.
//!
//! Most arithmetic is cast as `x * y + z`, so that a lane needs only one adder. An addition, for
//! one, multiplies by 1.

use heddle_isa::field::{self, OperandKind, Rounding};
use heddle_isa::{Opcode, Register, Slot, Unit};

use crate::common::*;
use crate::float::Format;
use crate::front_end::reads_pairs;

/// Which lanes an instruction takes.
#[derive(Clone, Copy, Encoded)]
pub enum Lanes {
    Integer,
    Float,
    Convert,
    Special,
    Double,
    Shuffle,
    /// None: its operand goes to the divergence unit.
    Leader,
}

impl Lanes {
    pub fn of(word: Word) -> Enum<Self> {
        let others = [
            (word.runs_on(Unit::Float), Self::Float),
            (word.runs_on(Unit::Convert), Self::Convert),
            (word.runs_on(Unit::Special), Self::Special),
            (word.runs_on(Unit::Double), Self::Double),
            (word.is(Opcode::Shfl), Self::Shuffle),
            (word.runs_on(Unit::Control), Self::Leader),
        ];
        first_of(others.map(|(when, lanes)| (when, Enum::of(lanes))), Enum::of(Self::Integer))
    }

    /// The threads in one step: none, where the lanes are not built.
    pub fn stride(self, config: &Config) -> usize {
        match self {
            Self::Integer | Self::Float | Self::Leader => config.lanes,
            Self::Convert => config.lanes_of(Unit::Convert),
            Self::Shuffle => config.lanes_of(Unit::Warp),
            Self::Special => config.lanes_of(Unit::Special),
            Self::Double => 2 * config.lanes_of(Unit::Double),
        }
    }

    /// Whether these are the `chosen`. For lanes that are not built, a constant that costs no logic.
    pub fn are(self, chosen: Enum<Self>, config: &Config) -> Bit {
        if self.stride(config) == 0 { low() } else { chosen.is(self) }
    }

    /// Whether the results of the `chosen` come [`super::LATE`].
    pub fn are_late(chosen: Enum<Self>, config: &Config) -> Bit {
        Self::Special.are(chosen, config) | Self::Double.are(chosen, config)
    }
}

/// Where one input of the lanes comes from.
#[derive(Clone, Copy, Bundle)]
pub struct Source {
    /// Whether it is read from the register file. If not, it is one of the [`uniform_inputs`].
    pub read: Bit,
    pub register: Bits,
    pub pair: Bit,
    /// For FP64: whether the upper word is taken first, so that the three reads use three banks.
    pub upper_first: Bit,
}

/// An issued arithmetic instruction.
#[derive(Clone, Bundle)]
pub struct Operation {
    pub word: Word,
    pub lanes: Enum<Lanes>,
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

/// One cycle's work for the lanes: a beat, or the part of one that fewer lanes take.
#[derive(Clone, Bundle)]
pub struct Step {
    pub word: Word,
    pub lanes: Enum<Lanes>,
    /// The first thread of the step.
    pub thread: Bits,
    /// FP64 and shuffles visit each thread twice, and this is the second time.
    pub second: Bit,
    /// For each input, [`Source::upper_first`].
    pub upper_first: [Bit; 3],
    pub executed: Bits,
    pub predicates: Bits,
    pub x: Vec<Bits>,
    pub y: Vec<Bits>,
    pub z: Vec<Bits>,
}

/// One thread's part of a step.
#[derive(Clone, Copy, Bundle)]
pub struct Share {
    pub executed: Bit,
    pub predicate: Bit,
    pub operands: [Bits; 3],
}

impl Step {
    /// The threads of a step of `count`. Lane `n` serves the places `n`, `n + count`, ... of a beat.
    pub fn share(&self, count: usize) -> Vec<Share> {
        let places = (0..self.x.len()).map(|n| Share {
            executed: self.executed.bit(n),
            predicate: self.predicates.bit(n),
            operands: [self.x[n], self.y[n], self.z[n]],
        });
        let parts: Vec<_> = places.collect::<Vec<_>>().chunks(count).map(<[_]>::to_vec).collect();
        remainder(quotient(self.thread, count), parts.len()).choose(&parts)
    }
}

/// Whether operand `b` is an addend, and so goes to `z`.
fn adds_b(word: Word) -> Bit {
    use Opcode::{Adr, Barn, Fadd, Iadd, Irsub, Iscadd, Isub, Mov, Movi, S2r, Vote};
    word.is_any(&[Mov, Movi, Adr, S2r, Vote, Barn, Iadd, Isub, Irsub, Iscadd, Fadd])
}

pub fn lane_sources(word: Word) -> [Source; 3] {
    let source = |used: Bit, register: Bits| Source {
        read: used & !encodes(register, Register::ZERO),
        register,
        pair: reads_pairs(word),
        upper_first: low(),
    };
    let a = source(word.uses(&[Slot::A]), word.get(field::A));
    let b = source(word.b_is(OperandKind::Register), word.get(field::B_REGISTER));
    let c = source(word.uses(&[Slot::C]), word.get(field::C));
    let none = a.zeroed();

    let [x, y, z] = first_of(
        [
            (adds_b(word), [a, none, b]),
            (word.is(Opcode::Brx), [none, none, a]),
            (word.b_is(OperandKind::SwappedConstant), [a, c, none]),
            // The shifter funnels `z:x`.
            (word.is(Opcode::Shl), [none, b, a]),
        ],
        [a, b, c],
    );
    // A pair fills two banks, and there are two such halves of the file.
    let shares_banks = x.register.bit(2).eq(z.register.bit(2));
    [x, Source { upper_first: high(), ..y }, Source { upper_first: shares_banks, ..z }]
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
