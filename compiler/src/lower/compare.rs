//! Comparisons and selections.

use heddle_isa::field::{Combine, Compare, FieldValue};

use super::convert::pack;
use super::half::{self, HALVES, is_half};
use super::modifiers::{BITS, FLOATS, INTEGERS, WORDS};
use super::{Lowered, Lowering};
use crate::ir::Operand;
use crate::ptx::{Expression, Kind, Type};

/// The test with this name, if numbers of this kind have it.
fn test(name: &str, kind: Kind) -> Option<Compare> {
    let name = match (name, kind) {
        ("eq" | "ne", _) => name,
        ("true" | "false", _) | (_, Kind::Bits) => return None,
        ("lt" | "le" | "gt" | "ge", _) | (_, Kind::Float) => name,
        ("lo", Kind::Unsigned) => "lt",
        ("ls", Kind::Unsigned) => "le",
        ("hi", Kind::Unsigned) => "gt",
        ("hs", Kind::Unsigned) => "ge",
        _ => return None,
    };
    Compare::NAMES.iter().position(|&each| each == name).map(|index| Compare::ALL[index])
}

impl Lowering<'_, '_> {
    /// Compares operands 1 and 2, lane by lane.
    fn comparison(&mut self) -> Lowered<(Type, Vec<Operand>)> {
        let ty = self.modifiers.ty(&[BITS, INTEGERS, FLOATS, HALVES])?;
        let kind = if is_half(ty) { Kind::Float } else { ty.kind };
        let test = self.modifiers.find(|name| test(name, kind));
        let name = &self.statement.name;
        let test = test.ok_or_else(|| self.error(format!("`{name}` needs a test of its type")))?;
        let [a, b] = self.sources(ty)?;
        if kind != Kind::Float {
            return Ok((ty, vec![a.is(test, b)]));
        }
        let flush = self.flushes(ty);
        if !is_half(ty) {
            return Ok((ty, vec![a.real().compare(test, b.real(), flush)]));
        }
        let pairs = half::lanes(a, flush).into_iter().zip(half::lanes(b, flush));
        Ok((ty, pairs.map(|(a, b)| a.is(test, b)).collect()))
    }

    pub(super) fn set(&mut self) -> Lowered {
        let result_type = match self.modifiers.opcode {
            "set" => self.modifiers.ty(&[WORDS, HALVES, &["f32", "u16", "s16"]])?,
            _ => Type::PREDICATE,
        };
        let (ty, holds) = self.comparison()?;
        let (how, other) = match self.modifiers.one_of(&["and", "or", "xor"]) {
            None => (None, Operand::TRUE),
            Some("and") => (Some(Combine::And), self.source_flag(3)?),
            Some("or") => (Some(Combine::Or), self.source_flag(3)?),
            Some(_) => (Some(Combine::Xor), self.source_flag(3)?),
        };
        let code = self.code;
        let combined = |flag| how.map_or(flag, |how| code.combine(how, flag, other));
        let is_packed = |ty: Type| is_half(ty) && ty.bits == 32;
        let packed = is_packed(ty);
        let fits = match result_type {
            Type::U32 | Type::S32 | Type::PREDICATE => true,
            _ => is_packed(result_type) == packed,
        };
        match (result_type.kind, self.operand(0)?) {
            _ if !fits => Err(self.expected("of a type with as many lanes as the others")),
            (Kind::Predicate, Expression::Pair(pair)) => {
                self.write_flag(&pair[0], combined(holds[0]))?;
                self.write_flag(&pair[1], combined(if packed { holds[1] } else { !holds[0] }))
            }
            (Kind::Predicate, _) if packed => Err(self.expected("two predicates, as in `p|q`")),
            (Kind::Predicate, target) => self.write_flag(target, combined(holds[0])),
            _ => {
                let truth = match result_type {
                    Type::F32 => 1f32.to_bits().into(),
                    _ if is_half(result_type) => half::one(result_type),
                    _ => u64::MAX,
                };
                let zero = code.literal(0, if packed { Type::F16 } else { result_type });
                let lanes = holds.into_iter().map(|flag| zero.unless(combined(flag), truth));
                self.result(pack(&lanes.collect::<Vec<_>>()), result_type)
            }
        }
    }

    pub(super) fn select(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[BITS, INTEGERS, FLOATS])?;
        let [a, b] = self.sources(ty)?;
        let first = if self.modifiers.opcode == "selp" {
            self.source_flag(3)?
        } else if self.modifiers.ty(&[&["s32", "f32"]])? == Type::S32 {
            self.source(3, Type::S32)?.is(Compare::Ge, 0)
        } else {
            self.source(3, Type::F32)?.real().compare(Compare::Ge, 0.0, self.modifiers.take("ftz"))
        };
        self.result(b.unless(first, a), ty)
    }
}
