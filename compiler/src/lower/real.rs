//! Arithmetic on FP32 and FP64 numbers, written with operators, so that one sequence serves both.

use std::ops::{Add, Mul, Neg};

use heddle_isa::Opcode;
use heddle_isa::field::{self, Combine, Compare, Rounding};

use super::number::{Number, Term, operation};
use crate::ir::{Operand, Operation};
use crate::ptx::Type;

/// What FP32 arithmetic gives for every NaN.
const CANONICAL_NAN: u64 = 0x7fff_ffff;
/// What FP64 arithmetic gives for an invalid operation.
const DEFAULT_NAN: u64 = 0xfff8_0000_0000_0000;

/// `2^exponent`, which must be a normal number.
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((f64::MAX_EXP - 1 + exponent) as u64) << (f64::MANTISSA_DIGITS - 1))
}

/// A floating-point number, with the changes of sign that its user is to make.
#[derive(Clone, Copy)]
pub struct Real<'a> {
    number: Number<'a>,
    absolute: bool,
    negated: bool,
}

/// How an operation finishes its result. Only FP32 flushes or saturates.
#[derive(Clone, Copy)]
pub struct Mode {
    pub rounding: Rounding,
    pub flush: bool,
    pub saturate: bool,
}

impl Mode {
    pub const NEAREST: Self = Self::rounding(Rounding::Nearest);

    pub const fn rounding(rounding: Rounding) -> Self {
        Self { rounding, flush: false, saturate: false }
    }

    pub const fn flushing(flush: bool) -> Self {
        Self { flush, ..Self::NEAREST }
    }
}

/// A real, or a literal that takes the format of the real beside it.
pub trait Factor<'a>: Copy {
    fn like(self, other: Real<'a>) -> Real<'a>;
}

impl<'a> Factor<'a> for Real<'a> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'a> Factor<'a> for f64 {
    fn like(self, other: Real<'a>) -> Real<'a> {
        let bits = if other.is_double() { self.to_bits() } else { (self as f32).to_bits().into() };
        bits.beside(other.number).real()
    }
}

impl<'a> Number<'a> {
    /// The same bits as FP32, or for a pair as FP64.
    pub fn real(self) -> Real<'a> {
        let ty = if self.is_wide() { Type::F64 } else { Type::F32 };
        Real { number: self.cast(ty), absolute: false, negated: false }
    }
}

impl<'a> Real<'a> {
    pub fn is_double(self) -> bool {
        self.number.is_wide()
    }

    /// The bits of a significand.
    pub fn precision(self) -> i32 {
        (if self.is_double() { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS }) as i32
    }

    /// The exponent of the greatest numbers. The least normal one has `1 - bias`.
    pub fn bias(self) -> i32 {
        (if self.is_double() { f64::MAX_EXP } else { f32::MAX_EXP }) - 1
    }

