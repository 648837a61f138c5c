//! Two-level: round-robin within a group of warps, and on to the next group only when all of these
//! stall. Groups drift apart, while the warps of one stay close enough to share cache lines.
//!
//! With eight ready warps, the grants go 0, 1, 2, 3, 0 and so on. Warps 4 to 7 get theirs only once the
//! first four all wait, and then keep the turn until they all wait too.

use super::Candidates;
use crate::common::*;

const GROUP_WARPS: usize = 4;

#[hardware]
pub fn pick(m: &Module, warps: Candidates) -> Bits {
    let Candidates { ready, started, taken } = warps;
    let group_of = |warp: usize| warp / GROUP_WARPS;
    let groups = |set: Bits| {
        let members = |group| (0..set.width()).filter(move |&warp| group_of(warp) == group);
        those(0..set.width().div_ceil(GROUP_WARPS), |it| {
            any_of(members(it).map(|warp| set.bit(warp)))
        })
    };
    let (granting, ready_groups) = (taken & ready.any(), groups(ready));

    let current = m.register("current", ready_groups.width(), 0);
    let stays = (current.value() & ready_groups).any();
    let next = round_robin(&m.group("groups"), ready_groups, granting & !stays);
    let group = stays.select(current.value(), next);
    // A yield gives up the group's turn, so that its warps cannot starve the holder of a lock.
    current.load(granting.select(group, current.value()) & !groups(started));

    let members = those(0..ready.width(), |warp| group.bit(group_of(warp)));
    round_robin(&m.group("warps"), ready & members, granting)
}
