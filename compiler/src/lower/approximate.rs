//! The approximate instructions. The special-function unit takes subnormals for zeros, so without
//! `.ftz` a number is scaled on its way in or out.

use std::f64::consts::{LOG2_E, TAU};

use heddle_isa::Opcode;
use heddle_isa::field::{Compare, Rounding};

use super::half::{HALVES, is_half};
use super::modifiers::FLOATS;
use super::real::{Factor, Mode, Real, power_of_two};
use super::root::double_reciprocal_root;
use super::{Lowered, Lowering};
use crate::ir::Operand;
use crate::ptx::Type;

const LEAST_NORMAL: f64 = power_of_two(-126);
/// The power of two that makes every subnormal normal.
const RAISE: i32 = 24;
const SIGN: u64 = 1 << 31;

fn is_subnormal(x: Real) -> Operand {
    x.abs().is(Compare::Lt, LEAST_NORMAL)
}

/// `x`, times `2^exponent` where `condition` holds.
fn scaled_if(condition: Operand, x: Real, exponent: i32) -> Real {
    x * 1.0.like(x).unless(condition, power_of_two(exponent))
}

/// What to multiply a divisor by so that it is normal, and if `full`, so that its reciprocal is.
fn divisor_scale(b: Real, flush: bool, full: bool) -> Real {
    let mut scale = 1.0.like(b);
    if !flush {
        scale = scale.unless(is_subnormal(b), power_of_two(RAISE));
    }
    if full { scale.unless(b.abs().is(Compare::Gt, 1.0 / LEAST_NORMAL), 0.25) } else { scale }
}

fn quotient<'a>(a: Real<'a>, b: Real<'a>, flush: bool, full: bool) -> Real<'a> {
    let (mode, scale) = (Mode::flushing(flush), divisor_scale(b, flush, full));
    let [a, b] = [a, b].map(|x| if full || !flush { x.mul_in(mode, scale) } else { x });
    a.mul_in(mode, b.special(Opcode::Rcp))
}

/// Near zero the formula cancels, but there the tangent is its argument.
fn hyperbolic_tangent(x: Real) -> Real {
    let growth = (x.abs() * (2.0 * LOG2_E)).special(Opcode::Ex2);
    let magnitude = (growth + 1.0).special(Opcode::Rcp).fma(-2.0, 1.0);
    let small = x.abs().is(Compare::Ltu, power_of_two(-7));
    magnitude.top().blend(x.top(), SIGN).real().unless(small, x.settled(Mode::NEAREST))
}

fn function<'a>(name: &str, x: Real<'a>, flush: bool) -> Real<'a> {
    // NVIDIA's code cuts the product too, which keeps large angles as wrong here as there.
    let turns = || x.mul_in(Mode::rounding(Rounding::Zero), 1.0 / TAU);
    let raised = || scaled_if(is_subnormal(x), x, RAISE);
    match (name, flush) {
        ("sin", _) => turns().special(Opcode::Sin),
        ("cos", _) => turns().special(Opcode::Cos),
        ("tanh", _) => hyperbolic_tangent(x),
        ("rcp", true) => x.special(Opcode::Rcp),
        ("rcp", false) => {
            let scale = divisor_scale(x, false, true);
            (x * scale).special(Opcode::Rcp) * scale
        }
        ("rsqrt", true) => x.special(Opcode::Rsq),
        ("rsqrt", false) => scaled_if(is_subnormal(x), raised().special(Opcode::Rsq), RAISE / 2),
        ("sqrt", true) => x.special(Opcode::Sqrt),
        ("sqrt", false) => scaled_if(is_subnormal(x), raised().special(Opcode::Sqrt), -RAISE / 2),
        ("lg2", true) => x.special(Opcode::Lg2),
        ("lg2", false) => {
            raised().special(Opcode::Lg2) + 0.0.like(x).unless(is_subnormal(x), f64::from(-RAISE))
        }
        (_, true) => x.special(Opcode::Ex2),
        (_, false) => {
            let small = x.is(Compare::Lt, -126.0);
            let power = (x + 0.0.like(x).unless(small, f64::from(2 * RAISE))).special(Opcode::Ex2);
            scaled_if(small, power, -2 * RAISE)
        }
    }
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64`, which read and write only upper words.
fn upper_word_function(opcode: Opcode, x: Real) -> Real {
    let [least, one] = [f64::MIN_POSITIVE, 1.0].map(|each| each.like(x).top());
    let most = if opcode == Opcode::Rcp { 1.0 / f64::MIN_POSITIVE } else { f64::MAX }.like(x).top();
    let (top, zero) = (x.top(), 0.0.like(x));
    // An even power of two takes a number near 1. One left as it is reaches FP32 as 0, infinity or NaN.
    let ordinary = ((top & (SIGN - 1)) - least).is(Compare::Le, most - least);
    let even_exponents = u64::MAX << (x.exponent_place() + 1);
    let scale = (((top & (SIGN - 1)) - one) & even_exponents).unless(!ordinary, 0).signed();
    let single =
        zero.with_top(top - scale).bits().convert(Opcode::D2f, Rounding::Nearest, Type::F32);
    let result = single.real().special(opcode);
    let wide = result.bits().convert(Opcode::F2d, Rounding::Nearest, Type::F64).real().top();
    let scale = if opcode == Opcode::Rcp { scale } else { scale >> 1 };
    zero.with_top(wide - scale.unless(result.is_nan(), 0))
}

impl Lowering<'_, '_> {
    pub(super) fn approximate(&mut self) -> Lowered {
        let name = self.modifiers.opcode;
        let ty = self.modifiers.ty(match name {
            "rcp" | "rsqrt" => &[FLOATS],
            "ex2" | "tanh" => &[&["f32"], HALVES],
            _ => &[&["f32"]],
        })?;
        if name == "div" {
            let full = self.modifiers.require(&["approx", "full"])? == "full";
            return self.lanewise(ty, |[a, b], flush| quotient(a, b, flush, full));
        }
        self.modifiers.require(&["approx"])?;
        if ty != Type::F64 {
            // No FP16 number or result is subnormal in FP32, and `ex2` flushes those of BF16.
            return self.lanewise(ty, |[x], flush| function(name, x, flush || is_half(ty)));
        }
        let opcode = if name == "rcp" { Opcode::Rcp } else { Opcode::Rsq };
        if opcode == Opcode::Rsq && !self.modifiers.has("ftz") {
            return self.lanewise(ty, |[x], _| double_reciprocal_root(x));
        }
        self.modifiers.require(&["ftz"])?;
        self.lanewise(ty, |[x], _| upper_word_function(opcode, x))
    }
}
