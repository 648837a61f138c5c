//! The caches, and how they talk to memory.
//!
//! A cache asks for a whole line under one of its own ids. The line comes back a sector at a time,
//! in order, but mixed with the sectors of other lines.

pub mod l1;
pub mod l2;
pub mod read_only;
mod replacement;
pub mod slice;

use crate::atomic::Atomic;
use crate::common::*;

/// A sector of a line that was asked for. It cannot be refused.
#[derive(Clone, Bundle)]
pub struct Fill {
    /// The id of the read that it answers.
    pub id: Bits,
    /// Which sector of the line it is.
    pub sector: Bits,
    /// It is the line's last sector.
    pub last: Bit,
    /// The sector's contents.
    pub data: Bits,
}

impl Fill {
    pub fn shape(config: &Config, ids: usize) -> Self {
        Self {
            id: index_of(ids),
            sector: index_of(config.line_sectors()),
            last: low(),
            data: Bits::zero(config.sector_bits()),
        }
    }
}

/// Reorders a sector of `bytes` bytes, or its strobes, as a cache's array holds it: the first byte of
/// every word, then the second byte of every word, and so on.
///
/// This only shortens wires. The multiplexers around an array choose among words, so each one needs
/// the same bit of every word, and in this order those bits lie in the same block RAM.
fn striped(sector: Bits, bytes: usize) -> Bits {
    transposed(sector, bytes, WORD_BYTES)
}

/// The sector that a row of an array holds.
fn unstriped(row: Bits, bytes: usize) -> Bits {
    transposed(row, bytes, bytes.div_ceil(WORD_BYTES))
}

#[hardware]
fn transposed(all: Bits, parts: usize, columns: usize) -> Bits {
    let parts = all.chunks(all.width() / parts);
    Bits::pack((0..columns).flat_map(|first| parts.iter().skip(first).step_by(columns).copied()))
}

/// The byte strobes for a mask of words.
fn bytes_of(words: Bits) -> Bits {
    Bits::pack(words.bits().into_iter().map(|word| word.repeat(WORD_BYTES)))
}

/// What to read from memory, or where to write.
#[derive(Clone, Bundle)]
pub struct Command {
    /// It writes part of a sector. If this is low, it reads a line.
    pub write: Bit,
    /// For a read, the id of its fills.
    pub id: Bits,
    /// The sector's number. A read fetches the whole line that contains it.
    pub sector: Bits,
}

/// What a store writes to a sector.
#[derive(Clone, Copy, Bundle)]
pub struct StoreData {
    /// The words to write.
    pub data: Bits,
    /// A bit for each byte that it writes.
    pub strobe: Bits,
}

/// A read, or a write of some bytes of a sector. Memory must perform these in order.
#[derive(Clone, Bundle)]
pub struct MemoryRequest {
    pub command: Command,
    /// A write's data.
    pub data: Bits,
    /// A bit for each byte that it writes.
    pub strobe: Bits,
    /// Makes a write an atomic operation on the words that it strobes. Its data is the operands. It is
    /// answered as a read is, though the answer needs only its own sector.
    pub atomic: Option<Valid<Atomic>>,
    /// The host may be using the address at the same time. Only an SM says so.
    pub volatile: Option<Bit>,
}

impl MemoryRequest {
    /// An ordinary read or write.
    pub fn plain(command: Command, StoreData { data, strobe }: StoreData) -> Self {
        Self { command, data, strobe, atomic: None, volatile: None }
    }
}
