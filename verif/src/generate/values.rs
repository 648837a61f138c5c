//! Random words, most of them at or near a corner.

use rand::Rng;

/// One of `choices`, which must not be empty.
pub fn pick<T: Copy>(random: &mut impl Rng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

pub fn word(random: &mut impl Rng) -> u32 {
    if random.random() { float(random) } else { integer(random) }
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
