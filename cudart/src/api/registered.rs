//! Memory of the host's own, from `cudaHostRegister`.
//!
//! Kernels use a mirror of it in device memory, which is filled before each launch. Afterwards
//! exactly the bytes that the kernel wrote go back, so the host's other threads lose nothing.

use std::collections::BTreeMap;

use heddle_isa::texture::ALIGNMENT;
use heddle_runtime::Pointer;

use super::code::require;
use super::{Called, Code, Runtime};

/// The flags for portable and mapped memory, which all of it is.
const HARMLESS_FLAGS: u32 = 1 | 2;
const ALL_FLAGS: u32 = 15;

#[derive(Clone, Copy)]
struct Range {
    bytes: u64,
    /// The allocation, in which the mirror starts so as to be aligned like the original.
    room: Option<Pointer>,
}

/// By their first addresses.
#[derive(Default)]
pub struct Registered(BTreeMap<u64, Range>);

fn skew(start: u64) -> u32 {
    start as u32 % ALIGNMENT
}

impl Registered {
    /// The start of the range that holds an address.
    pub fn start(&self, address: u64) -> Option<u64> {
        let (&start, range) = self.0.range(..=address).next_back()?;
        (address - start < range.bytes).then_some(start)
    }

    /// The start, the mirror and the size of each range that has a mirror.
    pub fn mirrors(&self) -> impl Iterator<Item = (u64, Pointer, usize)> {
        self.0.iter().filter_map(|(&start, range)| {
            Some((start, range.room?.offset(skew(start)), range.bytes as usize))
        })
    }

    pub fn has_mirrors(&self) -> bool {
        self.mirrors().next().is_some()
    }

    /// The host's address for one in a mirror, and any other as it is.
    pub fn original(&self, address: u64) -> u64 {
        let original = self.mirrors().find_map(|(start, mirror, bytes)| {
            let offset = address.checked_sub(mirror.bits())?;
            (offset < bytes as u64).then(|| start + offset)
        });
        original.unwrap_or(address)
    }
}

impl Runtime<'_> {
    pub(super) fn register_host(&mut self, start: u64, bytes: u64, flags: u32) -> Called {
        require(start != 0 && bytes > 0 && flags <= ALL_FLAGS)?;
        require(self.device.pointer(start).is_none())?;
        if flags & !HARMLESS_FLAGS != 0 {
            return self.unsupported("`cudaHostRegisterIoMemory` or `cudaHostRegisterReadOnly`");
        }
        let registered = &mut self.context.registered;
        let overlaps = registered.0.range(start..start.saturating_add(bytes)).next().is_some();
        if overlaps || registered.start(start).is_some() {
            return Err(Code::ALREADY_REGISTERED);
        }
        registered.0.insert(start, Range { bytes, room: None });
        Ok(())
    }

    pub(super) fn unregister_host(&mut self, start: u64) -> Called {
        let range = self.context.registered.0.remove(&start).ok_or(Code::NOT_REGISTERED)?;
        require(range.room.is_none_or(|room| self.device.free(room).is_ok()))
    }

    /// What kernels use for an address in registered memory.
    pub(super) fn mirror(&mut self, address: u64) -> Called<u64> {
        let start = self.context.registered.start(address).ok_or(Code::INVALID_VALUE)?;
        let Range { bytes, room } = self.context.registered.0[&start];
        let room =
            room.map_or_else(|| self.reserve(bytes.saturating_add(skew(start).into())), Ok)?;
        self.context.registered.0.insert(start, Range { bytes, room: Some(room) });
        Ok(room.offset(skew(start)).bits() + (address - start))
    }

    pub(super) fn refresh_mirrors(&mut self) -> Called {
        for (start, mirror, bytes) in self.context.registered.mirrors() {
            require(self.device.write(mirror, &self.host.read(start, bytes)?.0).is_ok())?;
        }
        self.device.note_writes(self.context.registered.has_mirrors());
        Ok(())
    }

    pub(super) fn return_mirrors(&mut self) -> Called {
        for (start, mirror, bytes) in self.context.registered.mirrors() {
            let after = self.device.read(mirror, bytes).map_err(|_| Code::UNKNOWN)?;
            for run in self.device.noted_writes(mirror, bytes) {
                self.host.write(start + run.start as u64, &after[run])?;
            }
        }
        Ok(())
    }
}
