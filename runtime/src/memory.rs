//! Device memory: the bytes behind the GPU's memory port.

use std::fs::File;
use std::io;
use std::ops::Range;

use bitvec::vec::BitVec;
use memmap2::MmapMut;

/// Device memory, by 32-bit address.
///
/// It holds the addresses from zero up to its [`size`](Self::size). Every other address reads as
/// zero and ignores writes, so that all engines agree on what a wild access finds.
pub struct Memory {
    store: Store,
    /// The addresses that a host program may use while a kernel runs.
    host_visible: Range<u32>,
}

enum Store {
    Private(Vec<u8>),
    /// The first `size` bytes of a file, of which none from `untouched` on has been in use.
    Shared {
        file: MmapMut,
        size: usize,
        untouched: usize,
        /// The set of the bytes that have been written, while that is wanted.
        noted: Option<BitVec>,
    },
}

impl Memory {
    /// `size` bytes of zeros.
    pub fn new(size: u32) -> Self {
        Self { store: Store::Private(vec![0; size as usize]), host_visible: 0..0 }
    }

    /// No bytes, with room to grow in a file of zeros that another process may map too.
    #[expect(unsafe_code, reason = "memory mapping")]
    pub(crate) fn shared(file: &File) -> io::Result<Self> {
        // SAFETY: the file keeps its length. The other process writes its own data there, which
        // races with a kernel only where it would on a GPU, and any bytes are valid.
        let file = unsafe { MmapMut::map_mut(file)? };
        Ok(Self {
            store: Store::Shared { file, size: 0, untouched: 0, noted: None },
            host_visible: 0..0,
        })
    }

    /// The addresses that a host program may use while a kernel runs.
    pub fn host_visible(&self) -> Range<u32> {
        self.host_visible.clone()
    }

    /// Says which those are.
    pub fn set_host_visible(&mut self, addresses: Range<u32>) {
        self.host_visible = addresses;
    }

    /// The size that it can grow to.
    pub(crate) fn room(&self) -> u64 {
        match &self.store {
            Store::Private(_) => u32::MAX.into(),
            Store::Shared { file, .. } => file.len() as u64,
        }
    }

    pub(crate) fn note_writes(&mut self, notes: bool) {
        if let Store::Shared { size, noted, .. } = &mut self.store {
            // The system lends these zeros without touching them, however many they are.
            *noted = notes.then(|| BitVec::from_vec(vec![0; size.div_ceil(usize::BITS as usize)]));
        }
    }

    /// The runs of noted bytes in a range, as offsets from its start.
    pub(crate) fn noted_writes(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let Store::Shared { noted: Some(noted), .. } = &self.store else { return Vec::new() };
        let (noted, mut runs, mut end) = (&noted[range], Vec::new(), 0);
        while let Some(gap) = noted[end..].first_one() {
            let start = end + gap;
            end = noted[start..].first_zero().map_or(noted.len(), |length| start + length);
            runs.push(start..end);
        }
        runs
    }

    /// The first address that it does not hold.
    pub fn size(&self) -> u32 {
        self.bytes().len() as u32
    }

    /// Drops the bytes from `size` on, or adds zeros up to there.
    pub fn resize(&mut self, size: u32) {
        let new = size as usize;
        match &mut self.store {
            Store::Private(bytes) => bytes.resize(new, 0),
            Store::Shared { file, size, untouched, .. } => {
                file[new.min(*size)..new.min(*untouched)].fill(0);
                (*size, *untouched) = (new, new.max(*untouched));
            }
        }
    }

    /// All of it, from address zero.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.store {
            Store::Private(bytes) => bytes,
            Store::Shared { file, size, .. } => &file[..*size],
        }
    }

    /// All of it, from address zero.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.store {
            Store::Private(bytes) => bytes,
            Store::Shared { file, size, .. } => &mut file[..*size],
        }
    }

    /// Fills `into` from `address` on.
    #[inline]
    pub fn read(&self, address: u32, into: &mut [u8]) {
        let held = self.bytes().get(address as usize..).unwrap_or_default();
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
        let held = self.bytes_mut().get_mut(address as usize..).unwrap_or_default();
        let count = bytes.len().min(held.len());
        held[..count].copy_from_slice(&bytes[..count]);
        if let Store::Shared { noted: Some(noted), .. } = &mut self.store
            && let Some(noted) = noted.get_mut(address as usize..address as usize + count)
        {
            noted.fill(true);
        }
    }

    /// Stores the members of `set` among up to 128 bytes. The others are not touched, since the
    /// host may be writing to them.
    #[inline]
    pub fn write_some(&mut self, address: u32, bytes: &[u8], mut set: u128) {
        while let Some(rest) = bytes.get(set.trailing_zeros() as usize..).filter(|_| set != 0) {
            let start = set.trailing_zeros();
            let length = (set >> start).trailing_ones();
            self.write(address.wrapping_add(start), &rest[..rest.len().min(length as usize)]);
            set &= u128::MAX.checked_shl(start + length).unwrap_or(0);
        }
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

impl Default for Memory {
    fn default() -> Self {
        Self::new(0)
    }
}

/// A clone is never shared.
impl Clone for Memory {
    fn clone(&self) -> Self {
        Self { store: Store::Private(self.bytes().to_vec()), host_visible: self.host_visible() }
    }
}

impl PartialEq for Memory {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Memory {}

impl std::fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Memory of {} bytes", self.size())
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

    #[test]
    fn exactly_the_bytes_that_are_written_are_noted_even_if_they_do_not_change() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(256).unwrap();
        let mut memory = Memory::shared(&file).unwrap();
        memory.resize(256);
        memory.write(3, &[9]);
        memory.note_writes(true);
        memory.write(5, &[0, 0]);
        memory.write_some(128, &[7; 128], 0b1101 | 1 << 127);
        assert_eq!(memory.noted_writes(1..256), [4..6, 127..128, 129..131, 254..255]);
        assert_eq!(memory.bytes()[128..133], [7, 0, 7, 7, 0]);
    }

    #[test]
    fn shared_memory_that_shrinks_and_grows_again_has_zeros() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(8).unwrap();
        let mut memory = Memory::shared(&file).unwrap();
        memory.resize(4);
        memory.write(0, &[1, 2, 3, 4, 5]);
        memory.resize(2);
        memory.resize(6);
        assert_eq!(memory.bytes(), [1, 2, 0, 0, 0, 0]);
    }
}
