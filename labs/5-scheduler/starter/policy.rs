//! The ready warp in the lowest slot.

use super::Candidates;
use crate::common::*;

#[hardware]
pub fn pick(_m: &Module, warps: Candidates) -> Bits {
    lowest_one(warps.ready)
}
