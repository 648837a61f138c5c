//! Samples of random textures, which lie in the input buffer.

use heddle_isa::field::{self, Channels, Component, Coordinates, Size};
use heddle_isa::texture::{Addressing, Format, Geometry, Texture};
use heddle_isa::{Instruction, Opcode, Operand, Register};
use rand::Rng;

use super::memory::{AND, logic};
use super::plan::{Buffer, Generator};
use super::statement::{guarded, operation};

/// The least input that holds a line after any alignment.
pub const fn least_input_bytes(geometry: Geometry) -> u32 {
    2 * geometry.alignment()
}

fn constant(d: Register, word: u32) -> Instruction {
    Instruction::new(Opcode::Movi).with(field::D, d).with(field::WORD, word)
}

impl Generator {
    fn texture(&mut self, geometry: Geometry) -> Texture {
        let (format, linear) = self.pick(&Format::CODES);
        let longest = self.pick(&[4, 40, 40, 300, 20_000]);
        let wanted = [longest, if self.one_in(4) { 1 } else { 40 }, 6];
        let mut texture = Texture {
            address: 0,
            geometry,
            size: std::array::from_fn(|axis| {
                self.random.random_range(1..=wanted[axis].min(geometry.longest()[axis]))
            }),
            channels: self.pick(&[1, 2, 4]),
            format: if self.one_in(4) { Format::Word } else { format },
            linear: linear || self.one_in(2),
            normalized: self.one_in(2),
            addressing: [(); 3].map(|()| self.pick(&Addressing::ALL)),
        };
        while texture.bytes() > u64::from(self.plan.input_bytes - geometry.alignment()) {
            texture.size = texture.size.map(|side| side.div_ceil(2));
        }
        texture
    }

    /// Brings most of the values of `register` near the texture.
    fn coordinate(&mut self, register: Register, is_float: bool, scale: f32) -> Vec<Instruction> {
        let mut code = vec![logic(AND, register, register, self.pick(&[0x1f, 0x7ff, 0x7ff]))];
        if !is_float {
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
        use Coordinates::{Float, Index, Integer};
        let has_room = self.plan.input_bytes >= least_input_bytes(Geometry::Deep);
        let (opcode, kind) = match self.pick(&[Float, Float, Float, Integer, Index]) {
            kind if has_room && !self.one_in(4) => (Opcode::Tex3, kind),
            Float if self.one_in(4) => (Opcode::Tld4, Float),
            kind => (Opcode::Tex, kind),
        };
        let (geometry, floats): (_, &[bool]) = match (opcode, kind) {
            (Opcode::Tex3, _) => {
                (Geometry::Deep, &[kind != Integer, kind != Integer, kind == Float])
            }
            (_, Index) => (Geometry::Row, &[false; 2]),
            _ => (Geometry::Flat, &[kind == Float; 2]),
        };
        let (texture, mut code) = (self.texture(geometry), Vec::new());
        let [x, y, low, high] = [0, 1, 2, 3].map(|word| Register(self.plan.quad.0 + word));
        // z is made first where the handle will be, and then waits in the temporary.
        for ((register, side), &is_float) in [x, y, low].into_iter().zip(texture.size).zip(floats) {
            let scale = if texture.normalized { 1.0 } else { side as f32 };
            code.extend(self.coordinate(register, is_float, scale));
        }
        let (mut sample, mut channels) = (Instruction::new(opcode), Channels::Four);
        if opcode == Opcode::Tld4 {
            sample = sample.with(field::COMPONENT, self.pick(Component::ALL));
            sample = sample.with(field::FLUSH, self.one_in(2));
        } else {
            channels = self.pick(Channels::ALL);
            sample = sample.with(field::COORDINATES, kind).with(field::CHANNELS, channels);
        }
        if opcode == Opcode::Tex3 {
            code.push(operation(Opcode::Iadd, self.plan.temporary, low, Operand::Immediate(0)));
            sample = sample.with(field::A, self.plan.temporary);
        }
        let d = self.vector([Size::B32, Size::B64, Size::B128][channels as usize], Opcode::Ld);
        let (handle, alignment) = (texture.handle(), geometry.alignment());
        code.extend([
            constant(low, handle as u32),
            constant(high, alignment - 1),
            operation(Opcode::Iadd, high, high, Buffer::Input.address()),
            logic(AND, high, high, alignment.wrapping_neg()),
            operation(Opcode::Iadd, high, high, Operand::Immediate((handle >> 32) as u32)),
            guarded(self.guard(), sample.with(field::D, d).with(field::C, x)),
        ]);
        code
    }
}
