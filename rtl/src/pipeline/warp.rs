//! The life of a warp: it starts, waits at barriers, and exits.

use heddle_isa::abi::MAX_BLOCK_THREADS;

use super::BarrierRequest;
use crate::common::*;

/// Bits in a count of a block's threads.
pub const TALLY_BITS: usize = MAX_BLOCK_THREADS.ilog2() as usize + 1;

/// What is fixed about a warp for as long as it lives.
#[derive(Clone, Bundle)]
pub struct WarpContext {
    /// Its block's index in the grid.
    pub block: BlockIndex,
    /// The slot that its block occupies in the SM.
    pub block_slot: Bits,
    /// Which warp of its block it is.
    pub index: Bits,
    /// Where its registers begin in the register file.
    pub register_base: Bits,
    /// The line at which its block's shared memory begins.
    pub shared_base: Bits,
}

/// A new warp, and the slot that it is given.
#[derive(Clone, Bundle)]
pub struct WarpStart {
    /// The slot that the new warp takes.
    pub warp: WarpId,
    /// The threads that exist. Only a block's last warp can have fewer than 32.
    pub threads: ThreadMask,
    pub context: WarpContext,
}

/// A warp has exited, or has arrived at a barrier.
#[derive(Clone, Bundle)]
pub struct WarpEvent {
    /// The warp that has stopped.
    pub warp: WarpId,
    /// The slot of its block.
    pub block_slot: Bits,
    /// The warp has exited. If this is low, it has arrived at `barrier`.
    pub exited: Bit,
    pub barrier: BarrierRequest,
    /// One of the threads that wait at the barrier, to be named if the block deadlocks.
    pub lane: Bits,
    /// The pc of that thread's barrier instruction.
    pub pc: Bits,
}

/// A barrier has opened.
#[derive(Clone, Copy, Bundle)]
pub struct Release {
    /// The warps that waited there, and may now go on.
    pub warps: WarpSet,
    /// How many threads arrived with a true predicate, as `__syncthreads_count` returns it.
    pub tally: Bits,
}

/// What the special registers tell a kernel about the world outside its SM.
#[derive(Clone, Copy, Bundle)]
pub struct Surroundings {
    /// The low word of the launch's cycle count.
    pub clock: Bits,
    /// The bits of the cycle count above that word.
    pub clock_high: Bits,
    /// Which SM this is.
    pub number: Bits,
}

/// What the host can see of a warp slot.
#[derive(Clone, Bundle)]
pub struct Inspection {
    /// Whether the slot is free, running or at a barrier.
    pub state: Bits,
    /// The instruction that the warp fetches next.
    pub pc: Bits,
    /// The threads that it is running.
    pub active: ThreadMask,
    /// Which warp of its block it is.
    pub index: Bits,
    /// Its block's index in the grid.
    pub block: BlockIndex,
}
