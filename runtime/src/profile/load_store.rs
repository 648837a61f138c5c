//! Follows the passes of one load/store unit, and charges its cycles.

use std::collections::VecDeque;

use super::Profile;

/// When a memory's queue is full, the pass that it refuses is like one of so many latest.
const RECENT: usize = 4;

/// Where a pass goes. The later in this list, the more likely it is to hold the unit up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Shared,
    Constant,
    Local,
    Global,
    /// The texture unit, or a fence.
    Other,
    GlobalAtomic,
    SharedAtomic,
}

impl Target {
    /// Its queue: that of shared memory, the L1, the constant cache or the texture unit.
    fn queue(self) -> usize {
        match self {
            Self::Shared | Self::SharedAtomic => 0,
            Self::Local | Self::Global | Self::GlobalAtomic => 1,
            Self::Constant => 2,
            Self::Other => 3,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pass {
    pub pc: u32,
    pub target: Target,
    pub store: bool,
    /// It is the last of its access.
    pub last: bool,
    /// For atomics, how many it has.
    pub threads: u64,
}

#[derive(Default)]
pub struct LoadStore {
    /// The pc of each load that is on its way to the L1, which takes them in order.
    loads: VecDeque<u32>,
    /// The latest passes of each queue, oldest first.
    recent: [VecDeque<Pass>; 4],
}

impl LoadStore {
    /// The L1 has taken a load.
    pub fn look_up(&mut self, [hit, merge, miss]: [u64; 3], profile: &mut Profile) {
        if let Some(pc) = self.loads.pop_front() {
            let tally = profile.at(pc);
            tally.l1_hits += hit;
            tally.l1_merges += merge;
            tally.l1_misses += miss;
        }
    }

    pub fn pass(&mut self, pass: Pass, profile: &mut Profile) {
        let is_cached = matches!(pass.target, Target::Local | Target::Global);
        self.loads.extend((is_cached && !pass.store).then_some(pass.pc));
        let recent = &mut self.recent[pass.target.queue()];
        if recent.len() == RECENT {
            recent.pop_front();
        }
        recent.push_back(pass);

        let tally = profile.at(pass.pc);
        tally.load_store += 1;
        let traffic = match pass.target {
            Target::Shared => &mut tally.shared,
            Target::Constant => &mut tally.constant,
            Target::Local => &mut tally.local,
            Target::Global => &mut tally.global,
            Target::Other => return,
            Target::GlobalAtomic | Target::SharedAtomic => {
                tally.atomics += pass.threads;
                tally.shared_atomics +=
                    pass.threads * u64::from(pass.target == Target::SharedAtomic);
                return;
            }
        };
        traffic.passes += 1;
        traffic.accesses += u64::from(pass.last);
    }

    /// Counts a cycle in which the unit makes no pass, because this `queue` is full.
    pub fn stall(&mut self, queue: usize, profile: &mut Profile) {
        if let Some(slowest) = self.recent[queue].iter().max_by_key(|pass| pass.target) {
            profile.at(slowest.pc).held += 1;
        }
    }
}
