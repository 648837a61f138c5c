//! One special-function lane against the golden model, and the model against the true functions.

use std::f64::consts::TAU;

use heddle_isa::{Instruction, Opcode};
use heddle_tiers::sized_test;
use sha2::{Digest, Sha256};

use crate::lane::{self, Vector};

const LATENCY: usize = 8;
const OPCODES: [Opcode; 7] =
    [Opcode::Rcp, Opcode::Rsq, Opcode::Sqrt, Opcode::Ex2, Opcode::Lg2, Opcode::Sin, Opcode::Cos];

fn model(opcode: Opcode, source: f32) -> f32 {
    let sources = [0, source.to_bits(), 0];
    f32::from_bits(heddle_verif::evaluate(Instruction::new(opcode), sources, false, false).0)
}

/// Sources of every sign and exponent, with the fractions at each end and every `stride`th one.
fn sources(stride: usize) -> impl Iterator<Item = u32> + Clone {
    let fractions = [0, 1, 0x20_0000, 0x40_0000, 0x60_0000, 0x7f_ffff];
    let ends = (0..512).flat_map(move |top| fractions.map(|fraction| top << 23 | fraction));
    ends.chain((0..=u32::MAX).step_by(stride))
}

fn check(latency: usize, sources: impl Iterator<Item = u32>) -> Result<usize, String> {
    let vectors = sources.flat_map(|source| {
        let inputs = [0, source.into(), 0, 0];
        OPCODES.map(|opcode| Vector { instruction: Instruction::new(opcode), inputs })
    });
    lane::check(&heddle_rtl::special_lane().unwrap(), latency, vectors, |vector| {
        let sources = [0, vector.inputs[1] as u32, 0];
        heddle_verif::evaluate(vector.instruction, sources, false, false).0.into()
    })
}

#[sized_test(on_one_source_in_30_011 = 30_011, on_one_source_in_2039 = 2039)]
fn special_lane_agrees_with_the_golden_model(stride: usize) {
    let sources = sources(stride);
    assert_eq!(check(LATENCY, sources.clone()), Ok(OPCODES.len() * sources.count()));
}

#[test]
fn a_lane_that_answers_in_another_cycle_is_noticed() {
    assert!(check(LATENCY - 1, sources(1 << 24)).is_err_and(|error| error.contains("gives")));
}

#[test]
fn exact_cases_stay_exact() {
    for exponent in -126..=126 {
        let (whole, power) = (exponent as f32, f32::from_bits(((127 + exponent) as u32) << 23));
        assert_eq!(model(Opcode::Ex2, whole), power);
        assert_eq!(model(Opcode::Lg2, power), whole);
        assert_eq!(model(Opcode::Rcp, -power), -1.0 / power);
        if exponent % 2 == 0 {
            assert_eq!(model(Opcode::Rsq, power), 1.0 / power.sqrt());
        }
        let wave = |ahead: i32| [0.0, 1.0, 0.0, -1.0][(exponent + ahead).rem_euclid(4) as usize];
        assert_eq!(model(Opcode::Sin, whole / 4.0), wave(0));
        assert_eq!(model(Opcode::Cos, whole / 4.0), wave(1));
    }
}

/// The digest is of an H100's `sqrt.approx.ftz.f32` for every number in [1, 4), little-endian.
#[test]
fn square_roots_have_the_bits_of_nvidias() {
    let mut roots = Sha256::new();
    for source in (1f32.to_bits()..4f32.to_bits()).map(f32::from_bits) {
        roots.update(model(Opcode::Sqrt, source).to_le_bytes());
    }
    let recorded = "4e017678de306e0be8bed66193c2ebf09e9c60a9600cad56cd05bb7b6c3f266f";
    assert_eq!(format!("{:x}", roots.finalize()), recorded);
}

/// Division relies on it: see the compiler's `quotient.rs`.
#[test]
fn the_reciprocal_of_all_ones_is_above_the_truth() {
    assert_eq!(model(Opcode::Rcp, 2f32.next_down()), 0.5f32.next_up());
}

#[test]
fn each_function_is_as_close_as_the_reference_says() {
    fn ulp(exact: f64) -> f64 {
        exact.abs().log2().floor().exp2() / f64::from(1 << 23)
    }
    type Function = fn(f64) -> f64;
    let bounds: [(Opcode, Function, Function); 7] = [
        (Opcode::Rcp, f64::recip, ulp),
        (Opcode::Rsq, |x| x.sqrt().recip(), |exact| exact / f64::from(1 << 23)),
        (Opcode::Sqrt, f64::sqrt, |exact| exact / f64::from(1 << 23)),
        (Opcode::Ex2, f64::exp2, |exact| 2.0 * ulp(exact)),
        (Opcode::Lg2, f64::log2, |exact| exact.abs().max(1.0) / f64::from(1 << 22)),
        (Opcode::Sin, |x| (x.fract() * TAU).sin(), |_| 1.0 / f64::from(1 << 22)),
        (Opcode::Cos, |x| (x.fract() * TAU).cos(), |_| 1.0 / f64::from(1 << 22)),
    ];
    for (opcode, function, bound) in bounds {
        for source in sources(10_007).map(f32::from_bits).filter(|source| source.is_normal()) {
            let (got, exact) = (model(opcode, source), function(source.into()));
            let close = (f64::from(got) - exact).abs() <= bound(exact);
            let flushed = got == 0.0 && exact.abs() < f32::MIN_POSITIVE.into();
            let same = got == exact as f32 || got.is_nan() && exact.is_nan();
            assert!(close || flushed || same, "{opcode:?} of {source:e} is {got:e}, not {exact:e}");
        }
    }
}