    pub fn bits(self) -> Number<'a> {
        if self.absolute || self.negated { self.settled(Mode::NEAREST) } else { self }.number
    }

    /// The word that has the sign and the exponent.
    pub fn top(self) -> Number<'a> {
        let bits = self.bits();
        if self.is_double() { bits.upper() } else { bits }.unsigned()
    }

    pub fn with_top(self, top: Number<'a>) -> Self {
        if self.is_double() { top.above(self.bits()) } else { top }.real()
    }

    /// Where the exponent starts in [`Self::top`].
    pub fn exponent_place(self) -> u64 {
        (self.precision() as u64 - 1) % 32
    }

    /// The NaN of an invalid operation.
    pub fn invalid(self) -> Self {
        if self.is_double() { DEFAULT_NAN } else { CANONICAL_NAN }.beside(self.number).real()
    }

    pub fn abs(self) -> Self {
        Self { absolute: true, negated: false, ..self }
    }

    /// `other` where `condition` holds, and elsewhere this number.
    pub fn unless(self, condition: Operand, other: impl Factor<'a>) -> Self {
        self.bits().unless(condition, other.like(self).bits()).real()
    }

    /// As [`Self::unless`], but only the threads that need `other` work it out.
    pub fn or_else(self, condition: Operand, other: impl FnOnce() -> Self) -> Self {
        let code = self.number.code;
        let (result, after) = (code.variable(self.number.ty), code.add_block());
        code.set(result, self.bits());
        code.branch(!condition, after);
        code.set(result, other().bits());
        code.jump(after);
        code.enter(after);
        result.real()
    }

    /// The FP32 or the FP64 one of two opcodes, on this number and others.
    fn operation(self, opcodes: [Opcode; 2], others: &[Self]) -> Operation {
        let sources = [&[self], others].concat();
        let numbers: Vec<Number> = sources.iter().map(|source| source.number).collect();
        let bare = operation(opcodes[usize::from(self.is_double())], &numbers);
        sources.iter().enumerate().fold(bare, |operation, (n, source)| {
            operation
                .with(field::ABSOLUTE[n], source.absolute)
                .with(field::NEGATE[n], source.negated)
        })
    }

    fn compute(self, opcodes: [Opcode; 2], others: &[Self], mode: Mode) -> Self {
        let operation = self
            .operation(opcodes, others)
            .with(field::ROUNDING, mode.rounding)
            .with(field::FLUSH, mode.flush)
            .with(field::SATURATE, mode.saturate);
        self.number.code.compute(operation, self.number.ty).real()
    }

    pub fn add_in(self, mode: Mode, b: impl Factor<'a>) -> Self {
        self.compute([Opcode::Fadd, Opcode::Dadd], &[b.like(self)], mode)
    }

    pub fn mul_in(self, mode: Mode, b: impl Factor<'a>) -> Self {
        self.compute([Opcode::Fmul, Opcode::Dmul], &[b.like(self)], mode)
    }

    pub fn fma_in(self, mode: Mode, b: impl Factor<'a>, c: impl Factor<'a>) -> Self {
        self.compute([Opcode::Ffma, Opcode::Dfma], &[b.like(self), c.like(self)], mode)
    }

    /// `self * b + c`, rounded once.
    pub fn fma(self, b: impl Factor<'a>, c: impl Factor<'a>) -> Self {
        self.fma_in(Mode::NEAREST, b, c)
    }

    /// The same number after an operation that changes only what every operation does.
    pub fn settled(self, mode: Mode) -> Self {
        self.add_in(Mode { rounding: Rounding::Nearest, ..mode }, -0.0)
    }

    /// A subnormal becomes a zero if `flush`.
    pub fn flushed(self, flush: bool) -> Self {
        if flush { self.settled(Mode::flushing(true)) } else { self }
    }

    pub fn min(self, b: impl Factor<'a>, flush: bool) -> Self {
        self.compute([Opcode::Fmin, Opcode::Dmin], &[b.like(self)], Mode::flushing(flush))
    }

    pub fn max(self, b: impl Factor<'a>, flush: bool) -> Self {
        self.compute([Opcode::Fmax, Opcode::Dmax], &[b.like(self)], Mode::flushing(flush))
    }

    fn comparison(self, test: Compare, b: impl Factor<'a>) -> Operation {
        self.operation([Opcode::Fsetp, Opcode::Dsetp], &[b.like(self)]).with(field::COMPARE, test)
    }

    /// A flag that holds where the test does.
    pub fn is(self, test: Compare, b: impl Factor<'a>) -> Operand {
        self.compare(test, b, false)
    }

    pub fn compare(self, test: Compare, b: impl Factor<'a>, flush: bool) -> Operand {
        self.number.code.flag(self.comparison(test, b).with(field::FLUSH, flush))
    }

    /// A flag that holds where either the test or `other` does.
    pub fn is_or(self, test: Compare, b: impl Factor<'a>, other: Operand) -> Operand {
        let either = self.comparison(test, b).with(field::COMBINE, Combine::Or);
        self.number.code.flag(either.given(other))
    }

    pub fn is_nan(self) -> Operand {
        self.is(Compare::Nan, self)
    }

    /// The zero of its sign where `condition` holds.
    pub fn zeroed_if(self, condition: Operand) -> Self {
        self.unless(condition, (self.bits() & (1 << (self.number.ty.bits - 1))).real())
    }

    /// Infinity for a zero, and zero for an infinity, with the same sign.
    pub fn other_end(self) -> Self {
        self.with_top(self.top() ^ f64::INFINITY.like(self).top())
    }

    /// What the special-function unit makes of an FP32 number.
    pub fn special(self, opcode: Opcode) -> Self {
        self.bits().convert(opcode, Rounding::Nearest, Type::F32).real()
    }

    /// The same of a number of either format: about 22 good bits. Outside FP32's normal range it
    /// is what zero or the greatest FP32 number gives.
    pub fn seed(self, opcode: Opcode) -> Self {
        if !self.is_double() {
            return self.special(opcode);
        }
        let single = self.bits().convert(Opcode::D2f, Rounding::Zero, Type::F32).real();
        single.special(opcode).bits().convert(Opcode::F2d, Rounding::Nearest, Type::F64).real()
    }

    /// A finite number that is not zero, as one in [1, 2) or (-2, -1], and an exponent.
    pub fn split(self) -> (Self, Number<'a>) {
        const RAISE: i32 = 64;
        let subnormal = self.abs().is(Compare::Lt, power_of_two(1 - self.bias()));
        let normal = self * 1.0.like(self).unless(subnormal, power_of_two(RAISE));
        let (top, place) = (normal.top(), self.exponent_place());
        let bias = (self.bias() as u64).beside(top).unless(subnormal, (self.bias() + RAISE) as u64);
        let significand = top.blend(1.0.like(self).top(), f64::INFINITY.like(self).top());
        (normal.with_top(significand), ((top << 1 >> (place + 1)) - bias).signed())
    }

    /// `self * 2^exponent`, where both it and that are normal.
    pub fn raised(self, exponent: Number<'a>) -> Self {
        self.with_top(self.top() + (exponent << self.exponent_place()))
    }
}

/// Of an FP32 result rounded down and rounded up, the odd one if they differ. Any narrower rounding
/// of that is the same as of the exact result.
pub fn rounded_to_odd<'a>(rounded: impl Fn(Rounding) -> Real<'a>) -> Real<'a> {
    let down = rounded(Rounding::Down);
    rounded(Rounding::Up).unless((down.top() & 1).is(Compare::Ne, 0), down)
}

impl<'a, T: Factor<'a>> Add<T> for Real<'a> {
    type Output = Self;

    fn add(self, b: T) -> Self {
        self.add_in(Mode::NEAREST, b)
    }
}

impl<'a, T: Factor<'a>> Mul<T> for Real<'a> {
    type Output = Self;

    fn mul(self, b: T) -> Self {
        self.mul_in(Mode::NEAREST, b)
    }
}

impl Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}
