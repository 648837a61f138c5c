//! The values that each byte has held, and which of them a load may return.
//!
//! A load may return any value that its byte has held during the launch, but for three things. It
//! is not older than a store that precedes the load, or that memory performed before the load's
//! horizon. It is older than every store that follows the load. And one thread's loads of a byte
//! never go back in time.

use std::collections::HashMap;

use super::order::Origin;

/// How many values of each byte are always remembered. A racing load that may have read an older
/// one is believed.
const DEPTH: usize = 16;
/// How many bytes' racing loads a warp remembers.
const MAX_SIGHTINGS: usize = 1 << 16;
const PAGE_WORDS: usize = 64;

/// Some bytes of an aligned word.
#[derive(Clone, Copy)]
pub struct Bytes {
    pub address: u32,
    pub count: u32,
}

impl Bytes {
    fn shift(self) -> u32 {
        8 * (self.address % 4)
    }

    /// Their bits within the word.
    fn mask(self) -> u32 {
        !u32::MAX.unbounded_shl(8 * self.count) << self.shift()
    }
}

/// One store to a word.
struct Version {
    origin: Origin,
    /// Counts the word's stores from 1; its initial value is 0.
    number: u32,
    /// How many instructions had issued when memory performed it.
    performed: u64,
    /// An atomic may make one that is undefined.
    value: Option<u32>,
    mask: u32,
}

impl Version {
    /// Whether a load cannot return anything older.
    fn binds(&self, load: &Origin) -> bool {
        self.origin.precedes(load) || self.performed < load.horizon
    }
}

#[derive(Default)]
struct Word {
    /// Oldest first.
    versions: Vec<Version>,
    initial: Option<u32>,
    /// The bits whose oldest values are lost.
    forgotten: u32,
}

impl Word {
    fn forget_oldest(&mut self) {
        for byte in [0xff, 0xff00, 0xff_0000, 0xff00_0000] {
            let stores = self.versions.iter_mut().rev().filter(|version| version.mask & byte != 0);
            for version in stores.skip(DEPTH) {
                version.mask &= !byte;
                self.forgotten |= byte;
            }
        }
        self.versions.retain(|version| version.mask != 0);
    }

    /// The numbers and values that stores leave open to a load of one byte, newest first. A value
    /// of none is undefined or forgotten.
    fn candidates(&self, shift: u32, load: &Origin) -> Vec<(u32, Option<u8>)> {
        let stores = self.versions.iter().filter(|version| version.mask >> shift & 1 != 0);
        let initial = self.initial.filter(|_| self.forgotten >> shift & 1 == 0);
        let lost = self.forgotten >> shift & 1 != 0;
        let before_first =
            stores.clone().next().filter(|_| lost).map_or(0, |first| first.number - 1);
        let mut open = vec![(before_first, initial.map(|value| (value >> shift) as u8))];
        for version in stores.take_while(|version| !load.precedes(&version.origin)) {
            if version.binds(load) {
                open.clear();
            }
            open.push((version.number, version.value.map(|value| (value >> shift) as u8)));
        }
        open.reverse();
        open
    }
}

/// The latest racing load of one byte by one thread, and the versions that it may have read.
#[derive(Clone, Copy)]
struct Sighting {
    issue: u64,
    oldest: u32,
    newest: u32,
}

/// A warp's racing loads, by thread and generic address. Race-free code leaves it empty.
#[derive(Default)]
pub struct Sightings(HashMap<(u32, u32), Sighting>);

