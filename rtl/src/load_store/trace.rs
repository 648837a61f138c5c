//! What the coalescer tells lockstep and the profiler. No hardware reads it.

use crate::common::*;

/// The stores that memory is about to perform.
#[derive(Clone, Bundle)]
pub struct StoreTrace {
    pub valid: Bit,
    pub warp: WarpId,
    pub group: Bits,
    pub mask: Bits,
    pub bytes: Bits,
    pub address: Vec<Bits>,
    pub data: Vec<Bits>,
}

/// An atomic operation that is on its way to its memory.
#[derive(Clone, Bundle)]
pub struct AtomicTrace {
    pub valid: Bit,
    pub warp: WarpId,
    pub thread: Bits,
    pub address: Bits,
    pub operands: Vec<Bits>,
}

/// A pass, and whether it is the `last` of its access.
#[derive(Clone, Bundle)]
pub struct PassTrace {
    pub valid: Bit,
    pub pc: Bits,
    pub last: Bit,
    pub shared: Bit,
    pub cached: Bit,
    pub local: Bit,
    pub constant: Bit,
    pub store: Bit,
}
