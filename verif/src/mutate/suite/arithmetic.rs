//! The arithmetic lanes, kept full of operands at their corners. A random kernel spends most of its
//! cycles elsewhere, and its values soon decay to a few kinds.

use heddle_isa::field::{self, Span};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Predicate, Register, Slot, Unit};
use heddle_runtime::Engine;
use rand::Rng;

use super::setup::{DATA, Setup, restart};
use super::{Bench, Checked, Random};
use crate::generate::values::{self, pick};

/// Random instructions for each record of four operands.
const INSTRUCTIONS: usize = 24;
const THREADS: u32 = 128;

/// Two factors, and two addends that meet their product at any distance, or all but cancel it.
fn floats(random: &mut Random) -> [u32; 4] {
    let [a, mut b] = [(); 2].map(|()| values::float(random));
    let exponent = |word: u32| (word >> 23 & 0xff) as i32;
    let with_exponent = |word: u32, to: i32| word & !(0xff << 23) | (to.clamp(0, 254) as u32) << 23;
    if random.random() {
        let product = pick(random, &[-24, -12, 0, 0, 1, 127, 254]) + random.random_range(-3..=3);
        b = with_exponent(b, product + 127 - exponent(a));
    }
    let product = (f32::from_bits(a) * f32::from_bits(b)).to_bits();
    let distant = exponent(a) + exponent(b) - 127 + random.random_range(-52..=30);
    let near = product ^ values::integer(random) >> random.random_range(8..32);
    [a, b, with_exponent(values::float(random), distant), near]
}

fn integers(random: &mut Random) -> [u32; 4] {
    let [a, b, c] = [(); 3].map(|()| values::word(random));
    [a, b, c, a ^ u32::from(random.random::<bool>()) << random.random_range(0..32)]
}

/// It reads the record in `r4` to `r7`, and writes one of `r8` to `r11`.
fn instruction(random: &mut Random, opcode: Opcode, position: usize) -> Instruction {
    let spec = opcode.spec();
    let any = |random: &mut Random, word: Instruction, span: Span| {
        let count = if span.names.is_empty() { 1 << span.width } else { span.names.len() as u64 };
        word.with_bits(span, random.random_range(0..count) as u32)
    };
    let mut word = Instruction::new(opcode);
    for &span in spec.modifiers {
        if span != field::SATURATE.span || random.random_ratio(1, 4) {
            word = any(random, word, span);
        }
    }
    for source in 0..spec.signed_sources() {
        word = word.with(field::NEGATE[source], random.random());
        word = word.with(field::ABSOLUTE[source], random.random_ratio(1, 6));
    }
    let orders: &[[u8; 3]] = match opcode {
        Opcode::Ffma | Opcode::Fmul => &[[4, 5, 6], [5, 4, 6], [4, 5, 7]],
        Opcode::Fadd => &[[6, 7, 4], [7, 6, 4], [4, 5, 6]],
        _ => &[[4, 5, 6], [5, 6, 7], [4, 7, 5], [7, 4, 6]],
    };
    let [a, b, c] = pick(random, orders).map(Register);
    let condition = Condition { predicate: Predicate(1), negated: random.random() };
    spec.slots.iter().fold(word, |word, slot| match slot {
        Slot::D => word.with(field::D, Register(8 + position as u8 % 4)),
        Slot::A => word.with(field::A, a),
        Slot::B(_) => word.with_b(Operand::Register(b)).expect("a register always fits"),
        Slot::C => word.with(field::C, c),
        Slot::Pd | Slot::CarryOut => word.with(field::PD, Predicate(2 + position as u8 % 4)),
        Slot::Ps | Slot::OptionalPs | Slot::CarryIn => word.with(field::PS, condition),
        _ => slot.fields().iter().fold(word, |word, &span| any(random, word, span)),
    })
}

fn corners(bench: &mut Bench, random: &mut Random, unit: Unit, rounds: u32) -> Checked {
    let takes_operands = |opcode: &Opcode| opcode.spec().immediate().is_some();
    let mut opcodes: Vec<_> = Opcode::ALL.iter().copied().filter(takes_operands).collect();
    opcodes.retain(|opcode| opcode.spec().unit == unit);
    opcodes.extend([Opcode::Ffma; 3].into_iter().filter(|_| unit == Unit::Float));

    let threads = THREADS.min(bench.config().warps as u32 * 32);
    let mut assembly = format!("s2r r0, thread \n iscadd r1, r0, {DATA}, 4 \n .registers 12\n");
    for round in 0..rounds {
        assembly += &format!("ld.global.b128 r4, [r1 + {}]\n", 16 * threads * round);
        assembly += "isetp.lt p1, r5, r6\n";
        for position in 0..INSTRUCTIONS {
            let opcode = pick(random, &opcodes);
            assembly += &format!(".raw {:#x}\n", instruction(random, opcode, position).0);
        }
    }
    let mut setup = Setup::new(threads, &(assembly + "exit"));
    let record = |_| match unit == Unit::Float || random.random_ratio(1, 4) {
        true => floats(random),
        false => integers(random),
    };
    setup.write(DATA, (0..threads * rounds).flat_map(record));
    restart(bench, random);
    setup.complete(bench).map(drop)
}

pub fn float_corners(bench: &mut Bench, random: &mut Random) -> Checked {
    corners(bench, random, Unit::Float, 8)
}

pub fn integer_corners(bench: &mut Bench, random: &mut Random) -> Checked {
    corners(bench, random, Unit::Integer, 8)
}

pub fn conversion_corners(bench: &mut Bench, random: &mut Random) -> Checked {
    corners(bench, random, Unit::Convert, 2)
}
