//! An arithmetic instruction on its way to the lanes, whose three inputs are `x`, `y` and `z`.
//!
//! Most arithmetic is cast as `x * y + z`, so that a lane needs only one adder. For example,
//! `iadd r2, r0, r1` becomes `r0 * 1 + r1`: `x` reads `r0`, `y` reads no register, and `z` reads `r1`.

use heddle_isa::field::{self, OperandKind};
use heddle_isa::{Opcode, Slot, Unit};

use super::reads_pairs;
use crate::common::*;

/// The cycles from taking a credit for the arithmetic collector until it can be taken again, not
/// counting the instruction's beats.
const CREDIT_CYCLES: usize = 3;

/// How many instructions the arithmetic collector's queue holds: enough to keep the lanes busy.
pub fn arithmetic_queue_depth(config: &Config) -> usize {
    config.queue_depth(1 + CREDIT_CYCLES.div_ceil(config.beats()))
}

/// The cycles for which an instruction holds a credit of the narrow lanes, beyond those that it keeps them busy.
const NARROW_CREDIT_CYCLES: usize = 18;

/// How many instructions can be on their way through the narrow lanes: enough to keep the widest of them busy.
pub fn narrow_queue_depth(config: &Config) -> usize {
    let widest = Lanes::NARROW.map(|lanes| lanes.count(config)).into_iter().fold(1, usize::max);
    let enough = 1 + (NARROW_CREDIT_CYCLES + config.lane_latency).div_ceil(WARP_SIZE / widest);
    config.queue_depth(enough.min(config.lanes).min(8))
}

/// How many beats can be on their way through the narrow lanes.
pub fn narrow_beats(config: &Config) -> usize {
    config.queue_depth(config.beats() * narrow_queue_depth(config))
}

/// Which lanes an instruction takes.
#[derive(Clone, Copy, Encoded)]
pub enum Lanes {
    Integer,
    Float,
    Convert,
    Special,
    Double,
    Shuffle,
    /// It takes no lanes, and its operand goes to the divergence unit.
    Leader,
    Custom,
}

#[hardware]
impl Lanes {
    /// Those of which a partition may have fewer than `lanes`.
    pub const NARROW: [Self; 5] =
        [Self::Convert, Self::Special, Self::Double, Self::Shuffle, Self::Custom];

    pub fn of(word: Word) -> Enum<Self> {
        let others = [
            (word.runs_on(Unit::Float), Self::Float),
            (word.runs_on(Unit::Convert), Self::Convert),
            (word.runs_on(Unit::Special), Self::Special),
            (word.runs_on(Unit::Double), Self::Double),
            (word.is(Opcode::Shfl), Self::Shuffle),
            (word.runs_on(Unit::Control), Self::Leader),
            (word.runs_on(Unit::Custom), Self::Custom),
        ];
        first_of(others.map(|(when, lanes)| (when, Enum::of(lanes))), Enum::of(Self::Integer))
    }

    /// How many of these lanes a partition has.
    pub fn count(self, config: &Config) -> usize {
        match self {
            Self::Integer | Self::Float | Self::Leader => config.lanes,
            Self::Convert => config.lanes_of(Unit::Convert),
            Self::Shuffle => config.lanes_of(Unit::Warp),
            Self::Special => config.lanes_of(Unit::Special),
            Self::Custom => config.lanes_of(Unit::Custom),
            Self::Double => config.lanes_of(Unit::Double),
        }
    }

    /// Whether `chosen` names these lanes. If the machine lacks them, that is a constant and costs no logic.
    pub fn are(self, chosen: Enum<Self>, config: &Config) -> Bit {
        if self.count(config) == 0 { low() } else { chosen.is(self) }
    }
}

/// Where one input of the lanes comes from.
#[derive(Clone, Copy, Bundle)]
pub struct OperandSource {
    /// The input is read from the register file. If this is low, it comes from the instruction.
    pub read: Bit,
    /// The register that it is read from.
    pub register: Bits,
    /// The input is 64 bits wide, and lies in two registers.
    pub pair: Bit,
    /// For FP64: whether the upper word is taken first, so that the three reads use three banks.
    pub upper_first: Bit,
}

