//! A kernel as a tree of statements.
//!
//! Statements pass each other only data, never an address or a count. So a kernel ends, and makes
//! only legal accesses, whichever of them a thread runs.

use heddle_isa::field::{self, Compare, Special};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Predicate, Register};

#[derive(Clone)]
pub enum Statement {
    /// Instructions that stand or fall together.
    Code(Vec<Instruction>),
    If {
        condition: Condition,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
        /// Whether `otherwise` lies after the kernel's end, where its threads are left behind.
        out_of_line: bool,
    },
    Loop(Loop),
    Function(Function),
    Switch(Switch),
}

/// `head` then `tail`, as many times as `setup` puts in `counter`.
#[derive(Clone)]
pub struct Loop {
    pub setup: Vec<Instruction>,
    pub counter: Register,
    /// The predicate that the back edge may use.
    pub test: Predicate,
    /// The threads that enter at `tail`, which makes the loop irreducible.
    pub side_entry: Option<Condition>,
    /// The threads that leave after `head`.
    pub side_exit: Option<Condition>,
    pub head: Vec<Statement>,
    pub tail: Vec<Statement>,
}

/// A function and its callers. It runs `head`, calls itself unless `level` is 0, and runs `tail`.
#[derive(Clone)]
pub struct Function {
    /// Sets `level` before each call.
    pub setup: Instruction,
    /// Four for each call still to make, and so the place of this call's return address.
    pub level: Register,
    /// Where the return addresses are in local memory.
    pub stack: i32,
    /// Carries a return address into the function, and out of it.
    pub link: Register,
    pub test: Predicate,
    /// The threads that call from each place, and what they do when they are back.
    pub callers: Vec<(Condition, Vec<Statement>)>,
    /// Whether a thread that has called skips the later callers.
    pub exclusive: bool,
    /// Otherwise it lies after its callers, whose threads then meet in it and part to return.
    pub before_callers: bool,
    pub head: Vec<Statement>,
    pub tail: Vec<Statement>,
}

/// Each thread branches to the last arm whose condition holds, or else past them all.
#[derive(Clone)]
pub struct Switch {
    pub target: Register,
    /// What fills the bits of the target that are no part of a pc.
    pub junk: Option<Register>,
    /// The guard of a `brx` that is not repeated. The threads that it leaves fall into the first arm.
    pub once: Option<Condition>,
    pub arms: Vec<(Condition, Vec<Statement>)>,
}

pub fn special(d: Register, which: Special) -> Instruction {
    Instruction::new(Opcode::S2r).with(field::D, d).with(field::SPECIAL, which)
}

/// An instruction of the form `d, a, b`.
pub fn operation(opcode: Opcode, d: Register, a: Register, b: Operand) -> Instruction {
    let word = Instruction::new(opcode).with(field::D, d);
    let word = if opcode.spec().slots.contains(&heddle_isa::Slot::A) {
        word.with(field::A, a)
    } else {
        word
    };
    let word = if opcode.spec().swaps() { word.with(field::C, Register::ZERO) } else { word };
    word.with_b(b).expect("the generator's immediates fit")
}

/// An unsigned `isetp`.
pub fn compare(compare: Compare, pd: Predicate, a: Register, b: u32) -> Instruction {
    let word = Instruction::new(Opcode::Isetp).with(field::COMPARE, compare).with(field::PD, pd);
    word.with(field::A, a).with_b(Operand::Immediate(b)).expect("the generator's immediates fit")
}

pub fn guarded(condition: Condition, word: Instruction) -> Instruction {
    word.with(field::GUARD, condition)
}

pub fn holds(predicate: Predicate) -> Condition {
    Condition { predicate, negated: false }
}

pub fn not(condition: Condition) -> Condition {
    Condition { negated: !condition.negated, ..condition }
}
