//! Random operands for `mma`.

use heddle_isa::{Immediate, Instruction, Opcode, Operand, Register, Slot, field};

use super::memory::{AND, logic};
use super::plan::Generator;

/// Clears a bit of the exponent of every FP16, BF16 and TF32 number in a word, so that none is infinite or NaN.
const FINITE: u32 = 0xbfff_bfff;

impl Generator {
    fn matrix(&mut self, word: Instruction, slot: Slot) -> Register {
        let vectors = self.plan.vectors(word.registers_in(slot) as u8);
        if self.one_in(16) { Register::ZERO } else { self.pick(&vectors) }
    }

    /// The instruction, with registers for as many words as its modifiers ask.
    pub fn with_matrices(&mut self, word: Instruction) -> Instruction {
        let [d, a, b, c] = [Slot::D, Slot::A, Slot::B(Immediate::Integer), Slot::C]
            .map(|it| self.matrix(word, it));
        if d != Register::ZERO {
            self.latest = Register(d.0 + self.pick(&[0, 1]));
        }
        let word = word.with(field::D, d).with(field::A, a).with(field::C, c);
        word.with_b(Operand::Register(b)).expect("a register fits")
    }

    /// A few products in a row, of numbers that are all finite. With any others, nearly every sum is NaN.
    pub fn tamed_products(&mut self) -> Vec<Instruction> {
        let products =
            Vec::from_iter((0..self.pick(&[1, 1, 4])).map(|_| self.instruction(Opcode::Mma)));
        let mask = self.plan.temporary;
        let mut code =
            vec![Instruction::new(Opcode::Movi).with(field::D, mask).with(field::WORD, FINITE)];
        let tame =
            |it| logic(AND, it, it, 0).with_b(Operand::Register(mask)).expect("a register fits");
        code.extend(products[0].registers_read().map(tame).chain(products));
        code
    }
}
