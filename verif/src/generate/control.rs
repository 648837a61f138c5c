//! The shape of a random kernel: its prologue, its phases between barriers, and their branches and
//! loops.
//!
//! A budget is roughly the instructions that a warp may spend on some statements, loops included.

use heddle_isa::field::{self, Compare, Size, Space, Special};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Predicate, Register};
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use super::memory::{AND, access, logic};
use super::plan::{Buffer, Generator};
use super::statement::{Loop, Statement, compare, guarded, holds, operation, special};

const MAX_NESTING: usize = 5;

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    /// The loops and functions round it, each of which holds a counter.
    pub loops: usize,
    pub statements: usize,
}

/// `d = a * factor + c`.
fn scale(d: Register, a: Register, factor: u32, c: Register) -> Instruction {
    operation(Opcode::Imad, d, a, Operand::Immediate(factor)).with(field::C, c)
}

impl Generator {
    pub fn kernel(&mut self) -> Vec<Statement> {
        // The first warps reach this barrier before the last have started.
        let opening = self.one_in(4).then(|| Statement::Code(vec![Instruction::new(Opcode::Bar)]));
        let mut statements = Vec::from_iter(opening);
        statements.extend(self.prologue());
        self.has_tally = true;
        let instructions = match self.plan.scattered {
            true => self.pick(&[100, 200, 400, 800]),
            false => self.pick(&[800, 1500, 2400, 4500]),
        };
        let instructions = if self.one_in(100) { 8 * instructions } else { instructions };
        let warps = self.plan.blocks() * self.plan.block_warps();
        let budget = (instructions / warps).clamp(12, 3000);
        let phases = self.pick(&[1, 2, 3, 6]);
        let (share, relays) = (budget / phases, self.plan.keepers >= 2);
        for _ in 0..phases {
            if relays && self.one_in(3) {
                let (relay, busy) = self.relay(share, false);
                statements.extend(relay);
                statements.push(self.barrier(busy));
            } else if self.one_in(5) {
                let (trips, depth) =
                    (self.random.random_range(2..=4), Depth { loops: 1, statements: 1 });
                let body = [(); 2].map(|()| self.phase(share / trips, depth)).concat();
                statements.push(self.repeated(trips, body));
            } else {
                statements.extend(self.phase(share, Depth::default()));
            }
        }
        // These producers may exit before their consumers have come.
        if relays && self.one_in(3) {
            statements.extend(self.relay(share / 2, true).0);
        }
        statements.push(self.epilogue());
        statements
    }

    /// Defines every register, predicate and byte that the kernel may read.
    fn prologue(&mut self) -> Vec<Statement> {
        let plan = &self.plan;
        let (thread, block, address, quad) =
            (plan.thread, plan.block_number, plan.temporary, plan.quad);
        let mut code = vec![
            special(block, Special::BlockZ),
            special(address, Special::BlockY),
            scale(block, block, plan.grid[1], address),
            special(address, Special::BlockX),
            scale(block, block, plan.grid[0], address),
            special(thread, Special::Thread),
            scale(thread, block, plan.block_threads(), thread),
        ];
        let half = plan.input_bytes / 2;
        code.push(scale(address, thread, 4, Register::ZERO));
        code.push(logic(AND, address, address, half - 1));
        code.push(operation(Opcode::Iadd, address, address, Buffer::Input.address()));
        for &register in &plan.data {
            let place = (address, 4 * self.random.random_range(0..half as i32 / 4));
            code.push(access(Opcode::Ld, (Some(Space::Global), Size::B32), register, place));
        }
        for offset in (0..plan.local_bytes as i32).step_by(16) {
            let place = (Register::ZERO, offset);
            code.push(access(Opcode::St, (Some(Space::Local), Size::B128), quad, place));
        }

        let (span, stride) = (plan.shared_span, 16 * plan.block_threads());
        code.extend([
            special(address, Special::Thread),
            scale(address, address, 16, Register::ZERO),
        ]);
        for start in (0..span).step_by(stride as usize) {
            let place = (address, (plan.shared_bytes - span + start) as i32);
            let store = access(Opcode::St, (Some(Space::Shared), Size::B128), quad, place);
            if start + stride > span {
                code.push(compare(Compare::Lt, plan.test, address, span - start));
                code.push(guarded(holds(plan.test), store));
            } else {
                code.push(store);
            }
        }
        for predicate in self.plan.predicates.clone() {
            code.extend(self.test(predicate));
        }
        vec![Statement::Code(code), self.barrier(0..0)]
    }

    fn epilogue(&self) -> Statement {
        let (plan, address) = (&self.plan, self.plan.temporary);
        let own = operation(Opcode::Iscadd, address, plan.thread, Buffer::Output.address());
        let stores = plan.data.iter().zip(0..).map(|(&register, row)| {
            let place = (address, row * 4 * plan.grid_threads() as i32);
            access(Opcode::St, (Some(Space::Global), Size::B32), register, place)
        });
        Statement::Code([own.with(field::SHIFT, 2)].into_iter().chain(stores).collect())
    }

    /// Sets a predicate: for scattered lanes, a few lanes, whole warps or whole blocks.
    fn test(&mut self, predicate: Predicate) -> Vec<Instruction> {
        let (value, threads) = (self.plan.temporary, self.plan.block_threads());
        let bit = 1 << self.random.random_range(0..8);
        let (read, bound) = match self.random.random_range(0..8) {
            0 => (special(value, Special::Lane), self.random.random_range(0..32)),
            1 => (special(value, Special::Thread), self.random.random_range(0..threads)),
            2 => (special(value, Special::Thread), self.random.random_range(0..threads) & !31),
            3 => (logic(AND, value, self.plan.block_number, 1), 1),
            4 => (logic(AND, value, self.plan.thread, bit), bit),
            _ => (logic(AND, value, self.data_register(), bit), bit),
        };
        let comparison = self.pick(&[Compare::Lt, Compare::Lt, Compare::Ge, Compare::Eq]);
        vec![read, compare(comparison, predicate, value, bound)]
    }

