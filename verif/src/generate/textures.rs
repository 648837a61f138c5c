//! Samples of random textures, which lie in the input buffer.

use heddle_isa::field::{self, Channels, Coordinates, Size};
use heddle_isa::texture::{ALIGNMENT, Addressing, Sampler, Texture};
use heddle_isa::{Instruction, Opcode, Operand, Register};
use rand::Rng;

use super::memory::{AND, logic};
use super::plan::{Buffer, Generator};
use super::statement::{guarded, operation};

/// The least input that holds a line after any alignment.
pub const LEAST_INPUT_BYTES: u32 = 2 * ALIGNMENT;

fn constant(d: Register, word: u32) -> Instruction {
    Instruction::new(Opcode::Movi).with(field::D, d).with(field::WORD, word)
}

impl Generator {
    fn texture(&mut self, one_row: bool) -> Texture {
        let sampler = Sampler {
            linear: !self.one_in(3),
            normalized: self.one_in(2),
            as_float: !self.one_in(4),
            addressing: [(); 2].map(|()| self.pick(&Addressing::ALL)),
        };
        let longest = self.pick(&[4, 40, 40, 300, 20_000]);
        let size = [longest, if one_row || self.one_in(4) { 1 } else { 40 }]
            .map(|most| self.random.random_range(1..=most));
        let (channels, narrow, signed) = (self.pick(&[1, 2, 4]), self.one_in(2), self.one_in(2));
        let mut texture = Texture { address: 0, size, channels, narrow, signed, sampler };
        while texture.bytes() > u64::from(self.plan.input_bytes - ALIGNMENT) {
            texture.size = texture.size.map(|side| side.div_ceil(2));
        }
        texture
    }

    /// Brings most of the values of `register` near the texture.
    fn coordinate(
        &mut self,
        register: Register,
        kind: Coordinates,
        scale: f32,
    ) -> Vec<Instruction> {
        let mut code = vec![logic(AND, register, register, self.pick(&[0x1f, 0x7ff, 0x7ff]))];
        if kind != Coordinates::Float {
            code.push(operation(Opcode::Isub, register, register, Operand::Immediate(2)));
        } else if self.one_in(4) {
            code.clear();
        } else {
            let factor = self.plan.temporary;
            code.extend([
                operation(
                    Opcode::Isub,
                    register,
                    register,
                    Operand::Immediate(self.pick(&[4, 700])),
                ),
                operation(Opcode::I2f, register, register, Operand::Register(register))
                    .with(field::SIGNED, true),
                constant(factor, (scale / self.pick(&[16.0, 512.0, 611.0])).to_bits()),
                operation(Opcode::Fmul, register, register, Operand::Register(factor)),
            ]);
        }
        code
    }

    pub fn sample(&mut self) -> Vec<Instruction> {
        let kind = self.pick(&[
            Coordinates::Float,
            Coordinates::Float,
            Coordinates::Float,
            Coordinates::Integer,
            Coordinates::Index,
        ]);
        let texture = self.texture(kind == Coordinates::Index);
        let [x, y, low, high] = [0, 1, 2, 3].map(|word| Register(self.plan.quad.0 + word));
        let mut code = Vec::new();
        for (register, side) in [x, y].into_iter().zip(texture.size) {
            code.extend(self.coordinate(
                register,
                kind,
                if texture.sampler.normalized { 1.0 } else { side as f32 },
            ));
        }
        let (handle, channels) = (texture.handle(), self.pick(Channels::ALL));
        let d = self.vector([Size::B32, Size::B64, Size::B128][channels as usize], Opcode::Ld);
        let sample = Instruction::new(Opcode::Tex).with(field::COORDINATES, kind);
        let sample = sample.with(field::CHANNELS, channels).with(field::D, d).with(field::C, x);
        code.extend([
            constant(low, handle as u32),
            constant(high, ALIGNMENT - 1),
            operation(Opcode::Iadd, high, high, Buffer::Input.address()),
            logic(AND, high, high, ALIGNMENT.wrapping_neg()),
            operation(Opcode::Iadd, high, high, Operand::Immediate((handle >> 32) as u32)),
            guarded(self.guard(), sample),
        ]);
        code
    }
}
