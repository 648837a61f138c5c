//! A memory instruction on its way to the load/store unit, and a load's data on its way back.

use crate::common::*;

/// How many instructions the memory collector's queue holds.
pub const MEMORY_QUEUE_DEPTH: usize = 2;

/// An issued load, store, atomic operation, texture sample or fence.
#[derive(Clone, Bundle)]
pub struct MemoryOperation {
    pub word: Word,
    pub pc: Bits,
    pub warp: WarpId,
    /// The scoreboard entry that it holds, if it loads.
    pub entry: Bits,
    /// Where the warp's registers begin.
    pub register_base: Bits,
    /// The line at which the block's shared memory begins.
    pub shared_base: Bits,
    /// The active threads whose guard predicate is true.
    pub executed: ThreadMask,
}

/// What the threads of an access have in common.
#[derive(Clone, Bundle)]
pub struct AccessHeader {
    pub word: Word,
    pub pc: Bits,
    pub warp: WarpId,
    /// The line at which the block's shared memory begins.
    pub shared_base: Bits,
    /// For a load, the slot in its partition that remembers where the data goes.
    pub slot: Bits,
    /// Which word of its vector a store carries.
    pub element: Bits,
    /// Which group of `memory_lanes` threads of the warp makes the access.
    pub group: Bits,
}

/// An address, and a word to store, for each thread of one group of a warp.
#[derive(Clone, Bundle)]
pub struct Access {
    pub header: AccessHeader,
    /// A bit for each thread of the group, set if it takes part.
    pub threads: Bits,
    pub addresses: Vec<Bits>,
    pub data: Vec<Bits>,
}

/// One word of a load's result, for some threads of one group.
#[derive(Clone, Bundle)]
pub struct LoadData {
    /// The load's slot in its partition.
    pub slot: Bits,
    /// Which word of a vector it is.
    pub word: Bits,
    pub group: Bits,
    /// A bit for each thread of the group, set if its word is here.
    pub threads: Bits,
    /// For each thread, the byte of its word at which an 8- or 16-bit value starts.
    pub bytes: Vec<Bits>,
    pub data: Vec<Bits>,
}

#[hardware]
impl LoadData {
    pub fn shape(config: &Config) -> Self {
        let lanes = config.memory_lanes();
        Self {
            slot: index_of(config.loads_in_flight),
            word: Bits::zero(2),
            group: index_of(config.groups()),
            threads: Bits::zero(lanes),
            bytes: vec![index_of(WORD_BYTES); lanes],
            data: words(lanes),
        }
    }
}
