//! Runs a launch's blocks on several threads, where no result can depend on that.
//!
//! Each block runs alone, on memory as it was when the launch began, and keeps its stores to itself. If no block turns
//! out to have used a word that another wrote, the order of the blocks cannot matter, and the stores are carried out.
//! Otherwise nothing has changed, and the launch runs in turns after all. So it does after a fault, and for a kernel
//! that may wait for another block or can tell where or when it runs.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread;

use heddle_isa::Config;
use heddle_runtime::{End, Launch, Memory, Stop, Warp};

use super::overlay::{Footprint, Overlay};
use super::run::{Block, Counts, Home, PROGRESS_INTERVAL, Run, TURN};

/// A block that runs this many warp instructions may be waiting for another.
const LONGEST_BLOCK: u64 = 1 << 24;
/// Starting a thread takes as long as a few thousand warp instructions.
const SHORTEST_LAUNCH: u64 = 5000;

pub(super) struct Apart<'a> {
    pub config: &'a Config,
    pub launch: &'a Launch,
    pub stop: &'a Stop,
    pub limit: u64,
}

/// What the threads share.
#[derive(Default)]
struct Shared {
    next_block: AtomicU64,
    instructions: AtomicU64,
    has_failed: AtomicBool,
    footprint: Mutex<Footprint>,
}

impl Apart<'_> {
    /// Runs one block, and says whether it has ended without having met another.
    fn block(
        &self,
        run: &mut Run<Overlay>,
        block: &mut Block,
        shared: &Shared,
        between: &mut impl FnMut(&Counts),
    ) -> bool {
        let first = run.counts.warp_instructions;
        while !block.has_exited() {
            let round = (0..block.warps.len())
                .try_for_each(|it| run.turn(block, it, run.counts.warp_instructions + TURN));
            let is_lost = run.code.is_bound_to_its_turn()
                || run.counts.warp_instructions - first > LONGEST_BLOCK.min(self.limit);
            if round.is_err() || is_lost || shared.has_failed.load(Relaxed) || self.stop.is_set() {
                return false;
            }
            between(&run.counts);
        }
        let own = run.counts.warp_instructions - first;
        let mut footprint = shared.footprint.lock().unwrap_or_else(PoisonError::into_inner);
        shared.instructions.fetch_add(own, Relaxed) + own < self.limit
            && run.memory.hand_in(&mut footprint, self.launch.global_end)
    }

    /// Takes blocks until none is left, and calls `between` after each round of turns. Also gives the warps of one that it gave up.
    fn work(
        &self,
        memory: &Memory,
        end: u64,
        shared: &Shared,
        mut between: impl FnMut(&Counts),
    ) -> (Counts, Vec<Warp>) {
        let mut overlay = Overlay::new(memory);
        let mut run = Run::new(self.config, self.launch, self.stop, &mut overlay);
        for number in std::iter::repeat_with(|| shared.next_block.fetch_add(1, Relaxed))
            .take_while(|&it| it < end)
        {
            let mut block = Block::new(self.launch, number, Home::default());
            if !self.block(&mut run, &mut block, shared, &mut between) {
                shared.has_failed.store(true, Relaxed);
                return (run.counts, block.positions().collect());
            }
        }
        let mut footprint = shared.footprint.lock().unwrap_or_else(PoisonError::into_inner);
        footprint.constants.extend(run.code.constant_addresses(self.launch));
        (run.counts, Vec::new())
    }

    /// None if the launch must run in turns.
    pub fn run(
        &self,
        blocks: Range<u64>,
        memory: &mut Memory,
        threads: usize,
        progress: &mut dyn FnMut(u64),
    ) -> Option<(End, Counts)> {
        let (shared, count) = (
            &Shared { next_block: blocks.start.into(), ..Shared::default() },
            blocks.end - blocks.start,
        );
        let (before, mut reported) = (&*memory, 0);
        let shares = thread::scope(|scope| {
            let mut helpers = Vec::new();
            let own = self.work(before, blocks.end, shared, |own| {
                let all = shared.instructions.load(Relaxed);
                if all - reported >= PROGRESS_INTERVAL {
                    reported = all;
                    progress(all);
                }
                if helpers.is_empty()
                    && own.warp_instructions.saturating_mul(count) >= SHORTEST_LAUNCH
                {
                    helpers.extend((1..threads).map(|_| {
                        scope.spawn(move || self.work(before, blocks.end, shared, |_| {}))
                    }));
                }
            });
            let others = helpers.into_iter().map(|it| it.join().expect("the model does not panic"));
            Vec::from_iter([own].into_iter().chain(others))
        });
        let counts = shares.iter().map(|it| it.0).fold(Counts::default(), Counts::plus);
        if shared.has_failed.load(Relaxed) {
            let warps = shares.into_iter().flat_map(|it| it.1);
            return self.stop.is_set().then(|| (End::CycleLimit(warps.collect()), counts));
        }
        let footprint = shared.footprint.lock().unwrap_or_else(PoisonError::into_inner);
        footprint.carry_out(memory).then_some((End::Completed, counts))
    }
}
