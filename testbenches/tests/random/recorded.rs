//! Random PTX kernels leave the bytes that they left on NVIDIA's silicon.

use heddle_isa::Config;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Device, Module};
use heddle_testbenches::full;
use heddle_verif::Lockstep;
use heddle_verif::ptx::Case;
use sha2::{Digest, Sha256};

/// The kernels, by version and seed, for which the card gives one output with ptxas's optimiser
/// and another without. docs/compiler-fuzzing.md says what the optimiser gets wrong in each.
const PTXAS_DISAGREES_WITH_ITSELF: &[(usize, &[u64])] =
    &[(1, &[14, 21, 44, 239, 269, 356, 464, 598, 633, 669, 683, 752, 798, 929, 965])];

/// A line of the recording. The last three are digests.
struct Recording {
    version: usize,
    seed: u64,
    case: &'static str,
    unoptimised: &'static str,
    optimised: &'static str,
}

impl Recording {
    fn all() -> Vec<Self> {
        let lines = include_str!("../../silicon/random.txt").lines();
        let read = |line: &'static str| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [version, seed, case, unoptimised, optimised] = fields[..] else {
                panic!("a recording has five fields: {line}");
            };
            let (version, seed) = (version.parse().unwrap(), seed.parse().unwrap());
            Self { version, seed, case, unoptimised, optimised }
        };
        lines.filter(|line| !line.starts_with('#')).map(read).collect()
    }

    /// The first of each version, or all with `HEDDLE_FULL`.
    fn first(count: u64) -> Vec<Self> {
        let mut recordings = Self::all();
        recordings.retain(|each| full() || each.seed < count);
        assert!(recordings.len() as u64 >= count);
        recordings
    }

    /// Its case, which must still be the one that was recorded.
    fn case(&self) -> Case {
        let case = Case::new(self.seed, self.version, &Config::fermi());
        let files = [case.ptx().as_bytes(), case.job().as_bytes(), case.input()].concat();
        assert!(
            digest(&files) == self.case,
            "the generator has changed: version {} no longer makes the recorded kernel of seed {}; \
             put the change in a new version",
            self.version,
            self.seed,
        );
        case
    }

    fn check(&self, output: &[u8]) -> Result<(), String> {
        match digest(output) == self.unoptimised {
            true => Ok(()),
            false => Err(format!("version {}, seed {}: not the card's", self.version, self.seed)),
        }
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("{:.16x}", Sha256::digest(bytes))
}

#[test]
fn the_generator_still_makes_every_recorded_kernel() {
    let recordings = Recording::all();
    assert!(recordings.len() >= 1000);
    recordings.iter().for_each(|recording| drop(recording.case()));
}

#[test]
fn the_two_recordings_of_a_kernel_agree_unless_that_is_explained() {
    let disagreeing = Recording::all().into_iter().filter(|it| it.optimised != it.unoptimised);
    let explained = PTXAS_DISAGREES_WITH_ITSELF
        .iter()
        .flat_map(|&(version, seeds)| seeds.iter().map(move |&seed| (version, seed)));
    assert_eq!(
        disagreeing.map(|each| (each.version, each.seed)).collect::<Vec<_>>(),
        explained.collect::<Vec<_>>()
    );
}

#[test]
fn every_build_of_a_random_kernel_matches_silicon() {
    let check = |recording: &Recording| {
        let checked = recording.case().check(&Config::fermi());
        recording.check(&checked.map_err(|failure| failure.to_string())?.1)
    };
    let failures: Vec<_> = Recording::first(300).iter().filter_map(|it| check(it).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn random_kernels_on_the_rtl_match_silicon() {
    let config = Config::tiny();
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(&config)));
    let engine = RtlEngine::new(&heddle_rtl::gpu(&config).unwrap(), &config, options).unwrap();
    let mut device = Device::new(Box::new(engine));
    let recordings = Recording::first(25);
    for recording in recordings.iter().take(250) {
        let case = recording.case();
        let module = Module::from_ptx(format!("seed {}", recording.seed), &case.ptx()).unwrap();
        let (_, output) = case.run(&mut device, &module).unwrap_or_else(|error| panic!("{error}"));
        recording.check(&output).unwrap();
    }
}

#[test]
fn one_wrong_bit_does_not_match_silicon() {
    let recording = &Recording::all()[0];
    let (_, mut output) = recording.case().check(&Config::fermi()).unwrap();
    assert!(recording.check(&output).is_ok());
    output[41] ^= 1;
    assert!(recording.check(&output).is_err());
}

#[test]
#[should_panic(expected = "the generator has changed")]
fn a_kernel_other_than_the_recorded_one_is_named_as_such() {
    Recording { seed: 1, ..Recording::all().remove(0) }.case();
}
