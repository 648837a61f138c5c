//! Memory of the host's own, from `cudaHostRegister`. Kernels use [a mirror](super::mirrors) of it in device memory.

use std::collections::BTreeMap;

use heddle_isa::texture::ALIGNMENT;
use heddle_runtime::Pointer;

use super::{Called, Code, Runtime, require};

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

    /// The start and the size of the range that holds an address.
    pub fn range(&self, address: u64) -> Option<[u64; 2]> {
        self.start(address).map(|start| [start, self.0[&start].bytes])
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

impl Runtime<'_, '_> {
    pub(super) fn register_host(&mut self, start: u64, bytes: u64, flags: u32) -> Called {
        require(start != 0 && bytes > 0 && flags <= ALL_FLAGS)?;
        require(!self.is_on_device(start))?;
        if flags & !HARMLESS_FLAGS != 0 {
            return self.unsupported("`cudaHostRegisterIoMemory` or `cudaHostRegisterReadOnly`");
        }
        self.hire_courier()?;
        let registered = &mut self.context.registered;
        let overlaps = registered.0.range(start..start.saturating_add(bytes)).next().is_some();
        if overlaps || registered.start(start).is_some() {
            return Err(Code::ALREADY_REGISTERED);
        }
        registered.0.insert(start, Range { bytes, room: None });
        Ok(())
    }

    pub(super) fn unregister_host(&mut self, start: u64) -> Called {
        self.wait_for_everything()?;
        self.device()?;
        let range = self.context.registered.0.remove(&start).ok_or(Code::NOT_REGISTERED)?;
        let device = self.device()?;
        require(range.room.is_none_or(|room| device.free(room).is_ok()))
    }

    /// What kernels use for an address in registered memory.
    pub(super) fn mirror(&mut self, address: u64) -> Called<u64> {
        let start = self.context.registered.start(address).ok_or(Code::INVALID_VALUE)?;
        let Range { bytes, room } = self.context.registered.0[&start];
        let room = room.map_or_else(
            || self.reserve(bytes.saturating_add(skew(start).into()), ALIGNMENT),
            Ok,
        )?;
        self.context.registered.0.insert(start, Range { bytes, room: Some(room) });
        Ok(room.offset(skew(start)).bits() + (address - start))
    }
}
