//! Integer arithmetic, with its carry chains and saturating forms.

use heddle_isa::Opcode;
use heddle_isa::field::Compare;

use super::modifiers::{INTEGERS, WORDS};
use super::number::{Number, Term};
use super::{Lowered, Lowering};
use crate::ir::Operand;
use crate::optimise::table::{A, B, C};
use crate::ptx::Type;

/// The sum or difference of signed words, limited to their range.
fn saturating<'a>(opcode: Opcode, a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let result = a.chain(opcode, b, Operand::FALSE).0;
    let at_risk = if opcode == Opcode::Iadd { !(A ^ B) } else { A ^ B };
    let overflow = a.logic(b, result, at_risk & (A ^ C)).is(Compare::Lt, 0);
    result.unless(overflow, a.sign() ^ i32::MAX as u64)
}

impl<'a> Lowering<'a, '_> {
    fn carry_in(&self, used: bool) -> Operand {
        if used { self.context.carry.into() } else { Operand::FALSE }
    }

    /// Sets the condition code if the instruction has `.cc`.
    fn carry_out(&mut self, ty: Type, carry: Operand) {
        if ty.bits >= 32 && self.modifiers.take("cc") {
            self.writes.push((self.context.carry, carry));
        }
    }

    pub(super) fn add(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[INTEGERS])?;
        let [a, b] = self.sources(ty)?;
        let name = self.modifiers.opcode;
        let (chained, subtracts) = (name.ends_with('c'), name.starts_with("sub"));
        let opcode = if subtracts { Opcode::Isub } else { Opcode::Iadd };
        if ty == Type::S32 && !chained && self.modifiers.take("sat") {
            return self.result(saturating(opcode, a, b), ty);
        }
        let carry = self.carry_in(chained);
        let (result, carry) = a.chain(opcode, b, if subtracts && chained { !carry } else { carry });
        self.carry_out(ty, if subtracts { !carry } else { carry });
        self.result(result, ty)
    }

    /// The `c` of a multiply-add, or zero for a multiply.
    fn addend(&mut self, ty: Type) -> Lowered<Number<'a>> {
        let adds = self.modifiers.opcode.starts_with("mad");
        if adds { self.source(3, ty) } else { Ok(self.code.literal(0, ty)) }
    }

    pub(super) fn multiply(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[INTEGERS])?;
        let name = self.modifiers.opcode;
        let widens = ty.bits < 64 && name != "madc";
        let half = self.modifiers.require(&["lo", "hi", "wide"][..2 + usize::from(widens)])?;
        let [a, b] = self.sources(ty)?;
        if half == "wide" {
            let ty = ty.with_bits(2 * ty.bits);
            let (a, b, c) = (a.extended(), b.extended(), self.addend(ty)?);
            let sum =
                if c.is_wide() { a.widening_multiply_add(b, c) } else { a.multiply_add(b, c) };
            return self.result(sum, ty);
        }

        let (c, high) = (self.addend(ty)?, half == "hi");
        if name == "mad" && high && ty == Type::S32 && self.modifiers.take("sat") {
            return self.result(saturating(Opcode::Iadd, a.multiply_high(b), c), ty);
        }
        let carry = self.carry_in(name == "madc");
        let (sum, carry) = if ty.bits == 32 {
            let (low, carry) = self.code.carrying(a.product_word(b, high, c.low).given(carry));
            (Number { low, ..a }, carry)
        } else if !high && name != "madc" && !self.modifiers.has("cc") {
            (a.multiply_add(b, c), carry)
        } else {
            if high { a.multiply_high(b) } else { a * b }.chain(Opcode::Iadd, c, carry)
        };
        if name != "mul" {
            self.carry_out(ty, carry);
        }
        self.result(sum, ty)
    }

    pub(super) fn multiply_24(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[WORDS])?;
        let high = self.modifiers.require(&["lo", "hi"])? == "hi";
        let [a, b] = self.sources(ty)?;
        let c = self.addend(ty)?;
        let narrow = |x: Number<'a>| if ty.is_signed() { x << 8 >> 8 } else { x & 0xff_ffff };
        // With both at the top of their words, the upper word holds bits 16 to 47 of the product.
        let product = if high { (a << 8).multiply_high(b << 8) } else { narrow(a) * narrow(b) };
        let may_saturate = high && ty.is_signed() && self.modifiers.opcode == "mad24";
        let saturates = may_saturate && self.modifiers.take("sat");
        self.result(if saturates { saturating(Opcode::Iadd, product, c) } else { product + c }, ty)
    }

    pub(super) fn extreme(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[INTEGERS])?;
        let [a, b] = self.sources(ty)?;
        let result = if self.modifiers.opcode == "min" { a.min(b) } else { a.max(b) };
        let rectifies = ty == Type::S32 && self.modifiers.take("relu");
        self.result(if rectifies { result.max(0) } else { result }, ty)
    }

    pub(super) fn sign(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["s16", "s32", "s64"]])?;
        let [a] = self.sources(ty)?;
        self.result(if self.modifiers.opcode == "abs" { a.abs() } else { -a }, ty)
    }

    pub(super) fn absolute_difference(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[INTEGERS])?;
        let [a, b, c] = self.sources(ty)?;
        self.result(a.max(b) - a.min(b) + c, ty)
    }

    pub(super) fn dot_product(&mut self) -> Lowered {
        let (a_type, b_type) = (self.modifiers.ty(&[WORDS])?, self.modifiers.ty(&[WORDS])?);
        let (terms, first_byte) = match self.modifiers.opcode {
            "dp4a" => (4, 0),
            _ => (2, if self.modifiers.require(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
        };
        let [a, b, mut sum] = self.sources(Type::U32)?;
        // Nibble 4 picks a zero byte, and the top bit of a nibble spreads a sign.
        let field = |word: Number<'a>, ty: Type, first: u64, bytes: u64| {
            let fill = if ty.is_signed() { 8 | (first + bytes - 1) } else { 4 };
            let nibble = |n| (if n < bytes { first + n } else { fill }) << (4 * n);
            word.permute((0..4).map(nibble).sum::<u64>(), 0.beside(word))
        };
        for term in 0..terms {
            let x = field(a, a_type, term * 4 / terms, 4 / terms);
            sum = x.multiply_add(field(b, b_type, first_byte + term, 1), sum);
        }
        self.result(sum, Type::U32)
    }
}
