//! The decoder: whether an instruction is legal, which pipe executes it, and the value of its
//! immediate or constant operand. It is combinational.
//!
//! `iadd r1, r0, 5` decodes to the arithmetic pipe with the `uniform` operand 5. In a kernel that has
//! only one register the same word is illegal, because `r1` would belong to another warp. It then goes
//! to the control pipe, where it faults.

use heddle_isa::field::{self, Atomic, OperandKind};
use heddle_isa::{Immediate, Opcode, Slot, Unit, abi};

use crate::common::*;
use crate::pipeline::{
    Decoded, Footprint, Lanes, Pipe, accesses_memory, footprint, multiplies, steers_by_operand,
};

#[derive(Clone, Bundle)]
pub struct DecoderInputs {
    /// The instruction.
    pub word: Word,
    /// The word of constant memory that the instruction names, if it names one.
    pub constant: Bits,
    /// How many registers each thread of the kernel has.
    pub registers: Bits,
}

#[derive(Clone, Copy, Bundle)]
pub struct Decoding {
    /// The value of operand `b` if that is an immediate or a constant, and otherwise zero.
    pub uniform: Bits,
    /// The pipe that will execute the instruction.
    pub pipe: Enum<Pipe>,
    /// The instruction cannot be executed, and will fault.
    pub illegal: Bit,
    /// It is a control instruction, such as a branch, a barrier or an exit.
    pub is_control: Bit,
}

impl Decoding {
    /// The instruction that was decoded, as it goes into a buffer.
    pub fn of(self, word: Word, pc: Bits, rejoin: Bit) -> Decoded {
        Decoded { word, pc, uniform: self.uniform, pipe: self.pipe, illegal: self.illegal, rejoin }
    }
}

/// The address of the word of constant memory that operand `b` names, if there is such a word.
#[hardware]
pub fn constant_operand(word: Word) -> Valid<Bits> {
    let value = quotient(word.get(field::B_CONSTANT), WORD_BYTES);
    let b_is_constant = names_constant(word);
    Valid { valid: b_is_constant & bank_exists(word), value }
}

fn names_constant(word: Word) -> Bit {
    word.b_is(OperandKind::Constant) | word.b_is(OperandKind::SwappedConstant)
}

fn bank_exists(word: Word) -> Bit {
    quotient(word.get(field::B_CONSTANT), abi::BANK_BYTES).lt(abi::BANKS as u64)
}

/// Whether the instruction is illegal: this machine lacks its unit, a field has a value that means
/// nothing, or it names a misaligned register or one beyond the kernel's `registers`.
#[hardware]
fn is_illegal(config: &Config, word: Word, registers: Bits) -> Bit {
    let mut enumerations = vec![(field::SPECIAL.span, word.uses(&[Slot::Special]))];
    for &span in Opcode::ALL.iter().flat_map(|opcode| opcode.spec().modifiers) {
        if !span.names.is_empty() && enumerations.iter().all(|&(known, _)| known != span) {
            enumerations.push((span, word.has_modifier(span)));
        }
    }
    let unnamed = enumerations
        .into_iter()
        .map(|(span, used)| used & word.span(span).gt(span.names.len() as u64 - 1));

    let Footprint { destination, sources, .. } = footprint(config, word);
    let bad_registers = sources.into_iter().chain([destination]).map(|range| {
        let more = range.more.extend(range.first.width());
        range.used & ((range.first & more).any() | (range.first | more).ge(registers))
    });
    let adds_doubles = word.flag(field::WIDE) & word.has(field::ATOMIC, Atomic::FloatAdd);
    let unit_is_missing = !word.matches("unit_exists", |spec| config.lacks(spec.unit).is_none())
        | adds_doubles & Bits::from(config.has_atomics() && config.fp64_lanes == 0);
    let has_bad_field = any_of(unnamed);
    let has_bad_register = any_of(bad_registers);
    let has_bad_swap =
        word.b_is(OperandKind::SwappedConstant) & !word.matches("can_swap", |spec| spec.swaps());
    let has_bad_bank = names_constant(word) & !bank_exists(word);
    let has_bad_matrix = multiplies(config, word) & !word.has(field::B_KIND, OperandKind::Register);
    unit_is_missing
        | has_bad_field
        | has_bad_register
        | has_bad_swap
        | has_bad_bank
        | has_bad_matrix
}

/// Operand `b`, where it is the same for every thread. A float's immediate is its upper bits.
#[hardware]
fn uniform_operand(word: Word, constant: Bits) -> Bits {
    let field = word.get(field::B_IMMEDIATE);
    let is_float = word
        .matches("has_float_b", |spec| spec.immediate().is_some_and(|it| it != Immediate::Integer));
    let immediate = is_float
        .select(field.append(Bits::zero(WORD_BITS - field.width())), field.sign_extend(WORD_BITS));
    one_hot_select(&[
        (word.uses(&[Slot::Word]), word.get(field::WORD)),
        (word.is(Opcode::Adr), word.get(field::TARGET).extend(WORD_BITS)),
        (word.b_is(OperandKind::Immediate), immediate),
        (names_constant(word), constant),
    ])
}

/// Decodes an instruction within the cycle: whether it is legal, which pipe executes it, and the
/// value of its immediate or constant operand.
#[hardware]
pub fn decoder(parent: &Module, config: &Config, inputs: DecoderInputs) -> Decoding {
    let m = &parent.child("decoder", "decoder");
    let DecoderInputs { word, constant, registers } = m.input("", inputs);
    let uniform = uniform_operand(word, constant);
    let illegal = is_illegal(config, word, registers);
    let is_control = word.runs_on(Unit::Control);
    let pipes = [
        (word.is(Opcode::Bra) & !illegal, Enum::of(Pipe::Branch)),
        (illegal | is_control & !steers_by_operand(word), Enum::of(Pipe::Control)),
        (accesses_memory(word), Enum::of(Pipe::Memory)),
        (multiplies(config, word), Enum::of(Pipe::Tensor)),
        (Lanes::of(word).is_any(&Lanes::NARROW), Enum::of(Pipe::Narrow)),
    ];
    let pipe = first_of(pipes, Enum::of(Pipe::Arithmetic));
    m.output("", Decoding { uniform, pipe, illegal, is_control })
}
