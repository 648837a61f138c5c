//! Snapshots of the code for small kernels, one for each thing that a pass is there to do.

use expect_test::{Expect, expect};
use heddle_compiler::Options;

use crate::{compile, compile_for_a_launch, file, recorded};

fn listing(text: &str, options: &Options) -> String {
    let kernel = compile_for_a_launch(text, options).unwrap_or_else(|error| panic!("{error}"));
    // A snapshot loses the indentation that all its lines share, so the last must have none.
    let width = (kernel.code.len() - 1).to_string().len();
    kernel.code.iter().enumerate().map(|(pc, word)| format!("{pc:width$}  {word}\n")).collect()
}

fn check(body: &str, expected: Expect) {
    let mut options = Options::default();
    options.block = Some([16, 8, 1]);
    expected.assert_eq(&listing(&file(body), &options));
}

#[test]
fn pointers_lose_their_upper_halves_and_parameters_are_operands() {
    let mut options = Options::default();
    options.block = Some([128, 1, 1]);
    expect![[r#"
         0  s2r r0, block_x
         1  s2r r1, thread
         2  iscadd r0, r0, r1, 7
         3  isetp.ge.s32 p0, r0, c[0][0x78]
         4  @!p0 iscadd r1, r0, c[0][0x60], 2
         5  @!p0 iscadd r2, r0, c[0][0x68], 2
         6  @!p0 ld.global r1, [r1]
         7  @!p0 ld.global r2, [r2]
         8  @!p0 iscadd r0, r0, c[0][0x70], 2
         9  @!p0 fadd r1, r1, r2
        10  @!p0 st.global [r0], r1
        11  exit
    "#]]
    .assert_eq(&listing(&recorded("kernels/vec_add/nvcc.ptx"), &options));
}

#[test]
fn a_known_block_shape_makes_thread_indices_cheap() {
    check(
        "mov.u32 a, %tid.x; mov.u32 b, %tid.y; mov.u32 c, %tid.z; mov.u32 d, %ntid.x;
         st.global.v4.u32 [x], {a, b, c, d};",
        expect![[r#"
             0  s2r r1, thread
             1  mov r4, c[0][0x60]
             2  lop3 r0, r1, 15, rz, 0xc0
             3  shr r1, r1, 4
             4  mov r2, rz
             5  mov r3, 16
             6  st.global.b128 [r4], r0
             7  exit
        "#]],
    );
}

#[test]
fn neighbouring_elements_share_one_address() {
    check(
        "ld.global.u16 a, [x];
         add.s32 b, a, 1; mad.wide.s32 y, b, 4, x; ld.global.u32 c, [y];
         add.s32 b, a, -3; mad.wide.s32 y, b, 4, x; st.global.u32 [y], c;",
        expect![[r#"
            0  mov r0, c[0][0x60]
            1  ld.global.u16 r0, [r0]
            2  iscadd r0, r0, c[0][0x60], 2
            3  ld.global r1, [r0 + 4]
            4  st.global [r0 - 12], r1
            5  exit
        "#]],
    );
}

#[test]
fn logic_and_rotations_are_fused() {
    check(
        "ld.global.v2.u32 {a, b}, [x]; shl.b32 c, a, 7; shr.u32 d, a, 25; or.b32 c, c, d;
         and.b32 d, a, b; not.b32 a, a; and.b32 a, a, c; xor.b32 a, a, d; st.global.u32 [x], a;",
        expect![[r#"
             0  mov r2, c[0][0x60]
             1  ld.global.b64 r0, [r2]
             2  shf r3, r0, 25, r0
             3  lop3 r1, r0, r1, r3, 0xca
             4  st.global [r2], r1
             5  exit
        "#]],
    );
}

#[test]
fn signs_become_modifiers_and_a_multiply_and_an_add_are_fused() {
    check(
        "ld.global.v2.f32 {a, b}, [x]; abs.f32 a, a; neg.f32 a, a; mul.f32 a, a, 0f40490fdb;
         add.f32 a, a, b; st.global.f32 [x], a;",
        expect![[r#"
            0  mov r2, c[0][0x60]
            1  ld.global.b64 r0, [r2]
            2  ffma r1, -|r0|, c[2][0x0], r1
            3  st.global [r2], r1
            4  exit
        "#]],
    );
}

#[test]
fn division_by_a_literal_is_a_multiplication() {
    check(
        "ld.global.u32 a, [x]; rem.u32 a, a, 10; st.global.u32 [x], a;",
        expect![[r#"
             0  mov r0, c[0][0x60]
             1  ld.global r1, [r0]
             2  imad.hi r2, r1, c[2][0x0], rz
             3  shr r2, r2, 3
             4  imad r1, r2, -10, r1
             5  st.global [r0], r1
             6  exit
        "#]],
    );
}

#[test]
fn short_arms_are_guarded() {
    check(
        "ld.global.u32 a, [x]; setp.lt.s32 p, a, 0; @p bra other; add.s32 a, a, 1; bra done;
         other: mul.lo.s32 a, a, a; done: st.global.u32 [x], a;",
        expect![[r#"
             0  mov r0, c[0][0x60]
             1  ld.global r1, [r0]
             2  isetp.lt.s32 p0, r1, rz
             3  @!p0 iadd r2, r1, 1
             4  @p0 imad r2, r1, r1, rz
             5  st.global [r0], r2
             6  exit
        "#]],
    );
}

#[test]
fn a_loop_is_contiguous_and_has_one_back_edge_whatever_the_order_of_its_text() {
    check(
        "ld.param.u32 a, [n]; bra head;
         done: st.global.u32 [x], a; ret;
         rare: ld.global.u32 b, [x]; setp.eq.u32 p, b, 0; @p bra done; bra head;
         head: add.u32 a, a, 3; setp.lt.u32 p, a, 9; @p bra head; bra rare;",
        expect![[r#"
             0  mov r0, c[0][0x60]
             1  mov r1, c[0][0x68]
             2  iadd r1, r1, 3
             3  isetp.lt p0, r1, 9
             4  @p0 bra 8
             5  ld.global r2, [r0]
             6  isetp.eq p0, r2, rz
             7  @p0 bra 9
             8  bra 2
             9  st.global [r0], r1
            10  exit
        "#]],
    );
}

#[test]
fn a_loop_that_polls_yields() {
    check(
        "wait: ld.volatile.global.u32 a, [x]; setp.eq.u32 p, a, 0; @p bra wait;",
        expect![[r#"
             0  mov r0, c[0][0x60]
             1  ld.global.volatile r1, [r0]
             2  isetp.eq p0, r1, rz
             3  @p0 yield
             4  @p0 bra 1
             5  exit
        "#]],
    );
}

#[test]
fn loads_move_up_but_not_across_a_fence_or_a_store_to_their_space() {
    check(
        ".shared .u32 s[2];
         ld.global.u32 a, [x]; st.shared.u32 [s], a; ld.global.u32 b, [x + 4];
         st.global.u32 [x + 8], b; ld.global.u32 c, [x + 12]; st.shared.u32 [s + 4], c;
         membar.cta; ld.global.u32 d, [x + 16]; st.shared.u32 [s], d;",
        expect![[r#"
             0  mov r0, c[0][0x60]
             1  ld.global r1, [r0 + 4]
             2  ld.global r2, [r0]
             3  st.global [r0 + 8], r1
             4  ld.global r1, [r0 + 12]
             5  st.shared [0], r2
             6  st.shared [4], r1
             7  ld.global r0, [r0 + 16]
             8  st.shared [0], r0
             9  exit
        "#]],
    );
}

#[test]
fn an_instruction_is_located_in_its_kernels_own_file_and_keeps_its_chain_of_calls() {
    let text = file(
        ".loc 1 30 1
         .loc 1 20 5, function_name $own, inlined_at 1 30 1
         .loc 2 7 1, function_name $inner, inlined_at 1 20 5
         .loc 2 99 1, function_name $innermost + 4, inlined_at 2 7 1
         trap;",
    ) + ".file 2 \"header.h\" .file 1 \"user.cu\", 0, 0";
    let kernel = compile(&text, &Options::default()).unwrap();
    assert_eq!(kernel.files, ["user.cu", "header.h"]);
    assert_eq!((kernel.locations[0].line, kernel.locations[0].source), (8, Some((0, 20))));
    assert_eq!(
        Vec::from_iter(kernel.call_chain(0)),
        [("header.h", 99), ("header.h", 7), ("user.cu", 20), ("user.cu", 30)]
    );
}

#[test]
fn a_function_that_heddle_inlines_remembers_its_call() {
    let text = ".version 8.0 .target sm_75 .address_size 64
        .func fail() { .loc 2 3 1 \n trap; }
        .visible .entry k() { .loc 1 9 1 \n call fail; ret; }
        .file 1 \"user.cu\" .file 2 \"helper.cuh\"";
    let kernel = compile(text, &Options::default()).unwrap();
    assert_eq!(Vec::from_iter(kernel.call_chain(0)), [("helper.cuh", 3), ("user.cu", 9)]);
}

#[test]
fn an_invariant_leaves_its_loop() {
    check(
        "ld.global.v2.u32 {a, b}, [x];
         again: mul.lo.u32 c, b, b; xor.b32 a, a, c; sub.u32 a, a, 1; setp.ne.u32 p, a, 0; @p bra again;",
        expect![[r#"
             0  mov r0, c[0][0x60]
             1  ld.global.b64 r0, [r0]
             2  imad r1, r1, r1, rz
             3  lop3 r0, r0, r1, rz, 0x3c
             4  iadd r0, r0, -1
             5  isetp.ne p0, r0, rz
             6  @p0 bra 3
             7  exit
        "#]],
    );
}

#[test]
fn a_shuffle_or_vote_is_one_instruction_where_the_warp_is_converged() {
    check(
        "mov.u32 a, %laneid; setp.lt.u32 p, a, 5; @p bra skip; ld.global.u32 a, [x];
         skip: mov.u32 b, %tid.y; shr.u32 b, b, 1; setp.eq.u32 p, b, 3; @p bra end;
         again: shfl.sync.bfly.b32 a, a, 1, 31, -1; setp.gt.u32 p, a, 9;
         vote.sync.any.pred p, p, -1; bar.warp.sync -1; @p bra again;
         end: st.global.u32 [x], a;",
        expect![[r#"
             0  s2r r0, lane
             1  s2r r1, thread
             2  isetp.lt p0, r0, 5
             3  shr r1, r1, 5
             4  mov r3, 31
             5  @!p0 mov r2, c[0][0x60]
             6  isetp.eq p1, r1, 3
             7  @!p0 ld.global r0, [r2]
             8  @p1 bra 13
             9  shfl.bfly r0, r0, 1, r3
            10  isetp.gt p0, r0, 9
            11  vote rz, p0, p0
            12  @p0 bra 9
            13  mov r1, c[0][0x60]
            14  st.global [r1], r0
            15  exit
        "#]],
    );
}

#[test]
fn a_shuffle_under_a_divergent_branch_tests_its_mask_and_may_call_the_stub() {
    check(
        "mov.u32 a, %laneid; setp.lt.u32 p, a, 16; @p shfl.sync.down.b32 a, a, 1, 15, 0xffff;
         st.global.u32 [x], a;",
        expect![[r#"
             0  bra 24
             1  s2r r0, lane
             2  shr r6, r2, r0
             3  lop3 r6, r6, 1, rz, 0xc0
             4  isub r6, rz, r6
             5  lop3 r6, r2, r6, rz, 0xc0
             6  s2r r7, live
             7  lop3 r7, r6, r7, rz, 0xc0
             8  shf.wrap r8, r7, r0, r7
             9  clz r8, r8
            10  lop3 r9, r8, rz, rz, 0x0f
            11  iadd r9, r0, r9
            12  shfl r9, r2, r9, c[2][0x0]
            13  isetp.eq p0, r9, r2
            14  vote r8, pt, p0
            15  lop3 r7, r7, r8, rz, 0x30
            16  isetp.eq p0, r7, rz
            17  @p0 bra 20
            18  yield
            19  bra 6
            20  shfl.down r2, p0, r3, r4, r5
            21  sel r3, rz, 1, !p0
            22  brx r1
            23  bra 22
            24  s2r r3, lane
            25  isetp.lt p0, r3, 16
            26  @!p0 bra 41
            27  s2r r0, live
            28  vote r1, pt, pt
            29  lop3 r0, r0, 0xffff, r1, 0x40
            30  isetp.eq p0, r0, rz
            31  @p0 bra 39
            32  mov r2, 0xffff
            33  mov r4, 1
            34  mov r5, 15
            35  adr r1, 37
            36  bra 1
            37  mov r3, r2
            38  bra 41
            39  mov r0, 15
            40  shfl.down r3, r3, 1, r0
            41  mov r0, c[0][0x60]
            42  st.global [r0], r3
            43  exit
        "#]],
    );
}

#[test]
fn a_small_function_is_inlined_and_a_recursive_one_lies_below_its_caller() {
    let functions = "
        .func (.reg .b32 r) less(.reg .b32 v) { sub.u32 r, v, 1; }
        .func (.reg .b32 r) factorial(.reg .b32 v) {
            .reg .pred p; mov.u32 r, 1; setp.eq.u32 p, v, 0; @p ret;
            call (r), less, (v); call (r), factorial, (r); mul.lo.u32 r, r, v;
        }";
    let kernel = file("call (a), less, (9); call (a), factorial, (a); st.global.u32 [x], a;");
    expect![[r#"
         0  movi r0, 4096
         1  bra 20
         2  isub r0, p0, r0, 8
         3  @p0 overflow
         4  st.local [r0], r1
         5  st.local [r0 + 4], r2
         6  ld.local r1, [r0 + 4]
         7  isetp.eq p0, r1, rz
         8  @p0 mov r2, 1
         9  @p0 bra 16
        10  ld.local r1, [r0 + 4]
        11  iadd r2, r1, -1
        12  adr r1, 14
        13  bra 2
        14  ld.local r1, [r0 + 4]
        15  imad r2, r1, r2, rz
        16  ld.local r1, [r0]
        17  iadd r0, r0, 8
        18  brx r1
        19  bra 18
        20  mov r2, 8
        21  adr r1, 23
        22  bra 2
        23  mov r1, c[0][0x60]
        24  st.global [r1], r2
        25  exit
    "#]]
    .assert_eq(&listing(&(kernel + functions), &Options::default()));
}
