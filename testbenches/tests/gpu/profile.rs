//! The profiler against the hardware's own counters, and the occupancy formula against its dispatcher.

use heddle_isa::control::Counter;
use heddle_isa::{Config, WARP_SIZE};
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::profile::{Stall, Tally};
use heddle_runtime::{End, Error, Module, Shape};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Case, count, rtl};

#[test]
fn a_profile_accounts_for_every_cycle_and_agrees_with_the_counters() {
    let config = Config::from_toml(
        "base = 'tiny' \n sms = 2 \n partitions = 2 \n warps = 16 \n registers = 16384",
    )
    .unwrap();
    let mut options = RtlOptions::default();
    (options.profile, options.initial_state, options.dram.stress) = (true, Some(1), Some(1));
    let device = &mut rtl(&config, options);
    let cases = ["divergence", "transpose", "spill", "histogram", "control_flow"];
    let cases = cases.map(|name| Case::read(&format!("kernels/{name}/job.toml")));
    let launches: Vec<_> = cases.iter().flat_map(|it| it.run(device).unwrap().launches).collect();

    let profiles = device.engine::<RtlEngine>().unwrap().profiles();
    assert_eq!(profiles.len(), launches.len());
    for (launch, profile) in launches.iter().zip(profiles) {
        let mut total = Tally::default();
        profile.instructions.iter().for_each(|it| total += it);
        let requests = total.global.passes + total.local.passes;
        for (counter, found) in [
            (Counter::Cycles, (total.cycles() + profile.empty).round() as u64),
            (Counter::WarpInstructions, total.issues),
            (Counter::ThreadInstructions, total.threads),
            (Counter::DivergentBranches, total.splits),
            (Counter::SharedAccesses, total.shared.accesses),
            (Counter::SharedPasses, total.shared.passes),
            (Counter::LoadRequests, requests - count(launch, Counter::StoreRequests)),
            (Counter::L1Hits, total.l1_hits),
            (Counter::L1Misses, total.l1_misses),
            (Counter::L1Merges, total.l1_merges),
            (Counter::Atomics, total.atomics),
        ] {
            assert_eq!(found, count(launch, counter), "{counter:?} of {}", launch.kernel.name);
        }
        assert!((total.awaited - total.stalled(Stall::Load)).abs() <= 0.01 * total.cycles());
        assert!(total.cold <= total.stalled(Stall::Fetch) + 1e-6 && profile.idle <= profile.empty);
        assert!(total.stalled(Stall::NotPicked) == 0.0 && !profile.timeline.is_empty());
        for it in &profile.timeline {
            let in_order = [it.decoded + 1, it.issued, it.collected, it.completed].is_sorted();
            assert!(in_order && it.due <= it.issued && it.mask != 0, "{it:?}");
        }
    }
}

#[test]
fn a_wait_is_charged_to_the_instruction_that_needs_the_value() {
    let mut options = RtlOptions::default();
    options.profile = true;
    let device = &mut rtl(&Config::tiny(), options);
    let code = ".kernel k \n .param buffer, ptr \n mov r0, c[buffer] \n ld.global r1, [r0] \n \
                fadd r2, r1, r1 \n fadd r3, r2, r2 \n exit";
    let module = device.load(&Module::from_assembly("k.hasm", code).unwrap()).unwrap();
    let buffer = device.allocate(4).unwrap();
    device.launch(&module, "k", Shape::linear(1, 32), &[buffer.into()]).unwrap();

    let latency = device.config().memory_latency as u64;
    let profile = &device.engine::<RtlEngine>().unwrap().profiles()[0];
    let waits = |stall| profile.instructions.iter().map(move |it| it.stalled(stall) as u64);
    let long: Vec<_> = waits(Stall::Load).map(|cycles| cycles >= latency).collect();
    assert_eq!(long, [false, false, true, false, false]);
    assert!(profile.instructions[1].awaited as u64 >= latency);
    assert!(waits(Stall::Result).nth(3) > Some(4));
    let [load, user] = [profile.timeline[1], profile.timeline[2]];
    assert!(load.completed - load.collected >= latency && user.issued > load.completed);
    assert_eq!(user.stall, Stall::Load);
}

#[test]
fn the_dispatcher_admits_what_the_occupancy_formula_says() {
    let random = &mut ChaCha8Rng::seed_from_u64(8);
    let odd = "base = 'tiny' \n partitions = 4 \n warps = 20 \n blocks = 7 \n registers = 11264";
    for config in [Config::fermi(), Config::tiny(), Config::from_toml(odd).unwrap()] {
        let device = &mut rtl(&config, RtlOptions::default());
        device.set_max_cycles(400);
        let mut limits = std::collections::HashSet::new();
        for _ in 0..40 {
            let mut below =
                |most: usize| random.random_range(1..=most as u32) >> random.random_range(0..4);
            let threads = below((WARP_SIZE * config.warps).min(1024)).max(1);
            let (registers, shared_bytes) =
                ((2 * below(63)).clamp(1, 63), below(config.shared_bytes / 2));
            let code = format!(".kernel k \n .registers {registers} \n spin: bra spin");
            let module = device.load(&Module::from_assembly("k.hasm", &code).unwrap()).unwrap();
            let shape = Shape { shared_bytes, ..Shape::linear(64, threads) };
            let admitted = match device.launch(&module, "k", shape, &[]) {
                Err(Error::Stopped(report)) => match report.outcome.end {
                    End::CycleLimit(warps) => warps.len() as u32,
                    other => panic!("{other:?}"),
                },
                Err(Error::Input(_)) => 0,
                other => panic!("{other:?}"),
            };
            let expected = config.occupancy(threads, registers, shared_bytes);
            assert_eq!(admitted, expected.warps, "{shape:?}, {registers} registers");
            limits.insert(expected.limit);
        }
        assert_eq!(limits.len(), 4, "only {limits:?} were met");
    }
}
