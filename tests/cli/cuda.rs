//! `.cu` files, in the place of PTX.

use std::fs;

use crate::support::{Finished, Folder, repository};

const TRIPLE: &str = r#"#include <cuda_runtime.h>
#include <stdint.h>
#include "factor.h"
extern "C" __global__ void triple(const uint32_t* in, uint32_t* out, int shift) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = FACTOR * in[i + shift];
}
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("factor.h", "#define FACTOR 3\n").write("triple.cu", TRIPLE);
    folder.edit("job.toml", "triple.ptx", "triple.cu");
    folder
}

#[test]
fn a_job_runs_cuda_source_and_a_fault_names_its_line() {
    let folder = folder();
    folder.run(&[]).succeeds();
    folder.edit("job.toml", "[\"in\",", "[0,").run(&[]).fails(1, &["null", "triple.cu:6"]);
}

#[test]
fn source_compiles_whatever_its_name_and_encoding() {
    let (folder, name) = (folder(), "-o $(touch x) 'é.CU");
    let text = format!("\u{feff}{}", TRIPLE.replace('\n', "\r\n"));
    folder.write(name, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let json =
        folder.heddle(&["compile", "--json", "--out", "mine.ptx", "--", name]).succeeds().json();
    assert_eq!(json["kernels"][0]["constant_bytes"], 20);
    assert!(folder.read("mine.ptx").contains(".entry triple") && !folder.path("x").exists());
}

#[test]
fn a_mistake_is_shown_at_its_line_and_a_missing_compiler_is_named() {
    let folder = folder();
    let mut command = folder.command(&["compile", "triple.cu"]);
    command.env("PATH", "").env("XDG_CACHE_HOME", folder.path("empty"));
    Finished::of(command.env_remove("HEDDLE_CUDA")).fails(2, &["nvcc or clang"]);
    Finished::of(command.env("HEDDLE_CUDA", "gcc")).fails(2, &["HEDDLE_CUDA", "gcc"]);
    folder
        .edit("triple.cu", "FACTOR *", "FACTER *")
        .run(&[])
        .fails(2, &["job.toml:1:", "triple.cu", "6", "FACTER"]);
}

#[test]
fn with_nvcc_a_kernel_prints_and_its_ptx_names_no_folder() {
    let folder = folder();
    let print = r#"if (i == 5) printf("%d is %.1f\n", in[i], expf(shift)); out[i] ="#;
    folder.edit("triple.cu", "out[i] =", print).edit("triple.cu", "stdint.h", "cuda/std/cstdint");
    folder.edit("triple.cu", "cuda_runtime.h", "stdio.h");
    let with_nvcc = |arguments| Finished::of(folder.command(arguments).env_remove("HEDDLE_CUDA"));
    with_nvcc(&["compile", "triple.cu", "--out", "triple.ptx"]).succeeds();
    assert!(folder.read("triple.ptx").contains(" \"triple.cu\""));
    folder.edit("job.toml", "triple.cu", "triple.ptx");
    let printed = folder.heddle(&["run", "job.toml", "--config", "tiny"]).succeeds().stdout;
    assert!(printed.starts_with("6 is 1.0\n"), "{printed}");
}

/// The card ran nvcc's PTX of the same source.
#[test]
fn recorded_kernels_give_the_cards_bytes_from_their_source() {
    let folder = Folder::new();
    for kernel in [
        "atomics",
        "divide_sqrt",
        "narrow_types",
        "rounding_traps",
        "texture",
        "warp_shuffle",
        "warp_vote",
    ] {
        let recorded = repository(&format!("testbenches/silicon/kernels/{kernel}"));
        for file in fs::read_dir(recorded).unwrap().map(Result::unwrap) {
            folder.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
        }
        folder.edit("job.toml", "nvcc.ptx", "kernel.cu").run(&[]).succeeds();
    }
}
