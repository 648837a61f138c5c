//! Allocating and freeing device memory, and copying within what is allocated.

use std::ops::Range;

use heddle_isa::abi;

use super::ledger::{ALIGNMENT, Ledger};
use super::{Device, LINE};
use crate::InputError;

/// The upper half of every pointer, unless a host program shares the memory. It is not zero, so that
/// a kernel which drops it is wrong here as it is on silicon.
const POINTER_HIGH: u32 = 0x7f00;
/// The bytes around an allocation that the sanitizer keeps free, to catch an access there.
const MARGIN: u64 = 512;

/// An address in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pointer {
    high: u32,
    address: u32,
}

impl Pointer {
    /// Stands for a buffer that is yet to be allocated.
    pub(crate) const ANY: Self = Self { high: POINTER_HIGH, address: abi::GLOBAL_START };

    /// The 32 bits that the hardware uses.
    pub fn address(self) -> u32 {
        self.address
    }

    /// The pointer with these [bits](Self::bits), on a device that is yet to be told of their upper half.
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self { high: (bits >> 32) as u32, address: bits as u32 }
    }

    /// As [`Self::ANY`], with the upper half of this one.
    pub(crate) fn any_alike(self) -> Self {
        Self { high: self.high, ..Self::ANY }
    }

    pub(crate) fn high(self) -> u32 {
        self.high
    }

    /// The 64 bits that a kernel sees.
    pub fn bits(self) -> u64 {
        u64::from(self.high) << 32 | u64::from(self.address)
    }

    /// The address so many bytes further on.
    pub fn offset(self, bytes: u32) -> Self {
        Self { address: self.address.wrapping_add(bytes), ..self }
    }
}

pub(super) struct Allocations {
    pub high: u32,
    ledger: Ledger,
}

impl Default for Allocations {
    fn default() -> Self {
        Self { high: POINTER_HIGH, ledger: Ledger::default() }
    }
}

/// Refuses a request that would take device memory up to `end`, if that is past the `limit`.
pub(crate) fn check_room(end: u64, limit: u64, bytes: u64, what: &str) -> Result<(), InputError> {
    if end <= limit {
        return Ok(());
    }
    Err(InputError::new(format!(
        "out of device memory: there is no room for {bytes} bytes of {what} in the limit of {} MiB",
        limit >> 20
    )))
}

impl Device {
    /// The pointer with these [bits](Pointer::bits), if their upper half is this device's.
    pub fn pointer(&self, bits: u64) -> Option<Pointer> {
        Some(self.at(bits as u32)).filter(|pointer| pointer.bits() == bits)
    }

    fn at(&self, address: u32) -> Pointer {
        Pointer { high: self.allocations.high, address }
    }

    /// The bytes that are not allocated, and those that there are in all.
    pub fn free_and_total_bytes(&self) -> (u64, u64) {
        let reach = self.config().device_bytes() as u64;
        let total = self.engine.memory_bytes().map_or(reach, |size| size.min(reach));
        let taken = self.allocations.ledger.total() + u64::from(self.config().first_free_address());
        (total.saturating_sub(taken), total)
    }

    /// The start and the size of each allocation, in order.
    pub(super) fn allocated(&self) -> impl Iterator<Item = (Pointer, usize)> {
        self.allocations.ledger.iter().map(|(start, size)| (self.at(start), size as usize))
    }

    /// Frees everything, and gives later pointers the upper half of this one.
    pub(crate) fn start_afresh_like(&mut self, pointer: Pointer) {
        self.allocations.high = pointer.high;
        self.free_all();
    }

    /// Allocates zeros at this very place.
    pub(crate) fn allocate_at(
        &mut self,
        start: Pointer,
        bytes: usize,
    ) -> Result<Pointer, InputError> {
        let (address, used) = (start.address, self.memory.size());
        let end = u64::from(address) + bytes.max(1) as u64;
        if address < abi::DATA_SHARE {
            let least = self.at(abi::DATA_SHARE).bits();
            return Err(InputError::new(format!("no buffer can lie below {least:#x}")));
        }
        self.check_room(end, bytes as u64, &format!("data, {} KiB into memory,", address >> 10))?;
        if self.allocations.ledger.end_before(end as u32).is_some_and(|it| it > address.into()) {
            return Err(InputError::new(format!(
                "the {bytes} bytes at {:#x} overlap another buffer",
                start.bits()
            )));
        }
        self.memory.resize(used.max(end.next_multiple_of(LINE) as u32));
        Ok(self.take(address, bytes, used))
    }

    /// Allocates zeros in the data share, at a multiple of 16 bytes.
    pub fn allocate_in_data_share(&mut self, bytes: usize) -> Result<Pointer, InputError> {
        let size = self.config().data_share_bytes;
        let last = self.allocations.ledger.end_before(self.config().first_free_address());
        let start = last.map_or(abi::DATA_SHARE, |end| end.next_multiple_of(16) as u32);
        let needed = ((start - abi::DATA_SHARE) as usize).saturating_add(bytes.max(1));
        if needed > size {
            return Err(InputError::new(format!(
                "the data share has {size} bytes, and {needed} are needed; raise `data_share_bytes` in \
                 the configuration"
            )));
        }
        Ok(self.take(start, bytes, u32::MAX))
    }

    /// Allocates zeros, at a multiple of 256 bytes. Until something is freed, each allocation lies
    /// after every earlier one.
    pub fn allocate(&mut self, bytes: usize) -> Result<Pointer, InputError> {
        self.allocate_aligned(bytes, ALIGNMENT)
    }

