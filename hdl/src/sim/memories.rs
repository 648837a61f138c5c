//! Reaches into a running design's memories, to damage them.

use super::Simulator;
use super::flatten::Flat;
use super::hierarchy::Hierarchy;
use super::island::Island;
use super::state::{ColumnPlace, Slot};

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

/// A memory, the number of its island, and the lowest bit and the number of each of its columns.
pub(super) type Located = (MemoryInfo, usize, Vec<(usize, usize)>);

/// `islands` come with their netlists.
pub(super) fn locate<'a>(
    hierarchy: &Hierarchy,
    islands: impl Iterator<Item = (&'a Island, &'a Flat)>,
) -> Vec<Located> {
    let mut located = Vec::new();
    for (number, (island, flat)) in islands.enumerate() {
        let origins: Vec<_> = flat.columns.iter().map(|column| column.origin).zip(0..).collect();
        located.extend(origins.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)).map(
            |columns| {
                let ((instance, index, _), _) = columns[0];
                let memory = &hierarchy.definition(instance).memories[index as usize];
                let path = format!("{}.{}", hierarchy.path(instance + island.further), memory.name);
                let (depth, width) = (memory.depth, memory.width);
                let info =
                    MemoryInfo { path: path.trim_start_matches('.').to_owned(), depth, width };
                (info, number, columns.iter().map(|&((.., low), column)| (low, column)).collect())
            },
        ));
    }
    located.sort_by(|a: &Located, b| a.0.path.cmp(&b.0.path));
    located
}

impl Simulator {
    /// The memories that anything reads, in the order of their paths.
    pub fn memories(&self) -> Vec<MemoryInfo> {
        self.memories.iter().map(|(info, ..)| info.clone()).collect()
    }

    /// The island and the slot that hold a bit, and the bit's mask there.
    #[track_caller]
    fn find_bit(&self, memory: usize, word: usize, bit: usize) -> (usize, Slot, u64) {
        let (ref info, island, ref columns) = self.memories[memory];
        assert!(word < info.depth && bit < info.width, "`{}` has no such bit", info.path);
        let (low, column) = columns[columns.partition_point(|&(low, _)| low <= bit) - 1];
        let ColumnPlace { first, stride } = self.islands.all[island].state.columns[column];
        (island, Slot { offset: first.offset + word * stride, ..first }, 1 << (bit - low))
    }

    /// One bit of one word of the memory with this place in [`Self::memories`].
    ///
    /// # Panics
    /// If there is no such bit.
    #[track_caller]
    pub fn stored_bit(&self, memory: usize, word: usize, bit: usize) -> bool {
        let (island, slot, mask) = self.find_bit(memory, word, bit);
        self.islands.all[island].state.read(slot) & mask != 0
    }

    /// Inverts that bit.
    ///
    /// # Panics
    /// If there is no such bit.
    #[track_caller]
    pub fn flip(&mut self, memory: usize, word: usize, bit: usize) {
        let (island, slot, mask) = self.find_bit(memory, word, bit);
        self.disturb(island..island + 1, |Island { state, .. }| {
            state.write(slot, state.read(slot) ^ mask)
        });
    }
}
