//! An instruction word in hardware. Every question about it is answered from the instruction
//! table, so a new row needs no change here.

use heddle_isa::field::{self, Field, FieldValue, Span};
use heddle_isa::{Instruction, Opcode, Slot, Spec, Unit};

use super::*;

#[derive(Clone, Copy, Bundle)]
pub struct Word {
    pub bits: Bits,
}

/// Whether a field's bits are the encoding of `value`.
pub fn encodes(bits: Bits, value: impl FieldValue) -> Bit {
    bits.eq(u64::from(value.to_bits()))
}

impl Word {
    pub const BITS: usize = u64::BITS as usize;

    pub fn of(instruction: Instruction) -> Self {
        Self { bits: Bits::constant(Self::BITS, instruction.0) }
    }

    pub fn span(self, span: Span) -> Bits {
        self.bits.slice(span.range())
    }

    pub fn get<T>(self, field: Field<T>) -> Bits {
        self.span(field.span)
    }

    pub fn has<T: FieldValue>(self, field: Field<T>, value: T) -> Bit {
        encodes(self.get(field), value)
    }

    pub fn is(self, opcode: Opcode) -> Bit {
        self.has(field::OPCODE, opcode as u32)
    }

    pub fn is_any(self, opcodes: &[Opcode]) -> Bit {
        let code = self.get(field::OPCODE);
        let listed = |code| Opcode::from_code(code).is_some_and(|op| opcodes.contains(&op));
        those(0..1 << code.width(), |code| Bits::from(listed(code))).bit_at(code)
    }

    /// Whether the opcode is one that passes `test`.
    pub fn is_such(self, test: impl Fn(Opcode) -> bool) -> Bit {
        self.is_any(&Opcode::ALL.iter().copied().filter(|&op| test(op)).collect::<Vec<_>>())
    }

    /// Whether the opcode is one whose row passes `test`.
    pub fn matches(self, test: impl Fn(&Spec) -> bool) -> Bit {
        self.is_such(|opcode| test(opcode.spec()))
    }

    /// Whether the instruction has any of these operands.
    pub fn uses(self, slots: &[Slot]) -> Bit {
        self.matches(|spec| spec.slots.iter().any(|slot| slots.contains(slot)))
    }

    pub fn runs_on(self, unit: Unit) -> Bit {
        self.matches(|spec| spec.unit == unit)
    }

    /// A flag, or false where the instruction has no such modifier.
    pub fn flag(self, flag: Field<bool>) -> Bit {
        self.get(flag) & self.matches(|spec| spec.modifiers.contains(&flag.span))
    }

    /// Whether operand `b` exists and is of this kind.
    pub fn b_is(self, kind: field::OperandKind) -> Bit {
        self.has(field::B_KIND, kind) & self.matches(|spec| spec.immediate().is_some())
    }
}
