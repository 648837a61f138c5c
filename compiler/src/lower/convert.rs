//! Moves, packing and conversions. The hardware converts single words, and the rest is built here.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Compare, Rounding};

use super::modifiers::{BITS, FLOATS, INTEGERS};
use super::number::{Number, Term};
use super::real::{Factor, Mode, Real, power_of_two, rounded_to_odd};
use super::{Lowered, Lowering, half};
use crate::ir::Operation;
use crate::ptx::{Kind, Type};

/// The `prmt` selectors that put the low byte, or half, of a second word above that of a first.
const JOIN_BYTES: u64 = 0x3240;
const JOIN_HALVES: u64 = 0x5410;

/// Joins a power of two of numbers, the first at the bottom, into at most 64 bits.
pub fn pack<'a>(parts: &[Number<'a>]) -> Number<'a> {
    if let [part] = parts {
        return *part;
    }
    let (low, high) = parts.split_at(parts.len() / 2);
    let (low, high) = (pack(low).unsigned(), pack(high).unsigned());
    match low.ty.bits {
        8 => low.permute(JOIN_BYTES, high).cast(low.ty.with_bits(16)),
        16 => low.permute(JOIN_HALVES, high).cast(Type::U32),
        _ => high.above(low),
    }
}

/// Part `index` of a number that holds several of type `ty`.
pub fn unpack(whole: Number, index: u32, ty: Type) -> Number {
    let start = index * ty.bits;
    let word = if start < 32 { whole.lower() } else { whole.upper().unsigned() };
    if start.is_multiple_of(32) { word } else { word >> u64::from(start % 32) }.cast(ty)
}

fn rounded(opcode: Opcode, a: Number, rounding: Rounding) -> Operation {
    Operation::of(opcode, &[a.low]).with(field::ROUNDING, rounding)
}

/// An FP32 number rounded toward zero, and limited to the unsigned range of 32 or 64 bits.
pub fn float_to_unsigned(a: Number, bits: u32) -> Number {
    let truncate = |a: Number<'_>| a.code.word(rounded(Opcode::F2i, a, Rounding::Zero));
    if bits == 32 {
        return a.code.number(truncate(a), Type::U32);
    }
    let scaled = (a.real() * power_of_two(-32)).bits();
    let high = a.code.number(truncate(scaled), Type::U32);
    // The subtraction is exact, unless `high` is at its limit; then so will the low word be.
    let taken = a.apply(rounded(Opcode::I2f, high, Rounding::Zero));
    let rest = (-taken.real()).fma(power_of_two(32), a.real()).bits();
    high.above(a.code.number(truncate(rest), Type::U32))
}

/// The least and greatest values of an integer type.
fn range(ty: Type) -> (i128, i128) {
    match ty.is_signed() {
        true => (-(1 << (ty.bits - 1)), (1 << (ty.bits - 1)) - 1),
        false => (0, (1 << ty.bits) - 1),
    }
}

/// An integer, limited to the range of another type.
pub fn clamp(a: Number, ty: Type) -> Number {
    let ((least, most), (floor, ceiling)) = (range(a.ty), range(ty));
    let a = if least < floor { a.extended().max(floor as u64) } else { a };
    if most > ceiling { a.extended().min(ceiling as u64) } else { a }
}

fn float_to_integer(a: Number, ty: Type, rounding: Rounding, flush: bool) -> Number {
    if ty.bits <= 32 {
        let convert = rounded(Opcode::F2i, a, rounding).with(field::SIGNED, ty.is_signed());
        return clamp(a.apply(convert.with(field::FLUSH, flush)).cast(ty.with_bits(32)), ty);
    }
    let whole = a.apply(rounded(Opcode::Frnd, a, rounding).with(field::FLUSH, flush));
    let result = if ty.is_signed() {
        let sign = whole.sign().above(whole.sign()).unsigned();
        let limit = (i64::MAX as u64).beside(sign) - sign;
        float_to_unsigned(whole & i32::MAX as u64, 64).min(limit).negated_by(sign)
    } else {
        float_to_unsigned(whole, 64)
    };
    result.unless(a.real().is_nan(), i64::MIN as u64)
}

