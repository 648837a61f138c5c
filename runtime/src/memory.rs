//! Device memory: the bytes behind the GPU's memory port.

/// Device memory, by 32-bit address.
///
/// It holds the addresses from zero up to its [`size`](Self::size). Every other address reads as
/// zero and ignores writes, so that all engines agree on what a wild access finds.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Memory {
    bytes: Vec<u8>,
}

impl Memory {
    /// `size` bytes of zeros.
    pub fn new(size: u32) -> Self {
        Self { bytes: vec![0; size as usize] }
    }

    /// The first address that it does not hold.
    pub fn size(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Drops the bytes from `size` on, or adds zeros up to there.
    pub fn resize(&mut self, size: u32) {
        self.bytes.resize(size as usize, 0);
    }

    /// All of it, from address zero.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// All of it, from address zero.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Fills `into` from `address` on.
    #[inline]
    pub fn read(&self, address: u32, into: &mut [u8]) {
        let held = self.bytes.get(address as usize..).unwrap_or_default();
        match held.get(..into.len()) {
            Some(bytes) => into.copy_from_slice(bytes),
            None => {
                into[..held.len()].copy_from_slice(held);
                into[held.len()..].fill(0);
            }
        }
    }

    /// Stores `bytes` from `address` on.
    #[inline]
    pub fn write(&mut self, address: u32, bytes: &[u8]) {
        let held = self.bytes.get_mut(address as usize..).unwrap_or_default();
        let count = bytes.len().min(held.len());
        held[..count].copy_from_slice(&bytes[..count]);
    }

    /// The little-endian word at `address`.
    #[inline]
    pub fn read_u32(&self, address: u32) -> u32 {
        let mut bytes = [0; 4];
        self.read(address, &mut bytes);
        u32::from_le_bytes(bytes)
    }

    /// The little-endian double word at `address`.
    #[inline]
    pub fn read_u64(&self, address: u32) -> u64 {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes);
        u64::from_le_bytes(bytes)
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Memory of {} bytes", self.bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_past_the_end_read_as_zero_and_ignore_writes() {
        let mut memory = Memory::new(6);
        memory.write(4, &[1, 2, 3, 4]);
        memory.write(u32::MAX, &[5, 6]);
        assert_eq!(memory.bytes(), [0, 0, 0, 0, 1, 2]);
        assert_eq!(memory.read_u32(4), 0x0201);
        assert_eq!(memory.read_u64(u32::MAX), 0);
    }
}
