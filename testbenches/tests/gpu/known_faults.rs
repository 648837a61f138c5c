//! Faults that other GPU projects have had. Each kernel steers into one, and a cover point shows
//! that it got there.

use heddle_isa::Config;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Module, Shape};
use heddle_verif::Lockstep;

use crate::support::rtl;

const BUFFER_WORDS: u32 = 2048;

/// `tiny`, with room for the largest block.
fn machine() -> Config {
    let mut config = Config::preset("tiny").unwrap();
    config.warps = 32;
    config
}

/// Runs `body` in lockstep on a buffer whose word `n` holds `n`, requires that it reaches `cover`,
/// and returns the buffer.
fn run(body: &str, [blocks, threads]: [u32; 2], cover: &str) -> Vec<u32> {
    let config = machine();
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(&config)));
    (options.initial_state, options.covers) = (Some(1), true);
    let mut device = rtl(&config, options);

    let text = format!(".kernel k \n .param buffer, ptr \n .shared 4096 \n {body}");
    let module = device.load(&Module::from_assembly("k.hasm", &text).unwrap()).unwrap();
    let bytes: Vec<u8> = (0..BUFFER_WORDS).flat_map(u32::to_le_bytes).collect();
    let buffer = device.allocate(bytes.len()).unwrap();
    device.write(buffer, &bytes).unwrap();
    let shape = Shape { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 };
    device.launch(&module, "k", shape, &[buffer.into()]).unwrap_or_else(|error| panic!("{error}"));

    let covers = device.engine::<RtlEngine>().unwrap().covers();
    assert!(covers.iter().any(|it| it.name == cover && it.hit), "`{cover}` was not reached");
    let (words, _) = device.read(buffer, bytes.len()).unwrap().as_chunks();
    words.iter().copied().map(u32::from_le_bytes).collect()
}

fn expect(words: &[u32], expected: impl Fn(u32) -> u32) {
    assert_eq!(words, (0..words.len() as u32).map(expected).collect::<Vec<_>>());
}

/// The first block warms the instruction cache, so that the second's first warps are at the
/// barrier within a few cycles. If it opened for them, they would be a barrier ahead of the rest.
#[test]
fn a_barrier_waits_for_warps_that_have_not_started() {
    let body = "
            bar 0
            s2r r0, thread
            s2r r1, block_x
            iscadd r1, r1, r0, 10
            shl r2, r0, 2
            st.shared [r2], r1
            bar 0
            irsub r2, r2, 4092
            ld.shared r3, [r2]
            iscadd r1, r1, c[buffer], 2
            st.global [r1], r3
            exit";
    let words = run(body, [2, 1024], "barrier_waited_for_an_unstarted_warp");
    expect(&words, |n| n ^ 1023);
}

/// In each round, every thread takes the value of the thread a warp above it, and adds one.
#[test]
fn a_released_warp_can_wait_at_the_next_barrier_at_once() {
    let body = "
            s2r r0, thread
            shl r1, r0, 2
            iadd r2, r1, 128
            lop3 r2, r2, 2047, rz, 0xc0
            mov r3, r0
            mov r4, 3
        round:
            st.shared [r1], r3
            bar 1
            ld.shared r3, [r2]
            bar 1
            iadd r3, r3, 1
            isub r4, r4, 1
            isetp.ne p0, r4, 0
            @p0 bra round
            iadd r1, r1, c[buffer]
            st.global [r1], r3
            exit";
    let words = run(body, [1, 512], "released_warp_lapped_another");
    expect(&words[..512], |n| (n + 3 * 32) % 512 + 3);
}

/// The store comes while the first load's line is on its way, with the old words in it.
#[test]
fn a_line_fill_does_not_overtake_a_store() {
    let body = "
            s2r r0, thread
            iscadd r1, r0, c[buffer], 2
            iadd r2, r0, 1000
            ld.global r3, [r1]
            st.global [r1], r2
            ld.global r4, [r1]
            st.global [r1 + 128], r3
            st.global [r1 + 256], r4
            exit";
    let words = run(body, [1, 32], "store_waited_for_its_line");
    expect(&words[..96], |n| [1000, 0, 1000][n as usize / 32] + n % 32);
}

/// Loads wait for line 0, for line 8 and for line 0 again, and are answered in that order. So when
/// the first has its data, line 0 is still draining. The fourth load's address needs that data.
#[test]
fn a_load_of_a_draining_line_gets_its_data() {
    let body = "
            mov r1, c[buffer]
            ld.global r2, [r1 + 48]
            mov r0, 3
        pause:
            isub r0, r0, 1
            isetp.ne p0, r0, 0
            @p0 bra pause
            ld.global r4, [r1 + 1024]
            ld.global r5, [r1 + 8]
            iadd r2, r2, r1
            ld.global r6, [r2]
            mov r7, 0
            st.global.b128 [r1 + 2048], r4
            exit";
    let words = run(body, [1, 1], "hit_on_a_draining_line");
    assert_eq!(words[512..516], [256, 2, 3, 0]);
}

/// Where threads store to one word together the highest wins, so word 32 says who stored last:
/// thread 31 if the warp had reconverged, but thread 30 if the even threads had come later.
#[test]
fn a_trap_that_no_thread_takes_lets_the_warp_reconverge() {
    let body = "
            s2r r0, thread
            mov r1, c[buffer]
            lop3 r2, r0, 1, rz, 0xc0
            isetp.eq p0, r2, 0
            isetp.gt p1, r0, 31
            mov r2, 100
            @p0 bra join
            @p1 trap
            mov r2, 200
        join:
            st.global [r1 + 128], r0
            iscadd r1, r0, r1, 2
            st.global [r1], r2
            exit";
    let words = run(body, [1, 32], "untaken_trap_in_a_diverged_warp");
    expect(&words[..33], |n| if n == 32 { 31 } else { 100 + n % 2 * 100 });
}

#[test]
fn back_to_back_atomics_to_different_lines_each_land() {
    let body = "
        s2r r0, lane
        iscadd r0, r0, c[buffer], 7
        mov r1, 1
        atom.global.add rz, [r0], r1
        atom.global.add rz, [r0 + 4096], r1
        atom.global.add rz, [r0], r1
        exit";
    let added = |n| if n % 32 == 0 { 4 << u32::from(n < 1024) } else { 0 };
    expect(&run(body, [2, 64], "atomic_followed_an_atomic"), |n| n + added(n));
}

#[test]
fn lanes_that_meet_at_one_word_each_get_their_own_old_value() {
    let body = "
        s2r r0, thread
        iscadd r0, r0, c[buffer], 3
        st.shared [rz], rz
        mov r1, 1
        mov r4, c[buffer]
        atom.shared.add r2, [rz], r1
        atom.global.add r3, [r4 + 1024], r1
        st.global.b64 [r0], r2
        exit";
    expect(&run(body, [1, 32], "atomic_followed_an_atomic")[..64], |n| n / 2 + n % 2 * 256);
}

#[test]
fn a_base_and_a_negative_offset_wrap_at_32_bits() {
    let body = "
        mov r0, -4
        mov r1, 7
        st.shared [r0 + 8], r1
        mov r0, 68
        atom.shared.add r2, [r0 - 64], r1
        ld.shared r3, [r0 - 64]
        mov r0, c[buffer]
        iadd r0, r0, 0x40000
        st.global [r0 - 0x40000], r2
        atom.global.exch rz, [r0 - 0x3fffc], r3
        exit";
    assert_eq!(run(body, [1, 1], "offset_wrapped")[..2], [7, 14]);
}
