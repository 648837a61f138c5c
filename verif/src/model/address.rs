//! Where an address leads, or why it faults.

use heddle_isa::abi::{self, LOCAL_WINDOW, SHARED_WINDOW};
use heddle_isa::control::FaultKind;
use heddle_isa::field::{Size, Space};
use heddle_runtime::Launch;

use super::code::Access;

/// The memories that a thread can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Global and constant memory.
    Device,
    Shared,
    Local,
}

/// A byte of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub region: Region,
    pub offset: u32,
}

impl Place {
    #[inline]
    pub fn from_generic(address: u32) -> Self {
        match address {
            LOCAL_WINDOW.. => Self { region: Region::Local, offset: address - LOCAL_WINDOW },
            SHARED_WINDOW.. => Self { region: Region::Shared, offset: address - SHARED_WINDOW },
            _ => Self { region: Region::Device, offset: address },
        }
    }

    pub fn generic(self) -> u32 {
        match self.region {
            Region::Device => self.offset,
            Region::Shared => SHARED_WINDOW + self.offset,
            Region::Local => LOCAL_WINDOW + self.offset,
        }
    }

    /// Where a lane's local byte lies in its warp's local memory, which interleaves lanes by word.
    #[inline]
    pub fn interleaved(self, lane: usize) -> u32 {
        self.offset / 4 * abi::LINE_BYTES as u32 + 4 * lane as u32 + self.offset % 4
    }

    /// The place `words` words on.
    #[inline]
    pub fn word(self, words: usize) -> Self {
        Self { offset: self.offset.wrapping_add(4 * words as u32), ..self }
    }
}

impl Access {
    /// The address that a thread computes from its base register.
    #[inline]
    pub fn address(self, base: u32) -> u32 {
        base.wrapping_add_signed(self.offset)
    }

    /// Bytes to or from each register.
    #[inline]
    pub fn word_bytes(self) -> usize {
        self.size.bytes().min(4)
    }

    #[inline]
    pub fn resolve(self, address: u32, launch: &Launch) -> Result<Place, FaultKind> {
        if address as usize & (self.size.bytes() - 1) != 0 {
            return Err(FaultKind::MisalignedAddress);
        }
        let place = match self.space {
            Some(Space::Generic) => Place::from_generic(address),
            Some(Space::Global) => Place { region: Region::Device, offset: address },
            Some(Space::Shared) => Place { region: Region::Shared, offset: address },
            Some(Space::Local) => Place { region: Region::Local, offset: address },
            None => {
                let bank = launch.banks.get(address as usize / abi::BANK_BYTES);
                let base = bank.ok_or(FaultKind::IllegalAddress)?;
                let offset = base.wrapping_add(address % abi::BANK_BYTES as u32);
                return Ok(Place { region: Region::Device, offset });
            }
        };
        let legal = match place.region {
            Region::Device => abi::GLOBAL_START..launch.global_end,
            Region::Shared => 0..launch.shared_bytes,
            Region::Local if self.is_atomic => 0..0,
            Region::Local => 0..launch.local_bytes,
        };
        if legal.contains(&place.offset) { Ok(place) } else { Err(FaultKind::IllegalAddress) }
    }
}

/// What a load puts in a register, given its bytes at the bottom of `bits`.
#[inline]
pub fn extend(size: Size, bits: u32) -> u32 {
    match size {
        Size::U8 => bits as u8 as u32,
        Size::S8 => bits as i8 as u32,
        Size::U16 => bits as u16 as u32,
        Size::S16 => bits as i16 as u32,
        Size::B32 | Size::B64 | Size::B128 => bits,
    }
}
