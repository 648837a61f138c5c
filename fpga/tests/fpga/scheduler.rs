//! The example scheduler, which is written in rust-hdl: alone, and inside the SM.

use std::fs;
use std::path::Path;

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::hardware::RtlOptions;
use heddle_runtime::{Device, Job};
use heddle_synth::{Replacement, VerilatorEngine, replace};
use heddle_tiers::full_test;
use heddle_verif::Lockstep;
use tempfile::TempDir;

use crate::bench::{Bench, record};
use crate::example::{self, Scheduler};

#[test]
fn the_example_stays_with_a_warp_until_it_stalls() {
    let script = |bench: &mut Bench<Scheduler>| {
        bench.drive().taken.next = true;
        for (ready, grant) in [(0x0c, 0x04), (0x0f, 0x04), (0x83, 0x80), (0, 0), (0x06, 0x02)] {
            bench.drive().ready.next = ready.into();
            assert_eq!(bench.see().grant.val(), grant);
            bench.tick();
        }
    };
    record(Scheduler::default(), |it| &mut it.clk, script).check_export();
}

fn gpu_with_the_example() -> (Design, Config) {
    let folder = TempDir::with_prefix("heddle test ").unwrap();
    let path = folder.path().join("scheduler.v");
    fs::write(&path, example::verilog()).unwrap();
    let mut config = Config::tiny();
    (config.fp64_lanes, config.sfu_lanes) = (0, 0);
    let gpu = heddle_rtl::gpu(&config).unwrap();
    let gpu = replace(&gpu, &[Replacement::new("warp_scheduler", path)]).unwrap();
    (gpu, config)
}

#[test]
fn the_example_has_the_ports_of_the_sms_scheduler() {
    assert_eq!(gpu_with_the_example().0.foreign().len(), 1);
}

#[full_test]
fn the_example_runs_kernels_in_the_sm() {
    let (gpu, config) = gpu_with_the_example();
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(&config)));
    let mut device =
        Device::new(Box::new(VerilatorEngine::observed(&gpu, &config, options).unwrap()));
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testbenches/silicon/kernels");
    for name in ["collatz", "reduce"] {
        let job = Job::read(&kernels.join(name).join("job.toml")).unwrap();
        let report = job.run(&mut device, &mut |_| {}).unwrap();
        assert!(report.passed(), "{name}: {report:?}");
    }
}
