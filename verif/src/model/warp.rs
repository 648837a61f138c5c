//! A warp's registers, predicates and threads, and the instructions that touch nothing else.

use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Special};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Predicate, Register, WARP_SIZE};
use heddle_runtime::{Fault, Launch};

use super::threads::Threads;
use super::{Barrier, Decoded, Lanes, lanes};
use crate::evaluate::{Inputs, evaluate_lanes};

pub struct Warp {
    pub block: [u32; 3],
    /// Its place in its block.
    pub index: u32,
    pub threads: Threads,
    /// `rz` and `pt` have rows too, which are never written.
    registers: Box<[Lanes; Register::COUNT + 1]>,
    predicates: [u32; Predicate::COUNT + 1],
}

impl Warp {
    pub fn new(launch: &Launch, block: [u32; 3], index: u32) -> Self {
        let threads = launch.block_threads - index * WARP_SIZE as u32;
        let mut predicates = [0; Predicate::COUNT + 1];
        predicates[usize::from(Predicate::TRUE.0)] = u32::MAX;
        Self {
            block,
            index,
            threads: Threads::new(!u32::MAX.unbounded_shl(threads)),
            registers: Box::new([[0; WARP_SIZE]; Register::COUNT + 1]),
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
        &self.registers[usize::from(register.0)]
    }

    /// The threads, active or not, in which a condition holds.
    #[inline]
    pub fn condition(&self, condition: Condition) -> u32 {
        let value = self.predicates[usize::from(condition.predicate.0)];
        if condition.negated { !value } else { value }
    }

    #[inline]
    pub fn write(&mut self, register: Register, mask: u32, values: &Lanes) {
        let row = &mut self.registers[usize::from(register.0)];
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

    /// What an instruction would write to `d` and `pd`, given the values of its constant operand
    /// and of the clock.
    #[inline]
    pub fn compute(
        &self,
        decoded: &Decoded,
        wanted: u32,
        constant: u32,
        clock: u32,
    ) -> (Lanes, u32) {
        if decoded.word.opcode() == Some(Opcode::S2r) {
            return (self.special(decoded.word.get(field::SPECIAL), clock), 0);
        }
        let (a, c) = (self.register(decoded.a), self.register(decoded.c));
        let sources = match decoded.b {
            Operand::Register(b) => [a, self.register(b), c],
            Operand::Immediate(value) => [a, &[value; WARP_SIZE], c],
            Operand::Constant(_) => [a, &[constant; WARP_SIZE], c],
            Operand::SwappedConstant(_) => [a, c, &[constant; WARP_SIZE]],
        };
        let (ps, pq) = (self.condition(decoded.ps), self.condition(decoded.pq));
        evaluate_lanes(decoded.word, &Inputs { sources, ps, pq, wanted })
    }

    fn special(&self, special: Special, clock: u32) -> Lanes {
        match special {
            Special::Thread => std::array::from_fn(|lane| self.thread(lane)),
            Special::Lane => std::array::from_fn(|lane| lane as u32),
            Special::BlockX => [self.block[0]; WARP_SIZE],
            Special::BlockY => [self.block[1]; WARP_SIZE],
            Special::BlockZ => [self.block[2]; WARP_SIZE],
            Special::Clock => [clock; WARP_SIZE],
            Special::ClockHigh | Special::Live | Special::Tally | Special::Sm => [0; WARP_SIZE],
        }
    }

    /// Carries out `bra`, `exit`, `yield` or `bar`. The threads move even if that is a fault.
    pub fn control(
        &mut self,
        word: Instruction,
        executed: u32,
        barrier: &mut Barrier,
    ) -> Result<(), Fault> {
        match word.opcode() {
            _ if executed == 0 => self.threads.advance(),
            Some(Opcode::Bra) => self.threads.branch(executed, word.get(field::TARGET)),
            Some(Opcode::Exit) => self.threads.exit(executed),
            Some(Opcode::Yield) => self.threads.stand_aside(executed),
            _ => {
                let parked = barrier
                    .park(word.get(field::BARRIER))
                    .map_err(|kind| self.fault(kind, executed.trailing_zeros() as usize, 0));
                self.threads.park(executed);
                return parked;
            }
        }
        Ok(())
    }
}
