//! A vector clock: for each thread, the time before which all its accesses are known to be done.
//!
//! Threads that have met know the same, so they share one
//! clock, and most joins end at a comparison of pointers.

use std::collections::BTreeMap;
use std::iter::zip;
use std::sync::Arc;

/// A block's x, y and z.
pub(super) type Block = [u32; 3];

#[derive(Clone, Default)]
pub(super) struct Clock(Arc<BTreeMap<Block, Arc<[u32]>>>);

fn covers(ours: &Arc<[u32]>, theirs: &Arc<[u32]>) -> bool {
    Arc::ptr_eq(ours, theirs) || zip(&**ours, &**theirs).all(|(ours, theirs)| ours >= theirs)
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn time(&self, block: Block, thread: usize) -> u32 {
        self.0.get(&block).map_or(0, |times| times[thread])
    }

    /// Sets the time of some threads of a block that has `count`.
    pub fn stamp(
        &mut self,
        (block, count): (Block, usize),
        threads: impl Iterator<Item = usize>,
        time: u32,
    ) {
        let times =
            Arc::make_mut(&mut self.0).entry(block).or_insert_with(|| vec![0; count].into());
        let times = Arc::make_mut(times);
        threads.for_each(|thread| times[thread] = time);
    }

    /// Learns all that another knows.
    pub fn join(&mut self, other: &Self) {
        if self.is_empty() || Arc::ptr_eq(&self.0, &other.0) {
            return self.clone_from(other);
        }
        for (&block, theirs) in other.0.iter() {
            let times = match self.0.get(&block) {
                Some(ours) if covers(ours, theirs) => continue,
                Some(ours) if !covers(theirs, ours) => {
                    zip(&**ours, &**theirs).map(|(&ours, &theirs)| ours.max(theirs)).collect()
                }
                _ => theirs.clone(),
            };
            Arc::make_mut(&mut self.0).insert(block, times);
        }
    }

    /// What it knows of one block.
    pub fn of(&self, block: Block) -> Self {
        Self(Arc::new(self.0.get(&block).map(|times| (block, times.clone())).into_iter().collect()))
    }

    /// Forgets every other block.
    pub fn keep(&mut self, is_kept: impl Fn(&Block) -> bool) {
        if !self.0.keys().all(&is_kept) {
            Arc::make_mut(&mut self.0).retain(|block, _| is_kept(block));
        }
    }
}
