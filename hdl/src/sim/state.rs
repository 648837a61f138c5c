//! The simulator's one block of memory, and where each thing lies in it.
//!
//! Registers are kept twice. An edge reads the current copy and loads the next, which is then
//! copied over the current one; so a register that is not loaded keeps its value in both.

use std::iter::repeat;
use std::ops::Range;

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::flatten::{Flat, Origin};
use super::hierarchy::{Hierarchy, InstanceId, TOP};
use crate::index_width;

/// Parts share none, since they may be on different threads.
pub(super) const CACHE_LINE: usize = 64;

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

#[derive(Default)]
pub(super) struct State {
    pub bytes: Vec<u8>,
    pub inputs: Vec<Slot>,
    /// The current copies, which start at offset zero.
    pub cells: Vec<Slot>,
    /// The size of all the current copies, and so the distance to the next ones.
    pub cell_bytes: usize,
    pub columns: Vec<ColumnPlace>,
    pub flags: Range<usize>,
    /// Each part, the top first, and the bytes of its current copies.
    pub parts: Vec<(InstanceId, Range<usize>)>,
    resets: Vec<(Slot, u64)>,
    unreset: Vec<(Slot, Origin)>,
    /// What each column holds at power-up.
    contents: Vec<Contents>,
}

enum Contents {
    /// A word for every address.
    Given(Vec<u64>),
    Unknown {
        origin: Origin,
        depth: usize,
    },
}

impl State {
    /// A place for everything, which [`State::power_up`] fills.
    pub fn new(flat: &Flat, hierarchy: &Hierarchy) -> Self {
        let mut state = State::default();
        state.place_cells(flat, hierarchy);
        state.inputs = flat.input_widths.iter().map(|&width| state.slot(width)).collect();
        let flags = state.allocate(flat.flags.len(), 8);
        state.flags = flags..flags + flat.flags.len();
        state.place_columns(flat, hierarchy);
        state
    }

    /// State as it is after power-up and reset. What reset leaves alone is random, given a seed.
    pub fn power_up(&mut self, seed: Option<u64>) {
        for index in 0..self.inputs.len() {
            self.write(self.inputs[index], 0);
        }
        for index in 0..self.unreset.len() {
            let (slot, origin) = self.unreset[index];
            let value = noise(seed, 0, origin).next().unwrap_or(0);
            self.write(Slot { offset: slot.offset + self.cell_bytes, ..slot }, value);
        }
        for index in 0..self.columns.len() {
            let ColumnPlace { first, stride } = self.columns[index];
            let words: Vec<u64> = match self.contents[index] {
                Contents::Given(ref words) => words.clone(),
                Contents::Unknown { origin, depth } => {
                    noise(seed, 1, origin).chain(repeat(0)).take(depth).collect()
                }
            };
            for (address, word) in words.into_iter().enumerate() {
                self.write(Slot { offset: first.offset + address * stride, ..first }, word);
            }
        }
        self.reset_cells();
    }

    fn place_cells(&mut self, flat: &Flat, hierarchy: &Hierarchy) {
        let instances = &hierarchy.instances;
        let mut order: Vec<usize> = (0..flat.cells.len()).collect();
        order.sort_by_key(|&index| flat.cells[index].origin);
        self.cells = vec![Slot::default(); flat.cells.len()];
        for part in (TOP..instances.len()).filter(|&id| instances[id].part == id) {
            let own =
                order.iter().copied().filter(|&it| instances[flat.cells[it].origin.0].part == part);
            let start = self.bytes.len();
            self.place_part(flat, &Vec::from_iter(own));
            let end = self.allocate(0, CACHE_LINE);
            self.parts.push((part, start..end));
        }
        self.cell_bytes = self.bytes.len();
        self.bytes.extend_from_within(..);
    }

    fn place_part(&mut self, flat: &Flat, cells: &[usize]) {
        for instance in cells.chunk_by(|&a, &b| flat.cells[a].origin.0 == flat.cells[b].origin.0) {
            // Starting each instance aligned gives twin lanes the same layout.
            self.allocate(0, 8);
            for &index in instance {
                let cell = &flat.cells[index];
                let slot = self.slot(cell.width);
                self.cells[index] = slot;
                match cell.reset {
                    Some(value) => self.resets.push((slot, value)),
                    None => self.unreset.push((slot, cell.origin)),
                }
            }
        }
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

    #[inline]
    pub fn read(&self, slot: Slot) -> u64 {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("a slot lies within the state")
        }
        let bytes = &self.bytes[slot.offset..];
        match slot.width {
            ..=8 => bytes[0].into(),
            9..=16 => u16::from_ne_bytes(first(bytes)).into(),
            17..=32 => u32::from_ne_bytes(first(bytes)).into(),
            _ => u64::from_ne_bytes(first(bytes)),
        }
    }

    /// Stores the low bits of `value`.
    pub fn write(&mut self, slot: Slot, value: u64) {
        let (bytes, value) = (&mut self.bytes[slot.offset..], value & mask(slot.width));
        match slot.width {
            ..=8 => bytes[0] = value as u8,
            9..=16 => bytes[..2].copy_from_slice(&(value as u16).to_ne_bytes()),
            17..=32 => bytes[..4].copy_from_slice(&(value as u32).to_ne_bytes()),
            _ => bytes[..8].copy_from_slice(&value.to_ne_bytes()),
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
