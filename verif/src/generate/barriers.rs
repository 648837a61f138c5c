//! Random barriers: for the whole block, for teams of warps, and between producers and consumers.
//!
//! A count is met only if its warps are still there, so only the plan's keepers meet at barriers
//! that have one. No barrier is ever offered more warps than its count, so the order in which they
//! arrive decides nothing.

use std::ops::Range;

use heddle_isa::field::{self, Compare, Special};
use heddle_isa::{ConstantAddress, Instruction, Opcode, Operand, WARP_SIZE, abi};
use rand::Rng;

use super::control::Depth;
use super::memory::Usage;
use super::plan::Generator;
use super::statement::{Statement, compare, guarded, holds, not, operation, special};

const WARP: u32 = WARP_SIZE as u32;
const BARRIERS: u32 = abi::BARRIERS as u32;
/// The bits of an immediate that `barn` ignores.
const IGNORED: u32 = 0x7_f810;

/// A barrier's number, and the warps that it waits for or 0.
#[derive(Clone, Copy)]
struct Barrier {
    number: u32,
    warps: u32,
}

impl Generator {
    /// A barrier for the whole block, whose number is not among the `busy` ones.
    pub fn barrier(&mut self, busy: Range<u32>) -> Statement {
        let free: Vec<u32> = (0..BARRIERS).filter(|number| !busy.contains(number)).collect();
        // The same number again finds out whether the last use left anything behind.
        if !free.contains(&self.last_barrier) || !self.one_in(3) {
            self.last_barrier = self.pick(&free);
        }
        let counted = self.plan.keepers == self.plan.block_warps() && self.one_in(2);
        let warps = if counted { self.plan.keepers } else { 0 };
        self.meet(Barrier { number: self.last_barrier, warps }, true)
    }

    /// Every thread stops at a barrier once, though not all by the same instruction.
    fn meet(&mut self, barrier: Barrier, waits: bool) -> Statement {
        let condition = self.condition();
        match self.random.random_range(0..8) {
            0 => Statement::Code(
                [condition, not(condition)]
                    .into_iter()
                    .flat_map(|condition| {
                        let words = self.stop(barrier, waits).into_iter();
                        words.map(move |word| guarded(condition, word))
                    })
                    .collect(),
            ),
            1 => {
                let [then, otherwise] = [(); 2].map(|()| {
                    vec![Statement::Code([self.arithmetic(), self.stop(barrier, waits)].concat())]
                });
                Statement::If { condition, then, otherwise, out_of_line: self.one_in(4) }
            }
            _ => Statement::Code([self.stop(barrier, waits), self.read_tally()].concat()),
        }
    }

    fn stop(&mut self, Barrier { number, warps }: Barrier, waits: bool) -> Vec<Instruction> {
        if warps == 0 && self.one_in(2) {
            return vec![Instruction::new(Opcode::Bar).with(field::BARRIER, number)];
        }
        let junk = if self.one_in(4) { self.random.random::<u32>() & IGNORED } else { 0 };
        let (value, temporary) = (number + warps * WARP + junk, self.plan.temporary);
        let mut code = Vec::new();
        let operand = match self.random.random_range(0..4) {
            0 => {
                code.push(operation(Opcode::Mov, temporary, temporary, Operand::Immediate(value)));
                Operand::Register(temporary)
            }
            1 => {
                let offset = 4 * self.plan.literals.len() as u16;
                self.plan.literals.push(value);
                Operand::Constant(ConstantAddress { bank: abi::LITERAL_BANK, offset })
            }
            _ => Operand::Immediate(value),
        };
        code.push(self.barn(operand).with(field::ARRIVE, !waits));
        code
    }

    fn barn(&mut self, operand: Operand) -> Instruction {
        let word = Instruction::new(Opcode::Barn).with_b(operand).expect("its operand fits");
        if self.one_in(4) { word } else { word.with(field::PS, self.condition()) }
    }

    fn read_tally(&mut self) -> Vec<Instruction> {
        let wanted = self.has_tally && self.one_in(2);
        Vec::from_iter(wanted.then(|| special(self.destination(), Special::Tally)))
    }

    /// Sets the test predicate in the first `warps` warps.
    fn first_warps(&self, warps: u32) -> Vec<Instruction> {
        let (thread, test) = (self.plan.temporary, self.plan.test);
        vec![special(thread, Special::Thread), compare(Compare::Lt, test, thread, warps * WARP)]
    }

