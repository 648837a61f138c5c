//! Which bits of each value may differ among the threads of a warp.
//!
//! A thread's number differs only in its lowest five, so a test of the warp's number is the same in
//! the whole warp, however it is written.

use heddle_isa::field::{self, Combine, Compare, Shuffle, Special};
use heddle_isa::{Opcode, WARP_SIZE};

use crate::ir::{Effect, Function, Link, Operand, Operation, Value};
use crate::optimise::table;

const LANE_BITS: u32 = WARP_SIZE as u32 - 1;
const ALL: u32 = u32::MAX;

pub struct Differences {
    bits: Vec<u32>,
    /// How many of each value's lowest bits are zero.
    zeros: Vec<u32>,
    changed: bool,
}

/// How many bits it takes to hold these.
fn length(bits: u32) -> u32 {
    u32::BITS - bits.leading_zeros()
}

impl Differences {
    pub fn new(function: &Function) -> Self {
        let count = function.values.count();
        Self { bits: vec![0; count], zeros: vec![0; count], changed: false }
    }

    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    pub fn of(&self, operand: Operand) -> u32 {
        operand.value().map_or(0, |value| self.bits[value.index()])
    }

    pub fn add(&mut self, value: Value, bits: u32) {
        self.changed |= bits & !self.bits[value.index()] != 0;
        self.bits[value.index()] |= bits;
    }

    fn zeros(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Immediate(bits) => bits.trailing_zeros(),
            _ => operand.value().map_or(0, |value| self.zeros[value.index()]),
        }
    }

    /// The two terms of a sum, each as the bits that differ and its number of low zeros.
    fn terms(&self, operation: &Operation) -> Option<[(u32, u32); 2]> {
        let term = |n: usize| (self.of(operation.sources[n]), self.zeros(operation.sources[n]));
        let shifted = |by: u32| (term(0).0.unbounded_shl(by), term(0).1.saturating_add(by));
        Some(match operation.opcode() {
            _ if operation.condition != Operand::FALSE && operation.carries() => return None,
            Opcode::Iadd => [term(0), term(1)],
            Opcode::Iscadd => [shifted(operation.get(field::SHIFT)), term(1)],
            Opcode::Shl => [shifted(operation.sources[1].immediate()?), (0, u32::BITS)],
            Opcode::Imad if !operation.get(field::HIGH) => {
                let bits = if term(0).0 | term(1).0 == 0 { 0 } else { ALL };
                [(bits, term(0).1 + term(1).1), term(2)]
            }
            _ => return None,
        })
    }

    pub fn operation(&mut self, operation: &Operation, is_converged: bool) {
        let (mut bits, mut zeros) = (self.result(operation, is_converged), 0);
        operation.flag.into_iter().for_each(|flag| self.add(flag, if bits == 0 { 0 } else { ALL }));
        if let Some([a, b]) = self.terms(operation) {
            zeros = a.1.min(b.1).min(u32::BITS);
            // No carry leaves the bits that differ, if the other term has zeros there.
            for ((differing, _), (other, other_zeros)) in [(a, b), (b, a)] {
                if other == 0 && length(differing) <= other_zeros {
                    bits &= differing;
                }
            }
        }
        for &result in &operation.results {
            self.add(result, bits);
            self.zeros[result.index()] = zeros;
        }
    }

    fn result(&self, operation: &Operation, is_converged: bool) -> u32 {
        let of = |index: usize| self.of(operation.sources[index]);
        let same_if = |same: bool| if same { 0 } else { ALL };
        let follows = same_if(operation.uses().all(|value| self.bits[value.index()] == 0));
        let b = operation.sources.get(1).and_then(|source| source.immediate());
        match (operation.opcode(), b) {
            _ if operation.link.is_some() => {
                same_if(matches!(operation.link, Some(Link::IsConverged | Link::IsLiteral)))
            }
            (Opcode::S2r, _) => match operation.get(field::SPECIAL) {
                Special::Thread | Special::Lane => LANE_BITS,
                Special::Tally => same_if(is_converged),
                _ => same_if(operation.effect == Effect::Pure),
            },
            // Another warp's store may come between the threads of one load.
            (Opcode::Ld, _) => {
                let is_common = operation.get(field::SPACE) == field::Space::Global;
                follows | same_if(is_common && operation.effect == Effect::Fetch)
            }
            (Opcode::Vote, _) => same_if(is_converged),
            (Opcode::Shfl, _) => same_if(
                is_converged
                    && operation.get(field::SHUFFLE) == Shuffle::Index
                    && of(1) == 0
                    && operation.sources[2] == Operand::Immediate(LANE_BITS),
            ),
            (Opcode::Shr, Some(amount)) if of(0) >> 31 == 0 => of(0).unbounded_shr(amount),
            (Opcode::Lop3, Some(mask))
                if operation.get(field::TRUTH_TABLE) == u32::from(table::AND) =>
            {
                of(0) & mask
            }
            (Opcode::Lop3, _) => of(0) | of(1) | of(2),
            (Opcode::Isetp, _) if operation.get(field::COMBINE) != Combine::Chain => {
                // A bound between two warps' values puts a whole warp on one side.
                let aligned = match operation.get(field::COMPARE) {
                    Compare::Lt | Compare::Ge => self.zeros(operation.sources[1]),
                    Compare::Le | Compare::Gt => b.map_or(0, u32::trailing_ones),
                    _ => 0,
                };
                let is_clear = length(of(0)) <= aligned.min(31) && of(1) == 0;
                same_if(is_clear) | self.of(operation.condition)
            }
            _ => follows | same_if(matches!(operation.effect, Effect::Pure | Effect::Fetch)),
        }
    }
}
