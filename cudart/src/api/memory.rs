//! Allocations. Pinned and managed ones are device memory that the host may touch.

use std::collections::BTreeMap;

use heddle_isa::texture::ALIGNMENT;
use heddle_runtime::Pointer;
use heddle_runtime::sanitize::{Line, Mistake};

use super::code::require;
use super::{Called, Code, Runtime};
use crate::host::{Struct, not_null};

/// The memory of an ordinary card of this compute capability.
const CARD_BYTES: u64 = 16 << 30;

/// The numbers are `cudaMemoryType`'s.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Pinned = 1,
    Device = 2,
    Managed = 3,
    Array,
}

struct Allocation {
    start: Pointer,
    bytes: u64,
    kind: Kind,
    made_at: Option<Line>,
}

#[derive(Default)]
pub struct Memory {
    /// By their first addresses.
    allocations: BTreeMap<u64, Allocation>,
    /// Whether an allocation has failed that a card would have made.
    pub has_run_short: bool,
}

impl Memory {
    /// The kind of allocation that holds an address, if the program made it.
    pub fn kind(&self, address: u64) -> Option<Kind> {
        let (start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.bytes).then_some(allocation.kind)
    }

    /// The start and the size of each allocation that the host may touch.
    pub fn visible(&self) -> impl Iterator<Item = (Pointer, usize)> {
        let visible =
            self.allocations.values().filter(|it| matches!(it.kind, Kind::Pinned | Kind::Managed));
        visible.map(|it| (it.start, it.bytes as usize))
    }
}

fn pitch(width: u64) -> Called<u64> {
    width.checked_next_multiple_of(ALIGNMENT.into()).ok_or(Code::MEMORY_ALLOCATION)
}

/// Checks a `cudaMemLocation`, which has its type in the lower half and its number in the upper.
fn location(place: u64) -> Called {
    match (place as u32, place >> 32) {
        (1, 0) | (2..=4, _) => Ok(()),
        (1, _) => Err(Code::INVALID_DEVICE),
        _ => Err(Code::INVALID_VALUE),
    }
}

/// The `cudaMemLocation` for what CUDA 12 gives as a device's number, or -1 for the host.
pub fn location_of(device: u64) -> u64 {
    if device as i32 == -1 { 2 } else { device << 32 | 1 }
}

