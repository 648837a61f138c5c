//! Rules for `lop3`: drops sources that do not matter, and fuses trees of logic.

use heddle_isa::{Opcode, field};

use super::arithmetic::rank;
use super::simplify::{Rewrite, Simplifier};
use crate::ir::{Operand, Operation};

/// Truth tables. That of any function is the function applied to `A`, `B` and `C`.
pub mod table {
    use heddle_isa::field;

    use crate::ir::Operation;

    pub const A: u8 = 0xf0;
    pub const B: u8 = 0xcc;
    pub const C: u8 = 0xaa;
    pub const SOURCES: [u8; 3] = [A, B, C];
    pub const AND: u8 = A & B;
    pub const OR: u8 = A | B;
    pub const XOR: u8 = A ^ B;

    /// The bits at which some row of the table can hold, given where each source can be 0 and 1.
    fn possible(table: u8, zeros: [u32; 3], ones: [u32; 3]) -> u32 {
        let term = |row: u32, n: usize| if SOURCES[n] >> row & 1 != 0 { ones[n] } else { zeros[n] };
        let rows = (0..8).filter(|row| table >> row & 1 != 0);
        rows.fold(0, |bits, row| bits | term(row, 0) & term(row, 1) & term(row, 2))
    }

    pub fn apply(table: u8, sources: [u32; 3]) -> u32 {
        possible(table, sources.map(|source| !source), sources)
    }

    /// The table of `table` applied to three functions.
    pub fn compose(table: u8, sources: [u8; 3]) -> u8 {
        apply(table, sources.map(u32::from)) as u8
    }

    pub fn possible_ones(operation: &Operation, ones: [u32; 3]) -> u32 {
        let zeros = [0, 1, 2].map(|n| operation.sources[n].immediate().map_or(!0, |bits| !bits));
        possible(operation.get(field::TRUTH_TABLE) as u8, zeros, ones)
    }
}

fn truth(operation: &Operation) -> u8 {
    operation.get(field::TRUTH_TABLE) as u8
}

/// A function of at most three different operands, none of them all zeros or all ones.
struct Leaves(Vec<Operand>);

impl Leaves {
    fn new(operands: impl Iterator<Item = Operand>) -> Option<Self> {
        let mut leaves: Vec<Operand> =
            operands.filter(|&each| Self::fixed(each).is_none()).collect();
        leaves.sort_by_key(|&leaf| rank(leaf));
        leaves.dedup();
        (leaves.len() <= 3).then_some(Self(leaves))
    }

    fn fixed(operand: Operand) -> Option<u8> {
        operand.immediate().filter(|&bits| bits == 0 || bits == u32::MAX).map(|bits| bits as u8)
    }

    /// An operand that is not a leaf must not matter.
    fn table_of(&self, operand: Operand) -> u8 {
        let leaf = self.0.iter().position(|&leaf| leaf == operand);
        leaf.map(|index| table::SOURCES[index]).or(Self::fixed(operand)).unwrap_or(0)
    }

    fn evaluate(&self, operation: &Operation) -> u8 {
        table::compose(truth(operation), [0, 1, 2].map(|n| self.table_of(operation.sources[n])))
    }

    fn operation(mut self, table: u8) -> Operation {
        self.0.resize(3, Operand::ZERO);
        Operation::of(Opcode::Lop3, &self.0).with(field::TRUTH_TABLE, table.into())
    }
}

/// The same function of only the sources that matter, in order.
fn canonical(operation: &Operation) -> Option<Operation> {
    let matters = |&(index, _): &(usize, &Operand)| {
        let mut flipped = table::SOURCES;
        flipped[index] ^= u8::MAX;
        table::compose(truth(operation), flipped) != truth(operation)
    };
    let leaves =
        Leaves::new(operation.sources.iter().enumerate().filter(matters).map(|(_, s)| *s))?;
    let table = leaves.evaluate(operation);
    let new = leaves.operation(table);
    (new.code != operation.code || new.sources != operation.sources).then_some(new)
}

impl Simplifier<'_> {
    pub fn logic(&mut self, operation: &Operation) -> Option<Rewrite> {
        if let Some(simpler) = canonical(operation) {
            return Some(simpler.into());
        }
        let (a, b) = (operation.sources[0], operation.sources[1]);
        match (truth(operation), b) {
            (u8::MAX, _) => return Some(Operand::Immediate(u32::MAX).into()),
            (table::A, _) => return Some(a.into()),
            (table::AND, Operand::Immediate(mask)) => {
                if self.ones(a) & !mask == 0 {
                    return Some(a.into());
                } else if let Some(inner) = self.defined_by(a, Opcode::Lop3)
                    && let (table::AND, Operand::Immediate(first)) =
                        (truth(inner), inner.sources[1])
                {
                    let sources =
                        [inner.sources[0], Operand::Immediate(first & mask), Operand::ZERO];
                    return Some(Operation::new(operation.code, &sources).into());
                }
            }
            _ => {}
        }
        self.rotation(operation).or_else(|| (0..3).find_map(|index| self.absorb(operation, index)))
    }

    /// Takes in the logic that computes one source, if one instruction can name all the leaves.
    fn absorb(&self, operation: &Operation, index: usize) -> Option<Rewrite> {
        let source = operation.sources[index];
        let inner = self.defined_by(source, Opcode::Lop3)?;
        if !self.is_absorbable(source) && truth(inner) != !table::A {
            return None;
        }
        let others = operation.sources.iter().filter(|&&other| other != source);
        let leaves = Leaves::new(others.chain(&inner.sources).copied())?;
        let tables = [0, 1, 2].map(|n| match operation.sources[n] {
            operand if operand == source => leaves.evaluate(inner),
            operand => leaves.table_of(operand),
        });
        let fits = leaves.0.iter().filter(|leaf| !leaf.is_register()).count() <= 1;
        fits.then(|| leaves.operation(table::compose(truth(operation), tables)).into())
    }
}
