//! Rules for comparisons, selections and logic on flags.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Combine, Compare, FieldValue, Vote};

use super::simplify::{Rewrite, Simplifier};
use crate::ir::{Operand, Operation};

/// Whether an `isetp`'s test holds for two words.
pub fn holds(comparison: &Operation, a: u32, b: u32) -> bool {
    let order = if comparison.get(field::SIGNED) { (a as i32).cmp(&(b as i32)) } else { a.cmp(&b) };
    comparison.get(field::COMPARE).to_bits() >> (order as i32 + 1) & 1 != 0
}

fn combine(how: Combine, a: Operand, b: Operand) -> Rewrite {
    Operation::of(Opcode::Psetp, &[a]).with(field::COMBINE, how).given(b).into()
}

/// The comparison with no `ps`.
fn alone(comparison: &Operation) -> Operation {
    comparison.clone().with(field::COMBINE, Combine::And).given(Operand::TRUE)
}

impl Simplifier<'_> {
    pub fn selection(&mut self, operation: &Operation) -> Option<Rewrite> {
        let (a, b) = (operation.sources[0], operation.sources[1]);
        match operation.condition {
            Operand::FALSE => Some(b.into()),
            test => (test == Operand::TRUE || a == b).then_some(a.into()),
        }
    }

    pub fn comparison(&mut self, operation: &Operation) -> Option<Rewrite> {
        let (a, b) = (operation.sources[0], operation.sources[1]);
        let (how, other) = (operation.get(field::COMBINE), operation.condition);
        let known = match (a, b) {
            _ if a == b => Some((0, 0)),
            // Every number that `a` can be is below `b`.
            (_, Operand::Immediate(limit)) if self.ones(a) < limit && limit >> 31 == 0 => {
                Some((0, limit))
            }
            _ => a.immediate().zip(b.immediate()),
        };
        if let Some((a, b)) = known {
            let test = Operand::Immediate(holds(operation, a, b).into());
            return Some(match how {
                Combine::Chain if a == b => other.into(),
                Combine::Chain => test.into(),
                _ => combine(how, test, other),
            });
        }

        if let Some(verdict) = self.verdict(operation) {
            return Some(verdict);
        }

        // A flag that was made a number and is tested again.
        let (choice, b) = (self.defined_by(a, Opcode::Sel)?, b.immediate()?);
        let outcome = |index: usize| Some(holds(operation, choice.sources[index].immediate()?, b));
        let test = match (outcome(0)?, outcome(1)?) {
            (true, false) => choice.condition,
            (false, true) => !choice.condition,
            (always, _) => Operand::Immediate(always.into()),
        };
        (how != Combine::Chain).then(|| combine(how, test, other))
    }

    /// A test of whether a ballot is empty, straight after it, is the vote's own verdict.
    fn verdict(&self, test: &Operation) -> Option<Rewrite> {
        let ballot = self.defined_by(test.sources[0], Opcode::Vote)?;
        let (question, condition) = match test.get(field::COMPARE) {
            Compare::Ne => (Vote::Any, ballot.condition),
            Compare::Eq => (Vote::All, !ballot.condition),
            _ => return None,
        };
        let is_plain = test.condition == Operand::TRUE && test.code == alone(test).code;
        (is_plain && test.sources[1] == Operand::ZERO && self.is_latest(test.sources[0])).then(
            || Operation::of(Opcode::Vote, &[]).with(field::VOTE, question).given(condition).into(),
        )
    }

    pub fn combination(&mut self, operation: &Operation) -> Option<Rewrite> {
        let how = operation.get(field::COMBINE);
        let (a, b) = (operation.sources[0], operation.condition);
        [(b, a), (a, b)].into_iter().find_map(|(one, other)| match (how, one) {
            (Combine::And, Operand::FALSE) | (Combine::Or, Operand::TRUE) => Some(one.into()),
            (Combine::Xor, Operand::TRUE) => Some((!other).into()),
            (_, Operand::Immediate(_)) => Some(other.into()),
            _ if other.immediate().is_some() || !self.is_absorbable(one) => None,
            _ => {
                let test = self.definition(one)?;
                let compares =
                    matches!(test.opcode(), Opcode::Isetp | Opcode::Fsetp | Opcode::Dsetp);
                if !compares || test.condition != Operand::TRUE || test.code != alone(test).code {
                    return None;
                }
                let every =
                    if test.opcode() == Opcode::Isetp { Compare::Num } else { Compare::True };
                let flip = if matches!(one, Operand::Not(_)) { every.to_bits() } else { 0 };
                let outcomes = Compare::from_bits(test.get(field::COMPARE).to_bits() ^ flip);
                Some(
                    test.clone()
                        .with(field::COMPARE, outcomes)
                        .with(field::COMBINE, how)
                        .given(other)
                        .into(),
                )
            }
        })
    }
}
