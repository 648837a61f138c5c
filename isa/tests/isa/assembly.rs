//! The assembler and the disassembler.

use heddle_isa::{Kernel, Relocation, SegmentKind, assemble, disassemble};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::check;
use crate::random::{self, AnyProgram, AnyWord};

fn kernel(body: &str) -> Kernel {
    assemble(&format!(".kernel test\n{body}"))
        .unwrap_or_else(|error| panic!("{body}: {error}"))
        .kernels
        .remove(0)
}

fn listing(kernel: &Kernel) -> Vec<String> {
    kernel.code.iter().map(ToString::to_string).collect()
}

#[test]
fn any_program_survives_disassembly() {
    fn property(AnyProgram(program): AnyProgram) {
        let text = disassemble(&program);
        let mut again = assemble(&text).unwrap_or_else(|error| panic!("{text}\n{error}"));
        again
            .kernels
            .iter_mut()
            .flat_map(|kernel| &mut kernel.locations)
            .for_each(|each| each.line = 0);
        assert_eq!(again, program, "{text}");
    }
    check(1000, property as fn(_));
}

#[test]
fn random_instructions_have_a_spelling_that_gives_them_back() {
    fn property(AnyWord(word): AnyWord) {
        let text = word.to_string();
        assert_eq!(text.starts_with(".raw"), !word.is_legal(255), "{text}");
        assert_eq!(kernel(&text).code, [word], "{text}");
    }
    check(50_000, property as fn(_));
}

#[test]
fn instructions_are_listed_as_people_write_them() {
    let lines = [
        "@!p0 ffma.rz.ftz r1, -r2, |r3|, c[0][0x60]",
        "ld.shared.b128 r4, [r1 + 16]",
        "st.global.u8.volatile [r1 - 4], rz",
        "iadd r0, p1, r2, -1, !p3",
        "isetp.lt.s32.or p0, r1, 0x10000, p2",
        "fmul r0, -|r1|, -1.5",
        "fadd r0, r1, -(inf)",
        "lop3 r0, r1, r2, r3, 0x96",
        "s2r r0, block_y",
        "bra 3",
    ];
    assert_eq!(listing(&kernel(&lines.join("\n"))), lines);
}

#[test]
fn names_labels_and_wide_numbers_are_resolved() {
    let kernel = kernel(
        ".param flag, u8
         .param out, ptr
         .shared bytes, 3
         .shared tile, 64
         .literal pair: 7, 0.1
         .define TWO, 2
         top: mov r9, c[out + 4]
         ld.u16.shared r0, [r1 + tile - 2]
         fmul r0, r0, 0.1
         fmul r0, r0, TWO
         imad.u32 r0, r0, r1, 0x12345678
         ldc r0, [r0 + pair]
         @p0 bra end
         bra top
         end:",
    );
    let expected = [
        "mov r9, c[0][0x6c]",
        "ld.shared.u16 r0, [r1 + 14]",
        "fmul r0, r0, c[2][0x4]",
        "fmul r0, r0, 2.0",
        "imad r0, r0, r1, c[2][0x8]",
        "ldc r0, [r0 + 0x20000]",
        "@p0 bra 8",
        "bra 0",
    ];
    assert_eq!(listing(&kernel), expected);
    assert_eq!(kernel.literals, [7, 0.1f32.to_bits(), 0x1234_5678]);
    assert_eq!((kernel.registers, kernel.shared_bytes, kernel.locations[0].line), (10, 80, 8));
}

#[test]
fn the_manuals_examples_assemble() {
    let manual = crate::read("docs/assembly.md");
    let examples = manual.split("```hasm").skip(1).map(|rest| rest.split("```").next().unwrap());
    let program = assemble(&examples.collect::<String>()).unwrap();
    assert_eq!(program.kernels[0].registers, 5);
    let global = program.data.global;
    assert_eq!((global.size, global.initial[4], global.initial[64]), (72, 2, 4));
    assert_eq!(global.relocations, [Relocation { offset: 64, target: SegmentKind::Global }]);
    assert_eq!(program.data.constant.initial[4..8], 0.5f32.to_le_bytes());
}

