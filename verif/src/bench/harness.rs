//! What every bench is made of: a simulator with its ports by name, and seeded randomness.

use std::collections::HashMap;
use std::fmt::Display;

use heddle_hdl::{Design, Options, Port};
use heddle_isa::Config;
use heddle_runtime::hardware::Simulate;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Failure, Passed, Run};

pub type Checked = Result<(), Failure>;

pub fn require(holds: bool, otherwise: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Failure::new(otherwise)) }
}

pub fn expect(what: impl Display, got: u64, expected: u64) -> Checked {
    require(got == expected, format_args!("{what} is {got:#x}, but should be {expected:#x}"))
}

/// Names the first 32-bit word that differs.
pub fn expect_words(what: impl Display, got: &[u8], expected: &[u8]) -> Checked {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let words = got.chunks(4).map(word).zip(expected.chunks(4).map(word));
    words.enumerate().try_for_each(|(at, (got, expected))| {
        require(
            got == expected,
            format_args!("{what} has {got:#010x} in word {at}, but should have {expected:#010x}"),
        )
    })
}

/// More than any component needs to answer what it has taken.
const PATIENCE: u64 = 100_000;
/// Cycles for which the rates of [`Bench::sometimes`] hold.
const WEATHER_CYCLES: u64 = 64;

pub struct Bench {
    pub random: ChaCha8Rng,
    /// Whether the module is a user's Verilog.
    pub is_replaced: bool,
    run: Run,
    module: String,
    simulator: Box<dyn Simulate>,
    cycle: u64,
    ports: HashMap<String, Port>,
    rates: HashMap<&'static str, f64>,
}

impl Bench {
    pub fn new(design: &Design, name: &str, run: &Run) -> Result<Self, Failure> {
        let mut options = Options::default();
        (options.seed, options.covers, options.collisions_are_garbage) =
            (Some(run.seed), true, true);
        options.trace = run.wave.as_ref().map(|wave| wave.trace.clone());
        let simulator = heddle_synth::simulate(design, options).map_err(Failure::of_host)?;
        let ports =
            design.ports().into_iter().map(|it| Ok((it.name.clone(), simulator.port(&it.name)?)));
        Ok(Self {
            random: ChaCha8Rng::seed_from_u64(run.seed),
            run: run.clone(),
            is_replaced: !design.foreign().is_empty(),
            module: name.to_owned(),
            cycle: 0,
            ports: ports.collect::<Result<_, heddle_hdl::Error>>().map_err(Failure::of_host)?,
            simulator,
            rates: HashMap::new(),
        })
    }

    /// Closes the waveform, and says where a failure happened.
    pub fn finish(mut self, checked: Checked) -> Result<Passed, Failure> {
        if checked.is_err() {
            // The waveform takes a cycle at its edge. What else goes wrong there is of no interest.
            let _ = self.simulator.step();
        }
        self.simulator.finish_trace().map_err(Failure::of_host)?;
        let Self { module, run, cycle, simulator, .. } = self;
        let locate =
            |why| Failure::new(format!("`{module}`, seed {}, cycle {cycle}: {why}", run.seed));
        checked.map_err(locate)?;
        Ok(Passed { cycles: cycle, kernels: None, covers: simulator.covers() })
    }

    pub fn cycle(&self) -> u64 {
        self.cycle
    }

    /// Whether there is more stimulus to give.
    pub fn stimulating(&self) -> bool {
        self.cycle() < self.run.cycles
    }

    /// Fails once the component has had ample time to answer the last of the stimulus.
    pub fn expect_progress(&self) -> Checked {
        self.expect_progress_since(self.run.cycles)
    }

    pub fn expect_progress_since(&self, cycle: u64) -> Checked {
        require(
            self.cycle() < cycle + PATIENCE,
            format_args!("it has not finished its work since cycle {cycle}"),
        )
    }

    /// Compares an output with what it should be.
    pub fn expect(&mut self, port: &str, expected: impl Into<u64>) -> Checked {
        expect(format_args!("`{port}`"), self.get(port), expected.into())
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

    /// Lets ECC's arrays be scrubbed, in cycles that do not count.
    pub fn scrub(&mut self, config: &Config) -> Checked {
        (0..config.scrub_cycles()).try_for_each(|_| self.simulator.step().map_err(Failure::new))
    }

    pub fn step(&mut self) -> Checked {
        if self.cycle().is_multiple_of(WEATHER_CYCLES) {
            self.rates.clear();
        }
        self.simulator.step().map_err(Failure::new)?;
        self.cycle += 1;
        Ok(())
    }
}
