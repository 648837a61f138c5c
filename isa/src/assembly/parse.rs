//! Reads one instruction, operand by operand, as its row of the table directs.

use super::Result;
use super::kernel::Literals;
use super::line::{Kind, Line, Token};
use super::names::{self, Names};
use crate::field::{self, FieldValue, Span, Special};
use crate::source::unknown;
use crate::{
    Condition, ConstantAddress, Immediate, Instruction, Opcode, Operand, Predicate, Register, Slot,
    Spec, abi,
};

/// The suffix that says what leaving out `.s32` means.
const UNSIGNED: &str = "u32";

/// An instruction, and the label that its target still awaits.
pub fn instruction<'a>(
    line: &mut Line<'a>,
    names: &Names,
    literals: &mut Literals,
) -> Result<(Instruction, Option<Token<'a>>)> {
    let guard = if line.accept("@") { condition(line)? } else { Condition::ALWAYS };
    let head = line.word("an instruction")?;
    let mut parts = head.text.split('.');
    let mnemonic = parts.next().unwrap_or_default();
    let Some(&opcode) = Opcode::ALL.iter().find(|each| each.spec().mnemonic == mnemonic) else {
        let mnemonics = Opcode::ALL.iter().map(|each| each.spec().mnemonic);
        return Err(line.error(head.start, unknown("instruction", mnemonic, mnemonics)));
    };
    let spec = opcode.spec();
    let word = with_suffixes(Instruction::new(opcode).with(field::GUARD, guard), spec, parts)
        .map_err(|message| line.error(head.start, message))?;

    let mut parser = Parser { line, names, literals, spec, word, b: None, label: None };
    parser.operands().map_err(|mut error| {
        if error.message.starts_with("expected") {
            error.message += &format!("; the form is `{}`", spec.form());
        }
        error
    })?;
    Ok((parser.word, parser.label))
}

fn with_suffixes<'a>(
    mut word: Instruction,
    spec: &Spec,
    suffixes: impl Iterator<Item = &'a str>,
) -> std::result::Result<Instruction, String> {
    let mut choices: Vec<(&str, Span, u32)> = Vec::new();
    for &span in spec.modifiers {
        choices.extend(span.names.iter().zip(0..).map(|(&name, bits)| (name, span, bits)));
        choices.extend(span.names.is_empty().then_some((span.name, span, 1)));
        choices.extend((span == field::SIGNED.span).then_some((UNSIGNED, span, 0)));
    }
    let mut given: Vec<(&str, Span)> = Vec::new();
    for suffix in suffixes {
        let Some(&(_, span, bits)) = choices.iter().find(|choice| choice.0 == suffix) else {
            let names = choices.iter().map(|choice| choice.0);
            return Err(unknown(&format!("`{}` suffix", spec.mnemonic), suffix, names));
        };
        if let Some((earlier, _)) = given.iter().find(|earlier| earlier.1 == span) {
            return Err(format!("`.{suffix}` cannot follow `.{earlier}`; keep one"));
        }
        given.push((suffix, span));
        word = word.with_bits(span, bits);
    }
    let compare = field::COMPARE.span;
    if spec.modifiers.contains(&compare) && given.iter().all(|suffix| suffix.1 != compare) {
        return Err(format!("`{0}` needs a comparison, as in `{0}.lt`", spec.mnemonic));
    }
    Ok(word)
}

fn predicate(line: &mut Line) -> Result<Predicate> {
    line.require("a predicate (p0 to p6, or pt)", names::predicate)
}

fn condition(line: &mut Line) -> Result<Condition> {
    Ok(Condition { negated: line.accept("!"), predicate: predicate(line)? })
}

struct Parser<'a, 'b> {
    line: &'b mut Line<'a>,
    names: &'b Names,
    literals: &'b mut Literals,
    spec: &'static Spec,
    word: Instruction,
    /// The second source, once it is read.
    b: Option<Operand>,
    label: Option<Token<'a>>,
}

impl Parser<'_, '_> {
    fn operands(&mut self) -> Result<()> {
        for (index, &slot) in self.spec.slots.iter().enumerate() {
            let present = match slot {
                Slot::CarryOut => self.line.peek(1).and_then(names::predicate).is_some(),
                Slot::OptionalPs | Slot::CarryIn => self.line.sees(0, ","),
                _ => true,
            };
            if present {
                if index > 0 {
                    self.line.expect(",")?;
                }
                self.operand(slot)?;
            }
        }
        self.line.finish()
    }

    fn operand(&mut self, slot: Slot) -> Result<()> {
        let bits = match slot {
            Slot::A => return self.signed(0, |parser| parser.register(slot)),
            Slot::B(kind) => return self.signed(1, |parser| parser.second(kind)),
            Slot::C if self.spec.swaps() => return self.signed(2, Self::third),
            Slot::D | Slot::C => return self.register(slot),
            Slot::Address => return self.address(),
            Slot::Pd | Slot::CarryOut => predicate(self.line)?.to_bits(),
            Slot::Ps | Slot::OptionalPs | Slot::CarryIn | Slot::Pq => {
                condition(self.line)?.to_bits()
            }
            Slot::Word => self.names.word(self.line, Immediate::Integer)?,
            Slot::Special => self.special()?,
            Slot::Target if self.line.peek(0).is_none_or(|token| token.kind != Kind::Number) => {
                self.label = Some(self.line.word("a label")?);
                0
            }
            Slot::Shift | Slot::TruthTable | Slot::Target | Slot::Barrier => {
                let Span { name, width, .. } = slot.fields()[0];
                self.names.count(self.line, &format!("the {name}"), (1 << width) - 1)?
            }
        };
        self.word = self.word.with_bits(slot.fields()[0], bits);
        Ok(())
    }

