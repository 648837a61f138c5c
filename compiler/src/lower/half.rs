//! FP16 and BF16, which are worked on as FP32 and rounded at the end; and TF32, which is only ever rounded to.
//!
//! FP32 holds every product of two FP16 numbers exactly, and has enough bits that rounding a sum
//! twice is the same as rounding it once. Only a multiply-add needs more care, and a product of BF16
//! numbers, which may be subnormal in FP32.

use heddle_isa::Opcode;
use heddle_isa::field::{Compare, Rounding};

use super::convert::{pack, unpack};
use super::number::{Number, Term};
use super::real::{Real, power_of_two};
use crate::ptx::{Kind, Type};

pub const HALVES: &[&str] = &["f16", "f16x2", "bf16", "bf16x2"];
/// The bits of FP32 that TF32 lacks, and that BF16 does.
const BEYOND_TF32: u64 = 13;
const BEYOND_BF16: u64 = 16;
const NAN: u64 = 0x7fff_ffff;
const SIGN: u64 = 1 << 31;

/// Whether a register of this type holds one or two numbers of 16 bits.
pub fn is_half(ty: Type) -> bool {
    [Type::F16, Type::F16X2].contains(&ty) || ty.kind == Kind::Brain
}

/// The type of each of those.
pub fn lane_type(ty: Type) -> Type {
    if ty.kind == Kind::Brain { Type::BF16 } else { Type::F16 }
}

/// The bits of 1.0 in such a lane.
pub fn one(ty: Type) -> u64 {
    if ty.kind == Kind::Brain { 0x3f80 } else { 0x3c00 }
}

fn least_normal(ty: Type) -> f64 {
    power_of_two(if ty.kind == Kind::Brain { -126 } else { -14 })
}

pub fn widen(half: Number) -> Real {
    match half.ty.kind {
        Kind::Brain => (half.cast(Type::U32) << BEYOND_BF16).real(),
        _ => half.convert(Opcode::H2f, Rounding::Nearest, Type::F32).real(),
    }
}

/// Rounds away so many of an FP32 number's last bits, which are left as zeros.
fn shortened(single: Real, dropped: u64, rounding: Rounding) -> Number {
    let (bits, rest) = (single.top(), (1 << dropped) - 1);
    let increment = match rounding {
        Rounding::Nearest => (bits >> dropped & 1) + rest / 2,
        Rounding::Zero => 0.beside(bits),
        Rounding::Down => bits.sign() & rest,
        Rounding::Up => !bits.sign() & rest,
    };
    (bits + increment).unless(single.is_nan(), NAN) & !rest
}

/// Rounds to TF32, which is held as FP32.
pub fn tensor_float(single: Real, rounding: Rounding) -> Number {
    shortened(single, BEYOND_TF32, rounding)
}

/// The same with ties away from zero. As on a card, a NaN is only cut short, and `is_finite` takes it a step down
/// like an infinity.
pub fn tensor_float_away(single: Real, is_finite: bool) -> Number {
    let (bits, unit) = (single.top(), 1 << BEYOND_TF32);
    let rounded =
        bits.unless(single.abs().is(Compare::Lt, f64::INFINITY), bits + unit / 2) & !(unit - 1);
    let is_beyond = rounded.real().abs().is(Compare::Geu, f64::INFINITY);
    if is_finite { rounded.unless(is_beyond, rounded - unit) } else { rounded }
}

/// Rounds to a `ty` of one lane.
pub fn narrow(single: Real, rounding: Rounding, ty: Type) -> Number {
    match ty.kind {
        Kind::Brain => (shortened(single, BEYOND_BF16, rounding) >> BEYOND_BF16).cast(ty),
        _ => single.bits().convert(Opcode::F2h, rounding, Type::F16),
    }
}

/// A negative number becomes +0. NaN stays.
pub fn rectified(a: Real) -> Real {
    a.unless(a.is(Compare::Le, 0.0), 0.0)
}

/// A number, limited to the finite ones of FP16, BF16 or, with any other `ty`, TF32. NaN stays.
pub fn finite(a: Real, ty: Type) -> Real {
    let greatest: u64 = match ty {
        Type::F16 => 65_504f32.to_bits().into(),
        Type::BF16 => 0x7f7f_0000,
        _ => 0x7f7f_e000,
    };
    let limit = greatest.beside(a.top());
    a.unless(a.abs().is(Compare::Gt, limit.real()), limit.blend(a.top(), SIGN).real())
}

/// The one or two numbers in a register, the lowest first.
pub fn lanes(a: Number, flush: bool) -> Vec<Real> {
    let lane = |index| {
        let wide = widen(unpack(a, index, lane_type(a.ty)));
        if flush { wide.zeroed_if(wide.abs().is(Compare::Lt, least_normal(a.ty))) } else { wide }
    };
    (0..a.ty.bits / Type::F16.bits).map(lane).collect()
}

/// Rounds results to nearest, and joins them into a `ty`. As in FP32, `flush` takes those that are below the
/// least normal number once they are rounded to full precision.
pub fn join<'a>(results: impl Iterator<Item = Real<'a>>, ty: Type, flush: bool) -> Number<'a> {
    let least_kept = least_normal(ty) * (1.0 - power_of_two(-12));
    let kept =
        |a: Real<'a>| if flush { a.zeroed_if(a.abs().is(Compare::Lt, least_kept)) } else { a };
    let rounded = |result| narrow(kept(result), Rounding::Nearest, lane_type(ty));
    pack(&results.map(rounded).collect::<Vec<_>>())
}
