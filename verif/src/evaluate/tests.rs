//! Holds three independent implementations of FP32 arithmetic to the same bits: the host's, the
//! soft floats', and exact integer arithmetic.

use heddle_isa::field::Rounding;
use heddle_tiers::sized_test;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_apfloat::Float;

use super::float::canonical;
use super::{host, soft};
use crate::generate::values;

const ONE: u32 = 0x3f80_0000;

/// Operands of which many cancel, tie, overflow or underflow.
fn triples(count: usize) -> impl Iterator<Item = [u32; 3]> {
    let mut random = ChaCha8Rng::seed_from_u64(754);
    (0..count).map(move |_| {
        let [a, b, c] = [(); 3].map(|()| values::float(&mut random));
        let product = host::multiply(a, b);
        let exponent = (product >> 23).wrapping_add_signed(random.random_range(-27..=27)) & 0xff;
        match random.random_range(0..4) {
            0 => [a, b, (product ^ 1 << 31).wrapping_add_signed(random.random_range(-2..=2))],
            1 => [a, b, c & 0x807f_ffff | exponent << 23],
            _ => [a, b, c],
        }
    })
}

/// A finite float as `significand * 2^exponent`.
fn unpack(bits: u32) -> (i128, i32) {
    let (biased, fraction) = ((bits >> 23 & 0xff) as i32, i128::from(bits & 0x7f_ffff));
    let magnitude = if biased == 0 { fraction } else { fraction | 1 << 23 };
    (if bits >> 31 == 0 { magnitude } else { -magnitude }, biased.max(1) - 150)
}

/// Rounds `value * 2^exponent`, which is not zero, to a format with these field widths.
fn pack(value: i128, exponent: i32, [exponent_bits, fraction_bits]: [i32; 2], to: Rounding) -> u32 {
    let (negative, magnitude) = (value < 0, value.unsigned_abs());
    let least = 2 - (1 << (exponent_bits - 1)) - fraction_bits;
    let unit = (exponent + magnitude.ilog2() as i32 - fraction_bits).max(least);
    let shift = (unit - exponent).min(127);
    let (kept, lost, half) = match shift {
        ..=0 => (magnitude << -shift, 0, 1),
        _ => (magnitude >> shift, magnitude & ((1 << shift) - 1), 1 << (shift - 1)),
    };
    let outward = to == if negative { Rounding::Down } else { Rounding::Up };
    let increment = match to {
        Rounding::Nearest => lost + (kept & 1) > half,
        _ => outward && lost > 0,
    };
    let infinity = ((1 << exponent_bits) - 1) << fraction_bits;
    let largest = if outward || to == Rounding::Nearest { infinity } else { infinity - 1 };
    let bits = (((unit - least) as u128) << fraction_bits) + kept + u128::from(increment);
    bits.min(largest) as u32 | u32::from(negative) << (exponent_bits + fraction_bits)
}

/// `a * b + c` for finite operands.
fn exact_multiply_add([a, b, c]: [u32; 3], rounding: Rounding) -> u32 {
    let ((a_value, a_exponent), (b_value, b_exponent)) = (unpack(a), unpack(b));
    let mut terms = [(a_value * b_value, a_exponent + b_exponent), unpack(c)];
    terms.sort_by_key(|&(value, exponent)| (value != 0, exponent));
    let [(low, low_exponent), (high, high_exponent)] = terms;
    // Beyond this gap the low term lies under every bit that rounding looks at, wherever it is.
    let gap = (high_exponent - low_exponent).clamp(0, 76);
    match (high << gap) + low {
        0 if (a ^ b) >> 31 == c >> 31 => c & 1 << 31,
        0 => u32::from(rounding == Rounding::Down) << 31,
        sum => pack(sum, high_exponent - gap, [8, 23], rounding),
    }
}

fn finite(bits: &u32) -> bool {
    f32::from_bits(*bits).is_finite()
}

