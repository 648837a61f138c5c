//! Every engine writes the bytes that NVIDIA's silicon wrote.

use std::collections::BTreeSet;

use heddle_figures::hold;
use heddle_isa::control::Counter;
use heddle_isa::{Config, SchedulerPolicy};
use heddle_runtime::hardware::RtlOptions;
use heddle_runtime::{Device, JobReport};
use heddle_synth::{VerilatorEngine, VerilatorOptions};
use heddle_tiers::full_test;

use crate::support::{Case, count, design, golden, lockstep, rtl};

/// The kernels whose blocks have more warps than `tiny`.
const TOO_LARGE_FOR_TINY: [&str; 2] = ["kernels/barrier_storm/", "kernels/scan/"];

fn too_large_for_tiny(case: &Case) -> bool {
    TOO_LARGE_FOR_TINY.iter().any(|folder| case.name.starts_with(folder))
}

/// The jobs that fit the machine.
fn cases(config: &Config) -> Vec<Case> {
    let mut cases = Case::all();
    cases.retain(|case| config.warps > Config::tiny().warps || !too_large_for_tiny(case));
    if *config == Config::ulx3s() {
        cases.retain(|case| {
            !case.job.check(config).is_err_and(|it| it.to_string().contains("lacks"))
        });
    }
    cases
}

/// Those of them with fewer warp instructions than `limit`, and the others.
fn short_and_long(config: &Config, limit: u64) -> (Vec<Case>, Vec<Case>) {
    let mut golden = golden(config);
    let is_long = |report: JobReport| {
        let issued = report.launches.iter().map(|launch| count(launch, Counter::WarpInstructions));
        issued.sum::<u64>() >= limit
    };
    let (short, long): (Vec<_>, _) =
        cases(config).into_iter().partition(|case| !case.run(&mut golden).is_ok_and(is_long));
    assert!(short.len() >= 10, "only {} jobs are short", short.len());
    (short, long)
}

/// Checks every case before it fails, so that one run shows all that is wrong.
fn check_each(cases: &[Case], mut check: impl FnMut(&Case) -> Result<(), String>) {
    assert!(!cases.is_empty());
    let failure = |case: &Case| Some(format!("{}: {}", case.name, check(case).err()?));
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    let (failed, all) = (failures.len(), cases.len());
    assert!(failures.is_empty(), "{failed} of {all} jobs failed:\n{}", failures.join("\n"));
}

fn all_pass(cases: &[Case], mut device: Device) {
    check_each(cases, |case| case.run(&mut device).map(drop));
}

#[test]
fn as_many_jobs_are_recorded_as_the_manual_says() {
    const PAGE: &str = "testbenches/silicon/README.md";
    let all = Case::in_folders(&["instructions", "kernels", "extended", "matrix"]);
    let folders = |kind: &str| {
        let names = all.iter().filter_map(|case| case.name.strip_prefix(kind)?.split('/').next());
        BTreeSet::from_iter(names).len()
    };
    hold(PAGE, "hold {} jobs", &[all.len()]);
    hold(PAGE, "| `kernels/` | {} kernels", &[folders("kernels/")]);
    hold(PAGE, "in {} families", &[folders("instructions/")]);
}

#[test]
fn jobs_pass_on_the_golden_model_of_fermi() {
    let config = Config::fermi();
    all_pass(&cases(&config), golden(&config));
}

#[test]
fn jobs_pass_on_the_golden_model_of_tiny() {
    let config = Config::tiny();
    all_pass(&cases(&config), golden(&config));
}

#[test]
fn jobs_pass_in_lockstep_on_fermi() {
    let config = Config::fermi();
    all_pass(&cases(&config), lockstep(&config, None));
}

#[full_test]
fn jobs_pass_in_lockstep_on_three_sms_with_memory_under_stress() {
    let mut config = Config::fermi();
    config.sms = 3;
    all_pass(&cases(&config), lockstep(&config, Some(1)));
}

#[full_test]
fn jobs_pass_in_lockstep_on_tensor_with_its_wider_instructions() {
    let config = Config::tensor();
    all_pass(&cases(&config), lockstep(&config, None));
}

#[test]
fn jobs_pass_in_lockstep_on_tiny() {
    let config = Config::tiny();
    all_pass(&cases(&config), lockstep(&config, None));
}

/// The jobs that have one of these parts in their names, and the other jobs of `kernels/`.
fn chosen_and_other_kernels(config: &Config, parts: &[&str]) -> (Vec<Case>, Vec<Case>) {
    let is_chosen = |case: &Case| parts.iter().any(|part| case.name.contains(part));
    let (chosen, mut others): (Vec<_>, Vec<_>) = cases(config).into_iter().partition(is_chosen);
    assert!(chosen.len() >= parts.len());
    others.retain(|case| case.name.starts_with("kernels/"));
    (chosen, others)
}

/// The jobs in which SMs meet in memory.
const MEETING: &[&str] = &["last_block/job", "atomic_crowds/", "bfs/job", "spill/job"];

fn four_sms() -> Config {
    let mut config = Config::fermi();
    config.sms = 4;
    config
}

#[test]
fn kernels_in_which_sms_meet_pass_in_lockstep_on_four_sms() {
    let config = four_sms();
    all_pass(&chosen_and_other_kernels(&config, MEETING).0, lockstep(&config, None));
}

