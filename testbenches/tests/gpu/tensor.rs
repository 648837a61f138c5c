//! The tensor unit in a whole GPU: the recorded jobs, how busy it keeps, and machines without it.

use heddle_figures::hold;
use heddle_isa::control::Counter;
use heddle_isa::{Config, Opcode};
use heddle_runtime::Device;
use heddle_runtime::hardware::RtlOptions;
use heddle_synth::{VerilatorEngine, VerilatorOptions};

use crate::latency::Issues;
use crate::support::{Case, count, design, golden, lockstep, rtl};

fn all_pass(mut device: Device) {
    let cases = Case::in_folders(&["matrix"]);
    assert_eq!(cases.len(), 6);
    for case in cases {
        case.run(&mut device).unwrap_or_else(|failure| panic!("{}: {failure}", case.name));
    }
}

#[test]
fn matrix_jobs_pass_on_the_golden_model_and_in_lockstep() {
    all_pass(golden(&Config::tensor()));
    all_pass(lockstep(&Config::tensor(), None));
    all_pass(lockstep(&Config::tiny_tensor(), Some(1)));
}

#[test]
fn matrix_jobs_pass_under_verilator_on_the_small_machine() {
    let config = Config::tiny_tensor();
    let verilator = VerilatorEngine::new(&design(&config), &config, VerilatorOptions::default());
    all_pass(Device::new(Box::new(verilator.unwrap_or_else(|error| panic!("{error}")))));
}

#[test]
fn a_machine_without_the_unit_moves_matrices_and_refuses_to_multiply_them() {
    let config = Config::fermi();
    Case::read("matrix/fragments/job.toml").run(&mut lockstep(&config, None)).unwrap();
    for name in ["mma_half", "wmma_gemm"] {
        let refusal = Case::read(&format!("matrix/{name}/job.toml")).job.check(&config);
        let refusal = refusal.unwrap_err().to_string();
        let parts = ["tensor unit", "tensor_lanes", "nvcc.ptx:", ": mma"];
        assert!(parts.iter().all(|part| refusal.contains(part)), "{refusal}");
    }
}

#[test]
fn peak_mma_keeps_the_units_as_busy_as_the_manual_says() {
    let (config, issues, mut options) =
        (Config::tensor(), Issues::default(), RtlOptions::default());
    options.observers = vec![Box::new(issues.clone())];
    let report = Case::read("matrix/peak_mma/job.toml").run(&mut rtl(&config, options)).unwrap();
    let (launch, mut products) = (&report.launches[0], issues.0.lock().unwrap());
    products.retain(|&(_, pc)| launch.kernel.code[pc as usize].opcode() == Some(Opcode::Mma));

    // The time runs until the last one's result is ready.
    let latency = config.latency(Opcode::Mma, false).unwrap() as u64;
    let cycles = products[products.len() - 1].0 - products[0].0 + latency;
    let busy = 100 * count(launch, Counter::TensorCycles) / config.partitions as u64 / cycles;
    assert!(busy >= 85, "{busy}%");
    hold("docs/tensor.md", "busy for {}% of the cycles", &[busy]);
}
