//! The size and speed of the code for recorded kernels.

use std::collections::HashSet;

use expect_test::expect;
use heddle_compiler::{Module, Options};
use heddle_figures::{grouped, hold};
use heddle_isa::{Opcode, Register};

use crate::{compile, recorded};

#[test]
fn the_multiply_adds_of_the_benchmarks_read_no_bank_twice() {
    for (name, count) in [("peak_fp32", 128), ("sgemm", 256)] {
        for source in ["nvcc", "clang"] {
            let text = recorded(&format!("kernels/{name}/{source}.ptx"));
            let kernel = compile(&text, &Options::default()).unwrap();
            let code = kernel.code.iter().filter(|word| word.opcode() == Some(Opcode::Ffma));
            assert_eq!(code.clone().count(), count);
            for word in code {
                let registers: HashSet<Register> = word.registers_read().collect();
                let banks: HashSet<usize> = registers.iter().map(|each| each.bank()).collect();
                assert_eq!(banks.len(), registers.len(), "{name} from {source}: {word}");
            }
        }
    }
}

#[test]
fn code_sizes_change_only_on_purpose() {
    let names = [
        "bfs",
        "bitonic_sort",
        "blur_2d",
        "collatz",
        "control_flow",
        "hash_64",
        "mandelbrot",
        "matmul_tiled",
        "narrow_types",
        "scan",
        "sgemm",
        "sha256",
        "spill",
        "stencil_3d",
    ];
    let row = |name: &str| {
        let text = recorded(&format!("kernels/{name}/nvcc.ptx"));
        let figures = [63, 16].map(|registers| {
            let mut options = Options::default();
            options.max_registers = registers;
            let kernel = compile(&text, &options).unwrap();
            format!("{:5} {:2} {:3}", kernel.code.len(), kernel.registers, kernel.spill_bytes)
        });
        format!("{name:12} {}\n", figures.join("  |"))
    };
    // Instructions, registers and spilled bytes, within 63 registers and within 16.
    expect![[r#"
        bfs             55  7   0  |   55  7   0
        bitonic_sort   356 22   0  |  354 16   0
        blur_2d        116 14   0  |  116 14   0
        collatz         37  8   0  |   37  8   0
        control_flow   115 14   0  |  115 14   0
        hash_64        236 22   0  |  242 16  12
        mandelbrot      48 10   0  |   48 10   0
        matmul_tiled   124 21   0  |  126 16   4
        narrow_types    69  9   0  |   69  9   0
        scan           201 23   0  |  206 16   8
        sgemm          426 34   0  |  778 16  96
        sha256        1668 30   0  | 1865 16  76
        spill          483 63 108  |  731 16 300
        stencil_3d      87 12   0  |   87 12   0
    "#]]
    .assert_eq(&names.map(row).concat());
}

#[test]
fn code_sizes_compare_with_those_of_ptxas_as_the_manual_says() {
    const PAGE: &str = "docs/compiler.md";
    const LISTED: &str =
        "vec_add control_flow matmul_tiled hash_64 sgemm sha256 bitonic_sort spill nbody";
    let mut ratios = Vec::new();
    for line in include_str!("ptxas.txt").lines().filter(|line| !line.starts_with('#')) {
        let [file, kernel, theirs] = Vec::from_iter(line.split(' ')).try_into().unwrap();
        let module = Module::parse(&recorded(&format!("kernels/{file}"))).unwrap();
        let ours = module.compile(kernel, &Options::default()).unwrap().code.len() as u64;
        let theirs: u64 = theirs.parse().unwrap();
        let ratio = ours as f64 / theirs as f64;
        if let Some(name) = LISTED.split(' ').find(|name| file == format!("{name}/nvcc.ptx")) {
            let row = format!("| `{name}` | {{}} | {{}} | {{}} |");
            hold(PAGE, &row, &[grouped(ours), grouped(theirs), format!("{ratio:.2}")]);
        }
        ratios.push((ratio, file));
    }
    let mean =
        (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let (highest, file) = ratios.iter().max_by(|one, other| one.0.total_cmp(&other.0)).unwrap();
    hold(PAGE, "Over all {} kernels there", &[ratios.len()]);
    hold(PAGE, "the geometric mean is {}.", &[format!("{mean:.2}")]);
    hold(PAGE, "{} of them are above 1.25", &[ratios.iter().filter(|it| it.0 > 1.25).count()]);
    let name = file.split('/').next().unwrap();
    hold(PAGE, &format!("The highest is `{name}`, at {{}}"), &[format!("{highest:.2}")]);
}
