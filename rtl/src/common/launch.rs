//! What the host says about a launch. It does not change until the launch ends.

use heddle_isa::abi;

use super::*;

#[derive(Clone, Bundle)]
pub struct Launch {
    /// How many threads a block has.
    pub block_threads: Bits,
    /// How many registers a thread has.
    pub registers: Bits,
    /// A block's shared memory, in lines.
    pub shared_lines: Bits,
    /// A thread's local memory in words, which is also a warp's local memory in lines.
    pub local_words: Bits,
    /// The upper rows of shared memory serve as extra ways of the L1.
    pub large_l1: Option<Bit>,
    /// The line of device memory at which local memory begins.
    pub local_line: Bits,
    /// The line at which the code begins.
    pub code_line: Bits,
    /// The line at which legal global addresses end.
    pub global_end_line: Bits,
    /// The line at which each constant bank begins.
    pub bank_lines: [Bits; abi::BANKS],
}

/// A block's index in the grid, or the grid's size.
#[derive(Clone, Copy, Bundle)]
pub struct BlockIndex {
    /// A block's place, or the grid's size, along x.
    pub x: Bits,
    /// The same along y.
    pub y: Bits,
    /// The same along z.
    pub z: Bits,
}

impl BlockIndex {
    pub fn shape() -> Self {
        Self { x: Bits::zero(31), y: Bits::zero(16), z: Bits::zero(16) }
    }
}