#[sized_test(in_150_000_draws = 150_000, in_20_million_draws = 20_000_000)]
fn soft_floats_agree_with_exact_arithmetic_in_every_direction(count: usize) {
    for [a, b, c] in triples(count).filter(|triple| triple.iter().all(finite)) {
        for &to in Rounding::ALL {
            let soft =
                [soft::multiply_add(a, b, c, to), soft::add(a, c, to), soft::multiply(a, b, to)];
            let exact = [[a, b, c], [a, ONE, c], [a, b, (a ^ b) & 1 << 31]];
            assert_eq!(
                soft,
                exact.map(|each| exact_multiply_add(each, to)),
                "{to:?} {:x?}",
                [a, b, c]
            );
        }
    }
}

#[sized_test(in_150_000_draws = 150_000, in_20_million_draws = 20_000_000)]
fn host_arithmetic_agrees_with_soft_floats(count: usize) {
    let to = Rounding::Nearest;
    for [a, b, c] in triples(count) {
        let host = [host::multiply_add(a, b, c), host::add(a, c), host::multiply(a, b)];
        let soft = [soft::multiply_add(a, b, c, to), soft::add(a, c, to), soft::multiply(a, b, to)];
        assert_eq!(host.map(canonical), soft, "{:x?}", [a, b, c]);
        let (quick, is_doubtful) = host::multiply_add_twice_rounded(a, b, c);
        assert!(is_doubtful || canonical(quick) == soft[0], "{:x?}", [a, b, c]);
    }
}

#[sized_test(in_150_000_draws = 150_000, in_20_million_draws = 20_000_000)]
fn soft_multiply_add_agrees_with_the_hosts_own(count: usize) {
    for [a, b, c] in triples(count) {
        let native = f32::from_bits(a).mul_add(f32::from_bits(b), f32::from_bits(c));
        let soft = soft::multiply_add(a, b, c, Rounding::Nearest);
        assert_eq!(canonical(native.to_bits()), soft, "{:x?}", [a, b, c]);
    }
}

#[sized_test(in_150_000_draws = 150_000, in_20_million_draws = 20_000_000)]
fn host_conversions_agree_with_soft_floats(count: usize) {
    for ([value, ..], &to) in triples(count).zip(Rounding::ALL.iter().cycle()) {
        let whole = soft::single(value).round_to_integral(soft::direction(to));
        assert_eq!(canonical(host::round(value, to)), soft::bits(whole), "{to:?} {value:#x}");
        let integer = whole.value.to_i128(64).value;
        for (signed, range) in [(true, -(1 << 31)..1 << 31), (false, 0..1 << 32)] {
            let nearest = integer.clamp(range.start, range.end - 1) as u32;
            assert_eq!(host::to_integer(value, signed, to), nearest, "{to:?} {value:#x}");
            let soft = soft::from_integer(value, signed, Rounding::Nearest);
            assert_eq!(host::from_integer(value, signed), soft, "{value:#x}");
        }
    }
}

#[sized_test(in_150_000_draws = 150_000, in_20_million_draws = 20_000_000)]
fn soft_conversions_agree_with_exact_arithmetic(count: usize) {
    let values =
        triples(count).map(|[value, ..]| value).filter(|value| finite(value) && value << 1 != 0);
    for (value, &to) in values.zip(Rounding::ALL.iter().cycle()) {
        let (significand, exponent) = unpack(value);
        assert_eq!(
            soft::to_half(value, to),
            pack(significand, exponent, [5, 10], to),
            "{value:#x}"
        );
        for (signed, integer) in [(true, (value as i32).into()), (false, value.into())] {
            let exact = pack(integer, 0, [8, 23], to);
            assert_eq!(soft::from_integer(value, signed, to), exact, "{to:?} {value:#x}");
        }
    }
}

#[test]
fn every_half_survives_a_trip_through_single_precision() {
    for half in 0..=0xffff {
        let expected = if half & 0x7fff > 0x7c00 { 0x7fff } else { half };
        assert_eq!(soft::to_half(soft::from_half(half | 0xabcd_0000), Rounding::Up), expected);
    }
}
