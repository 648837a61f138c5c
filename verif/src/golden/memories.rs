//! A warp's loads, stores, atomics and texture reads.

use std::cell::RefCell;

use heddle_isa::{Slot, WARP_SIZE, abi, field};
use heddle_runtime::{Fault, Launch, Memory};

use crate::evaluate::{evaluate_atomic, evaluate_texture};
use crate::model::{Access, Decoded, Lanes, Place, Region, Warp, extend, lanes, vector};

/// Bytes by their addresses. Each access is aligned to its size.
pub trait DeviceMemory {
    /// Where to read code and constant operands.
    fn unchanging(&self) -> &Memory;

    fn read(&mut self, address: u32, into: &mut [u8]);

    fn write(&mut self, address: u32, bytes: &[u8]);

    /// Reads `N` words for each lane, into so many rows.
    fn gather<const N: usize>(&mut self, addresses: &Lanes, rows: &mut [Lanes]);

    /// Writes a word for each lane, in order.
    fn scatter(&mut self, addresses: &Lanes, values: &Lanes);
}

impl DeviceMemory for Memory {
    #[inline]
    fn unchanging(&self) -> &Memory {
        self
    }

    #[inline]
    fn read(&mut self, address: u32, into: &mut [u8]) {
        Memory::read(self, address, into);
    }

    #[inline]
    fn write(&mut self, address: u32, bytes: &[u8]) {
        Memory::write(self, address, bytes);
    }

    #[inline]
    fn gather<const N: usize>(&mut self, addresses: &Lanes, rows: &mut [Lanes]) {
        let (all, rows) = (self.bytes().as_chunks().0, &mut rows[..N]);
        for (lane, &address) in addresses.iter().enumerate() {
            match all.get(address as usize / 4..).and_then(<[_]>::first_chunk::<N>) {
                Some(words) => {
                    (0..N).for_each(|word| rows[word][lane] = u32::from_le_bytes(words[word]))
                }
                None => (0..N)
                    .for_each(|word| rows[word][lane] = self.read_u32(address + 4 * word as u32)),
            }
        }
    }

    #[inline]
    fn scatter(&mut self, addresses: &Lanes, values: &Lanes) {
        // Words that follow one another go in one write.
        let bytes = values.map(u32::to_le_bytes);
        let mut rest = &bytes[..];
        for run in addresses.chunk_by(|&a, &b| a.checked_add(4) == Some(b)) {
            Memory::write(
                self,
                run[0],
                rest.split_off(..run.len()).unwrap_or_default().as_flattened(),
            );
        }
    }
}

/// What one warp's addresses lead to.
pub struct Memories<'a, D> {
    pub launch: &'a Launch,
    pub device: &'a mut D,
    pub shared: &'a mut Memory,
    /// The device address of the warp's local memory.
    pub local: u32,
}

/// Gives the lanes outside `mask` the value of the last lane in it, so that they only repeat what that one does.
#[inline]
fn filled(values: &Lanes, mask: u32) -> Lanes {
    let last = values[mask.ilog2() as usize];
    if mask == u32::MAX {
        *values
    } else {
        std::array::from_fn(|lane| if mask >> lane & 1 != 0 { values[lane] } else { last })
    }
}

#[inline]
fn gather(memory: &mut impl DeviceMemory, addresses: &Lanes, rows: &mut [Lanes]) {
    match rows.len() {
        1 => memory.gather::<1>(addresses, rows),
        2 => memory.gather::<2>(addresses, rows),
        _ => memory.gather::<4>(addresses, rows),
    }
}

impl<'a, D: DeviceMemory> Memories<'a, D> {
    /// Those of the warp in a slot, counted through each SM in turn.
    pub fn of_slot(
        launch: &'a Launch,
        device: &'a mut D,
        shared: &'a mut Memory,
        slot: u32,
    ) -> Self {
        Self { launch, device, shared, local: launch.local_address_of(slot) }
    }

    #[inline]
    fn resolve(&self, warp: &Warp, base: u32, access: Access, lane: usize) -> Result<Place, Fault> {
        let address = access.address(base);
        access.resolve(address, self.launch).map_err(|kind| warp.fault(kind, lane, address))
    }

    /// The usual case, which is checked for the warp at once: whole words, all legal, and all in shared memory or all in
    /// device memory. Gives that region and the places in it, [`filled`].
    #[inline]
    fn resolve_all(&self, bases: &Lanes, access: Access, mask: u32) -> Option<(Region, Lanes)> {
        let mut addresses = filled(bases, mask);
        let (first, mut differences) = (access.address(addresses[0]), 0);
        for address in &mut addresses {
            *address = access.address(*address);
            differences |= *address ^ first;
        }
        let check = |address| access.resolve(address, self.launch).ok();
        // Bounds that are quick to find are mostly good enough.
        let (low, start, end) = match (check(first & !differences), check(first | differences)) {
            (Some(start), Some(end)) => (first & !differences, start, end),
            _ if !(differences as usize).is_multiple_of(access.size.bytes()) => return None,
            _ => {
                let (low, high) = addresses
                    .iter()
                    .fold((first, first), |(low, high), &it| (low.min(it), high.max(it)));
                (low, check(low)?, check(high)?)
            }
        };
        let is_one_bank = access.space.is_some() || (differences as usize) < abi::BANK_BYTES;
        let is_plain =
            access.size.bytes() >= 4 && start.region == end.region && start.region != Region::Local;
        addresses.iter_mut().for_each(|it| *it = it.wrapping_add(start.offset.wrapping_sub(low)));
        (is_plain && is_one_bank).then_some((start.region, addresses))
    }

