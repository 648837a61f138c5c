//! Writes one instruction, as its row of the table directs.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use crate::field::{self, FieldValue, Special};
use crate::{
    Condition, ConstantAddress, Immediate, Instruction, Operand, Predicate, Register, Slot, Spec,
};

/// What a kernel's listing calls its branch targets and constants.
#[derive(Default)]
pub struct Labels {
    pub targets: HashMap<u32, String>,
    pub constants: HashMap<ConstantAddress, String>,
}

/// Assembly. A word that is illegal in every kernel is written as `.raw`.
impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.pad(&text(*self, &Labels::default()))
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Self::ZERO { write!(f, "rz") } else { write!(f, "r{}", self.0) }
    }
}

impl Display for Predicate {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Self::TRUE { write!(f, "pt") } else { write!(f, "p{}", self.0) }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.negated { "!" } else { "" }, self.predicate)
    }
}

impl Display for ConstantAddress {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "c[{}][{:#x}]", self.bank, self.offset)
    }
}

impl Spec {
    /// The mnemonic and its operands by name, with optional ones in braces: `sel d, a, b, ps`.
    pub fn form(&self) -> String {
        let mut form = self.mnemonic.to_owned();
        for (index, &slot) in self.slots.iter().enumerate() {
            let name = match slot {
                Slot::B(_) => "b",
                Slot::Address => "[a + offset]",
                _ => slot.fields()[0].name,
            };
            form += &match slot {
                Slot::CarryOut | Slot::CarryIn | Slot::OptionalPs => format!("{{, {name}}}"),
                _ => format!("{} {name}", if index == 0 { "" } else { "," }),
            };
        }
        form
    }
}

pub fn raw(word: Instruction) -> String {
    format!(".raw {:#018x}", word.0)
}

pub fn text(word: Instruction, labels: &Labels) -> String {
    let Some(opcode) = word.opcode().filter(|_| word.is_legal(Register::COUNT as u32)) else {
        return raw(word);
    };
    let spec = opcode.spec();
    let mut text = match word.get(field::GUARD) {
        Condition::ALWAYS => spec.mnemonic.to_owned(),
        guard => format!("@{guard} {}", spec.mnemonic),
    };
    for &span in spec.modifiers {
        let bits = word.bits(span) as usize;
        if bits != 0 || span == field::COMPARE.span {
            text.extend([".", span.names.get(bits).unwrap_or(&span.name)]);
        }
    }
    let operands = spec.slots.iter().filter_map(|&slot| operand(word, spec, slot, labels));
    for (index, operand) in operands.enumerate() {
        text.extend([if index == 0 { " " } else { ", " }, &operand]);
    }
    text
}

fn operand(word: Instruction, spec: &Spec, slot: Slot, labels: &Labels) -> Option<String> {
    let constant = |address: ConstantAddress| match labels.constants.get(&address) {
        Some(name) => format!("c[{name}]"),
        None => address.to_string(),
    };
    let signed = |source: usize, text: String| {
        let flag = |flags: [_; 3]| source < spec.signed_sources() && word.get(flags[source]);
        // A sign beside a number would be read as a part of it.
        let number = source == 1 && matches!(word.b(), Operand::Immediate(_));
        match (flag(field::NEGATE), flag(field::ABSOLUTE)) {
            (false, false) => text,
            (false, true) => format!("|{text}|"),
            (true, true) => format!("-|{text}|"),
            (true, false) if number => format!("-({text})"),
            (true, false) => format!("-{text}"),
        }
    };
    let bits = word.bits(slot.fields()[0]);
    Some(match (slot, word.b()) {
        (Slot::CarryOut, _) if word.get(field::PD) == Predicate::TRUE => return None,
        (Slot::CarryIn, _) if word.get(field::PS) == Condition::NEVER => return None,
        (Slot::OptionalPs, _) if word.get(field::PS) == Condition::ALWAYS => return None,

        (Slot::D, _) => word.get(field::D).to_string(),
        (Slot::A, _) => signed(0, word.get(field::A).to_string()),
        (Slot::B(_), Operand::Register(register)) => signed(1, register.to_string()),
        (Slot::B(kind), Operand::Immediate(value)) => signed(1, number(value, kind)),
        (Slot::B(_), Operand::Constant(address)) => signed(1, constant(address)),
        (Slot::B(_), Operand::SwappedConstant(_)) => signed(1, word.get(field::C).to_string()),
        (Slot::C, Operand::SwappedConstant(address)) if spec.swaps() => {
            signed(2, constant(address))
        }
        (Slot::C, _) => signed(2, word.get(field::C).to_string()),

        (Slot::Pd | Slot::CarryOut, _) => Predicate::from_bits(bits).to_string(),
        (Slot::Ps | Slot::OptionalPs | Slot::CarryIn | Slot::Pq, _) => {
            Condition::from_bits(bits).to_string()
        }
        (Slot::Address, _) => match (word.get(field::A), word.offset()) {
            (Register::ZERO, offset @ 0..) => {
                format!("[{}]", number(offset as u32, Immediate::Integer))
            }
            (base, 0) => format!("[{base}]"),
            (base, offset) => {
                let sign = if offset < 0 { '-' } else { '+' };
                format!("[{base} {sign} {}]", number(offset.unsigned_abs(), Immediate::Integer))
            }
        },
        (Slot::Word, _) => number(bits, Immediate::Integer),
        (Slot::TruthTable, _) => format!("{bits:#04x}"),
        (Slot::Special, _) => Special::NAMES[bits as usize].to_owned(),
        (Slot::Target, _) if labels.targets.contains_key(&bits) => labels.targets[&bits].clone(),
        (Slot::Shift | Slot::Target | Slot::Barrier, _) => bits.to_string(),
    })
}

/// Small integers are likely counts, and read best in decimal; large ones are likely masks.
fn number(value: u32, kind: Immediate) -> String {
    const LARGEST_DECIMAL: u32 = 4096;
    let double = f64::from_bits(u64::from(value) << u32::BITS);
    match kind {
        Immediate::Double if !double.is_nan() => format!("{double:?}"),
        Immediate::Float if !f32::from_bits(value).is_nan() => {
            format!("{:?}", f32::from_bits(value))
        }
        Immediate::Integer if value.cast_signed().unsigned_abs() <= LARGEST_DECIMAL => {
            value.cast_signed().to_string()
        }
        _ => format!("{value:#x}"),
    }
}
