//! Reaches into a running design's memories, to damage them.

use super::Simulator;
use super::flatten::Flat;
use super::hierarchy::Hierarchy;
use super::state::{ColumnPlace, Slot};
use super::tasks::Phase;

/// One memory of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryInfo {
    /// Its dotted path, below the top module.
    pub path: String,
    /// Its words.
    pub depth: usize,
    /// The bits in each.
    pub width: usize,
}

/// A memory, and the lowest bit and the number of each of its columns.
pub(super) type Located = (MemoryInfo, Vec<(usize, usize)>);

pub(super) fn locate(flat: &Flat, hierarchy: &Hierarchy) -> Vec<Located> {
    let origins: Vec<_> = flat.columns.iter().map(|column| column.origin).zip(0..).collect();
    let located = origins.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)).map(|columns| {
        let ((instance, index, _), _) = columns[0];
        let memory = &hierarchy.definition(instance).memories[index as usize];
        let path = format!("{}.{}", hierarchy.path(instance), memory.name);
        let (depth, width) = (memory.depth, memory.width);
        let info = MemoryInfo { path: path.trim_start_matches('.').to_owned(), depth, width };
        (info, columns.iter().map(|&((.., low), column)| (low, column)).collect())
    });
    let mut located: Vec<Located> = located.collect();
    located.sort_by(|a, b| a.0.path.cmp(&b.0.path));
    located
}

impl Simulator {
    /// The memories that anything reads, in the order of their paths.
    pub fn memories(&self) -> Vec<MemoryInfo> {
        self.memories.iter().map(|(info, _)| info.clone()).collect()
    }

    /// The slot that holds a bit, and the bit's mask there.
    #[track_caller]
    fn find_bit(&self, memory: usize, word: usize, bit: usize) -> (Slot, u64) {
        let (info, columns) = &self.memories[memory];
        assert!(word < info.depth && bit < info.width, "`{}` has no such bit", info.path);
        let (low, column) = columns[columns.partition_point(|&(low, _)| low <= bit) - 1];
        let ColumnPlace { first, stride } = self.program.state.columns[column];
        (Slot { offset: first.offset + word * stride, ..first }, 1 << (bit - low))
    }

    /// One bit of one word of the memory with this place in [`Self::memories`].
    ///
    /// # Panics
    /// If there is no such bit.
    #[track_caller]
    pub fn stored_bit(&self, memory: usize, word: usize, bit: usize) -> bool {
        let (slot, mask) = self.find_bit(memory, word, bit);
        self.program.state.read(slot) & mask != 0
    }

    /// Inverts that bit.
    ///
    /// # Panics
    /// If there is no such bit.
    #[track_caller]
    pub fn flip(&mut self, memory: usize, word: usize, bit: usize) {
        let (slot, mask) = self.find_bit(memory, word, bit);
        let state = &mut self.program.state;
        state.write(slot, state.read(slot) ^ mask);
        self.settled = Phase::Given;
    }
}
