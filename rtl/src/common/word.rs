//! An instruction word in hardware. Every question about it is answered from the instruction
//! table, so a new row needs no change here.

use std::fmt::Debug;
use std::sync::LazyLock;

use heddle_isa::field::{self, Field, FieldValue, Span};
use heddle_isa::{Instruction, Opcode, Slot, Spec, Unit};

use super::*;

#[derive(Clone, Copy, Bundle)]
pub struct Word {
    /// The instruction's bits.
    pub bits: Bits,
}

/// Whether a field's bits are the encoding of `value`.
#[track_caller]
pub fn encodes<T: FieldValue>(bits: Bits, value: T) -> Bit {
    let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    let labels = Vec::from_iter((0..).zip(T::NAMES));
    bits.enumerated(kind, &labels).eq(u64::from(value.to_bits()))
}

/// Whether a register's number is that of `rz`, which is all ones.
#[track_caller]
pub fn is_rz(register: Bits) -> Bit {
    register.all()
}

static OPCODES: LazyLock<Vec<(u64, String)>> =
    LazyLock::new(|| Opcode::ALL.iter().map(|&op| (op as u64, format!("{op:?}"))).collect());

impl Word {
    /// The bits that every machine's instructions have.
    pub const BITS: usize = u64::BITS as usize;

    /// An instruction that has no more bits than those.
    pub fn of(config: &Config, instruction: Instruction) -> Self {
        Self {
            bits: Bits::constant(Self::BITS, instruction.0 as u64)
                .extend(config.word().bits.width()),
        }
    }

    #[track_caller]
    pub fn span(self, span: Span) -> Bits {
        let lower = self.bits.slice(span.range());
        match span.upper.filter(|&upper| upper < self.bits.width()) {
            Some(at) => {
                invert_if(lower.all(), self.bits.slice(at..at + field::UPPER_BITS)).append(lower)
            }
            None => lower,
        }
    }

    #[track_caller]
    pub fn get<T>(self, field: Field<T>) -> Bits {
        self.span(field.span)
    }

    #[track_caller]
    pub fn has<T: FieldValue>(self, field: Field<T>, value: T) -> Bit {
        encodes(self.get(field), value)
    }

    /// In the Verilog, what it is compared with has a name such as `OPCODE_FFMA`.
    #[track_caller]
    pub fn opcode(self) -> Bits {
        self.get(field::OPCODE).enumerated("Opcode", &OPCODES)
    }

    #[track_caller]
    pub fn is(self, opcode: Opcode) -> Bit {
        self.opcode().eq(opcode as u64)
    }

    /// Whether the opcode is one that passes `test`. In the Verilog, this is a function called
    /// `name`, with a `case` statement over the opcodes.
    #[track_caller]
    pub fn is_such(self, name: &str, test: impl Fn(Opcode) -> bool) -> Bit {
        self.opcode().decode(name, |code| Opcode::from_code(code as u32).is_some_and(&test))
    }

    #[track_caller]
    pub fn is_any(self, opcodes: &[Opcode]) -> Bit {
        self.is_such(&format!("is_{}", either(opcodes)), |opcode| opcodes.contains(&opcode))
    }

    /// Whether the opcode is one whose row in the instruction table passes `test`.
    #[track_caller]
    pub fn matches(self, name: &str, test: impl Fn(&Spec) -> bool) -> Bit {
        self.is_such(name, |opcode| test(opcode.spec()))
    }

    /// Whether the instruction has any of these operands.
    #[track_caller]
    pub fn uses(self, slots: &[Slot]) -> Bit {
        let name = format!("uses_{}", either(slots));
        self.matches(&name, |spec| spec.slots.iter().any(|slot| slots.contains(slot)))
    }

    #[track_caller]
    pub fn runs_on(self, unit: Unit) -> Bit {
        self.matches(&format!("runs_on_{}", either(&[unit])), |spec| spec.unit == unit)
    }

    /// Whether these bits are a modifier of the instruction, and not something else.
    #[track_caller]
    pub fn has_modifier(self, span: Span) -> Bit {
        let name = span.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        self.matches(&format!("has_{name}_modifier"), |spec| spec.modifiers.contains(&span))
    }

    /// A flag, or false where the instruction has no such modifier.
    #[track_caller]
    pub fn flag(self, flag: Field<bool>) -> Bit {
        self.get(flag) & self.has_modifier(flag.span)
    }

    /// Whether operand `b` exists and is of this kind.
    #[track_caller]
    pub fn b_is(self, kind: field::OperandKind) -> Bit {
        self.has(field::B_KIND, kind) & self.matches("uses_b", |spec| spec.immediate().is_some())
    }
}

/// `[Ld, St]` as `ld_or_st`.
fn either(variants: &[impl Debug]) -> String {
    let names = variants.iter().map(|variant| format!("{variant:?}").to_lowercase());
    Vec::from_iter(names).join("_or_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}
