//! Arithmetic on PTX's integers, written with operators. This is where 64 bits become two words;
//! a half that nothing reads is removed later as dead code.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use heddle_isa::Opcode;
use heddle_isa::field::{self, Combine, Compare, Rounding};

use super::builder::Builder;
use crate::ir::{Operand, Operation};
use crate::optimise::{SIGN_EXTEND_BYTE, SIGN_EXTEND_HALF, table};
use crate::ptx::{Kind, Type};

/// A value that the code being built has computed. Above a type narrower than a word the bits are
/// arbitrary, until [`Number::extended`] sets them.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub code: &'a Builder,
    pub ty: Type,
    pub low: Operand,
    /// Only for 64 bits.
    pub high: Operand,
}

/// A number, or a literal that takes the type of the number beside it.
pub trait Term<'a>: Copy {
    fn beside(self, other: Number<'a>) -> Number<'a>;
}

impl<'a> Term<'a> for Number<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Term<'a> for u64 {
    fn beside(self, other: Number<'a>) -> Number<'a> {
        other.code.literal(self, other.ty)
    }
}

/// An operation on all the words of these numbers.
pub fn operation(opcode: Opcode, sources: &[Number]) -> Operation {
    Operation::of(opcode, &sources.iter().flat_map(|source| source.words()).collect::<Vec<_>>())
}

impl<'a> Number<'a> {
    pub fn is_wide(self) -> bool {
        self.ty.bits > 32
    }

    /// The bits that its words hold.
    pub fn width(self) -> u64 {
        self.ty.bits.max(32).into()
    }

    pub fn words(self) -> impl Iterator<Item = Operand> {
        [self.low, self.high].into_iter().take(if self.is_wide() { 2 } else { 1 })
    }

    /// Its bits, if they are known.
    pub fn known(self) -> Option<u64> {
        let high = if self.is_wide() { self.high.immediate()? } else { 0 };
        Some(u64::from(high) << 32 | u64::from(self.low.immediate()?))
    }

