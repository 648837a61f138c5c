//! One pass over the operations, which rewrites each by the rules in the files beside this one and
//! reuses the results of an equal one that dominates it (value numbering).

use std::collections::HashMap;

use heddle_isa::{Instruction, Location, Opcode};
use smallvec::SmallVec;

use super::fold;
use super::parameters::Replacements;
use crate::ir::{Class, Dominators, Effect, Function, Operand, Operation, Value, Values};

/// What is known about a value.
#[derive(Clone)]
struct Facts {
    /// The operation that computes it, and that operation's block.
    definition: Option<(Operation, usize)>,
    /// Its uses, but for those as an address. It is a guide to profit only, and may be stale.
    uses: u32,
    address_uses: u32,
    /// The bits that may be set.
    ones: u32,
}

const UNKNOWN: Facts = Facts { definition: None, uses: 0, address_uses: 0, ones: u32::MAX };

/// An operation without its results: the code, sources, condition, and which results it has.
type Key = (Instruction, SmallVec<[Operand; 3]>, Operand, [bool; 2]);

pub struct Simplifier<'a> {
    values: &'a mut Values,
    dominators: Dominators,
    facts: Vec<Facts>,
    replacements: Replacements,
    /// The first definition of the latest operation with each key.
    computed: HashMap<Key, Value>,
    block: usize,
    location: Location,
    output: Vec<Operation>,
    /// Whether operations may absorb those that feed them.
    fuse: bool,
    changed: bool,
}

/// Whether anything changed. The blocks must be arranged.
pub fn simplify(function: &mut Function, fuse: bool) -> bool {
    let mut facts = vec![UNKNOWN; function.values.count()];
    for block in &function.blocks {
        block.exit_uses().for_each(|value| facts[value.index()].uses += 1);
        for operation in &block.operations {
            operation.uses().for_each(|value| facts[value.index()].uses += 1);
            if operation.has_address()
                && let Some(address) = operation.sources[0].value()
            {
                facts[address.index()].uses -= 1;
                facts[address.index()].address_uses += 1;
            }
        }
    }
    let mut simplifier = Simplifier {
        dominators: Dominators::new(function),
        replacements: Replacements::new(function),
        values: &mut function.values,
        facts,
        computed: HashMap::new(),
        block: 0,
        location: Location::default(),
        output: Vec::new(),
        fuse,
        changed: false,
    };
    for (index, block) in function.blocks.iter_mut().enumerate() {
        simplifier.block = index;
        for operation in std::mem::take(&mut block.operations) {
            simplifier.location = operation.location;
            simplifier.process(operation);
        }
        block.operations = std::mem::take(&mut simplifier.output);
        for operand in block.exit_operands_mut() {
            *operand = simplifier.replacements.resolve(*operand);
        }
    }
    simplifier.changed
}

/// What a rule turns an operation into.
pub enum Rewrite {
    /// Its one result is this.
    Operand(Operand),
    /// Its definitions are these, in order.
    Operands(SmallVec<[Operand; 4]>),
    /// This computes the same results.
    Operation(Operation),
}

impl From<Operand> for Rewrite {
    fn from(operand: Operand) -> Self {
        Self::Operand(operand)
    }
}

impl From<Operation> for Rewrite {
    fn from(operation: Operation) -> Self {
        Self::Operation(operation)
    }
}

