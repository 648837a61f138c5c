//! Appends operations and blocks to a function. It is shared by reference, so that
//! [`Number`]'s operators can nest.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use heddle_isa::field::{self, Combine};
use heddle_isa::{Location, Opcode};

use super::linkage::Linkage;
use super::number::Number;
use crate::ir::{Block, Class, Edge, Function, Operand, Operation, Value};
use crate::ptx::Type;

pub struct Builder {
    function: RefCell<Function>,
    block: Cell<usize>,
    location: Cell<Location>,
    pub linkage: Rc<Linkage>,
}

impl Builder {
    pub fn new(location: Location, linkage: Rc<Linkage>) -> Self {
        let function = Function { blocks: vec![Block::default()], location, ..Function::default() };
        Self { function: function.into(), block: 0.into(), location: location.into(), linkage }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    pub fn operations(&self) -> usize {
        self.linkage.operations.get()
    }

    pub fn location(&self) -> Location {
        self.location.get()
    }

    pub fn locate(&self, location: Location) {
        self.location.set(location);
    }

    pub fn create(&self, class: Class) -> Value {
        self.function.borrow_mut().values.create(class)
    }

    pub fn class(&self, value: Value) -> Class {
        self.function.borrow().values.class(value)
    }

    pub fn push(&self, operation: Operation) {
        self.linkage.operations.update(|count| count + 1);
        let block = &mut self.function.borrow_mut().blocks[self.block.get()];
        block.operations.push(operation.at(self.location.get()));
    }

    /// Appends an operation, and gives its `d`.
    pub fn word(&self, operation: Operation) -> Operand {
        let result = self.create(Class::Word);
        self.push(operation.giving(result));
        result.into()
    }

    /// Appends an operation, and gives its `pd`.
    pub fn flag(&self, operation: Operation) -> Operand {
        let flag = self.create(Class::Flag);
        self.push(operation.setting(flag));
        flag.into()
    }

    /// Appends an operation, and gives its `d` and its carry.
    pub fn carrying(&self, operation: Operation) -> (Operand, Operand) {
        let carry = self.create(Class::Flag);
        (self.word(operation.setting(carry)), carry.into())
    }

    /// Appends an operation, and gives its `d` as a `ty`: a pair of words for 64 bits.
    pub fn compute(&self, operation: Operation, ty: Type) -> Number<'_> {
        let result = self.variable(ty);
        let results = result.words().filter_map(Operand::value).collect();
        self.push(Operation { results, ..operation });
        result
    }

    /// A number in new values, which [`Self::set`] may write any number of times.
    pub fn variable(&self, ty: Type) -> Number<'_> {
        let word = || self.create(Class::Word).into();
        let low = word();
        Number { code: self, ty, low, high: if ty.bits > 32 { word() } else { Operand::ZERO } }
    }

    pub fn set(&self, variable: Number, source: Number) {
        let targets = variable.words().filter_map(Operand::value);
        self.assign(&targets.zip(source.words()).collect::<Vec<_>>());
    }

    pub fn combine(&self, how: Combine, a: Operand, b: Operand) -> Operand {
        self.flag(Operation::of(Opcode::Psetp, &[a]).with(field::COMBINE, how).given(b))
    }

    /// Makes the copies as if all at once.
    pub fn assign(&self, copies: &[(Value, Operand)]) {
        let copy = |target, source| {
            let operation = self.function.borrow().values.copy(target, source, Location::default());
            self.push(operation);
        };
        let mut staged = copies.to_vec();
        for (target, source) in &mut staged {
            if copies.iter().any(|&(other, _)| source.value() == Some(other)) {
                let temporary = self.function.borrow_mut().values.like(*target);
                copy(temporary, std::mem::replace(source, temporary.into()));
            }
        }
        staged.into_iter().for_each(|(target, source)| copy(target, source));
    }

    /// A number of one word.
    pub fn number(&self, word: Operand, ty: Type) -> Number<'_> {
        Number { code: self, ty, low: word, high: Operand::ZERO }
    }

    pub fn literal(&self, bits: u64, ty: Type) -> Number<'_> {
        let (low, high) = (bits as u32, if ty.bits > 32 { (bits >> 32) as u32 } else { 0 });
        Number { code: self, ty, low: Operand::Immediate(low), high: Operand::Immediate(high) }
    }

    /// A block that exits until it is given a branch.
    pub fn add_block(&self) -> usize {
        let blocks = &mut self.function.borrow_mut().blocks;
        blocks.push(Block { location: self.location.get(), ..Block::default() });
        blocks.len() - 1
    }

    pub fn enter(&self, block: usize) {
        self.block.set(block);
    }

    /// Ends the current block. What is appended before the next [`Self::enter`] is unreachable.
    fn end(&self, condition: Option<Operand>, targets: &[usize]) {
        let unreachable = self.add_block();
        let block = &mut self.function.borrow_mut().blocks[self.block.replace(unreachable)];
        block.edges = targets.iter().copied().map(Edge::to).collect();
        block.condition = condition;
        block.location = self.location.get();
    }

    pub fn jump(&self, target: usize) {
        self.end(None, &[target]);
    }

    pub fn exit(&self) {
        self.end(None, &[]);
    }

    /// Sends the threads in which `condition` holds to `target`, and goes on with the others.
    pub fn branch(&self, condition: Operand, target: usize) {
        let next = self.add_block();
        self.end(Some(condition), &[target, next]);
        self.enter(next);
    }
}
