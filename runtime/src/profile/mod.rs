//! Where a launch's cycles went, read from the RTL's signals in every cycle.

mod load_store;
mod partition;
mod recorder;
mod waits;

use std::ops::AddAssign;

pub(crate) use recorder::{Recorder, signals};
#[doc(hidden)]
pub use waits::Waits;

/// The most instructions in the timelines of all of a device's launches together.
pub const MAX_TIMELINE: usize = 2_000_000;

/// Why a resident warp did not issue in a cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stall {
    /// It awaits a load, an atomic operation or a texture sample.
    Load,
    /// It awaits the result of arithmetic.
    Result,
    /// The lanes' queue is full.
    LanesBusy,
    /// The load/store unit's queue is full, or still holds its last access.
    MemoryBusy,
    /// It waits at a barrier.
    Barrier,
    /// It has no instruction: after a branch, or a miss in the instruction or constant cache.
    Fetch,
    /// It was ready, and the scheduler picked another.
    #[default]
    NotPicked,
}

impl Stall {
    /// Every reason, in the order of their numbers.
    pub const ALL: &[Self] = &[
        Self::Load,
        Self::Result,
        Self::LanesBusy,
        Self::MemoryBusy,
        Self::Barrier,
        Self::Fetch,
        Self::NotPicked,
    ];

    /// Its key in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Result => "result",
            Self::LanesBusy => "lanes_busy",
            Self::MemoryBusy => "memory_busy",
            Self::Barrier => "barrier",
            Self::Fetch => "fetch",
            Self::NotPicked => "not_picked",
        }
    }
}

const STALLS: usize = Stall::ALL.len();

/// Accesses to one memory, and the passes that the coalescer made of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// One for each instruction, run of `memory_lanes` threads, and word that goes on its own.
    pub accesses: u64,
    /// At best, one each.
    pub passes: u64,
}

impl Traffic {
    /// Passes for each access, if there was one.
    pub fn ratio(self) -> Option<f64> {
        (self.accesses > 0).then(|| self.passes as f64 / self.accesses as f64)
    }
}

/// What one instruction did in all warps, or several instructions together.
///
/// A cycle is shared equally among the schedulers of the chip. If one issues, its share goes to that
/// instruction. If not, it is shared again among the instructions for which its warps wait.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// Times issued.
    pub issues: u64,
    /// Their active threads.
    pub threads: u64,
    /// Those whose guard held.
    pub executed: u64,
    /// Times that it split a warp.
    pub splits: u64,
    /// Its cycles of issue.
    pub issuing: f64,
    stalls: [f64; STALLS],
    /// The part of its [`Stall::Fetch`] that waited for code being fetched for the first time.
    pub cold: f64,
    /// The cycles of [`Stall::Load`] in which other instructions waited for its value.
    pub awaited: f64,
    /// The cycles for which it kept a load/store unit at work, summed over the SMs.
    pub load_store: u64,
    /// The further cycles for which that unit stood still, because its memory took no more.
    pub held: u64,
    /// Its atomic operations, counted by the thread.
    pub atomics: u64,
    /// Those of them in shared memory.
    pub shared_atomics: u64,
    /// In shared memory.
    pub shared: Traffic,
    /// In global memory, without atomics.
    pub global: Traffic,
    /// In local memory.
    pub local: Traffic,
    /// In constant memory, by `ldc`.
    pub constant: Traffic,
    /// Its load requests that found their data in the L1.
    pub l1_hits: u64,
    /// Those that joined a fetch under way.
    pub l1_merges: u64,
    /// Those that fetched a line.
    pub l1_misses: u64,
}

impl Tally {
    /// Its cycles lost for one reason. None is lost to [`Stall::NotPicked`].
    pub fn stalled(&self, reason: Stall) -> f64 {
        self.stalls[reason as usize]
    }

    /// All its cycles.
    pub fn cycles(&self) -> f64 {
        self.issuing + self.stalls.iter().sum::<f64>()
    }
}

impl AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        macro_rules! add {
            ($($($field:ident).+),+) => { $(self.$($field).+ += other.$($field).+;)+ };
        }
        add!(issues, threads, executed, splits, issuing, l1_hits, l1_merges, l1_misses);
        add!(cold, awaited, load_store, held, atomics, shared_atomics);
        add!(shared.accesses, global.accesses, local.accesses, constant.accesses);
        add!(shared.passes, global.passes, local.passes, constant.passes);
        self.stalls.iter_mut().zip(other.stalls).for_each(|(own, more)| *own += more);
    }
}

/// One warp instruction's way through the pipeline. Times are cycles since the launch began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passage {
    /// Its warp's slot.
    pub warp: u8,
    /// The instruction.
    pub pc: u32,
    /// Its active threads.
    pub mask: u32,
    /// Since when it was its warp's next.
    pub due: u64,
    /// What held it up for most of the time from then.
    pub stall: Stall,
    /// When it entered its warp's buffer.
    pub decoded: u64,
    /// When the scheduler picked it.
    pub issued: u64,
    /// When its last operand was read.
    pub collected: u64,
    /// When its last result was written.
    pub completed: u64,
}

/// What one launch did. Its instructions' cycles and `empty` add up to the launch's.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// By pc, up to the last that was reached.
    pub instructions: Vec<Tally>,
    /// The cycles of schedulers that had no warp: at the start, at the end, or for lack of blocks.
    pub empty: f64,
    /// The part of `empty` in which no scheduler of the chip had a warp.
    pub idle: f64,
    /// The cycles in which a partition had an access queued, and `loads_in_flight` loads under way.
    pub out_of_load_slots: f64,
    /// What one SM issued, in order: the first that got a block.
    pub timeline: Vec<Passage>,
    /// Whether [`MAX_TIMELINE`] cut that short.
    pub truncated: bool,
}

impl Profile {
    /// Adds the cycles of another launch of the same code, but not its timeline.
    pub fn include(&mut self, other: &Self) {
        (0..).zip(&other.instructions).for_each(|(pc, tally)| *self.at(pc) += tally);
        self.empty += other.empty;
        self.idle += other.idle;
        self.out_of_load_slots += other.out_of_load_slots;
    }

    fn at(&mut self, pc: u32) -> &mut Tally {
        let pc = pc as usize;
        self.instructions.resize_with(self.instructions.len().max(pc + 1), Tally::default);
        &mut self.instructions[pc]
    }
}
