//! Finds the lines that the host has changed while the L2 may have been holding them.
//!
//! The L2 keeps its lines from one launch to the next. The host can write to memory in many ways, and a host
//! program with managed memory does so unseen. So the driver keeps a copy of each line that has crossed the
//! memory port, and compares those with memory before a launch.

use std::collections::BTreeMap;

use heddle_isa::abi::LINE_BYTES;

use crate::Memory;

/// With more lines than this, comparing them could take longer than a launch.
const MOST_LINES: usize = 1 << 18;

struct Line {
    bytes: [u8; LINE_BYTES],
    /// The host changed it during a launch, between two reads.
    is_suspect: bool,
}

/// By their addresses: every line that the L2 may hold, or more than [`MOST_LINES`] of them.
#[derive(Default)]
pub struct Shadow(BTreeMap<u32, Line>);

impl Shadow {
    /// The line that holds `address`, and the offset there. Until now the L2 did not have it, if it is new.
    fn line(&mut self, address: u32, memory: &Memory) -> Option<(&mut Line, usize)> {
        let offset = address as usize % LINE_BYTES;
        let start = address - offset as u32;
        let is_full = self.0.len() > MOST_LINES;
        let line = (!is_full).then(|| self.0.entry(start))?.or_insert_with(|| {
            let mut bytes = [0; LINE_BYTES];
            memory.read(start, &mut bytes);
            Line { bytes, is_suspect: false }
        });
        Some((line, offset))
    }

    /// The GPU has read a beat.
    pub fn read(&mut self, address: u32, beat: &[u8], memory: &Memory) {
        if let Some((line, offset)) = self.line(address, memory) {
            line.is_suspect |= line.bytes[offset..][..beat.len()] != *beat;
        }
    }

    /// The GPU has written the members of `set` among the bytes of a beat.
    pub fn wrote(&mut self, address: u32, beat: &[u8], set: u128, memory: &Memory) {
        if let Some((line, offset)) = self.line(address, memory) {
            let bytes = line.bytes[offset..].iter_mut().zip(beat).enumerate();
            bytes.filter(|(n, _)| set >> n & 1 != 0).for_each(|(_, (kept, &new))| *kept = new);
        }
    }

    /// The lines that the L2 must forget. None means all: there is no `most`, they are over it, or they are
    /// not all known.
    pub fn take_changed(&mut self, memory: &Memory, most: Option<usize>) -> Option<Vec<u32>> {
        let is_changed = |&start: &u32, line: &mut Line| {
            let mut now = [0; LINE_BYTES];
            memory.read(start, &mut now);
            line.is_suspect || line.bytes != now
        };
        if let Some(most) = most.filter(|_| self.0.len() <= MOST_LINES) {
            let changed = Vec::from_iter(self.0.extract_if(.., is_changed).map(|(start, _)| start));
            if changed.len() <= most {
                return Some(changed);
            }
        }
        self.0.clear();
        None
    }
}
