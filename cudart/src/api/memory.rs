//! Allocations. Pinned and managed ones are device memory that the host may touch.

use std::collections::BTreeMap;

use heddle_isa::texture::ALIGNMENT;
use heddle_runtime::Pointer;
use heddle_runtime::sanitize::{Line, Mistake};

use super::hints::Advice;
use super::{Called, Code, Runtime, require};
use crate::host::{Struct, not_null};

/// The memory of an ordinary card of this compute capability.
const CARD_BYTES: u64 = 16 << 30;
const MAPPED: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// With the flags that it was made with.
    Pinned(u32),
    Device,
    Managed,
    Array,
    Variable {
        is_managed: bool,
    },
}

impl Kind {
    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::Variable { is_managed: true })
    }

    /// Whether the host may touch it.
    pub fn is_visible(self) -> bool {
        self.is_managed() || matches!(self, Self::Pinned(_))
    }
}

pub struct Allocation {
    pub start: Pointer,
    pub bytes: u64,
    pub kind: Kind,
    /// The driver's context that it belongs to.
    pub owner: u64,
    pub advice: Advice,
    made_at: Option<Line>,
}

#[derive(Default)]
pub struct Memory {
    /// By their first addresses.
    pub allocations: BTreeMap<u64, Allocation>,
    /// Whether an allocation has failed that a card would have made.
    pub has_run_short: bool,
}

impl Memory {
    /// The allocation or the variable that holds an address.
    pub fn around(&self, address: u64) -> Option<&Allocation> {
        let (start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.bytes).then_some(allocation)
    }

    /// The same, if it holds so many bytes from there on.
    pub fn holding(&self, address: u64, bytes: u64) -> Option<&Allocation> {
        self.around(address).filter(|it| bytes <= it.start.bits() + it.bytes - address)
    }

    pub fn kind(&self, address: u64) -> Option<Kind> {
        self.around(address).map(|allocation| allocation.kind)
    }

    /// The start and the size of each allocation that the host may touch.
    pub fn visible(&self) -> impl Iterator<Item = (Pointer, usize)> {
        let visible = self.allocations.values().filter(|it| it.kind.is_visible());
        visible.map(|it| (it.start, it.bytes as usize))
    }
}

/// What the pointer calls say of an address.
pub struct Whereabouts {
    /// A `cudaMemoryType`, or 0 for plain memory of the host's.
    pub kind: u32,
    /// The address for each side, or 0 if that cannot reach it.
    pub device: u64,
    pub host: u64,
    /// The start and the size of what holds it.
    pub range: [u64; 2],
}

fn pitch(width: u64) -> Called<u64> {
    width.checked_next_multiple_of(ALIGNMENT.into()).ok_or(Code::MEMORY_ALLOCATION)
}

impl Runtime<'_, '_> {
    /// Whether an address lies in device memory, allocated or not.
    pub(super) fn is_on_device(&self, address: u64) -> bool {
        address >> 32 == u64::from(self.lasting.high)
    }

    /// Memory that the program does not know of.
    pub(super) fn reserve(&mut self, bytes: u64, alignment: u32) -> Called<Pointer> {
        self.device()?.allocate_aligned(bytes as usize, alignment).map_err(|error| {
            self.voice.warn(error.to_string());
            self.context.memory.has_run_short |= bytes <= CARD_BYTES;
            Code::MEMORY_ALLOCATION
        })
    }

    /// Makes memory known to the program.
    pub(super) fn adopt(&mut self, start: Pointer, bytes: u64, kind: Kind) -> Called {
        if kind.is_visible() {
            self.host.expose(start.bits(), bytes as usize)?;
        }
        let made_at =
            if matches!(kind, Kind::Variable { .. }) { None } else { self.calling_line() };
        if let Some(sanitizer) = self.device()?.sanitizer_mut() {
            if let Some((file, line)) = &made_at {
                sanitizer.name(start, format!("the allocation at {file}:{line}"));
            }
            // The host's own stores cannot be seen, so what it can reach counts as written.
            if kind == Kind::Device {
                sanitizer.unwrite(start);
            }
        }
        let (owner, advice) = (self.current_context().unwrap_or(0), Advice::default());
        let allocation = Allocation { start, bytes, kind, owner, advice, made_at };
        self.context.memory.allocations.insert(start.bits(), allocation);
        Ok(())
    }

