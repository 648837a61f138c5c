//! Each instruction's meaning at its corners, worked out from the instruction table.

use heddle_isa::{Opcode, Unit, assemble};
use heddle_verif::evaluate;

const MAX: u32 = u32::MAX;
const SIGN: u32 = 1 << 31;
const NAN: u32 = 0x7fff_ffff;
const ONE: u32 = 0x3f80_0000;
const TWO: u32 = 0x4000_0000;
const INFINITY: u32 = 0x7f80_0000;

/// Assembly, the sources, `ps`, and then the result and the predicate. `pq` is true.
type Row = (&'static str, [u32; 3], bool, u32, bool);

const ROWS: &[Row] = &[
    ("nop", [1, 2, 3], true, 0, false),
    ("mov r0, r1", [1, 2, 3], false, 2, false),
    ("movi r0, 0xdeadbeef", [0; 3], false, 0xdead_beef, false),
    ("sel r0, r0, r0, p0", [1, 2, 0], true, 1, false),
    ("sel r0, r0, r0, p0", [1, 2, 0], false, 2, false),
    ("iadd r0, r0, r0", [MAX, 0, 0], true, 0, true),
    ("iadd r0, r0, r0", [MAX, 0, 0], false, MAX, false),
    ("isub r0, r0, r0", [0, MAX, 0], true, 0, true),
    ("isub r0, r0, r0", [5, 4, 0], true, 0, false),
    ("irsub r0, r0, r0", [5, 4, 0], false, MAX, true),
    ("iscadd r0, r0, r0, 31", [3, 1, 0], false, SIGN + 1, false),
    ("imad r0, r0, r0, r0", [MAX, MAX, MAX], true, 1, true),
    ("imad.hi r0, r0, r0, r0", [MAX, MAX, 1], false, MAX, false),
    ("imad.hi.s32 r0, r0, r0, r0", [MAX, 1, 1], false, 0, true),
    ("imin r0, r0, r0", [MAX, 1, 0], false, 1, false),
    ("imin.s32 r0, r0, r0", [MAX, 1, 0], false, MAX, false),
    ("imax.s32 r0, r0, r0", [SIGN, MAX, 0], false, MAX, false),
    ("lop3 r0, r0, r0, r0, 0x6a", [0xf0, 0xcc, 0xaa], false, 0x6a, false),
    ("lop3 r0, r0, r0, r0, 0x17", [0xf0, 0xcc, 0xaa], false, 0xffff_ff17, false),
    ("rcp r0, r0", [0, SIGN | 1, 0], false, SIGN | INFINITY, false),
    ("rsq r0, r0", [0, INFINITY, 0], false, 0, false),
    ("sqrt r0, r0", [0, SIGN | 1, 0], false, SIGN, false),
    ("sqrt r0, r0", [0, SIGN | ONE, 0], false, NAN, false),
    ("ex2 r0, r0", [0, ONE, 0], false, TWO, false),
    ("lg2 r0, r0", [0, 0, 0], false, SIGN | INFINITY, false),
    ("sin r0, r0", [0, INFINITY, 0], false, NAN, false),
    ("cos r0, r0", [0, TWO, 0], false, ONE, false),
    ("shl r0, r0, r0", [1, 32, 0], false, 0, false),
    ("shr r0, r0, r0", [SIGN, 31, 0], false, 1, false),
    ("shr.s32 r0, r0, r0", [SIGN, MAX, 0], false, MAX, false),
    ("shf r0, r0, r0, r0", [1, 40, 2], false, 2, false),
    ("shf.wrap r0, r0, r0, r0", [0x10, 36, 2], false, 0x2000_0001, false),
    ("shf.left r0, r0, r0, r0", [SIGN, 1, 2], false, 5, false),
    ("isetp.lt p0, r0, r0", [MAX, 0, 0], true, 0, false),
    ("isetp.lt.s32 p0, r0, r0", [MAX, 0, 0], true, 0, true),
    ("isetp.nan.or p0, r0, r0", [1, 2, 0], false, 0, false),
    ("isetp.lt.chain p0, r0, r0", [7, 7, 0], true, 0, true),
    ("isetp.ge.chain p0, r0, r0", [8, 7, 0], false, 0, true),
    ("psetp.xor p0, p1, p2", [0; 3], true, 0, false),
    ("psetp.chain p0, p1, p2", [0; 3], false, 0, true),
    ("fsetp.eq p0, r0, r0", [SIGN, 0, 0], true, 0, true),
    ("fsetp.ne p0, r0, r0", [NAN, 0, 0], true, 0, false),
    ("fsetp.neu p0, r0, r0", [NAN, 0, 0], true, 0, true),
    ("fsetp.eq.ftz p0, r0, r0", [1, 2, 0], true, 0, true),
    ("fmin r0, r0, r0", [0, SIGN, 0], false, SIGN, false),
    ("fmin r0, r0, -r0", [0xffc0_0000, ONE, 0], false, SIGN | ONE, false),
    ("fmax r0, r0, r0", [0x7fc0_0000, 0x7f80_0001, 0], false, NAN, false),
    ("fmax.ftz r0, r0, r0", [SIGN | 1, SIGN | ONE, 0], false, SIGN, false),
    ("fadd r0, r0, -r0", [INFINITY, INFINITY, 0], false, NAN, false),
    ("fadd.rm r0, r0, -r0", [ONE, ONE, 0], false, SIGN, false),
    ("fadd.rp r0, r0, r0", [ONE, 1, 0], false, ONE + 1, false),
    ("fadd.rp.ftz r0, r0, r0", [ONE, 1, 0], false, ONE, false),
    ("fadd.sat r0, r0, r0", [NAN, 0, 0], false, 0, false),
    ("fadd.sat r0, r0, r0", [SIGN, SIGN, 0], false, 0, false),
    ("fmul.sat r0, |r0|, r0", [SIGN | TWO, INFINITY, 0], false, ONE, false),
    ("fmul.rz r0, r0, r0", [INFINITY - 1, TWO, 0], false, INFINITY - 1, false),
    ("fmul.ftz r0, r0, r0", [SIGN | 0x0080_0000, 0x3f00_0000, 0], false, SIGN, false),
    ("ffma r0, r0, r0, -|r0|", [ONE + 1, ONE + 1, ONE + 2], false, 0x2880_0000, false),
    ("ffma.rm r0, r0, r0, r0", [INFINITY, 0, ONE], false, NAN, false),
    ("ffma.rz r0, r0, r0, r0", [TWO, TWO, SIGN | INFINITY], false, SIGN | INFINITY, false),
    ("i2f.rz r0, r0", [0, MAX, 0], false, 0x4f7f_ffff, false),
    ("i2f.rm r0, r0", [0, 0, 0], false, 0, false),
    ("i2f.s32 r0, r0", [0, MAX, 0], false, SIGN | ONE, false),
    ("f2i r0, r0", [0, SIGN | TWO, 0], false, 0, false),
    ("f2i.s32 r0, r0", [0, 0x4020_0000, 0], false, 2, false),
    ("f2i.s32 r0, r0", [0, INFINITY, 0], false, NAN, false),
    ("f2i.s32 r0, r0", [0, NAN, 0], false, 0, false),
    ("f2i.s32.rm r0, r0", [0, SIGN | 1, 0], false, MAX, false),
    ("f2i.s32.rm.ftz r0, r0", [0, SIGN | 1, 0], false, 0, false),
    ("frnd.rp r0, r0", [0, 0xbf00_0000, 0], false, SIGN, false),
    ("f2h r0, r0", [0, 0x477f_f000, 0], false, 0x7c00, false),
    ("f2h r0, r0", [0, MAX, 0], false, 0x7fff, false),
    ("h2f r0, r0", [0, 0xffff_0001, 0], false, 0x3380_0000, false),
    ("h2f r0, r0", [0, 0xfe00, 0], false, NAN, false),
    ("popc r0, r0", [0, 0xf0f, 0], false, 8, false),
    ("clz r0, r0", [0, 0, 0], false, 32, false),
    ("brev r0, r0", [0, 3, 0], false, 0xc000_0000, false),
    ("custom0 r0, r0, r0, r0", [100, 20, u32::MAX], false, 119, false),
    ("custom1 r0, r0, r0, r0", [100, 20, u32::MAX], false, 120, false),
    ("custom2 r0, r0, r0, r0", [100, 20, u32::MAX], false, 121, false),
    ("custom3 r0, r0, r0, r0", [100, 20, u32::MAX], false, 122, false),
    ("prmt r0, r0, r0, r0", [0x4433_2211, 0x8f41, 0x8877_6655], false, 0x00ff_5522, false),
    // Silicon flushes what is tiny after rounding with an unbounded exponent.
    ("fmul r0, r0, r0", [0x3f7f_ffff, 0x0080_0000, 0], false, 0x0080_0000, false),
    ("fmul.ftz r0, r0, r0", [0x3f7f_ffff, 0x0080_0000, 0], false, 0, false),
    ("fmul.rp.ftz r0, r0, r0", [0x3eff_ffff, 0x0100_0000, 0], false, 0, false),
    ("fmul.ftz r0, r0, r0", [0x3f7f_fffe, 0x0080_0001, 0], false, 0x0080_0000, false),
    ("fmul.rz.ftz r0, r0, r0", [0x3f7f_fffe, 0x0080_0001, 0], false, 0, false),
    ("fmul.rp.ftz r0, r0, r0", [0x3f7f_fffd, 0x0080_0001, 0], false, 0, false),
    ("ffma.rp.ftz r0, r0, r0, r0", [0x9780_0000, 0x1c80_0000, 0x0080_0000], false, 0, false),
    ("ffma.ftz r0, r0, r0, r0", [0x9780_0000, 0x1c00_0000, 0x0080_0000], false, 0x0080_0000, false),
    ("ffma.ftz r0, r0, r0, r0", [0x97c0_0000, 0x1c00_0000, 0x0080_0000], false, 0, false),
    (
        "ffma.rp.ftz r0, r0, r0, r0",
        [0x97c0_0000, 0x1c00_0000, 0x0080_0000],
        false,
        0x0080_0000,
        false,
    ),
];

fn word(text: &str) -> heddle_isa::Instruction {
    assemble(&format!(".kernel test\n{text}")).unwrap().kernels[0].code[0]
}

#[test]
fn instructions_give_what_the_table_says() {
    for &(text, sources, ps, result, predicate) in ROWS {
        assert_eq!(
            evaluate(word(text), sources, ps, true),
            (result, predicate),
            "{text} {sources:x?}"
        );
    }
}

#[test]
fn every_arithmetic_instruction_has_a_row() {
    for &opcode in Opcode::ALL {
        // These need more than one word of each source.
        let unit = opcode.spec().unit;
        let exempt = unit.accesses_memory()
            || matches!(unit, Unit::Control | Unit::Double | Unit::Warp | Unit::Tensor)
            || matches!(opcode, Opcode::S2r | Opcode::Adr);
        assert!(
            exempt || ROWS.iter().any(|row| word(row.0).opcode() == Some(opcode)),
            "{opcode:?}"
        );
    }
}