impl Runtime<'_> {
    /// Memory that any texture could lie in.
    pub(super) fn reserve(&mut self, bytes: u64) -> Called<Pointer> {
        self.device.allocate_aligned(bytes as usize, ALIGNMENT).map_err(|error| {
            self.warn(error.to_string());
            self.context.memory.has_run_short |= bytes <= CARD_BYTES;
            Code::MEMORY_ALLOCATION
        })
    }

    pub(super) fn allocate(&mut self, bytes: u64, kind: Kind) -> Called<Pointer> {
        let (start, made_at) = (self.reserve(bytes)?, self.caller());
        if matches!(kind, Kind::Pinned | Kind::Managed) {
            self.host.expose(start.bits(), bytes as usize)?;
        }
        if let Some(sanitizer) = self.device.sanitizer_mut() {
            if let Some((file, line)) = &made_at {
                sanitizer.name(start, format!("the allocation at {file}:{line}"));
            }
            // The host's own stores cannot be seen, so what it can reach counts as written.
            if kind == Kind::Device {
                sanitizer.unwrite(start);
            }
        }
        let allocation = Allocation { start, bytes, kind, made_at };
        self.context.memory.allocations.insert(start.bits(), allocation);
        Ok(start)
    }

    pub(super) fn malloc(&mut self, out: u64, bytes: u64, kind: Kind) -> Called {
        not_null(out)?;
        let start = if bytes == 0 { 0 } else { self.allocate(bytes, kind)?.bits() };
        self.host.write_long(out, start)
    }

    pub(super) fn malloc_pitch(
        &mut self,
        out: u64,
        out_pitch: u64,
        width: u64,
        rows: u64,
    ) -> Called {
        self.host.write_long(out_pitch, pitch(width)?)?;
        self.malloc(out, pitch(width)?.saturating_mul(rows), Kind::Device)
    }

    pub(super) fn malloc_3d(&mut self, out: u64, width: u64, height: u64, depth: u64) -> Called {
        self.malloc_pitch(not_null(out)?, out + 8, width, height.saturating_mul(depth))?;
        self.host.write(out + 16, [width, height].map(u64::to_le_bytes).as_flattened())
    }

    pub(super) fn free(&mut self, address: u64, kinds: &[Kind]) -> Called {
        self.synchronise()?;
        match self.context.memory.allocations.get(&address) {
            Some(&Allocation { start, kind, .. }) if kinds.contains(&kind) => {
                self.context.memory.allocations.remove(&address);
                require(self.device.free(start).is_ok())
            }
            _ => require(address == 0),
        }
    }

    /// Whether the host may touch this address of device memory.
    pub(super) fn is_visible(&self, address: u64) -> bool {
        matches!(self.context.memory.kind(address), Some(Kind::Pinned | Kind::Managed))
    }

    fn kind(&self, address: u64) -> Option<Kind> {
        let variable = || self.is_managed_variable(address).then_some(Kind::Managed);
        self.context.memory.kind(address).or_else(variable)
    }

    fn require_managed(&self, address: u64, bytes: u64) -> Called {
        let start = self.device.pointer(address).ok_or(Code::INVALID_VALUE)?;
        require(self.kind(address) == Some(Kind::Managed) && bytes > 0)?;
        require(self.device.read(start, bytes as usize).is_ok())
    }

    /// Managed memory never moves, so this and the next two only check their arguments.
    pub(super) fn prefetch(&self, address: u64, bytes: u64, place: u64, flags: u32) -> Called {
        require(flags == 0)?;
        self.require_managed(address, bytes).and_then(|()| location(place))
    }

    pub(super) fn advise(&self, address: u64, bytes: u64, advice: u32, place: u64) -> Called {
        self.require_managed(address, bytes)?;
        match advice {
            // Those about reading, and the one that forgets a place, ignore the device's number.
            1 | 2 | 4 => location(u64::from(place as u32)),
            _ => require((3..=6).contains(&advice) && location(place).is_ok()),
        }
    }

    pub(super) fn attach(&self, stream: u64, address: u64, bytes: u64, flags: u32) -> Called {
        const ONE_STREAM: u32 = 4;
        self.stream(stream)?;
        require(matches!(flags, 1 | 2) || flags == ONE_STREAM && stream > 1)?;
        self.require_managed(address, bytes.max(1))
    }

    pub(super) fn memory_information(&mut self, out_free: u64, out_total: u64) -> Called {
        let (free, total) = self.device.free_and_total_bytes();
        let mut wanted = [(out_free, free), (out_total, total)].into_iter().filter(|it| it.0 != 0);
        wanted.try_for_each(|(out, bytes)| self.host.write_long(out, bytes))
    }

    pub(super) fn pointer_attributes(&mut self, out: u64, address: u64) -> Called {
        let is_variable =
            self.device.pointer(address).is_some_and(|it| self.device.read(it, 1).is_ok());
        let (kind, device, host) = match self.kind(address) {
            Some(kind @ (Kind::Pinned | Kind::Managed)) => (kind as u32, address, address),
            _ if is_variable => (Kind::Device as u32, address, 0),
            _ if self.context.registered.start(address).is_some() => {
                (Kind::Pinned as u32, self.mirror(address)?, address)
            }
            _ => (0, 0, address),
        };
        let mut attributes = Struct::zeros(if self.version == 12 { 24 } else { 88 });
        let number: i32 = if kind == 0 { -2 } else { 0 };
        attributes.set(0, &[kind.to_le_bytes(), number.to_le_bytes()].concat());
        attributes.set(8, [device, host].map(u64::to_le_bytes).as_flattened());
        self.host.write(out, &attributes.0)
    }

    pub(super) fn device_pointer(&mut self, out: u64, address: u64, flags: u32) -> Called {
        require(flags == 0)?;
        let is_pinned = self.context.memory.kind(address) == Some(Kind::Pinned);
        let address = if is_pinned { address } else { self.mirror(address)? };
        self.host.write_long(out, address)
    }

    /// After a fault nothing can be freed, so nothing counts as a leak.
    pub(super) fn report_leaks(&mut self) {
        let Some(sanitizer) = self.device.sanitizer_mut() else { return };
        let allocations = self.context.memory.allocations.values();
        for Allocation { bytes, made_at, .. } in
            allocations.filter(|_| self.context.sticky.is_none())
        {
            let message = format!("leak: a {bytes}-byte allocation is never freed");
            sanitizer.add(Mistake::Leak, made_at.clone(), message);
        }
    }
}
