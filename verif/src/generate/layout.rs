//! Lays a tree of statements out as instructions.

use heddle_isa::field::{self, Compare, Size, Space};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Register, abi};

use super::memory::access;
use super::statement::{
    Function, Loop, Statement, Switch, compare, guarded, holds, not, operation,
};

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

    /// Adds an `adr`, whose target is still to come, and says where it is.
    fn address(&mut self, condition: Condition, d: Register) -> usize {
        self.code.push(guarded(condition, Instruction::new(Opcode::Adr).with(field::D, d)));
        self.code.len() - 1
    }

    /// Sends every thread to its own `target`.
    fn jump(&mut self, target: Register) {
        self.code.push(Instruction::new(Opcode::Brx).with(field::A, target));
        self.branch(Condition::ALWAYS, self.code.len() - 1);
    }

    /// Aims an earlier branch or `adr` at the next instruction.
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
                Statement::Function(each) => self.function(each),
                Statement::Switch(each) => self.switch(each),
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

    fn function(&mut self, function: &'a Function) {
        let (mut calls, mut finished, mut entry) = (Vec::new(), Vec::new(), None);
        if function.before_callers {
            entry = Some(self.body(function));
        }
        for (condition, afterwards) in &function.callers {
            let skip = self.branch(not(*condition), 0);
            self.code.push(function.setup);
            calls.push(self.call(function, 0));
            self.sequence(afterwards);
            if function.exclusive {
                finished.push(self.branch(Condition::ALWAYS, 0));
            }
            self.land(skip);
        }
        let entry = entry.unwrap_or_else(|| self.body(function));
        for call in calls {
            self.code[call] = self.code[call].with(field::TARGET, entry as u32);
        }
        finished.into_iter().for_each(|branch| self.land(branch));
    }

    /// Adds a call, and says where its branch is.
    fn call(&mut self, function: &Function, entry: usize) -> usize {
        let back = self.address(Condition::ALWAYS, function.link);
        let branch = self.branch(Condition::ALWAYS, entry);
        self.land(back);
        branch
    }

    /// Adds the function itself, with a branch past it, and says where it begins.
    fn body(&mut self, function: &'a Function) -> usize {
        let Function { level, stack, link, test, .. } = *function;
        let saved = |opcode| access(opcode, (Some(Space::Local), Size::B32), link, (level, stack));
        let step = |opcode| operation(opcode, level, level, Operand::Immediate(4));
        let past = self.branch(Condition::ALWAYS, 0);
        self.code.push(saved(Opcode::St));
        self.sequence(&function.head);
        self.code.push(compare(Compare::Eq, test, level, 0));
        let deepest = self.branch(holds(test), 0);
        self.code.push(step(Opcode::Isub));
        self.call(function, past + 1);
        self.code.push(step(Opcode::Iadd));
        self.land(deepest);
        self.sequence(&function.tail);
        self.code.push(saved(Opcode::Ld));
        self.jump(link);
        self.land(past);
        past + 1
    }

    fn switch(&mut self, &Switch { target, junk, once, ref arms }: &'a Switch) {
        let mut finished = vec![self.address(Condition::ALWAYS, target)];
        let entries: Vec<_> =
            arms.iter().map(|&(chosen, _)| self.address(chosen, target)).collect();
        self.code.extend(junk.map(|junk| {
            let above = operation(Opcode::Iscadd, target, junk, Operand::Register(target));
            above.with(field::SHIFT, abi::PC_BITS as u32)
        }));
        let brx = Instruction::new(Opcode::Brx).with(field::A, target);
        match once {
            Some(guard) => self.code.push(guarded(guard, brx)),
            None => self.jump(target),
        }
        for (entry, (_, statements)) in entries.into_iter().zip(arms) {
            self.land(entry);
            self.sequence(statements);
            finished.push(self.branch(Condition::ALWAYS, 0));
        }
        finished.into_iter().for_each(|branch| self.land(branch));
    }
}
