//! Picks a form that the hardware has for each operation. Only `b` may be other than a register,
//! so sources change places, large immediates go to the literal bank, and the rest are moved into
//! registers first.

use std::collections::HashMap;

use heddle_isa::field::{self, Compare, FieldValue};
use heddle_isa::{ConstantAddress, Opcode, Slot, abi};

use crate::ir::{Class, Dominators, Function, Operand, Operation};
use crate::optimise::table;

/// For how many blocks a constant is kept in a register, rather than moved there again.
const REUSE_BLOCKS: usize = 4;

/// The contents of the literal bank.
#[derive(Default)]
pub struct Literals {
    pub words: Vec<u32>,
    offsets: HashMap<u32, u16>,
}

impl Literals {
    /// The operand as a word of constant memory, unless the bank is full.
    fn constant(&mut self, operand: Operand) -> Option<Operand> {
        let Operand::Immediate(word) = operand else { return Some(operand) };
        if !self.offsets.contains_key(&word) {
            self.offsets.insert(word, u16::try_from(4 * self.words.len()).ok()?);
            self.words.push(word);
        }
        let offset = self.offsets[&word];
        Some(Operand::Constant(ConstantAddress { bank: abi::LITERAL_BANK, offset }))
    }
}

/// The words in each source.
fn width(operation: &Operation) -> usize {
    1 + usize::from(operation.opcode().reads_pairs())
}

/// The same operation with source `index` as `b`, if there is one.
fn exchanged(operation: &Operation, index: usize) -> Option<Operation> {
    let (mut new, opcode) = (operation.clone(), operation.opcode());
    let words = width(operation);
    (0..words).for_each(|word| new.sources.swap(index * words + word, words + word));
    if opcode.spec().signed_sources() > 0 {
        for [a, b, _] in [field::NEGATE, field::ABSOLUTE] {
            new = new.with(a, operation.get(b)).with(b, operation.get(a));
        }
    }
    let is_number = |source: usize| {
        let upper = new.sources[2 * source + 1].immediate();
        upper.is_some_and(|upper| f64::from_bits(u64::from(upper) << 32).is_finite())
    };
    Some(match (opcode, index) {
        (Opcode::Lop3, _) => {
            let mut order = table::SOURCES;
            order.swap(index, 1);
            let table = table::compose(operation.get(field::TRUTH_TABLE) as u8, order);
            new.with(field::TRUTH_TABLE, table.into())
        }
        (_, 2) => return None,
        (Opcode::Iadd | Opcode::Imad | Opcode::Imin | Opcode::Imax, _) => new,
        (Opcode::Fadd | Opcode::Fmul | Opcode::Ffma | Opcode::Fmin | Opcode::Fmax, _) => new,
        // The order of the sources decides which of two NaNs an FP64 operation gives.
        (Opcode::Dadd | Opcode::Dmul | Opcode::Dmin | Opcode::Dmax, _) if is_number(1) => new,
        (Opcode::Dfma, _) if is_number(1) && is_number(2) => new,
        (Opcode::Isub, _) => new.with(field::OPCODE, Opcode::Irsub as u32),
        (Opcode::Sel, _) => new.given(!operation.condition),
        (Opcode::Isetp | Opcode::Fsetp | Opcode::Dsetp, _) => {
            let outcomes = operation.get(field::COMPARE).to_bits();
            let unequal = Compare::Ne.to_bits();
            let one_sided = (outcomes & unequal).count_ones() == 1;
            new.with(
                field::COMPARE,
                Compare::from_bits(outcomes ^ if one_sided { unequal } else { 0 }),
            )
        }
        _ => return None,
    })
}

/// Rewrites the operation, and gives the one source that need not be a register.
fn choose_form(operation: &mut Operation, literals: &mut Literals) -> Option<usize> {
    let spec = operation.opcode().spec();
    let immediate = spec.immediate()?;
    let b = usize::from(spec.slots.contains(&Slot::A));
    let (words, count) = (width(operation), operation.sources.len() / width(operation));
    let is_short = |operation: &Operation, index: usize| match words {
        1 => !operation.sources[index].is_register(),
        _ => Operand::is_short_pair(&operation.sources[2 * index..]),
    };
    if b == 1
        && !is_short(operation, b)
        && let Some(better) = (0..count)
            .filter(|&index| is_short(operation, index))
            .find_map(|index| exchanged(operation, index))
    {
        *operation = better;
    }

    let free = (b..count).find(|&index| is_short(operation, index))?;
    let source = &mut operation.sources[(free + 1) * words - 1];
    let fits = free == b && source.immediate().is_some_and(|bits| immediate.narrow(bits).is_some());
    if !fits {
        *source = literals.constant(*source)?;
    }
    Some(free)
}

/// The blocks must be arranged.
pub fn select(function: &mut Function, literals: &mut Literals) {
    let dominators = Dominators::new(function);
    // The latest values that each word or pair was moved into, and the block of the move.
    let mut moved: HashMap<Vec<Operand>, (Vec<Operand>, usize)> = HashMap::new();
    for (here, block) in function.blocks.iter_mut().enumerate() {
        for mut operation in std::mem::take(&mut block.operations) {
            // The allocator copies what a call passes, and gathers the words of matrices.
            if operation.link.is_some() || operation.opcode() == Opcode::Mma {
                block.operations.push(operation);
                continue;
            }
            let free = match operation.opcode() {
                // `movi` takes any word, and a flag's immediates are `pt` and `!pt`.
                Opcode::Mov | Opcode::Psetp => Some(0),
                _ => choose_form(&mut operation, literals),
            };
            // The allocator gathers the words of a stored vector, and of a pair that has a value.
            let (words, location) = (width(&operation), operation.location);
            let count = if words == 1 && !operation.vector_sources().is_empty() { 1 } else { 3 };
            for (index, source) in operation.sources.chunks_mut(words).enumerate().take(count) {
                if Some(index) == free
                    || source.iter().all(|word| word.is_register())
                    || source.iter().any(|word| word.value().is_some())
                {
                    continue;
                }
                let is_near = |&(_, there): &(Vec<Operand>, usize)| {
                    here - there <= REUSE_BLOCKS && dominators.dominates(there, here)
                };
                if !moved.get(&*source).is_some_and(is_near) {
                    let copy = |&word: &Operand| {
                        let value = function.values.create(Class::Word);
                        block.operations.push(function.values.copy(value, word, location));
                        Operand::from(value)
                    };
                    moved.insert(source.to_vec(), (source.iter().map(copy).collect(), here));
                }
                source.copy_from_slice(&moved[&*source].0);
            }
            block.operations.push(operation);
        }
    }
}
