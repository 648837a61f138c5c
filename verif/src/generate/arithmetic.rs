//! Random instructions that touch only registers, made from the rows of the instruction table.

use heddle_isa::field::{self, FieldValue, Shuffle, Span, Special};
use heddle_isa::{
    Condition, ConstantAddress, Immediate, Instruction, Opcode, Operand, Predicate, Register, Slot,
    Unit, abi,
};
use rand::Rng;

use super::plan::Generator;
use super::statement::{guarded, operation};
use super::values;

pub fn opcodes_of(unit: Unit) -> Vec<Opcode> {
    Opcode::ALL.iter().copied().filter(|opcode| opcode.spec().unit == unit).collect()
}

impl Generator {
    /// One instruction of any kind, or a run of one unit's to keep its pipeline full. Some runs
    /// alternate with another unit's, so that results of unequal latency meet at write-back.
    pub fn arithmetic(&mut self) -> Vec<Instruction> {
        let [unit, other] = [(); 2].map(|()| values::pick(&mut self.random, &self.plan.units));
        match (unit, self.random.random_range(0..12)) {
            (Unit::Float, 0 | 1) => return self.cancellation(),
            (Unit::Float, 2) => return self.underflow(),
            (Unit::Double, 0) => return self.double_cancellation(),
            (Unit::Double, 1..5) => return self.double_corner(),
            (Unit::Warp, 0..4) => return self.segmented_shuffle(),
            (Unit::Tensor, 0..6) => return self.tamed_products(),
            _ => {}
        }
        let opcodes = [unit, self.pick(&[unit, unit, other])].map(opcodes_of);
        (0..self.pick(&[1, 1, 1, 2, 5]))
            .map(|position| {
                let opcode = self.pick(&opcodes[position % 2]);
                self.instruction(opcode)
            })
            .collect()
    }

    /// A shuffle whose `c` is one that CUDA makes: segments whose width is a power of two.
    fn segmented_shuffle(&mut self) -> Vec<Instruction> {
        let (shuffle, c) = (self.instruction(Opcode::Shfl), self.plan.temporary);
        let edge = if shuffle.get(field::SHUFFLE) == Shuffle::Up { 0 } else { 31 };
        let segment = self.pick(&[0, 0, 16, 24, 28, 30, 31]);
        let b = match shuffle.b() {
            Operand::SwappedConstant(address) => Operand::Constant(address),
            b => b,
        };
        vec![
            operation(Opcode::Mov, c, c, Operand::Immediate(segment << 8 | edge)),
            shuffle.with(field::C, c).with_b(b).expect("it came from an instruction"),
        ]
    }

    /// An instruction that leaves the temporary alone, to go between accesses.
    pub fn filler(&mut self) -> Instruction {
        let opcode = self.pick(&[Opcode::Imad, Opcode::Lop3, Opcode::Ffma, Opcode::Prmt]);
        self.instruction(opcode)
    }

    /// The rounding error of a product, which is all that survives an `ffma`'s alignment.
    fn cancellation(&mut self) -> Vec<Instruction> {
        let (a, b, product) = (self.data_register(), self.data_register(), self.plan.temporary);
        let error = operation(Opcode::Ffma, self.destination(), a, Operand::Register(b));
        let error = error.with(field::C, product).with(field::NEGATE[2], true);
        vec![operation(Opcode::Fmul, product, a, Operand::Register(b)), self.with_modifiers(error)]
    }

    /// A product within a few units of the least normal number, where `.ftz` must decide.
    fn underflow(&mut self) -> Vec<Instruction> {
        let (a, b) = (self.data_register(), self.plan.temporary);
        let mut near = |register, value: f32| {
            let bits = value.to_bits().wrapping_add_signed(self.random.random_range(-3..=2));
            Instruction::new(Opcode::Movi).with(field::D, register).with(field::WORD, bits)
        };
        let factors = [near(a, 0.5), near(b, 2.0 * f32::MIN_POSITIVE)];
        let opcode = self.pick(&[Opcode::Fmul, Opcode::Ffma]);
        let product = operation(opcode, self.destination(), a, Operand::Register(b));
        factors.into_iter().chain([self.with_modifiers(product)]).collect()
    }

