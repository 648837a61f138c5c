//! The directed tests that go with a seed, and the report of one that fails.

use std::path::Path;

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::InputError;
use heddle_runtime::hardware::{RtlOptions, Wave};

use crate::campaign::SEEDS_PER_MACHINE;
use crate::directed::{Bench, Test};
use crate::store::create_folder;

/// The first of a machine's seeds have none, so that a bug which both can find is met by a kernel, which can be shrunk.
const PLAIN_SEEDS: u64 = SEEDS_PER_MACHINE / 2;
/// The cycles of the waveform before a failure.
const WINDOW: u64 = 2000;

/// A directed test that went wrong.
pub struct Failed {
    test: Test,
    why: String,
    /// In its last launch.
    cycle: u64,
}

/// A machine's seeds together run every test once, and each time with other random numbers.
pub fn tests_of(seed: u64) -> impl Iterator<Item = Test> {
    let turns = (PLAIN_SEEDS..SEEDS_PER_MACHINE).cycle().zip(Test::all());
    let own = turns.filter(move |(turn, _)| *turn == seed % SEEDS_PER_MACHINE);
    (0..)
        .zip(own)
        .map(move |(number, (_, test))| test.with_seed(seed.wrapping_mul(16).wrapping_add(number)))
}

/// Runs those of a seed's tests that suit the machine.
pub fn run(bench: &mut Bench, seed: u64) -> Result<(), Failed> {
    tests_of(seed).try_for_each(|test| attempt(bench, test))
}

fn attempt(bench: &mut Bench, test: Test) -> Result<(), Failed> {
    if !bench.suits(test) {
        return Ok(());
    }
    test.run(bench, super::MAX_CYCLES).map(drop).map_err(|why| Failed {
        test,
        why,
        cycle: bench.last_cycle,
    })
}

impl Failed {
    /// Runs the test again for `failure.fst`, and gives the report, which it also leaves in the folder.
    pub fn save(
        &self,
        folder: &Path,
        design: &Design,
        config: &Config,
        seed: u64,
    ) -> Result<String, InputError> {
        let Self { test, why, cycle } = self;
        create_folder(folder)?;
        let (path, mut options) = (folder.join("failure.fst"), RtlOptions::default());
        let wave = options.wave.insert(Wave::new(&path));
        wave.trace.cycles = cycle.saturating_sub(WINDOW)..cycle + 1;
        let refusal = |error: heddle_runtime::EngineError| InputError::new(error.to_string());
        let mut bench = Bench::new(design, config, options).map_err(refusal)?;
        let _ = attempt(&mut bench, *test);
        bench.rig.close().map_err(refusal)?;

        let report = format!(
            "directed test `{}`: {why}\n  in this test, {}\nwaveform: {}\nto see it again, give the same command `--seeds {seed}..{}`",
            test.family,
            test.summary(),
            path.display(),
            seed + 1,
        );
        let path = folder.join("report.txt");
        let written = std::fs::write(&path, format!("{report}\n"));
        written
            .map(|()| report)
            .map_err(|error| InputError::in_file(&path, format!("cannot write it: {error}")))
    }
}
