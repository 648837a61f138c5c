//! Allocations. Pinned and managed ones are device memory that the host may touch.

use std::collections::BTreeMap;

use heddle_isa::texture::ALIGNMENT;
use heddle_runtime::Pointer;
use heddle_runtime::sanitize::{Line, Mistake};

use super::code::require;
use super::{Called, Code, Runtime};
use crate::host::{Struct, not_null};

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

/// Memory of the host's own, from `cudaHostRegister`.
struct Registered {
    bytes: u64,
    /// What kernels use in its place, and what that held as the launch began.
    mirror: Option<(Pointer, Vec<u8>)>,
}

/// Both by their first addresses.
#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    registered: BTreeMap<u64, Registered>,
}

impl Memory {
    /// The kind of allocation that holds an address, if the program made it.
    pub fn kind(&self, address: u64) -> Option<Kind> {
        let (start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.bytes).then_some(allocation.kind)
    }

    /// The start of the registered range that holds an address.
    pub fn registration(&self, address: u64) -> Option<u64> {
        let (&start, registered) = self.registered.range(..=address).next_back()?;
        (address - start < registered.bytes).then_some(start)
    }
}

fn pitch(width: u64) -> Called<u64> {
    width.checked_next_multiple_of(ALIGNMENT.into()).ok_or(Code::MEMORY_ALLOCATION)
}

impl Runtime<'_> {
    /// Memory that any texture could lie in.
    pub(super) fn reserve(&mut self, bytes: u64) -> Called<Pointer> {
        self.device.allocate_aligned(bytes as usize, ALIGNMENT).map_err(|error| {
            self.warn(error.to_string());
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

    pub(super) fn require_managed(&self, address: u64) -> Called {
        let is_variable = self.device.pointer(address).is_some();
        require(self.context.memory.kind(address).map_or(is_variable, |it| it == Kind::Managed))
    }

    pub(super) fn memory_information(&mut self, out_free: u64, out_total: u64) -> Called {
        let (free, total) = self.device.free_and_total_bytes();
        let mut wanted = [(out_free, free), (out_total, total)].into_iter().filter(|it| it.0 != 0);
        wanted.try_for_each(|(out, bytes)| self.host.write_long(out, bytes))
    }

    pub(super) fn pointer_attributes(&mut self, out: u64, address: u64) -> Called {
        let memory = &self.context.memory;
        let is_variable =
            self.device.pointer(address).is_some_and(|it| self.device.read(it, 1).is_ok());
        let (kind, device, host) = match memory.kind(address) {
            Some(kind @ (Kind::Pinned | Kind::Managed)) => (kind as u32, address, address),
            _ if is_variable => (Kind::Device as u32, address, 0),
            _ if memory.registration(address).is_some() => {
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

    pub(super) fn register_host(&mut self, start: u64, bytes: u64) -> Called {
        require(start != 0 && bytes > 0 && self.device.pointer(start).is_none())?;
        let memory = &mut self.context.memory;
        let overlaps = memory.registered.range(start..start.saturating_add(bytes)).next().is_some();
        if overlaps || memory.registration(start).is_some() {
            return Err(Code::ALREADY_REGISTERED);
        }
        memory.registered.insert(start, Registered { bytes, mirror: None });
        Ok(())
    }

    pub(super) fn unregister_host(&mut self, start: u64) -> Called {
        let registered =
            self.context.memory.registered.remove(&start).ok_or(Code::NOT_REGISTERED)?;
        require(registered.mirror.is_none_or(|(mirror, _)| self.device.free(mirror).is_ok()))
    }

    /// What kernels use for an address in registered memory.
    fn mirror(&mut self, address: u64) -> Called<u64> {
        let start = self.context.memory.registration(address).ok_or(Code::INVALID_VALUE)?;
        let Registered { bytes, mirror } = &self.context.memory.registered[&start];
        if let Some((mirror, _)) = mirror {
            return Ok(mirror.bits() + (address - start));
        }
        let bytes = *bytes;
        let mirror = Some((self.reserve(bytes)?, Vec::new()));
        self.context.memory.registered.insert(start, Registered { bytes, mirror });
        self.mirror(address)
    }

    /// The host's address for one in a mirror, and any other as it is.
    pub(super) fn original(&self, address: u64) -> u64 {
        let mut registered = self.context.memory.registered.iter();
        let original = registered.find_map(|(start, Registered { bytes, mirror })| {
            let offset = address.checked_sub(mirror.as_ref()?.0.bits())?;
            (offset < *bytes).then(|| start + offset)
        });
        original.unwrap_or(address)
    }

    pub(super) fn device_pointer(&mut self, out: u64, address: u64) -> Called {
        let address = if self.is_visible(address) { address } else { self.mirror(address)? };
        self.host.write_long(out, address)
    }

    pub(super) fn refresh_mirrors(&mut self) -> Called {
        for (&start, Registered { bytes, mirror }) in &mut self.context.memory.registered {
            let Some((mirror, before)) = mirror else { continue };
            *before = self.host.read(start, *bytes as usize)?.0;
            require(self.device.write(*mirror, before).is_ok())?;
        }
        Ok(())
    }

    /// Copies back the span of each mirror that a kernel changed.
    pub(super) fn return_mirrors(&mut self) -> Called {
        for (&start, Registered { mirror, .. }) in &self.context.memory.registered {
            let Some((mirror, before)) = mirror else { continue };
            let after = self.device.read(*mirror, before.len()).map_err(|_| Code::UNKNOWN)?;
            let mut changed = (0..after.len()).filter(|&index| before[index] != after[index]);
            if let Some(first) = changed.next() {
                let last = changed.next_back().unwrap_or(first);
                self.host.write(start + first as u64, &after[first..=last])?;
            }
        }
        Ok(())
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
