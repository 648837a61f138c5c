//! PTX as it is really saved and written, and PTX that has been damaged.

use heddle_compiler::{Module, Options};
use heddle_isa::{Config, Program, Relocation, SegmentKind, Symbol, assemble, disassemble};
use heddle_tiers::sized_test;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{compile, file, recorded};

#[test]
fn line_endings_a_byte_order_mark_and_comments_change_nothing() {
    let clean = recorded("kernels/control_flow/nvcc.ptx");
    let saved = format!("\u{feff}{}\0", clean.replace('\n', " /* größe */ // 核\r\n"));
    let options = Options::default();
    assert_eq!(compile(&saved, &options).unwrap(), compile(&clean, &options).unwrap());
}

#[test]
fn only_the_kernel_that_is_compiled_must_be_supported() {
    let text = file("ret;") + ".entry other() { .reg .f64 v; tanh.approx.f64 v, v; }";
    let module = Module::parse(&text).unwrap();
    assert!(module.compile("k", &Options::default()).is_ok());
    assert!(module.compile("other", &Options::default()).is_err());
}

#[test]
fn constant_expressions_follow_ptx_s_rules() {
    let cases = [
        ("2 + 3 * 4 - 010", 6),
        ("-7 / 2", -3),
        ("-8 >> 1", -4),
        ("(.u64) -8 >> 60", 15),
        ("-1 < 1", 1),
        ("-1 < 1U", 0),
        ("1.5e+1 > 2.0 ? 0b101 : 0", 5),
        ("!0 + ~0 + WARP_SZ", 32),
        ("1 | 6 & 3 ^ 8", 11),
        ("0xff00(0x1234)", 0x12),
    ];
    for (expression, value) in cases {
        let module =
            Module::parse(&format!(".version 8.0 .global .s64 g = {expression};")).unwrap();
        assert_eq!(module.data().global.initial, i64::to_le_bytes(value), "{expression}");
    }
}

#[test]
fn initial_values_are_padded_and_pointers_relocated() {
    let module = Module::parse(
        ".version 8.0
         .global .b8 zeros[1000];
         .global .u16 rows[][3] = {{1}, {2, 3}};
         .const .u64 pointer = generic(rows) + 6;",
    );
    let data = module.unwrap().data().clone();
    assert_eq!(data.global.initial, [1, 0, 0, 0, 0, 0, 2, 0, 3, 0]);
    assert_eq!(data.global.size, 1012);
    assert_eq!(data.constant.initial, 6u64.to_le_bytes());
    assert_eq!(data.constant.relocations, [Relocation { offset: 0, target: SegmentKind::Global }]);
}

#[test]
fn a_kernel_s_own_limits_are_kept() {
    let text =
        recorded("kernels/spill/nvcc.ptx").replacen(")\n{", ") .maxnreg 20 .maxntid 8, 8 {", 1);
    let kernel = compile(&text, &Options::default()).unwrap();
    assert_eq!((kernel.registers, kernel.max_threads), (20, Some(64)));
    assert!(kernel.spill_bytes >= 4 * 60 && kernel.local_bytes == kernel.spill_bytes);
}

#[test]
fn launch_bounds_limit_the_registers_to_what_the_machine_has() {
    let registers = |directives: &str, machine: Config| {
        let text = recorded("kernels/spill/nvcc.ptx");
        let mut options = Options::default();
        options.machine = machine;
        let text = text.replacen(")\n{", &format!(") {directives} {{"), 1);
        compile(&text, &options).unwrap().registers
    };
    assert_eq!(registers(".maxntid 256 .minnctapersm 4", Config::fermi()), 32);
    assert_eq!(registers(".maxntid 1024", Config::fermi()), 32);
    // Only six such blocks have warp slots.
    assert_eq!(registers(".maxntid 256 .minnctapersm 8", Config::fermi()), 20);
    assert_eq!(registers(".reqntid 64 .minnctapersm 4", Config::tiny()), 32);
    // Like ptxas, it has no use for a number of blocks whose size is not known.
    assert!(registers(".minnctapersm 8", Config::fermi()) > 60);
}

#[sized_test(in_300_rounds = 300, in_20_000_rounds = 20_000)]
fn damaged_ptx_gives_legal_code_or_an_error_with_a_line(rounds: usize) {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let cases = ["ptx_syntax", "int32_fields", "int64_fields", "convert_floats", "fp32_edges"];
    let (mut accepted, mut refused) = (0, 0);
    for case in cases {
        let text = recorded(&format!("extended/{case}/module.ptx"));
        let parts: Vec<&str> = text.split(".visible").collect();
        let words: Vec<&str> = text.split_inclusive([' ', '.', ',', ';', '\n']).collect();
        for _ in 0..rounds {
            let kernel = parts[1..].choose(&mut random).unwrap();
            let text = [parts[0], kernel].concat();
            let mut damaged: Vec<&str> = text.split_inclusive([' ', '.', ',', ';', '\n']).collect();
            let place = random.random_range(0..damaged.len());
            let last = damaged[place].chars().last();
            let alike = |word: &&&str| word.chars().last() == last && !word.trim().is_empty();
            let word = (0..20).filter_map(|_| words.choose(&mut random)).find(alike);
            damaged[place] = word.unwrap_or(&"");
            match compile(&damaged.concat(), &Options::default()) {
                Ok(kernel) => {
                    assert!(kernel.code.iter().all(|word| word.is_legal(kernel.registers)));
                    accepted += 1;
                }
                Err(error) => {
                    assert!(error.line > 0 || error.message.contains("no kernel"), "{error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(accepted > rounds / 4 && refused > rounds, "{accepted} accepted, {refused} refused");
}

#[test]
fn variables_inside_functions_may_share_a_name_and_are_not_symbols() {
    let module = Module::parse(
        ".version 7.0
         .global .u32 count;
         .entry first() { .global .u32 count = 1; st.global.u32 [count], 3; }
         .entry second() { .const .u32 count = 2; .global .u32 other; }",
    )
    .unwrap();
    let data = module.data().clone();
    let own = Symbol { name: "count".to_owned(), offset: 4, size: 4 };
    assert_eq!((&data.global.symbols[..], &data.constant.symbols[..]), (&[own][..], &[][..]));

    let kernels = vec![module.compile("first", &Options::default()).unwrap()];
    let program = Program { kernels, data };
    assert_eq!(Program::from_image(&program.to_image()).unwrap(), program);
    let again = assemble(&disassemble(&program)).unwrap();
    assert_eq!(again.data, program.data);
}