    /// Gives the address, which is null for no bytes. Any flat texture could lie there.
    pub(super) fn allocate(&mut self, bytes: u64, kind: Kind) -> Called<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        let start = self.reserve(bytes, ALIGNMENT)?;
        self.adopt(start, bytes, kind).map(|()| start.bits())
    }

    pub(super) fn malloc(&mut self, out: u64, bytes: u64, kind: Kind) -> Called {
        not_null(out)?;
        self.check_safe_in_captures()?;
        self.allocate(bytes, kind).and_then(|start| self.host.write_long(out, start))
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
        self.host.write_longs(out + 16, &[width, height])
    }

    /// Frees the allocation that starts here, now.
    pub(super) fn release(&mut self, address: u64) -> Called {
        self.device()?;
        self.context.pools.forget(address);
        let Some(allocation) = self.context.memory.allocations.remove(&address) else {
            return Ok(());
        };
        require(self.device()?.free(allocation.start).is_ok())
    }

    /// Frees an allocation of the right kind, once the GPU has done all its work.
    pub(super) fn free(&mut self, address: u64, is_right: fn(Kind) -> bool) -> Called {
        if address != 0 {
            self.check_safe_in_captures()?;
            self.wait_for_everything()?;
        }
        self.device()?;
        match self.context.memory.allocations.get(&address) {
            Some(allocation) if is_right(allocation.kind) => match self.give_up(address)? {
                true => self.release(address),
                false => Ok(()),
            },
            _ => require(address == 0).and_then(|()| self.synchronise()),
        }
    }

    pub(super) fn memory_information(&mut self, out_free: u64, out_total: u64) -> Called {
        let (free, total) = self.device()?.free_and_total_bytes();
        self.host.offer(out_free, &free.to_le_bytes())?;
        self.host.offer(out_total, &total.to_le_bytes())
    }

    pub(super) fn whereabouts(&mut self, address: u64) -> Called<Whereabouts> {
        let original = self.context.registered.original(address);
        if let Some(range) = self.context.registered.range(original) {
            return Ok(Whereabouts {
                kind: 1,
                device: self.mirror(original)?,
                host: original,
                range,
            });
        }
        let Some(&Allocation { start, bytes, kind, .. }) = self.context.memory.around(address)
        else {
            return Ok(Whereabouts { kind: 0, device: 0, host: address, range: [0; 2] });
        };
        let host = if kind.is_visible() { address } else { 0 };
        let kind = if kind.is_managed() { 3 } else { 2 - u32::from(kind.is_visible()) };
        Ok(Whereabouts { kind, device: address, host, range: [start.bits(), bytes] })
    }

    pub(super) fn pointer_attributes(&mut self, out: u64, address: u64) -> Called {
        let Whereabouts { kind, device, host, .. } = self.whereabouts(address)?;
        let attributes = Struct::zeros(if self.caller.version == 12 { 24 } else { 88 });
        let number: i32 = if kind == 0 { -2 } else { 0 };
        self.host.write(
            out,
            &attributes.with_ints(0, &[kind, number as u32]).with_longs(8, &[device, host]).0,
        )
    }

    pub(super) fn device_pointer(&mut self, out: u64, address: u64, flags: u32) -> Called {
        require(flags == 0)?;
        let is_pinned = matches!(self.context.memory.kind(address), Some(Kind::Pinned(_)));
        let address = if is_pinned { address } else { self.mirror(address)? };
        self.host.write_long(out, address)
    }

    pub(super) fn host_flags(&mut self, out: u64, address: u64) -> Called {
        match self.context.memory.kind(address) {
            Some(Kind::Pinned(flags)) => self.host.write_int(out, flags | MAPPED),
            _ if self.context.registered.start(address).is_some() => {
                self.host.write_int(out, MAPPED)
            }
            _ => Err(Code::INVALID_VALUE),
        }
    }

    /// After a fault nothing can be freed, so nothing counts as a leak.
    pub(super) fn report_leaks(&mut self) {
        let sanitizer = self.device.as_deref_mut().and_then(|device| device.sanitizer_mut());
        let Some(sanitizer) = sanitizer.filter(|_| self.context.fault.is_none()) else { return };
        for (&address, Allocation { bytes, made_at, kind, .. }) in &self.context.memory.allocations
        {
            if !matches!(kind, Kind::Variable { .. }) && !self.context.pools.is_given_up(address) {
                let message = format!("leak: a {bytes}-byte allocation is never freed");
                sanitizer.add(Mistake::Leak, made_at.clone(), message);
            }
        }
    }
}
