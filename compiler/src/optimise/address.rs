//! Rules for memory accesses: constant parts of an address move into the instruction's offset,
//! and loads from known constant addresses become operands.

use heddle_isa::{ConstantAddress, Opcode, abi, field};

use super::arithmetic::add;
use super::logic::table;
use super::simplify::{Rewrite, Simplifier};
use crate::ir::{Operand, Operation};

/// How many sums and shifts deep to look for a constant.
const DEPTH: u32 = 3;

impl Simplifier<'_> {
    pub fn access(&mut self, operation: &Operation) -> Option<Rewrite> {
        let address = operation.sources[0];
        let offset = operation.code.offset();
        if let (Opcode::Ldc, Some(start)) = (operation.opcode(), address.immediate()) {
            let start = start.wrapping_add_signed(offset);
            let bytes = operation.get(field::SIZE).bytes() as u32;
            let in_range = (start as usize) < abi::BANKS * abi::BANK_BYTES;
            if bytes >= 4 && start.is_multiple_of(bytes) && in_range {
                let word =
                    |flat: u32| ConstantAddress { bank: (flat >> 16) as u8, offset: flat as u16 };
                let words = (start..start + bytes).step_by(4).map(word);
                return Some(Rewrite::Operands(words.map(Operand::Constant).collect()));
            }
        }

        let depth = if self.is_local_address(address) { DEPTH } else { 0 };
        let (base, constant) = self.separate(address, depth)?;
        let code = operation.code.with_offset(offset.wrapping_add(constant as i32))?;
        let mut moved = Operation { code, ..operation.clone() };
        moved.sources[0] = base;
        Some(moved.into())
    }

    /// An operand as a base and a constant that is not zero. Addresses wrap at 32 bits, so a
    /// constant can be taken out through sums and left shifts whatever overflows.
    fn separate(&mut self, operand: Operand, depth: u32) -> Option<(Operand, u32)> {
        if let Operand::Immediate(bits @ 1..) = operand {
            return Some((Operand::ZERO, bits));
        }
        if let Some(terms) = self.displaced(operand) {
            return Some(terms);
        }
        let definition = self.definition(operand).filter(|each| !each.carries())?.clone();
        let &[a, b, ..] = definition.sources.as_slice() else { return None };
        let shift = match (definition.opcode(), b) {
            (Opcode::Lop3, Operand::Immediate(bits))
                if definition.get(field::TRUTH_TABLE) == u32::from(table::OR)
                    && self.ones(a) & bits == 0 =>
            {
                return Some((a, bits));
            }
            _ if depth == 0 => return None,
            (Opcode::Iadd, _) if b.immediate().is_none() => 0,
            (Opcode::Iscadd, _) => definition.get(field::SHIFT),
            (Opcode::Shl, Operand::Immediate(shift @ ..32)) => shift,
            _ => return None,
        };
        let mut inner = |term| {
            let depth = if self.is_absorbable(term) { depth - 1 } else { 0 };
            self.separate(term, depth).unwrap_or((term, 0))
        };
        let (a, scaled) = inner(a);
        let (b, plain) = if definition.opcode() == Opcode::Shl { (b, 0) } else { inner(b) };
        let constant = (scaled << shift).wrapping_add(plain);
        let rest = match definition.opcode() {
            Opcode::Iadd => add(a, b),
            _ => Operation::new(definition.code, &[a, b]),
        };
        (constant != 0).then(|| (self.insert(rest), constant))
    }
}
