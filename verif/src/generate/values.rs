//! Random words, most of them at or near a corner.

use rand::Rng;

/// One of `choices`, which must not be empty.
pub fn pick<T: Copy>(random: &mut impl Rng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

pub fn word(random: &mut impl Rng) -> u32 {
    if random.random() { float(random) } else { integer(random) }
}

pub fn two_words(random: &mut impl Rng) -> u64 {
    match random.random_range(0..6) {
        0 => double(random),
        _ => u64::from(word(random)) << 32 | u64::from(word(random)),
    }
}

/// Runs of ones make long carries, and small numbers make shifts that mean something.
pub fn integer(random: &mut impl Rng) -> u32 {
    let ones_from = |bit: u32| u32::MAX.unbounded_shl(bit);
    let [first, second] = [(); 2].map(|()| random.random_range(0..=32));
    match random.random_range(0..8) {
        0 => random.random_range(0..=66),
        1 => random.random_range(-4..=4i32).cast_unsigned(),
        2 => ones_from(first) ^ ones_from(second),
        3 => ones_from(first).wrapping_neg().wrapping_add_signed(random.random_range(-1..=1)),
        4 => pick(random, &[i32::MIN, i32::MAX, i32::MIN + 1, -1]).cast_unsigned(),
        5 => random.random::<u32>().unbounded_shr(first),
        _ => random.random(),
    }
}

pub fn float(random: &mut impl Rng) -> u32 {
    // The biased exponents of: subnormals; products that underflow; FP16's subnormals; one; FP16's
    // largest; the last with a fraction; the integers' largest; products that overflow; infinity.
    const CORNERS: [i32; 10] = [0, 0, 58, 64, 108, 143, 150, 158, 191, 255];
    let exponent = match random.random_range(0..8) {
        0..3 => 127 + random.random_range(-3..=6),
        3..5 => pick(random, &CORNERS) + random.random_range(-1..=1),
        5 => pick(random, &CORNERS) + random.random_range(-12..=12),
        _ => random.random_range(0..=255),
    };
    let fraction = match random.random_range(0..8) {
        0 => 0,
        1 | 2 => random.random::<u32>() << random.random_range(8..23),
        _ => integer(random),
    };
    random.random::<u32>() << 31 | (exponent.clamp(0, 255) as u32) << 23 | fraction & 0x7f_ffff
}

/// FP64's exponent bias, and the bits of its fraction.
const BIAS: i32 = 1023;
const FRACTION: u32 = 52;

fn exponent(double: u64) -> i32 {
    (double >> FRACTION & 0x7ff) as i32
}

fn with_exponent(double: u64, exponent: i32) -> u64 {
    double & !(0x7ff << FRACTION) | (exponent.clamp(0, 0x7ff) as u64) << FRACTION
}

/// As [`integer`], with 64 bits.
pub fn long(random: &mut impl Rng) -> u64 {
    let [first, second] = [(); 2].map(|()| u64::MAX.unbounded_shl(random.random_range(0..=64)));
    match random.random_range(0..6) {
        0 => first ^ second,
        1 => first.wrapping_neg().wrapping_add_signed(random.random_range(-1..=1)),
        2 => random.random::<u64>() & (first ^ second),
        3 => u64::from(integer(random)) << 32 | u64::from(integer(random)),
        _ => random.random(),
    }
}

pub fn double(random: &mut impl Rng) -> u64 {
    // The exponents of: subnormals; products that underflow; FP32's least subnormal and normal; a
    // half; the integers' largest; the last with a fraction; FP32's largest; products that
    // overflow; infinity.
    const CORNERS: [i32; 12] = [-1023, -1023, -511, -149, -126, -1, 31, 52, 63, 127, 512, 1024];
    let exponent = match random.random_range(0..8) {
        0 | 1 => random.random_range(-3..=66),
        2..6 => pick(random, &CORNERS) + random.random_range(-1..=1),
        6 => pick(random, &CORNERS) + random.random_range(-26..=26),
        _ => random.random_range(-BIAS..=BIAS),
    };
    let fraction = match random.random_range(0..8) {
        0 => 0,
        1 | 2 => random.random::<u64>() << random.random_range(16..FRACTION),
        _ => long(random),
    };
    with_exponent(random.random::<u64>() << 63 | fraction & u64::MAX >> 1, BIAS + exponent)
}

/// Two factors, and two addends that meet their product at any distance, or all but cancel it.
pub fn doubles(random: &mut impl Rng) -> [u64; 4] {
    let [a, mut b] = [(); 2].map(|()| double(random));
    match random.random_range(0..6) {
        0 | 1 => {
            let product = pick(random, &[-53, -26, 0, 0, 1, BIAS, 2 * BIAS]);
            b = with_exponent(b, product + random.random_range(-3..=3) + BIAS - exponent(a));
        }
        2 => b = with_exponent(b, exponent(a) + random.random_range(-56..=56)),
        3 => b = a ^ long(random) >> random.random_range(11..64),
        _ => {}
    }
    let product = (f64::from_bits(a) * f64::from_bits(b)).to_bits();
    // The sign and payload of a NaN depend on the host.
    let product = if f64::from_bits(product).is_nan() { a } else { product };
    let distant = exponent(a) + exponent(b) - BIAS + random.random_range(-110..=58);
    let near = product ^ long(random) >> random.random_range(11..64);
    [a, b, with_exponent(double(random), distant), near]
}
