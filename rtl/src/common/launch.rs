//! What the host says about a launch. It does not change until the launch ends.

use heddle_isa::abi;

use super::*;

#[derive(Clone, Bundle)]
pub struct Launch {
    pub block_threads: Bits,
    /// A thread's.
    pub registers: Bits,
    /// A block's shared memory, in lines.
    pub shared_lines: Bits,
    /// A thread's local memory in words, which is a warp's in lines.
    pub local_words: Bits,
    /// Shared memory lends the L1 what it can.
    pub large_l1: Option<Bit>,
    // Addresses, as line numbers.
    pub local_line: Bits,
    pub code_line: Bits,
    pub global_end_line: Bits,
    pub bank_lines: [Bits; abi::BANKS],
}

/// A block's place in the grid, or the grid's size.
#[derive(Clone, Copy, Bundle)]
pub struct BlockIndex {
    pub x: Bits,
    pub y: Bits,
    pub z: Bits,
}

impl BlockIndex {
    pub fn shape() -> Self {
        Self { x: Bits::zero(31), y: Bits::zero(16), z: Bits::zero(16) }
    }
}
