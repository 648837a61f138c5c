//! Device memory as one block sees it when it runs [apart](super::apart): its own stores, over memory that does not change.

use heddle_isa::abi::LINE_BYTES;
use heddle_runtime::Memory;
use rustc_hash::FxHashMap;

use super::memories::DeviceMemory;
use crate::model::Lanes;

const LINE: u32 = LINE_BYTES as u32;

/// A set of a line's words.
type Words = u32;

/// A line that has been stored to.
struct Changed {
    bytes: [u8; LINE_BYTES],
    /// The sets of the bytes and of the words that have been written.
    written: (u128, Words),
}

/// What some blocks have done, by the number of the line.
#[derive(Default)]
pub(super) struct Footprint {
    read: FxHashMap<u32, Words>,
    changed: FxHashMap<u32, Changed>,
    /// The addresses of the constant operands, which any block may have read.
    pub constants: Vec<u32>,
}

impl Footprint {
    fn written(&self, line: u32) -> Words {
        self.changed.get(&line).map_or(0, |it| it.written.1)
    }

    /// Carries out the stores, unless one of them was to a constant.
    pub fn carry_out(&self, memory: &mut Memory) -> bool {
        if self
            .constants
            .iter()
            .any(|&address| self.written(address / LINE) & words(address, 4) != 0)
        {
            return false;
        }
        self.changed
            .iter()
            .for_each(|(line, it)| memory.write_some(line * LINE, &it.bytes, it.written.0));
        true
    }
}

/// Those of an aligned access.
#[inline]
fn words(address: u32, bytes: usize) -> Words {
    ((1 << bytes.div_ceil(4)) - 1) << (address % LINE / 4)
}

pub(super) struct Overlay<'a> {
    below: &'a Memory,
    own: Footprint,
}

impl<'a> Overlay<'a> {
    pub fn new(below: &'a Memory) -> Self {
        Self { below, own: Footprint::default() }
    }

    fn changed(&mut self, line: u32) -> &mut Changed {
        self.own.changed.entry(line).or_insert_with(|| {
            let mut bytes = [0; LINE_BYTES];
            self.below.read(line * LINE, &mut bytes);
            Changed { bytes, written: (0, 0) }
        })
    }

    /// Adds this block's doings to those of the others, and is ready for the next block. Says whether they had no word
    /// in common that either wrote. What lies past `global_end` is the block's own, or constant.
    pub fn hand_in(&mut self, all: &mut Footprint, global_end: u32) -> bool {
        let is_global = |line: u32| line * LINE < global_end;
        let mut shared = 0;
        for (line, own) in self.own.changed.iter().filter(|it| is_global(*it.0)) {
            shared |= own.written.1 & all.read.get(line).copied().unwrap_or(0);
        }
        for (line, read) in self.own.read.drain().filter(|it| is_global(it.0)) {
            shared |= read & all.written(line);
            *all.read.entry(line).or_default() |= read;
        }
        for (line, own) in self.own.changed.drain().filter(|it| is_global(it.0)) {
            let both = all.changed.entry(line).or_insert(Changed { written: (0, 0), ..own });
            shared |= own.written.1 & both.written.1;
            if both.written.0 != 0 {
                (0..LINE_BYTES)
                    .filter(|at| own.written.0 >> at & 1 != 0)
                    .for_each(|at| both.bytes[at] = own.bytes[at]);
            }
            both.written = (both.written.0 | own.written.0, both.written.1 | own.written.1);
        }
        shared == 0
    }
}

impl DeviceMemory for Overlay<'_> {
    fn unchanging(&self) -> &Memory {
        self.below
    }

    fn read(&mut self, address: u32, into: &mut [u8]) {
        *self.own.read.entry(address / LINE).or_default() |= words(address, into.len());
        match self.own.changed.get(&(address / LINE)) {
            Some(line) => {
                into.copy_from_slice(&line.bytes[(address % LINE) as usize..][..into.len()])
            }
            None => self.below.read(address, into),
        }
    }

    fn write(&mut self, address: u32, bytes: &[u8]) {
        let (line, at) = (self.changed(address / LINE), (address % LINE) as usize);
        line.bytes[at..][..bytes.len()].copy_from_slice(bytes);
        line.written = (
            line.written.0 | ((1 << bytes.len()) - 1) << at,
            line.written.1 | words(address, bytes.len()),
        );
    }

    fn gather<const N: usize>(&mut self, addresses: &Lanes, rows: &mut [Lanes]) {
        let mut lane = 0;
        for run in addresses.chunk_by(|a, b| a / LINE == b / LINE) {
            let (line, mut plain) = (run[0] / LINE, [0; LINE_BYTES]);
            *self.own.read.entry(line).or_default() |=
                run.iter().fold(0, |all, &it| all | words(it, 4 * N));
            let whole =
                self.below.bytes().get((line * LINE) as usize..).and_then(<[u8]>::first_chunk);
            let bytes =
                self.own.changed.get(&line).map(|it| &it.bytes).or(whole).unwrap_or_else(|| {
                    self.below.read(line * LINE, &mut plain);
                    &plain
                });
            for address in run {
                let words = &bytes.as_chunks().0[(address % LINE / 4) as usize..][..N];
                (0..N).for_each(|word| rows[word][lane] = u32::from_le_bytes(words[word]));
                lane += 1;
            }
        }
    }

    fn scatter(&mut self, addresses: &Lanes, values: &Lanes) {
        let mut values = values.iter();
        for run in addresses.chunk_by(|a, b| a / LINE == b / LINE) {
            let line = self.changed(run[0] / LINE);
            for (address, value) in run.iter().zip(&mut values) {
                line.bytes.as_chunks_mut().0[(address % LINE / 4) as usize] = value.to_le_bytes();
                line.written =
                    (line.written.0 | 0xf << (address % LINE), line.written.1 | words(*address, 4));
            }
        }
    }
}