    fn read(&mut self, place: Place, lane: usize, into: &mut [u8]) {
        match place.region {
            Region::Device => self.device.read(place.offset, into),
            Region::Shared => DeviceMemory::read(self.shared, place.offset, into),
            Region::Local => self.device.read(self.local + place.interleaved(lane), into),
        }
    }

    fn write(&mut self, place: Place, lane: usize, bytes: &[u8]) {
        match place.region {
            Region::Device => self.device.write(place.offset, bytes),
            Region::Shared => DeviceMemory::write(self.shared, place.offset, bytes),
            Region::Local => self.device.write(self.local + place.interleaved(lane), bytes),
        }
    }

    pub fn load(
        &mut self,
        warp: &mut Warp,
        decoded: &Decoded,
        access: Access,
        mask: u32,
    ) -> Result<(), Fault> {
        let mut loaded = [[0; WARP_SIZE]; 4];
        let (loaded, bases) = (&mut loaded[..access.size.registers()], warp.register(decoded.a));
        match self.resolve_all(bases, access, mask) {
            Some((Region::Shared, addresses)) => gather(self.shared, &addresses, loaded),
            Some((_, addresses)) => gather(self.device, &addresses, loaded),
            None => {
                for lane in lanes(mask) {
                    let place = self.resolve(warp, bases[lane], access, lane)?;
                    for (word, values) in loaded.iter_mut().enumerate() {
                        let mut bytes = [0; 4];
                        self.read(place.word(word), lane, &mut bytes[..access.word_bytes()]);
                        values[lane] = extend(access.size, u32::from_le_bytes(bytes));
                    }
                }
            }
        }
        if !self.device.unchanging().host_visible().is_empty() && decoded.word.get(field::VOLATILE)
        {
            self.agree(loaded, bases, access, mask);
        }
        for (word, values) in loaded.iter().enumerate() {
            warp.write(vector(decoded.d, word), mask, values);
        }
        Ok(())
    }

    /// A host may write between the reads of two lanes. Those that read one address must still get one value.
    fn agree(&self, loaded: &mut [Lanes], bases: &Lanes, access: Access, mask: u32) {
        for lane in lanes(mask) {
            let place = access.resolve(access.address(bases[lane]), self.launch);
            if place.is_ok_and(|place| place.region == Region::Device)
                && let Some(first) = lanes(mask).find(|&other| bases[other] == bases[lane])
            {
                loaded.iter_mut().for_each(|values| values[lane] = values[first]);
            }
        }
    }

    pub fn atomic(
        &mut self,
        warp: &mut Warp,
        decoded: &Decoded,
        access: Access,
        mask: u32,
    ) -> Result<(), Fault> {
        let mut found = [[0; WARP_SIZE]; 2];
        for lane in lanes(mask) {
            let place = self.resolve(warp, warp.register(decoded.a)[lane], access, lane)?;
            let (bytes, operands, mut old) =
                (access.size.bytes(), warp.operands(decoded, lane), [0; 8]);
            self.read(place, lane, &mut old[..bytes]);
            let old = u64::from_le_bytes(old);
            let new = evaluate_atomic(decoded.word, old, operands, place.region == Region::Device);
            self.write(place, lane, &new.to_le_bytes()[..bytes]);
            (found[0][lane], found[1][lane]) = (old as u32, (old >> 32) as u32);
        }
        for (word, values) in found[..access.size.registers()].iter().enumerate() {
            warp.write(vector(decoded.d, word), mask, values);
        }
        Ok(())
    }

    pub fn sample(&mut self, warp: &mut Warp, decoded: &Decoded, mask: u32) {
        let mut samples = [[0; 4]; WARP_SIZE];
        let device = RefCell::new(&mut *self.device);
        let read = |address: u32| {
            let mut bytes = [0; 4];
            device.borrow_mut().read(address & !3, &mut bytes);
            Some(u32::from_le_bytes(bytes))
        };
        for lane in lanes(mask) {
            let (operands, z) = (warp.operands(decoded, lane), warp.register(decoded.a)[lane]);
            samples[lane] =
                evaluate_texture(decoded.word, operands, z, read).expect("every word is known");
        }
        for word in 0..decoded.word.registers_in(Slot::D) {
            warp.write(vector(decoded.d, word), mask, &samples.map(|sample| sample[word]));
        }
    }

    /// The lanes store in order, so that the highest wins. Memory that a host can see is written only once, since
    /// the host may answer a store at once, and a second one would undo the answer.
    pub fn store(
        &mut self,
        warp: &Warp,
        decoded: &Decoded,
        access: Access,
        mask: u32,
    ) -> Result<(), Fault> {
        let (bases, words) = (warp.register(decoded.a), 0..access.size.registers());
        let host = self.device.unchanging().host_visible();
        let host_sees = |region, address| region == Region::Device && host.contains(&address);
        if let Some((region, addresses)) = self.resolve_all(bases, access, mask)
            && (host.is_empty() || !addresses.iter().any(|&address| host_sees(region, address)))
        {
            for word in words {
                let values = filled(warp.register(vector(decoded.c, word)), mask);
                let addresses = addresses.map(|it| it + 4 * word as u32);
                match region {
                    Region::Shared => self.shared.scatter(&addresses, &values),
                    _ => self.device.scatter(&addresses, &values),
                }
            }
            return Ok(());
        }
        for lane in lanes(mask) {
            let place = self.resolve(warp, bases[lane], access, lane)?;
            let loses_to = |later: usize| later > lane && bases[later] == bases[lane];
            if host_sees(place.region, place.offset) && lanes(mask).any(loses_to) {
                continue;
            }
            for word in words.clone() {
                let data = warp.register(vector(decoded.c, word))[lane].to_le_bytes();
                self.write(place.word(word), lane, &data[..access.word_bytes()]);
            }
        }
        Ok(())
    }
}
