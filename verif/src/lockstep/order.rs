//! Which accesses the program puts before which: a thread's own, and those that barriers separate.
//!
//! A barrier puts what every arriving warp did before it ahead of what the waiting warps do after
//! it. That carries on through later barriers, so each warp has a vector clock.

use std::sync::Arc;

use heddle_isa::WARP_SIZE;
use heddle_isa::abi::{BARRIERS, MAX_BLOCK_THREADS};

use crate::model::Opening;

/// For each warp of a block, the last of its instructions that barriers have put in the past.
#[derive(Clone, Copy, Debug, Default)]
pub struct Past([u64; MAX_BLOCK_THREADS / WARP_SIZE]);

impl Past {
    fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.max(*own));
    }
}

/// Who issued an access, and when.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The block's number in the grid.
    pub block: u64,
    /// How many instructions the launch had issued.
    pub issue: u64,
    pub past: Arc<Past>,
    pub thread: u32,
    /// The `issue` before which every value that was overwritten is out of its reach.
    pub horizon: u64,
}

impl Origin {
    /// Another lane's, given lane 0's.
    pub fn of_lane(&self, lane: usize) -> Self {
        Self { thread: self.thread + lane as u32, ..self.clone() }
    }

    /// Whether a barrier puts this access before `other`.
    pub fn is_in_past_of(&self, other: &Self) -> bool {
        self.block == other.block && self.issue <= other.past.0[self.warp()]
    }

    /// Whether the program orders this access before `other`.
    pub fn precedes(&self, other: &Self) -> bool {
        (self.block, self.thread) == (other.block, other.thread) && self.issue < other.issue
            || self.is_in_past_of(other)
    }

    fn warp(&self) -> usize {
        self.thread as usize / WARP_SIZE
    }
}

/// What a block's warps have brought to each barrier, and what those that exited left behind.
#[derive(Default)]
pub struct Handovers {
    arrived: [Past; BARRIERS],
    exited: Past,
}

impl Handovers {
    /// Notes the instruction with which a warp arrives at a barrier, or else exits.
    pub fn stop(&mut self, origin: &Origin, barrier: Option<usize>) {
        let past = barrier.map_or(&mut self.exited, |number| &mut self.arrived[number]);
        past.join(&origin.past);
        past.0[origin.warp()] = origin.issue;
    }

    /// The past of the warps that a barrier releases.
    pub fn open(&mut self, opening: &Opening) -> Arc<Past> {
        let mut past = std::mem::take(&mut self.arrived[opening.number]);
        if opening.counts_exits {
            past.join(&self.exited);
        }
        Arc::new(past)
    }
}