    /// The same words as another type.
    pub fn cast(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn unsigned(self) -> Self {
        self.cast(Type { kind: Kind::Unsigned, ..self.ty })
    }

    pub fn signed(self) -> Self {
        self.cast(Type { kind: Kind::Signed, ..self.ty })
    }

    pub fn lower(self) -> Self {
        self.code.number(self.low, Type::U32)
    }

    /// The upper word, which has the sign.
    pub fn upper(self) -> Self {
        self.code.number(self.high, self.ty.with_bits(32))
    }

    /// The 64-bit number with this upper word.
    pub fn above(self, low: Self) -> Self {
        Self { ty: self.ty.with_bits(64), low: low.low, high: self.low, ..self }
    }

    /// A word of the same type, from an operation.
    pub fn apply(self, operation: Operation) -> Self {
        Self { low: self.code.word(operation), ..self }
    }

    /// What an instruction with one source makes of it.
    pub fn convert(self, opcode: Opcode, rounding: Rounding, to: Type) -> Self {
        self.code.compute(operation(opcode, &[self]).with(field::ROUNDING, rounding), to)
    }

    fn operation(self, opcode: Opcode, sources: &[Operand]) -> Operation {
        Operation::of(opcode, sources).with(field::SIGNED, self.ty.is_signed())
    }

    /// The same value in a type of at least 32 bits.
    pub fn extended(self) -> Self {
        let word = self.cast(self.ty.with_bits(self.width() as u32));
        let spare = word.ty.bits - self.ty.bits;
        match (self.low, self.ty.is_signed()) {
            _ if spare == 0 => self,
            (Operand::Immediate(bits), true) => {
                (((bits << spare) as i32 >> spare) as u64).beside(word)
            }
            (Operand::Immediate(bits), false) => u64::from(bits << spare >> spare).beside(word),
            (_, true) if self.ty.bits == 8 => word.permute(u64::from(SIGN_EXTEND_BYTE), 0),
            (_, true) => word.permute(u64::from(SIGN_EXTEND_HALF), 0),
            (_, false) => word & u64::from(u32::MAX >> spare),
        }
    }

    /// Cut or extended to another width.
    pub fn resize(self, bits: u32) -> Self {
        if bits <= self.ty.bits {
            return self.cast(self.ty.with_bits(bits));
        }
        let word = self.extended();
        match bits {
            64 if self.ty.is_signed() => (word >> 31).above(word),
            64 => 0.beside(word).above(word),
            _ => word.cast(self.ty.with_bits(bits)),
        }
    }

    /// Bytes of this word and of `upper`, as `prmt` picks them.
    pub fn permute(self, selector: impl Term<'a>, upper: impl Term<'a>) -> Self {
        let sources = [self.low, selector.beside(self).low, upper.beside(self).low];
        self.apply(Operation::of(Opcode::Prmt, &sources))
    }

    /// Applies a one-word operation to each word.
    fn each<const N: usize>(terms: [Self; N], operation: impl Fn(&[Operand]) -> Operation) -> Self {
        let first = terms[0].apply(operation(&terms.map(|term| term.low)));
        if !first.is_wide() {
            return first;
        }
        Self { high: first.code.word(operation(&terms.map(|term| term.high))), ..first }
    }

    /// Any bitwise function of three numbers.
    pub fn logic(self, b: impl Term<'a>, c: impl Term<'a>, table: u8) -> Self {
        Self::each([self, b.beside(self), c.beside(self)], |sources| {
            Operation::of(Opcode::Lop3, sources).with(field::TRUTH_TABLE, table.into())
        })
    }

    /// The bits of this number, but those of `other` under `mask`.
    pub fn blend(self, other: impl Term<'a>, mask: impl Term<'a>) -> Self {
        self.logic(other, mask, table::A & !table::C | table::B & table::C)
    }

    /// `other` where `condition` holds, and elsewhere this number.
    pub fn unless(self, condition: Operand, other: impl Term<'a>) -> Self {
        Self::each([self, other.beside(self)], |sources| {
            Operation::of(Opcode::Sel, sources).given(!condition)
        })
    }

    /// `iadd` or `isub` through every word, with a carry or borrow in and out.
    pub fn chain(self, opcode: Opcode, other: impl Term<'a>, carry: Operand) -> (Self, Operand) {
        let other = other.beside(self);
        let step = |a, b, carry| self.code.carrying(Operation::of(opcode, &[a, b]).given(carry));
        let (low, carry) = step(self.low, other.low, carry);
        let (high, carry) =
            if self.is_wide() { step(self.high, other.high, carry) } else { (self.high, carry) };
        (Self { low, high, ..self }, carry)
    }

    /// One `imad`: a word of the product, plus `addend` and a carry.
    pub fn product_word(self, other: Self, high: bool, addend: Operand) -> Operation {
        let multiply = Operation::of(Opcode::Imad, &[self.low, other.low, addend]);
        multiply.with(field::HIGH, high).with(field::SIGNED, high && self.ty.is_signed())
    }

    /// The lower half of the product, plus `addend`.
    pub fn multiply_add(self, other: impl Term<'a>, addend: impl Term<'a>) -> Self {
        let (other, addend) = (other.beside(self), addend.beside(self));
        if !self.is_wide() {
            return self.apply(self.product_word(other, false, addend.low));
        }
        let low = self.lower().widening_multiply_add(other.lower(), addend);
        let high = self.lower().multiply_add(other.upper(), low.upper());
        self.upper().multiply_add(other.lower(), high).above(low)
    }

    /// The 64-bit product of two words, plus a 64-bit `addend`.
    pub fn widening_multiply_add(self, other: Self, addend: Self) -> Self {
        let (low, carry) = self.code.carrying(self.product_word(other, false, addend.low));
        let high = self.code.word(self.product_word(other, true, addend.high).given(carry));
        Self { ty: self.ty.with_bits(64), low, high, ..self }
    }

    /// The upper half of the product.
    pub fn multiply_high(self, other: impl Term<'a>) -> Self {
        let (a, b) = (self.extended(), other.beside(self).extended());
        if self.ty.bits < 32 {
            return ((a * b) >> u64::from(self.ty.bits)).cast(self.ty);
        } else if !self.is_wide() {
            return a.apply(a.product_word(b, true, Operand::ZERO));
        }
        let (a0, a1, b0, b1) = (a.lower(), a.upper().unsigned(), b.lower(), b.upper().unsigned());
        // A product of two words leaves room to add two more without a carry.
        let first = a1.widening_multiply_add(b0, a0.multiply_high(b0).resize(64));
        let second = a0.widening_multiply_add(b1, first.lower().resize(64));
        let product = a1.widening_multiply_add(b1, first.upper().resize(64));
        let product = (product + second.upper().resize(64)).cast(self.ty);
        if self.ty.is_signed() { product - (b & a.sign()) - (a & b.sign()) } else { product }
    }

    /// All ones if the top bit is set, else zero. It must be extended.
    pub fn sign(self) -> Self {
        let top = if self.is_wide() { self.upper() } else { self };
        let word = (top.signed() >> 31).low;
        Self { low: word, high: word, ..self }
    }

    /// A flag that holds where the test does.
    pub fn is(self, test: Compare, other: impl Term<'a>) -> Operand {
        let (a, b) = (self.extended(), other.beside(self).extended());
        let compare = |a: Self, b: Self| {
            a.operation(Opcode::Isetp, &[a.low, b.low]).with(field::COMPARE, test)
        };
        if !self.is_wide() {
            return self.code.flag(compare(a, b));
        }
        let low = self.code.flag(compare(a.lower(), b.lower()));
        self.code
            .flag(compare(a.upper(), b.upper()).with(field::COMBINE, Combine::Chain).given(low))
    }

    fn extreme(self, other: impl Term<'a>, opcode: Opcode, loses: Compare) -> Self {
        let (a, b) = (self.extended(), other.beside(self).extended());
        if a.is_wide() {
            return a.unless(a.is(loses, b), b);
        }
        a.apply(a.operation(opcode, &[a.low, b.low]))
    }

    pub fn min(self, other: impl Term<'a>) -> Self {
        self.extreme(other, Opcode::Imin, Compare::Gt)
    }

    pub fn max(self, other: impl Term<'a>) -> Self {
        self.extreme(other, Opcode::Imax, Compare::Lt)
    }

    pub fn abs(self) -> Self {
        let a = self.extended();
        if a.is_wide() { a.negated_by(a.sign()) } else { a.max(-a) }
    }

    /// Negated if `sign` is all ones, and unchanged if it is zero.
    pub fn negated_by(self, sign: Self) -> Self {
        (self ^ sign) - sign
    }

    pub fn leading_zeros(self) -> Self {
        let count = |word: Self| word.apply(Operation::of(Opcode::Clz, &[word.low])).unsigned();
        if !self.is_wide() {
            return count(self);
        }
        count(self.upper()).unless(self.upper().is(Compare::Eq, 0), count(self.lower()) + 32)
    }

    /// The word of a 64-bit number that `shf` keeps.
    pub fn funnel(self, amount: Self, left: bool, wrap: bool) -> Self {
        let shift = Operation::of(Opcode::Shf, &[self.low, amount.low, self.high]);
        self.lower().apply(shift.with(field::LEFT, left).with(field::WRAP, wrap))
    }
}

/// The amount is an unsigned word, and may be more than the width.
impl<'a, T: Term<'a>> Shl<T> for Number<'a> {
    type Output = Self;

