//! What the front end must know about an instruction: whether it is legal, where it goes, and
//! which registers it touches. Combinational.

use heddle_isa::field::{self, Atomic, OperandKind, Size};
use heddle_isa::{Immediate, Opcode, Predicate, Register, Slot, Unit, abi};

use crate::common::*;

/// The three ways out of the issue stage.
#[derive(Clone, Copy, Encoded)]
pub enum Pipe {
    Arithmetic,
    Memory,
    Control,
}

/// An instruction as it waits in a warp's buffer.
#[derive(Clone, Bundle)]
pub struct Decoded {
    pub word: Word,
    pub pc: Bits,
    /// Operand `b` if it is an immediate or a constant; else zero.
    pub uniform: Bits,
    pub pipe: Enum<Pipe>,
    pub illegal: Bit,
    /// Not an instruction: the running threads have come to, or past, others that wait.
    pub rejoin: Bit,
}

/// One, two or four registers, from a multiple of that many.
#[derive(Clone, Copy, Bundle)]
pub struct Registers {
    pub used: Bit,
    pub first: Bits,
    /// How many follow the first.
    pub more: Bits,
}

impl Registers {
    pub fn overlap(self, other: Self) -> Bit {
        let ignored = (self.more | other.more).extend(self.first.width());
        self.used & other.used & ((self.first ^ other.first) & !ignored).none()
    }
}

/// Everything that an instruction reads or writes. An unused predicate is `pt`.
#[derive(Clone, Bundle)]
pub struct Footprint {
    pub destination: Registers,
    pub sources: [Registers; 3],
    pub destination_predicate: Bits,
    pub source_predicates: [Bits; 3],
}

/// The [`Size`] of the value that a memory instruction loads, stores or changes.
pub fn access_size(word: Word) -> Bits {
    let sizes =
        [Size::B32, Size::B64, Size::B128].map(|it| number(field::SIZE.span.width, it as usize));
    let cases = [
        (word.is(Opcode::Atom), word.get(field::WIDE).choose(&sizes[..2])),
        (word.is(Opcode::Tex), word.get(field::CHANNELS).choose(&sizes)),
    ];
    first_of(cases, word.get(field::SIZE))
}

/// One less than the registers that hold that value.
pub fn extra_words(word: Word) -> Bits {
    let extra: Vec<_> = Size::ALL.iter().map(|size| number(2, size.registers() - 1)).collect();
    access_size(word).choose(&extra)
}

/// One less than the registers of a memory instruction's `c`, if it has one.
pub fn extra_operands(word: Word) -> Bits {
    let compares = word.is(Opcode::Atom) & word.has(field::ATOMIC, Atomic::CompareAndSwap);
    let words = extra_words(word);
    first_of([(compares, words << 1 | 1), (word.is(Opcode::Tex), Bits::ones(2))], words)
}

fn accesses_memory(word: Word) -> Bit {
    word.matches(|spec| spec.unit.accesses_memory())
}

pub fn writes_predicate(word: Word) -> Bit {
    word.uses(&[Slot::Pd, Slot::CarryOut])
}

pub fn writes_pair(word: Word) -> Bit {
    word.is_such(Opcode::writes_pair)
}

pub fn reads_pairs(word: Word) -> Bit {
    word.is_such(Opcode::reads_pairs)
}

/// A control instruction with an operand takes the arithmetic pipe, which can read one.
pub fn steers_by_operand(word: Word) -> Bit {
    word.is_any(&[Opcode::Brx, Opcode::Barn])
}

pub fn reads_ps(word: Word) -> Bit {
    word.uses(&[Slot::Ps, Slot::OptionalPs, Slot::CarryIn])
}

