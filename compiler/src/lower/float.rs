//! Floating-point arithmetic. Each instruction keeps its own rounding: nothing is fused.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Compare, Rounding};

use super::modifiers::FLOATS;
use super::number::{Number, Term};
use super::{Lowered, Lowering};
use crate::ir::{Operand, Operation};
use crate::ptx::Type;

/// What FP32 arithmetic gives for every NaN.
const CANONICAL_NAN: u64 = 0x7fff_ffff;

/// The bits of an FP32 power of two.
pub fn power_of_two(exponent: i32) -> u64 {
    2f32.powi(exponent).to_bits().into()
}

/// `a * b + c`.
pub fn fused<'a>(a: Number<'a>, b: impl Term<'a>, c: impl Term<'a>) -> Operation {
    Operation::of(Opcode::Ffma, &[a.low, b.beside(a).low, c.beside(a).low])
}

/// `a` itself but for a NaN's payload, as an operation that can take modifiers.
pub fn identity(a: Number) -> Operation {
    Operation::of(Opcode::Fadd, &[a.low, Operand::Immediate((-0f32).to_bits())])
}

pub fn compare<'a>(a: Number<'a>, test: Compare, b: impl Term<'a>, flush: bool) -> Operand {
    let operation = Operation::of(Opcode::Fsetp, &[a.low, b.beside(a).low]);
    a.code.flag(operation.with(field::COMPARE, test).with(field::FLUSH, flush))
}

impl Lowering<'_, '_> {
    /// Fails unless there is arithmetic for this floating-point type.
    pub(super) fn check_float(&self, ty: Type) -> Lowered {
        match ty.bits {
            16 => Err(self.needs("FP16 arithmetic")),
            64 => Err(self.needs("the FP64 unit")),
            _ => Ok(()),
        }
    }

    fn float_type(&mut self) -> Lowered<Type> {
        let ty = self.modifiers.ty(&[FLOATS, &["f16"]])?;
        self.check_float(ty).map(|()| ty)
    }

    pub(super) fn float_arithmetic(&mut self) -> Lowered {
        let ty = self.float_type()?;
        let [a, b] = self.sources(ty)?;
        let rounding = self.modifiers.rounding("");
        let operation = match self.modifiers.opcode {
            "add" => Operation::of(Opcode::Fadd, &[a.low, b.low]),
            "sub" => Operation::of(Opcode::Fadd, &[a.low, b.low]).with(field::NEGATE[1], true),
            "mul" => Operation::of(Opcode::Fmul, &[a.low, b.low]),
            _ if rounding.is_none() => {
                return Err(self.modifiers.missing(&["rn", "rz", "rm", "rp"]));
            }
            _ => fused(a, b, self.source(3, ty)?),
        };
        let operation = operation
            .with(field::ROUNDING, rounding.unwrap_or(Rounding::Nearest))
            .with(field::FLUSH, self.modifiers.take("ftz"))
            .with(field::SATURATE, self.modifiers.take("sat"));
        self.result(a.apply(operation), ty)
    }

    pub(super) fn float_extreme(&mut self) -> Lowered {
        let ty = self.float_type()?;
        let [a, b] = self.sources(ty)?;
        let opcode = if self.modifiers.opcode == "min" { Opcode::Fmin } else { Opcode::Fmax };
        let operation = Operation::of(opcode, &[a.low, b.low]);
        let mut result = a.apply(operation.with(field::FLUSH, self.modifiers.take("ftz")));
        if self.modifiers.take("NaN") {
            result = result.unless(compare(a, Compare::Nan, b, false), CANONICAL_NAN);
        }
        self.result(result, ty)
    }

    /// These are arithmetic on NVIDIA's hardware, so they make a NaN canonical.
    pub(super) fn float_sign(&mut self) -> Lowered {
        let ty = self.float_type()?;
        let [a] = self.sources(ty)?;
        let change = if self.modifiers.opcode == "abs" { field::ABSOLUTE } else { field::NEGATE };
        let operation = identity(a).with(field::FLUSH, self.modifiers.take("ftz"));
        self.result(a.apply(operation.with(change[0], true)), ty)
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
