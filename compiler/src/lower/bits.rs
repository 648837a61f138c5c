//! Logic, shifts, bit fields and byte permutations.

use heddle_isa::Opcode;
use heddle_isa::field::{Combine, Compare};

use super::modifiers::{BITS, INTEGERS, WORDS, WORDS_AND_PAIRS};
use super::number::{Number, Term};
use super::{Lowered, Lowering};
use crate::ir::Operation;
use crate::ptx::Type;

/// The modes of `prmt`, each with its selectors for the four values of `c & 3`, from the right.
const PERMUTATIONS: [(&str, u64); 6] = [
    ("f4e", 0x6543_5432_4321_3210),
    ("b4e", 0x0123_7012_6701_5670),
    ("rc8", 0x3333_2222_1111_0000),
    ("ecl", 0x3333_3222_3211_3210),
    ("ecr", 0x3210_2210_1110_0000),
    ("rc16", 0x3232_1010_3232_1010),
];

/// A number like `like` with its lowest `count` bits set.
fn ones<'a>(like: Number<'a>, count: Number<'a>) -> Number<'a> {
    !(u64::MAX.beside(like) << count)
}

/// The lowest `count` bits of a number, extended as its type says.
fn low_bits<'a>(number: Number<'a>, count: Number<'a>) -> Number<'a> {
    if !number.ty.is_signed() {
        return number & ones(number, count);
    }
    let spare = number.width().beside(count) - count.min(number.width());
    number << spare >> spare
}

