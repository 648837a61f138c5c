//! The instruction sequences that must round correctly, against exact references, on operands that
//! are hard to round.

use heddle_isa::Unit;
use heddle_tiers::sized_test;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::rows::{apply, program};

const MODES: [(&str, Round); 4] = [
    ("rn", Round::NearestTiesToEven),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];

fn float<F: Float>(bits: u64) -> F {
    F::from_bits(bits.into())
}

fn converted<F: FloatConvert<T>, T: Float>(number: F, round: Round) -> T {
    number.convert_r(round, &mut false).value
}

/// Rows from a seeded generator.
fn rows<const N: usize>(count: usize, row: impl Fn(&mut ChaCha8Rng) -> [u64; N]) -> Vec<[u64; N]> {
    let mut random = ChaCha8Rng::seed_from_u64(754);
    (0..count).map(|_| row(&mut random)).collect()
}

fn check<F: Float, const N: usize>(
    instruction: &str,
    source_bits: usize,
    rows: &[[u64; N]],
    exact: impl Fn([u64; N]) -> F,
) {
    let results = apply(instruction, [F::BITS as u32, source_bits as u32], rows);
    for (&row, got) in rows.iter().zip(results) {
        let wanted = exact(row);
        let same =
            u128::from(got) == wanted.to_bits() || wanted.is_nan() && float::<F>(got).is_nan();
        assert!(same, "`{instruction}` of {row:x?} gives {got:x}, not {:x}", wanted.to_bits());
    }
}

/// A significand that is short, or within a few of all zeros or all ones, or anything.
fn significand(random: &mut impl Rng, precision: usize) -> u128 {
    let (top, any) = (1 << (precision - 1), random.random::<u128>() >> (128 - precision));
    let short = any & u128::MAX << random.random_range(0..precision);
    top | [any % 8, 2 * top - 1 - any % 8, short, short, any, any].choose(random).unwrap()
}

/// The number with these leading bits and this exponent, cut to fit, of either sign.
fn number<F: Float>(random: &mut impl Rng, leading: u128, exponent: i32) -> u64 {
    let whole = F::from_u128_r(leading, Round::TowardZero).value;
    let scaled = whole.scalbn_r(exponent - whole.ilogb(), Round::TowardZero);
    (if random.random_ratio(1, 4) { -scaled } else { scaled }).to_bits() as u64
}

/// An exponent near 0, near an end of the range, or anywhere.
fn exponent<F: Float>(random: &mut impl Rng) -> i32 {
    let (least, most) = (F::MIN_EXP - F::PRECISION as i32, F::MAX_EXP);
    let ranges = [-3..3, -135..135, least - 2..F::MIN_EXP + 2, most - 2..most + 2, least..most];
    let range = ranges.choose(random).unwrap().clone();
    random.random_range(range)
}

fn any<F: Float>(random: &mut impl Rng) -> u64 {
    if random.random_ratio(1, 16) {
        let end = *[F::ZERO, F::INFINITY, F::NAN].choose(random).unwrap();
        return (if random.random() { -end } else { end }).to_bits() as u64;
    }
    let (leading, exponent) = (significand(random, F::PRECISION), exponent::<F>(random));
    number::<F>(random, leading, exponent)
}

/// A dividend and divisor whose quotient is a number of few bits, or is as near as can be to one, to
/// a number of full precision or to a midpoint.
fn hard_division<F: Float>(random: &mut impl Rng) -> [u64; 2] {
    let (precision, divisor) = (F::PRECISION, significand(random, F::PRECISION));
    let (dividend, divisor) = match random.random_range(0..5) {
        0 => return [any::<F>(random), any::<F>(random)],
        1 => (significand(random, precision), divisor),
        2 => (
            significand(random, precision / 2) * (divisor >> (precision / 2)),
            divisor >> (precision / 2),
        ),
        _ => {
            let (odd, bits) = (divisor | 1, precision + 1 - random.random_range(0..4));
            let newton = |inverse: u128, _| {
                inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse)))
            };
            let miss = *[1, 3, 5, u128::MAX, u128::MAX - 2].choose(random).unwrap();
            let quotient = (0..6).fold(odd, newton).wrapping_mul(miss) % (1 << bits);
            (((odd * quotient + 8) >> bits).max(1), odd)
        }
    };
    let result = exponent::<F>(random);
    let spread = *[2, 130, F::MAX_EXP].choose(random).unwrap();
    let below = random.random_range(-spread..spread) - if spread == 2 { 0 } else { result / 2 };
    [number::<F>(random, dividend, below + result), number::<F>(random, divisor, below)]
}