impl Simplifier<'_> {
    /// Enough for every rule that leads to another, and an end to any that undo each other.
    const REWRITES: usize = 8;

    fn process(&mut self, mut operation: Operation) {
        for operand in operation.operands_mut() {
            *operand = self.replacements.resolve(*operand);
        }
        for _ in 0..Self::REWRITES {
            match self.rewrite(&operation) {
                None => break,
                Some(Rewrite::Operand(operand)) => return self.replace(&operation, [operand]),
                Some(Rewrite::Operands(operands)) => return self.replace(&operation, operands),
                Some(Rewrite::Operation(new)) => {
                    let Operation { results, flag, location, .. } = operation;
                    operation = Operation { results, flag, location, ..new };
                    self.changed = true;
                }
            }
        }

        if matches!(operation.effect, Effect::Pure | Effect::Fetch) {
            let shape = [operation.results.is_empty(), operation.flag.is_none()];
            let key = (operation.code, operation.sources.clone(), operation.condition, shape);
            if let Some(earlier) = self.computed.get(&key)
                && let Some((earlier, block)) = &self.facts[earlier.index()].definition
                && self.dominators.dominates(*block, self.block)
            {
                let results: Vec<Operand> = earlier.definitions().map(Operand::from).collect();
                return self.replace(&operation, results);
            }
            self.computed.extend(operation.definitions().next().map(|first| (key, first)));
        }
        let ones = self.possible_ones(&operation);
        for value in operation.definitions() {
            let facts = &mut self.facts[value.index()];
            (facts.definition, facts.ones) = (Some((operation.clone(), self.block)), ones);
        }
        self.output.push(operation);
    }

    fn rewrite(&mut self, operation: &Operation) -> Option<Rewrite> {
        if let Some((_, source)) = operation.as_copy() {
            return Some(source.into());
        }
        if let Some(folded) = fold::fold(operation) {
            return Some(folded);
        }
        if operation.effect == Effect::Pure
            && operation.flag.is_none()
            && self.possible_ones(operation) == 0
        {
            return Some(Operand::ZERO.into());
        }
        match operation.opcode() {
            Opcode::Iadd | Opcode::Isub => self.sum(operation),
            Opcode::Imad => self.product(operation),
            Opcode::Iscadd => self.scaled_sum(operation),
            Opcode::Shl | Opcode::Shr => self.shift(operation),
            Opcode::Shf => self.funnel_shift(operation),
            Opcode::Prmt => self.sign_extension(operation),
            Opcode::Lop3 => self.logic(operation),
            Opcode::Sel => self.selection(operation),
            Opcode::Isetp => self.comparison(operation),
            Opcode::Psetp => self.combination(operation),
            _ if operation.has_address() => self.access(operation),
            _ => self.float_signs(operation),
        }
    }

    fn replace(&mut self, operation: &Operation, operands: impl IntoIterator<Item = Operand>) {
        for (value, operand) in operation.definitions().zip(operands) {
            self.replacements.set(value, operand);
            if let Some(heir) = operand.value() {
                let Facts { uses, address_uses, .. } = self.facts[value.index()];
                let passed_through = operation.uses().any(|used| used == heir);
                let heir = &mut self.facts[heir.index()];
                heir.uses = (heir.uses + uses).saturating_sub(passed_through.into());
                heir.address_uses += address_uses;
            }
        }
        self.changed = true;
    }

    /// Computes a word before the operation being rewritten.
    pub fn insert(&mut self, operation: Operation) -> Operand {
        let result = self.values.create(Class::Word);
        self.facts.push(Facts { uses: 1, ..UNKNOWN });
        self.process(operation.giving(result).at(self.location));
        self.replacements.resolve(result.into())
    }

    /// The operation that computes an operand, or for a negated flag its opposite.
    pub fn definition(&self, operand: Operand) -> Option<&Operation> {
        self.facts[operand.value()?.index()].definition.as_ref().map(|(operation, _)| operation)
    }

    /// The definition, if it is of this opcode and has no carry.
    pub fn defined_by(&self, operand: Operand, opcode: Opcode) -> Option<&Operation> {
        self.definition(operand).filter(|each| each.opcode() == opcode && !each.carries())
    }

    /// Whether the definition is in this block, and would be dead if its one user absorbed it.
    pub fn is_absorbable(&self, operand: Operand) -> bool {
        operand.value().map(|value| &self.facts[value.index()]).is_some_and(|facts| {
            let here = facts.definition.as_ref().is_some_and(|&(_, block)| block == self.block);
            self.fuse && here && facts.uses + facts.address_uses == 1
        })
    }

    /// Whether nothing has been computed since it was.
    pub fn is_latest(&self, operand: Operand) -> bool {
        self.output.last().is_some_and(|last| last.definitions().any(|each| operand == each.into()))
    }

    /// Whether it is computed in this block and only used as an address.
    pub fn is_local_address(&self, operand: Operand) -> bool {
        operand.value().map(|value| &self.facts[value.index()]).is_some_and(|facts| {
            let here = facts.definition.as_ref().is_some_and(|&(_, block)| block == self.block);
            self.fuse && here && facts.uses == 0
        })
    }

    /// The bits of a word that may be set.
    pub fn ones(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Immediate(bits) => bits,
            Operand::Value(value) => self.facts[value.index()].ones,
            _ => u32::MAX,
        }
    }
}
