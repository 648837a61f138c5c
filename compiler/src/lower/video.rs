//! The video instructions, which work on the bytes and halves of words.
//!
//! No card since Kepler has them, and NVIDIA's assembler spells them out in other instructions. Where the scalar
//! ones overflow or saturate, that code departs from PTX's manual. These give its bits.

use heddle_isa::field::Compare;

use super::convert::{clamp, pack, unpack};
use super::modifiers::WORDS;
use super::number::{Number, Term};
use super::{Lowered, Lowering};
use crate::ptx::{Expression, Type};

const S64: Type = Type { bits: 64, ..Type::S32 };
const TESTS: [(&str, Compare); 6] = [
    ("eq", Compare::Eq),
    ("ne", Compare::Ne),
    ("lt", Compare::Lt),
    ("le", Compare::Le),
    ("gt", Compare::Gt),
    ("ge", Compare::Ge),
];

/// An operand, taken apart: `-a.b2` is `a`, negated, with the selector `b2`.
struct Selected {
    plain: Expression,
    is_negated: bool,
    selector: Option<String>,
}

/// A scalar instruction's selector, as the width and the number of a part of a word.
type Part = (u32, u32);

/// What `opcode` makes of two signed numbers that are wide enough to hold it.
fn combined<'a>(opcode: &str, test: Option<Compare>, a: Number<'a>, b: Number<'a>) -> Number<'a> {
    match (opcode, test) {
        (_, Some(test)) => 0.beside(a).unless(a.is(test, b), 1),
        ("vadd", _) => a + b,
        ("vsub", _) => a - b,
        ("vabsdiff", _) => (a - b).abs(),
        // Halves are rounded away from zero.
        ("vavrg", _) => (a + b + 1 + (a + b).sign()) >> 1,
        ("vmin", _) => a.min(b),
        _ => a.max(b),
    }
}

