//! Who has used each word of global memory in a launch, and whether that is ordered before the next use.
//!
//! Within a block, [`Order`](super::order::Order) knows that exactly. A grid has too many threads for a clock of
//! them all, so between blocks two things are asked. The earlier thread's access must have been published: by a
//! fence, and then a flag in global memory. And the later thread must have taken some flag that was raised after
//! that access. Every true hand-over passes, and so may a race in a kernel that hands other data over.

use std::collections::HashMap;

use super::clock::Block;
use super::shared::Rival;
use super::{Access, Deed, Mistake, Running, Sanitizer};

const PAGE_WORDS: usize = 32;

/// One thread's access to some bytes of a word. With none, there has been no such access.
#[derive(Clone, Copy, Default)]
struct Use {
    block: Block,
    thread: u16,
    /// A bit for each.
    bytes: u8,
    is_strong: bool,
    is_atomic: bool,
    pc: u32,
    time: u32,
}

#[derive(Clone, Copy, Default)]
struct Word {
    /// The last ordinary write, and the last volatile or atomic one.
    writes: [Use; 2],
    /// What the ordinary one wrote.
    value: u32,
    /// The last read, and an earlier one that is not ordered before it.
    reads: [Use; 2],
}

#[derive(Default)]
pub(super) struct Shadow(HashMap<u32, Box<[Word; PAGE_WORDS]>>);

impl Running {
    fn precedes(&self, earlier: &Use, later: &Access) -> bool {
        let (order, thread) = (&self.blocks[&later.block].order, usize::from(earlier.thread));
        if earlier.block == later.block {
            return earlier.time < order.settled
                || order.precedes(thread, earlier.time, later.thread as usize);
        }
        earlier.time < order.horizon(later.thread)
            && self
                .published
                .get(&earlier.block)
                .is_some_and(|it| earlier.time < it.time(earlier.block, thread))
    }

    /// Notes an access to one of its words, and gives an earlier one that it races with.
    fn visit(&self, word: &mut Word, access: &Access, index: usize) -> Option<Rival> {
        let Access { block, thread, pc, address, is_strong, deed, .. } = *access;
        let bytes = !(u8::MAX << access.bytes.min(4)) << (address % 4);
        let (thread, is_atomic) = (thread as u16, deed == Deed::Update);
        let now = Use { block, thread, bytes, is_strong, is_atomic, pc, time: self.time };
        let value = if let Deed::Write(words) = deed {
            Some(words[index] << (address % 4 * 8))
        } else {
            None
        };
        let rival = |deed, it: &Use| {
            let races =
                it.bytes & bytes != 0 && !(it.is_strong && is_strong) && !self.precedes(it, access);
            races.then_some(Rival { deed, block: it.block, thread: it.thread.into(), pc: it.pc })
        };
        // Threads that all store the same value agree on the outcome.
        let agrees = value.is_some_and(|value| {
            let differing = (value ^ word.value).to_le_bytes();
            (0..4)
                .all(|byte| (bytes & word.writes[0].bytes) >> byte & 1 == 0 || differing[byte] == 0)
        });
        let [plain, strong] = &word.writes;
        // A loop around `atomicCAS` takes its first guess from an ordinary read, so that races with no atomic.
        let is_guess = deed == Deed::Read && strong.is_atomic;
        let race = rival("write", plain)
            .filter(|_| !agrees)
            .or_else(|| rival("write", strong).filter(|_| !is_guess));
        if deed == Deed::Read {
            let last = std::mem::replace(&mut word.reads[0], now);
            if last.bytes != 0 && (last.bytes & !bytes != 0 || !self.precedes(&last, access)) {
                word.reads[1] = last;
            }
            return race;
        }
        let race = race
            .or_else(|| word.reads.iter().filter(|_| !is_atomic).find_map(|it| rival("read", it)));
        word.writes[usize::from(is_strong)] = now;
        word.value = value.filter(|_| !is_strong).unwrap_or(word.value);
        race
    }
}

impl Sanitizer {
    /// Checks an access that lies within an allocation.
    pub(super) fn find_race(&mut self, access: &Access) {
        let Some(running) = &mut self.running else { return };
        running.block(access.block);
        let (mut shadow, first) = (std::mem::take(&mut running.words), access.address / 4);
        // An access is aligned, so it lies in one page.
        let page = shadow.0.entry(first / PAGE_WORDS as u32).or_default();
        let words =
            page[first as usize % PAGE_WORDS..].iter_mut().take(access.bytes.div_ceil(4) as usize);
        let race = words
            .enumerate()
            .map(|(index, word)| running.visit(word, access, index))
            .fold(None, Option::or);
        running.words = shadow;
        if let Some(rival) = race {
            self.blame(Mistake::Race, access, |this, running| {
                format!(
                    "{access} at {}, {}",
                    this.global.describe(access.address),
                    running.race(access, &rival)
                )
            });
        }
    }
}
