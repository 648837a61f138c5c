//! Device memory: the bytes behind the GPU's memory port.

use std::fs::File;
use std::hint::black_box;
use std::io;
use std::ops::Range;

use memmap2::MmapMut;

use crate::Writes;

/// Device memory, by 32-bit address.
///
/// It holds the addresses from zero up to its [`size`](Self::size). Every other address reads as
/// zero and ignores writes, so that all engines agree on what a wild access finds.
pub struct Memory {
    store: Store,
    size: usize,
    /// For each page, whether it may hold anything but zeros. A copy or a comparison costs nothing for the others.
    is_used: Vec<bool>,
    /// The addresses that a host program may use while a kernel runs.
    host_visible: Range<u32>,
}

const PAGE_BYTES: usize = 1 << 16;

/// The memory is the start of it.
enum Store {
    /// The rest is zeros. The system lends those without touching them, however many they are.
    Private(Vec<u8>),
    /// A file, of which no byte from `untouched` on has been in use.
    Shared {
        file: MmapMut,
        untouched: usize,
        /// The set of the bytes that have been written, while that is wanted.
        noted: Option<Writes>,
    },
}

impl Memory {
    /// `size` bytes of zeros.
    pub fn new(size: u32) -> Self {
        let (size, host_visible) = (size as usize, 0..0);
        Self {
            store: Store::Private(vec![0; size]),
            size,
            is_used: vec![false; size.div_ceil(PAGE_BYTES)],
            host_visible,
        }
    }

