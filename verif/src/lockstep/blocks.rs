//! Checks that each warp of each block starts once, in a free slot, when there is room.

use std::collections::{BTreeMap, BTreeSet};

use heddle_isa::Config;
use heddle_runtime::Launch;
use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::history::History;
use super::order::Handovers;
use super::report::{block_name, mismatch};
use super::shadow::Shadow;
use crate::model::{Barriers, Opening, Warp};

pub struct Block {
    pub barriers: Barriers,
    pub handovers: Handovers,
    pub shared: History,
    /// The barriers, a bit each, at which a thread has voted with an undefined predicate.
    pub tally_undefined: u32,
    /// Its warps that have started, a bit each.
    started: u32,
    sm: usize,
}

impl Block {
    /// Releases those of its `warps` that wait at a barrier.
    pub fn open<'a>(&mut self, opening: &Opening, warps: impl Iterator<Item = &'a mut Shadow>) {
        let past = self.handovers.open(opening);
        let tally_defined = self.tally_undefined >> opening.number & 1 == 0;
        self.tally_undefined &= !(1 << opening.number);
        for shadow in warps {
            if opening.release(&mut shadow.warp) {
                (shadow.past, shadow.tally_defined) = (past.clone(), tally_defined);
            }
        }
    }
}

/// Blocks, by their number in the grid.
pub struct Blocks {
    /// How many can run at once in an SM.
    pub capacity: u32,
    /// Those that are running, and those that have exited but may still be owed a load.
    pub known: BTreeMap<u64, Block>,
    /// The first that has not begun.
    pub next: u64,
    /// Later ones that have.
    early: BTreeSet<u64>,
}

impl Blocks {
    pub fn new(config: &Config, launch: &Launch) -> Self {
        let fit = config.occupancy(launch.block_threads, launch.registers, launch.shared_bytes);
        Self { capacity: fit.blocks, known: BTreeMap::new(), next: 0, early: BTreeSet::new() }
    }

    pub fn running(&self) -> impl Iterator<Item = u64> {
        let running = self.known.iter().filter(|(_, block)| !block.barriers.block_has_exited());
        running.map(|(&number, _)| number)
    }

    /// The block of a warp that is in a slot.
    pub fn of(&mut self, shadow: &Shadow) -> &mut Block {
        self.known.get_mut(&shadow.block).expect("a block is kept while a slot holds its warp")
    }

    fn start(&mut self, number: u64, index: u32, warps: u32, sm: usize) -> Result<(), String> {
        if number >= self.next && self.early.insert(number) {
            if self.running().filter(|number| self.known[number].sm == sm).count()
                >= self.capacity as usize
            {
                return Err(format!("the SM has room for only {} such blocks", self.capacity));
            }
            while self.early.remove(&self.next) {
                self.next += 1;
            }
            let block = Block {
                barriers: Barriers::new(warps),
                handovers: Handovers::default(),
                shared: History::default(),
                started: 0,
                sm,
                tally_undefined: 0,
            };
            self.known.insert(number, block);
        }
        match self.known.get_mut(&number) {
            Some(block) if block.sm != sm => Err(format!("its block is in SM {}", block.sm)),
            Some(block) if block.started >> index & 1 == 0 => {
                block.started |= 1 << index;
                Ok(())
            }
            _ => Err("it has started once already".to_owned()),
        }
    }
}

impl Checker {
    pub(super) fn start(
        &mut self,
        slot: u32,
        block: [u32; 3],
        index: u32,
        mask: u32,
    ) -> Result<(), Mismatch> {
        let launch = &self.launch;
        let wrong = |why: String| {
            mismatch(format!(
                "{}, warp {index} starts in slot {slot}, but {why}",
                block_name(block)
            ))
        };
        if block.iter().zip(launch.grid).any(|(&place, size)| place >= size) {
            return Err(wrong(format!("the grid is {:?}", launch.grid)));
        }
        if index >= launch.block_warps() {
            return Err(wrong(format!("a block has {} threads", launch.block_threads)));
        }
        let warp = Warp::new(launch, block, index);
        if mask != warp.threads.active() {
            let threads = warp.threads.active();
            return Err(wrong(format!("with the threads {mask:#010x} instead of {threads:#010x}")));
        }
        let Some(place) = self.slots.get_mut(slot as usize) else {
            return Err(wrong("there is no such slot".to_owned()));
        };
        if let Some(last) = place {
            if !last.warp.threads.exited() {
                return Err(wrong(format!("{} has not exited", last.name())));
            }
            last.settle_all("another warp started in its slot")?;
        }

        let ([x, y, z], [width, height, _]) = (block.map(u64::from), launch.grid.map(u64::from));
        let number = (z * height + y) * width + x;
        self.blocks
            .start(number, index, launch.block_warps(), slot as usize / self.sm_slots)
            .map_err(wrong)?;
        *place = Some(Shadow::new(warp, slot, number));
        self.blocks.known.retain(|&number, block| {
            !block.barriers.block_has_exited()
                || self.slots.iter().flatten().any(|shadow| shadow.block == number)
        });
        Ok(())
    }
}
