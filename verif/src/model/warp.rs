//! A warp's registers, predicates and threads, and the instructions that touch nothing else.

use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Special};
use heddle_isa::{
    Condition, Immediate, Opcode, Operand, Predicate, Register, Slot, WARP_SIZE, abi,
};
use heddle_runtime::{Fault, Launch};

use super::threads::Threads;
use super::{Arrival, Decoded, Lanes, across, lanes, vector};
use crate::evaluate::{Inputs, evaluate_double, evaluate_lanes, evaluate_product};

pub struct Warp {
    pub block: [u32; 3],
    /// Its place in its block.
    pub index: u32,
    pub sm: u32,
    pub block_slot: u32,
    pub threads: Threads,
    /// Where its parked threads are, until the rest stop too and the warp arrives.
    pub arrival: Option<Arrival>,
    /// That of the last barrier that it waited at.
    pub tally: u32,
    /// `rz` and `pt` have rows too, which are never written. That of `rz` is the first.
    registers: Vec<Lanes>,
    predicates: [u32; Predicate::COUNT + 1],
}

fn row(register: Register) -> usize {
    register.0.wrapping_sub(Register::ZERO.0).into()
}

impl Warp {
    pub fn new(launch: &Launch, block: [u32; 3], index: u32) -> Self {
        let threads = launch.block_threads - index * WARP_SIZE as u32;
        let mut predicates = [0; Predicate::COUNT + 1];
        predicates[usize::from(Predicate::TRUE.0)] = u32::MAX;
        Self {
            block,
            index,
            sm: 0,
            block_slot: 0,
            threads: Threads::new(!u32::MAX.unbounded_shl(threads)),
            arrival: None,
            tally: 0,
            registers: vec![[0; WARP_SIZE]; 1 + launch.registers as usize],
            predicates,
        }
    }

    /// A lane's number in the block.
    pub fn thread(&self, lane: usize) -> u32 {
        self.index * WARP_SIZE as u32 + lane as u32
    }

    /// A fault of one thread at the warp's present instruction.
    pub fn fault(&self, kind: FaultKind, lane: usize, address: u32) -> Fault {
        Fault { kind, block: self.block, thread: self.thread(lane), pc: self.threads.pc(), address }
    }

    #[inline]
    pub fn register(&self, register: Register) -> &Lanes {
        self.registers.get(row(register)).unwrap_or(&[0; WARP_SIZE])
    }

    /// The threads, active or not, in which a condition holds.
    #[inline]
    pub fn condition(&self, condition: Condition) -> u32 {
        let value = self.predicates[usize::from(condition.predicate.0)];
        if condition.negated { !value } else { value }
    }

    #[inline]
    pub fn write(&mut self, register: Register, mask: u32, values: &Lanes) {
        let row = &mut self.registers[row(register)];
        match mask {
            _ if register == Register::ZERO => {}
            u32::MAX => *row = *values,
            _ => lanes(mask).for_each(|lane| row[lane] = values[lane]),
        }
    }

    #[inline]
    pub fn write_predicate(&mut self, predicate: Predicate, mask: u32, value: u32) {
        if predicate != Predicate::TRUE {
            let held = &mut self.predicates[usize::from(predicate.0)];
            *held = *held & !mask | value & mask;
        }
    }

    /// One thread's `b`, given the value of the constant operand.
    pub fn b(&self, decoded: &Decoded, lane: usize, constant: u32) -> u32 {
        match decoded.b {
            Operand::Register(b) => self.register(b)[lane],
            Operand::Immediate(value) => value,
            Operand::Constant(_) => constant,
            Operand::SwappedConstant(_) => self.register(decoded.c)[lane],
        }
    }

    /// Likewise its `c`.
    pub fn c(&self, decoded: &Decoded, lane: usize, constant: u32) -> u32 {
        match decoded.b {
            Operand::SwappedConstant(_) => constant,
            _ => self.register(decoded.c)[lane],
        }
    }

    /// The registers of one thread's `c`, and then zeros.
    pub fn operands(&self, decoded: &Decoded, lane: usize) -> [u32; 4] {
        let count = decoded.word.registers_in(Slot::C);
        std::array::from_fn(
            |n| if n < count { self.register(vector(decoded.c, n))[lane] } else { 0 },
        )
    }

    /// What an instruction would write to `d` and `pd` in the threads that execute it, given the
    /// values of its constant operand and of the clock.
    #[inline]
    pub fn compute(
        &self,
        decoded: &Decoded,
        executed: u32,
        constant: u32,
        clock: u64,
    ) -> (Lanes, u32) {
        let (a, c) = (self.register(decoded.a), self.register(decoded.c));
        let sources = match decoded.b {
            Operand::Register(b) => [a, self.register(b), c],
            Operand::Immediate(value) => [a, &[value; WARP_SIZE], c],
            Operand::Constant(_) => [a, &[constant; WARP_SIZE], c],
            Operand::SwappedConstant(_) => [a, c, &[constant; WARP_SIZE]],
        };
        let (word, ps, pq) = (decoded.word, self.condition(decoded.ps), self.condition(decoded.pq));
        match word.opcode() {
            Some(Opcode::S2r) => (self.special(word.get(field::SPECIAL), clock), 0),
            Some(Opcode::Adr) => ([word.get(field::TARGET); WARP_SIZE], 0),
            Some(Opcode::Shfl) => across::shuffle(word.get(field::SHUFFLE), sources, executed),
            Some(Opcode::Vote) => across::vote(word.get(field::VOTE), ps, executed),
            _ => evaluate_lanes(word, &Inputs { sources, ps, pq, wanted: executed }),
        }
    }

