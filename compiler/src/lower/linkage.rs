//! The two ends of a call that is not inlined, and the compiler's own routines.
//!
//! The first words of the arguments or results travel in registers. The others pass through one
//! area of local memory, which is read at once, so recursion needs no more of it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use heddle_isa::Opcode;
use heddle_isa::field::{self, Space};

use super::builder::Builder;
use super::number::Number;
use crate::ir::{Class, Function, Link, Operand, Operation};
use crate::ptx::Type;

/// The most words that travel in registers.
const REGISTER_WORDS: u32 = 16;

/// What the routines of one kernel share.
pub struct Linkage {
    register_words: usize,
    area_start: u32,
    pub area_end: Cell<u32>,
    /// The number of the first of the compiler's own routines.
    first: usize,
    numbers: RefCell<HashMap<String, usize>>,
    /// The compiler's own routines, callees first.
    pub library: RefCell<Vec<Function>>,
    /// How many operations have been built.
    pub operations: Cell<usize>,
}

impl Linkage {
    pub fn new(registers: u32, area_start: u32, first: usize) -> Self {
        Self {
            register_words: REGISTER_WORDS.min(registers / 4 * 2) as usize,
            area_start,
            area_end: area_start.into(),
            first,
            numbers: RefCell::default(),
            library: RefCell::default(),
            operations: 0.into(),
        }
    }

    /// Where the word of this index lies, unless in a register.
    fn address(&self, index: usize) -> Option<Operand> {
        let address = self.area_start + 4 * index.checked_sub(self.register_words)? as u32;
        self.area_end.update(|end| end.max(address + 4));
        Some(Operand::Immediate(address))
    }
}

impl Builder {
    pub fn load_local(&self, address: Operand) -> Operand {
        self.word(Operation::of(Opcode::Ld, &[address]).with(field::SPACE, Space::Local))
    }

    pub fn store_local(&self, address: Operand, word: Operand) {
        self.push(Operation::of(Opcode::St, &[address, word]).with(field::SPACE, Space::Local));
    }

    /// Stores the words that have no register, and gives the others.
    fn send(&self, words: &[Operand]) -> Vec<Operand> {
        let in_register = |&(index, &word): &(usize, &Operand)| {
            self.linkage.address(index).map(|address| self.store_local(address, word)).is_none()
        };
        words.iter().enumerate().filter(in_register).map(|(_, &word)| word).collect()
    }

    /// Appends an operation that brings `count` words, and gives them.
    fn receive(&self, mut operation: Operation, count: usize) -> Vec<Operand> {
        let in_registers = count.min(self.linkage.register_words);
        let values: Vec<_> = (0..in_registers).map(|_| self.create(Class::Word)).collect();
        operation.results.extend(values.iter().copied());
        self.push(operation);
        let stored = (0..count).filter_map(|index| self.linkage.address(index));
        values.into_iter().map(Operand::from).chain(stored.map(|at| self.load_local(at))).collect()
    }

    pub fn call(&self, routine: usize, arguments: &[Operand], results: usize) -> Vec<Operand> {
        self.receive(Operation::linking(Link::Call(routine), &self.send(arguments)), results)
    }

    /// Starts a routine. Gives its return address and its arguments.
    pub fn start_routine(&self, arguments: usize) -> (Operand, Vec<Operand>) {
        let caller = self.create(Class::Word);
        let entry = Operation::linking(Link::Entry, &[]).giving(caller);
        (caller.into(), self.receive(entry, arguments))
    }

    pub fn end_routine(&self, caller: Operand, results: &[Operand]) {
        self.push(Operation::linking(Link::Return, &[vec![caller], self.send(results)].concat()));
        self.exit();
    }

    /// Calls the routine with this name, which `body` builds the first time.
    pub fn call_library(
        &self,
        name: &str,
        arguments: &[Operand],
        results: usize,
        body: impl FnOnce(&Builder, &[Operand]) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let known = self.linkage.numbers.borrow().get(name).copied();
        let routine = known.unwrap_or_else(|| {
            let code = Builder::new(self.location(), self.linkage.clone());
            let (caller, arguments) = code.start_routine(arguments.len());
            code.end_routine(caller, &body(&code, &arguments));
            let mut library = self.linkage.library.borrow_mut();
            let routine = self.linkage.first + library.len();
            library.push(code.finish());
            self.linkage.numbers.borrow_mut().insert(name.to_owned(), routine);
            routine
        });
        self.call(routine, arguments, results)
    }

    /// Numbers of these types, from their words.
    pub fn numbers<const N: usize>(&self, words: &[Operand], types: [Type; N]) -> [Number<'_>; N] {
        let mut words = words.iter().copied();
        let mut next = || words.next().expect("there is a word for each 32 bits");
        types.map(|ty| {
            let low = self.number(next(), ty);
            if low.is_wide() { Number { high: next(), ..low } } else { low }
        })
    }

    /// Gives `usual`, but in the threads in which `condition` holds, what `routine` makes of the
    /// arguments. A kernel has one copy of the routine with each name.
    pub fn rarely<'a, const N: usize>(
        &'a self,
        condition: Operand,
        usual: Number<'a>,
        name: &str,
        arguments: [Number<'a>; N],
        routine: impl for<'b> FnOnce([Number<'b>; N]) -> Number<'b>,
    ) -> Number<'a> {
        let (result, after) = (self.variable(usual.ty), self.add_block());
        self.set(result, usual);
        self.branch(!condition, after);
        let words: Vec<Operand> = arguments.iter().flat_map(|each| each.words()).collect();
        let words = self.call_library(name, &words, usual.words().count(), |code, words| {
            routine(code.numbers(words, arguments.map(|each| each.ty))).words().collect()
        });
        self.set(result, self.numbers(&words, [usual.ty])[0]);
        self.jump(after);
        self.enter(after);
        result
    }
}