/// An issued arithmetic instruction.
#[derive(Clone, Bundle)]
pub struct ArithmeticOperation {
    pub word: Word,
    /// Which lanes it takes.
    pub lanes: Enum<Lanes>,
    /// Operand `b`, when that is the same for every thread.
    pub uniform: Bits,
    pub sources: [OperandSource; 3],
    /// The warp that it belongs to.
    pub warp: WarpId,
    /// The scoreboard entry that it holds.
    pub entry: Bits,
    /// Where the warp's registers begin.
    pub register_base: Bits,
    /// The threads that the lanes must serve.
    pub executed: ThreadMask,
    /// In a thread that the lanes serve, its source predicate. In any other thread, the value that the
    /// destination predicate is to have.
    pub predicates: ThreadMask,
}

/// The operands of one beat of an instruction.
#[derive(Clone, Bundle)]
pub struct Step {
    pub word: Word,
    /// Which lanes it takes.
    pub lanes: Enum<Lanes>,
    /// It is an integer step whose results leave as soon as they are computed.
    pub quick: Bit,
    /// The first thread of the step. For the narrow lanes, it moves on through the beat.
    pub thread: Bits,
    /// FP64 and shuffles visit each thread twice, and this is the second time.
    pub second: Bit,
    /// For each input, [`OperandSource::upper_first`].
    pub upper_first: [Bit; 3],
    /// A bit for each lane, set if its thread executes.
    pub executed: Bits,
    /// Each lane's source predicate.
    pub predicates: Bits,
    /// Each lane's first input.
    pub x: Vec<Bits>,
    /// Each lane's second input.
    pub y: Vec<Bits>,
    /// Each lane's third input.
    pub z: Vec<Bits>,
}

/// One thread's part of a step.
#[derive(Clone, Copy, Bundle)]
pub struct LaneWork {
    pub executed: Bit,
    pub predicate: Bit,
    pub operands: [Bits; 3],
}

impl Step {
    /// The work of a unit that has only `count` lanes. Over a beat's steps, its lane `n` serves the
    /// beat's threads `n`, `n + count` and so on.
    pub fn share(&self, count: usize) -> Vec<LaneWork> {
        let threads = (0..self.x.len()).map(|n| LaneWork {
            executed: self.executed.bit(n),
            predicate: self.predicates.bit(n),
            operands: [self.x[n], self.y[n], self.z[n]],
        });
        let parts: Vec<_> = threads.collect::<Vec<_>>().chunks(count).map(<[_]>::to_vec).collect();
        remainder(quotient(self.thread, count), parts.len()).choose(&parts)
    }
}

/// What the narrow lanes have computed in one cycle, copied across a whole beat.
#[derive(Clone, Bundle)]
pub struct NarrowResults {
    /// The lanes of the beat that they are for.
    pub served: Bits,
    pub values: Vec<NarrowResult>,
}

#[derive(Clone, Copy, Bundle)]
pub struct NarrowResult {
    /// The result, or its lower word.
    pub lower: Bits,
    /// The upper word of an FP64 result.
    pub upper: Option<Bits>,
    /// The predicate that the instruction writes.
    pub predicate: Bit,
}

/// Whether operand `b` is an addend, and so goes to `z`.
pub fn adds_b(word: Word) -> Bit {
    use Opcode::{Adr, Barn, Fadd, Iadd, Irsub, Iscadd, Isub, Mov, Movi, S2r, Vote};
    let additions = [Mov, Movi, Adr, S2r, Vote, Barn, Iadd, Isub, Irsub, Iscadd, Fadd];
    word.is_such("adds_b", |opcode| additions.contains(&opcode))
}

/// The registers that `x`, `y` and `z` read.
#[hardware]
pub fn lane_sources(word: Word) -> [OperandSource; 3] {
    let source = |used: Bit, register: Bits| OperandSource {
        read: used & !is_rz(register),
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
    // A pair of registers lies in banks 0 and 1, or in banks 2 and 3.
    let shares_banks = x.register.bit(2).eq(z.register.bit(2));
    [
        x,
        OperandSource { upper_first: high(), ..y },
        OperandSource { upper_first: shares_banks, ..z },
    ]
}
