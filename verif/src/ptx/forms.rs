//! The computations that kernels are made of: single instructions, and the idioms that the
//! optimiser rewrites.
//!
//! A form is PTX with choices and holes. `(a|b)` is one of its alternatives, and `#` is the width
//! of the form's result. A backslash stands for the bar between the two results of `setp`.
//!
//! | Hole | Is filled with |
//! | --- | --- |
//! | `<=>` | the result, which only the last instruction may write |
//! | `<p>` `<h>` `<r>` `<d>` `<f>` | a predicate; a 16, 32 or 64-bit integer; an FP32 number |
//! | `<x>` | an integer of the result's width |
//! | `<P>` `<H>` `<R>` `<D>` `<F>` `<X>` | the same, but never an immediate |
//! | `<tp>` `<th>` `<tr>` `<td>` `<tf>` `<tx>` | a new register |
//! | `<k>` | an immediate of the result's width |
//! | `<s>` `<n>` | a shift by an immediate below that width; by anything |
//! | `<b>` | a number below 256 |
//! | `<z>` | a divisor: neither 0 nor -1 |
//! | `<c>` | an FP32 register that holds no NaN |
//!
//! A hole that ends in a digit is the same throughout its form. A NaN's bits are the machine's
//! choice, so wherever they would show, a form takes `<c>`.

use super::generator::Class::{self, Flag, Float, Half, Pair, Word};

