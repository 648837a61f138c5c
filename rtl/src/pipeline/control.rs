//! What the divergence unit is asked, and what it answers.

use heddle_isa::abi::{BARRIER_WARPS, BARRIERS};

use crate::common::*;

/// What the divergence unit is to do.
#[derive(Clone, Copy, Encoded)]
pub enum Action {
    Branch,
    Exit,
    Barrier,
    Yield,
    /// The running threads have reached others that wait. The target is their own pc.
    Rejoin,
    /// A new warp begins. The target is the kernel's first instruction.
    Start,
}

/// An issued control instruction, or the start of a warp.
#[derive(Clone, Bundle)]
pub struct ControlOperation {
    /// What it does to its threads.
    pub action: Enum<Action>,
    /// The warp that it belongs to.
    pub warp: WarpId,
    /// The slot of that warp's block.
    pub block_slot: Bits,
    /// Its address, counted in instructions.
    pub pc: Bits,
    /// Where the executing threads go, if they jump.
    pub target: Bits,
    pub barrier: BarrierRequest,
    /// The target or the barrier is in a register, and will come later as a [`ControlOperand`].
    pub needs_operand: Bit,
    /// The threads that the warp is running.
    pub active: ThreadMask,
    /// The active threads whose guard predicate is true.
    pub executed: ThreadMask,
}

/// The register operand of `brx` or `barn`, which may differ from thread to thread.
#[derive(Clone, Copy, Bundle)]
pub struct ControlOperand {
    /// The register's value in the first executing thread.
    pub value: Bits,
    /// The threads whose register has that same value.
    pub matching: ThreadMask,
    /// How many executing threads have a true source predicate.
    pub votes: Bits,
}

#[hardware]
impl ControlOperand {
    pub fn shape(config: &Config) -> Self {
        let value = Bits::zero(config.pc_bits.max(BARRIER_WARPS.end));
        Self { value, matching: ThreadMask::empty(WARP_SIZE), votes: BarrierRequest::plain().votes }
    }
}

/// What threads ask of a barrier.
#[derive(Clone, Copy, Bundle)]
pub struct BarrierRequest {
    /// Which of the block's barriers it is.
    pub number: Bits,
    /// How many warps the barrier waits for, or 0 for the whole block.
    pub warps: Bits,
    /// The warp waits until the barrier opens. If this is low, it only counts as arrived.
    pub waits: Bit,
    /// How many of the warp's threads bring a true predicate.
    pub votes: Bits,
}

#[hardware]
impl BarrierRequest {
    /// The request of `__syncthreads()`: to wait at barrier 0 for the whole block.
    pub fn plain() -> Self {
        let (number, warps) = (index_of(BARRIERS), Bits::zero(BARRIER_WARPS.len()));
        Self { number, warps, waits: high(), votes: Bits::zero(count_width(WARP_SIZE)) }
    }

    pub fn numbered(self, number: Bits) -> Self {
        Self { number, ..self }
    }
}

/// The threads that a warp runs together, and where they are.
#[derive(Clone, Copy, Bundle)]
pub struct Path {
    /// Where these threads go on.
    pub pc: Bits,
    /// The threads that run there.
    pub active: ThreadMask,
    /// The lowest pc at which other runnable threads of the warp wait. It is one bit wider than a
    /// pc, and all ones if no thread waits.
    pub rejoin_pc: Bits,
}

/// The value of [`Path::rejoin_pc`] when no thread waits. It lies above every pc as wide as `pc`.
pub fn beyond_every_pc(pc: Bits) -> Bits {
    Bits::ones(pc.width() + 1)
}

/// Where a warp goes on, with the same threads as before.
#[derive(Clone, Copy, Bundle)]
pub struct Jump {
    /// The warp that goes on.
    pub warp: WarpId,
    /// The pc that it fetches next.
    pub pc: Bits,
}

/// The divergence unit's answer to a control operation: what the warp runs from now on.
#[derive(Clone, Copy, Bundle)]
pub struct Redirect {
    /// The warp that goes on.
    pub warp: WarpId,
    pub path: Path,
    /// The warp's threads that have not exited.
    pub live: ThreadMask,
}

#[hardware]
impl Redirect {
    pub fn shape(config: &Config) -> Self {
        let (pc, threads) = (config.pc(), ThreadMask::empty(WARP_SIZE));
        let path = Path { pc, active: threads, rejoin_pc: beyond_every_pc(pc) };
        Self { warp: config.warp(), path, live: threads }
    }
}
