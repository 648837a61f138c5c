//! Checks the stores that memory performs, and applies them in that order.

use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::history::Bytes;
use super::order::Origin;
use super::outgoing::Deed;
use super::report::{Difference, Site, lane_list, mismatch};
use super::shadow::occupant;
use crate::model::{Lanes, Place, Region, lanes};

/// A store or an atomic that has issued. The arrays of four are for the words of `c`, but an atomic
/// is owed all at once, as its first.
pub struct Store {
    pub is_atomic: bool,
    pub site: Site,
    /// Lane 0's.
    pub origin: Origin,
    /// Bytes in each word.
    pub bytes: u32,
    /// The threads that store, without those that fault.
    pub executed: u32,
    pub known_addresses: u32,
    /// Generic.
    pub addresses: Lanes,
    /// The lanes still to come.
    pub owed: [u32; 4],
    pub known_data: [u32; 4],
    pub data: [Lanes; 4],
}

impl Store {
    pub fn owed_lanes(&self) -> u32 {
        self.owed.iter().fold(0, |all, word| all | word)
    }

    /// Whether the program may order some lane of it before some lane of an access, given lane 0's.
    pub fn may_precede(&self, access: &Origin) -> bool {
        let same_warp = (self.origin.block, self.origin.thread) == (access.block, access.thread);
        same_warp || self.origin.is_in_past_of(access)
    }

    fn address(&self, lane: usize, word: usize) -> u32 {
        self.addresses[lane] + 4 * word as u32
    }

    /// The word that a lane's store to `address` stands for: the one there, or else its next.
    fn word_for(&self, lane: usize, address: u32) -> Option<usize> {
        let mut owed = (0..4).filter(|&word| self.owed[word] >> lane & 1 != 0);
        owed.clone().find(|&word| self.address(lane, word) == address).or(owed.next())
    }

    /// How a lane's store differs from this one's `word`, if it does.
    fn difference(&self, lane: usize, word: usize, stored: Bytes, data: u32) -> Option<Difference> {
        let known = |mask: u32, own, traced| if mask >> lane & 1 != 0 { own } else { traced };
        let low = |value: u32, bytes: u32| value & !u32::MAX.unbounded_shl(bytes.saturating_mul(8));
        let aligned = stored.address - stored.address % self.bytes;
        let address = known(self.known_addresses, self.address(lane, word), aligned);
        let value = known(self.known_data[word], self.data[word][lane], data);
        let hardware = (stored.count, low(data, stored.count), stored.address);
        let model = (self.bytes, low(value, self.bytes), address);
        (hardware != model).then(|| {
            let [hardware, model] = [hardware, model]
                .map(|(bytes, value, address)| format!("{bytes} bytes {value:#x} at {address:#x}"));
            Difference { lane, hardware, model }
        })
    }

    /// A higher lane that has already stored where `lane` now does, and so should have won.
    fn overwritten(&self, lane: usize, word: usize) -> Option<usize> {
        let done = self.known_addresses & !self.owed[word] & u32::MAX << lane;
        let address = self.addresses[lane];
        let private = Place::from_generic(address).region == Region::Local;
        let known = self.known_addresses >> lane & 1 != 0;
        lanes(done).find(|&other| known && !private && self.addresses[other] == address)
    }
}

/// Requires that no store which precedes an access to some generic bytes has yet to reach them.
pub fn check_order(
    owed: &[Store],
    site: &Site,
    origin: &Origin,
    bytes: Bytes,
) -> Result<(), Mismatch> {
    let private = Place::from_generic(bytes.address).region == Region::Local;
    for store in owed.iter().filter(|store| store.origin.block == origin.block) {
        let own_lane = 1u32.unbounded_shl(origin.thread.wrapping_sub(store.origin.thread));
        let ordered = match store.origin.is_in_past_of(origin) {
            true if !private => u32::MAX,
            _ if store.origin.issue < origin.issue => own_lane,
            _ => continue,
        };
        for (word, &owed) in store.owed.iter().enumerate() {
            let overlaps = |&lane: &usize| {
                let address = store.address(lane, word);
                address < bytes.address + bytes.count && bytes.address < address + store.bytes
            };
            if let Some(lane) = lanes(owed & ordered & store.known_addresses).find(overlaps) {
                let (earlier, thread) = (&store.site, store.origin.of_lane(lane).thread);
                return Err(site.mismatch(format!(
                    "thread {} reaches {:#x} ahead of thread {thread}'s earlier `{}` at pc {}",
                    origin.thread, bytes.address, earlier.word, earlier.pc
                )));
            }
        }
    }
    Ok(())
}

impl Checker {
    pub(super) fn store(
        &mut self,
        slot: u32,
        mask: u32,
        count: u32,
        addresses: &Lanes,
        data: &Lanes,
    ) -> Result<(), Mismatch> {
        let shadow = occupant(&mut self.slots, slot, "stores")?;
        let mut differences = Vec::new();
        let (mut blamed, mut deeds) = (None, Vec::new());
        for lane in lanes(mask) {
            let (address, data) = (addresses[lane], data[lane]);
            let in_slot = self.stores.iter().enumerate().filter(|(_, each)| each.site.slot == slot);
            let mut next =
                in_slot.filter_map(|(index, each)| Some((index, each.word_for(lane, address)?)));
            let Some((index, word)) =
                next.next().filter(|&(index, _)| !self.stores[index].is_atomic)
            else {
                let (warp, lane) = (shadow.name(), lane_list(1 << lane));
                let what = format!("stores {data:#x} at {address:#x} in {lane}");
                return Err(mismatch(format!("{warp} {what}, but no instruction does")));
            };
            let (store, bytes) = (&self.stores[index], Bytes { address, count });
            if let Some(difference) = store.difference(lane, word, bytes, data) {
                differences.push(difference);
                blamed.get_or_insert(store.site);
                continue;
            }
            if let Some(winner) = store.overwritten(lane, word) {
                let what = format!("lane {lane} overwrites lane {winner} at {address:#x}");
                return Err(store.site.mismatch(what + ", but the highest lane wins"));
            }
            let origin = store.origin.of_lane(lane);
            check_order(&self.stores[..index], &store.site, &origin, bytes)?;
            let own_warp = shadow.block == origin.block && shadow.warp.index == store.site.index;
            self.stores[index].owed[word] &= !(1 << lane);

            // Nothing can read the shared or local memory of a block or warp that has gone.
            let place = Place::from_generic(address);
            match (place.region, self.blocks.known.get_mut(&origin.block)) {
                (Region::Device, _) => deeds.push(Deed::Store { bytes, data, origin }),
                (Region::Shared, Some(block)) => {
                    block.shared.store(
                        Bytes { address: place.offset, count },
                        Some(data),
                        (origin, self.warp_instructions),
                        None,
                    );
                }
                (Region::Local, _) if own_warp => {
                    let bytes = Bytes { address: place.interleaved(lane), count };
                    shadow.local.store(bytes, Some(data), (origin, self.warp_instructions), None);
                }
                _ => {}
            }
        }
        self.stores.retain(|store| store.owed_lanes() != 0);
        let continues = std::mem::take(&mut self.continues_request);
        if lanes(mask).any(|lane| Place::from_generic(addresses[lane]).region != Region::Shared) {
            self.send(slot, deeds, continues);
        }
        blamed.map_or(Ok(()), |site| site.lanes("the store differs", &differences))
    }
}
