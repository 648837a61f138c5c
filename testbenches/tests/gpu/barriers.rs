//! Named barriers in lockstep, in the cases that random kernels keep clear of or seldom reach.

use heddle_isa::Config;
use heddle_runtime::{Device, Error, Module, Shape};

use crate::support::lockstep;

/// Leaves the thread's number in r0, its warp's in r2 and its block's in r3, and p0, p1 and p2 set
/// in warps 0, 1 and 2. A thread that runs off the end of a body stores r1.
const KERNEL: [&str; 2] = [
    ".kernel k \n .param buffer, ptr \n .shared 128
        s2r r0, thread \n shr r2, r0, 5 \n s2r r3, block_x \n mov r1, 0
        isetp.eq p0, r2, 0 \n isetp.eq p1, r2, 1 \n isetp.eq p2, r2, 2",
    "iscadd r2, r3, r2, 5 \n iscadd r2, r2, c[buffer], 2 \n st.global [r2], r1 \n exit",
];

/// What the last thread of each warp of each block stored. `body` has `;` between its lines.
fn launch(device: &mut Device, [blocks, warps]: [u32; 2], body: &str) -> Result<Vec<u32>, Error> {
    device.free_all();
    let text = [KERNEL[0], &body.replace(';', "\n"), KERNEL[1]].join("\n");
    let module = device.load(&Module::from_assembly("k.hasm", &text).unwrap())?;
    let zeros = vec![0; 128 * blocks as usize];
    let buffer = device.allocate(zeros.len())?;
    device.write(buffer, &zeros)?;
    let shape = Shape { grid: [blocks, 1, 1], block: [32 * warps, 1, 1], shared_bytes: 0 };
    device.launch(&module, "k", shape, &[buffer.into()])?;
    let (words, _) = device.read(buffer, zeros.len())?.as_chunks();
    let stored = words.chunks(32).flat_map(|block| &block[..warps as usize]);
    Ok(stored.copied().map(u32::from_le_bytes).collect())
}

#[track_caller]
fn run(device: &mut Device, shape: [u32; 2], body: &str) -> Vec<u32> {
    launch(device, shape, body).unwrap_or_else(|error| panic!("{error}"))
}

/// Keeps the warps in which `guard` holds busy for some hundreds of cycles.
fn dawdle(guard: &str) -> String {
    format!("mov r4, 20; pause: isub r4, p6, r4, 1; psetp.and p6, !p6, {guard}; @p6 bra pause")
}

#[test]
fn what_a_block_or_a_launch_leaves_at_a_barrier_is_forgotten() {
    let device = &mut lockstep(&Config::tiny(), Some(1));
    let meet = format!("{}; barn 64 + 3, pt; s2r r1, tally", dawdle("p1"));
    let abandon = "@p0 barn.arrive 64 + 3, pt";
    assert_eq!(run(device, [12, 2], &format!("{meet}; bar 0; {abandon}")), [64; 24]);
    assert_eq!(run(device, [4, 2], &meet), [64; 8]);
    assert!(matches!(launch(device, [4, 2], "barn 96 + 3, pt"), Err(Error::Stopped(_))));
    assert_eq!(run(device, [4, 2], &meet), [64; 8]);
}

#[test]
fn warps_wait_at_different_numbers_while_another_can_still_release_them() {
    let device = &mut lockstep(&Config::tiny(), Some(2));
    let body = format!(
        "@p0 barn 64 + 1, pt; @p1 barn 64 + 2, !pt; {}
         @p2 barn.arrive 64 + 2, pt; @p2 barn.arrive 64 + 1, pt; @!p2 s2r r1, tally",
        dawdle("p2")
    );
    assert_eq!(run(device, [3, 3], &body), [64, 32, 0].repeat(3));

    // The first producer's exit must not stand in for the second, though `bar` was last here.
    let body = format!(
        "bar 5; @p0 barn 96 + 5; @p0 ld.shared r1, [0]; {}
         @p2 st.shared [0], r0; @!p0 barn.arrive 96 + 5",
        dawdle("p2")
    );
    assert_eq!(run(device, [3, 3], &body), [95, 0, 0].repeat(3));

    // A team's barrier opens and an exit follows, while the rest of the block waits for both.
    let body = format!(
        "@p0 bra all; {}; barn 64 + 1, pt; @p2 exit; all: barn 0, pt; s2r r1, tally",
        dawdle("p2")
    );
    assert_eq!(run(device, [3, 3], &body), [64, 64, 0].repeat(3));
}

#[test]
fn the_largest_block_has_a_whole_tally_and_a_later_barrier_or_exit_does_not_change_a_reading() {
    let mut config = Config::tiny();
    config.warps = 32;
    let device = &mut lockstep(&config, Some(3));
    assert_eq!(run(device, [2, 32], "barn 1024 + 15, pt; s2r r1, tally"), [1024; 64]);

    // The slow conversions hold the readings back, so that what follows could overtake them.
    let busy = "i2f r4, r0; i2f r5, r0; i2f r6, r0";
    let body = format!("barn 0, pt; {busy}; s2r r1, tally; barn 32 + 1, !pt");
    assert_eq!(run(device, [4, 1], &body), [32; 4]);
    let body = format!("isetp.lt p3, r0, 7; {busy}; s2r r1, live; @p3 exit");
    assert_eq!(run(device, [4, 1], &body), [u32::MAX; 4]);
}
