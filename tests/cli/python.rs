//! `heddle exec` of Numba and Triton programs. They need `heddle install-python`.

use std::fs;

use heddle_tiers::full_test;

use crate::support::{Finished, Folder, repository};

fn exec(folder: &Folder, arguments: &[&str]) -> Finished {
    let mut command = folder.command(&[&["exec"], arguments].concat());
    command.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    Finished::of(command.env("TRITON_CACHE_DIR", folder.path("cache")))
}

#[full_test]
fn numba_and_triton_print_what_they_did_on_the_card() {
    for name in ["numba_tour", "triton_tour"] {
        let path = repository(&format!("testbenches/silicon/python/{name}"));
        let (script, expected) = (format!("{path}.py"), fs::read_to_string(path + ".stdout"));
        let (folder, expected) = (Folder::new(), expected.unwrap());
        let named = ["python", "--lockstep", "--", &script];
        for arguments in [&[&script, "--engine", "golden"][..], &named] {
            assert_eq!(exec(&folder, arguments).fails(0, &[]).stdout, expected, "{arguments:?}");
        }
    }
}

#[full_test]
fn tritons_dot_runs_on_the_tensor_unit_with_the_cards_bits() {
    let path = repository("testbenches/silicon/tensor/triton_dot");
    let (script, expected) = (format!("{path}.py"), fs::read_to_string(path + ".stdout").unwrap());
    let finished = exec(&Folder::new(), &[&script, "--config", "tensor", "--lockstep"]);
    assert_eq!(finished.fails(0, &[]).stdout, expected);
}

#[full_test]
fn faults_and_profiles_give_python_lines() {
    let source = "\
import sys, numpy
from numba import cuda

@cuda.jit
def store(values, index, nothing):
    values[index] = 1

store[1, 1](numpy.zeros(4), int(sys.argv[1]), ((), ()))
";
    let folder = Folder::new();
    folder.write("a.py", source);
    exec(&folder, &["a.py", "--profile", "--", "0"]).fails(0, &["a.py:6"]);
    exec(&folder, &["a.py", "--", "1000000000"]).fails(1, &["a.py:6", "ILLEGAL_ADDRESS"]);
}

#[full_test]
fn numba_links_with_cuda_that_it_compiles() {
    let source = r#"
import numpy
from numba import cuda

code = cuda.CUSource('extern "C" __device__ void show(int n) { printf("%d", n); }')
show = cuda.declare_device("show", "void(int32)", link=code, abi="c")
cuda.jit(lambda n: show(n))[1, 1](numpy.int32(42))
cuda.synchronize()
"#;
    let finished = exec(Folder::new().write("a.py", source), &["a.py", "--engine", "golden"]);
    assert_eq!(finished.fails(0, &[]).stdout, "42");
}
