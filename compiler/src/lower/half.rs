//! FP16, which is worked on as FP32 and rounded at the end.
//!
//! FP32 holds every product of two FP16 numbers exactly, and has enough bits that rounding a sum
//! twice is the same as rounding it once. Only a multiply-add needs more care.

use heddle_isa::Opcode;
use heddle_isa::field::{Compare, Rounding};

use super::convert::{pack, unpack};
use super::number::Number;
use super::real::{Real, power_of_two};
use crate::ptx::Type;

pub const HALVES: &[&str] = &["f16", "f16x2"];
pub const ONE: u64 = 0x3c00;
const LEAST_NORMAL: f64 = power_of_two(-14);

pub fn is_half(ty: Type) -> bool {
    [Type::F16, Type::F16X2].contains(&ty)
}

pub fn widen(half: Number) -> Real {
    half.convert(Opcode::H2f, Rounding::Nearest, Type::F32).real()
}

pub fn narrow(single: Real, rounding: Rounding) -> Number {
    single.bits().convert(Opcode::F2h, rounding, Type::F16)
}

/// A negative number becomes +0. NaN stays.
pub fn rectified(a: Real) -> Real {
    a.unless(a.is(Compare::Le, 0.0), 0.0)
}

/// The one or two numbers in a register, the lowest first.
pub fn lanes(a: Number, flush: bool) -> Vec<Real> {
    let lane = |index| {
        let wide = widen(unpack(a, index, Type::F16));
        if flush { wide.zeroed_if(wide.abs().is(Compare::Lt, LEAST_NORMAL)) } else { wide }
    };
    (0..a.ty.bits / Type::F16.bits).map(lane).collect()
}

/// Rounds results to nearest, and joins them. As in FP32, `flush` takes those that are below the
/// least normal number once they are rounded to full precision.
pub fn join<'a>(results: impl Iterator<Item = Real<'a>>, flush: bool) -> Number<'a> {
    let least_kept = LEAST_NORMAL * (1.0 - power_of_two(-12));
    let kept =
        |a: Real<'a>| if flush { a.zeroed_if(a.abs().is(Compare::Lt, least_kept)) } else { a };
    pack(&results.map(|result| narrow(kept(result), Rounding::Nearest)).collect::<Vec<_>>())
}
