//! A pass of stores or atomics through the load/store unit, as [`Event`]s.

use heddle_isa::WARP_SIZE;

use crate::trace::Event;

pub(super) struct Pass {
    pub warp: u32,
    pub threads: u32,
    /// How many bytes a thread stores in each column.
    pub bytes: u32,
    /// Each thread's.
    pub addresses: [u32; WARP_SIZE],
    /// For each quarter of the columns, which word of a vector it carries.
    pub words: [u32; 4],
    /// The word in each of the unit's `count` columns, which may be skewed as `rtl/src/pipeline/columns.rs` shows.
    pub columns: [u32; WARP_SIZE],
    pub count: usize,
    pub is_skewed: bool,
}

/// The events of one request to memory.
fn together(events: impl Iterator<Item = Event>) -> impl Iterator<Item = Event> {
    events.flat_map(|event| [Event::SameRequest, event]).skip(1)
}

impl Pass {
    fn members(&self) -> impl Iterator<Item = usize> {
        (0..WARP_SIZE).filter(|thread| self.threads >> thread & 1 != 0)
    }

    /// A word of a thread's vector, if the pass carries it.
    fn word(&self, thread: usize, word: u32) -> Option<u32> {
        let skew = if self.is_skewed { [0, 2, 1, 3][word as usize] * self.count / 4 } else { 0 };
        let column = (thread % self.count) ^ skew;
        (self.words[column * 4 / self.count] == word).then_some(self.columns[column])
    }

    /// An event for each word of the vectors.
    pub fn stores(&self) -> impl Iterator<Item = Event> {
        together((0..4).filter(|word| self.words.contains(word)).map(|word| {
            let (mut address, mut data) = ([0; WARP_SIZE], [0; WARP_SIZE]);
            for thread in self.members() {
                address[thread] = self.addresses[thread] | (4 * word);
                data[thread] = self.word(thread, word).unwrap_or(0);
            }
            Event::Store { warp: self.warp, mask: self.threads, bytes: self.bytes, address, data }
        }))
    }

    /// An event for each thread.
    pub fn atomics(&self) -> impl Iterator<Item = Event> {
        together(self.members().map(|thread| Event::Atomic {
            warp: self.warp,
            lane: thread as u32,
            address: self.addresses[thread],
            operands: [0, 1, 2, 3].map(|word| self.word(thread, word).unwrap_or(0)),
        }))
    }
}
