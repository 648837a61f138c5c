//! The machine instructions for each operator.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use cranelift_frontend::FunctionBuilder;
use smallvec::SmallVec;

use super::state::mask;
use crate::netlist::Op;

/// A cycle runs too much code for the processor to keep decoded, and 32-bit instructions are shorter.
pub(super) fn type_for(width: usize) -> Type {
    if width <= 32 { types::I32 } else { types::I64 }
}

#[derive(Clone, Copy)]
pub(super) struct Word {
    pub value: Value,
    pub width: usize,
    pub constant: Option<u64>,
}

/// Works in registers of one `kind`.
pub(super) struct Operators<'b, 'f> {
    pub builder: &'b mut FunctionBuilder<'f>,
    pub kind: Type,
}

impl Operators<'_, '_> {
    fn bits(&self) -> usize {
        self.kind.bits() as usize
    }

    pub fn constant(&mut self, value: u64) -> Value {
        let value = value & mask(self.bits());
        self.builder.ins().iconst(self.kind, value as i64)
    }

    pub fn widen(&mut self, word: Word) -> Value {
        match word.constant {
            _ if type_for(word.width) == self.kind => word.value,
            Some(value) => self.constant(value),
            None => self.builder.ins().uextend(self.kind, word.value),
        }
    }

    fn compare_with(&mut self, relation: IntCC, value: Value, constant: u64) -> Value {
        let constant = self.constant(constant);
        self.builder.ins().icmp(relation, value, constant)
    }

    pub fn shift_left(&mut self, value: Value, amount: usize) -> Value {
        if amount == 0 { value } else { self.builder.ins().ishl_imm_u(value, amount as i64) }
    }

    fn shift_right(&mut self, value: Value, amount: usize) -> Value {
        if amount == 0 { value } else { self.builder.ins().ushr_imm_u(value, amount as i64) }
    }

    fn signed(&mut self, word: Word) -> Value {
        match (word.width, self.bits() - word.width) {
            (1, _) => self.builder.ins().ineg(word.value),
            (_, 0) => word.value,
            (8 | 16 | 32, _) => {
                let narrow = Type::int(word.width as u16).expect("the width is that of a type");
                let low = self.builder.ins().ireduce(narrow, word.value);
                self.builder.ins().sextend(self.kind, low)
            }
            (_, spare) => {
                let high = self.shift_left(word.value, spare);
                self.builder.ins().sshr_imm_u(high, spare as i64)
            }
        }
    }

    /// Its kind must hold every operand and the result, which comes in the kind for its own width.
    pub fn compute(&mut self, op: &Op, width: usize, operands: &[Word]) -> Value {
        let widened = operands.iter().enumerate().map(|(position, &word)| match (op, position) {
            (Op::Select, 0) => word,
            _ => Word { value: self.widen(word), ..word },
        });
        let operands: SmallVec<[_; 4]> = widened.collect();
        if matches!(op, Op::Equal | Op::Less | Op::LessSigned | Op::Any) {
            let holds = self.compare(op, operands[0], operands[operands.len() - 1]);
            return self.builder.ins().uextend(types::I32, holds);
        }
        let (mut value, may_overflow) = self.untruncated(op, width, &operands);
        if type_for(width) != self.kind {
            self.kind = type_for(width);
            value = self.builder.ins().ireduce(self.kind, value);
        }
        if !may_overflow || width == self.bits() {
            return value;
        }
        let low_bits = self.constant(mask(width));
        self.builder.ins().band(value, low_bits)
    }

