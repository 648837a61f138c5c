//! A warp's loads, stores, atomics and texture reads.

use heddle_isa::abi::LINE_BYTES;
use heddle_isa::{Slot, WARP_SIZE, field};
use heddle_runtime::{Fault, Launch, Memory};

use crate::evaluate::{evaluate_atomic, evaluate_texture};
use crate::model::{Access, Decoded, Place, Region, Warp, extend, lanes, vector};

/// What one warp's addresses lead to.
pub struct Memories<'a> {
    pub launch: &'a Launch,
    pub device: &'a mut Memory,
    pub shared: &'a mut Memory,
    /// The device address of the warp's local memory.
    pub local: u32,
}

impl<'a> Memories<'a> {
    /// Those of the warp in a slot, counted through each SM in turn.
    pub fn of_slot(
        launch: &'a Launch,
        device: &'a mut Memory,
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

    #[inline]
    fn locate(&mut self, place: Place, lane: usize) -> (&mut Memory, u32) {
        match place.region {
            Region::Device => (self.device, place.offset),
            Region::Shared => (self.shared, place.offset),
            Region::Local => (self.device, self.local + place.interleaved(lane)),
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
        let loaded = &mut loaded[..access.size.registers()];
        let bases = warp.register(decoded.a);
        for lane in lanes(mask) {
            let place = self.resolve(warp, bases[lane], access, lane)?;
            // A vector is located once, for speed. `Place::interleaved` sets the local stride.
            let (memory, address) = self.locate(place, lane);
            let stride = if place.region == Region::Local { LINE_BYTES as u32 } else { 4 };
            for (word, values) in (0..).zip(&mut *loaded) {
                values[lane] =
                    extend(access.size, memory.read_u32(address.wrapping_add(word * stride)));
            }
        }
        for (word, values) in loaded.iter().enumerate() {
            warp.write(vector(decoded.d, word), mask, values);
        }
        Ok(())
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
            let (memory, address) = self.locate(place, lane);
            let (bytes, operands) = (access.size.bytes(), warp.operands(decoded, lane));
            let old = memory.read_u64(address) & u64::MAX >> (64 - 8 * bytes);
            let new = evaluate_atomic(decoded.word, old, operands, place.region == Region::Device);
            memory.write(address, &new.to_le_bytes()[..bytes]);
            (found[0][lane], found[1][lane]) = (old as u32, (old >> 32) as u32);
        }
        for (word, values) in found[..access.size.registers()].iter().enumerate() {
            warp.write(vector(decoded.d, word), mask, values);
        }
        Ok(())
    }

    pub fn sample(&self, warp: &mut Warp, decoded: &Decoded, mask: u32) {
        let (kind, mut samples) = (decoded.word.get(field::COORDINATES), [[0; 4]; WARP_SIZE]);
        for lane in lanes(mask) {
            let read = |address: u32| Some(self.device.read_u32(address & !3));
            samples[lane] = evaluate_texture(kind, warp.operands(decoded, lane), read)
                .expect("every word is known");
        }
        for word in 0..decoded.word.registers_in(Slot::D) {
            warp.write(vector(decoded.d, word), mask, &samples.map(|sample| sample[word]));
        }
    }

    /// The lanes store in order, so that the highest wins.
    pub fn store(
        &mut self,
        warp: &Warp,
        decoded: &Decoded,
        access: Access,
        mask: u32,
    ) -> Result<(), Fault> {
        let bases = warp.register(decoded.a);
        for lane in lanes(mask) {
            let place = self.resolve(warp, bases[lane], access, lane)?;
            for word in 0..access.size.registers() {
                let data = warp.register(vector(decoded.c, word))[lane].to_le_bytes();
                let (memory, address) = self.locate(place.word(word), lane);
                memory.write(address, &data[..access.word_bytes()]);
            }
        }
        Ok(())
    }
}
