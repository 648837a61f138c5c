//! Which bytes of global memory are allocated, and which of those have been written.

use std::collections::BTreeMap;
use std::ops::Range;

use heddle_isa::abi;

use super::{Access, Deed, Mistake, Sanitizer};
use crate::Pointer;
use crate::error::counted;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Outside,
    Unwritten,
    Written,
    /// In the heap or the buffer of `printf`, whose own code keeps threads apart in ways that the sanitizer does not know.
    Library,
}

struct Allocation {
    end: u32,
    name: String,
    is_freed: bool,
}

#[derive(Default)]
pub(super) struct Shadow {
    bytes: Vec<Byte>,
    /// By their addresses. A freed one stays until another takes its place.
    allocations: BTreeMap<u32, Allocation>,
}

impl Shadow {
    /// Where an address is, in terms of the nearest allocation.
    pub fn describe(&self, address: u32) -> String {
        let below = self.allocations.range(..=address).next_back();
        let above = self.allocations.range(address..).next();
        let distance = |&(&start, it): &(&u32, &Allocation)| {
            address.saturating_sub(it.end).max(start.saturating_sub(address))
        };
        // A module without variables has empty allocations, which no one aims at.
        let near = below.into_iter().chain(above).filter(|(start, it)| it.end > **start);
        let Some((&start, Allocation { end, name, is_freed })) = near.min_by_key(distance) else {
            return format!("{address:#x}, in no allocation");
        };
        let byte = i64::from(address) - i64::from(start);
        let size = counted((end - start) as usize, "byte");
        let tense = if *is_freed { "has been freed, and had" } else { "has" };
        format!("byte {byte} of {name}, which {tense} {size}")
    }

    fn set(&mut self, range: Range<u32>, state: Byte) {
        self.bytes[range.start as usize..range.end as usize].fill(state);
    }
}

/// Padding and the like make a partly written word common, and harmless.
fn first_unwritten(bytes: &[Byte]) -> Option<usize> {
    let is_unwritten = |word: &[Byte]| word.iter().all(|&byte| byte == Byte::Unwritten);
    bytes.chunks(4).position(is_unwritten).map(|word| 4 * word)
}

impl Sanitizer {
    /// Says what messages call an allocation.
    #[doc(hidden)]
    pub fn name(&mut self, start: Pointer, name: String) {
        self.global.allocations.entry(start.address()).and_modify(|it| it.name = name);
    }

    /// Says that an allocation's zeros are not promised to the program.
    #[doc(hidden)]
    pub fn unwrite(&mut self, start: Pointer) {
        if let Some(allocation) = self.global.allocations.get(&start.address()) {
            self.global.set(start.address()..allocation.end, Byte::Unwritten);
        }
    }

    /// Where an address is, in words.
    #[doc(hidden)]
    pub fn describe(&self, pointer: Pointer) -> String {
        self.global.describe(pointer.address())
    }

    /// The first of these bytes that nothing has written, if there is one.
    #[doc(hidden)]
    pub fn find_unwritten(&self, start: Pointer, bytes: usize) -> Option<Pointer> {
        let bytes = self.global.bytes.get(start.address() as usize..)?.get(..bytes)?;
        Some(start.offset(first_unwritten(bytes)? as u32))
    }

    pub(crate) fn allocated(&mut self, range: Range<u32>) {
        let Shadow { bytes, allocations } = &mut self.global;
        bytes.resize(bytes.len().max(range.end as usize), Byte::Outside);
        allocations.extract_if(range.clone(), |_, _| true).for_each(drop);
        let name = format!("the allocation at {:#x}", range.start);
        allocations.insert(range.start, Allocation { end: range.end, name, is_freed: false });
        self.global.set(range, Byte::Written);
    }

    pub(crate) fn give_to_library(&mut self, start: Pointer) {
        if let Some(allocation) = self.global.allocations.get(&start.address()) {
            self.global.set(start.address()..allocation.end, Byte::Library);
        }
    }

    pub(crate) fn freed(&mut self, start: u32) {
        let Some(allocation) = self.global.allocations.get_mut(&start) else { return };
        allocation.is_freed = true;
        let range = start..allocation.end;
        self.global.set(range, Byte::Outside);
    }

    pub(crate) fn forget_allocations(&mut self) {
        self.global = Shadow::default();
    }

    pub(crate) fn exchange_allocations(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.global, &mut other.global);
    }

    pub(crate) fn written(&mut self, range: Range<usize>) {
        self.global.bytes[range]
            .iter_mut()
            .filter(|it| **it != Byte::Library)
            .for_each(|it| *it = Byte::Written);
    }

    pub(crate) fn copied(&mut self, to: usize, from: Range<usize>) {
        self.global.bytes.copy_within(from, to);
    }

    /// Checks an access to global or constant memory.
    #[doc(hidden)]
    pub fn global(&mut self, access: &Access) {
        // The parameters lie below the allocations, and the kernel's literals above.
        let end = self.running.as_ref().map_or(0, |running| running.global_end);
        if !(abi::DATA_SHARE..end).contains(&access.address) {
            return;
        }
        self.follow_barriers(access);
        if access.is_strong {
            self.signal(access);
        }
        let start = access.address as usize;
        let bytes = self.global.bytes.get_mut(start..start + access.bytes as usize);
        let Some(bytes) = bytes.filter(|bytes| !bytes.contains(&Byte::Outside)) else {
            return self.blame(Mistake::OutOfBounds, access, |this, _| {
                format!(
                    "{access} outside an allocation, at {}",
                    this.global.describe(access.address)
                )
            });
        };
        if bytes[0] == Byte::Library {
            return;
        }
        let unwritten = first_unwritten(bytes).filter(|_| !matches!(access.deed, Deed::Write(_)));
        if access.deed != Deed::Read {
            bytes.fill(Byte::Written);
        }
        self.find_race(access);
        if let Some(offset) = unwritten {
            self.blame(Mistake::Uninitialised, access, |this, _| {
                let place = this.global.describe(access.address + offset as u32);
                format!("{access} of uninitialised memory, at {place}")
            });
        }
    }
}
