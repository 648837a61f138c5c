//! An island's one block of memory, and where each thing lies in it.
//!
//! Registers are kept twice. An edge reads the current copy and loads the next, which is then
//! copied over the current one; so a register that is not loaded keeps its value in both.

use std::cmp::Reverse;
use std::iter::repeat;
use std::ops::Range;

use indexmap::IndexMap;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxBuildHasher;

use super::flatten::{Flat, Origin};
use super::hierarchy::{Hierarchy, InstanceId};
use super::readers::{Interest, Interests, Users};
use crate::index_width;

pub(super) const CACHE_LINE: usize = 64;
/// The bytes that the host copies and compares at once.
pub(super) const VECTOR: usize = 16;

/// The place of a value of up to 64 bits, whose unused high bits are always zero.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    pub offset: usize,
    pub width: usize,
}

/// The size of the slot for `width` bits.
pub(super) fn bytes_for(width: usize) -> usize {
    width.div_ceil(8).next_power_of_two()
}

pub(super) fn mask(width: usize) -> u64 {
    u64::MAX >> (64 - width)
}

/// A column's slot in the first word, and the distance from word to word.
#[derive(Clone, Copy, Default)]
pub(super) struct ColumnPlace {
    pub first: Slot,
    pub stride: usize,
}

/// The cells that one branch of a cluster loads. They lie together, in whole vectors.
pub(super) struct Batch {
    pub writer: Interest,
    pub bytes: Range<usize>,
    /// Runs of those bytes, in order, each with those who read it.
    pub runs: Vec<(Range<usize>, Interests)>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub bytes: Vec<u8>,
    pub inputs: Vec<Slot>,
    /// The current copies, which start at offset zero.
    pub cells: Vec<Slot>,
    /// The size of all the current copies, and so the distance to the next ones.
    pub cell_bytes: usize,
    pub columns: Vec<ColumnPlace>,
    pub flags: Range<usize>,
    resets: Vec<(Slot, u64)>,
    unreset: Vec<(Slot, Origin)>,
    /// What each column holds at power-up.
    contents: Vec<Contents>,
}

#[derive(Clone)]
enum Contents {
    /// A word for every address.
    Given(Vec<u64>),
    Unknown {
        origin: Origin,
        depth: usize,
    },
}

impl State {
    /// A place for everything, which [`State::power_up`] fills. The batches are in the order of their writers' `ranks`.
    pub fn new(
        flat: &Flat,
        hierarchy: &Hierarchy,
        users: &Users,
        ranks: &[usize],
    ) -> (Self, Vec<Batch>) {
        let mut state = State::default();
        let batches = state.place_cells(flat, users, ranks);
        state.inputs = flat.input_widths.iter().map(|&width| state.slot(width)).collect();
        let flags = state.allocate(flat.flags.len(), 8);
        state.flags = flags..flags + flat.flags.len();
        state.place_columns(flat, hierarchy);
        (state, batches)
    }

    /// State as it is after power-up and reset. What reset leaves alone is random, given a seed. The instances lie
    /// `further` on in the hierarchy than those for which the state was laid out.
    pub fn power_up(&mut self, seed: Option<u64>, further: InstanceId) {
        let noise = |kind, (instance, index, low): Origin| {
            noise(seed, kind, (instance + further, index, low))
        };
        for index in 0..self.inputs.len() {
            self.write(self.inputs[index], 0);
        }
        for index in 0..self.unreset.len() {
            let (slot, origin) = self.unreset[index];
            let value = noise(0, origin).next().unwrap_or(0);
            self.write(Slot { offset: slot.offset + self.cell_bytes, ..slot }, value);
        }
        for index in 0..self.columns.len() {
            let ColumnPlace { first, stride } = self.columns[index];
            let words: Vec<u64> = match self.contents[index] {
                Contents::Given(ref words) => words.clone(),
                Contents::Unknown { origin, depth } => {
                    noise(1, origin).chain(repeat(0)).take(depth).collect()
                }
            };
            for (address, word) in words.into_iter().enumerate() {
                self.write(Slot { offset: first.offset + address * stride, ..first }, word);
            }
        }
        self.reset_cells();
    }