    /// No bytes, with room to grow in a file of zeros that another process may map too.
    #[expect(unsafe_code, reason = "memory mapping")]
    pub(crate) fn shared(file: &File) -> io::Result<Self> {
        // SAFETY: the file keeps its length. The other process writes its own data there, which
        // races with a kernel only where it would on a GPU, and any bytes are valid.
        let file = unsafe { MmapMut::map_mut(file)? };
        Ok(Self { store: Store::Shared { file, untouched: 0, noted: None }, ..Self::default() })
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

    pub(crate) fn note_writes(&mut self, notes: bool) -> Option<Writes> {
        let Store::Shared { noted, .. } = &mut self.store else { return None };
        *noted = notes.then(|| Writes::new(self.size));
        noted.clone()
    }

    /// The first address that it does not hold.
    pub fn size(&self) -> u32 {
        self.size as u32
    }

    /// Drops the bytes from `size` on, or adds zeros up to there.
    pub fn resize(&mut self, size: u32) {
        let (old, new) = (self.size, size as usize);
        let used = Vec::from_iter(self.used_pages(new.min(old)..old));
        match &mut self.store {
            Store::Private(bytes) if new > bytes.len() => {
                let room = new.max(2 * bytes.len()).min(u32::MAX as usize);
                self.store = Store::Private(self.copy_into(vec![0; room]));
            }
            Store::Private(bytes) => used.into_iter().for_each(|page| bytes[page].fill(0)),
            Store::Shared { file, untouched, .. } => {
                file[new.min(old)..new.min(*untouched)].fill(0);
                *untouched = new.max(*untouched);
            }
        }
        self.size = new;
        self.is_used.resize(new.div_ceil(PAGE_BYTES), false);
    }

    /// The parts of a range that lie in used pages.
    fn used_pages(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let pages =
            (start / PAGE_BYTES..end.div_ceil(PAGE_BYTES)).filter(|&page| self.is_used[page]);
        pages.map(move |page| (page * PAGE_BYTES).max(start)..((page + 1) * PAGE_BYTES).min(end))
    }

    fn copy_into(&self, mut zeros: Vec<u8>) -> Vec<u8> {
        self.used_pages(0..self.size)
            .for_each(|page| zeros[page.clone()].copy_from_slice(&self.bytes()[page]));
        zeros
    }

    /// Ranges of addresses, in order, outside which two memories are alike. Each starts at a multiple of a line.
    pub fn unlike_parts(&self, other: &Self) -> impl Iterator<Item = Range<u32>> {
        let size = self.size.max(other.size);
        let pages = (0..size.div_ceil(PAGE_BYTES)).filter(move |&page| {
            [self, other].iter().any(|it| it.is_used.get(page) == Some(&true))
        });
        let ranges = pages.map(move |page| page * PAGE_BYTES..size.min((page + 1) * PAGE_BYTES));
        ranges
            .filter(move |it| self.bytes().get(it.clone()) != other.bytes().get(it.clone()))
            .map(|it| it.start as u32..it.end as u32)
    }

    /// All of it, from address zero.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.store {
            Store::Private(bytes) => &bytes[..self.size],
            Store::Shared { file, .. } => &file[..self.size],
        }
    }

    /// All of it, from address zero.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.part_mut(0..self.size)
    }

    /// Some of it, which may then be changed, by the caller or by a host program.
    #[inline]
    pub(crate) fn part_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        for page in range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) {
            self.is_used[page] = true;
        }
        match &mut self.store {
            Store::Private(bytes) => &mut bytes[..self.size][range],
            Store::Shared { file, .. } => &mut file[..self.size][range],
        }
    }

    /// Copies some bytes to another address.
    pub(crate) fn copy_within(&mut self, from: Range<usize>, to: usize) {
        self.part_mut(to..to + from.len());
        match &mut self.store {
            Store::Private(bytes) => bytes.copy_within(from, to),
            Store::Shared { file, .. } => file.copy_within(from, to),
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
        let start = self.size.min(address as usize);
        let count = bytes.len().min(self.size - start);
        let host_sees = self.host_visible.contains(&address);
        match self.part_mut(start..start + count) {
            part if host_sees => copy_once(part, &bytes[..count]),
            whole if count == bytes.len() => whole.copy_from_slice(bytes),
            part => part.copy_from_slice(&bytes[..count]),
        }
        if let Store::Shared { noted: Some(noted), .. } = &self.store {
            noted.note(start..start + count);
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

/// Copies without storing any byte twice, as `memcpy` may. That would undo what a host has answered meanwhile.
fn copy_once(into: &mut [u8], from: &[u8]) {
    /// Copies as many pieces of `N` bytes as fit, and gives the rest.
    fn pieces<'a, const N: usize>(
        (into, from): (&'a mut [u8], &'a [u8]),
    ) -> (&'a mut [u8], &'a [u8]) {
        let ((places, rest_into), (pieces, rest)) = (into.as_chunks_mut::<N>(), from.as_chunks());
        // Without `black_box`, the compiler turns this loop into a `memcpy`.
        places.iter_mut().zip(pieces).for_each(|(place, piece)| *black_box(place) = *piece);
        (rest_into, rest)
    }
    pieces::<1>(pieces::<2>(pieces::<4>(pieces::<8>((into, from)))));
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(0)
    }
}

/// A clone is never shared.
impl Clone for Memory {
    fn clone(&self) -> Self {
        let store = Store::Private(self.copy_into(vec![0; self.size]));
        Self {
            store,
            size: self.size,
            is_used: self.is_used.clone(),
            host_visible: self.host_visible(),
        }
    }
}

impl PartialEq for Memory {
    fn eq(&self, other: &Self) -> bool {
        self.size == other.size && self.unlike_parts(other).next().is_none()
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
    fn only_used_pages_are_copied_and_compared_and_none_is_missed() {
        let (mut memory, page) = (Memory::new(10), PAGE_BYTES as u32);
        memory.write(8, &[1, 2]);
        memory.resize(1000 * page);
        memory.write(500 * page - 1, &[3, 4]);
        let mut copy = memory.clone();
        assert!(copy.bytes() == memory.bytes() && copy.used_pages(0..copy.size).count() == 3);
        copy.copy_within(8..10, 700 * PAGE_BYTES);
        assert!(memory.unlike_parts(&copy).eq(std::iter::once(700 * page..701 * page)));
        copy.resize(9);
        copy.resize(1000 * page);
        assert_eq!([8, 500 * page, 700 * page].map(|at| copy.read_u32(at)), [1, 0, 0]);
    }

    #[test]
    fn exactly_the_bytes_that_are_written_are_noted_in_order_even_if_they_do_not_change() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(256).unwrap();
        let mut memory = Memory::shared(&file).unwrap();
        memory.resize(256);
        memory.write(3, &[9]);
        let writes = memory.note_writes(true).unwrap();
        memory.write(5, &[0, 0]);
        memory.write_some(128, &[7; 128], 0b1101 | 1 << 127);
        memory.write(6, &[1]);
        let ranges = [1..131, 200..256];
        let runs = [(0, 5..6), (0, 128..129), (0, 130..131), (1, 255..256), (0, 6..7)];
        assert_eq!(writes.take(&ranges), runs);
        assert_eq!(writes.take(&ranges), []);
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
