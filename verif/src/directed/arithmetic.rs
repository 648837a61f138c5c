//! The arithmetic lanes, kept full of operands at their corners. A random kernel spends most of its
//! cycles elsewhere, and its values soon decay to a few kinds.

use heddle_isa::field::{self, Span};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Predicate, Register, Slot, Unit};
use rand::Rng;

use super::setup::{DATA, Setup, restart};
use super::{Bench, Checked, Random};
use crate::generate::lone_bits::Float;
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

/// A thread's four operands, as the words that it loads.
fn record(random: &mut Random, unit: Unit) -> Vec<u32> {
    match unit {
        Unit::Double => {
            let mut record = values::doubles(random);
            if random.random_ratio(1, 6) {
                record[0] = values::long(random);
            } else if random.random_ratio(1, 3) {
                record[..3].copy_from_slice(&Float::DOUBLE.multiply_add(random));
            }
            record.into_iter().flat_map(|double| [double as u32, (double >> 32) as u32]).collect()
        }
        Unit::Float if random.random_ratio(1, 3) => {
            let [a, b, c] = Float::SINGLE.multiply_add(random).map(|it| it as u32);
            vec![a, b, c, values::float(random)]
        }
        Unit::Float | Unit::Special => floats(random).into(),
        _ if random.random_ratio(1, 4) => floats(random).into(),
        _ => integers(random).into(),
    }
}

/// The registers in each of a unit's operands.
fn words(unit: Unit) -> u8 {
    if unit == Unit::Double { 2 } else { 1 }
}

/// It reads the record in operands 4 to 7, and writes one of 8 to 11.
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
        Opcode::Ffma | Opcode::Fmul | Opcode::Dfma | Opcode::Dmul => {
            &[[4, 5, 6], [5, 4, 6], [4, 5, 7]]
        }
        Opcode::Fadd | Opcode::Dadd => &[[6, 7, 4], [7, 6, 4], [4, 5, 6]],
        _ => &[[4, 5, 6], [5, 6, 7], [4, 7, 5], [7, 4, 6]],
    };
    let operand = |number: u8| Register(number * words(spec.unit));
    // What reads one register of a pair reads either.
    let half = u8::from(spec.unit == Unit::Double && !opcode.reads_pairs() && random.random());
    let [a, b, c] = pick(random, orders).map(|number| Register(operand(number).0 + half));
    let condition = Condition { predicate: Predicate(1), negated: random.random() };
    if spec.unit == Unit::Warp && random.random() {
        word = word.with(field::GUARD, Condition { predicate: Predicate(0), ..condition });
    }
    spec.slots.iter().fold(word, |word, slot| match slot {
        Slot::D => word.with(field::D, operand(8 + position as u8 % 4)),
        Slot::A => word.with(field::A, a),
        Slot::B(_) => word.with_b(Operand::Register(b)).expect("a register always fits"),
        Slot::C => word.with(field::C, c),
        Slot::Pd | Slot::CarryOut => word.with(field::PD, Predicate(2 + position as u8 % 4)),
        Slot::Ps | Slot::OptionalPs | Slot::CarryIn => word.with(field::PS, condition),
        _ => slot.fields().iter().fold(word, |word, &span| any(random, word, span)),
    })
}

fn corners(bench: &mut Bench, random: &mut Random, unit: Unit, rounds: u32) -> Checked {
    if bench.config().lacks(unit).is_some() {
        return Ok(());
    }
    let takes_operands =
        |opcode: &Opcode| unit != Unit::Integer || opcode.spec().immediate().is_some();
    let mut opcodes: Vec<_> = Opcode::ALL.iter().copied().filter(takes_operands).collect();
    opcodes.extend([[Opcode::Ffma; 3], [Opcode::Dfma; 3], [Opcode::Dfma; 3]].concat());
    opcodes.retain(|opcode| opcode.spec().unit == unit);

    let (words, registers) = (u32::from(words(unit)), 12 * u32::from(words(unit)));
    let shift = (16 * words).ilog2();
    let fits = |threads: &u32| bench.config().occupancy(*threads, registers, 0).blocks > 0;
    let threads = (32..=THREADS).step_by(32).take_while(fits).last().unwrap_or(32);
    let mut assembly =
        format!("s2r r0, thread \n iscadd r1, r0, {DATA}, {shift} \n .registers {registers}\n");
    for round in 0..rounds {
        for quad in 0..words {
            let (first, offset) = (4 * (words + quad), 16 * (words * threads * round + quad));
            assembly += &format!("ld.global.b128 r{first}, [r1 + {offset}]\n");
        }
        let [a, b, c] = [4, 5, 6].map(|operand| operand * words);
        assembly += &format!("isetp.lt p0, r{a}, r{b} \n isetp.lt p1, r{b}, r{c}\n");
        for position in 0..INSTRUCTIONS {
            let opcode = pick(random, &opcodes);
            assembly += &format!(".raw {:#x}\n", instruction(random, opcode, position).0);
        }
    }
    let mut setup = Setup::new(bench.config(), threads, &(assembly + "exit"));
    setup.write(DATA, (0..threads * rounds).flat_map(|_| record(random, unit)));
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

pub fn double_corners(bench: &mut Bench, random: &mut Random) -> Checked {
    corners(bench, random, Unit::Double, 4)
}

pub fn special_corners(bench: &mut Bench, random: &mut Random) -> Checked {
    corners(bench, random, Unit::Special, 2)
}

pub fn shuffles_and_votes(bench: &mut Bench, random: &mut Random) -> Checked {
    corners(bench, random, Unit::Warp, 1)
}
