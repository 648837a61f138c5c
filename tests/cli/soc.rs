//! What an export has for an SoC: the FuseSoC core, the driver in C, and the example in LiteX.

use std::process::Command;

use heddle_runtime::tools::Tool;
use heddle_tiers::full_test;

use crate::support::{Finished, Folder, repository};

fn export(folder: &Folder, options: &[&str]) {
    folder.heddle(&[&["export", "--config", "pico", "--out", "out"], options].concat()).succeeds();
}

#[test]
fn fusesoc_lints_and_simulates_the_core_and_a_changed_word_fails() {
    let folder = Folder::new();
    export(&folder, &["--testbench", "job.toml"]);
    folder.write("fusesoc.conf", "[main]\ncache_root = cache\n");
    let run = |target| {
        let words = "-m fusesoc.main --cores-root out run --clean --target".split(' ');
        folder.python(&Vec::from_iter(words.chain([target, "heddle:gpu:heddle_gpu"])))
    };
    run("lint").fails(0, &[]);
    let passed = run("sim").fails(0, &[]);
    assert!(passed.stdout.contains("PASS"), "{passed:?}");
    folder.edit("out/images/expect1.hex", "00000009", "00000008");
    let failed = run("sim").fails(1, &[]);
    assert!(failed.stdout.contains("[2] is 0x9, expected 0x8"), "{failed:?}");
}

#[test]
fn the_driver_lays_a_launch_out_and_refuses_what_it_cannot_run() {
    let folder = Folder::new();
    export(&folder, &[]);
    let speaking = repository("testbenches/tests/gpu/library/kernels.ptx");
    for (source, image) in [("triple.ptx", "triple.hbin"), (&speaking, "speaking.hbin")] {
        folder.heddle(&["compile", source, "-o", image]).succeeds();
    }
    let mut compiler = Command::new(Tool::CppCompiler.find().unwrap());
    compiler.args("-std=c99 -pedantic -Wall -Wextra -Werror -Iout/driver -o test".split(' '));
    compiler.args(["-xc", "out/driver/heddle.c", "-xc", &repository("tests/cli/sources/driver.c")]);
    Finished::of(compiler.current_dir(folder.path(""))).succeeds();
    let mut test = Command::new(folder.path("test"));
    test.args(["triple.hbin", "speaking.hbin"]).current_dir(folder.path(""));
    assert_eq!(Finished::of(&mut test).succeeds().stdout, "PASS\n");
}

#[full_test]
fn a_risc_v_cpu_in_litex_runs_a_kernel_before_and_after_a_fault() {
    let folder = Folder::new();
    export(&folder, &[]);
    let kernels = repository("examples/litex/kernels.cu");
    folder.heddle(&["compile", &kernels, "-o", "out/kernels.hbin"]).succeeds();
    let printed =
        folder.python(&[&repository("examples/litex/soc.py"), "out"]).fails(0, &[]).stdout;
    assert_eq!(printed.matches("100 results are right").count(), 2, "{printed}");
    assert!(printed.contains("faulted at address") && printed.ends_with("PASS\n"), "{printed}");
}