/// The classes that some forms can give, and those forms.
type Family = (&'static [Class], &'static [&'static str]);

pub const FAMILIES: &[Family] = &[
    (&[Half, Word, Pair], INTEGER),
    (&[Half, Word, Pair], INTEGER_IDIOMS),
    (&[Word, Pair], WORD_OR_PAIR),
    (&[Half], HALF),
    (&[Word], WORD),
    (&[Pair], PAIR),
    (&[Float], FLOAT),
    (&[Flag], FLAG),
    // Coincidences that the optimiser must get right, and that chance seldom makes.
    (&[Half, Word, Pair], RELOADS),
    (&[Word], KNOWN_BITS),
    (&[Float], CONSTANT_FIRST),
];

const INTEGER: &[&str] = &[
    "mov.b# <=>, <x>",
    "add.(u|s)# <=>, <x>, <x>",
    "add.s# <=>, <X>, <k>",
    "sub.(u|s)# <=>, <x>, <x>",
    "mul.(lo|lo|hi).(u|s)# <=>, <x>, <x>",
    "mad.(lo|lo|hi).(u|s)# <=>, <x>, <x>, <x>",
    "(div|rem).(u|s)# <=>, <x>, <z>",
    "(min|max).(u|s)# <=>, <x>, <x>",
    "(abs|neg).s# <=>, <x>",
    "sad.(u|s)# <=>, <x>, <x>, <x>",
    "(and|or|xor).b# <=>, <x>, <x>",
    "xor.b# <=>, <X>, <X>",
    "(not|not|cnot).b# <=>, <x>",
    "(shl.b|shr.u|shr.s|shr.b)# <=>, <x>, <n>",
    "selp.(b|u|s)# <=>, <x>, <x>, <P>",
    "(slct.b#.s32 <=>, <x>, <x>, <r>|slct(|.ftz).b#.f32 <=>, <x>, <x>, <f>)",
    "cvt.(u|s)#.(u8 <=>, <R>|s8 <=>, <H>|(u|s)16 <=>, <H>|(u|s)32 <=>, <R>|(u|s)64 <=>, <D>)",
    "cvt.(rni|rzi|rmi|rpi)(|.ftz)(|.sat).(u|s)#.f32 <=>, <c>",
];

const INTEGER_IDIOMS: &[&str] = &[
    "(sub.s|xor.b|and.b|min.s|mul.lo.s)# <=>, <X1>, <X1>",
    "(add|sub).s# <tx1>, <x>, <k>; (add|sub).s# <=>, <tx1>, <k>",
    "mul.(lo|lo|hi).(u|s)# <tx1>, <X>, <x>; (add|sub).s# <=>, (<tx1>, <x>|<x>, <tx1>)",
    "shl.b# <tx1>, <X>, <s>; (add.s|sub.s|or.b)# <=>, (<tx1>, <x>|<x>, <tx1>)",
    "shl.b# <tx1>, <X>, <s>; mad.lo.s# <=>, <tx1>, (1|2|8|256|<k>), <x>",
    "(shl.b|shr.u|shr.s)# <tx1>, <X>, <s>; (shl.b|shr.u|shr.s)# <=>, <tx1>, (<s>|<n>)",
    "shl.b# <tx1>, <X>, <s1>; shr.(u|s)# <=>, <tx1>, <s1>",
    "shl.b# <tx1>, <X1>, <s1>; sub.u32 <tr1>, #, <s1>; shr.(u|u|s)# <tx2>, (<X1>|<X>), <tr1>; \
     (or.b|xor.b|add.u|and.b)# <=>, <tx1>, <tx2>",
    "(and|or).b# <tx1>, <X>, <k>; (and.b|or.b|add.s|min.u|max.s|mul.hi.u)# <=>, <tx1>, <k>",
    "and.b# <tx1>, <X>, <k>; (shr.s|shr.u|shl.b)# <tx2>, <tx1>, <n>; and.b# <=>, <tx2>, <k>",
    "and.b# <tx1>, <X>, <k>; and.b# <tx2>, <X>, <k>; \
     (add.s|sub.s|mul.lo.s|min.s|max.u)# <tx3>, <tx1>, <tx2>; \
     (and.b# <=>, <tx3>, <k>|shr.s# <=>, <tx3>, <s>)",
    "(and|or|xor).b# <tx1>, <X1>, <x>; not.b# <tx2>, (<X1>|<X>); \
     (and|or|xor).b# <tx3>, <tx2>, <x>; (and|or|xor).b# <=>, <tx1>, <tx3>",
    "setp.(lt|ge|gt).(u|s)# <tp1>, <X1>, <x2>; selp.b# <=>, <X1>, <x2>, <tp1>",
];

const WORD_OR_PAIR: &[&str] = &[
    "bfe.(u|s)# <=>, <x>, <b>, <b>",
    "bfi.b# <=>, <x>, <x>, <b>, <b>",
    "brev.b# <=>, <x>",
    "(add.cc.u# <tx1>, <x>, <x>|mad.(lo|hi).cc.u# <tx1>, <x>, <x>, <x>); \
     (addc.cc.u# <tx2>, <x>, <x>|madc.(lo|hi).cc.u# <tx2>, <x>, <x>, <x>); \
     (addc.u# <tx3>, <x>, (0|<x>)|madc.(lo|hi).u# <tx3>, <x>, <x>, <x>); \
     (xor.b# <=>, <tx3>, <tx2>|mad.lo.u# <=>, <tx2>, <tx1>, <tx3>|mov.b# <=>, <tx3>)",
    "sub.cc.(u|s)# <tx1>, <x>, <x>; subc.cc.(u|s)# <tx2>, <x>, <x>; subc.u# <tx3>, <x>, (0|<x>); \
     (xor.b# <=>, <tx3>, <tx2>|mad.lo.u# <=>, <tx2>, <tx1>, <tx3>|mov.b# <=>, <tx3>)",
    "mul.(lo|hi).u# <tx1>, <X>, <x>; add.cc.u# <tx2>, <tx1>, <x>; addc.u# <=>, <tx2>, <x>",
];

const HALF: &[&str] = &[
    "(mov.b32 {<th1>, <th2>}, <R>|mov.b64 {<th1>, <th3>, <th4>, <th2>}, <D>); \
     mov.b16 <=>, (<th1>|<th2>)",
    "cvt.sat.((u|s)(8|16).(u|s)32 <=>, <R>|(u|s)(8|16).(u|s)64 <=>, <D>)",
    "cvt.sat.(u16.s16|s16.u16|u8.s16|s8.s16|s8.u16|u8.s8|s8.u8) <=>, <H>",
    // ptxas takes the result for a float, and would convert it if it were stored as a byte.
    "cvt.(rn|rz|rm|rp)(|.sat).f16.f32 <th1>, <c>; not.b16 <=>, <th1>",
    "cvt.(rn|rz|rm|rp).f16.((u|s)16 <th1>, <H>|(u|s)32 <th1>, <R>|(u|s)64 <th1>, <D>); \
     not.b16 <=>, <th1>",
    "cvt.(rni|rzi|rmi|rpi).(u|s)(8|16).f32 <=>, <F>",
];

const WORD: &[&str] = &[
    "mov.u32 <=>, %(tid|tid|ntid|ctaid|nctaid).(x|y|z)",
    "mov.u32 <=>, %(laneid|lanemask_(eq|lt|le|gt|ge)|dynamic_smem_size)",
    "(mul.wide.(u|s)16 <=>, <h>, <h>|mad.wide.(u|s)16 <=>, <h>, <h>, <r>)",
    "(mul24.(lo|hi).(u|s)32 <=>, <r>, <r>|mad24.(lo|hi).(u|s)32 <=>, <r>, <r>, <r>)",
    "((add|sub).sat.s32 <=>, <r>, <r>|mad.hi.sat.s32 <=>, <r>, <r>, <r>)",
    "(dp4a|dp2a.lo|dp2a.hi).(u|s)32.(u|s)32 <=>, <R>, <R>, <R>",
    "(popc|clz).(b32 <=>, <r>|b64 <=>, <d>)",
    "bfind(|.shiftamt).((u|s)32 <=>, <r>|(u|s)64 <=>, <d>)",
    "and.b32 <tr1>, <R>, 31; fns.b32 <=>, <r>, <tr1>, (0|1|2|7|-1|-3)",
    "(bmsk.(clamp|wrap).b32 <=>, <n>, <n>|szext.(clamp|wrap).(u|s)32 <=>, <r>, <n>)",
    "lop3.b32 <=>, <r>, <r>, <r>, 0x(0|1|3|6|8|9|c|e|f)(0|1|2|6|8|a|c|e|f)",
    "shf.(l|r).(clamp|wrap).b32 <=>, <r>, <r>, <n>",
    "prmt.b32 <=>, <r>, <r>, (<r>|0x8880|0x9910|0x0123|0x5410|0x3210|0x4441)",
    "prmt.b32.(f4e|b4e|rc8|ecl|ecr|rc16) <=>, <r>, <r>, <r>",
    "set.(eq|ne|lt|ge).(u|s)32.((u|s)16 <=>, <h>, <h>|(u|s)64 <=>, <d>, <d>|f32 <=>, <f>, <f>)",
    "set.(le|gt).(and|or|xor).u32.(u|s)32 <=>, <r>, <r>, (|!)<P>",
    "mov.b32 <=>, {<H>, <H>}",
    "mov.b64 {<tr1>, <tr2>}, <D>; mov.b32 <=>, (<tr1>|<tr2>)",
    "mov.b32 <=>, <c>",
    "cvt.(s32.s8|s32.s16|u32.u8|u32.u16) <tr1>, <R>; cvt.(s32.s8|s32.s16|u32.u16) <=>, <tr1>",
    "cvt.sat.((u|s)32.(u|s)64 <=>, <D>|(u32.s32|s32.u32|s8.s32|u16.s32) <=>, <R>)",
    "cvt.(rni|rzi|rmi|rpi)(|.ftz).(u|s)32.f32 <=>, <F>",
    "cvt.(rn|rz).f16x2.f32 <=>, <c>, <c>",
    "cvt.pack.sat.((u|s)16.s32 <=>, <R>, <R>|(u|s)8.s32.b32 <=>, <R>, <R>, <R>)",
];

const PAIR: &[&str] = &[
    "mul.wide.(u|s)32 <=>, <r>, <r>",
    "mad.wide.(u|s)32 <=>, <r>, <r>, <d>",
    "mov.b64 <=>, ({<R>, <R>}|{<H>, <H>, <H>, <H>})",
    "cvt.sat.(u64.s64|s64.u64) <=>, <D>",
    "cvt.(u64.u32|s64.s32) <td1>, <R>; shl.b64 <td2>, <td1>, <s>; add.s64 <=>, <d>, <td2>",
    "cvt.(u64.u32|s64.s32) <td1>, <R>; cvt.(u64.u32|s64.s32) <td2>, <R>; \
     (mul.lo.s|mul.hi.s|add.s|sub.s|min.s|max.u)64 <=>, <td1>, <td2>",
    "add.cc.u32 <tr1>, <r>, <r>; addc.u32 <tr2>, <r>, <r>; mov.b64 <=>, {<tr1>, <tr2>}",
    "mad.lo.cc.u32 <tr1>, <R1>, <r2>, <r>; madc.hi.u32 <tr2>, <R1>, <r2>, <r>; \
     mov.b64 <=>, {<tr1>, <tr2>}",
];

const FLOAT: &[&str] = &[
    "mov.f32 <=>, <f>",
    "mov.b32 <=>, <R>",
    "(add|sub).(rn|rz|rm|rp)(||.ftz)(||||.sat).f32 <=>, <f>, <f>",
    "mul.(rn|rz|rm|rp)(||.ftz)(||||.sat).f32 <=>, <f>, <f>",
    "(fma|fma|mad).(rn|rz|rm|rp)(||.ftz)(||||.sat).f32 <=>, <f>, <f>, <f>",
    "(add|sub)(|||.ftz)(||||.sat).f32 <=>, <f>, <f>",
    "mul(|||.ftz)(||||.sat).f32 <=>, <f>, <f>",
    "(min|max)(|.ftz)(||.NaN).f32 <=>, <f>, <f>",
    "(abs|neg)(|.ftz).f32 <=>, <f>",
    "copysign.f32 <=>, <c>, <F>",
    "selp.f32 <=>, <f>, <f>, <P>",
    "set.(lt|geu|eq|neu)(|.ftz).f32.f32 <=>, <f>, <f>",
    "cvt.(rn|rz|rm|rp).f32.((u|s)(8|16) <=>, <H>|(u|s)32 <=>, <R>|(u|s)64 <=>, <D>)",
    "cvt(.rni|.rzi|.rmi|.rpi|)(|.ftz)(||.sat).f32.f32 <=>, <F>",
    "cvt.f32.f16 <=>, <H>",
    "mul(|.rn).f32 <tf1>, <F>, <f>; (add|sub)(|.rn).f32 <=>, <tf1>, <f>",
    "(abs|neg)(||.ftz).f32 <tf1>, <F>; (abs|neg|neg)(||.ftz).f32 <tf2>, (<tf1>|<F>); \
     ((add.rn|sub.rm|mul.rp|min|max)(|.ftz).f32 <=>, (<tf1>, <tf2>|<f>, <tf2>)|\
     fma.(rn|rm)(|.ftz).f32 <=>, <tf2>, <f>, <tf1>|cvt.(rmi|rpi)(|.ftz).f32.f32 <=>, <tf2>)",
    "(add|mul).(rn|rm)(|.ftz).f32 <tf1>, <F>, (0f00000000|0f80000000|0f3f800000|0fbf800000); \
     (add|mul).(rn|rm)(|.ftz).f32 <=>, <tf1>, <f>",
];

const FLAG: &[&str] = &[
    "setp.(eq|ne|lt|le|gt|ge).((u|s)16 <=>, <h>, <h>|(u|s)32 <=>, <r>, <r>)",
    "setp.(lt|le|gt|ge).(u|s)32 <=>, <R>, <R>",
    "setp.(eq|ne|lt|le|gt|ge).(u|s)64 <=>, <d>, <d>",
    "setp.(lo|ls|hi|hs).(and|or|xor).(u32 <=>, <r>, <r>|u64 <=>, <d>, <d>), (|!)<P>",
    "setp.(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan)(|.ftz).f32 <=>, <f>, <f>",
    "setp.(lt|geu|ne|nan).(and|or|xor).f32 <=>, <f>, <f>, (|!)<P>",
    "testp.(finite|infinite|number|notanumber|normal|subnormal).f32 <=>, <F>",
    "(and|or|xor|xor).pred <=>, <P>, <P>",
    "(not.pred <=>, <P>|mov.pred <=>, <p>)",
    "and.b32 <tr1>, <R>, (1|2|4|3|16); setp.(eq|ne).b32 <=>, <tr1>, 0",
    "selp.s32 <tr1>, (1|-1|0), (0|0|1), <P>; setp.(eq|ne|lt|gt).(u|s)32 <=>, <tr1>, (0|1)",
    "selp.s64 <td1>, <d>, (0|1), <P>; setp.(eq|ne|lt|ge).(u|s)64 <=>, <td1>, (0|1)",
    "setp.(eq|lt|ge).((u|s)32 <=>, <R1>, <R1>|(u|s)64 <=>, <D1>, <D1>|f32 <=>, <F1>, <F1>)",
    "mov.b64 <td1>, {<R>, <R1>}; mov.b64 <td2>, {<R>, <R1>}; \
     setp.(eq|ne|lt|le|gt|ge).(u|s)64 <=>, <td1>, <td2>",
    "(abs|neg).f32 <tf1>, <F>; setp.(lt|ge|gtu|eq)(|.ftz).f32 <tp1>, <tf1>, <f>; \
     not.pred <tp2>, <tp1>; (and|or|xor).pred <=>, (<tp1>|<tp2>), <P>",
    "setp.(lt|ne)(.s32 <tp1>\\<tp2>, <r>, <r>|.(and|or|xor).u64 <tp1>\\<tp2>, <d>, <d>, <P>); \
     (and|or|xor).pred <=>, (<tp1>|<tp2>), (<tp2>|<P>)",
];

const RELOADS: &[&str] = &[
    "ld.local.b# <tx1>, [%local+8]; st(.local.b# [%local+8]|.b8 [%to_local+9]), <X>; \
     ld.local.b# <tx2>, [%local+8]; sub.s# <=>, <tx1>, <tx2>",
    "ld.b# <tx1>, [%cursor+16]; st(.shared.b# [%shared+16]|.global.b# [%row+16]), <X>; \
     ld.b# <tx2>, [%cursor+16]; sub.s# <=>, <tx1>, <tx2>",
    "and.b32 <tr1>, <R>, (8|24); or.b32 <tr2>, <tr1>, (8|16); \
     add.u32 <tr3>, %shared_word, <tr2>; ld.shared.b# <=>, [<tr3>]",
];

const KNOWN_BITS: &[&str] = &[
    "and.b32 <tr1>, <R>, 1; neg.s32 <tr2>, <tr1>; (clz|popc).b32 <tr3>, <tr2>; \
     (shr.u32 <=>, <tr3>, 5|and.b32 <=>, <tr3>, 31)",
    "and.b32 <tr1>, <R>, 0xffff; mul.hi.(u|s)32 <tr2>, (<R>, <tr1>|<tr1>, <R>|<R>, 77); \
     (shr.s32 <=>, <tr2>, 20|and.b32 <=>, <tr2>, 0xffff)",
    "and.b32 <tr1>, <R>, (1|6); add.cc.u32 <tr2>, <R>, <R>; addc.u32 <tr3>, <tr1>, (0|<tr1>); \
     (shr.u32 <=>, <tr3>, 1|and.b32 <=>, <tr3>, 1)",
];

const CONSTANT_FIRST: &[&str] = &["(abs|abs|neg).f32 <tf1>, <F>; \
     ((add.rn|sub.rz|mul.rp|min).f32 <=>, <k>, <tf1>|fma.rn.f32 <=>, <k>, <tf1>, <f>)"];
