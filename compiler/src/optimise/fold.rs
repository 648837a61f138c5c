//! Evaluates integer operations, wholly where their sources are known and in part where they are
//! not. Floating-point operations are always left to the hardware.

use heddle_isa::field::{self, Size, Special};
use heddle_isa::{Opcode, WARP_SIZE, abi};

use super::logic::table;
use super::simplify::{Rewrite, Simplifier};
use crate::ir::{Operand, Operation};

/// The results of an operation whose sources are all immediates.
pub fn fold(operation: &Operation) -> Option<Rewrite> {
    let mut sources = [0; 3];
    for (bits, source) in sources.iter_mut().zip(&operation.sources) {
        *bits = source.immediate()?;
    }
    let [a, b, c] = sources;
    let carry = operation.condition.immediate()?;
    let number = |bits: u32| match operation.get(field::SIGNED) {
        true => i128::from(bits as i32),
        false => i128::from(bits),
    };
    let (word, flag) = match operation.opcode() {
        Opcode::Iadd => a.carrying_add(b, carry != 0),
        Opcode::Isub => a.borrowing_sub(b, carry != 0),
        Opcode::Imad => {
            let shift = if operation.get(field::HIGH) { 32 } else { 0 };
            (((number(a) * number(b)) >> shift) as u32).carrying_add(c, carry != 0)
        }
        Opcode::Iscadd => ((a << operation.get(field::SHIFT)).wrapping_add(b), false),
        Opcode::Imin => (number(a).min(number(b)) as u32, false),
        Opcode::Imax => (number(a).max(number(b)) as u32, false),
        Opcode::Lop3 => (table::apply(operation.get(field::TRUTH_TABLE) as u8, sources), false),
        Opcode::Shl => (a.unbounded_shl(b), false),
        Opcode::Shr => ((number(a) >> b.min(32)) as u32, false),
        Opcode::Shf => {
            ((((u64::from(c) << 32) | u64::from(a)) >> funnel(operation, b)) as u32, false)
        }
        Opcode::Prmt => (permute(a, b, c), false),
        Opcode::Popc => (a.count_ones(), false),
        Opcode::Clz => (a.leading_zeros(), false),
        Opcode::Brev => (a.reverse_bits(), false),
        _ => return None,
    };
    let word = operation.results.first().map(|_| word);
    let flag = operation.flag.map(|_| u32::from(flag));
    Some(Rewrite::Operands(word.into_iter().chain(flag).map(Operand::Immediate).collect()))
}

/// The bit of `c:a` at which the result of an `shf` by `amount` starts.
pub fn funnel(operation: &Operation, amount: u32) -> u32 {
    let amount = if operation.get(field::WRAP) { amount % 32 } else { amount.min(32) };
    if operation.get(field::LEFT) { 32 - amount } else { amount }
}

fn permute(low: u32, selector: u32, high: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes(std::array::from_fn(|index| {
        let nibble = (selector >> (4 * index)) as usize;
        let byte = bytes[nibble & 7];
        if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

/// The bits that a number no greater than `most` may have set.
fn up_to(most: u64) -> u32 {
    u64::MAX.unbounded_shr(most.leading_zeros()) as u32
}

impl Simplifier<'_> {
    /// The bits that the operation's word may have set.
    pub fn possible_ones(&self, operation: &Operation) -> u32 {
        let ones = |index: usize| self.ones(operation.sources[index]);
        let most = |index| u64::from(ones(index));
        let amount = || operation.sources[1].immediate();
        let may_be_negative = |index| operation.get(field::SIGNED) && ones(index) >> 31 != 0;
        // A sum keeps the zeros that all its terms have at the bottom.
        let sum = |most: u64, zeros: u32| up_to(most) & u32::MAX.unbounded_shl(zeros);
        let zeros = |index| ones(index).trailing_zeros();
        match operation.opcode() {
            _ if operation.carries() => u32::MAX,
            Opcode::Iadd => sum(most(0) + most(1), zeros(0).min(zeros(1))),
            Opcode::Iscadd => {
                let shift = operation.get(field::SHIFT);
                sum((most(0) << shift) + most(1), (zeros(0) + shift).min(zeros(1)))
            }
            Opcode::Imad if !operation.get(field::HIGH) => {
                sum(most(0) * most(1) + most(2), (zeros(0) + zeros(1)).min(zeros(2)))
            }
            Opcode::Imad if !may_be_negative(0) && !may_be_negative(1) => {
                up_to(((most(0) * most(1)) >> 32) + most(2))
            }
            Opcode::Lop3 => table::possible_ones(operation, [0, 1, 2].map(ones)),
            Opcode::Shl => amount().map_or(u32::MAX, |amount| ones(0).unbounded_shl(amount)),
            Opcode::Shr if !may_be_negative(0) => {
                amount().map_or(up_to(most(0)), |amount| ones(0).unbounded_shr(amount))
            }
            Opcode::Sel | Opcode::Imin | Opcode::Imax => ones(0) | ones(1),
            Opcode::Popc | Opcode::Clz => up_to(32),
            Opcode::F2h => u16::MAX.into(),
            Opcode::Ld | Opcode::Ldc => match operation.get(field::SIZE) {
                Size::U8 => u8::MAX.into(),
                Size::U16 => u16::MAX.into(),
                _ => u32::MAX,
            },
            Opcode::S2r => match operation.get(field::SPECIAL) {
                Special::Thread => abi::MAX_BLOCK_THREADS as u32 - 1,
                Special::Lane => WARP_SIZE as u32 - 1,
                _ => u32::MAX,
            },
            _ => u32::MAX,
        }
    }
}
