//! The data of one partition's stores, from the time when it is read from the registers until its passes.
//!
//! It is a queue of rows, each of which is one register of one group of threads. The rows are
//! [skewed](crate::pipeline::skew), so a pass can read all four words of a few threads' vectors at once. Say a
//! group stores `r4` and `r5`. The collector writes two rows. Two passes follow, each of which reads half of its
//! columns from either row, and the second frees both. A read is combinational.

use crate::common::*;
use crate::pipeline::{ColumnWords, QUARTERS, StoreBeat, VECTOR_BITS, skew};

const ROWS: usize = 16;
/// The rows that may still come after the collector has seen that there is room.
const ROWS_UNDER_WAY: usize = 3;

pub struct StoreBuffer {
    /// The word in each column.
    pub columns: Vec<Bits>,
    pub has_room: Bit,
}

/// The store buffer: gives these `words` of the oldest access that has data. `freed` is valid in that access's
/// last pass, and says how many rows it has after its first.
#[hardware]
pub fn store_buffer(
    m: &Module,
    config: &Config,
    beat: Valid<StoreBeat>,
    words: ColumnWords,
    freed: Valid<Bits>,
) -> StoreBuffer {
    let (count, parts) = (config.memory_lanes(), config.memory_lanes() / config.lanes);
    /// The row that is written next.
    let tail = m.register_of("tail", index_of(ROWS));
    /// The first row of the oldest access.
    let head = m.register_of("head", index_of(ROWS));
    let StoreBeat { word, part, data } = beat.value;
    tail.load_when(beat.valid & part.eq(parts as u64 - 1), tail.value() + 1);
    head.load_when(freed.valid, head.value() + freed.value.extend(log2(ROWS)) + 1);

    let of_thread = |n: usize| Valid {
        valid: part.eq((n / config.lanes) as u64),
        value: data[n % config.lanes],
    };
    let entering = skew(config, &Vec::from_iter((0..count).map(of_thread)), [word; QUARTERS]);
    let quarters = entering.chunks(count.div_ceil(QUARTERS)).zip(words).enumerate();
    let columns = quarters.flat_map(|(n, (entering, word))| {
        let width = entering.len() * WORD_BITS;
        let rows = m.memory(&format!("quarter{n}"), ROWS, width, Collision::Old);
        let (mask, data) = (those(entering, |it| it.valid), those(entering, |it| it.value));
        rows.write_masked(beat.valid, tail.value(), data, mask);
        rows.read_async(head.value() + word.extend(log2(ROWS))).chunks(WORD_BITS)
    });
    let used = tail.value() - head.value();
    let has_room = used.lt((ROWS - ROWS_UNDER_WAY - 1) as u64);
    m.assert(
        "frees_only_written_rows",
        freed.valid.select(freed.value.extend(log2(ROWS)).lt(used), high()),
    );
    const { assert!(1 << VECTOR_BITS < ROWS - ROWS_UNDER_WAY, "a whole vector must fit") };
    StoreBuffer { columns: columns.collect(), has_room }
}