    fn place_cells(&mut self, flat: &Flat, users: &Users, ranks: &[usize]) -> Vec<Batch> {
        let mut order = Vec::from_iter(0..flat.cells.len());
        let writer = |cell: usize| {
            users.cell_writers[cell].map(|(cluster, topic)| (ranks[cluster as usize], topic))
        };
        order.sort_by_key(|&cell| (writer(cell), flat.cells[cell].origin));
        self.cells = vec![Slot::default(); flat.cells.len()];
        let mut batches = Vec::new();
        for cells in order.chunk_by(|&a, &b| writer(a) == writer(b)) {
            let mut by_readers = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
            cells
                .iter()
                .for_each(|&cell| by_readers.entry(&users.cells[cell]).or_default().push(cell));
            let start = self.bytes.len();
            let runs = by_readers
                .into_iter()
                .map(|(readers, cells)| (self.place_run(flat, cells), readers.clone()));
            let (runs, bytes) = (runs.collect(), start..self.allocate(0, VECTOR));
            batches.extend(users.cell_writers[cells[0]].map(|writer| Batch {
                writer,
                bytes,
                runs,
            }));
        }
        self.cell_bytes = self.allocate(0, CACHE_LINE);
        self.bytes.extend_from_within(..);
        batches
    }

    fn place_run(&mut self, flat: &Flat, mut cells: Vec<usize>) -> Range<usize> {
        // Each instance's widest come first, which gives twin lanes the same layout.
        cells
            .sort_by_key(|&it| (flat.cells[it].origin.0, Reverse(bytes_for(flat.cells[it].width))));
        let start = self.bytes.len();
        for index in cells {
            let cell = &flat.cells[index];
            let slot = self.slot(cell.width);
            self.cells[index] = slot;
            match cell.reset {
                Some(value) => self.resets.push((slot, value)),
                None => self.unreset.push((slot, cell.origin)),
            }
        }
        start..self.bytes.len()
    }

    fn place_columns(&mut self, flat: &Flat, hierarchy: &Hierarchy) {
        for columns in
            flat.columns.chunk_by(|a, b| (a.origin.0, a.origin.1) == (b.origin.0, b.origin.1))
        {
            let (instance, index, _) = columns[0].origin;
            let memory = &hierarchy.definition(instance).memories[index as usize];
            let pitch = bytes_for(columns[0].width);
            let stride = pitch * columns.len();
            // Every address has a word, so no access needs a bounds check.
            let base = self.allocate(stride << index_width(memory.depth), CACHE_LINE);
            for (position, column) in columns.iter().enumerate() {
                let first = Slot { offset: base + position * pitch, width: column.width };
                self.columns.push(ColumnPlace { first, stride });
                let low = u32::try_from(column.origin.2).unwrap_or(u32::MAX);
                self.contents.push(match &memory.contents {
                    Some(words) => {
                        let words = words.iter().map(|word| word.unbounded_shr(low));
                        Contents::Given(words.chain(repeat(0)).take(memory.depth).collect())
                    }
                    None => Contents::Unknown { origin: column.origin, depth: memory.depth },
                });
            }
        }
    }

    /// The offset of `size` new bytes of zeros.
    pub fn allocate(&mut self, size: usize, alignment: usize) -> usize {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset + size, 0);
        offset
    }

    pub fn slot(&mut self, width: usize) -> Slot {
        Slot { offset: self.allocate(bytes_for(width), bytes_for(width)), width }
    }

    /// The slot must not be among the last eight bytes.
    #[inline]
    pub fn read(&self, slot: Slot) -> u64 {
        let bytes = self.bytes[slot.offset..].first_chunk().expect("the state ends in spare bytes");
        u64::from_le_bytes(*bytes) & mask(slot.width)
    }

    /// Stores the low bits of `value`.
    pub fn write(&mut self, slot: Slot, value: u64) {
        let (bytes, value) = (&mut self.bytes[slot.offset..], value & mask(slot.width));
        match slot.width {
            ..=8 => bytes[0] = value as u8,
            9..=16 => bytes[..2].copy_from_slice(&(value as u16).to_le_bytes()),
            17..=32 => bytes[..4].copy_from_slice(&(value as u32).to_le_bytes()),
            _ => bytes[..8].copy_from_slice(&value.to_le_bytes()),
        }
    }

    pub fn reset_cells(&mut self) {
        for index in 0..self.resets.len() {
            let (slot, value) = self.resets[index];
            self.write(Slot { offset: slot.offset + self.cell_bytes, ..slot }, value);
        }
        self.bytes.copy_within(self.cell_bytes..2 * self.cell_bytes, 0);
    }
}

/// Random words that depend only on the seed and on which state they are for; none without a seed.
fn noise(seed: Option<u64>, kind: u8, (instance, index, low): Origin) -> impl Iterator<Item = u64> {
    let mut generator = seed.map(|seed| {
        let key = [seed, instance as u64, u64::from(index) << 8 | u64::from(kind), low as u64];
        let mut bytes = [0; 32];
        bytes.copy_from_slice(key.map(u64::to_le_bytes).as_flattened());
        ChaCha8Rng::from_seed(bytes)
    });
    std::iter::from_fn(move || generator.as_mut().map(RngCore::next_u64))
}
