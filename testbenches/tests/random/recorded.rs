//! Random PTX kernels leave the bytes that they left on NVIDIA's silicon.

use heddle_isa::Config;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Device, Module};
use heddle_tiers::sized_test;
use heddle_verif::ptx::Case;
use heddle_verif::{Golden, Lockstep};
use sha2::{Digest, Sha256};

/// The seeds in which ptxas fuses other pairs than Heddle does. docs/compiler-fuzzing.md says why.
const FUSED_OTHERWISE: &[u64] = &[135, 331, 439, 539, 960];

/// A line of the recording. All but the seed are digests.
struct Recording {
    seed: u64,
    case: &'static str,
    /// The output with ptxas's optimiser off, which fuses nothing.
    unoptimised: &'static str,
    /// With the optimiser on, but told not to fuse.
    unfused: &'static str,
    /// With ptxas's defaults.
    fused: &'static str,
}

impl Recording {
    fn all() -> Vec<Self> {
        let lines = include_str!("../../silicon/random.txt").lines();
        let read = |line: &'static str| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [seed, case, unoptimised, unfused, fused] = fields[..] else {
                panic!("a recording has five fields: {line}");
            };
            Self { seed: seed.parse().unwrap(), case, unoptimised, unfused, fused }
        };
        lines.filter(|line| !line.starts_with('#')).map(read).collect()
    }

    /// Of the first `count` seeds, those whose fused output can be trusted: the optimiser changes
    /// nothing else in them.
    fn trusted(count: usize) -> impl Iterator<Item = Self> {
        Self::all().into_iter().take(count).filter(|it| it.unfused == it.unoptimised)
    }

    /// Its case, which must still be the one that was recorded.
    fn case(&self) -> Case {
        let case = Case::new(self.seed, &Config::fermi());
        let files = [case.ptx().as_bytes(), case.job().as_bytes(), case.input()].concat();
        assert!(
            digest(&files) == self.case,
            "the generator has changed: seed {} no longer makes the recorded kernel; record them again",
            self.seed,
        );
        case
    }

    /// The digest of its output, as a launch compiles it.
    fn run(&self, device: &mut Device, fmad: bool) -> String {
        let case = self.case();
        let module = Module::from_ptx(format!("seed {}", self.seed), &case.ptx()).unwrap();
        let outcome = case.run(device, &module.with_fmad(fmad));
        digest(&outcome.unwrap_or_else(|error| panic!("{error}")).1)
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("{:.16x}", Sha256::digest(bytes))
}

/// Requires that those that differ from the card are just the `explained` ones below `count`.
fn differ_only(differing: impl Iterator<Item = Recording>, explained: &[u64], count: usize) {
    let differing: Vec<u64> = differing.map(|recording| recording.seed).collect();
    assert_eq!(differing, explained[..explained.partition_point(|&seed| seed < count as u64)]);
}

#[test]
fn the_generator_still_makes_every_recorded_kernel() {
    let recordings = Recording::all();
    assert_eq!(recordings.len(), 1000);
    recordings.iter().for_each(|recording| drop(recording.case()));
}

#[test]
fn fusing_changes_the_output_of_400_kernels_and_heddle_follows_in_99_of_100() {
    let changed = Recording::trusted(1000).filter(|it| it.fused != it.unfused).count();
    assert!(changed >= 400, "fusing changes only {changed} kernels");
    assert!(100 * FUSED_OTHERWISE.len() <= Recording::trusted(1000).count());
}

#[sized_test(on_300_seeds = 300, on_1000_seeds = 1000)]
fn every_build_of_a_random_kernel_fuses_as_ptxas_did(count: usize) {
    let differs = |recording: &Recording| {
        let checked = recording.case().check(&Config::fermi());
        digest(&checked.unwrap_or_else(|failure| panic!("{failure}")).1) != recording.fused
    };
    differ_only(Recording::trusted(count).filter(differs), FUSED_OTHERWISE, count);
}

#[sized_test(on_150_seeds = 150, on_1000_seeds = 1000)]
fn without_fmad_a_random_kernel_runs_as_it_is_written(count: usize) {
    let mut device = Device::new(Box::new(Golden::new(&Config::fermi())));
    let differs = |it: &Recording| it.run(&mut device, false) != it.unoptimised;
    differ_only(Recording::all().into_iter().take(count).filter(differs), &[], count);
}

#[sized_test(on_25_seeds = 25, on_250_seeds = 250)]
fn random_kernels_on_the_rtl_match_silicon(count: usize) {
    let config = Config::tiny();
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(&config)));
    let engine = RtlEngine::new(&heddle_rtl::gpu(&config).unwrap(), &config, options).unwrap();
    let mut device = Device::new(Box::new(engine));
    let differs = |it: &Recording| it.run(&mut device, true) != it.fused;
    differ_only(Recording::trusted(count).filter(differs), FUSED_OTHERWISE, count);
}

/// One of this kernel's builds has nine registers, a stack pointer and a guarded `dfma`.
#[test]
fn a_guarded_multiply_add_of_pairs_fits_beside_the_stack_pointer() {
    let recording = &Recording::all()[397];
    let (_, output) = recording.case().check(&Config::fermi()).unwrap();
    assert_eq!(digest(&output), recording.fused);
}

#[test]
fn one_wrong_bit_does_not_match_silicon() {
    let recording = Recording::trusted(1000).next().unwrap();
    let (_, mut output) = recording.case().check(&Config::fermi()).unwrap();
    assert_eq!(digest(&output), recording.fused);
    output[41] ^= 1;
    assert_ne!(digest(&output), recording.fused);
}

#[test]
#[should_panic(expected = "the generator has changed")]
fn a_kernel_other_than_the_recorded_one_is_named_as_such() {
    Recording { seed: 1, ..Recording::all().remove(0) }.case();
}
