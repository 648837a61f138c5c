//! A kernel as a tree of statements, and its layout as instructions.
//!
//! Statements pass each other only data, never an address or a count. So a kernel ends, and makes
//! only legal accesses, whichever of them a thread runs.

use heddle_isa::field::{self, Compare};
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

/// The statements, an `exit`, and then whatever lies out of line.
pub fn lay_out(statements: &[Statement]) -> Vec<Instruction> {
    let mut layout = Layout::default();
    layout.sequence(statements);
    layout.code.push(Instruction::new(Opcode::Exit));
    while let Some(Detour { from, statements, back }) = layout.detours.pop() {
        layout.land(from);
        layout.sequence(statements);
        layout.branch(Condition::ALWAYS, back);
    }
    layout.code
}

/// Statements that await a place after the kernel's end.
struct Detour<'a> {
    from: usize,
    statements: &'a [Statement],
    back: usize,
}

#[derive(Default)]
struct Layout<'a> {
    code: Vec<Instruction>,
    detours: Vec<Detour<'a>>,
}

impl<'a> Layout<'a> {
    /// Adds a branch, and says where it is.
    fn branch(&mut self, condition: Condition, target: usize) -> usize {
        let word = Instruction::new(Opcode::Bra).with(field::TARGET, target as u32);
        self.code.push(guarded(condition, word));
        self.code.len() - 1
    }

    /// Aims an earlier branch at the next instruction.
    fn land(&mut self, branch: usize) {
        self.code[branch] = self.code[branch].with(field::TARGET, self.code.len() as u32);
    }

    fn sequence(&mut self, statements: &'a [Statement]) {
        for statement in statements {
            match statement {
                Statement::Code(code) => self.code.extend(code),
                Statement::If { condition, then, otherwise, out_of_line } => {
                    let from = self.branch(not(*condition), 0);
                    self.sequence(then);
                    if *out_of_line {
                        let back = self.code.len();
                        self.detours.push(Detour { from, statements: otherwise, back });
                    } else if otherwise.is_empty() {
                        self.land(from);
                    } else {
                        let past = self.branch(Condition::ALWAYS, 0);
                        self.land(from);
                        self.sequence(otherwise);
                        self.land(past);
                    }
                }
                Statement::Loop(each) => self.repetition(each),
            }
        }
    }

    fn repetition(
        &mut self,
        Loop { setup, counter, test, side_entry, side_exit, head, tail }: &'a Loop,
    ) {
        self.code.extend(setup);
        let entry = side_entry.map(|condition| self.branch(condition, 0));
        let top = self.code.len();
        self.sequence(head);
        let exit = side_exit.map(|condition| self.branch(condition, 0));
        entry.into_iter().for_each(|branch| self.land(branch));
        self.sequence(tail);
        self.code.push(operation(Opcode::Isub, *counter, *counter, Operand::Immediate(1)));
        self.code.push(compare(Compare::Ne, *test, *counter, 0));
        self.branch(holds(*test), top);
        exit.into_iter().for_each(|branch| self.land(branch));
    }
}
