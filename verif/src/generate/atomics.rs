//! Atomic operations for which the whole grid contends.
//!
//! Each *tally* is only ever changed by one function whose order makes no difference. What a thread
//! finds there does depend on the order, so only lockstep sees that.

use heddle_isa::field::{self, Atomic, Size, Space};
use heddle_isa::{Instruction, Opcode, Operand, Register};
use rand::Rng;

use super::memory::{AND, access, logic};
use super::plan::{Buffer, Generator};
use super::statement::{guarded, operation};

/// The tallies end [`Buffer::Output`]. They are several lines, so as to lie in several slices.
pub const TALLY_BYTES: u32 = 512;
const COMMUTATIVE: [Atomic; 8] = [
    Atomic::Add,
    Atomic::Min,
    Atomic::Max,
    Atomic::SignedMin,
    Atomic::SignedMax,
    Atomic::And,
    Atomic::Or,
    Atomic::Xor,
];

/// An `atom` that gives its old value to `d`.
pub fn atom(
    (function, wide): (Atomic, bool),
    space: Space,
    [d, c]: [Register; 2],
    (base, offset): (Register, i32),
) -> Instruction {
    let word = Instruction::new(Opcode::Atom).with(field::ATOMIC, function).with(field::WIDE, wide);
    let word =
        word.with(field::SPACE, space).with(field::D, d).with(field::C, c).with(field::A, base);
    word.with_offset(offset).expect("every memory is within an offset's reach")
}

impl Generator {
    /// One on a value that only its thread uses, and so of any function.
    pub fn private_atomic(
        &mut self,
        space: Space,
        wide: bool,
        place: (Register, i32),
    ) -> Instruction {
        let mut function = self.pick(Atomic::ALL);
        if wide && function == Atomic::FloatAdd && !self.plan.has_doubles {
            function = Atomic::CompareAndSwap;
        }
        let sizes = [Size::B32, Size::B64, Size::B128];
        let d = self.vector(sizes[usize::from(wide)], Opcode::Ld);
        let c = self.vector(
            sizes[usize::from(wide) + usize::from(function == Atomic::CompareAndSwap)],
            Opcode::St,
        );
        atom((function, wide), space, [d, c], place).with(field::VOLATILE, self.one_in(6))
    }

    /// Changes a tally, and perhaps fences and reads it.
    pub fn tally(&mut self) -> Vec<Instruction> {
        let (address, line) = (self.plan.temporary, self.data_register());
        let (cell, wide) = (self.random.random_range(0..COMMUTATIVE.len()), self.one_in(3));
        let first = self.plan.buffer_bytes(Buffer::Output) - TALLY_BYTES;
        let place = (address, (8 * cell + 64 * usize::from(wide)) as i32);
        let c = self.vector(if wide { Size::B64 } else { Size::B32 }, Opcode::St);
        let gives = !wide && self.one_in(2);
        let d = if gives { address } else { Register::ZERO };
        let space = self.pick(&[Space::Global, Space::Generic]);
        let mut code = vec![
            logic(AND, address, line, self.pick(&[0, TALLY_BYTES - 128])),
            operation(Opcode::Iadd, address, address, Buffer::Output.address()),
            operation(Opcode::Iadd, address, address, Operand::Immediate(first)),
            guarded(self.guard(), atom((COMMUTATIVE[cell], wide), space, [d, c], place)),
        ];
        if self.one_in(2) {
            code.push(guarded(self.guard(), Instruction::new(Opcode::Fence)));
        }
        if !gives {
            let load = access(Opcode::Ld, (Some(space), Size::B32), address, place);
            code.push(load.with(field::VOLATILE, self.one_in(2)));
        }
        code
    }
}