    pub fn instruction(&mut self, opcode: Opcode) -> Instruction {
        let spec = opcode.spec();
        let mut word = guarded(self.guard(), self.with_modifiers(Instruction::new(opcode)));
        if opcode == Opcode::Mma {
            return self.with_matrices(word);
        }
        for source in 0..spec.signed_sources() {
            word = word.with(field::NEGATE[source], self.one_in(4));
            word = word.with(field::ABSOLUTE[source], self.one_in(6));
        }
        let bank = self.one_in(3).then(|| self.latest.bank());
        // The destination comes last, so that the sources can be the previous instruction's.
        for &slot in spec.slots.iter().rev() {
            word = match slot {
                Slot::D if opcode.writes_pair() => word.with(field::D, self.pair_destination()),
                Slot::A | Slot::C if opcode.reads_pairs() => {
                    word.with_bits(slot.fields()[0], self.pair(bank).to_bits())
                }
                Slot::D => word.with(field::D, self.destination()),
                Slot::A => word.with(field::A, self.source(bank)),
                Slot::C => word.with(field::C, self.source(bank)),
                Slot::B(kind) => {
                    let operand = self.operand(kind, bank, spec.swaps());
                    word.with_b(operand).expect("the immediate was narrowed")
                }
                Slot::CarryOut | Slot::CarryIn | Slot::OptionalPs if self.one_in(2) => word,
                Slot::Pd if self.one_in(16) => word.with(field::PD, Predicate::TRUE),
                Slot::Pd | Slot::CarryOut => word.with(field::PD, self.data_predicate()),
                Slot::Ps | Slot::OptionalPs | Slot::CarryIn => {
                    word.with(field::PS, self.condition())
                }
                Slot::Pq => word.with(field::PQ, self.condition()),
                Slot::Word => word.with(field::WORD, values::word(&mut self.random)),
                // Any target would do, but a listing gives it a label.
                Slot::Target => word.with(field::TARGET, self.random.random_range(0..8)),
                _ => word.with_bits(slot.fields()[0], self.encoding(slot.fields()[0])),
            };
        }
        // These differ from engine to engine, so nothing may depend on them.
        let varying = [Special::Clock, Special::ClockHigh, Special::Sm, Special::BlockSlot];
        if opcode == Opcode::S2r {
            let special = word.get(field::SPECIAL);
            if varying.contains(&special) || special == Special::Tally && !self.has_tally {
                word = word.with(field::D, self.plan.temporary);
            }
        }
        word
    }

    pub fn with_modifiers(&mut self, word: Instruction) -> Instruction {
        let modifiers = word.opcode().map_or(&[][..], |opcode| opcode.spec().modifiers);
        modifiers.iter().fold(word, |word, &span| {
            // Saturation hides most of a result.
            let rare = span == field::SATURATE.span && !self.one_in(4);
            word.with_bits(span, if rare { 0 } else { self.encoding(span) })
        })
    }

    fn encoding(&mut self, span: Span) -> u32 {
        let count = if span.names.is_empty() { 1 << span.width } else { span.names.len() as u32 };
        self.random.random_range(0..count)
    }

    pub fn guard(&mut self) -> Condition {
        if self.one_in(5) { self.condition() } else { Condition::ALWAYS }
    }

    pub fn condition(&mut self) -> Condition {
        let predicate = if self.one_in(12) { Predicate::TRUE } else { self.data_predicate() };
        Condition { predicate, negated: self.random.random() }
    }

    pub fn destination(&mut self) -> Register {
        if self.one_in(24) {
            return Register::ZERO;
        }
        if !self.one_in(6) {
            self.latest = self.data_register();
        }
        self.latest
    }

    /// A register to read; from `bank` if there is one there, so that operands conflict.
    pub fn source(&mut self, bank: Option<usize>) -> Register {
        let in_bank = self.plan.data.iter().filter(|register| Some(register.bank()) == bank);
        let in_bank: Vec<Register> = in_bank.copied().collect();
        match self.random.random_range(0..20) {
            0 => Register::ZERO,
            1 => self.plan.thread,
            _ if !in_bank.is_empty() => self.pick(&in_bank),
            2..8 => self.latest,
            _ => self.data_register(),
        }
    }

    fn operand(&mut self, kind: Immediate, bank: Option<usize>, swaps: bool) -> Operand {
        const GAP: usize = 32 - field::B_IMMEDIATE.span.width;
        match (self.random.random_range(0..10), kind) {
            (0 | 1, Immediate::Double) => {
                Operand::Immediate((values::double(&mut self.random) >> 32) as u32 >> GAP << GAP)
            }
            (0 | 1, Immediate::Float) => {
                Operand::Immediate(values::float(&mut self.random) >> GAP << GAP)
            }
            (0 | 1, Immediate::Integer) => {
                let value = values::integer(&mut self.random).cast_signed();
                Operand::Immediate((value << GAP >> GAP).cast_unsigned())
            }
            (2, _) => Operand::Constant(self.constant()),
            (3, _) if swaps => Operand::SwappedConstant(self.constant()),
            (_, Immediate::Double) => Operand::Register(self.pair(bank)),
            _ => Operand::Register(self.source(bank)),
        }
    }

    fn constant(&mut self) -> ConstantAddress {
        let (bank, words) = self.pick(&[
            (abi::LAUNCH_BANK, u32::from(abi::launch::GLOBAL_SEGMENT) / 4),
            (abi::USER_BANK, self.plan.constant_bytes / 4),
            (abi::LITERAL_BANK, self.plan.literals.len() as u32),
            (abi::LITERAL_BANK, self.plan.literals.len() as u32),
        ]);
        ConstantAddress { bank, offset: 4 * self.random.random_range(0..words) as u16 }
    }
}
