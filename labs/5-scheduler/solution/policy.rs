//! The ready warp in the highest slot, which in this job has the most work.

use super::Candidates;
use crate::common::*;

#[hardware]
pub fn pick(_m: &Module, warps: Candidates) -> Bits {
    lowest_one(warps.ready.reverse()).reverse()
}
