//! Picks a form that the hardware has for each operation. Only `b` may be other than a register,
//! so sources change places, large immediates go to the literal bank, and the rest are moved into
//! registers first.

use std::collections::HashMap;

use heddle_isa::field::{self, Compare, FieldValue};
use heddle_isa::{ConstantAddress, Opcode, Slot, abi};

use crate::ir::{Class, Dominators, Function, Operand, Operation, Value};
use crate::optimise::table;

/// For how many blocks a constant is kept in a register, rather than moved there again.
const REUSE_BLOCKS: usize = 4;

/// The contents of the literal bank.
#[derive(Default)]
struct Literals {
    words: Vec<u32>,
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

/// The same operation with source `index` as `b`, if there is one.
fn exchanged(operation: &Operation, index: usize) -> Option<Operation> {
    let mut new = operation.clone();
    new.sources.swap(index, 1);
    let opcode = operation.opcode();
    if opcode.spec().signed_sources() > 0 {
        for [a, b, _] in [field::NEGATE, field::ABSOLUTE] {
            new = new.with(a, operation.get(b)).with(b, operation.get(a));
        }
    }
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
        (Opcode::Isub, _) => new.with(field::OPCODE, Opcode::Irsub as u32),
        (Opcode::Sel, _) => new.given(!operation.condition),
        (Opcode::Isetp | Opcode::Fsetp, _) => {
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
    if b == 1
        && operation.sources[b].is_register()
        && let Some(better) = (0..operation.sources.len())
            .filter(|&index| !operation.sources[index].is_register())
            .find_map(|index| exchanged(operation, index))
    {
        *operation = better;
    }

    let free =
        (b..operation.sources.len()).find(|&index| !operation.sources[index].is_register())?;
    let source = &mut operation.sources[free];
    let fits = free == b && source.immediate().is_some_and(|bits| immediate.narrow(bits).is_some());
    if !fits {
        *source = literals.constant(*source)?;
    }
    Some(free)
}

/// Gives the literal bank. The blocks must be arranged.
pub fn select(function: &mut Function) -> Vec<u32> {
    let dominators = Dominators::new(function);
    let mut literals = Literals::default();
    // The latest value that each operand was moved into, and the block of the move.
    let mut moved: HashMap<Operand, (Value, usize)> = HashMap::new();
    for (here, block) in function.blocks.iter_mut().enumerate() {
        for mut operation in std::mem::take(&mut block.operations) {
            let free = match operation.opcode() {
                // `movi` takes any word, and a flag's immediates are `pt` and `!pt`.
                Opcode::Mov | Opcode::Psetp => Some(0),
                _ => choose_form(&mut operation, &mut literals),
            };
            // The allocator gathers the words of a vector.
            let scalars = if operation.vector_source().is_some() { 1 } else { usize::MAX };
            for (index, source) in operation.sources.iter_mut().enumerate().take(scalars) {
                if source.is_register() || Some(index) == free {
                    continue;
                }
                let is_near = |&(_, there): &(Value, usize)| {
                    here - there <= REUSE_BLOCKS && dominators.dominates(there, here)
                };
                if !moved.get(source).is_some_and(is_near) {
                    let value = function.values.create(Class::Word);
                    block.operations.push(function.values.copy(value, *source, operation.location));
                    moved.insert(*source, (value, here));
                }
                *source = moved[source].0.into();
            }
            block.operations.push(operation);
        }
    }
    literals.words
}
