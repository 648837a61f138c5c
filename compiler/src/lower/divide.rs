//! Exact integer division, by multiplying with a reciprocal.

use heddle_isa::Opcode;
use heddle_isa::field::{Compare, Rounding};

use super::convert::float_to_unsigned;
use super::modifiers::INTEGERS;
use super::number::{Number, Term};
use super::real::{Mode, power_of_two};
use super::{Lowered, Lowering};
use crate::ir::Operand;
use crate::ptx::Type;

/// Less the bits of a float, this gives the bits of its reciprocal to within 5.1%.
const RECIPROCAL_SEED: u64 = 0x7ef3_11c7;

/// At most `2^width / divisor`, and within 2^-17 of it before it is rounded down.
fn estimate<'a>(divisor: Number<'a>) -> Number<'a> {
    let float = |word: Number<'a>| word.convert(Opcode::I2f, Rounding::Up, Type::F32).real();
    let mut above = float(divisor.lower());
    if divisor.is_wide() {
        above =
            float(divisor.upper()).fma_in(Mode::rounding(Rounding::Up), power_of_two(32), above);
    }
    let mut reciprocal = (RECIPROCAL_SEED.beside(above.bits()) - above.bits()).real();
    for _ in 0..2 {
        reciprocal = reciprocal.fma((-above).fma(reciprocal, 1.0), reciprocal);
    }
    // Newton's steps approach from below but for rounding, which two units in the last place cover.
    float_to_unsigned(reciprocal.bits() + ((divisor.width() << 23) - 2), divisor.ty.bits)
}

/// The quotient and remainder of unsigned numbers. The divisor is not zero.
fn by_variable<'a>(dividend: Number<'a>, divisor: Number<'a>) -> (Number<'a>, Number<'a>) {
    let negated = -divisor;
    let mut reciprocal = estimate(divisor);
    // Each step doubles the good bits, and the last leaves it less than 2 too small.
    for _ in 0..divisor.width() / 32 {
        reciprocal = reciprocal + reciprocal.multiply_high(reciprocal * negated);
    }
    let mut quotient = dividend.multiply_high(reciprocal);
    let mut remainder = quotient.multiply_add(negated, dividend);
    for _ in 0..2 {
        let short = remainder.is(Compare::Ge, divisor);
        quotient = quotient.chain(Opcode::Iadd, 0, short).0;
        remainder = remainder.unless(short, remainder + negated);
    }
    (quotient, remainder)
}

/// Granlund and Montgomery's quotient by a constant, of an unsigned number of at most `2^bits`.
fn by_constant(dividend: Number, divisor: u64, bits: u32) -> Number {
    let (width, log) = (dividend.width() as u32, divisor.ilog2());
    if divisor.is_power_of_two() {
        return dividend >> u64::from(log);
    }
    let (divisor, scale) = (u128::from(divisor), 1u128 << (width + log));
    let multiplier = scale.div_ceil(divisor);
    if (multiplier * divisor - scale) << bits < scale {
        return dividend.multiply_high(multiplier as u64) >> u64::from(log);
    }
    // The multiplier needs one bit more than the width, and that bit adds the dividend itself.
    let multiplier = 2 * (scale / divisor) + 2 * (scale % divisor) / divisor + 1;
    let product = dividend.multiply_high(multiplier as u64);
    (((dividend - product) >> 1) + product) >> u64::from(log)
}

impl Lowering<'_, '_> {
    pub(super) fn divide(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[INTEGERS])?;
        let [a, b] = self.sources(ty)?.map(Number::extended);
        let signed = ty.is_signed();
        let dividend = if signed { a.abs() } else { a }.unsigned();
        let (quotient, remainder, by_zero) = match b.known() {
            Some(0) => return self.result(u64::MAX.beside(a), ty),
            Some(bits) => {
                let spare = 64 - b.width();
                let magnitude = ((bits << spare) as i64 >> spare).unsigned_abs();
                let divisor = if signed { magnitude } else { bits };
                let quotient = by_constant(dividend, divisor, ty.bits - u32::from(signed));
                let remainder = match divisor.is_power_of_two() {
                    true => dividend & (divisor - 1),
                    false => quotient.multiply_add(divisor.wrapping_neg(), dividend),
                };
                (quotient, remainder, Operand::FALSE)
            }
            None => {
                let divisor = if signed { b.abs() } else { b }.unsigned();
                let (quotient, remainder) = by_variable(dividend, divisor);
                (quotient, remainder, b.is(Compare::Eq, 0))
            }
        };
        let result = match (self.modifiers.opcode, signed) {
            ("div", true) => quotient.negated_by((a ^ b).sign()),
            ("div", false) => quotient,
            (_, true) => remainder.negated_by(a.sign()),
            (_, false) => remainder,
        };
        // PTX leaves a zero divisor to the machine. NVIDIA's gives all ones.
        self.result(result.unless(by_zero, u64::MAX), ty)
    }
}
