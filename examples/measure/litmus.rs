//! Litmus tests between two SMs, in lockstep, with random delays and a memory under stress.

use std::collections::BTreeMap;

use heddle_gpu::{Config, Device, EngineKind, Module, Shape, Simulation};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Result, to_bytes, to_words};

/// In the order of `litmus.cu`, each with the outcome that fences forbid.
const TESTS: [(&str, [u32; 2]); 4] = [
    ("message passing", [1, 0]),
    ("store buffering", [0, 0]),
    ("load buffering", [1, 1]),
    ("coherence", [1, 0]),
];
const TRIALS: usize = 1000;
const LONGEST_DELAY: u32 = 400;

fn open() -> Result<Device> {
    let mut config = Config::tiny();
    (config.sms, config.l2_slices, config.lanes, config.banks, config.memory_latency) =
        (2, 2, 16, 16, 20);
    let mut simulation = Simulation::new(EngineKind::Rtl);
    (simulation.lockstep, simulation.stress) = (true, Some(1));
    Ok(simulation.open(&config)?)
}

/// How often each pair of values was seen.
fn run(
    device: &mut Device,
    test: usize,
    fenced: bool,
    trials: usize,
) -> Result<BTreeMap<[u32; 2], usize>> {
    device.free_all();
    let module = device.load(&Module::from_ptx("litmus.ptx", include_str!("litmus.ptx"))?)?;
    let (locations, arrivals) = (device.allocate(256 * trials)?, device.allocate(4)?);
    let (delays, seen) = (device.allocate(8 * trials)?, device.allocate(8 * trials)?);
    let mut random = ChaCha8Rng::seed_from_u64(test as u64);
    device
        .write(delays, &to_bytes((0..2 * trials).map(|_| random.random_range(0..LONGEST_DELAY))))?;

    let numbers = [test as u32, fenced.into(), trials as u32].map(Into::into);
    let arguments = [&numbers[..], &[locations, arrivals, delays, seen].map(Into::into)].concat();
    device.launch(&module, "litmus", Shape::linear(2, 1), &arguments)?;
    let mut counts = BTreeMap::new();
    for &outcome in to_words(device.read(seen, 8 * trials)?).as_chunks().0 {
        *counts.entry(outcome).or_default() += 1;
    }
    Ok(counts)
}

pub fn report() -> Result<()> {
    let device = &mut open()?;
    for (test, (name, weak)) in TESTS.into_iter().enumerate() {
        println!("{name}, where {weak:?} is weak");
        for (fenced, label) in [(false, "without fences"), (true, "with fences")] {
            println!("  {label:14}  {:?}", run(device, test, fenced, TRIALS)?);
        }
    }
    Ok(())
}

/// An SM never lets a store pass a load, and one address is always coherent.
#[test]
fn weak_outcomes_need_a_stale_l1_and_fences_forbid_them() {
    let device = &mut open().unwrap();
    for (test, (name, weak)) in TESTS.into_iter().enumerate() {
        let [unfenced, fenced] = [false, true].map(|it| run(device, test, it, 100).unwrap());
        assert!(fenced.len() >= 2 && !fenced.contains_key(&weak), "{name}: {fenced:?}");
        assert_eq!(unfenced.contains_key(&weak), test < 2, "{name}: {unfenced:?}");
    }
}

#[heddle_tiers::full_test]
fn weak_outcomes_are_as_frequent_as_the_manual_says() {
    let device = &mut open().unwrap();
    let rows = ["Message passing", "Store buffering", "Load buffering", "Coherence of one address"];
    for (test, ((_, weak), row)) in TESTS.into_iter().zip(rows).enumerate() {
        let counts = [false, true].map(|fenced| run(device, test, fenced, TRIALS).unwrap());
        let counts = counts.map(|counts| counts.get(&weak).map_or(0, |&count| count as u64));
        assert_eq!(counts[1], 0, "{row}");
        let row = format!("| {row} | {{}} | {{}} |");
        heddle_figures::hold("docs/chip.md", &row, &counts.map(heddle_figures::grouped));
    }
}
