//! Device memory that a host program shares, with an address space for each of its processes.

use std::fs::File;
use std::{io, mem};

use super::allocate::Allocations;
use super::area::Areas;
use super::{Device, Pointer};
use crate::sanitize::Sanitizer;
use crate::{Memory, Writes};

/// The memory of a process whose turn it is not.
#[doc(hidden)]
#[derive(Default)]
pub struct AddressSpace {
    memory: Memory,
    allocations: Allocations,
    areas: Areas,
    sanitizer: Sanitizer,
}

#[doc(hidden)]
impl Device {
    /// Swaps all that is allocated for another space. The engine and the sanitizer's findings stay.
    pub fn exchange(&mut self, space: &mut AddressSpace) {
        mem::swap(&mut self.memory, &mut space.memory);
        mem::swap(&mut self.allocations, &mut space.allocations);
        mem::swap(&mut self.areas, &mut space.areas);
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.exchange_allocations(&mut space.sanitizer);
        }
    }

    /// Frees everything and moves device memory into a file of zeros, which a host program maps at
    /// `high << 32`.
    pub fn share_memory(&mut self, file: &File, high: u32) -> io::Result<()> {
        (self.memory, self.allocations.high) = (Memory::shared(file)?, high);
        self.free_all();
        Ok(())
    }

    /// Says which allocations, by their starts and sizes, the host may use while a kernel runs.
    pub fn set_host_visible(&mut self, allocations: impl IntoIterator<Item = (Pointer, usize)>) {
        let ranges = allocations
            .into_iter()
            .map(|(start, bytes)| start.address()..start.address() + bytes as u32);
        let ranges =
            ranges.inspect(|it| _ = self.memory.part_mut(it.start as usize..it.end as usize));
        let around_all = ranges.reduce(|all, it| all.start.min(it.start)..all.end.max(it.end));
        self.memory.set_host_visible(around_all.unwrap_or_default());
    }

    /// Says whether to note which bytes of shared memory kernels write from now on, and gives the notes.
    pub fn note_writes(&mut self, notes: bool) -> Option<Writes> {
        self.memory.note_writes(notes)
    }
}
