//! The ready warp in the highest slot, which in this job has the most work. One that has yielded stands
//! aside, until only such warps are ready.

use super::Candidates;
use crate::common::*;

#[hardware]
pub fn pick(m: &Module, warps: Candidates) -> Bits {
    let aside = m.register_of("aside", warps.ready.zeroed());
    let eager = warps.ready & !aside.value();
    aside.load(aside.value().gate(eager.any() | warps.ready.none()) | warps.started);
    lowest_one(eager.any().select(eager, warps.ready).reverse()).reverse()
}
