//! What every bench is made of: a simulator with its ports by name, and seeded randomness.

use std::collections::HashMap;
use std::fmt::{self, Debug};

use heddle_hdl::{Cover, Design, Options, Port, Simulator};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// How to run a bench.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Decides the stimulus, and the first contents of RAM and unreset registers.
    pub seed: u64,
    /// Cycles of stimulus.
    pub cycles: u64,
    /// An output whose lowest bit the bench sees inverted, to show that it notices.
    pub corrupt: Option<String>,
}

impl Run {
    /// A run in which nothing is corrupted.
    pub fn new(seed: u64, cycles: u64) -> Self {
        Self { seed, cycles, corrupt: None }
    }
}

/// Why a bench failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(String);

impl Failure {
    pub(crate) fn new(reason: impl ToString) -> Self {
        Self(reason.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

pub type Checked = Result<(), Failure>;

pub fn expect<T: PartialEq + Debug>(what: impl fmt::Display, got: T, expected: T) -> Checked {
    if got == expected {
        return Ok(());
    }
    Err(Failure(format!("{what} is {got:x?}, but should be {expected:x?}")))
}

/// Cycles for which the rates of [`Bench::sometimes`] hold.
const WEATHER_CYCLES: u64 = 64;

pub struct Bench {
    pub random: ChaCha8Rng,
    run: Run,
    module: String,
    simulator: Simulator,
    ports: HashMap<String, Port>,
    rates: HashMap<&'static str, f64>,
}

impl Bench {
    pub fn new(design: &Design, run: &Run) -> Result<Self, Failure> {
        let mut options = Options::default();
        (options.seed, options.covers) = (Some(run.seed), true);
        let simulator = Simulator::new(design, options).map_err(Failure::new)?;
        let ports =
            design.ports().into_iter().map(|it| Ok((it.name.clone(), simulator.port(&it.name)?)));
        Ok(Self {
            random: ChaCha8Rng::seed_from_u64(run.seed),
            run: run.clone(),
            module: design.name().to_owned(),
            ports: ports.collect::<Result<_, heddle_hdl::Error>>().map_err(Failure::new)?,
            simulator,
            rates: HashMap::new(),
        })
    }

    pub fn locate(&self, failure: Failure) -> Failure {
        Failure(format!(
            "`{}`, seed {}, cycle {}: {failure}",
            self.module,
            self.run.seed,
            self.cycle()
        ))
    }

    pub fn covers(&self) -> Vec<Cover> {
        self.simulator.covers()
    }

    pub fn cycle(&self) -> u64 {
        self.simulator.cycle()
    }

    /// Whether there is more stimulus to give.
    pub fn stimulating(&self) -> bool {
        self.cycle() < self.run.cycles
    }

    /// Fails once the component has had ample time to answer the last of the stimulus.
    pub fn expect_progress(&self) -> Checked {
        expect("whether it has drained in time", self.cycle() < self.run.cycles + 100_000, true)
    }

    /// A coin whose bias changes every so often, to give both bursts and lulls.
    pub fn sometimes(&mut self, coin: &'static str) -> bool {
        let rates = [0.05, 0.3, 0.7, 1.0];
        let rate = *self
            .rates
            .entry(coin)
            .or_insert_with(|| rates[self.random.random_range(0..rates.len())]);
        self.random.random_bool(rate)
    }

    pub fn random_bits(&mut self, width: usize) -> u64 {
        self.random.random::<u64>() >> (64 - width)
    }

    pub fn random_bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.random.random()).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.ports.contains_key(name)
    }

    /// How many ports, counting from 0, `name` finds.
    pub fn count(&self, name: impl Fn(usize) -> String) -> usize {
        (0..).take_while(|&n| self.has(&name(n))).count()
    }

    fn port(&self, name: &str) -> Port {
        *self.ports.get(name).unwrap_or_else(|| panic!("`{}` has no port `{name}`", self.module))
    }

    pub fn width(&self, name: &str) -> usize {
        self.port(name).width()
    }

    pub fn set(&mut self, name: &str, value: impl Into<u64>) {
        self.simulator.set(self.port(name), value.into());
    }

    pub fn get(&mut self, name: &str) -> u64 {
        self.simulator.get(self.port(name)) ^ u64::from(self.run.corrupt.as_deref() == Some(name))
    }

    pub fn is(&mut self, name: &str) -> bool {
        self.get(name) != 0
    }

    /// Sets a port of any width, from its lowest byte up.
    pub fn set_bytes(&mut self, name: &str, bytes: &[u8]) {
        let word =
            |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        self.simulator.set_words(self.port(name), &bytes.chunks(8).map(word).collect::<Vec<_>>());
    }

    pub fn get_bytes(&mut self, name: &str) -> Vec<u8> {
        let mut words = vec![0; self.width(name).div_ceil(64)];
        self.simulator.get_words(self.port(name), &mut words);
        words[0] ^= u64::from(self.run.corrupt.as_deref() == Some(name));
        words.into_iter().flat_map(u64::to_le_bytes).take(self.width(name).div_ceil(8)).collect()
    }

    /// A random value for a port of any width.
    pub fn random_for(&mut self, name: &str) -> Vec<u8> {
        let width = self.width(name);
        let mut bytes = self.random_bytes(width.div_ceil(8));
        bytes[(width - 1) / 8] >>= width.next_multiple_of(8) - width;
        bytes
    }

    pub fn step(&mut self) -> Checked {
        if self.cycle().is_multiple_of(WEATHER_CYCLES) {
            self.rates.clear();
        }
        self.simulator.step().map_err(Failure::new)
    }
}