    /// Statements between which the keepers meet in teams, each at a barrier of its own. Gives the
    /// numbers of those too.
    pub fn teamwork(&mut self, budget: u32, depth: Depth) -> (Vec<Statement>, Range<u32>) {
        let size = 1 << self.random.random_range(0..=self.plan.keepers.ilog2());
        let teams = (self.plan.keepers / size).min(BARRIERS - 1);
        let first = self.random.random_range(0..=BARRIERS - teams);
        let (own, test) = (self.plan.temporary, self.plan.test);
        let immediate = |opcode, value| operation(opcode, own, own, Operand::Immediate(value));
        let meetings = self.random.random_range(1..=3);
        let mut statements = Vec::new();
        for _ in 0..meetings {
            statements.extend(self.sequence(budget / meetings, depth));
            let mut code = self.first_warps(teams * size);
            code.push(immediate(Opcode::Shr, (size * WARP).ilog2()));
            code.push(immediate(Opcode::Iadd, first + size * WARP));
            for _ in 0..self.pick(&[1, 1, 2]) {
                code.push(guarded(holds(test), self.barn(Operand::Register(own))));
                code.extend(self.read_tally());
            }
            statements.push(Statement::Code(code));
        }
        (statements, first..first + teams)
    }

    /// Some keepers write the block's memories, and others then read them; neither waits for longer
    /// than it must. Gives the numbers of their barriers too.
    ///
    /// Unless it is the `last` thing that the kernel does, the consumers hand the memories back.
    pub fn relay(&mut self, budget: u32, last: bool) -> (Vec<Statement>, Range<u32>) {
        let warps = self.random.random_range(2..=self.plan.keepers);
        let early = self.random.random_range(1..warps);
        let number = if self.one_in(2) { self.last_barrier } else { self.random.random() };
        let first = (number % BARRIERS).min(BARRIERS - 2);
        let [full, empty] = [first, first + 1].map(|number| Barrier { number, warps });
        let trips = if last { 1 } else { self.random.random_range(1..=3) };
        let (share, depth) = (budget / trips / 2, Depth { loops: 1, statements: 3 });

        let written = [self.plan.shared_span, self.plan.exchange_bytes].map(|all| self.usage(all));
        let mut producer = self.using(written, share, depth);
        producer.push(self.meet(full, false));
        producer.extend(self.using([Usage::Unused; 2], share / 2, depth));
        let mut consumer = vec![self.meet(full, true)];
        consumer.extend(self.using([Usage::Read; 2], share, depth));
        if !last {
            producer.push(self.meet(empty, true));
            consumer.push(self.meet(empty, false));
        }
        let bystander = self.using([Usage::Unused; 2], share, depth);

        let mut roles = [producer, consumer].map(|role| vec![self.repeated(trips, role)]);
        if self.one_in(2) {
            roles.reverse();
        }
        let [one, other] = roles;
        let rest = self.by_warp(warps, other, bystander);
        (self.by_warp(early, one, rest), first..first + 2)
    }

    /// Statements that make this use of shared memory and of the exchange buffer.
    fn using(&mut self, usages: [Usage; 2], budget: u32, depth: Depth) -> Vec<Statement> {
        [self.shared, self.exchange] = usages;
        // What is handed over must be touched just beside the barriers.
        let mut statements = vec![Statement::Code(self.accesses())];
        statements.extend(self.sequence(budget, depth));
        statements.push(Statement::Code(self.accesses()));
        statements
    }

    /// The first `warps` warps do `then`.
    fn by_warp(
        &self,
        warps: u32,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    ) -> Vec<Statement> {
        let condition = holds(self.plan.test);
        let branch = Statement::If { condition, then, otherwise, out_of_line: false };
        vec![Statement::Code(self.first_warps(warps)), branch]
    }

    /// Clears the test predicate in the first thread of each keeper.
    pub fn spare_keepers(&self) -> Vec<Instruction> {
        let (turned, test) = (self.plan.temporary, self.plan.test);
        if self.plan.keepers == 0 {
            return Vec::new();
        }
        // Rotating a thread's number puts its lane above its warp.
        let rotate = operation(Opcode::Shf, turned, turned, Operand::Immediate(WARP.ilog2()));
        vec![
            special(turned, Special::Thread),
            rotate.with(field::C, turned),
            compare(Compare::Ge, test, turned, self.plan.keepers).with(field::PS, holds(test)),
        ]
    }
}
