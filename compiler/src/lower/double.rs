//! Conversions to and from FP64.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Compare, Rounding};

use super::convert::clamp;
use super::number::{Number, operation};
use super::real::{Real, rounded_to_odd};
use super::{Lowered, Lowering, half};
use crate::ptx::Type;

/// A quiet NaN with no payload, in FP16 and in the upper word of FP64.
const HALF_NAN: u64 = 0x7e00;
const DOUBLE_NAN: u64 = 0x7ff8_0000;
/// FP16's fraction, and how far below the top of FP64's it lies.
const HALF_FRACTION: u64 = 0x3ff;
const FRACTION_SHIFT: u64 = 10;
const HALF_SIGN: u64 = 0x8000;

fn from_single(a: Real) -> Real {
    a.bits().convert(Opcode::F2d, Rounding::Nearest, Type::F64).real()
}

/// Unlike FP32, FP64 keeps a NaN's sign and payload.
fn from_half(a: Number) -> Real {
    let (a, single) = (a.cast(Type::U32), half::widen(a));
    let nan = (a & HALF_SIGN) << 16 | (a & HALF_FRACTION) << FRACTION_SHIFT | DOUBLE_NAN;
    from_single(single).unless(single.is_nan(), nan.above(a.code.literal(0, Type::U32)).real())
}

fn from_integer(a: Number, rounding: Rounding) -> Real {
    let convert = match a.is_wide() {
        true => operation(Opcode::L2d, &[a]).with(field::ROUNDING, rounding),
        false => operation(Opcode::I2d, &[a.extended()]),
    };
    a.code.compute(convert.with(field::SIGNED, a.ty.is_signed()), Type::F64).real()
}

fn to_single(a: Real, rounding: Rounding) -> Real {
    a.bits().convert(Opcode::D2f, rounding, Type::F32).real()
}

/// Doubled, a number just below the least normal one is rounded to all of FP32's precision.
fn to_flushed_single(a: Real, rounding: Rounding) -> Real {
    let doubled = to_single(a * 2.0, rounding);
    to_single(a, rounding)
        .zeroed_if(doubled.abs().is(Compare::Lt, 2.0 * f64::from(f32::MIN_POSITIVE)))
}

fn to_half(a: Real, rounding: Rounding, ty: Type) -> Number {
    let (top, single) = (a.top(), rounded_to_odd(|rounding| to_single(a, rounding)));
    let nan = match ty {
        Type::F16 => top >> 16 & HALF_SIGN | top >> FRACTION_SHIFT & HALF_FRACTION | HALF_NAN,
        _ => single.top() >> 16,
    };
    half::narrow(single, rounding, ty).unless(a.is_nan(), nan)
}

/// NaN gives the top bit alone, at every width.
fn to_integer(a: Real, ty: Type, rounding: Rounding) -> Number {
    let (bits, opcode) = (a.bits(), if ty.bits > 32 { Opcode::D2l } else { Opcode::D2i });
    let convert = operation(opcode, &[bits]).with(field::ROUNDING, rounding);
    let word = ty.with_bits(ty.bits.max(32));
    let whole = clamp(bits.code.compute(convert.with(field::SIGNED, ty.is_signed()), word), ty);
    if ty.bits < 32 { whole.unless(a.is_nan(), 1 << (ty.bits - 1)) } else { whole }
}

impl<'a> Lowering<'a, '_> {
    /// The rest of a `cvt` that has FP64 on either side.
    pub(super) fn convert_double(&mut self, a: Number<'a>, to: Type, saturates: bool) -> Lowered {
        let flush = (to == Type::F32 || a.ty == Type::F32) && self.modifiers.take("ftz");
        let mut double = match a.ty {
            Type::F64 => a.real(),
            Type::F32 => from_single(a.real().flushed(flush)),
            Type::F16 => from_half(a),
            Type::BF16 => from_single(half::widen(a)),
            _ => from_integer(a, self.required_rounding("")?),
        };
        if !to.is_real() {
            let rounding = self.required_rounding("i")?;
            return self.result(to_integer(double, to, rounding), to);
        }
        if to == a.ty
            && let Some(rounding) = self.modifiers.rounding("i")
        {
            double = double.bits().convert(Opcode::Drnd, rounding, to).real();
        }
        if saturates {
            double = double.max(0.0, false).min(1.0, false);
        }
        let result = match to {
            Type::F64 => double.bits(),
            Type::F16 | Type::BF16 => to_half(double, self.required_rounding("")?, to),
            _ if flush => to_flushed_single(double, self.required_rounding("")?).bits(),
            _ => to_single(double, self.required_rounding("")?).bits(),
        };
        self.result(result, to)
    }
}
