//! An instruction word, and access to its fields.

use serde::{Deserialize, Serialize};

use crate::field::{self, Field, FieldValue, OperandKind, Span};
use crate::{Condition, Config, ConstantAddress, Immediate, Opcode, Operand, Predicate, Slot};

/// An instruction word. It need not be legal; bits that its opcode does not use are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Instruction(pub u128);

/// The bits that an immediate lacks.
const IMMEDIATE_GAP: usize = 32 - field::B_IMMEDIATE.span.width;

impl Immediate {
    /// The field that stands for `value`, if one does.
    pub fn narrow(self, value: u32) -> Option<u32> {
        let bits = match self {
            Self::Integer => value << IMMEDIATE_GAP >> IMMEDIATE_GAP,
            Self::Float | Self::Double => value >> IMMEDIATE_GAP,
        };
        (self.widen(bits) == value).then_some(bits)
    }

    fn widen(self, bits: u32) -> u32 {
        match self {
            Self::Integer => ((bits << IMMEDIATE_GAP) as i32 >> IMMEDIATE_GAP) as u32,
            Self::Float | Self::Double => bits << IMMEDIATE_GAP,
        }
    }
}

impl Instruction {
    /// An unguarded instruction with its optional operands left out, and every other field zero.
    pub fn new(opcode: Opcode) -> Self {
        let bare = Self(0).with(field::OPCODE, opcode as u32).with(field::GUARD, Condition::ALWAYS);
        opcode.spec().slots.iter().fold(bare, |word, slot| match slot {
            Slot::CarryOut => word.with(field::PD, Predicate::TRUE),
            Slot::CarryIn => word.with(field::PS, Condition::NEVER),
            Slot::OptionalPs => word.with(field::PS, Condition::ALWAYS),
            _ => word,
        })
    }

    /// Which instruction this is, if any.
    pub fn opcode(self) -> Option<Opcode> {
        Opcode::from_code(self.get(field::OPCODE))
    }

    /// Reads a field.
    pub fn get<T: FieldValue>(self, field: Field<T>) -> T {
        T::from_bits(self.bits(field.span))
    }

    /// Replaces a field. Panics if the value does not fit.
    #[must_use]
    pub fn with<T: FieldValue>(self, field: Field<T>, value: T) -> Self {
        self.with_bits(field.span, value.to_bits())
    }

    /// Reads a field's encoding.
    pub fn bits(self, span: Span) -> u32 {
        let run = |low: usize, width: usize| (self.0 >> low & ((1 << width) - 1)) as u32;
        let upper = span.upper.map_or(0, |low| run(low, field::UPPER_BITS) << span.width);
        run(span.low, span.width) | upper
    }

    /// Replaces a field's encoding. Panics if it does not fit.
    #[must_use]
    pub fn with_bits(self, span: Span, bits: u32) -> Self {
        let (lower, upper) = (u128::from(bits) % (1 << span.width), u128::from(bits) >> span.width);
        let placed = lower << span.low | span.upper.map_or(0, |low| upper << low);
        let word = Self(self.0 & !span.mask() | placed);
        assert!(word.bits(span) == bits, "{bits:#x} does not fit in `{}`", span.name);
        word
    }

    /// Operand `b`.
    pub fn b(self) -> Operand {
        let flat = self.get(field::B_CONSTANT);
        let constant = ConstantAddress { bank: (flat >> u16::BITS) as u8, offset: flat as u16 };
        match self.get(field::B_KIND) {
            OperandKind::Register => Operand::Register(self.get(field::B_REGISTER)),
            OperandKind::Immediate => {
                Operand::Immediate(self.immediate().widen(self.get(field::B_IMMEDIATE)))
            }
            OperandKind::Constant => Operand::Constant(constant),
            OperandKind::SwappedConstant => Operand::SwappedConstant(constant),
        }
    }

    /// Replaces operand `b`, unless it is an immediate that does not fit.
    pub fn with_b(self, operand: Operand) -> Option<Self> {
        let (kind, bits) = match operand {
            Operand::Register(_) => (OperandKind::Register, 0),
            Operand::Immediate(value) => (OperandKind::Immediate, self.immediate().narrow(value)?),
            Operand::Constant(address) => (OperandKind::Constant, address.flat()),
            Operand::SwappedConstant(address) => (OperandKind::SwappedConstant, address.flat()),
        };
        let word = self.with_bits(field::B_REGISTER.span, 0).with(field::B_IMMEDIATE, bits);
        let word =
            if let Operand::Register(b) = operand { word.with(field::B_REGISTER, b) } else { word };
        Some(word.with(field::B_KIND, kind))
    }

    /// Its bytes in a machine's memory.
    pub fn to_bytes(self, config: &Config) -> impl Iterator<Item = u8> + use<> {
        self.0.to_le_bytes().into_iter().take(config.instruction_bytes())
    }

    /// A memory access's offset in bytes.
    pub fn offset(self) -> i32 {
        Immediate::Integer.widen(self.get(field::B_IMMEDIATE)) as i32
    }

    /// Replaces a memory access's offset, unless it does not fit.
    pub fn with_offset(self, offset: i32) -> Option<Self> {
        Some(self.with(field::B_IMMEDIATE, Immediate::Integer.narrow(offset as u32)?))
    }

    fn immediate(self) -> Immediate {
        self.opcode().and_then(|opcode| opcode.spec().immediate()).unwrap_or(Immediate::Integer)
    }
}
