//! Rules for sums, products and shifts, and for the signs of floating-point sources.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Size};
use smallvec::smallvec;

use super::logic::table;
use super::simplify::{Rewrite, Simplifier};
use super::{SIGN_EXTEND_BYTE, SIGN_EXTEND_HALF, fold};
use crate::ir::Operand::{self, Immediate};
use crate::ir::Operation;

const ZERO: Operand = Operand::ZERO;

pub fn add(a: Operand, b: Operand) -> Operation {
    Operation::of(Opcode::Iadd, &[a, b])
}

pub fn scaled_add(a: Operand, shift: u32, b: Operand) -> Operation {
    Operation::of(Opcode::Iscadd, &[a, b]).with(field::SHIFT, shift)
}

/// The order in which sources that commute are kept, so that equal operations look alike.
pub fn rank(operand: Operand) -> (u8, u32) {
    match operand {
        Operand::Value(value) | Operand::Not(value) => (0, value.0),
        Operand::Stack => (0, u32::MAX),
        Operand::Constant(address) => (1, address.flat()),
        Immediate(bits) => (2, !bits),
    }
}

fn commuted(operation: &Operation) -> Option<Rewrite> {
    (rank(operation.sources[0]) > rank(operation.sources[1])).then(|| {
        let mut swapped = operation.clone();
        swapped.sources.swap(0, 1);
        swapped.into()
    })
}

