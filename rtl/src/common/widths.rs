//! Widths that follow from the configuration. Most are given as a *shape*: a zero of that width.

pub use heddle_isa::abi::LINE_BYTES;

use super::*;

/// Bits in a register, and in a generic address.
pub const WORD_BITS: usize = 32;
pub const WORD_BYTES: usize = 4;
pub const LINE_WORDS: usize = LINE_BYTES / WORD_BYTES;
/// Bits in an amount of shared memory, counted in lines.
pub const SHARED_LINE_BITS: usize = 10;
/// Bits in the number of a warp slot of the SM.
pub const SM_WARP_BITS: usize = 6;
/// Bits in the number of an SM.
pub const SM_BITS: usize = 6;

pub fn words(count: usize) -> Vec<Bits> {
    vec![Bits::zero(WORD_BITS); count]
}

/// A *sector* is the part of a line that moves in one cycle: a word for each bank.
pub trait Widths {
    /// A warp slot of a partition.
    fn warp(&self) -> WarpId;
    /// A set of a partition's warps.
    fn warp_set(&self) -> WarpSet;
    /// One of a warp's scoreboard entries.
    fn entry(&self) -> Bits;
    /// Registers in a partition for each thread position of a warp.
    fn register_rows(&self) -> usize;
    /// The row at which a warp's registers begin.
    fn register_base(&self) -> Bits;
    /// An instruction.
    fn word(&self) -> Word;
    /// A program counter.
    fn pc(&self) -> Bits;
    /// Bits in the number of a line of device memory.
    fn line_number_bits(&self) -> usize;
    /// The entries of a queue that needs `enough` to move an item in every cycle. A compact machine has one.
    fn queue_depth(&self, enough: usize) -> usize;
    fn sector_bits(&self) -> usize;
    fn sector_bytes(&self) -> usize;
    fn line_sectors(&self) -> usize;
    /// How many runs of `memory_lanes` threads make a warp.
    fn groups(&self) -> usize;
    fn has_atomics(&self) -> bool;
    fn has_textures(&self) -> bool;
    fn has_tensor_unit(&self) -> bool;
}

impl Widths for Config {
    fn warp(&self) -> WarpId {
        WarpId::of(index_of(self.warps_per_partition()))
    }

    fn warp_set(&self) -> WarpSet {
        WarpSet::empty(self.warps_per_partition())
    }

    fn entry(&self) -> Bits {
        index_of(self.scoreboard_entries)
    }

    fn register_rows(&self) -> usize {
        self.registers / self.partitions / WARP_SIZE
    }

    fn register_base(&self) -> Bits {
        index_of(self.register_rows())
    }

    fn word(&self) -> Word {
        let is_wide = self.instruction_bytes() * 8 > Word::BITS;
        Word {
            bits: Bits::zero(if is_wide { heddle_isa::field::WIDE_WORD_BITS } else { Word::BITS }),
        }
    }

    fn pc(&self) -> Bits {
        Bits::zero(self.pc_bits)
    }

    fn line_number_bits(&self) -> usize {
        self.address_bits - log2(LINE_BYTES)
    }

    fn queue_depth(&self, enough: usize) -> usize {
        if self.compact { 1 } else { enough }
    }

    fn sector_bits(&self) -> usize {
        self.banks * WORD_BITS
    }

    fn sector_bytes(&self) -> usize {
        self.banks * WORD_BYTES
    }

    fn line_sectors(&self) -> usize {
        LINE_WORDS / self.banks
    }

    fn groups(&self) -> usize {
        WARP_SIZE / self.memory_lanes()
    }

    fn has_atomics(&self) -> bool {
        self.atomics_in_flight > 0
    }

    fn has_textures(&self) -> bool {
        self.texture_cache_bytes > 0
    }

    fn has_tensor_unit(&self) -> bool {
        self.tensor_lanes > 0
    }
}
