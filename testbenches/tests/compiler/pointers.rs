//! An access faults exactly where its whole 64-bit address is outside device memory, however many
//! checks the compiler leaves out.

use heddle_compiler::Options;
use heddle_isa::control::FaultKind;
use heddle_runtime::{Argument, End, Error, Module, Shape};

use crate::support::{HEADER, compile, golden};

/// The buffer's words. The pointer that a kernel gets is near its middle.
const WORDS: i64 = 64;
const GIB: i64 = 1 << 30;

/// Code that stores through `p` and the numbers `i` and `j`, and the offsets in bytes from `p` at
/// which PTX says that it stores.
type Kernel = (&'static str, fn(i32, i64) -> Vec<i64>);

const KERNELS: &[Kernel] = &[
    ("st# [p], 1;", |_, _| vec![0]),
    ("st# [p + 32], 1; st# [p + -32], 1;", |_, _| vec![32, -32]),
    ("mul.wide.s32 x, i, 4; add.s64 x, p, x; st# [x], 1;", |i, _| vec![4 * i64::from(i)]),
    ("add.s32 i, i, -1; mad.wide.u32 x, i, 4, p; st# [x], 1;", |i, _| {
        vec![4 * i64::from(i.wrapping_sub(1).cast_unsigned())]
    }),
    ("cvt.s64.s32 x, i; shl.b64 x, x, 2; sub.s64 x, p, x; st# [x], 1;", |i, _| {
        vec![-4 * i64::from(i)]
    }),
    ("mul.lo.s32 i, i, i; mad.wide.s32 x, i, 1024, p; st# [x], 1;", |i, _| {
        vec![1024 * i64::from(i.wrapping_mul(i))]
    }),
    ("cvt.u64.u32 x, i; mad.lo.s64 x, x, j, p; st# [x], 1;", |i, j| {
        vec![j.wrapping_mul(i.cast_unsigned().into())]
    }),
    // These leave device memory, and may come back.
    ("add.s64 x, p, j; st# [x], 1;", |_, j| vec![j]),
    ("add.s64 x, p, j; mad.wide.s32 x, i, 4, x; st# [x], 1;", |i, j| vec![j + 4 * i64::from(i)]),
    ("add.s64 x, p, 0x100000000; st# [x + -0x7ffffff0], 1;", |_, _| vec![2 * GIB + 16]),
    ("setp.eq.s32 q, i, 1; add.s64 x, p, j; selp.b64 x, x, p, q; st# [x], 1;", |i, j| {
        vec![if i == 1 { j } else { 0 }]
    }),
    // One access vouches for the next.
    ("add.s64 x, p, j; st# [x], 1; mad.wide.s32 x, i, 4, x; st# [x], 1;", |i, j| {
        vec![j, j + 4 * i64::from(i)]
    }),
    ("add.s64 x, p, j; setp.eq.s32 q, i, 1; @q st# [x], 1; st# [x + 8], 1;", |i, j| {
        if i == 1 { vec![j, j + 8] } else { vec![j + 8] }
    }),
    (
        "add.s64 x, p, j; mov.u32 n, 0;
         again: st# [x], 1; mad.wide.s32 x, i, 4, x;
         add.s32 n, n, 1; setp.lt.s32 q, n, 3; @q bra again;",
        |i, j| (0..3).map(|trip| j + trip * 4 * i64::from(i)).collect(),
    ),
    // A count bounds the trips, and so another index. Only the last trip stores.
    (
        "mov.u32 n, 0; mov.u32 m, 0;
         again: setp.eq.s32 q, n, 64; mad.wide.s32 x, m, 64, p; @q st# [x], 1;
         add.s32 m, m, i; add.s32 n, n, 1; setp.le.s32 q, n, 64; @q bra again;",
        |i, _| vec![64 * i64::from(i.wrapping_mul(64))],
    ),
    // A loop that skips its access proves nothing of the next trip's.
    (
        "mov.u64 x, p; mov.u32 n, 0;
         again: setp.eq.s32 q, n, 64; @q st# [x], 1; mad.wide.s32 x, i, 4, x;
         add.s32 n, n, 1; setp.le.s32 q, n, 64; @q bra again;",
        |i, _| vec![64 * 4 * i64::from(i)],
    ),
    (
        "add.s64 x, p, j; mov.u32 n, 0;
         again: setp.ge.s32 q, n, i; @q bra done; st# [x], 1; add.s64 x, x, 4;
         add.s32 n, n, 1; setp.lt.s32 q, n, 3; @q bra again;
         done: sub.s64 x, x, j; st# [x + 64], 1;",
        |i, j| {
            let trips = i64::from(i.clamp(0, 3));
            (0..trips).map(|trip| j + 4 * trip).chain([4 * trips + 64]).collect()
        },
    ),
    (
        "mov.u32 n, 0;
         again: setp.lt.s32 q, n, i; mad.wide.s32 x, n, 4096, p; @!q st# [x], 1;
         add.s32 n, n, 0x40000; setp.le.s32 q, n, 0x100000; @q bra again;",
        |i, _| (0..=4).map(|trip| trip << 18).filter(|&n| n >= i.into()).map(|n| n << 12).collect(),
    ),
];

/// With `p` so many bytes past the buffer's middle: the words that were written, or none after a fault.
fn run(module: &Module, past: i64, i: i32, j: i64) -> Option<Vec<i64>> {
    let mut device = golden();
    let module = device.load(module).unwrap();
    let buffer = device.allocate(4 * WORDS as usize).unwrap();
    let p = (buffer.bits() as i64 + 2 * WORDS).wrapping_add(past);
    let arguments = [Argument::from(p), i.into(), j.into()];
    match device.launch(&module, "main", Shape::linear(1, 1), &arguments) {
        Ok(_) => {
            let words = device.read(buffer, 4 * WORDS as usize).unwrap().chunks(4);
            let offsets = (-2 * WORDS..).step_by(4).zip(words);
            Some(offsets.filter(|(_, word)| word[0] == 1).map(|(offset, _)| offset).collect())
        }
        Err(Error::Stopped(report)) => {
            let is_illegal = matches!(&report.outcome.end,
                End::Fault(fault) if fault.kind == FaultKind::IllegalAddress);
            assert!(is_illegal, "{report}");
            None
        }
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_store_faults_if_and_only_if_its_whole_address_is_outside_device_memory() {
    let pasts = [0, 4 * GIB, -4 * GIB, -GIB / 4, 1 << 44];
    let is = [0, 1, -3, 1 << 11, 1 << 20, 1 << 24, 1 << 26, 1 << 30, -(1 << 30), -(1 << 22)];
    let js = [0, 4, 4 * GIB, -4 * GIB, GIB / 4, -(1 << 44)];
    let (mut faults, mut returns) = (0, 0);
    for (&(body, offsets), space) in KERNELS.iter().flat_map(|it| [(it, ".global"), (it, "")]) {
        let ptx = format!(
            "{HEADER}.entry main(.param .u64 P, .param .u32 I, .param .u64 J) {{
                .reg .b64 p, j, x; .reg .b32 i, m, n; .reg .pred q;
                ld.param.u64 p, [P]; ld.param.u32 i, [I]; ld.param.u64 j, [J];
                {}
            }}",
            body.replace('#', &format!("{space}.u32"))
        );
        // The first is compiled for each launch's arguments, and the second for any.
        let modules = [
            Module::from_ptx("test.ptx", &ptx).unwrap(),
            Module::from_program("test.ptx", compile(&ptx, &Options::default())),
        ];
        for (past, i, j) in pasts.iter().flat_map(|&p| is.map(|i| js.map(|j| (p, i, j)))).flatten()
        {
            let mut stores: Vec<i64> =
                offsets(i, j).iter().map(|it| it.wrapping_add(past)).collect();
            stores.sort_unstable();
            stores.dedup();
            let is_outside = stores.iter().any(|offset| offset.unsigned_abs() > 1 << 20);
            let is_inside = stores.iter().all(|offset| offset.unsigned_abs() < 2 * WORDS as u64);
            // Between the two lie the launch's own code and constants.
            if is_outside || is_inside {
                let expected = is_inside.then_some(stores);
                for module in &modules {
                    assert_eq!(run(module, past, i, j), expected, "{past}, {i}, {j}:\n{ptx}");
                }
                faults += usize::from(is_outside);
                returns += usize::from(is_inside && past != 0);
            }
        }
    }
    assert!(faults > 1000 && returns > 100, "{faults} faults, {returns} returns");
}