/// A number whose root is of few bits, or is as near as can be to a number or a midpoint.
fn hard_root<F: Float>(random: &mut impl Rng) -> [u64; 1] {
    let square = match random.random_range(0..4) {
        0 => return [any::<F>(random)],
        1 => significand(random, F::PRECISION / 2).pow(2),
        2 => significand(random, F::PRECISION + 1).pow(2),
        _ => {
            // Hensel's lifting finds a root modulo a power of two, a bit at a time.
            let miss = (8 * random.random_range(-64..64) + 1) as u128;
            let bits = F::PRECISION + random.random_range(0..3);
            let lift = |root: u128, bit: usize| root | ((root * root) ^ miss) >> 1 & 1 << (bit - 1);
            let root = (3..bits).fold(1, lift);
            (if random.random() { root } else { (1 << (bits - 1)) - root }).pow(2) + 1024
        }
    };
    let exponent = exponent::<F>(random) & !1 | square.ilog2() as i32 & 1;
    [number::<F>(random, square, exponent)]
}

fn flushed<F: Float>(number: F, flush: bool) -> F {
    if flush && number.is_denormal() { F::ZERO.copy_sign(number) } else { number }
}

fn exact_quotient<F: Float>(a: F, b: F, round: Round, flush: bool) -> F {
    let (a, b) = (flushed(a, flush), flushed(b, flush));
    let quotient = a.div_r(b, round).value;
    // Silicon flushes what is too small at full precision, which twice the quotient still has.
    let tiny = flush
        && quotient.abs() == F::smallest_normalized()
        && a.scalbn(1).div_r(b, round).value.abs() < quotient.abs().scalbn(1);
    if tiny { F::ZERO.copy_sign(quotient) } else { flushed(quotient, flush) }
}

fn exact_root<F: Float>(x: F, round: Round) -> F {
    if !x.is_finite_non_zero() || x.is_negative() {
        return if x < F::ZERO { F::NAN } else { x };
    }
    // The root of this whole number has 60 bits. One more says whether it is inexact.
    let scale = 59 - (x.ilogb() >> 1);
    let square = x.scalbn(2 * scale).to_u128(128).value;
    let root = square.isqrt();
    F::from_u128_r(root << 1 | u128::from(root * root != square), round).value.scalbn(-scale - 1)
}

/// There are a third as many reciprocals and roots as `quotients`.
fn check_quotients_and_roots<F: Float>(ty: &str, quotients: usize) {
    let (pairs, squares) =
        (rows(quotients, hard_division::<F>), rows(quotients / 3, hard_root::<F>));
    let divisors: Vec<_> = pairs.iter().step_by(3).map(|&[_, b]| [b]).collect();
    let (flush, one) = (ty.contains("ftz"), F::from_u128(1).value);
    for (mode, round) in MODES {
        check(&format!("div.{mode}.{ty}"), F::BITS, &pairs, |[a, b]| {
            exact_quotient::<F>(float(a), float(b), round, flush)
        });
        check(&format!("rcp.{mode}.{ty}"), F::BITS, &divisors, |[b]| {
            exact_quotient(one, float(b), round, flush)
        });
        check(&format!("sqrt.{mode}.{ty}"), F::BITS, &squares, |[x]| {
            exact_root::<F>(flushed(float(x), flush), round)
        });
    }
}

#[sized_test(on_30_000_quotients = 30_000, on_600_000_quotients = 600_000)]
fn fp32_quotients_and_roots_are_correctly_rounded(quotients: usize) {
    check_quotients_and_roots::<Single>("f32", quotients);
    check_quotients_and_roots::<Single>("ftz.f32", quotients);
}

#[sized_test(on_30_000_quotients = 30_000, on_600_000_quotients = 600_000)]
fn fp64_quotients_and_roots_are_correctly_rounded(quotients: usize) {
    check_quotients_and_roots::<Double>("f64", quotients);
}

