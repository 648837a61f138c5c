//! Each component's bench: on the presets of one SM, on odd sizes, and on a component that answers wrongly.

mod catalogue;
mod double;
mod fma;
mod lane;
mod pages;
mod protocols;
mod special;

use heddle_hdl::Change;
use heddle_isa::Config;
use heddle_rtl::Component;
use heddle_tiers::sized_test;
use heddle_verif::bench::{self, Run};

fn configurations() -> Vec<Config> {
    let odd = "lanes=32 tensor_lanes=32 banks=16 partitions=4 warps=20 registers=3072 l1_ways=3 l1_bytes=768 \
               l1_misses=3 l1_waiters=2 scheduler=round-robin";
    let least = "lanes=2 warps=1 l1_ways=1 l1_bytes=16384 l1_misses=2 scheduler=round-robin";
    let changed = [odd, least].map(|settings| {
        let mut config = Config::tiny();
        for (key, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
            config.set(key, value).unwrap();
        }
        config.check().unwrap();
        config
    });
    [Config::tiny(), Config::ulx3s(), Config::fermi(), Config::tensor()]
        .into_iter()
        .chain(changed)
        .collect()
}

/// Also requires that some configuration reaches each cover point.
fn passes_everywhere(component: Component, cycles: u64) {
    let mut covers = Vec::new();
    for (seed, config) in (0..).zip(configurations()) {
        let config = component.host(&config);
        let gpu = heddle_rtl::gpu(&config).unwrap();
        for (name, _) in component.sizes(&gpu) {
            let run = bench::check(&gpu, &name, &config, &Run::new(seed, cycles));
            covers.extend(run.unwrap_or_else(|failure| panic!("{failure}\n{config:?}")).covers);
        }
    }
    for cover in &covers {
        let reached = covers.iter().any(|other| other.name == cover.name && other.hit);
        assert!(reached, "the bench never reaches `{}` in `{}`", cover.name, cover.path);
    }
}

#[sized_test(for_20_000_cycles = 20_000, for_400_000_cycles = 400_000)]
fn scheduler_grants_what_its_policy_says(cycles: u64) {
    passes_everywhere(Component::Scheduler, cycles);
}

#[sized_test(for_10_000_cycles = 10_000, for_200_000_cycles = 200_000)]
fn register_file_keeps_every_lane_and_refuses_only_on_a_conflict(cycles: u64) {
    passes_everywhere(Component::RegisterFile, cycles);
}

#[sized_test(for_400_000_cycles = 400_000, for_8_million_cycles = 8_000_000)]
fn fma_agrees_with_the_golden_model_under_back_pressure(cycles: u64) {
    passes_everywhere(Component::Fma, cycles);
}

#[sized_test(for_10_000_cycles = 10_000, for_200_000_cycles = 200_000)]
fn tensor_unit_agrees_with_the_golden_model_under_back_pressure(cycles: u64) {
    passes_everywhere(Component::Tensor, cycles);
}

#[sized_test(for_4000_cycles = 4000, for_80_000_cycles = 80_000)]
fn crossbar_loses_and_copies_nothing(cycles: u64) {
    passes_everywhere(Component::Crossbar, cycles);
}

#[sized_test(for_60_000_cycles = 60_000, for_1_200_000_cycles = 1_200_000)]
fn l1_load_sees_exactly_the_stores_before_it(cycles: u64) {
    passes_everywhere(Component::L1, cycles);
}

#[test]
fn the_bench_of_a_custom_lane_passes_heddles_own_and_notices_one_that_repeats_a_result() {
    let config = pages::units::with_every_box();
    let gpu = heddle_rtl::gpu(&config).unwrap();
    let check = |gpu| bench::check(gpu, bench::CUSTOM_LANE, &config, &Run::new(1, 10_000));
    check(&gpu).unwrap();
    let faulty = gpu.plant("custom_lane", "result_ready", Change::Stuck { bit: 0, value: false });
    let failure = check(&faulty.unwrap()).unwrap_err().to_string();
    assert!(failure.contains("no result is due"), "{failure}");
}

#[test]
fn every_bench_notices_a_wrong_output() {
    let outputs = [
        (Component::Scheduler, "grant"),
        (Component::RegisterFile, "reply_4_data"),
        (Component::RegisterFile, "reply_1_granted"),
        (Component::RegisterFile, "written"),
        (Component::Fma, "result"),
        (Component::Fma, "result_valid"),
        (Component::Fma, "operands_ready"),
        (Component::Tensor, "result_data"),
        (Component::Tensor, "result_last"),
        (Component::Tensor, "operands_ready"),
        (Component::Crossbar, "granted"),
        (Component::Crossbar, "port_2"),
        (Component::Crossbar, "port_0_valid"),
        (Component::L1, "response_data"),
        (Component::L1, "response_tag"),
        (Component::L1, "memory_data"),
        (Component::L1, "memory_command_sector"),
        (Component::L1, "event_hit"),
    ];
    let config = Config::tiny_tensor();
    let gpu = heddle_rtl::gpu(&config).unwrap();
    for (component, output) in outputs {
        let mut run = Run::new(1, 10_000);
        run.corrupt = Some(output.to_owned());
        let mut sizes = component.sizes(&gpu).into_iter();
        let failure = sizes.find_map(|(name, _)| bench::check(&gpu, &name, &config, &run).err());
        let failure = failure.expect(output).to_string();
        assert!(
            failure.starts_with(&format!("`{}`, seed 1, cycle ", component.name())),
            "{failure}"
        );
    }
}

#[test]
fn the_benches_of_the_sm_and_the_gpu_notice_a_planted_fault() {
    let config = Config::tiny();
    let gpu = heddle_rtl::gpu(&config).unwrap();
    let faulty = gpu.plant("l1_cache", "response_data", Change::Stuck { bit: 3, value: true });
    let faulty = faulty.unwrap();
    for component in [Component::Sm, Component::Gpu] {
        let failure =
            bench::check(&faulty, component.name(), &config, &Run::new(1, 100_000)).unwrap_err();
        let start = format!("`{}`, seed 1: ", component.name());
        assert!(failure.blames_hardware() && failure.to_string().starts_with(&start), "{failure}");
    }
}
