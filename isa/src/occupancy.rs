//! How many blocks an SM holds at once, and what stops it holding more.

use std::fmt;

use crate::{Config, WARP_SIZE, abi};

/// Something of which each resident block takes a share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    /// Warp slots.
    Warps,
    /// Block slots.
    Blocks,
    /// The register file.
    Registers,
    /// Shared memory.
    SharedMemory,
}

impl Resource {
    /// The [`Config`] key that sets how much of it there is.
    pub fn key(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Registers => "registers",
            Self::SharedMemory => "shared_bytes",
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Warps => "warp slots",
            Self::Blocks => "block slots",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
        })
    }
}

/// What is resident on a full SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Blocks; 0 if not even one fits.
    pub blocks: u32,
    /// Their warps.
    pub warps: u32,
    /// What runs out; of several, the first that [`Resource`] lists.
    pub limit: Resource,
}

impl Config {
    /// What an SM holds of blocks of `block_threads` threads with `registers` each, and
    /// `shared_bytes` a block.
    pub fn occupancy(&self, block_threads: u32, registers: u32, shared_bytes: u32) -> Occupancy {
        let share = |whole: usize, each: u64| (whole as u64).checked_div(each).unwrap_or(u64::MAX);
        let warps = u64::from(block_threads.div_ceil(WARP_SIZE as u32).max(1));
        let warp_registers =
            u64::from(registers).next_multiple_of(self.register_unit() as u64) * WARP_SIZE as u64;
        let warps_with_registers = share(self.registers / self.partitions, warp_registers)
            .saturating_mul(self.partitions as u64);
        let shared = u64::from(shared_bytes).next_multiple_of(abi::SHARED_UNIT as u64);

        let (blocks, limit) = [
            (self.blocks as u64, Resource::Blocks),
            (warps_with_registers / warps, Resource::Registers),
            (share(self.shared_bytes, shared), Resource::SharedMemory),
        ]
        .into_iter()
        .fold((share(self.warps, warps), Resource::Warps), |least, next| {
            if next.0 < least.0 { next } else { least }
        });
        Occupancy { blocks: blocks as u32, warps: (blocks * warps) as u32, limit }
    }

    /// The most registers a thread with which the register file holds `blocks` such blocks. Other
    /// resources are not considered.
    pub fn register_limit(&self, block_threads: u32, blocks: u32) -> u32 {
        let warps = u64::from(block_threads.div_ceil(WARP_SIZE as u32)) * u64::from(blocks);
        let threads = warps.div_ceil(self.partitions as u64).max(1) * WARP_SIZE as u64;
        let each = (self.registers / self.partitions) as u64 / threads;
        (each - each % self.register_unit() as u64).min(self.thread_registers().into()) as u32
    }
}
