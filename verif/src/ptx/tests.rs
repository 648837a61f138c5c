//! The checker finds faults that are planted in the compiler's output, and shrinks them.

use heddle_compiler::Options;
use heddle_isa::field::{self, Rounding};
use heddle_isa::{Config, Instruction, Opcode, Program};
use heddle_runtime::{Device, InputError, Job, Module};

use super::compare::Compiler;
use super::{Case, Failure, check};
use crate::Golden;
use crate::generate::random_config;

/// Compiles, and if optimising then changes every instruction of one opcode.
fn planted(
    module: &Module,
    options: &Options,
    opcode: Opcode,
    change: fn(Instruction) -> Instruction,
) -> Result<Program, InputError> {
    let mut program = Case::compile(module, options)?;
    for instruction in &mut program.kernels[0].code {
        if options.optimise && instruction.opcode() == Some(opcode) {
            *instruction = change(*instruction);
        }
    }
    Ok(program)
}

fn found(compiler: Compiler) -> Box<Failure> {
    let config = Config::tiny();
    let fails = |seed| Case::new(seed, &config).check_with(&config, compiler).err();
    (0..30).find_map(fails).expect("the planted fault is found")
}

fn found_and_shrunk(compiler: Compiler) -> Box<Failure> {
    let mut failure = found(compiler);
    failure.shrink();
    // Some 25 of these find the thread's place in the input and the output.
    let ptx = failure.case().ptx();
    let instructions = ptx.lines().filter(|line| line.ends_with(';') && !line.contains(" ."));
    assert!(instructions.count() <= 50, "{ptx}");
    failure
}

fn passes(job: &std::path::Path) -> bool {
    let mut device = Device::new(Box::new(Golden::new(&Config::tiny())));
    Job::read(job).unwrap().run(&mut device, &mut |_| {}).unwrap().passed()
}

#[test]
fn a_wrong_result_is_shrunk_and_saved_as_a_job_that_fails() {
    let failure = found_and_shrunk(|module, options| {
        planted(module, options, Opcode::Fmul, |it| it.with(field::ROUNDING, Rounding::Zero))
    });
    assert!(failure.to_string().contains("optimisation on"), "{failure}");
    assert!(failure.to_string().contains("where the plainest build leaves"), "{failure}");

    let folder = tempfile::tempdir().unwrap();
    assert!(!passes(&failure.save(folder.path()).unwrap()));
    assert!(passes(&folder.path().join("job.toml")), "the real compiler has no such fault");
}

#[test]
fn a_kernel_that_faults_is_saved_as_a_job_that_fails() {
    let failure = found_and_shrunk(|module, options| {
        planted(module, options, Opcode::Prmt, |_| Instruction::new(Opcode::Trap))
    });
    assert!(failure.to_string().contains("trap"), "{failure}");
    assert!(!passes(&failure.save(tempfile::tempdir().unwrap().path()).unwrap()));
}

#[test]
fn a_panic_in_the_compiler_is_a_failure() {
    let mut failure =
        found(|module, options| planted(module, options, Opcode::F2i, |_| panic!("f2i")));
    let before = failure.case().ptx().len();
    failure.shrink();
    assert!(failure.case().ptx().len() < before / 2);
    assert!(failure.to_string().ends_with("the compiler panicked: f2i"), "{failure}");
    assert!(failure.case().ptx().contains("cvt."));
}

#[test]
fn kernels_fit_the_least_machine_and_twelve_random_ones() {
    let mut least = Config::tiny();
    (least.warps, least.blocks, least.shared_bytes) = (2, 1, 1024);
    least.check().unwrap();
    for seed in 0..12 {
        for config in [&least, &random_config(seed)] {
            assert!(check(seed, config).unwrap_or_else(|failure| panic!("{failure}")) > 0);
        }
    }
}
