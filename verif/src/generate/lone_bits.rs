//! Floats for which one bit alone, far below the result, decides the rounding. Random bits never have that.

use rand::Rng;

/// The widths of a float's fields.
#[derive(Clone, Copy)]
pub struct Float {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Float {
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// With either sign.
    fn number(self, random: &mut impl Rng, exponent: i32, fraction: u64) -> u64 {
        let head = u64::from(random.random::<bool>()) << self.exponent_bits;
        let head = head | (self.bias() + exponent) as u64;
        head << self.fraction_bits | fraction & ((1 << self.fraction_bits) - 1)
    }

    /// Two significands whose product's lowest one, at bit `position`, has nearly a fraction of zeros above it.
    fn factors(self, random: &mut impl Rng, position: u32) -> [u64; 2] {
        let leading = 1u64 << (self.fraction_bits - position);
        let odd = leading | random.random_range(0..leading) | 1;
        // Each step of Newton's method doubles the bits of the inverse that are right.
        let step =
            |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
        [odd << position, (0..5).fold(odd, step)]
    }

    /// The operands of a multiply-add. The bit lies anywhere in the product or in the addend.
    pub fn multiply_add(self, random: &mut impl Rng) -> [u64; 3] {
        let last = self.fraction_bits as i32;
        let position = random.random_range(0..last);
        let bit = 1 << position;
        // The fractions, and how far the addend lies above the product.
        let ([a, b], c, above) = match random.random_range(0..5) {
            // The addend pushes a factor's bit out of the result, or one of the product's lower half.
            0 => ([bit, 0], 0, random.random_range(position..=last + 3)),
            1 => (self.factors(random, position as u32), 0, random.random_range(-2..=position + 1)),
            // The product pushes out a bit of the addend, or all of it, or a subnormal one.
            2 => ([0, 0], bit, random.random_range(-last - 2..=-position)),
            3 => ([0, 0], 0, random.random_range(-2 * last - 14..last + 7)),
            _ => ([0, 0], bit, -self.bias()),
        };
        [(a, 0), (b, 0), (c, above)]
            .map(|(fraction, exponent)| self.number(random, exponent, fraction))
    }

    /// Two terms whose sum would be a tie, but for that bit.
    pub fn sum(self, random: &mut impl Rng) -> [u64; 2] {
        let position = random.random_range(0..self.fraction_bits);
        let half = random.random_range(position + 1..=self.fraction_bits);
        let (exponent, fraction) = (random.random_range(-100..100), random.random());
        let smaller = self.number(random, exponent - 1 - half as i32, 1 << half | 1 << position);
        let larger = self.number(random, exponent, fraction);
        if random.random() { [larger, smaller] } else { [smaller, larger] }
    }
}
