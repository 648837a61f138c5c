//! Random FP64 operands: pairs of registers, and the corner values that data seldom has.

use heddle_isa::field;
use heddle_isa::{Instruction, Opcode, Operand, Register, Unit};
use rand::Rng;
use rand::seq::SliceRandom;

use super::arithmetic::opcodes_of;
use super::memory::logic;
use super::plan::Generator;
use super::statement::operation;
use super::values;

/// `lop3`'s table for `a & b ^ c`.
const FLIP: u32 = 0x6a;

impl Generator {
    /// The first of two data registers: often the latest result's pair, or one in `bank`.
    pub fn pair(&mut self, bank: Option<usize>) -> Register {
        let mut pairs = self.plan.vectors(2);
        let latest = Register(self.latest.0 & !1);
        match self.random.random_range(0..24) {
            0 => return Register::ZERO,
            1..8 if pairs.contains(&latest) => return latest,
            _ if pairs.iter().any(|pair| Some(pair.bank()) == bank) => {
                pairs.retain(|pair| Some(pair.bank()) == bank);
            }
            _ => {}
        }
        self.pick(&pairs)
    }

    /// Leaves either half as the register that the next instruction is likely to read.
    pub fn pair_destination(&mut self) -> Register {
        let pair = self.pair(None);
        if pair != Register::ZERO {
            self.latest = Register(pair.0 + self.random.random_range(0..2));
        }
        pair
    }

    /// Sets pairs to values that are hard together, a little different in each thread, and uses them.
    pub fn double_corner(&mut self) -> Vec<Instruction> {
        let mut pairs = self.plan.vectors(2);
        pairs.shuffle(&mut self.random);
        let [a, b, c] = [0, 1, 2].map(|source| pairs[source % pairs.len()]);
        let [first, second, distant, near] = values::doubles(&mut self.random);
        let mut code = Vec::new();
        for (pair, value) in [(c, self.pick(&[distant, near])), (b, second), (a, first)] {
            code.extend([(0, value), (1, value >> 32)].map(|(half, word)| {
                let set = Instruction::new(Opcode::Movi).with(field::D, Register(pair.0 + half));
                set.with(field::WORD, word as u32)
            }));
        }
        let varied = self.pick(&[a, b, c]);
        code.push(logic(FLIP, varied, self.plan.thread, 31).with(field::C, varied));
        for _ in 0..self.pick(&[1, 2, 3]) {
            let opcode = self.pick(&opcodes_of(Unit::Double));
            let opcode = self.pick(&[opcode, opcode, Opcode::Dfma]);
            let word = self.instruction(opcode).with(field::A, a);
            let word = if opcode.spec().swaps() { word.with(field::C, c) } else { word };
            let has_b = opcode.spec().immediate().is_some();
            code.push(word.with_b(Operand::Register(b)).filter(|_| has_b).unwrap_or(word));
        }
        code
    }

    /// The rounding error of a product.
    pub fn double_cancellation(&mut self) -> Vec<Instruction> {
        let [a, b, product] = [(); 3].map(|()| self.pair(None));
        let error = operation(Opcode::Dfma, self.pair_destination(), a, Operand::Register(b));
        let error = error.with(field::C, product).with(field::NEGATE[2], true);
        vec![operation(Opcode::Dmul, product, a, Operand::Register(b)), self.with_modifiers(error)]
    }
}