impl Simplifier<'_> {
    /// The source and amount of a shift by a known amount below 32.
    fn shifted(&self, operand: Operand, opcode: Opcode) -> Option<(Operand, u32)> {
        let shift = self.defined_by(operand, opcode)?;
        Some((shift.sources[0], shift.sources[1].immediate().filter(|&amount| amount < 32)?))
    }

    /// The terms of a sum with an immediate.
    pub fn displaced(&self, operand: Operand) -> Option<(Operand, u32)> {
        let sum = self.defined_by(operand, Opcode::Iadd)?;
        Some((sum.sources[0], sum.sources[1].immediate()?))
    }

    /// The factors of a product that its one user may absorb.
    fn bare_product(&self, operand: Operand) -> Option<&Operation> {
        let product = self.defined_by(operand, Opcode::Imad)?;
        (product.sources[2] == ZERO && self.is_absorbable(operand)).then_some(product)
    }

    pub fn sum(&mut self, operation: &Operation) -> Option<Rewrite> {
        let (a, b) = (operation.sources[0], operation.sources[1]);
        let adds = operation.opcode() == Opcode::Iadd;
        if adds && let Some(swapped) = commuted(operation) {
            return Some(swapped);
        }
        if b == ZERO && operation.condition == Operand::FALSE {
            let word = operation.results.first().map(|_| a);
            return Some(Rewrite::Operands(word.into_iter().chain([Operand::FALSE]).collect()));
        }
        if adds {
            for (term, other) in [(a, b), (b, a)] {
                if let Some(product) = self.bare_product(term) {
                    let sources = smallvec![product.sources[0], product.sources[1], other];
                    return Some(
                        Operation { sources, ..product.clone() }.given(operation.condition).into(),
                    );
                }
            }
        }
        if operation.carries() {
            return None;
        }

        if !adds {
            if let Some(product) = self.bare_product(b).filter(|each| !each.get(field::HIGH))
                && let Immediate(factor) = product.sources[1]
            {
                let sources = [product.sources[0], Immediate(factor.wrapping_neg()), a];
                return Some(Operation::of(Opcode::Imad, &sources).into());
            }
            return match b {
                Immediate(bits) => Some(add(a, Immediate(bits.wrapping_neg())).into()),
                _ => (a == b).then_some(ZERO.into()),
            };
        }
        if let (Some((base, first)), Immediate(second)) = (self.displaced(a), b)
            && (self.is_absorbable(a) || !base.is_register())
        {
            return Some(add(base, Immediate(first.wrapping_add(second))).into());
        }
        [(a, b), (b, a)].into_iter().find_map(|(term, other)| {
            let (source, shift) = self.shifted(term, Opcode::Shl)?;
            source.is_register().then(|| scaled_add(source, shift, other).into())
        })
    }

    pub fn product(&mut self, operation: &Operation) -> Option<Rewrite> {
        if let Some(swapped) = commuted(operation) {
            return Some(swapped);
        }
        let (a, b, c) = (operation.sources[0], operation.sources[1], operation.sources[2]);
        let high = operation.get(field::HIGH);
        let plus_c = |term| Some(add(term, c).given(operation.condition).into());
        match b {
            ZERO => plus_c(ZERO),
            Immediate(1) if !high => plus_c(a),
            // Nothing added leaves nothing to carry.
            _ if c == ZERO && operation.condition == Operand::FALSE && operation.flag.is_some() => {
                let bare = Operation::new(operation.code, &operation.sources);
                let word = operation.results.first().map(|_| self.insert(bare));
                Some(Rewrite::Operands(word.into_iter().chain([Operand::FALSE]).collect()))
            }
            Immediate(factor) if factor.is_power_of_two() && !high && !operation.carries() => {
                Some(scaled_add(a, factor.ilog2(), c).into())
            }
            _ => None,
        }
    }

    pub fn scaled_sum(&mut self, operation: &Operation) -> Option<Rewrite> {
        let (a, b) = (operation.sources[0], operation.sources[1]);
        let shift = operation.get(field::SHIFT);
        if shift == 0 {
            return Some(add(a, b).into());
        } else if b == ZERO {
            return Some(Operation::of(Opcode::Shl, &[a, Immediate(shift)]).into());
        } else if let Immediate(bits) = a {
            return Some(add(b, Immediate(bits << shift)).into());
        }
        let (source, inner) = self.shifted(a, Opcode::Shl)?;
        (shift + inner < 32).then(|| scaled_add(source, shift + inner, b).into())
    }

    pub fn shift(&mut self, operation: &Operation) -> Option<Rewrite> {
        let (a, opcode) = (operation.sources[0], operation.opcode());
        let signed = opcode == Opcode::Shr && operation.get(field::SIGNED);
        if signed && self.ones(a) >> 31 == 0 {
            return Some(operation.clone().with(field::SIGNED, false).into());
        }
        let amount = operation.sources[1].immediate()?;
        if amount == 0 {
            return Some(a.into());
        }
        let (source, inner) = self.shifted(a, opcode)?;
        let total = Immediate(amount.min(32) + inner);
        let alike = self.definition(a)?.code == operation.code;
        alike.then(|| Operation::new(operation.code, &[source, total]).into())
    }

    pub fn funnel_shift(&mut self, operation: &Operation) -> Option<Rewrite> {
        let (low, high) = (operation.sources[0], operation.sources[2]);
        let start = fold::funnel(operation, operation.sources[1].immediate()?);
        Some(match (start, low, high) {
            (0, ..) => low.into(),
            (32, ..) => high.into(),
            (_, _, ZERO) => Operation::of(Opcode::Shr, &[low, Immediate(start)]).into(),
            (_, ZERO, _) => Operation::of(Opcode::Shl, &[high, Immediate(32 - start)]).into(),
            _ => return None,
        })
    }

    /// `(x << n) | (y >> (32 - n))` as one `shf`.
    pub fn rotation(&self, operation: &Operation) -> Option<Rewrite> {
        let joins = [table::OR, table::XOR].contains(&(operation.get(field::TRUTH_TABLE) as u8));
        let (a, b) = (operation.sources[0], operation.sources[1]);
        [(a, b), (b, a)].into_iter().find_map(|(left, right)| {
            let (high, up) = self.shifted(left, Opcode::Shl)?;
            let (low, down) = self.shifted(right, Opcode::Shr)?;
            (joins && up + down == 32 && !self.definition(right)?.get(field::SIGNED))
                .then(|| Operation::of(Opcode::Shf, &[low, Immediate(down), high]).into())
        })
    }

    /// A sign extension of what already has its sign.
    pub fn sign_extension(&mut self, operation: &Operation) -> Option<Rewrite> {
        let a = operation.sources[0];
        let bytes = |operation: &Operation| match operation.opcode() {
            Opcode::Prmt if operation.sources[1] == Immediate(SIGN_EXTEND_BYTE) => Some(1),
            Opcode::Prmt if operation.sources[1] == Immediate(SIGN_EXTEND_HALF) => Some(2),
            Opcode::Ld | Opcode::Ldc if operation.get(field::SIZE) == Size::S8 => Some(1),
            Opcode::Ld | Opcode::Ldc if operation.get(field::SIZE) == Size::S16 => Some(2),
            _ => None,
        };
        let wanted = bytes(operation)?;
        let extended = self.definition(a).and_then(bytes).is_some_and(|has| has <= wanted);
        (extended || self.ones(a) >> (8 * wanted - 1) == 0).then_some(a.into())
    }

    /// Moves a negation or absolute value into the modifiers of its user. That does to a NaN what
    /// the sum with -0 would have done first.
    pub fn float_signs(&mut self, operation: &Operation) -> Option<Rewrite> {
        let minus_zero = [ZERO, Immediate((-0f32).to_bits())];
        let (sum, minus_zero) = match operation.opcode().reads_pairs() {
            true => (Opcode::Dadd, &minus_zero[..]),
            false => (Opcode::Fadd, &minus_zero[1..]),
        };
        let width = minus_zero.len();
        (0..operation.opcode().spec().signed_sources()).find_map(|index| {
            let words = index * width..(index + 1) * width;
            let change = self.defined_by(operation.sources[words.start], sum)?;
            let results = change.results.iter().map(|&result| Operand::from(result));
            let (negates, absolute) =
                (change.get(field::NEGATE[0]), change.get(field::ABSOLUTE[0]));
            let flushes = change.get(field::FLUSH) && operation.get(field::FLUSH);
            let plain = Operation::of(sum, &[])
                .with(field::NEGATE[0], negates)
                .with(field::ABSOLUTE[0], absolute)
                .with(field::FLUSH, flushes);
            if change.code != plain.code
                || change.sources[width..] != *minus_zero
                || !results.eq(operation.sources[words.clone()].iter().copied())
            {
                return None;
            }
            let mut fused = operation.clone();
            fused.sources[words].copy_from_slice(&change.sources[..width]);
            if !operation.get(field::ABSOLUTE[index]) {
                let negated = operation.get(field::NEGATE[index]) ^ negates;
                fused = fused
                    .with(field::NEGATE[index], negated)
                    .with(field::ABSOLUTE[index], absolute);
            }
            Some(fused.into())
        })
    }
}