#[full_test]
fn the_other_kernels_pass_in_lockstep_on_four_sms() {
    let config = four_sms();
    all_pass(&chosen_and_other_kernels(&config, MEETING).1, lockstep(&config, None));
}

#[test]
fn kernels_in_which_sms_meet_pass_in_lockstep_on_the_m2070() {
    let config = Config::m2070();
    all_pass(&chosen_and_other_kernels(&config, MEETING).0, lockstep(&config, None));
}

#[full_test]
fn the_other_kernels_pass_in_lockstep_on_the_m2070() {
    let config = Config::m2070();
    all_pass(&chosen_and_other_kernels(&config, MEETING).1, lockstep(&config, None));
}

#[test]
fn threads_change_no_counter() {
    let mut config = Config::fermi();
    config.sms = 3;
    let mut devices = [1, 2].map(|threads| {
        let mut options = RtlOptions::default();
        options.threads = threads;
        rtl(&config, options)
    });
    for name in ["kernels/last_block/job.toml", "kernels/bfs/job.toml"] {
        let [one, two] = devices.each_mut().map(|device| {
            let launches = Case::read(name).run(device).unwrap().launches;
            Vec::from_iter(launches.into_iter().map(|launch| launch.outcome))
        });
        assert_eq!(one, two, "{name}");
    }
}

/// The jobs in which threads wait for others, which a scheduler must not starve.
const WAITING: &[&str] = &["kernels/lane_mutex/", "kernels/last_block/", "extended/warp_meetings/"];

fn two_level() -> Config {
    let mut config = Config::tiny();
    config.scheduler = SchedulerPolicy::TwoLevel;
    config
}

#[test]
fn kernels_that_wait_pass_in_lockstep_with_the_two_level_scheduler() {
    let config = two_level();
    all_pass(&chosen_and_other_kernels(&config, WAITING).0, lockstep(&config, None));
}

#[full_test]
fn the_other_kernels_pass_in_lockstep_with_the_two_level_scheduler() {
    let config = two_level();
    all_pass(&chosen_and_other_kernels(&config, WAITING).1, lockstep(&config, None));
}

const LONG_ON_ULX3S: u64 = 8_000;

fn pass_on_ulx3s_under_stress(mut cases: Vec<Case>) {
    cases.retain(|case| !too_large_for_tiny(case));
    all_pass(&cases, lockstep(&Config::ulx3s(), Some(1)));
}

#[test]
fn short_jobs_pass_on_ulx3s_from_a_random_state_with_memory_under_stress() {
    pass_on_ulx3s_under_stress(short_and_long(&Config::ulx3s(), LONG_ON_ULX3S).0);
}

#[full_test]
fn long_jobs_pass_on_ulx3s_from_a_random_state_with_memory_under_stress() {
    pass_on_ulx3s_under_stress(short_and_long(&Config::ulx3s(), LONG_ON_ULX3S).1);
}

#[test]
fn jobs_too_large_for_tiny_are_refused_for_their_warps() {
    let large: Vec<Case> = Case::all().into_iter().filter(too_large_for_tiny).collect();
    assert!(large.len() >= TOO_LARGE_FOR_TINY.len());
    for case in large {
        let refusal = case.job.check(&Config::tiny()).unwrap_err().to_string();
        assert!(refusal.contains("warp slots"), "{refusal}");
    }
}

#[test]
fn a_machine_without_a_unit_refuses_its_kernels_at_their_line() {
    let mut config = Config::ulx3s();
    config.sfu_lanes = 0;
    for (kernel, unit, key, opcode) in [
        ("peak_fp64", "FP64 unit", "fp64_lanes", ": dfma "),
        ("nbody", "special-function unit", "sfu_lanes", ": rsq "),
    ] {
        let case = Case::read(&format!("kernels/{kernel}/job.toml"));
        let refusal = case.job.check(&config).unwrap_err().to_string();
        for part in [unit, key, ".cu:", "nvcc.ptx:", opcode] {
            assert!(refusal.contains(part), "no `{part}` in: {refusal}");
        }
    }
}

fn verilator_agrees_with_the_simulator(on_long_jobs: bool) {
    let mut config = Config::tiny();
    config.sms = 2;
    let verilator = VerilatorEngine::new(&design(&config), &config, VerilatorOptions::default());
    let mut verilator = Device::new(Box::new(verilator.unwrap_or_else(|error| panic!("{error}"))));
    let mut rtl = rtl(&config, RtlOptions::default());
    let (short, long) = short_and_long(&config, 1_500);
    check_each(if on_long_jobs { &long } else { &short }, |case| {
        let (ours, theirs) = (case.run(&mut rtl)?, case.run(&mut verilator)?);
        for (ours, theirs) in ours.launches.iter().zip(&theirs.launches) {
            if ours.outcome != theirs.outcome {
                return Err(format!("{:?}, but Verilator: {:?}", ours.outcome, theirs.outcome));
            }
        }
        match ours.buffers.iter().zip(&theirs.buffers).find(|(a, b)| a.array != b.array) {
            Some((buffer, _)) => Err(format!("buffer `{}` differs", buffer.name)),
            None => Ok(()),
        }
    });
}

#[test]
fn verilator_gives_the_buffers_and_the_cycles_of_the_simulator_for_short_jobs() {
    verilator_agrees_with_the_simulator(false);
}

#[full_test]
fn verilator_gives_the_buffers_and_the_cycles_of_the_simulator_for_long_jobs() {
    verilator_agrees_with_the_simulator(true);
}
