//! Correctly rounded square roots in FP32 and FP64, and FP64's reciprocal root. The method is that
//! of [`super::quotient`].

use heddle_isa::Opcode;
use heddle_isa::field::{Compare, Rounding};

use super::modifiers::FLOATS;
use super::number::Number;
use super::quotient::{Estimate, least_with_residue, routine_name};
use super::real::{Factor, Mode, Real, power_of_two};
use super::{Lowered, Lowering};
use crate::ir::Operand;

/// A root that is within a sliver of a unit in the last place before it is rounded.
fn near_root(x: Real) -> Estimate {
    let seed = x.seed(Opcode::Rsq);
    let (mut root, mut half_reciprocal) = (x * seed, seed * 0.5);
    if x.is_double() {
        let error = (-root).fma(half_reciprocal, 0.5);
        [root, half_reciprocal] = [root, half_reciprocal].map(|each| each.fma(error, each));
    }
    Estimate { estimate: root, residue: (-root).fma(root, x), factor: half_reciprocal }
}

fn root(x: Real, rounding: Rounding) -> Real {
    let near = near_root(x);
    if rounding != Rounding::Nearest {
        let estimate = near.rounded(Rounding::Nearest);
        return Estimate { estimate, residue: (-estimate).fma(estimate, x), ..near }
            .rounded(rounding);
    }
    // Tuckerman's test: the root is past the midpoint of two neighbours if `x` is past their product.
    let below = near.rounded(Rounding::Zero);
    let above = (below.bits() + 1).real();
    below.unless((-below).fma(above, x).is(Compare::Gt, 0.0), above)
}

/// Within a unit in the last place, by the series for `1 / sqrt(1 - error)`.
fn reciprocal_root(x: Real) -> Real {
    let seed = x.seed(Opcode::Rsq);
    let error = (-x).fma(seed * seed, 1.0);
    (seed * error).fma(error.fma(0.375, 0.5), seed)
}

/// Holds unless `x` is positive, in the seed's range, and large enough to leave a residue.
fn is_rare(x: Real) -> Operand {
    let least = least_with_residue(x).max(f32::MIN_POSITIVE.into());
    let [least, beyond] = [least, power_of_two(f32::MAX_EXP)].map(|end| end.like(x).top());
    (x.top() - least).is(Compare::Ge, beyond - least)
}

/// For a positive finite `x`, what `function` makes of a number in [1, 4) and of the power of four
/// that scales it to `x`. Else `end` for zero, infinity and NaN.
fn reduced<'a>(
    x: Real<'a>,
    end: Real<'a>,
    function: impl FnOnce(Real<'a>, Number<'a>) -> Real<'a>,
) -> Real<'a> {
    let special = x.is_or(Compare::Leu, 0.0, x.is(Compare::Eq, f64::INFINITY));
    end.unless(x.is(Compare::Lt, 0.0), x.invalid()).or_else(!special, || {
        let (significand, exponent) = x.split();
        function(significand.raised(exponent & 1), exponent >> 1)
    })
}

/// `rsqrt.approx.f64`.
pub fn double_reciprocal_root(x: Real) -> Real {
    let (bits, usual) = (x.bits(), reciprocal_root(x).bits());
    let result = bits.code.rarely(is_rare(x), usual, "rsqrt.f64", [bits], |[x]| {
        let x = x.real();
        let end = x.other_end().unless(x.is_nan(), x.settled(Mode::NEAREST));
        reduced(x, end, |x, scale| reciprocal_root(x).raised(-scale)).bits()
    });
    result.real()
}

impl Lowering<'_, '_> {
    pub(super) fn square_root(&mut self) -> Lowered {
        if self.modifiers.has("approx") {
            return self.approximate();
        }
        let ty = self.modifiers.ty(&[FLOATS])?;
        let rounding = self.required_rounding("")?;
        let mode = Mode { flush: self.flushes(ty), ..Mode::rounding(rounding) };
        let x = self.source(1, ty)?.real();
        let (usual, name) = (root(x, rounding).bits(), routine_name("sqrt", mode, x));
        let result = self.code.rarely(is_rare(x), usual, &name, [x.bits()], |[x]| {
            let x = x.real().settled(Mode::flushing(mode.flush));
            reduced(x, x, |x, scale| root(x, rounding).raised(scale)).bits()
        });
        self.result(result, ty)
    }
}
