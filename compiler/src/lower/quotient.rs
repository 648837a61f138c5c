//! Correctly rounded quotients and reciprocals, in FP32 and FP64.
//!
//! A few multiply-adds refine the special-function unit's reciprocal until the quotient is within
//! about half a unit in the last place. Its remainder is then exact, and one more multiply-add rounds
//! in any direction (Markstein, 1990). That fails only near the ends of the range and for zeros,
//! infinities and NaNs, which take a longer way.

use heddle_isa::Opcode;
use heddle_isa::field::{Compare, FieldValue, Rounding};

use super::modifiers::FLOATS;
use super::real::{Factor, Mode, Real, power_of_two};
use super::{Lowered, Lowering};
use crate::ir::Operand;

/// A result that is `estimate + residue * factor` closely enough to round as the exact one does.
#[derive(Clone, Copy)]
pub struct Estimate<'a> {
    pub estimate: Real<'a>,
    /// Zero only if the estimate is exact.
    pub residue: Real<'a>,
    pub factor: Real<'a>,
}

impl<'a> Estimate<'a> {
    pub fn rounded(self, rounding: Rounding) -> Real<'a> {
        self.residue.fma_in(Mode::rounding(rounding), self.factor, self.estimate)
    }
}

/// The least number from which taking a product near it leaves a residue that cannot underflow.
pub fn least_with_residue(like: Real) -> f64 {
    power_of_two(3 - like.bias() + like.precision())
}

/// What tells one long way from another.
pub fn routine_name(operation: &str, mode: Mode, like: Real) -> String {
    let rounding = Rounding::NAMES[mode.rounding as usize];
    let flush = if mode.flush { ".ftz" } else { "" };
    format!("{operation}.{rounding}{flush}.f{}", like.bits().ty.bits)
}

/// `1 / b`, whose estimate is within a unit in the last place.
///
/// For a significand of all ones, the nearest number comes only from an estimate that is above the
/// truth. The special-function unit's is, and the cubic step keeps it so.
fn reciprocal(b: Real) -> Estimate {
    let mut estimate = b.seed(Opcode::Rcp);
    if b.is_double() {
        let error = (-b).fma(estimate, 1.0);
        estimate = error.fma(error, error).fma(estimate, estimate);
    }
    Estimate { estimate, residue: (-b).fma(estimate, 1.0), factor: estimate }
}

/// `a / b`. It can be rounded to nearest only if `rounding` is that.
fn quotient<'a>(a: Real<'a>, b: Real<'a>, rounding: Rounding) -> Estimate<'a> {
    let reciprocal = reciprocal(b);
    let rough = a * reciprocal.estimate;
    let estimate = (-b).fma(rough, a).fma(reciprocal.estimate, rough);
    // A quotient may lie so near a midpoint that only the nearest reciprocal tells the side.
    let factor = match rounding {
        Rounding::Nearest => reciprocal.rounded(rounding),
        _ => reciprocal.estimate,
    };
    Estimate { estimate, residue: (-b).fma(estimate, a), factor }
}

/// The quotient of finite numbers that are not zero: that of their significands, scaled.
fn scaled_quotient<'a>(a: Real<'a>, b: Real<'a>, mode: Mode) -> Real<'a> {
    let ((a, raised), (b, lowered)) = (a.split(), b.split());
    let furthest = 2 * (a.bias() as u64 - 2);
    let scale = (raised - lowered).min(furthest).max(furthest.wrapping_neg());
    let quotient = quotient(a, b, mode.rounding);
    let mut rounded = quotient.rounded(mode.rounding);

    // A subnormal result is rounded again. That is harmless in one direction, but to nearest the
    // first rounding must not land on a midpoint. So it takes the neighbour that cannot be one:
    // the even one if the result loses one bit, and the odd one if it loses more.
    if mode.rounding == Rounding::Nearest && !mode.flush {
        let cut = quotient.rounded(Rounding::Zero);
        let exponent = (cut.top() << 1 >> (cut.exponent_place() + 1)).signed() + scale;
        let step = ((cut.bits().lower() ^ exponent.sign()) & 1)
            .unless(quotient.residue.is(Compare::Eq, 0.0), 0);
        let safe = cut.bits() + step.resize(cut.bits().ty.bits);
        rounded = rounded.unless(exponent.is(Compare::Le, 0), safe.real());
    }
    let half = scale >> 1;
    rounded.raised(half).mul_in(mode, 1.0.like(a).raised(scale - half))
}

/// The quotient of any numbers.
fn any_quotient<'a>(a: Real<'a>, b: Real<'a>, mode: Mode) -> Real<'a> {
    let [a, b] = [a, b].map(|each| each.flushed(mode.flush));
    let is_end =
        |x: Real<'a>, or| x.is_or(Compare::Eq, 0.0, x.abs().is_or(Compare::Eq, f64::INFINITY, or));
    // Zero and infinity are each other's reciprocals, and beside them any other number can stand
    // for its own. The product's last operand gives its NaN first.
    let inverts = is_end(b, Operand::FALSE);
    let inverted = b.unless(inverts, b.other_end());
    let special = is_end(a, a.is_or(Compare::Nan, b, inverts));
    (inverted * a).or_else(!special, || scaled_quotient(a, b, mode))
}

impl Lowering<'_, '_> {
    /// `div` and `rcp`.
    pub(super) fn float_divide(&mut self) -> Lowered {
        if self.modifiers.has("approx") || self.modifiers.has("full") {
            return self.approximate();
        }
        let ty = self.modifiers.ty(&[FLOATS])?;
        let rounding = self.required_rounding("")?;
        let mode = Mode { flush: self.flushes(ty), ..Mode::rounding(rounding) };
        let first = self.source(1, ty)?.real();
        let (a, b, usual, doubtful) = if self.modifiers.opcode == "rcp" {
            (1.0.like(first), first, reciprocal(first), Operand::FALSE)
        } else {
            let b = self.source(2, ty)?.real();
            let small = first.abs().is(Compare::Lt, least_with_residue(first));
            (first, b, quotient(first, b, rounding), small)
        };
        // A divisor out of the seed's range, and an overflow on the way, end in zero or NaN.
        let usual = usual.rounded(rounding);
        let rare = usual.abs().is_or(Compare::Ltu, power_of_two(2 - a.bias()), doubtful);
        let name = routine_name("div", mode, a);
        let result = self.code.rarely(rare, usual.bits(), &name, [a.bits(), b.bits()], |[a, b]| {
            any_quotient(a.real(), b.real(), mode).bits()
        });
        self.result(result, ty)
    }
}
