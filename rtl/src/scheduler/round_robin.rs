//! Loose round-robin: the next ready warp after the last one issued.
//!
//! With the ready warps `1011` and warp 1 issued last, warp 3 is granted. After that the turn wraps
//! around to warp 0.

use super::Candidates;
use crate::common::*;

#[hardware]
pub fn pick(m: &Module, warps: Candidates) -> Bits {
    round_robin(m, warps.ready, warps.taken & warps.ready.any())
}