#[test]
fn fp32_quotients_and_roots_need_no_fp64_unit() {
    for ((mode, _), (name, sources)) in MODES
        .into_iter()
        .flat_map(|mode| [("div", 2), ("rcp", 1), ("sqrt", 1)].map(|op| (mode, op)))
    {
        let program = program(&format!("{name}.{mode}.f32"), [32; 2], sources);
        let mut opcodes = program.kernels[0].code.iter().filter_map(|word| word.opcode());
        assert!(opcodes.all(|opcode| opcode.spec().unit != Unit::Double), "{name}.{mode}");
    }
}

/// FP64 has so many more bits that rounding its quotient or root again changes nothing.
#[sized_test(for_one_significand_in_509 = 509, for_every_significand = 1)]
fn fp32_reciprocals_and_roots_are_right(stride: usize) {
    let one = u64::from(1f32.to_bits());
    let rows: Vec<_> = (one..one + (2 << 23)).rev().step_by(stride).map(|x| [x]).collect();
    for (mode, round) in MODES {
        let exact = |function: fn(f64) -> f64| {
            move |[x]: [u64; 1]| {
                let wide = function(f32::from_bits(x as u32).into());
                let nearest = wide as f32;
                float::<Single>(u64::from(f32::to_bits(match round {
                    Round::NearestTiesToEven => nearest,
                    Round::TowardPositive if wide > nearest.into() => nearest.next_up(),
                    Round::TowardZero | Round::TowardNegative if wide < nearest.into() => {
                        nearest.next_down()
                    }
                    _ => nearest,
                })))
            }
        };
        check(&format!("rcp.{mode}.f32"), 32, &rows[..rows.len() / 2], exact(f64::recip));
        check(&format!("sqrt.{mode}.f32"), 32, &rows, exact(f64::sqrt));
    }
}

#[sized_test(on_10_000_numbers = 10_000, on_200_000_numbers = 200_000)]
fn fp64_reciprocal_roots_are_within_a_unit_in_the_last_place(count: usize) {
    let rows = rows(count, hard_root::<Double>);
    for (&[x], got) in rows.iter().zip(apply("rsqrt.approx.f64", [64; 2], &rows)) {
        let (x, got) = (f64::from_bits(x), f64::from_bits(got));
        if x > 0.0 && x.is_finite() {
            let quad = |x: f64| converted::<Double, Quad>(float(x.to_bits()), Round::TowardZero);
            let product = |y: f64| ((quad(y) * quad(y)).value * quad(x)).value;
            let bounds = product(got.next_down())..product(got.next_up());
            assert!(bounds.contains(&quad(1.0)), "the reciprocal root of {x:e} is not {got:e}");
        } else {
            let wanted = x.sqrt().recip();
            assert!(got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan(), "{x:e}");
        }
    }
}

#[sized_test(on_100_000_triples = 100_000, on_2_million_triples = 2_000_000)]
fn fp16_arithmetic_is_rounded_once(count: usize) {
    let triples = rows(count, |random| [(); 3].map(|()| any::<Half>(random)));
    let pairs: Vec<_> = triples.iter().map(|&[a, b, _]| [a, b]).collect();
    let half = float::<Half>;
    check("add.f16", 16, &pairs, |[a, b]| (half(a) + half(b)).value);
    check("sub.f16", 16, &pairs, |[a, b]| (half(a) - half(b)).value);
    check("mul.f16", 16, &pairs, |[a, b]| (half(a) * half(b)).value);
    check("fma.rn.f16", 16, &triples, |[a, b, c]| half(a).mul_add(half(b), half(c)).value);
}

#[sized_test(on_20_000_numbers = 20_000, on_400_000_numbers = 400_000)]
fn fp64_becomes_fp16_with_one_rounding(count: usize) {
    let rows = rows(count, |random| {
        let leading = significand(random, Half::PRECISION + 1);
        let exponent = exponent::<Half>(random);
        let near = number::<Double>(random, leading, exponent) + 1 - random.random_range(0..3);
        [if random.random_ratio(1, 8) { any::<Double>(random) } else { near }]
    });
    for (mode, round) in MODES {
        let exact = |[a]: [u64; 1]| converted::<Double, Half>(float(a), round);
        check(&format!("cvt.{mode}.f16.f64"), 64, &rows, exact);
    }
}
