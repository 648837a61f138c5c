//! The examples in `examples/cocotb`.

use crate::support::{Finished, Folder, repository};

/// Runs a test on the export in `out`.
fn cocotb(folder: &Folder, test: &str) -> Finished {
    folder.python(&[&repository("examples/cocotb/run.py"), test, "out"])
}

#[track_caller]
fn says(run: Finished, status: i32, part: &str) {
    let stdout = run.fails(status, &[]).stdout;
    assert!(stdout.contains(part), "{part:?} is not in: {stdout}");
}

#[test]
fn the_fma_passes_and_a_spoilt_one_does_not() {
    let folder = Folder::new();
    folder.heddle(&["export", "--config", "tiny", "--module", "fma32", "--out", "out"]).succeeds();
    says(cocotb(&folder, "test_fma"), 0, "PASS=1");
    folder.edit("out/heddle_fma32.v", "assign result = ", "assign result = 32'd1 | ");
    says(cocotb(&folder, "test_fma"), 1, " gave 0x");
}

#[test]
fn the_gpu_passes_behind_cocotbext_axi_even_after_aborts_and_a_changed_word_does_not() {
    let folder = Folder::new();
    let export = |job: &str| {
        folder
            .heddle(&["export", "--config", "tiny", "--testbench", job, "--out", "out"])
            .succeeds()
    };
    export(&repository("testbenches/silicon/kernels/vec_add/job.toml"));
    says(cocotb(&folder, "test_gpu"), 0, "PASS=2");
    export("job.toml");
    folder.edit("out/images/expect1.hex", "00000009", "00000008");
    says(cocotb(&folder, "test_gpu"), 1, "out[2] is 9, expected 8");
}
