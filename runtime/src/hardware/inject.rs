//! Flips bits in the arrays that ECC protects, as radiation would.

use std::collections::HashMap;

use bitvec::vec::BitVec;
use heddle_hdl::{MemoryInfo, Simulator};
use heddle_isa::Config;
use heddle_isa::abi::CHECK_BITS;
use rand::seq::{IndexedRandom, index};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// What the path of each kind of array has in it. Each kind is hit equally often.
const KINDS: [&[&str]; 4] = [
    &["register_file.bank"],
    &["shared_memory.bank", "shared_memory.lendable_bank"],
    &["l1.data"],
    &["l2.data"],
];

/// Which bits to flip while launches run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Injection {
    /// Decides when and where.
    pub seed: u64,
    /// The chance in each cycle, from 0 to 1, that a word is hit. One that is still damaged is spared.
    pub rate: f64,
    /// Flip two of the word's bits rather than one.
    pub double: bool,
}

impl Injection {
    /// Single bits.
    pub fn new(seed: u64, rate: f64) -> Self {
        Self { seed, rate, double: false }
    }
}

pub(super) struct Injector {
    injection: Injection,
    random: ChaCha8Rng,
    word_bits: usize,
    /// The arrays of each kind, with their numbers in the simulator.
    arrays: Vec<Vec<(usize, MemoryInfo)>>,
    /// What each hit left in its word, by array, row and first bit.
    damaged: HashMap<(usize, usize, usize), BitVec>,
    pub hits: u64,
}

impl Injector {
    pub fn new(injection: Injection, config: &Config, simulator: &Simulator) -> Self {
        let of_kind = |names: &[&str]| {
            let all = simulator.memories().into_iter().enumerate();
            all.filter(|(_, it)| names.iter().any(|name| it.path.contains(name)))
                .collect::<Vec<_>>()
        };
        Self {
            injection,
            random: ChaCha8Rng::seed_from_u64(injection.seed),
            word_bits: u32::BITS as usize + if config.ecc { CHECK_BITS } else { 0 },
            arrays: KINDS.map(of_kind).into_iter().filter(|kind| !kind.is_empty()).collect(),
            damaged: HashMap::new(),
            hits: 0,
        }
    }

    pub fn cycle(&mut self, simulator: &mut Simulator) {
        let (random, word_bits) = (&mut self.random, self.word_bits);
        if random.random::<f64>() >= self.injection.rate {
            return;
        }
        let chosen = self.arrays.choose(random).and_then(|kind| kind.choose(random));
        let &(array, MemoryInfo { depth, width, .. }) = chosen.expect("a GPU has registers");
        let (row, first) =
            (random.random_range(0..depth), random.random_range(0..width / word_bits) * word_bits);
        let word = |simulator: &Simulator| {
            (first..first + word_bits).map(|bit| simulator.stored_bit(array, row, bit)).collect()
        };
        if self.damaged.get(&(array, row, first)) != Some(&word(simulator)) {
            for bit in index::sample(random, word_bits, 1 + usize::from(self.injection.double)) {
                simulator.flip(array, row, first + bit);
            }
            self.damaged.insert((array, row, first), word(simulator));
            self.hits += 1;
        }
    }
}
