//! A memory instruction on its way to the load/store unit, and a load's data on its way back.

use super::{ColumnWords, QUARTERS, VECTOR_BITS};
use crate::common::*;

/// The cycles from taking a credit for the memory collector until it can be taken again, not counting
/// the instruction's beats.
const CREDIT_CYCLES: usize = 5;

/// How many instructions the memory collector's queue holds: enough to read a beat in every cycle.
pub fn memory_queue_depth(config: &Config) -> usize {
    config.queue_depth(1 + CREDIT_CYCLES.div_ceil(config.beats()))
}

/// An issued load, store, atomic operation, texture sample or fence.
#[derive(Clone, Bundle)]
pub struct MemoryOperation {
    pub word: Word,
    /// Its address, counted in instructions.
    pub pc: Bits,
    /// The warp that it belongs to.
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
    /// The instruction's address, counted in instructions.
    pub pc: Bits,
    /// The slot of its warp in the SM.
    pub warp: WarpId,
    /// The line at which the block's shared memory begins.
    pub shared_base: Bits,
    /// For a load, the slot in its partition that remembers where the data goes.
    pub slot: Bits,
    /// Which group of `memory_lanes` threads of the warp makes the access.
    pub group: Bits,
}

/// The addresses of one group of a warp's threads. A store's data has gone ahead, as [`StoreBeat`]s.
#[derive(Clone, Bundle)]
pub struct Access {
    pub header: AccessHeader,
    /// A bit for each thread of the group, set if it takes part.
    pub threads: Bits,
    /// For each thread, the value of its address register.
    pub addresses: Vec<Bits>,
}

/// One beat of one register that a store, an atomic operation or a texture sample sends.
#[derive(Clone, Bundle)]
pub struct StoreBeat {
    /// Which word of a vector it is.
    pub word: Bits,
    /// Which beat of its group it is.
    pub part: Bits,
    /// A word for each lane.
    pub data: Vec<Bits>,
}

/// What one pass of a load has read, in the columns of the load/store unit.
#[derive(Clone, Bundle)]
pub struct LoadData {
    /// The load's slot in its partition.
    pub slot: Bits,
    /// Which group of the warp's threads it is for.
    pub group: Bits,
    /// For each quarter of the columns, which word of a vector it carries.
    pub words: ColumnWords,
    /// A bit for each column, set if it carries a word.
    pub columns: Bits,
    /// A word for each column.
    pub data: Vec<Bits>,
}

/// What the load/store unit tells a partition.
#[derive(Clone, Bundle)]
pub struct FromLoadStore {
    pub loaded: Valid<LoadData>,
    /// There is room for the data of another beat of a store.
    pub store_has_room: Bit,
}

impl FromLoadStore {
    pub fn shape(config: &Config) -> Self {
        let loaded = LoadData {
            slot: index_of(config.loads_in_flight),
            group: index_of(config.groups()),
            words: [Bits::zero(VECTOR_BITS); QUARTERS],
            columns: Bits::zero(config.memory_lanes()),
            data: words(config.memory_lanes()),
        };
        Self { loaded: Valid::never(loaded), store_has_room: low() }
    }
}

/// What a partition sends to the load/store unit.
#[derive(Clone)]
pub struct ToLoadStore {
    pub access: Stream<Access>,
    pub store_beat: Valid<StoreBeat>,
}
