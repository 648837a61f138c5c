//! The host's copy of the board's memory, through which only what has changed crosses the line.
//!
//! On the way there, a comparison finds the changes. On the way back, the board's journal does.

use std::ops::Range;

use bitvec::prelude::*;
use heddle_isa::abi::{GLOBAL_START, LINE_BYTES};
use heddle_runtime::{EngineError, Memory};

use super::Link;
use crate::protocol::{Space, page_bytes, to_bytes, to_words};

const LINE_WORDS: usize = LINE_BYTES / 4;
const PAGES_A_WORD: usize = 32;

type Line = [u8; LINE_BYTES];

#[derive(Default)]
pub struct Mirror {
    /// What each line of the board's memory holds, where that is known.
    lines: Vec<Option<Line>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    Zeros,
    Data,
}

impl Mirror {
    /// Makes the board's memory the same as `memory`, and clears its journal.
    pub fn send(
        &mut self,
        link: &mut Link,
        memory: &Memory,
        size: usize,
    ) -> Result<(), EngineError> {
        let count = lines_below(memory.size());
        if count * LINE_BYTES > size {
            return Err(link.failure(format!("the launch does not fit the board's {size} bytes")));
        }
        self.lines.resize(count.max(self.lines.len()), None);
        let change = |(index, known): (usize, &mut Option<Line>)| {
            let mut line = [0; LINE_BYTES];
            memory.read(address_of(index), &mut line);
            match known.replace(line) {
                Some(old) if old == line => Change::None,
                _ if line == [0; LINE_BYTES] => Change::Zeros,
                _ => Change::Data,
            }
        };
        let changes: Vec<_> = self.lines[..count].iter_mut().enumerate().map(change).collect();
        for (change, lines) in runs(&changes) {
            let (at, words) = (lines.start * LINE_WORDS, lines.len() * LINE_WORDS);
            match change {
                Change::None => {}
                Change::Zeros => link.clear(Space::Memory, at, words)?,
                Change::Data => {
                    let bytes: Vec<u8> =
                        self.lines[lines].iter().flatten().flatten().copied().collect();
                    link.store(Space::Memory, at, &to_words(&bytes))?;
                }
            }
        }
        link.clear(Space::Journal, 0, journal_words(count, size))
    }

    /// Brings what the GPU has written below `global_end` into `memory`. Above it lies local memory,
    /// which no one reads once the launch has ended.
    pub fn fetch(
        &mut self,
        link: &mut Link,
        memory: &mut Memory,
        size: usize,
        global_end: u32,
    ) -> Result<(), EngineError> {
        let count = lines_below(memory.size());
        let journal = link.load(Space::Journal, 0, journal_words(count, size))?;
        let written = journal.view_bits::<Lsb0>();
        let mut wanted = bitvec![0; count];
        for index in (0..count).filter(|index| written[index * LINE_BYTES / page_bytes(size)]) {
            wanted.set(index, index < lines_below(global_end));
            self.lines[index].take_if(|_| !wanted[index]);
        }
        for lines in runs_of_ones(&wanted) {
            let (at, words) = (lines.start * LINE_WORDS, lines.len() * LINE_WORDS);
            let bytes = to_bytes(&link.load(Space::Memory, at, words)?);
            for (index, line) in lines.zip(bytes.as_chunks().0) {
                // A host program may have written to the bytes that the GPU left alone.
                let sent = self.lines[index].replace(*line);
                let is_new = |at: usize| sent.is_none_or(|sent| sent[at] != line[at]);
                let changed = (0..LINE_BYTES).rfold(0, |set, at| set << 1 | u128::from(is_new(at)));
                memory.write_some(address_of(index), line, changed);
            }
        }
        Ok(())
    }
}

fn address_of(line: usize) -> u32 {
    GLOBAL_START + (line * LINE_BYTES) as u32
}

fn lines_below(address: u32) -> usize {
    (address.saturating_sub(GLOBAL_START) as usize).div_ceil(LINE_BYTES)
}

fn journal_words(lines: usize, memory_bytes: usize) -> usize {
    (lines * LINE_BYTES).div_ceil(page_bytes(memory_bytes) * PAGES_A_WORD)
}

/// Each run of equal values, and where it lies.
fn runs<T: Copy + PartialEq>(values: &[T]) -> impl Iterator<Item = (T, Range<usize>)> {
    values.chunk_by(T::eq).scan(0, |start, run| {
        let range = *start..*start + run.len();
        *start = range.end;
        Some((run[0], range))
    })
}

/// Where each run of ones lies.
fn runs_of_ones(bits: &BitSlice) -> impl Iterator<Item = Range<usize>> {
    let starts = bits.iter_ones().filter(|&at| at == 0 || !bits[at - 1]);
    starts.map(|start| start..start + bits[start..].leading_ones())
}
