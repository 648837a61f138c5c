//! Fusing is on unless the command line, the job or the program turns it off.

use std::fs;

use crate::support::{Folder, SHARED, repository};

/// With `a = 1 + 2^-12`, `a * a` rounds to `1 + 2^-11`. Less that, it is 0, or `2^-24` if it is fused.
const KERNEL: &str = "extern \"C\" __global__ void k(float* out, float a, float b) {
    asm(\"{ .reg .f32 p; mul.f32 p, %1, %1; sub.f32 %0, p, %2; }\" : \"=f\"(*out) : \"f\"(a), \"f\"(b));
    out[1] = a * (a + out[1]) + -1.00048828125f;
}";
const JOB: &str = "module = \"k.cu\"
[buffers]
out = { type = \"f32\", count = 2 }
[[launch]]
kernel = \"k\"
grid = 1
block = 1
args = [\"out\", 1.000244140625, 1.00048828125]
";
const FUSED: [f32; 2] = [1.0 / (1 << 24) as f32; 2];

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("k.cu", KERNEL).write("k.toml", JOB);
    folder.write("off.toml", format!("fmad = false\n{JOB}"));
    folder
}

/// The first number is left to Heddle's compiler to fuse, and the second by the CUDA compiler.
#[test]
fn a_job_fuses_unless_its_key_or_the_option_says_not_to() {
    let folder = folder();
    let run = |arguments: &[&str]| {
        folder.heddle(&[&["run", "--config", "tiny", "--out", "."], arguments].concat()).succeeds();
        let bytes = fs::read(folder.path("out.npy")).unwrap();
        let numbers: &[[u8; 4]; 2] = bytes.as_chunks().0.last_chunk().unwrap();
        numbers.map(f32::from_le_bytes)
    };
    assert_eq!(run(&["k.toml"]), FUSED);
    assert_eq!(run(&["k.toml", "--fmad=false"]), [0.0; 2]);
    assert_eq!(run(&["off.toml"]), [0.0; 2]);
    assert_eq!(run(&["off.toml", "--fmad", "true"]), FUSED);
    folder.heddle(&["run", "k.toml", "--fmad=no"]).fails(2, &["--fmad", "true", "false"]);
}

#[test]
fn compile_disasm_profile_and_sweep_take_the_option() {
    let folder = folder();
    folder.heddle(&["compile", "k.cu", "--out", "k.ptx"]).succeeds();
    folder.edit("k.toml", "k.cu", "k.ptx");
    for (option, fused) in [("--fmad=true", 2), ("--fmad=false", 1)] {
        let output =
            |arguments: &[&str]| folder.heddle(&[arguments, &[option]].concat()).succeeds();
        assert_eq!(output(&["disasm", "k.ptx"]).stdout.matches("ffma").count(), fused);
        output(&["compile", "k.ptx", "--out", "k.hasm"]);
        let assembly = folder.read("k.hasm");
        assert_eq!(assembly.matches("ffma").count(), fused);
    }

    let sweep = ["sweep", "k.toml", "--config", "tiny", "--out", "grid", "--json"];
    for command in [&["profile", "k.toml", "--config", "tiny"], &sweep[..]] {
        let [on, off] = ["--fmad=true", "--fmad=false"]
            .map(|option| folder.heddle(&[command, &[option]].concat()).succeeds().stdout);
        assert_ne!(on, off, "the unfused code has an instruction more");
    }
}

#[test]
fn a_program_is_not_fused_if_its_build_or_the_option_says_not_to() {
    let (folder, source) = (Folder::new(), repository("testbenches/silicon/runtime/fusing.cu"));
    let expected = fs::read_to_string(source.replace(".cu", ".unfused.stdout")).unwrap();
    let exec = |options: &[&str]| {
        folder.heddle(&[&["exec", "program", "--engine", "golden"], options].concat()).succeeds()
    };
    folder.nvcc(&source, &format!("{SHARED} -Xptxas --fmad=false"));
    assert_eq!(exec(&[]).stdout, expected);
    folder.nvcc(&source, SHARED);
    assert_eq!(exec(&["--fmad=false"]).stdout, expected);
}