pub fn footprint(word: Word) -> Footprint {
    let [vector, operands] =
        [extra_words, extra_operands].map(|it| it(word).gate(accesses_memory(word)));
    let [written, read] = [writes_pair, reads_pairs].map(|pair| pair(word).extend(vector.width()));
    let registers = |used: Bit, field, more| {
        let first = word.get(field);
        Registers { used: used & !encodes(first, Register::ZERO), first, more }
    };
    let width = field::PD.span.width;
    let predicate = |used: Bit, bits: Bits| {
        used.select(bits.low(width), number(width, Predicate::TRUE.0.into()))
    };
    Footprint {
        destination: registers(word.uses(&[Slot::D]), field::D, vector | written),
        sources: [
            registers(word.uses(&[Slot::A, Slot::Address]), field::A, read),
            registers(word.b_is(OperandKind::Register), field::B_REGISTER, read),
            registers(word.uses(&[Slot::C]), field::C, operands | read),
        ],
        destination_predicate: predicate(writes_predicate(word), word.get(field::PD)),
        source_predicates: [
            predicate(high(), word.get(field::GUARD)),
            predicate(reads_ps(word), word.get(field::PS)),
            predicate(word.uses(&[Slot::Pq]), word.get(field::PQ)),
        ],
    }
}

/// The word of constant memory that operand `b` names, if it names one that exists.
pub fn constant_operand(word: Word) -> Valid<Bits> {
    let value = quotient(word.get(field::B_CONSTANT), WORD_BYTES);
    Valid { valid: names_constant(word) & bank_exists(word), value }
}

fn names_constant(word: Word) -> Bit {
    word.b_is(OperandKind::Constant) | word.b_is(OperandKind::SwappedConstant)
}

fn bank_exists(word: Word) -> Bit {
    quotient(word.get(field::B_CONSTANT), abi::BANK_BYTES).lt(abi::BANKS as u64)
}

/// `registers` is how many the kernel has: a higher one would be another warp's.
fn is_illegal(config: &Config, word: Word, registers: Bits) -> Bit {
    let mut enumerations = vec![(field::SPECIAL.span, word.uses(&[Slot::Special]))];
    for &span in Opcode::ALL.iter().flat_map(|opcode| opcode.spec().modifiers) {
        if !span.names.is_empty() && enumerations.iter().all(|&(known, _)| known != span) {
            enumerations.push((span, word.matches(|spec| spec.modifiers.contains(&span))));
        }
    }
    let unnamed = enumerations
        .into_iter()
        .map(|(span, used)| used & word.span(span).gt(span.names.len() as u64 - 1));

    let Footprint { destination, sources, .. } = footprint(word);
    let bad_registers = sources.into_iter().chain([destination]).map(|range| {
        let more = range.more.extend(range.first.width());
        range.used & ((range.first & more).any() | (range.first | more).ge(registers))
    });
    let adds_doubles = word.flag(field::WIDE) & word.has(field::ATOMIC, Atomic::FloatAdd);
    !word.matches(|spec| config.lacks(spec.unit).is_none())
        | adds_doubles & Bits::from(config.has_atomics() && config.fp64_lanes == 0)
        | any_of(unnamed)
        | any_of(bad_registers)
        | word.b_is(OperandKind::SwappedConstant) & !word.matches(|spec| spec.swaps())
        | names_constant(word) & !bank_exists(word)
}

/// `constant` is the value of the [`constant_operand`].
pub fn decode(
    config: &Config,
    word: Word,
    pc: Bits,
    rejoin: Bit,
    constant: Bits,
    registers: Bits,
) -> Decoded {
    let field = word.get(field::B_IMMEDIATE);
    let immediate = word
        .matches(|spec| spec.immediate().is_some_and(|kind| kind != Immediate::Integer))
        .select(field.append(Bits::zero(WORD_BITS - field.width())), field.sign_extend(WORD_BITS));
    let uniform = one_hot_select(&[
        (word.uses(&[Slot::Word]), word.get(field::WORD)),
        (word.is(Opcode::Adr), word.get(field::TARGET).extend(WORD_BITS)),
        (word.b_is(OperandKind::Immediate), immediate),
        (names_constant(word), constant),
    ]);

    let illegal = is_illegal(config, word, registers);
    let pipe = first_of(
        [
            (
                illegal | word.runs_on(Unit::Control) & !steers_by_operand(word),
                Enum::of(Pipe::Control),
            ),
            (accesses_memory(word), Enum::of(Pipe::Memory)),
        ],
        Enum::of(Pipe::Arithmetic),
    );
    Decoded { word, pc, uniform, pipe, illegal, rejoin }
}
