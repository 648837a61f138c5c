//! What can be seen of a [`Machine`] while it stands still.

use heddle_isa::{Condition, Predicate, Register, abi};

use super::machine::{Block, Resident};
use super::{Call, Machine};
use crate::model::{Place, Region};

/// A warp of a block that has not exited.
#[derive(Clone, Copy)]
pub struct WarpView<'a> {
    /// Its slot, counted through each SM in turn.
    pub slot: u32,
    /// Its block's x, y and z.
    pub block: [u32; 3],
    /// Its place in its block.
    pub index: u32,
    machine: &'a Machine,
    resident: &'a Resident,
    home: &'a Block,
}

impl Machine {
    fn view(&self, slot: usize) -> Option<WarpView<'_>> {
        let resident = self.slots[slot].as_ref()?;
        let (block, index) = (resident.warp.block, resident.warp.index);
        let home = self.blocks.get(&block)?;
        Some(WarpView { slot: slot as u32, block, index, machine: self, resident, home })
    }

    /// The warps that have threads left.
    pub fn warps(&self) -> impl Iterator<Item = WarpView<'_>> {
        (0..self.slots.len()).filter_map(|slot| self.view(slot)).filter(|warp| warp.live() != 0)
    }

    /// The warp in a place of a block, while it has its slot.
    pub fn warp(&self, block: [u32; 3], index: u32) -> Option<WarpView<'_>> {
        let slot = (*self.blocks.get(&block)?.slots.get(index as usize)?)?;
        self.view(slot).filter(|warp| (warp.block, warp.index) == (block, index))
    }

    /// The last warp to have had a slot: its block, and its place there.
    pub fn occupant(&self, slot: u32) -> Option<([u32; 3], u32)> {
        self.slots.get(slot as usize)?.as_ref().map(|it| (it.warp.block, it.warp.index))
    }

    /// So many bytes of global or constant memory, if there are such.
    pub fn read(&self, address: u32, count: usize) -> Option<&[u8]> {
        let legal = self.memory.bytes().get(..self.launch.global_end as usize)?;
        legal.get(address as usize..)?.get(..count).filter(|_| address >= abi::GLOBAL_START)
    }
}

impl<'a> WarpView<'a> {
    /// The pc and the threads with which it runs next, even if it must wait for that.
    pub fn position(&self) -> (u32, u32) {
        self.resident.warp.threads.position()
    }

    /// The threads that have not exited.
    pub fn live(&self) -> u32 {
        self.resident.warp.threads.live()
    }

    /// One such thread's next instruction.
    pub fn pc_of(&self, lane: usize) -> u32 {
        self.resident.warp.threads.pc_of(lane)
    }

    /// The barrier at which it waits, and how many more warps that awaits.
    pub fn barrier(&self) -> Option<(usize, u32)> {
        self.home.barriers.awaited_by(self.index)
    }

    /// One thread's value of a register.
    pub fn register(&self, register: Register, lane: usize) -> u32 {
        self.resident.warp.register(register)[lane]
    }

    /// The threads in which a predicate holds.
    pub fn predicate(&self, predicate: Predicate) -> u32 {
        self.resident.warp.condition(Condition { predicate, negated: false })
    }

    /// A thread's calls that have not returned, the outermost first.
    pub fn calls(&self, lane: usize) -> &'a [Call] {
        &self.resident.calls[lane]
    }

    /// So many bytes from a generic address, as one thread would find them.
    pub fn read(&self, lane: usize, address: u32, count: usize) -> Option<Vec<u8>> {
        let (launch, place) = (&self.machine.launch, Place::from_generic(address));
        let offsets = place.offset as usize..(place.offset as usize).checked_add(count)?;
        match place.region {
            Region::Device => self.machine.read(address, count).map(<[u8]>::to_vec),
            Region::Shared => self.home.shared.bytes().get(offsets).map(<[u8]>::to_vec),
            Region::Local if offsets.end > launch.local_bytes as usize => None,
            Region::Local => {
                let start = launch.local_address_of(self.slot);
                let at =
                    |offset| start + Place { offset: offset as u32, ..place }.interleaved(lane);
                offsets
                    .map(|it| self.machine.memory.bytes().get(at(it) as usize).copied())
                    .collect()
            }
        }
    }
}