fn integer_to_float(a: Number, rounding: Rounding) -> Number {
    let signed = a.ty.is_signed();
    let convert = |word: Number<'_>| {
        a.code.word(rounded(Opcode::I2f, word, rounding).with(field::SIGNED, signed))
    };
    if !a.is_wide() {
        return a.code.number(convert(a.extended()), Type::F32);
    }
    // Keep the top word of significant bits. Setting its last bit if any below was set (rounding
    // to odd) leaves every rounding of it as that of the whole.
    let (low, high) = (a.lower(), a.upper());
    let shift = match signed {
        true => {
            ((high ^ high.sign()).leading_zeros() - 1).unless(high.is(Compare::Eq, low.sign()), 32)
        }
        false => high.leading_zeros(),
    };
    let top = a.funnel(shift, true, false) | (low << shift).min(1);
    let rounded = a.code.number(convert(top), Type::F32).real();
    (rounded * (power_of_two(32).like(rounded).top() - (shift << 23)).real()).bits()
}

impl<'a> Lowering<'a, '_> {
    /// The number of lanes that the modifiers give.
    pub(super) fn lane_count(&mut self) -> u32 {
        self.modifiers
            .one_of(&["v2", "v4", "v8"])
            .and_then(|word| word[1..].parse().ok())
            .unwrap_or(1)
    }

    pub(super) fn mov(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[BITS, INTEGERS, FLOATS, &["pred"]])?;
        if ty == Type::PREDICATE {
            let flag = self.source_flag(1)?;
            return self.result(self.code.number(flag, ty), ty);
        }
        let count = self.lane_count();
        if count > 1 {
            for (target, source) in self.vector(0, count)?.iter().zip(self.vector(1, count)?) {
                let number = self.read(&source, ty)?;
                self.write(target, number)?;
            }
            return Ok(());
        }

        let (targets, sources) = (self.lanes(0)?, self.lanes(1)?);
        let part = |count: usize| match count {
            1 => Ok(ty),
            2 | 4 if ty.bits >= 8 * count as u32 => Ok(ty.with_bits(ty.bits / count as u32)),
            _ => Err(self.expected("a scalar, or two or four parts of at least a byte")),
        };
        let (target_type, source_type) = (part(targets.len())?, part(sources.len())?);
        let parts = sources.iter().map(|source| self.read(source, source_type));
        let whole = pack(&parts.collect::<Lowered<Vec<_>>>()?).cast(ty);
        if let [target] = targets.as_slice() {
            return self.write(target, whole);
        }
        (0..)
            .zip(&targets)
            .try_for_each(|(n, target)| self.write(target, unpack(whole, n, target_type)))
    }

    pub(super) fn required_rounding(&mut self, suffix: &str) -> Lowered<Rounding> {
        let names = ["rn", "rz", "rm", "rp"].map(|name| format!("{name}{suffix}"));
        let rounding = self.modifiers.rounding(suffix);
        rounding.ok_or_else(|| self.modifiers.missing(&names.each_ref().map(String::as_str)))
    }

    /// Takes `.relu` and `.satfinite`, and gives what they make of a number that is about to become a `ty`.
    fn limits(&mut self, ty: Type) -> impl Fn(Real<'a>) -> Real<'a> + use<'a> {
        let [rectifies, is_finite] = ["relu", "satfinite"].map(|word| self.modifiers.take(word));
        move |a| {
            let a = if rectifies { half::rectified(a) } else { a };
            if is_finite { half::finite(a, ty) } else { a }
        }
    }

    /// The conversions that only FP32 has: to TF32, and to a pair of halves.
    fn convert_single(&mut self, to: &str) -> Lowered {
        let from = self.modifiers.ty(&[&["f32"]])?;
        if to == "tf32" && self.modifiers.take("rna") {
            let (a, is_finite) = (self.source(1, from)?.real(), self.modifiers.take("satfinite"));
            return self.result(half::tensor_float_away(a, is_finite), Type::U32);
        } else if to == "tf32" {
            let (rounding, limited) = (self.required_rounding("")?, self.limits(Type::F32));
            let a = limited(self.source(1, from)?.real());
            return self.result(half::tensor_float(a, rounding), Type::U32);
        }
        let ty = if to == "f16x2" { Type::F16 } else { Type::BF16 };
        let (rounding, limited) = (self.required_rounding("")?, self.limits(ty));
        let halves = self.sources::<2>(from)?;
        let [high, low] =
            halves.map(|a| half::narrow(limited(a.real()), rounding, ty).cast(Type::U32));
        self.result(high << 16 | low, Type::U32)
    }

    pub(super) fn convert(&mut self) -> Lowered {
        if self.modifiers.take("pack") {
            return self.convert_and_pack();
        } else if let Some(to) = self.modifiers.one_of(&["f16x2", "bf16x2", "tf32"]) {
            return self.convert_single(to);
        }
        let types = [INTEGERS, FLOATS, &["u8", "s8", "f16", "bf16"]];
        let (to, from) = (self.modifiers.ty(&types)?, self.modifiers.ty(&types)?);
        let a = self.source(1, from)?;
        let saturates = self.modifiers.take("sat");
        if to == Type::F64 || from == Type::F64 {
            return self.convert_double(a, to, saturates);
        } else if !to.is_real() && !from.is_real() {
            return self.result(if saturates { clamp(a, to) } else { a }.resize(to.bits), to);
        }

        // FP32 holds every half and every integer in FP16's range, so going through it rounds only once.
        let flush = (to == Type::F32 || from == Type::F32) && self.modifiers.take("ftz");
        let mut rounding = Rounding::Nearest;
        let mut single = if half::is_half(from) {
            half::widen(a).bits()
        } else if from == Type::F32 {
            a
        } else {
            rounding = self.required_rounding("")?;
            match to {
                Type::BF16 => {
                    rounded_to_odd(|rounding| integer_to_float(a, rounding).real()).bits()
                }
                _ => integer_to_float(a, rounding),
            }
        };
        if !to.is_real() {
            let rounding = self.required_rounding("i")?;
            return self.result(float_to_integer(single, to, rounding, flush), to);
        }
        if to == from
            && let Some(rounding) = self.modifiers.rounding("i")
        {
            single =
                single.apply(rounded(Opcode::Frnd, single, rounding).with(field::FLUSH, flush));
        } else if flush && !saturates && ![to, from].contains(&Type::F16) && from.is_real() {
            // On NVIDIA's hardware `.ftz` does nothing toward FP16: a subnormal still rounds away from 0.
            single = single.real().flushed(true).bits();
        }
        if half::is_half(to) && from == Type::F32 {
            rounding = self.required_rounding("")?;
            if !saturates {
                single = self.limits(to)(single.real()).bits();
            }
        } else if half::is_half(to) && half::is_half(from) && to != from {
            rounding = self.modifiers.rounding("").unwrap_or(rounding);
        }
        if saturates {
            let limit = Mode { saturate: true, ..Mode::flushing(flush && to == Type::F32) };
            single = single.real().settled(limit).bits();
        }
        self.result(
            if to == Type::F32 { single } else { half::narrow(single.real(), rounding, to) },
            to,
        )
    }

    /// `cvt.pack`: two words limited to a narrow type, below the low bits of a third.
    fn convert_and_pack(&mut self) -> Lowered {
        self.modifiers.require(&["sat"])?;
        let narrow = self.modifiers.require(&["u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"])?;
        let kind = if narrow.starts_with('s') { Kind::Signed } else { Kind::Unsigned };
        let ty = Type { kind, bits: narrow[1..].parse().expect("each name ends in its width") };
        self.modifiers.require(&["s32"])?;
        let bits = u64::from(ty.bits);
        let [a, b] = self.sources(Type::S32)?.map(|a| clamp(a, ty) & ((1 << bits) - 1));
        let mut packed = a << bits | b;
        if bits < 16 {
            self.modifiers.require(&["b32"])?;
            packed = packed | self.source(3, Type::U32)? << (2 * bits);
        }
        self.result(packed, Type::U32)
    }
}
