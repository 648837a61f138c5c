//! The caches of an SM, and how they talk to memory.
//!
//! A cache asks for a whole line under one of its own ids. The line comes back a sector at a time,
//! in order, but mixed with the sectors of other lines.

pub mod l1;
pub mod read_only;

use crate::common::*;

/// A sector of a line that was asked for. It cannot be refused.
#[derive(Clone, Bundle)]
pub struct Fill {
    pub id: Bits,
    /// Which sector of the line.
    pub sector: Bits,
    pub last: Bit,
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

/// A sector as a cache's array holds it: the first byte of every word, then the second, and so on.
/// `byte` is 8 for the data and 1 for its strobes.
///
/// All the logic around an array picks among words, and so gathers the bits that have one place in
/// a word. A row of whole words would send each of its wires across all the others.
fn striped(sector: Bits, byte: usize) -> Bits {
    transposed(&sector.chunks(byte), WORD_BYTES)
}

/// The sector that a row of an array holds.
fn unstriped(row: Bits) -> Bits {
    transposed(&row.chunks(8), row.width() / WORD_BITS)
}

fn transposed(items: &[Bits], columns: usize) -> Bits {
    Bits::pack((0..columns).flat_map(|first| items[first..].iter().step_by(columns).copied()))
}

/// What to read from memory, or where to write.
#[derive(Clone, Bundle)]
pub struct Command {
    pub write: Bit,
    /// For a read, the id of its fills.
    pub id: Bits,
    /// A read takes the whole line around it.
    pub sector: Bits,
}

/// A read, or a write of some bytes of a sector. Memory must perform these in order.
#[derive(Clone, Bundle)]
pub struct MemoryRequest {
    pub command: Command,
    pub data: Bits,
    pub strobe: Bits,
}
