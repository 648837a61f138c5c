//! Snapshots of what the compiler says about PTX that it cannot take.

use expect_test::expect;
use heddle_compiler::{Module, Options};

use crate::{compile, file};

fn complaints(texts: impl IntoIterator<Item = String>) -> String {
    let complaint = |text: String| {
        let error = compile(&text, &Options::default()).expect_err(&text[..text.len().min(400)]);
        format!("{}:{}: {}\n", error.line, error.column, error.message)
    };
    texts.into_iter().map(complaint).collect()
}

#[test]
fn an_unsupported_instruction_is_named_at_its_line() {
    let bodies = [
        "  @p getctarank.u32 a, b;",
        "atom.local.add.u32 a, [x], 1;",
        "tex.cube.v4.f32.f32 {a, b, c, d}, [x, {a, b, c, d}];",
        "wgmma.fence.sync.aligned;",
        "mov.u32 a, %reserved_smem_offset_begin;",
    ];
    expect![[r#"
        4:6: `getctarank.u32` is not a supported instruction
        4:1: an atomic operation needs global or shared memory
        4:1: `tex.cube.v4.f32.f32` is not supported with `.cube`
        4:1: `wgmma.fence.sync.aligned` is not a supported instruction
        4:1: the special register `%reserved_smem_offset_begin` is not supported
    "#]]
    .assert_eq(&complaints(bodies.map(file)));
}

#[test]
fn no_modifier_is_ignored() {
    let bodies = [
        "add.sat.u32 a, a, b;",
        "add.ftz.ftz.f32 a, a, b;",
        "max.NaN.f64 x, x, x;",
        "ld.shared::cluster.u32 a, [b];",
        "add.s16x2 a, b, c;",
        "cvt.rn.satfinite.f32.s32 a, b;",
        "add.ftz.f64 x, x, x;",
        "add.rz.f16 h, h, h;",
        "div.f32 a, a, b;",
        "sin.f32 a, a;",
        "rcp.approx.f64 x, x;",
        "mul.s32 a, a, b;",
        "fma.f32 a, a, b, c;",
        "cvt.s32.f32 a, b;",
        "setp.ltu.s32 p, a, b;",
        "add a, a, b;",
    ];
    expect![[r#"
        4:1: `add.sat.u32` is not supported with `.sat`
        4:1: `add.ftz.ftz.f32` is not supported with `.ftz`
        4:1: `max.NaN.f64` is not supported with `.NaN`
        4:1: `ld.shared::cluster.u32` is not supported with `.shared::cluster`
        4:1: `add.s16x2` is not supported with `.s16x2`
        4:1: `cvt.rn.satfinite.f32.s32` is not supported with `.satfinite`
        4:1: `add.ftz.f64` is not supported with `.ftz`
        4:1: `add.rz.f16` is not supported with `.rz`
        4:1: `div.f32` needs one of .rn .rz .rm .rp
        4:1: `sin.f32` needs one of .approx
        4:1: `rcp.approx.f64` needs one of .ftz
        4:1: `mul.s32` needs one of .lo .hi .wide
        4:1: `fma.f32` needs one of .rn .rz .rm .rp
        4:1: `cvt.s32.f32` needs one of .rni .rzi .rmi .rpi
        4:1: `setp.ltu.s32` needs a test of its type
        4:1: `add` needs one of .u16 .u32 .u64 .s16 .s32 .s64
    "#]]
    .assert_eq(&complaints(bodies.map(file)));
}

#[test]
fn a_wrong_operand_is_explained() {
    let bodies = [
        "add.s32 a, b;",
        "add.s32 a, b, c, d;",
        "add.s32 a, b, %r9;",
        "add.s32 a, b, x;",
        "add.s32 5, b, c;",
        "add.s32 a, b, 1.5;",
        "@a ld.global.u32 a, [x];",
        "ld.global.v4.u32 {a, b}, [x];",
        "ld.global.u32 a, x;",
        "ld.shared.u32 a, [n];",
        "st.const.u32 [x], a;",
        "bra nowhere;",
        "{ inner: ret; } bra inner;",
        "bar.sync 16;",
        "mov.u32 a, %tid;",
    ];
    expect![[r#"
        4:1: `add.s32` needs more operands
        4:1: `add.s32` takes 3 operands
        4:1: `%r9` is not declared
        4:1: an operand of `add.s32` must be a 32-bit register, not a 64-bit register
        4:1: an operand of `add.s32` must be a register
        4:1: an operand of `add.s32` must be a register or a literal of its type
        4:4: an operand of `ld.global.u32` must be a predicate, not a 32-bit register
        4:1: an operand of `ld.global.v4.u32` must be a vector of 4
        4:1: an operand of `ld.global.u32` must be an address in brackets
        4:1: an operand of `ld.shared.u32` must be a variable of its state space
        4:1: a kernel cannot store to constants or to its parameters
        4:1: there is no label `nowhere`
        4:17: there is no label `inner`
        4:1: an operand of `bar.sync` must be a barrier below 16
        4:1: `%tid` needs one of .x .y .z
    "#]]
    .assert_eq(&complaints(bodies.map(file)));
}

#[test]
fn malformed_text_is_refused_where_it_goes_wrong() {
    let bodies = [
        "add.s32 a, b, c\nret;",
        "add.s32 a, b, 0x1_0000_0000_0000_0000;",
        "add.s32 a, b, 1 / 0;",
        "add.s32 a, b, “c”;",
        "/* never closed",
        "{",
        "twice: twice: ret;",
        ".reg .b33 e;",
        ".shared .align 3 .b8 s[4];",
        ".shared .b8 s[2] = {1, 2};",
        ".global .b8 g[2] = {1, 2, 3};",
        ".global .u64 g = generic(absent);",
    ];
    let files = ["", "#include <stdio.h>", ".version 8.0\n.address_size 32"].map(String::from);
    expect![[r#"
        5:1: expected `,` or `;`, found `ret`
        4:15: expected a number of at most 64 bits, found `0x1_0000_0000_0000_0000`
        4:17: `/` has no value for these operands
        4:15: '“' has no meaning in PTX
        4:1: this comment has no closing `*/`
        5:2: expected an instruction, a declaration or `}`, found the end of the file
        4:8: `twice` is defined twice
        4:6: `.b33` is not a type or attribute
        4:9: an alignment must be a power of two
        4:13: only `.global` and `.const` variables have initial values
        4:27: there are more values than the array holds
        4:14: value 1 of `g` is neither a number of its type nor the address of something defined in this file
        1:1: expected `.version`, with which PTX begins, found the end of the file
        1:1: `#` is for the preprocessor; if this is CUDA source, compile it with `nvcc -ptx` first
        2:1: addresses must be 64 bits; compile with `-m64`
    "#]].assert_eq(&complaints(bodies.map(file).into_iter().chain(files)));
}

#[test]
fn input_past_a_limit_is_refused() {
    let labels: String = (0..70).map(|n| format!("l{n}: add.u32 a, a, 1; ")).collect();
    let loops: String =
        (0..70).rev().map(|n| format!("setp.eq.u32 p, a, {n}; @p bra l{n}; ")).collect();
    let loads: String = (0..3000).map(|n| format!("ld.u32 r{n}, [x]; @p st.u32 [x], a;")).collect();
    let stores: String = (0..3000).map(|n| format!("@p st.u32 [x], r{n};")).collect();
    let bodies = [
        " ".repeat(32 << 20),
        "{".repeat(100_000),
        format!("mov.u32 a, {}1;", "-(".repeat(100_000)),
        ".reg .b32 r<4000000000>;".into(),
        ".global .u64 g[4000000000][4000000000];".into(),
        ".const .b8 table[65537];".into(),
        ".shared .b8 s[100000]; mov.u32 a, s;".into(),
        ".local .b8 l[600000]; mov.u32 a, l;".into(),
        "ret;".repeat(140_000),
        labels + &loops,
        format!(".reg .b32 r<3000>; ld.u32 a, [x]; setp.eq.u32 p, a, 0; {loads} {stores}"),
    ];
    let parameters = ".version 8.0 .entry k(.param .b8 big[4097]) {}".to_owned();
    expect![[r#"
        0:0: a PTX file may be at most 32 MiB
        4:65: this is nested more than 64 deep
        4:76: this is nested more than 64 deep
        4:11: at most 16777216 registers can be declared
        4:14: `g` is larger than the limit of 1024 MiB
        4:12: `table` takes the constant variables past 65536 bytes
        4:13: `s` takes the kernel's shared memory past 98304 bytes
        4:12: `l` takes the kernel's local memory past 524288 bytes
        4:524285: the kernel is too large: it may have at most 131072 instructions
        2:1: loops are nested more than 64 deep
        2:1: the kernel is too complex: its branches carry more than 8388608 values in all
        1:34: `big` takes the kernel's parameters past 4096 bytes
    "#]]
    .assert_eq(&complaints(bodies.map(|body| file(&body)).into_iter().chain([parameters])));
}

#[test]
fn an_unknown_kernel_or_impossible_option_is_refused() {
    let module = Module::parse(".version 8.0 .entry a() .reqntid 64 {} .entry b() {} .func f() {}");
    let module = module.unwrap();
    let complaint = |name, max_registers, block| {
        let mut options = Options::default();
        (options.max_registers, options.block) = (max_registers, block);
        module.compile(name, &options).unwrap_err().message + "\n"
    };
    let complaints = [
        complaint("f", 63, None),
        complaint("a", 7, None),
        complaint("a", 256, None),
        complaint("a", 63, Some([32, 2, 1])),
        complaint("b", 63, Some([0, 1, 1])),
    ];
    expect![[r#"
        there is no kernel `f`; the file has a, b
        a thread has 8 to 255 registers, not 7
        a thread has 8 to 255 registers, not 256
        `.reqntid` requires a block of [64, 1, 1], not [32, 2, 1]
        a block has 1 to 1024 threads, not [0, 1, 1]
    "#]]
    .assert_eq(&complaints.concat());
}

#[test]
fn a_wrong_call_or_barrier_is_explained() {
    let bodies = [
        "call (a), elsewhere, (x, y);",
        "call absent;",
        "call k, (x, a);",
        "call (a), f, (a, b);",
        "call (a), x, (a);",
        "{ .param .b8 wide[12]; call (a), f, (wide); }",
        "{ .param .b32 word; st.param.b32 [word + 4], a; }",
        "call flag, (p);",
        "bar.sync 1, 48;",
        "bar.arrive 1;",
        "alloca.u64 x, 8, 3;",
    ];
    let functions = "
        .extern .func (.param .b32 r) elsewhere(.param .b64 format, .param .b64 values);
        .func (.param .b32 r) f(.param .b32 v) {}
        .func flag(.reg .pred v) {}";
    expect![[r#"
        4:1: the call of `elsewhere` is not supported: it needs a body in this file
        4:1: `absent` is not declared
        4:1: `k` is a kernel, which cannot be called
        4:1: the call has 2 arguments, not 1
        4:1: a call through a pointer must end in a prototype or a list of functions
        4:24: `v` needs a `.param` of 4 bytes
        4:21: this access is misaligned or outside `word`
        8:31: `v` must be a `.param`, or a `.reg` of 8 to 64 bits
        4:1: an operand of `bar.sync` must be a multiple of 32 threads, up to 1024
        4:1: `bar.arrive` needs more operands
        4:1: an operand of `alloca.u64` must be a power of two
    "#]]
    .assert_eq(&complaints(bodies.map(|body| file(body) + functions)));
}

#[test]
fn calls_that_multiply_without_end_are_not_all_inlined() {
    let level = |n: usize| format!(".func f{}() {{ call f{n}; call f{n}; }}", n + 1);
    let leaf = ".func f0() { st.global.u32 [0x10000], 1; }";
    let text = file("call f2000;") + leaf + &(0..2000).map(level).collect::<String>();
    let mut options = Options::default();
    options.max_registers = heddle_compiler::MIN_REGISTERS;
    assert!(compile(&text, &options).unwrap().code.len() < 30_000);
}

#[test]
fn a_directive_that_could_change_a_result_is_refused_by_name() {
    let kernel = |directives: &str| file("").replacen(") {", &format!(") {directives} {{"), 1);
    let target = |words| file("").replacen("sm_75", words, 1);
    let texts = [
        kernel(".explicitcluster .reqnctapercluster 1, 2, 1"),
        kernel(".explicitcluster"),
        kernel(".blocksareclusters .reqntid 64 .reqnctapercluster 1"),
        target("sm_13"),
        target("sm_20, map_f64_to_f32"),
    ];
    expect![[r#"
        2:59: `__cluster_dims__` above 1 (`.reqnctapercluster`) is not supported: each block is a cluster of its own
        2:42: `__cluster_dims__` with no sizes (`.explicitcluster`) is not supported: each block is a cluster of its own
        2:42: `__block_size__` (`.blocksareclusters`) is not supported: each block is a cluster of its own
        1:14: the target `sm_13` is not supported, since its FP32 arithmetic is not IEEE's; compile for `sm_20` or later
        1:14: `map_f64_to_f32` is not supported
    "#]].assert_eq(&complaints(texts));

    for harmless in [".explicitcluster .reqnctapercluster 1, 1, 1", ".maxclusterrank 4"] {
        compile(&kernel(harmless), &Options::default()).unwrap();
    }
    let beside = file("") + ".entry clustered() .reqnctapercluster 2 {}";
    compile(&beside, &Options::default()).unwrap();
}
