//! Lines of which only some words have been written. The L2 keeps each word's state apart, in each of its ways.

use heddle_isa::WARP_SIZE;
use heddle_isa::abi::LINE_BYTES;
use rand::Rng;
use rand::seq::SliceRandom;

use super::setup::{DATA, Setup, restart};
use super::{Bench, Checked, Random};

/// For each word: it alone is written, or a byte of it, or all but it; and the line is then read, or left to be evicted.
pub fn partial_lines(bench: &mut Bench, random: &mut Random) -> Checked {
    let kinds = [
        ("eq", "st.global", true),
        ("eq", "st.global", false),
        ("eq", "st.global.u8", true),
        ("ne", "st.global", true),
        ("ne", "st.global", true),
    ];
    let mut lines = Vec::from_iter((0..WARP_SIZE).flat_map(|word| kinds.map(|kind| (word, kind))));
    lines.shuffle(random);

    let mut assembly = format!("s2r r0, thread \n iscadd r1, r0, {DATA}, 2\n");
    for (offset, (word, (test, store, is_read))) in (0..).step_by(LINE_BYTES).zip(&lines) {
        assembly += &format!("isetp.{test} p0, r0, {word} \n @p0 {store} [r1 + {offset}], r1\n");
        if *is_read {
            assembly += &format!("ld.global r{}, [r1 + {offset}]\n", 2 + offset / LINE_BYTES % 4);
        }
    }
    let mut setup = Setup::new(bench.config(), WARP_SIZE as u32, &(assembly + "exit"));
    setup.write(DATA, (0..lines.len() * LINE_BYTES / 4).map(|_| random.random()));
    restart(bench, random);
    setup.complete(bench).map(drop)
}
