//! Random choices and corner values.
//!
//! Kernels recorded on silicon are kept as seeds, so these use nothing but ChaCha's own stream,
//! which no release of a library may change.

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (self.0.next_u64() % u64::from(limit)) as u32
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }

    /// An integer of so many bits, more often than not one that an optimiser has a rule for.
    pub fn integer(&mut self, bits: u32) -> u64 {
        let (any, power) = (self.0.next_u64(), 1u64 << self.below(bits));
        let value = match self.below(12) {
            0 => self.pick(&[0, 1, u64::MAX]),
            1 => u64::from(self.below(9)).wrapping_sub(4),
            2 => self.below(70).into(),
            3 => power,
            4 => power - 1,
            5 => power.wrapping_neg(),
            6 => (1u64 << self.pick(&[7, 8, 15, 16, 31, 32, bits - 1])) - (any & 1),
            7 => any >> self.below(64),
            8 => any << (bits / 2),
            _ => any,
        };
        value & (u64::MAX >> (64 - bits))
    }

    /// The bits of an FP32 number.
    pub fn float(&mut self) -> u32 {
        // The biased exponents of: subnormals; products that underflow; FP16's subnormals and
        // largest; the last fraction; the largest integers; products that overflow; infinity.
        const CORNERS: [u32; 11] = [0, 1, 63, 110, 142, 150, 158, 190, 191, 254, 255];
        let magnitude = match self.below(8) {
            0 => self.pick(&[0.0, 1.0, 2.0, 0.5f32]).to_bits(),
            1 => (self.below(64) as f32 / 4.0).to_bits(),
            2 | 3 => self.pick(&CORNERS) << 23 | self.integer(23) as u32,
            _ => (122 + self.below(14)) << 23 | self.below(1 << 23),
        };
        self.below(2) << 31 | magnitude
    }

    /// A word of memory, which may be read as either.
    pub fn word(&mut self) -> u32 {
        if self.percent(50) { self.float() } else { self.integer(32) as u32 }
    }
}