impl<'a> Lowering<'a, '_> {
    fn selected(&mut self, index: usize) -> Lowered<Selected> {
        let (mut plain, is_negated) = match self.operand(index)? {
            Expression::Negated(inner) if self.modifiers.opcode == "vmad" => (*inner.clone(), true),
            plain => (plain.clone(), false),
        };
        let selector = match &mut plain {
            Expression::Name { selector, .. } => {
                selector.take_if(|it| it.len() > 1 && it.starts_with(['b', 'h']))
            }
            _ => None,
        };
        Ok(Selected { plain, is_negated, selector })
    }

    fn part(&self, selector: Option<&str>) -> Lowered<Part> {
        let index =
            ["b0", "b1", "b2", "b3", "h0", "h1"].iter().position(|&it| Some(it) == selector);
        match (index.map(|index| index as u32), selector) {
            (Some(index @ ..4), _) => Ok((8, index)),
            (Some(index), _) => Ok((16, index - 4)),
            (None, None) => Ok((32, 0)),
            (None, Some(_)) => Err(self.expected("a word, or one of its .b0 to .b3, .h0 and .h1")),
        }
    }

    /// The part that operand `index` selects, extended to a word of `ty`, and whether it is to be negated.
    fn scalar(&mut self, index: usize, ty: Type) -> Lowered<(Number<'a>, bool)> {
        let Selected { plain, is_negated, selector } = self.selected(index)?;
        let (bits, part) = self.part(selector.as_deref())?;
        Ok((unpack(self.read(&plain, ty)?, part, ty.with_bits(bits)).extended(), is_negated))
    }

    /// The types of the result and of the first two sources, and the test if it is a `vset`.
    fn video_types(&mut self) -> Lowered<([Type; 3], Option<Compare>)> {
        let [first, second] = [self.modifiers.ty(&[WORDS])?, self.modifiers.ty(&[WORDS])?];
        if !self.modifiers.opcode.starts_with("vset") {
            return Ok(([first, second, self.modifiers.ty(&[WORDS])?], None));
        }
        let name = self.modifiers.require(&TESTS.map(|test| test.0))?;
        Ok(([first, first, second], TESTS.iter().find(|test| test.0 == name).map(|test| test.1)))
    }

    pub(super) fn video(&mut self) -> Lowered {
        let (opcode, ([ty, a_type, b_type], test)) = (self.modifiers.opcode, self.video_types()?);
        let (a, b) = (self.scalar(1, a_type)?.0, self.scalar(2, b_type)?.0);
        let Selected { plain: target, selector, .. } = self.selected(0)?;
        let (bits, part) = self.part(selector.as_deref())?;
        let (a, shifts) = (a.resize(64).cast(S64), opcode.starts_with("vsh"));
        let mut result = if shifts {
            let clamps = self.modifiers.require(&["clamp", "wrap"])? == "clamp";
            let amount = if clamps { b.unsigned().min(32) } else { b & 31 };
            if opcode == "vshl" { a << amount } else { a >> amount }.cast(S64)
        } else {
            combined(opcode, test, a, b.resize(64).cast(S64))
        };

        let saturates = test.is_none() && self.modifiers.take("sat");
        if saturates {
            result = match (shifts, bits, ty.is_signed()) {
                (true, ..) => clamp((result << 30).cast(S64) >> 30, ty),
                (false, 32, true) => clamp(result, ty),
                (false, 32, false) => result.max(0),
                (.., signed) => result.unsigned().min((1u64 << (bits - u32::from(signed))) - 1),
            };
        }
        if saturates || matches!(opcode, "vadd" | "vsub") {
            result = result.lower().signed().resize(64);
        }
        let result = if bits < 32 {
            // The upper half takes the upper half of the result, and not the lower.
            let moved = if (bits, part) == (16, 1) { 0 } else { bits * part };
            let mask = ((1u64 << bits) - 1) << (bits * part);
            self.source(3, Type::U32)?.blend(result.lower() << u64::from(moved), mask)
        } else if let Some(second) = self.modifiers.one_of(&["add", "min", "max"]) {
            let c = self.source(3, ty)?.resize(64);
            combined(&format!("v{second}"), None, result.cast(c.ty), c)
        } else {
            result
        };
        self.write(&target, result.lower())
    }

    /// `vmad`. Its factors and its addend count as signed words, whatever their types.
    pub(super) fn video_multiply(&mut self) -> Lowered {
        let ([_, a_type, b_type], _) = self.video_types()?;
        let [(a, negates_a), (b, negates_b), (c, negates_c)] =
            [self.scalar(1, a_type)?, self.scalar(2, b_type)?, self.scalar(3, Type::S32)?];
        let negated = |number: Number<'a>, negates| if negates { -number } else { number };
        let product = a.signed().widening_multiply_add(b.signed(), self.code.literal(0, S64));
        let sum = negated(product, negates_a != negates_b) + negated(c.resize(64), negates_c);
        let sum = sum + u64::from(self.modifiers.take("po"));

        let is_signed =
            a_type.is_signed() || b_type.is_signed() || negates_a != negates_b || negates_c;
        let ty = if is_signed { Type::S32 } else { Type::U32 };
        let scale = self.modifiers.one_of(&["shr7", "shr15"]);
        let scale = scale.map_or(0, |name| if name == "shr7" { 7 } else { 15 });
        let result = (sum.cast(ty.with_bits(64)) >> scale).cast(S64);
        let saturates = self.modifiers.take("sat");
        self.result(if saturates { clamp(result, ty) } else { result }.lower(), ty)
    }

    /// The digits of a selector such as `.b3210`, the lowest lane's first. Each is below `limit`.
    fn digits(&self, selector: &str, lanes: u32, limit: u32) -> Lowered<Vec<u32>> {
        let digits = selector.strip_prefix(if lanes == 2 { 'h' } else { 'b' });
        let digits = digits.and_then(|it| it.chars().rev().map(|it| it.to_digit(limit)).collect());
        digits.ok_or_else(|| self.error(format!("`.{selector}` selects no lanes of this operand")))
    }

    /// The forms that end in 2 or 4, which work on every half or byte.
    pub(super) fn video_lanes(&mut self) -> Lowered {
        let (opcode, count) = self.modifiers.opcode.split_at(self.modifiers.opcode.len() - 1);
        let lanes = if count == "2" { 2 } else { 4 };
        let (types, test) = self.video_types()?;
        let [ty, a_type, b_type] = types.map(|ty| ty.with_bits(32 / lanes));
        let [target, a, b] = [self.selected(0)?, self.selected(1)?, self.selected(2)?];
        let both = self.read(&b.plain, Type::U32)?.above(self.read(&a.plain, Type::U32)?);
        let choices = |selector: &Option<String>, first: u32, limit| match selector {
            Some(selector) => self.digits(selector, lanes, limit),
            None => Ok(Vec::from_iter(first..first + lanes)),
        };
        let written = choices(&target.selector, 0, lanes)?;
        let (from_a, from_b) =
            (choices(&a.selector, 0, 2 * lanes)?, choices(&b.selector, lanes, 2 * lanes)?);
        if from_a.len() != lanes as usize || from_b.len() != lanes as usize {
            return Err(self.expected(&format!("a word with a selector for each of {lanes} lanes")));
        }

        let adds = self.modifiers.take("add");
        let saturates = !adds && test.is_none() && self.modifiers.take("sat");
        let c = self.source(3, Type::U32)?;
        let lane = |lane: u32| {
            let [a, b] = [(&from_a, a_type), (&from_b, b_type)]
                .map(|(from, ty)| unpack(both, from[lane as usize], ty).extended().signed());
            let result = combined(opcode, test, a, b);
            if saturates { clamp(result, ty) } else { result }
        };
        let result = if adds {
            (0..lanes).filter(|it| written.contains(it)).fold(c, |sum, it| sum + lane(it))
        } else {
            let part =
                |it| if written.contains(&it) { lane(it).cast(ty) } else { unpack(c, it, ty) };
            pack(&Vec::from_iter((0..lanes).map(part)))
        };
        self.write(&target.plain, result.cast(Type::U32))
    }
}