    fn shl(self, amount: T) -> Self {
        let amount = amount.beside(self).lower();
        if !self.is_wide() {
            return self.apply(Operation::of(Opcode::Shl, &[self.low, amount.low]));
        }
        let (low, mut high) = (self.lower().shl(amount), self.funnel(amount, true, false));
        if amount.known().is_none_or(|amount| amount >= 32) {
            high = high.unless(amount.is(Compare::Ge, 32), self.lower().shl(amount.sub(32)));
        }
        high.above(low).cast(self.ty)
    }
}

impl<'a, T: Term<'a>> Shr<T> for Number<'a> {
    type Output = Self;

    fn shr(self, amount: T) -> Self {
        let amount = amount.beside(self).lower();
        if !self.is_wide() {
            let word = self.extended();
            return word.apply(word.operation(Opcode::Shr, &[word.low, amount.low]));
        }
        let far = self.upper().shr(amount.sub(32));
        let low = self.funnel(amount, false, false).unless(amount.is(Compare::Ge, 32), far);
        self.upper().shr(amount).above(low)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<'a, T: Term<'a>> $name<T> for Number<'a> {
            type Output = Self;

            fn $method(self, $b: T) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.chain(Opcode::Iadd, b, Operand::FALSE).0;
    Sub sub |a, b| a.chain(Opcode::Isub, b, Operand::FALSE).0;
    Mul mul |a, b| a.multiply_add(b, 0);
    BitAnd bitand |a, b| a.logic(b, 0, table::AND);
    BitOr bitor |a, b| a.logic(b, 0, table::OR);
    BitXor bitxor |a, b| a.logic(b, 0, table::XOR);
}

impl Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.logic(0, 0, !table::A)
    }
}

impl Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        0.beside(self) - self
    }
}
