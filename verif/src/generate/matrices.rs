//! Matrices whose products are hard to get right.

use heddle_isa::field::Product;
use rand::Rng;

use super::values::{self, pick};
use crate::model::Lanes;

/// A word of floats that have so many `bits`, with exponents of about `centre`. Half are zeros if it is `sparse`.
fn floats(
    random: &mut impl Rng,
    [bits, exponent_bits]: [u32; 2],
    centre: i32,
    spread: i32,
    sparse: bool,
) -> u32 {
    let (low, top) = (bits - 1 - exponent_bits, (1 << exponent_bits) - 1);
    (0..32).step_by(bits as usize).fold(0, |word, place| {
        let exponent = (centre + top / 2 + random.random_range(-spread..=spread)).clamp(0, top - 1);
        let exponent = if random.random_ratio(1, 1000) { top } else { exponent };
        let fraction =
            values::integer(random).rotate_left(pick(random, &[0, low - 1, 13])) % (1 << low);
        let magnitude = if sparse && random.random_ratio(7, 8) {
            0
        } else {
            (exponent as u32) << low | fraction
        };
        word | (u32::from(random.random::<bool>()) << (bits - 1) | magnitude) << place
    })
}

/// The registers of A, B and C. The terms of a sum overlap, anywhere from below the least number to above the greatest,
/// and sometimes cancel in pairs.
pub fn matrices(random: &mut impl Rng, product: Product) -> [[Lanes; 4]; 3] {
    let (factor, sum) = match product {
        Product::F16 => ([16, 5], [32, 8]),
        Product::Packed => ([16, 5], [16, 5]),
        Product::Bf16 => ([16, 8], [32, 8]),
        Product::Tf32 => ([32, 8], [32, 8]),
        _ => {
            return std::array::from_fn(|_| {
                [(); 4].map(|()| std::array::from_fn(|_| values::integer(random)))
            });
        }
    };
    let reach = 1 << (factor[1] - 1);
    let ends = [
        random.random_range(-2 * reach..=-reach + 4).max(-reach - 32),
        random.random_range(reach - 8..=reach),
    ];
    let scale = pick(random, &[0, ends[0], ends[0], ends[1]]);
    let left = scale / 2 + random.random_range(-reach / 2..=reach / 2);
    let (spread, sparse) = (pick(random, &[0, 1, 3, 14]), random.random_ratio(1, 4));
    let mut all = [(factor, left), (factor, scale - left), (sum, scale)].map(|(format, centre)| {
        [(); 4].map(|()| std::array::from_fn(|_| floats(random, format, centre, spread, sparse)))
    });
    if random.random_ratio(1, 3) {
        let [a, b, _] = &mut all;
        let signs = if factor[0] == 16 { 0x8000_8000 } else { 0x8000_0000 };
        [a[2], a[3], b[1]] = [a[0].map(|it| it ^ signs), a[1].map(|it| it ^ signs), b[0]];
    }
    all
}
