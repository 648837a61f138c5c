//! Loose round-robin: the next ready warp after the last one issued.

use super::Candidates;
use crate::common::*;

pub fn pick(m: &Module, warps: Candidates) -> Bits {
    round_robin(m, warps.ready, warps.taken & warps.ready.any())
}
