//! An `mma` on its way to the tensor unit, and what goes in and out of that unit.

use crate::common::*;

/// How many instructions the tensor collector's queue holds: one whose operands are being read, and the next.
pub fn tensor_queue_depth(config: &Config) -> usize {
    config.queue_depth(2)
}

/// An issued `mma`.
#[derive(Clone, Bundle)]
pub struct TensorOperation {
    pub word: Word,
    /// The warp that it belongs to.
    pub warp: WarpId,
    /// The scoreboard entry that it holds.
    pub entry: Bits,
    /// Where the warp's registers begin.
    pub register_base: Bits,
    /// The threads whose guard is true.
    pub executed: ThreadMask,
}

/// The kind of a dot product.
#[derive(Clone, Copy, Bundle)]
pub struct TensorMode {
    /// The factors: FP16, FP16 with sums in FP16, BF16 or TF32; from 4 on, bytes, with a sign in A if bit 0 is set and in B if bit 1 is.
    pub product: Bits,
    /// A sum of integers is limited to 32 bits, and does not wrap.
    pub saturate: Bit,
}

/// One beat of two of an `mma`'s registers.
#[derive(Clone, Bundle)]
pub struct TensorOperands {
    pub mode: TensorMode,
    /// A word for each lane: of A's registers 0, 1, 2 and 3 in the first four rounds, and of B's register 0 in the last.
    pub left: Bits,
    /// The same, of C's registers 1, 0, 3 and 2, and then of B's register 1.
    pub right: Bits,
}

/// One beat of one of D's registers.
#[derive(Clone, Bundle)]
pub struct TensorResult {
    /// Which of D's registers it is.
    pub element: Bits,
    /// Which run of `lanes` threads.
    pub beat: Bits,
    /// It is the product's last.
    pub last: Bit,
    /// A word for each lane.
    pub data: Bits,
}

impl TensorResult {
    pub fn shape(config: &Config) -> Self {
        let data = Bits::zero(config.lanes * WORD_BITS);
        Self { element: index_of(4), beat: index_of(config.beats()), last: low(), data }
    }
}
