//! One FP64 lane against the golden model, on operands that tie, cancel, overflow and underflow.

use heddle_isa::field::{self, Rounding};
use heddle_isa::{Instruction, Opcode, Unit};
use heddle_tiers::sized_test;
use heddle_verif::evaluate_double;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lane::{self, Vector};

const LATENCY: usize = 6;
const BIAS: i64 = 1023;

/// Runs of ones and zeros make long carries and exact ties, which random bits almost never do.
fn runs(random: &mut impl Rng) -> u64 {
    let mut edge = || u64::MAX >> random.random_range(0..64);
    let (run, other) = (edge() ^ edge(), edge());
    *[0, !0, run, !run, run ^ other, random.random(), random.random()].choose(random).unwrap()
}

fn float(random: &mut impl Rng, exponent: i64) -> u64 {
    u64::from(random.random::<bool>()) << 63
        | (exponent.clamp(0, 2047) as u64) << 52
        | runs(random) & ((1 << 52) - 1)
}

/// A biased exponent at an end of FP64's range, of FP32's or of the integers', or anywhere.
fn exponent(random: &mut impl Rng) -> i64 {
    let ranges = [-55..3, 2044..2050, BIAS - 153..BIAS - 124, BIAS + 125..BIAS + 130];
    let others = [BIAS - 3..BIAS + 66, 0..2048];
    let range = [&ranges[..], &others].concat().choose(random).unwrap().clone();
    random.random_range(range)
}

fn operands(random: &mut impl Rng, opcode: Opcode) -> [u64; 3] {
    let (first, product) = (exponent(random), exponent(random));
    let (a, factor) = (float(random, first), float(random, product + BIAS - first.clamp(0, 2047)));
    let mut near = |number: f64, exponent: i64| match random.random_range(0..8) {
        0 => u64::from(random.random::<bool>()) << 63,
        1 => runs(random),
        2 | 3 => number.to_bits().wrapping_add_signed(random.random_range(-2..3)),
        _ => {
            let overlapping = exponent + random.random_range(-110..60);
            float(random, overlapping)
        }
    };
    match opcode {
        Opcode::Dfma => [a, factor, near(f64::from_bits(a) * f64::from_bits(factor), product)],
        Opcode::Dmul => [a, factor, 0],
        _ if opcode.spec().immediate().is_some() => [a, near(f64::from_bits(a), first), 0],
        Opcode::F2d | Opcode::I2d => [runs(random) >> 16 & 0xffff_ffff, 0, 0],
        Opcode::L2d => [runs(random), 0, 0],
        _ => [a, 0, 0],
    }
}

/// Every bit but the opcode is random, since unused ones must not matter.
fn vectors() -> impl Iterator<Item = Vector> {
    let opcodes = Opcode::ALL.iter().filter(|opcode| opcode.spec().unit == Unit::Double);
    let opcodes: Vec<Opcode> = opcodes.copied().chain([Opcode::Dfma; 5]).collect();
    let mut random = ChaCha8Rng::seed_from_u64(64);
    std::iter::repeat_with(move || {
        let opcode = *opcodes.choose(&mut random).unwrap();
        let [a, b, c] = operands(&mut random, opcode);
        let instruction = Instruction(random.random()).with(field::OPCODE, opcode as u32);
        Vector { instruction, inputs: [a, b, c, random.random_range(0..2)] }
    })
}

#[sized_test(on_800_000_vectors = 800_000, on_8_million_vectors = 8_000_000)]
fn double_lane_agrees_with_the_golden_model(count: usize) {
    let design = heddle_rtl::double_lane().unwrap();
    let checked = lane::check(&design, LATENCY, vectors().take(count), |vector| {
        let [a, b, c, ps] = vector.inputs;
        let (data, predicate) = evaluate_double(vector.instruction, [a, b, c], ps != 0);
        data | u64::from(predicate)
    });
    assert_eq!(checked, Ok(count));
}

#[test]
fn the_models_multiply_add_agrees_with_the_hosts_own() {
    let instruction = Instruction::new(Opcode::Dfma).with(field::ROUNDING, Rounding::Nearest);
    let mut random = ChaCha8Rng::seed_from_u64(53);
    for _ in 0..100_000 {
        let sources = operands(&mut random, Opcode::Dfma);
        let [a, b, c] = sources.map(f64::from_bits);
        let (got, native) = (evaluate_double(instruction, sources, false).0, a.mul_add(b, c));
        let both_nan = native.is_nan() && f64::from_bits(got).is_nan();
        assert!(got == native.to_bits() || both_nan, "{sources:x?}");
    }
}