    /// The same, at a multiple of `alignment`.
    #[doc(hidden)]
    pub fn allocate_aligned(
        &mut self,
        bytes: usize,
        alignment: u32,
    ) -> Result<Pointer, InputError> {
        let (size, alignment) = (bytes.max(1) as u64, u64::from(alignment));
        let used = self.memory.size();
        let margin = if self.sanitizer.is_some() { MARGIN } else { 0 };
        let start = u64::from(used).next_multiple_of(alignment);
        let end = start.saturating_add(size).saturating_add(margin);
        let room = self.check_room(end, bytes as u64, "data");
        // The sanitizer catches a use of freed memory only until that is allocated again.
        if (self.sanitizer.is_none() || room.is_err())
            && let Some(start) = self.allocations.ledger.find(size, alignment, margin)
        {
            return Ok(self.take(start as u32, bytes, used));
        }
        if room.is_err() && self.trim() {
            return self.allocate_aligned(bytes, alignment as u32);
        }
        room?;
        self.memory.resize(end.next_multiple_of(LINE) as u32);
        Ok(self.take(start as u32, bytes, used))
    }

    /// Records an allocation, and clears the part that lies below `used`.
    fn take(&mut self, start: u32, bytes: usize, used: u32) -> Pointer {
        let range = start..start + bytes as u32;
        self.memory.part_mut(start.min(used) as usize..range.end.min(used) as usize).fill(0);
        self.allocations.ledger.set(start, Some(bytes as u32));
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.allocated(range);
        }
        self.at(start)
    }

    pub(super) fn check_room(&self, end: u64, bytes: u64, what: &str) -> Result<(), InputError> {
        let (needed, limit) =
            (end - u64::from(abi::GLOBAL_START), self.config().device_bytes() as u64);
        match self.engine.memory_bytes() {
            _ if (self.memory.room() + 1..=limit).contains(&end) => Err(InputError::new(format!(
                "out of device memory: {bytes} bytes of {what} would take its file past the \
                     limit of {} KiB that `ulimit -f` sets",
                self.memory.room() >> 10
            ))),
            Some(size) if needed > size => Err(InputError::new(format!(
                "out of device memory: {bytes} bytes of {what} bring the total to {} KiB, and this \
                 machine has {} KiB; use less, or a machine with more",
                needed.div_ceil(1024),
                size >> 10
            ))),
            _ => check_room(end, limit, bytes, what),
        }
    }

    /// Frees the allocation that starts here: that of a [`Pointer`] or of a [`Buffer`](super::Buffer).
    pub fn free(&mut self, allocation: impl Into<Pointer>) -> Result<(), InputError> {
        let start = allocation.into().address;
        let Some(size) = self
            .allocations
            .ledger
            .around(start)
            .filter(|it| it.start == start)
            .and_then(|_| self.allocations.ledger.set(start, None))
        else {
            return Err(InputError::new(format!("no allocation starts at {start:#x}")));
        };
        // A host program may have written to it unseen.
        self.memory.part_mut(start as usize..(start + size) as usize);
        match &mut self.sanitizer {
            Some(sanitizer) => sanitizer.freed(start),
            None => _ = self.trim(),
        }
        Ok(())
    }

    /// Gives back what lies past the last allocation, and says whether there was any.
    fn trim(&mut self) -> bool {
        let last = self.allocations.ledger.end_before(u32::MAX).unwrap_or(0);
        let margin = if self.sanitizer.is_some() { MARGIN } else { 0 };
        let size =
            ((last + margin).next_multiple_of(LINE) as u32).max(self.config().first_free_address());
        let shrinks = size < self.memory.size();
        self.memory.resize(size.min(self.memory.size()));
        shrinks
    }

    /// Frees every allocation and every loaded module. The engine is kept.
    pub fn free_all(&mut self) {
        self.memory.resize(0);
        self.memory.resize(self.config().first_free_address());
        self.allocations.ledger = Ledger::new(self.config().first_free_address());
        self.areas.forget();
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.forget_allocations();
        }
    }

    /// Copies to the device, within one allocation.
    pub fn write(&mut self, to: Pointer, bytes: &[u8]) -> Result<(), InputError> {
        let range = self.range(to, bytes.len())?;
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.written(range.clone());
        }
        self.memory.part_mut(range).copy_from_slice(bytes);
        Ok(())
    }

    /// Bytes of the device, within one allocation.
    pub fn read(&self, from: Pointer, bytes: usize) -> Result<&[u8], InputError> {
        Ok(&self.memory.bytes()[self.range(from, bytes)?])
    }

    /// Copies from within one allocation to within another, or the same.
    pub fn copy(&mut self, to: Pointer, from: Pointer, bytes: usize) -> Result<(), InputError> {
        let (to, from) = (self.range(to, bytes)?.start, self.range(from, bytes)?);
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.copied(to, from.clone());
        }
        self.memory.copy_within(from, to);
        Ok(())
    }

    fn range(&self, pointer: Pointer, bytes: usize) -> Result<Range<usize>, InputError> {
        let address = pointer.address;
        let range = address as usize..(address as usize).saturating_add(bytes);
        match self.allocations.ledger.around(address) {
            Some(allocation) if range.end <= allocation.end as usize => Ok(range),
            _ => Err(InputError::new(format!(
                "the {bytes} bytes at {address:#x} are not within one allocation"
            ))),
        }
    }
}