    /// The result, and whether it may have bits set above its width.
    fn untruncated(&mut self, op: &Op, width: usize, operands: &[Word]) -> (Value, bool) {
        let (first, last, bits) = (operands[0], operands[operands.len() - 1], self.bits());
        let (a, b) = (first.value, last.value);
        let ins = self.builder.ins();
        match op {
            Op::Not if width == bits => (ins.bnot(a), false),
            Op::Not => (ins.bxor_imm_u(a, mask(width) as i64), false),
            Op::And => (ins.band(a, b), false),
            Op::Or => (ins.bor(a, b), false),
            Op::Xor => (ins.bxor(a, b), false),
            Op::Add => (ins.iadd(a, b), true),
            Op::AddCarry => {
                let sum = ins.iadd(a, operands[1].value);
                (self.builder.ins().iadd(sum, b), true)
            }
            Op::Subtract => (ins.isub(a, b), true),
            Op::Multiply | Op::MultiplySigned => (ins.imul(a, b), true),
            Op::MultiplyHigh => (ins.umulhi(a, b), false),
            Op::ShiftLeft | Op::ShiftRight | Op::ShiftRightSigned => {
                (self.shift(op, first, last), *op != Op::ShiftRight)
            }
            Op::Parity => (ins.popcnt(a), true),
            Op::CountOnes => (ins.popcnt(a), false),
            Op::LeadingZeros => {
                let (zeros, spare) = (ins.clz(a), self.constant((bits - first.width) as u64));
                (self.builder.ins().isub(zeros, spare), false)
            }
            Op::TrailingZeros => {
                let above = self.constant(!mask(first.width));
                let stopped = self.builder.ins().bor(a, above);
                (self.builder.ins().ctz(stopped), false)
            }
            Op::Select => (ins.select(a, operands[1].value, b), false),
            Op::Choose => {
                let items = operands[1..operands.len() - 1].iter().enumerate();
                let pick = |rest, (position, item): (usize, &Word)| {
                    let chosen = self.compare_with(IntCC::Equal, a, position as u64);
                    self.builder.ins().select(chosen, item.value, rest)
                };
                (items.fold(b, pick), false)
            }
            Op::Slice(low) => (self.shift_right(a, *low), low + width < first.width),
            Op::Concat => (self.concat(operands), false),
            Op::SignExtend => (self.signed(first), true),
            Op::Reverse => {
                let reversed = ins.bitrev(a);
                (self.shift_right(reversed, bits - width), false)
            }
            _ => unreachable!("{op:?} is loaded, not computed"),
        }
    }

    fn compare(&mut self, op: &Op, a: Word, b: Word) -> Value {
        match op {
            Op::Any => self.compare_with(IntCC::NotEqual, a.value, 0),
            Op::Equal => self.builder.ins().icmp(IntCC::Equal, a.value, b.value),
            Op::Less => self.builder.ins().icmp(IntCC::UnsignedLessThan, a.value, b.value),
            _ => {
                let (a, b) = (self.signed(a), self.signed(b));
                self.builder.ins().icmp(IntCC::SignedLessThan, a, b)
            }
        }
    }

    /// The processor takes an amount modulo the register's width, so a wider one is checked.
    fn shift(&mut self, op: &Op, a: Word, amount: Word) -> Value {
        let farthest = self.bits() as u64 - 1;
        let too_far = (mask(amount.width) > farthest)
            .then(|| self.compare_with(IntCC::UnsignedGreaterThan, amount.value, farthest));
        let shifted = match op {
            Op::ShiftLeft => self.builder.ins().ishl(a.value, amount.value),
            Op::ShiftRight => self.builder.ins().ushr(a.value, amount.value),
            _ => {
                let (value, limit) = (self.signed(a), self.constant(farthest));
                let amount = too_far
                    .map_or(amount.value, |it| self.builder.ins().select(it, limit, amount.value));
                return self.builder.ins().sshr(value, amount);
            }
        };
        let zero = self.constant(0);
        too_far.map_or(shifted, |it| self.builder.ins().select(it, zero, shifted))
    }

    fn concat(&mut self, parts: &[Word]) -> Value {
        let (mut joined, mut constants, mut low) = (None, 0, 0);
        for part in parts {
            if let Some(constant) = part.constant {
                constants |= constant << low;
            } else {
                let placed = self.shift_left(part.value, low);
                joined = Some(joined.map_or(placed, |below| self.builder.ins().bor(below, placed)));
            }
            low += part.width;
        }
        let joined = joined.expect("a concatenation of constants is folded");
        if constants == 0 { joined } else { self.builder.ins().bor_imm_u(joined, constants as i64) }
    }
}