fn unary(opcode: Opcode, word: Number) -> Number {
    word.apply(Operation::of(opcode, &[word.low]))
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn logic(&mut self) -> Lowered {
        let name = self.modifiers.opcode;
        let ty = self.modifiers.ty(&[BITS, if name == "cnot" { &[] } else { &["pred"] }])?;
        if ty == Type::PREDICATE {
            let a = self.source_flag(1)?;
            let flag = match name {
                "not" => !a,
                "and" => self.code.combine(Combine::And, a, self.source_flag(2)?),
                "or" => self.code.combine(Combine::Or, a, self.source_flag(2)?),
                _ => self.code.combine(Combine::Xor, a, self.source_flag(2)?),
            };
            return self.result(self.code.number(flag, ty), ty);
        }
        let a = self.source(1, ty)?;
        let result = match name {
            "not" => !a,
            "cnot" => 0.beside(a).unless(a.is(Compare::Eq, 0), 1),
            "and" => a & self.source(2, ty)?,
            "or" => a | self.source(2, ty)?,
            _ => a ^ self.source(2, ty)?,
        };
        self.result(result, ty)
    }

    pub(super) fn truth_table(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32"]])?;
        self.modifiers.finish()?;
        let [a, b, c, table] = self.sources(ty)?;
        let table = table.known().and_then(|table| u8::try_from(table).ok());
        let table = table.ok_or_else(|| self.expected("a truth table from 0 to 255"))?;
        self.result(a.logic(b, c, table), ty)
    }

    pub(super) fn shift(&mut self) -> Lowered {
        let left = self.modifiers.opcode == "shl";
        let ty = self.modifiers.ty(&[BITS, if left { &[] } else { INTEGERS }])?;
        let (a, amount) = (self.source(1, ty)?, self.source(2, Type::U32)?);
        self.result(if left { a << amount } else { a >> amount }, ty)
    }

    pub(super) fn funnel_shift(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32"]])?;
        let left = self.modifiers.require(&["l", "r"])? == "l";
        let wrap = self.modifiers.require(&["clamp", "wrap"])? == "wrap";
        let [low, high, amount] = self.sources(ty)?;
        self.result(high.above(low).funnel(amount, left, wrap), ty)
    }

    pub(super) fn whole_word(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32", "b64"]])?;
        let [a] = self.sources(ty)?;
        let both = |opcode| (unary(opcode, a.lower()), unary(opcode, a.upper()));
        let (result, ty) = match (self.modifiers.opcode, a.is_wide()) {
            ("clz", _) => (a.leading_zeros(), Type::U32),
            ("popc", false) => (unary(Opcode::Popc, a), Type::U32),
            ("popc", true) => {
                let (low, high) = both(Opcode::Popc);
                (low + high, Type::U32)
            }
            (_, false) => (unary(Opcode::Brev, a), ty),
            (_, true) => {
                let (low, high) = both(Opcode::Brev);
                (low.above(high), ty)
            }
        };
        self.result(result, ty)
    }

    pub(super) fn find_top_bit(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[WORDS_AND_PAIRS])?;
        let [a] = self.sources(ty)?;
        let zeros = if ty.is_signed() { a ^ a.sign() } else { a }.leading_zeros();
        let result = match self.modifiers.take("shiftamt") {
            true => zeros.unless(zeros.is(Compare::Eq, a.width()), u64::MAX),
            false => (a.width() - 1).beside(zeros) - zeros,
        };
        self.result(result, Type::U32)
    }

    /// Turns the mask so that the search starts at bit 0 and goes up, and then bisects.
    pub(super) fn find_nth_bit(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32"]])?;
        let [mask, base, offset] = self.sources(Type::U32)?;
        let down = offset.signed().is(Compare::Lt, 0);
        let ahead =
            (mask >> base).unless(down, unary(Opcode::Brev, mask) >> (31.beside(base) - base));
        let ahead = ahead.unless(offset.is(Compare::Eq, 0), ahead & 1);
        let wanted = offset.signed().abs().unsigned().max(1);
        let mut distance = 0.beside(base);
        for step in [16, 8, 4, 2, 1] {
            let further = distance + step;
            let passed = unary(Opcode::Popc, ahead & ones(ahead, further));
            distance = distance.unless(passed.is(Compare::Lt, wanted), further);
        }
        let too_few = unary(Opcode::Popc, ahead).is(Compare::Lt, wanted);
        self.result((base + distance).unless(down, base - distance).unless(too_few, u64::MAX), ty)
    }

    /// The position and length of a field, from operand `index` on. PTX restricts them to a byte;
    /// NVIDIA's hardware ignores the rest for 32 bits, and heeds it for 64.
    fn field(&mut self, index: usize, ty: Type) -> Lowered<(Number<'a>, Number<'a>)> {
        let heeded = |amount: Number<'a>| if ty.bits == 32 { amount & 0xff } else { amount };
        Ok((heeded(self.source(index, Type::U32)?), heeded(self.source(index + 1, Type::U32)?)))
    }

    pub(super) fn extract_field(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[WORDS_AND_PAIRS])?;
        let [a] = self.sources(ty)?;
        let (position, length) = self.field(2, ty)?;
        self.result(low_bits(a >> position, length), ty)
    }

    pub(super) fn insert_field(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32", "b64"]])?;
        let [a, b] = self.sources(ty)?;
        let (position, length) = self.field(3, ty)?;
        self.result(b.blend(a << position, ones(a, length) << position), ty)
    }

    pub(super) fn mask(&mut self) -> Lowered {
        let makes_mask = self.modifiers.opcode == "bmsk";
        let ty = self.modifiers.ty(&[if makes_mask { &["b32"] } else { WORDS }])?;
        let wrap = self.modifiers.require(&["clamp", "wrap"])? == "wrap";
        let limit = |amount: Number<'a>| if wrap { amount & 31 } else { amount }.unsigned();
        let [a, b] = self.sources(ty)?;
        let result = if makes_mask { ones(a, limit(b)) << limit(a) } else { low_bits(a, limit(b)) };
        self.result(result, ty)
    }

    pub(super) fn permute(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32"]])?;
        let [a, b, mut selector] = self.sources(ty)?;
        let mode = self.modifiers.find(|word| PERMUTATIONS.iter().find(|mode| mode.0 == word));
        if let Some(&(_, selectors)) = mode {
            let selectors = self.code.literal(selectors, Type::U64);
            let pick = (selector & 3).multiply_add(0x22, 0x10);
            selector = selectors.lower().permute(pick, selectors.upper());
        }
        self.result(a.permute(selector, b), ty)
    }

    /// These are no part of PTX. Each has the name of the machine's instruction.
    pub(super) fn custom(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32"]])?;
        let [a, b, c] = self.sources(ty)?;
        let opcode =
            Opcode::CUSTOM.into_iter().find(|it| it.spec().mnemonic == self.modifiers.opcode);
        let operation = Operation::of(opcode.expect("it is one of them"), &[a.low, b.low, c.low]);
        self.result(a.apply(operation), ty)
    }
}
