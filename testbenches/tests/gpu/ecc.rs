//! One flipped bit changes nothing, and two never go unnoticed.

use std::collections::BTreeSet;

use heddle_isa::Config;
use heddle_isa::control::{Counter, FaultKind};
use heddle_runtime::hardware::{Injection, RtlEngine, RtlOptions};
use heddle_runtime::{Device, End, Error};
use heddle_tiers::sized_test;
use heddle_verif::Lockstep;

use crate::support::{Case, count, rtl};

/// Between them they write parts of words in every memory, and use atomics in two.
const JOBS: [&str; 4] = ["narrow_types", "histogram", "transpose", "cache_hazards"];

/// Small arrays, so that most words are in use.
fn machine(ecc: bool) -> Config {
    let mut config = Config::tiny();
    (config.ecc, config.small_shared_bytes, config.shared_bytes) = (ecc, 5 << 10, 8 << 10);
    (config.lanes, config.registers, config.memory_latency) = (8, 4096, 20);
    config
}

fn device(config: &Config, injection: Injection, lockstep: bool) -> Device {
    let mut options = RtlOptions::default();
    (options.injection, options.initial_state) = (Some(injection), Some(1));
    if lockstep {
        options.observers.push(Box::new(Lockstep::new(config)));
    }
    rtl(config, options)
}

fn cases() -> [Case; 4] {
    JOBS.map(|name| Case::read(&format!("kernels/{name}/job.toml")))
}

fn injected(device: &Device) -> u64 {
    device.engine::<RtlEngine>().unwrap().injected().unwrap()
}

#[test]
fn ten_thousand_single_flips_are_corrected_and_counted() {
    let mut device = device(&machine(true), Injection::new(1, 0.2), true);
    let mut corrections = 0;
    for case in cases() {
        let report = case.run(&mut device).unwrap_or_else(|why| panic!("{}: {why}", case.name));
        corrections +=
            report.launches.iter().map(|it| count(it, Counter::EccCorrections)).sum::<u64>();
    }
    assert!(
        injected(&device) >= 10_000 && corrections >= 1000,
        "{} {corrections}",
        injected(&device)
    );
}

#[test]
fn the_same_flips_spoil_a_machine_without_ecc() {
    let mut device = device(&machine(false), Injection::new(1, 0.2), true);
    assert!(cases().iter().all(|case| case.run(&mut device).is_err()));
}

/// Either a launch stops with the name of an array, or nothing read the word and the job passes.
#[sized_test(in_100_runs = 100, in_1000_runs = 1000)]
fn a_double_flip_that_is_read_names_its_array(runs: usize) {
    let mut injection = Injection::new(2, 0.01);
    injection.double = true;
    let (mut device, mut blamed) = (device(&machine(true), injection, false), BTreeSet::new());
    for case in cases().iter().cycle().take(runs) {
        let report = case.job.run(&mut device, &mut |_| {}).unwrap();
        match &report.failure {
            Some(Error::Stopped(stopped)) if let End::Fault(fault) = stopped.outcome.end => {
                assert!(fault.is_damage(), "{stopped}");
                blamed.insert(fault.kind);
            }
            other => assert!(report.passed(), "{}: {other:?}", case.name),
        }
    }
    use FaultKind::{L1Error, L2Error, RegisterFileError, SharedMemoryError};
    assert_eq!(blamed, [RegisterFileError, SharedMemoryError, L1Error, L2Error].into());
}
