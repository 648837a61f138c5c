//! Holds what a load returns against the history of the memory that it reads.

use heddle_isa::field;
use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::history::Bytes;
use super::shadow::{Source, occupant};
use super::stores::check_order;
use crate::model::{Lanes, Region, extend, lanes};

impl Checker {
    /// For a warp's write at `index`: `data` where the load may return it, and else what it should.
    pub(super) fn allowed_by_memory(
        &mut self,
        slot: u32,
        index: usize,
        mask: u32,
        data: &Lanes,
    ) -> Result<Lanes, Mismatch> {
        let shadow = occupant(&mut self.slots, slot, "loads")?;
        let (shared, write) = (&self.blocks.of(shadow).shared, &shadow.writes[index]);
        let mut expected = *data;
        let Source::Loaded(access, word, ref first) = write.source else { return Ok(expected) };
        let outgoing = &self.outgoing[slot as usize / self.sm_slots];
        let (device, count) = (&self.device, access.word_bytes() as u32);
        let (visible, mut has_met_the_host) =
            (device.memory.host_visible(), device.has_met_the_host);
        let is_volatile = write.site.word.get(field::VOLATILE);
        let follows_stores = self.stores.iter().any(|store| store.may_precede(first));
        // `Origin::of_lane` would clone it for every lane.
        let mut origin = first.clone();
        for lane in lanes(mask & write.known) {
            origin.thread = first.thread + lane as u32;
            let (got, origin) = (data[lane], &origin);
            let place = access.resolve(write.lanes[lane], &self.launch);
            let place = place.expect("a known lane's address is legal").word(word);
            let (history, address, held) = match place.region {
                _ if access.space.is_none() => {
                    let word = device.constant(place.offset);
                    let loaded = word.map_or(got, |word| word >> (place.offset % 4 * 8));
                    expected[lane] = extend(access.size, loaded);
                    continue;
                }
                Region::Local if device.local_area_overwritten => continue,
                Region::Device => (&device.history, place.offset, device.held(place.offset)),
                Region::Shared => (shared, place.offset, None),
                Region::Local => (&shadow.local, place.interleaved(lane), None),
            };
            let generic = place.generic();
            if follows_stores {
                check_order(&self.stores, &write.site, origin, Bytes { address: generic, count })?;
            }
            let mut check = |byte, count, got| {
                let at = (Bytes { address: address + byte, count }, generic + byte);
                history.load(at, got, origin, held, &mut shadow.sightings)
            };
            let checked = match place.region == Region::Device && outgoing.touches(address) {
                true => outgoing.load(Bytes { address, count }, got, origin, check),
                false => check(0, count, got),
            };
            let is_visible = place.region == Region::Device && visible.contains(&address);
            has_met_the_host |= is_visible && is_volatile && checked.is_err();
            let allowed = checked.err().filter(|_| !(is_visible && has_met_the_host));
            expected[lane] = extend(access.size, allowed.unwrap_or(got));
        }
        self.device.has_met_the_host = has_met_the_host;
        Ok(expected)
    }
}