#[test]
fn windows_files_and_foreign_comments_assemble_like_clean_ones() {
    let saved = assemble("\u{feff}.kernel k // größe; \"\r\n\tmov\u{a0}r0,1\r\n\texit");
    assert_eq!(saved.unwrap(), assemble(".kernel k\nmov r0, 1\nexit\n").unwrap());
}

#[test]
fn mistakes_are_named_at_their_line_and_column() {
    let cases = [
        ("fadd.rx r0, r0, r0", "2:1: unknown `fadd` suffix `rx`; did you mean `rn`?"),
        ("  MOV r0, r1", "2:3: unknown instruction `MOV`; did you mean `mov`?"),
        ("fadd.rz.rp r0, r0, r0", "2:1: `.rp` cannot follow `.rz`"),
        ("isetp p0, r0, r0", "2:1: `isetp` needs a comparison"),
        (
            "iadd r0, r1",
            "2:12: expected `,`, but found nothing; the form is `iadd d{, pd}, a, b{, ps}`",
        ),
        ("mov r255, 0", "2:5: expected a register"),
        ("mov r0, 1;", "2:10: unexpected character ';'"),
        ("mov r0, 0x100000000", "2:9: 4294967296 does not fit in 32 bits"),
        ("mov r0, 12ab", "2:9: `12ab` is not a 64-bit integer"),
        (
            "mov r0, c[block_sise_x]",
            "2:11: unknown name `block_sise_x`; did you mean `block_size_x`?",
        ),
        ("mov r0, c[3][0]", "2:9: the last bank is 2"),
        ("mov r0, c[0][2]", "2:9: a constant operand is an aligned word"),
        ("imad r0, r0, 1, 2", "2:17: only one source can be a number"),
        (
            "ld.b128 r252, [r0]",
            "2:9: a vector of 4 registers must start at a multiple of 4, from r0 to r248",
        ),
        ("ld r0, [r0 + 0x80000]", "2:12: the offset must be an integer from -524288 to 524287"),
        ("bar 16", "2:5: the barrier must be an integer from 0 to 15"),
        ("s2r r0, tid", "2:9: unknown special register `tid`; use one of: thread, lane"),
        ("loop: bra lop", "2:11: unknown label `lop`; did you mean `loop`?"),
        ("a: a:", "2:4: `a` is already a label"),
        (".registers 2\nmov r2, 0", "3: this needs 3 registers"),
        (".param r1, u32", "2:8: `r1` is reserved"),
        (".param n, u32\n.shared n, 4", "3:9: `n` is already defined"),
        (".param big, b40000", "2:8: 5000 bytes of parameters is more than the limit of 4096"),
        (".kernel test", "2:9: `test` is already a kernel"),
        (".regsiters 3", "2:1: unknown directive `.regsiters`; did you mean `.registers`?"),
        (".u32 1", "2:6: declare a variable first"),
        (".global x, 4\n.u32 1, 2", "3:9: this value lies past the end of its variable"),
        (".global x, 4, 0xf0000000\n.u8 1", "3:5: 4026531841 bytes up to an initial value"),
        (".file \"a.cu", "2:7: this string has no closing quote"),
    ];
    for (body, expected) in cases {
        let error = assemble(&format!(".kernel test\n{body}")).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{body}: {error}");
    }
    assert!(assemble("exit").unwrap_err().message.contains(".kernel NAME"));
    assert!(assemble(&" ".repeat(2 << 20)).unwrap_err().message.contains("at most 1 MiB"));
}

#[test]
fn garbled_text_gives_a_loadable_program_or_an_error_at_a_line() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for seed in 0..3000 {
        let mut text: Vec<char> =
            disassemble(&random::program(seed)).chars().chain([' ']).collect();
        let splice = ["-", "9999999999", "\"", ":", ",", "é", "\n", "+", "[", ".", "f", ""];
        let at = random.random_range(0..text.len());
        text.splice(at..at + random.random_range(0..2), splice[random.random_range(0..12)].chars());
        match assemble(&String::from_iter(text)) {
            Ok(program) => {
                assert_eq!(heddle_isa::Program::from_image(&program.to_image()), Ok(program))
            }
            Err(error) => assert!(error.line > 0, "{error}"),
        }
    }
}