    /// Reads a source within its `-`, `|...|` or `-(...)`, where the instruction has those.
    fn signed(&mut self, source: usize, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if source >= self.spec.signed_sources() {
            return read(self);
        }
        let number = self.line.sees(1, "inf")
            || self.line.peek(1).is_some_and(|token| token.kind == Kind::Number);
        let negate = !number && self.line.accept("-");
        let absolute = self.line.accept("|");
        let bracketed = self.line.accept("(");
        read(self)?;
        for (opened, closer) in [(bracketed, ")"), (absolute, "|")] {
            if opened {
                self.line.expect(closer)?;
            }
        }
        self.word =
            self.word.with(field::NEGATE[source], negate).with(field::ABSOLUTE[source], absolute);
        Ok(())
    }

    fn register(&mut self, slot: Slot) -> Result<()> {
        let register = self.first_register(slot)?;
        self.word = self.word.with_bits(slot.fields()[0], register.to_bits());
        Ok(())
    }

    fn sees_register(&self) -> bool {
        self.line.peek(0).and_then(names::register).is_some()
    }

    /// Reads the first of the registers that `slot` takes.
    fn first_register(&mut self, slot: Slot) -> Result<Register> {
        let (start, length) = (self.line.position(), self.word.registers_in(slot));
        let register = self.line.require("a register (r0 to r254, or rz)", names::register)?;
        let (first, last) = (usize::from(register.0), (Register::COUNT / length - 1) * length);
        if register != Register::ZERO && (!first.is_multiple_of(length) || first > last) {
            let rule = format!("must start at a multiple of {length}, from r0 to r{last}");
            return Err(self.line.error(start, format!("a vector of {length} registers {rule}")));
        }
        Ok(register)
    }

    fn second(&mut self, kind: Immediate) -> Result<()> {
        let operand = match self.sees_register() {
            true => Operand::Register(self.first_register(Slot::B(kind))?),
            false => self.constant_or_number(kind, true)?,
        };
        self.set_b(operand);
        Ok(())
    }

    /// A third source that is not a register changes places with the second.
    fn third(&mut self) -> Result<()> {
        let start = self.line.position();
        if self.sees_register() {
            return self.register(Slot::C);
        }
        let kind = self.spec.immediate().unwrap_or(Immediate::Integer);
        match (self.b, self.constant_or_number(kind, false)?) {
            (Some(Operand::Register(second)), Operand::Constant(address)) => {
                self.word = self.word.with(field::C, second);
                self.set_b(Operand::SwappedConstant(address));
                Ok(())
            }
            _ => Err(self.line.error(
                start,
                "only one source can be a number or a constant; move the other to a register",
            )),
        }
    }

    fn set_b(&mut self, operand: Operand) {
        self.b = Some(operand);
        self.word = self.word.with_b(operand).expect("a number too wide became a literal");
    }

    /// A number that cannot be an immediate becomes a literal.
    fn constant_or_number(&mut self, kind: Immediate, immediate: bool) -> Result<Operand> {
        if self.line.sees(0, "c") && self.line.sees(1, "[") {
            return self.constant().map(Operand::Constant);
        }
        let start = self.line.position();
        let value = self.names.word(self.line, kind)?;
        if immediate && kind.narrow(value).is_some() {
            return Ok(Operand::Immediate(value));
        }
        let address = self.literals.share(value).map_err(|why| self.line.error(start, why))?;
        Ok(Operand::Constant(address))
    }

    /// `c[bank][offset]`, or `c[bank << 16 | offset]`, which is what a name stands for.
    fn constant(&mut self) -> Result<ConstantAddress> {
        let start = self.line.position();
        self.line.expect("c")?;
        self.line.expect("[")?;
        let last = abi::BANKS * abi::BANK_BYTES - 1;
        let first = self.names.count(self.line, "a constant's address", last)?;
        self.line.expect("]")?;
        let (bank, offset) = if self.line.accept("[") {
            let offset = self.names.count(self.line, "the offset", abi::BANK_BYTES - 1)?;
            self.line.expect("]")?;
            (first, offset as u16)
        } else {
            (first >> u16::BITS, first as u16)
        };
        if bank as usize >= abi::BANKS {
            return Err(self.line.error(start, format!("the last bank is {}", abi::BANKS - 1)));
        }
        if !offset.is_multiple_of(4) {
            let message = "a constant operand is an aligned word; use `ldc` for bytes";
            return Err(self.line.error(start, message));
        }
        Ok(ConstantAddress { bank: bank as u8, offset })
    }

    /// `[register]`, `[register + offset]`, `[register - offset]` or `[offset]`.
    fn address(&mut self) -> Result<()> {
        self.line.expect("[")?;
        let base = self.line.take(names::register);
        let mut offset = 0;
        if base.is_none() || self.line.sees(0, "+") || self.line.sees(0, "-") {
            let reach = 1 << (field::B_IMMEDIATE.span.width - 1);
            offset = self.names.integer(self.line, "the offset", -reach, reach - 1)? as i32;
        }
        let based = self.word.with(field::A, base.unwrap_or(Register::ZERO));
        self.word = based.with_offset(offset).expect("the offset is in range");
        self.line.expect("]")
    }

    fn special(&mut self) -> Result<u32> {
        let Token { text, start, .. } = self.line.word("a special register")?;
        let names = || Special::NAMES.iter().copied();
        let index = names().position(|name| name == text).map(|index| index as u32);
        index.ok_or_else(|| self.line.error(start, unknown("special register", text, names())))
    }
}