    /// The same for an FP64 instruction, with the lower and upper words of `d`.
    pub fn compute_double(
        &self,
        decoded: &Decoded,
        executed: u32,
        constant: u32,
    ) -> ([Lanes; 2], u32) {
        let (word, ps) = (decoded.word, self.condition(decoded.ps));
        let words = word.registers_in(Slot::A);
        let (mut results, mut predicate) = ([[0; WARP_SIZE]; 2], 0);
        for lane in lanes(executed) {
            let read = |first: Register| {
                let half =
                    |word| u64::from(self.register(vector(first, word))[lane]) << (32 * word);
                (0..words).map(half).sum()
            };
            let upper = |word: u32| u64::from(word) << 32;
            let (a, c) = (read(decoded.a), read(decoded.c));
            let sources = match decoded.b {
                Operand::Register(b) => [a, read(b), c],
                Operand::Immediate(value) => [a, upper(value), c],
                Operand::Constant(_) => [a, upper(constant), c],
                Operand::SwappedConstant(_) => [a, c, upper(constant)],
            };
            let (result, holds) = evaluate_double(word, sources, ps >> lane & 1 != 0);
            (results[0][lane], results[1][lane]) = (result as u32, (result >> 32) as u32);
            predicate |= u32::from(holds) << lane;
        }
        (results, predicate)
    }

    /// The same for `mma`, with each of its registers.
    pub fn multiply(&self, decoded: &Decoded, executed: u32) -> [Lanes; 4] {
        let (word, b) = (decoded.word, decoded.word.get(field::B_REGISTER));
        let matrix = |(first, slot)| {
            std::array::from_fn(|n| {
                let given =
                    if n < word.registers_in(slot) { vector(first, n) } else { Register::ZERO };
                let values = self.register(given);
                std::array::from_fn(|lane| values[lane] * (executed >> lane & 1))
            })
        };
        let operands =
            [(decoded.a, Slot::A), (b, Slot::B(Immediate::Integer)), (decoded.c, Slot::C)];
        evaluate_product(word, &operands.map(matrix))
    }

    fn special(&self, special: Special, clock: u64) -> Lanes {
        let uniform = match special {
            Special::Thread => return std::array::from_fn(|lane| self.thread(lane)),
            Special::Lane => return std::array::from_fn(|lane| lane as u32),
            Special::BlockX => self.block[0],
            Special::BlockY => self.block[1],
            Special::BlockZ => self.block[2],
            Special::Clock => clock as u32,
            Special::ClockHigh => (clock >> u32::BITS) as u32,
            Special::Live => self.threads.live(),
            Special::Tally => self.tally,
            Special::Sm => self.sm,
            Special::BlockSlot => self.block_slot,
        };
        [uniform; WARP_SIZE]
    }

    /// Carries out a control instruction, given the value of its constant operand, and gives the
    /// threads that branch. The threads move even if it is a fault.
    pub fn control(
        &mut self,
        decoded: &Decoded,
        executed: u32,
        constant: u32,
    ) -> Result<u32, Fault> {
        let (word, first) = (decoded.word, executed.trailing_zeros() as usize);
        match word.opcode() {
            _ if executed == 0 => self.threads.advance(),
            Some(Opcode::Bra) => {
                self.threads.branch(executed, word.get(field::TARGET));
                return Ok(executed);
            }
            Some(Opcode::Brx) => {
                let targets = self.register(decoded.a).map(|a| a % (1 << abi::PC_BITS));
                let alike = lanes(executed).filter(|&lane| targets[lane] == targets[first]);
                let taken = alike.fold(0, |all, lane| all | 1 << lane);
                self.threads.branch(taken, targets[first]);
                return Ok(taken);
            }
            Some(Opcode::Exit) => self.threads.exit(executed),
            Some(Opcode::Yield) => self.threads.stand_aside(executed),
            Some(Opcode::Bar) => self.park(executed, word.get(field::BARRIER), true, 0)?,
            _ => {
                let (operand, waits) = (self.b(decoded, first, constant), !word.get(field::ARRIVE));
                self.park(executed, operand, waits, executed & self.condition(decoded.ps))?;
            }
        }
        Ok(0)
    }

    fn park(&mut self, threads: u32, operand: u32, waits: bool, voters: u32) -> Result<(), Fault> {
        let (number, count) = Arrival::barrier(operand);
        let deadlock = self.fault(FaultKind::BarrierDeadlock, threads.trailing_zeros() as usize, 0);
        let votes = voters.count_ones() + self.arrival.map_or(0, |earlier| earlier.votes);
        let earlier = self.arrival.replace(Arrival { number, count, waits, votes, deadlock });
        self.threads.park(threads);
        if earlier.is_none_or(|earlier| earlier.number == number) { Ok(()) } else { Err(deadlock) }
    }
}
