//! Which accesses of a block's threads are ordered before which.
//!
//! Threads that meet at a barrier or at `__syncwarp` pool what they know. Threads that do not meet
//! can hand over through a flag: the giver fences and then writes it, and the taker reads it and then
//! fences, with volatile or atomic accesses. Knowledge is passed on whole, so any chain of these orders
//! its two ends.

use std::collections::BTreeMap;

use heddle_isa::{WARP_SIZE, abi};

use super::clock::{Block, Clock};
use super::{Access, Deed, Meeting};

/// The most bytes in one access.
const WIDEST: u32 = 16;

/// The threads that a mask names in a warp.
pub(super) fn threads(warp: u32, mask: u32) -> impl Iterator<Item = usize> {
    let lanes = (0..WARP_SIZE).filter(move |lane| mask >> lane & 1 != 0);
    lanes.map(move |lane| warp as usize * WARP_SIZE + lane)
}

#[derive(Clone, Default)]
struct Knowledge {
    /// What is ordered before the thread's next access.
    known: Clock,
    /// What its last fence has published, which goes with each flag that it writes.
    published: Clock,
    /// What came with the flags that it has read, which it knows after its next fence.
    observed: Clock,
    /// When the latest of those flags was raised, and the same for those that it knows.
    sighted: u32,
    horizon: u32,
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        self.published.join(&other.published);
        self.observed.join(&other.observed);
        self.sighted = self.sighted.max(other.sighted);
        self.horizon = self.horizon.max(other.horizon);
    }

    /// The fence of threads that already know their own accesses.
    fn fence(&mut self) {
        self.known.join(&self.observed);
        self.published = self.known.clone();
        self.horizon = self.sighted;
    }
}

#[derive(Default)]
struct Flag {
    bytes: u32,
    carries: Clock,
    /// When it last took on more.
    raised: u32,
}

/// The flags in one memory, by their addresses.
#[derive(Default)]
pub(super) struct Flags(BTreeMap<u32, Flag>);

impl Flags {
    /// What the flag at an address carries.
    pub fn at(&mut self, address: u32) -> Option<&mut Clock> {
        self.0.get_mut(&address).map(|flag| &mut flag.carries)
    }
}

pub(super) struct Order {
    block: Block,
    /// The launch's.
    pub time: u32,
    /// Every access before this time is ordered before all that follow.
    pub settled: u32,
    threads: Vec<Knowledge>,
    /// What the warps that have arrived at each barrier bring.
    barriers: [Knowledge; abi::BARRIERS],
    /// A bit for each warp.
    exited: u32,
}

impl Order {
    pub fn new(block: Block, threads: u32) -> Self {
        let threads = vec![Knowledge::default(); (threads as usize).next_multiple_of(WARP_SIZE)];
        Self { block, time: 0, settled: 0, threads, barriers: Default::default(), exited: 0 }
    }

    /// Whether what `earlier` did at a time is ordered before what `later` does now.
    pub fn precedes(&self, earlier: usize, time: u32, later: usize) -> bool {
        earlier == later || time < self.threads[later].known.time(self.block, earlier)
    }

    /// When the latest flag that a thread knows of was raised.
    pub fn horizon(&self, thread: u32) -> u32 {
        self.threads[thread as usize].horizon
    }

    /// What a thread's flags carry.
    pub fn published(&self, thread: u32) -> &Clock {
        &self.threads[thread as usize].published
    }

    /// All that some threads of a warp know together, their own accesses included.
    fn pool(&self, warp: u32, mask: u32) -> Knowledge {
        let mut pool = Knowledge::default();
        threads(warp, mask).for_each(|thread| pool.join(&self.threads[thread]));
        pool.known.stamp((self.block, self.threads.len()), threads(warp, mask), self.time);
        pool
    }

    fn tell(&mut self, warp: u32, mask: u32, knowledge: &Knowledge) {
        threads(warp, mask).for_each(|thread| self.threads[thread].clone_from(knowledge));
    }

    pub fn meet(&mut self, warp: u32, meeting: Meeting) {
        match meeting {
            Meeting::Warp(mask) => self.tell(warp, mask, &self.pool(warp, mask)),
            Meeting::Fence(mask) => {
                for thread in threads(warp, mask) {
                    self.threads[thread] = self.pool(warp, 1 << (thread % WARP_SIZE));
                    self.threads[thread].fence();
                }
            }
            Meeting::Arrival(number) => {
                let pool = self.pool(warp, u32::MAX);
                self.barriers[number].join(&pool);
            }
            Meeting::Exit => self.exited |= 1 << warp,
            Meeting::Opening { number, released, counts_exits } => {
                let mut pool = std::mem::take(&mut self.barriers[number]);
                let met = released | if counts_exits { self.exited } else { 0 };
                // A barrier is a fence too, which tells the block nothing more if all of it has met.
                if met.count_ones() as usize == self.threads.len() / WARP_SIZE {
                    (self.settled, pool.horizon) = (self.time, pool.sighted);
                } else {
                    pool.fence();
                }
                threads(0, released).for_each(|warp| self.tell(warp as u32, u32::MAX, &pool));
            }
        }
    }

    /// Notes a volatile or atomic access to a memory with these flags.
    pub fn signal(&mut self, access: &Access, Flags(flags): &mut Flags) {
        let Access { address, bytes, deed, thread, .. } = *access;
        let Knowledge { published, observed, sighted, .. } = &mut self.threads[thread as usize];
        if let Deed::Write(_) = deed {
            flags.remove(&address);
        } else {
            let near = flags.range(address.saturating_sub(WIDEST)..address + bytes);
            for (_, flag) in near.filter(|(start, flag)| *start + flag.bytes > address) {
                observed.join(&flag.carries);
                *sighted = flag.raised.max(*sighted);
            }
        }
        // An atomic operation adds to what its flag carries, so a counter can gather many threads' work.
        if deed != Deed::Read && !published.is_empty() {
            let flag = flags.entry(address).or_insert_with(|| Flag { bytes, ..Flag::default() });
            flag.carries.join(published);
            flag.raised = self.time;
        }
    }
}