    /// Statements in which each byte has one use, then the barrier that ends that.
    fn phase(&mut self, budget: u32, depth: Depth) -> Vec<Statement> {
        self.shared = self.usage(self.plan.shared_span);
        self.exchange = self.usage(self.plan.exchange_bytes);
        let collision = self.one_in(6).then(|| Statement::Code(self.collision()));
        let (work, busy) = match self.plan.keepers > 0 && self.one_in(3) {
            true => self.teamwork(budget, depth),
            false => (self.sequence(budget, depth), 0..0),
        };
        let mut statements: Vec<_> = collision.into_iter().chain(work).collect();
        statements.push(self.barrier(busy));
        // The next barrier follows at once, while some warps have yet to leave this one.
        if self.one_in(6) {
            statements.push(self.barrier(0..0));
        }
        statements
    }

    /// A loop that every thread takes equally often, as one round barriers must be.
    pub fn repeated(&self, trips: u32, body: Vec<Statement>) -> Statement {
        let counter = self.plan.counters[0];
        Statement::Loop(Loop {
            setup: vec![operation(Opcode::Mov, counter, counter, Operand::Immediate(trips))],
            counter,
            test: self.plan.test,
            side_entry: None,
            side_exit: None,
            head: body,
            tail: Vec::new(),
        })
    }

    pub fn sequence(&mut self, mut budget: u32, depth: Depth) -> Vec<Statement> {
        let kinds = WeightedIndex::new(self.weights).expect("arithmetic always has a weight");
        let inner = Depth { statements: depth.statements + 1, ..depth };
        let has_counter = depth.loops < self.plan.counters.len();
        let mut statements = Vec::new();
        while budget > 0 {
            let nests = depth.statements < MAX_NESTING && budget > 3;
            let share = self.random.random_range(1..=budget);
            let statement = match kinds.sample(&mut self.random) {
                _ if self.one_in(10) => Statement::Code(self.interruption()),
                1 => Statement::Code(self.accesses()),
                2 if nests => self.branch(share, inner),
                3 if nests && has_counter => self.repetition(share, inner),
                4 if nests && has_counter => self.function(share, inner),
                5 if nests => self.switch(share, inner),
                _ => Statement::Code(self.arithmetic()),
            };
            let cost =
                if let Statement::Code(code) = &statement { code.len() as u32 } else { share };
            budget = budget.saturating_sub(cost);
            statements.push(statement);
        }
        statements
    }

    /// A fresh predicate, a yield, an early exit, or a fault that no thread takes.
    fn interruption(&mut self) -> Vec<Instruction> {
        let test = self.plan.test;
        match self.random.random_range(0..16) {
            0..3 => vec![guarded(self.guard(), Instruction::new(Opcode::Yield))],
            3 => vec![guarded(self.condition(), Instruction::new(Opcode::Yield))],
            4 => {
                let exit = guarded(holds(test), Instruction::new(Opcode::Exit));
                let live = self.one_in(2).then(|| special(self.destination(), Special::Live));
                [self.test(test), self.spare_keepers(), vec![exit], Vec::from_iter(live)].concat()
            }
            5 => vec![
                compare(Compare::Ge, test, self.plan.thread, self.plan.grid_threads()),
                guarded(
                    holds(test),
                    Instruction::new(self.pick(&[Opcode::Trap, Opcode::Overflow])),
                ),
            ],
            _ => {
                let predicate = self.data_predicate();
                self.test(predicate)
            }
        }
    }

    fn branch(&mut self, budget: u32, depth: Depth) -> Statement {
        let first = if self.one_in(3) { budget } else { self.random.random_range(0..=budget) };
        Statement::If {
            condition: self.condition(),
            then: self.sequence(first, depth),
            otherwise: self.sequence(budget - first, depth),
            out_of_line: self.one_in(10),
        }
    }

    fn repetition(&mut self, budget: u32, depth: Depth) -> Statement {
        let (counter, trips) = (self.plan.counters[depth.loops], self.pick(&[2, 4, 4, 8]));
        let immediate =
            |opcode, value| operation(opcode, counter, counter, Operand::Immediate(value));
        let varying = [logic(AND, counter, counter, trips - 1), immediate(Opcode::Iadd, 1)];
        let setup = match self.random.random_range(0..4) {
            0 => vec![immediate(Opcode::Mov, trips - 1)],
            // A count for each warp staggers their arrival at the next barrier.
            1 => [[special(counter, Special::Thread), immediate(Opcode::Shr, 5)], varying].concat(),
            _ => vec![logic(AND, counter, self.source(None), trips - 1), varying[1]],
        };
        let body = (2 * budget / trips).max(1);
        let first = self.random.random_range(0..=body);
        let depth = Depth { loops: depth.loops + 1, ..depth };
        let mut sometimes = || -> Option<Condition> { self.one_in(4).then(|| self.condition()) };
        Statement::Loop(Loop {
            setup,
            counter,
            side_entry: sometimes(),
            side_exit: sometimes(),
            test: self.plan.test,
            head: self.sequence(first, depth),
            tail: self.sequence(body - first, depth),
        })
    }
}