impl Sightings {
    /// Checks a loaded byte against `open`, and gives the newest value that would have been right.
    fn check(
        &mut self,
        (load, address): (&Origin, u32),
        mut open: Vec<(u32, Option<u8>)>,
        loaded: u8,
    ) -> Result<(), u8> {
        let racing = open.len() > 1;
        let last = self.0.get(&(load.thread, address)).copied();
        match last {
            Some(last) if last.issue < load.issue => open.retain(|each| each.0 >= last.oldest),
            // A load that was overtaken reads nothing newer than the later one did.
            Some(last) => open.retain(|each| each.0 <= last.newest || each.1.is_none()),
            None => {}
        }
        let mut matches = open.iter().filter(|each| each.1.is_none_or(|value| value == loaded));
        let Some(newest) = matches.next() else {
            return Err(open.first().and_then(|each| each.1).unwrap_or(!loaded));
        };
        let oldest = matches.next_back().unwrap_or(newest);
        if racing && last.is_none_or(|last| last.issue < load.issue) {
            if self.0.len() == MAX_SIGHTINGS {
                self.0.clear();
            }
            let oldest =
                if oldest.1.is_some() { oldest.0 } else { last.map_or(0, |last| last.oldest) };
            let sighting = Sighting { issue: load.issue, oldest, newest: newest.0 };
            self.0.insert((load.thread, address), sighting);
        }
        Ok(())
    }
}

/// The stores to one memory during a launch.
#[derive(Default)]
pub struct History {
    pages: Vec<Option<Box<[Word; PAGE_WORDS]>>>,
}

impl History {
    fn word(&self, address: u32) -> Option<&Word> {
        let index = address as usize / 4;
        let page = self.pages.get(index / PAGE_WORDS)?.as_ref()?;
        Some(&page[index % PAGE_WORDS]).filter(|word| !word.versions.is_empty())
    }

    /// Whether the word at `address` has been stored to.
    pub fn changed(&self, address: u32) -> bool {
        self.word(address).is_some()
    }

    /// The word at `address`, if stores have defined all of it.
    pub fn latest(&self, address: u32) -> Option<u32> {
        let versions = &self.word(address)?.versions;
        let byte = |mask: u32| Some(versions.iter().rfind(|it| it.mask & mask != 0)?.value? & mask);
        [0xff, 0xff00, 0xff_0000, 0xff00_0000].into_iter().map(byte).sum()
    }

    /// Records a store of the low bytes of `data`, with how many instructions have issued. `held` is
    /// the word before it, if that is defined.
    pub fn store(
        &mut self,
        bytes: Bytes,
        data: Option<u32>,
        (origin, performed): (Origin, u64),
        held: Option<u32>,
    ) {
        let index = bytes.address as usize / 4;
        if self.pages.len() <= index / PAGE_WORDS {
            self.pages.resize_with(index / PAGE_WORDS + 1, || None);
        }
        let page = self.pages[index / PAGE_WORDS]
            .get_or_insert_with(|| Box::new(std::array::from_fn(|_| Word::default())));
        let word = &mut page[index % PAGE_WORDS];
        let number = word.versions.last().map_or(1, |last| last.number.saturating_add(1));
        if word.versions.is_empty() {
            word.initial = held;
            word.versions.reserve_exact(1);
        } else if word.versions.len() >= 4 * DEPTH {
            word.forget_oldest();
        }
        let (value, mask) = (data.map(|data| data << bytes.shift()), bytes.mask());
        word.versions.push(Version { origin, number, performed, value, mask });
    }

    /// Checks the low bytes of `data` as the result of a load from `generic`. `held` is the word as
    /// it is now, if that is defined. The error is the nearest result that would have been right.
    pub fn load(
        &self,
        (bytes, generic): (Bytes, u32),
        data: u32,
        origin: &Origin,
        held: Option<u32>,
        sightings: &mut Sightings,
    ) -> Result<(), u32> {
        let only = |word: u32| match (word ^ data << bytes.shift()) & bytes.mask() {
            0 => Ok(()),
            _ => Err(word >> bytes.shift()),
        };
        let Some(word) = self.word(bytes.address) else { return held.map_or(Ok(()), only) };
        if let Some(last) = word.versions.last()
            && last.mask & bytes.mask() == bytes.mask()
            && last.origin.precedes(origin)
        {
            return last.value.map_or(Ok(()), only);
        }
        let mut right = data.to_le_bytes();
        for (byte, value) in (0..bytes.count).zip(&mut right) {
            let open = word.candidates(bytes.shift() + 8 * byte, origin);
            *value =
                sightings.check((origin, generic + byte), open, *value).err().unwrap_or(*value);
        }
        Some(u32::from_le_bytes(right)).filter(|&right| right != data).map_or(Ok(()), Err)
    }
}
