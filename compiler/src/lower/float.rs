//! Floating-point arithmetic.

use heddle_isa::field::{self, Compare, Rounding};

use super::fuse::Fusion;
use super::half::{self, HALVES, is_half};
use super::modifiers::FLOATS;
use super::number::Number;
use super::real::{Mode, Real, rounded_to_odd};
use super::{Lowered, Lowering};
use crate::ptx::{Kind, Type};

const SIGN: u64 = 1 << 31;

impl<'a> Lowering<'a, '_> {
    /// Takes `.ftz`, which FP64 does not have.
    pub(super) fn flushes(&mut self, ty: Type) -> bool {
        ty != Type::F64 && self.modifiers.take("ftz")
    }

    /// Writes what `operation` makes of the sources, or in FP16 of each lane of them. It is told
    /// whether it must flush them itself.
    pub(super) fn lanewise<const N: usize>(
        &mut self,
        ty: Type,
        operation: impl Fn([Real<'a>; N], bool) -> Real<'a>,
    ) -> Lowered {
        let sources = self.sources(ty)?;
        self.lanewise_of(sources, operation)
    }

    fn lanewise_of<const N: usize>(
        &mut self,
        sources: [Number<'a>; N],
        operation: impl Fn([Real<'a>; N], bool) -> Real<'a>,
    ) -> Lowered {
        let ty = sources[0].ty;
        let flush = self.flushes(ty);
        if !is_half(ty) {
            return self.result(operation(sources.map(|a| a.real()), flush).bits(), ty);
        }
        let sources = sources.map(|a| half::lanes(a, flush));
        let lane = |index: usize| operation(sources.each_ref().map(|lanes| lanes[index]), false);
        self.result(half::join((0..sources[0].len()).map(lane), ty, flush), ty)
    }

    pub(super) fn float_arithmetic(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[FLOATS, HALVES])?;
        let opcode = self.modifiers.opcode;
        let fused = matches!(opcode, "fma" | "mad");
        let rounding = match (is_half(ty), fused) {
            (true, true) => self.modifiers.require(&["rn"]).map(|_| None)?,
            (true, false) => self.modifiers.take("rn").then_some(Rounding::Nearest),
            (false, true) => Some(self.required_rounding("")?),
            (false, false) => self.modifiers.rounding(""),
        };
        let rounding = rounding.unwrap_or(Rounding::Nearest);
        let saturate = ty != Type::F64 && self.modifiers.take("sat");
        let mode = |flush| Mode { rounding, flush, saturate };
        let fma = |[a, b, c]: [Real<'a>; 3], flush| match is_half(ty) {
            true => rounded_to_odd(|rounding| a.fma_in(Mode { rounding, ..mode(flush) }, b, c)),
            false => a.fma_in(mode(flush), b, c),
        };
        let signed = |a: Real<'a>, negated: bool| if negated { -a } else { a };
        let subtracts = opcode == "sub";
        match (opcode, self.fusion(ty)) {
            ("add" | "sub", None) => {
                self.lanewise(ty, |[a, b], flush| a.add_in(mode(flush), signed(b, subtracts)))
            }
            ("add" | "sub", Some((Fusion { side, negated, .. }, [a, b]))) => {
                let c = self.sources::<2>(ty)?[1 - side];
                self.lanewise_of([a, b, c], |[a, b, c], flush| {
                    let a = signed(a, negated != (subtracts && side == 1));
                    fma([a, b, signed(c, subtracts && side == 0)], flush)
                })
            }
            ("mul", _) => {
                let factors = self.sources(ty)?;
                self.keep_factors(factors);
                self.lanewise_of(factors, |[a, b], flush| match ty.kind {
                    Kind::Brain => rounded_to_odd(|it| a.mul_in(Mode::rounding(it), b)),
                    _ => a.mul_in(mode(flush), b),
                })
            }
            _ if is_half(ty) && !saturate && self.modifiers.take("relu") => {
                self.lanewise(ty, |sources, flush| half::rectified(fma(sources, flush)))
            }
            _ => self.lanewise(ty, fma),
        }
    }

    pub(super) fn float_extreme(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[FLOATS, HALVES])?;
        let least = self.modifiers.opcode == "min";
        let keeps_nan = ty != Type::F64 && self.modifiers.take("NaN");
        let by_magnitude = ty != Type::F64 && self.modifiers.take("xorsign");
        let mut sources = self.sources(ty)?;
        if by_magnitude {
            self.modifiers.require(&["abs"])?;
            // Both take the result's sign, since a NaN loses its own on the way to FP32.
            let [a, b] = sources;
            let signs = if is_half(ty) { SIGN | SIGN >> 16 } else { SIGN };
            sources = sources.map(|source| source.blend(a ^ b, signs));
        }
        self.lanewise_of(sources, |[a, b], flush| {
            let [x, y] = [a, b].map(|each| if by_magnitude { each.abs() } else { each });
            let mut result = if least { x.min(y, flush) } else { x.max(y, flush) };
            if by_magnitude {
                let signed = result.top().blend(a.top() | b.top(), SIGN).real();
                result = signed.unless(result.is_nan(), result);
            }
            if keeps_nan { result.unless(a.is(Compare::Nan, b), a.invalid()) } else { result }
        })
    }

    /// These are arithmetic on NVIDIA's hardware, so they treat a NaN as a sum does.
    pub(super) fn float_sign(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[FLOATS, HALVES])?;
        let absolute = self.modifiers.opcode == "abs";
        self.lanewise(ty, |[a], flush| {
            if absolute { a.abs() } else { -a }.settled(Mode::flushing(flush))
        })
    }

    pub(super) fn copy_sign(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[FLOATS])?;
        let [sign, magnitude] = self.sources(ty)?;
        self.result(magnitude.blend(sign, 1u64 << (ty.bits - 1)), ty)
    }

    pub(super) fn classify(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[FLOATS])?;
        let classes = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"];
        let class = self.modifiers.require(&classes)?;
        let [a] = self.sources(ty)?;
        let magnitude = a.unsigned() & (u64::MAX >> (65 - ty.bits));
        let (least_normal, infinity) = match ty.bits {
            32 => (f32::MIN_POSITIVE.to_bits().into(), f32::INFINITY.to_bits().into()),
            _ => (f64::MIN_POSITIVE.to_bits(), f64::INFINITY.to_bits()),
        };
        let finite = magnitude.is(Compare::Lt, infinity);
        let subnormal = (magnitude - 1).is(Compare::Lt, least_normal - 1);
        let flag = match class {
            "finite" => finite,
            "infinite" => magnitude.is(Compare::Eq, infinity),
            "number" => magnitude.is(Compare::Le, infinity),
            "notanumber" => magnitude.is(Compare::Gt, infinity),
            "subnormal" => subnormal,
            // PTX counts the zeros as normal.
            _ => self.code.combine(field::Combine::And, finite, !subnormal),
        };
        self.result(self.code.number(flag, Type::PREDICATE), Type::PREDICATE)
    }
}
