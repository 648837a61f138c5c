//! Comparisons and selections.

use heddle_isa::field::{Combine, Compare, FieldValue};

use super::modifiers::{BITS, FLOATS, INTEGERS, WORDS};
use super::{Lowered, Lowering, float};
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
    /// Compares operands 1 and 2.
    fn comparison(&mut self) -> Lowered<Operand> {
        let ty = self.modifiers.ty(&[BITS, INTEGERS, FLOATS, &["f16"]])?;
        let test = self.modifiers.find(|name| test(name, ty.kind));
        let name = &self.statement.name;
        let test = test.ok_or_else(|| self.error(format!("`{name}` needs a test of its type")))?;
        let [a, b] = self.sources(ty)?;
        if ty.kind != Kind::Float {
            return Ok(a.is(test, b));
        }
        self.check_float(ty)?;
        Ok(float::compare(a, test, b, self.modifiers.take("ftz")))
    }

    pub(super) fn set(&mut self) -> Lowered {
        let result_type = match self.modifiers.opcode {
            "set" => self.modifiers.ty(&[WORDS, &["f32"]])?,
            _ => Type::PREDICATE,
        };
        let holds = self.comparison()?;
        let (how, other) = match self.modifiers.one_of(&["and", "or", "xor"]) {
            None => (None, Operand::TRUE),
            Some("and") => (Some(Combine::And), self.source_flag(3)?),
            Some("or") => (Some(Combine::Or), self.source_flag(3)?),
            Some(_) => (Some(Combine::Xor), self.source_flag(3)?),
        };
        let code = self.code;
        let combined = |flag| how.map_or(flag, |how| code.combine(how, flag, other));
        match (result_type.kind, self.operand(0)?) {
            (Kind::Predicate, Expression::Pair(pair)) => {
                self.write_flag(&pair[0], combined(holds))?;
                self.write_flag(&pair[1], combined(!holds))
            }
            (Kind::Predicate, target) => self.write_flag(target, combined(holds)),
            (kind, _) => {
                let truth = if kind == Kind::Float { float::power_of_two(0) } else { u64::MAX };
                self.result(
                    code.literal(0, result_type).unless(combined(holds), truth),
                    result_type,
                )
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
            float::compare(self.source(3, Type::F32)?, Compare::Ge, 0, self.modifiers.take("ftz"))
        };
        self.result(b.unless(first, a), ty)
    }
}
