//! The instructions in which a warp's threads see each other's values.

use heddle_isa::WARP_SIZE;
use heddle_isa::field::{Shuffle, Vote};

use super::{Lanes, lanes};

/// The lane that `lane` reads, if that is in range.
pub fn shuffle_source(mode: Shuffle, lane: usize, b: u32, c: u32) -> Option<usize> {
    let [b, edge, segment] = [b, c, c >> 8].map(|bits| bits as usize % WARP_SIZE);
    let within_segment = |place: usize| lane & segment | place & !segment;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(b).filter(|&up| up >= within_segment(edge)),
        Shuffle::Index => within_segment(b),
        Shuffle::Down => lane + b,
        Shuffle::Butterfly => lane ^ b,
    };
    (source <= within_segment(edge)).then_some(source)
}

/// What `shfl` writes to `d` and `pd`.
pub fn shuffle(mode: Shuffle, [a, b, c]: [&Lanes; 3], executed: u32) -> (Lanes, u32) {
    let (mut values, mut in_range) = ([0; WARP_SIZE], 0);
    for lane in lanes(executed) {
        let source = shuffle_source(mode, lane, b[lane], c[lane]);
        in_range |= u32::from(source.is_some()) << lane;
        let source = source.unwrap_or(lane);
        values[lane] = if executed >> source & 1 != 0 { a[source] } else { 0 };
    }
    (values, in_range)
}

/// What `vote` writes to `d` and `pd`.
pub fn vote(mode: Vote, ps: u32, executed: u32) -> (Lanes, u32) {
    let ballot = ps & executed;
    let verdict = match mode {
        Vote::Any => ballot != 0,
        Vote::All => ballot == executed,
        Vote::Uniform => ballot == 0 || ballot == executed,
    };
    ([ballot; WARP_SIZE], if verdict { u32::MAX } else { 0 })
}
