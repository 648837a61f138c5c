//! Checks each thread's atomic operation, and works out its result when memory performs it.

use heddle_isa::{Slot, field};
use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::history::Bytes;
use super::order::Origin;
use super::outgoing::Deed;
use super::report::{Difference, Site, lane_list, mismatch};
use super::shadow::{Source, occupant};
use super::stores::check_order;
use crate::evaluate::evaluate_atomic;
use crate::model::{Place, Region};

pub struct Operation {
    site: Site,
    lane: usize,
    origin: Origin,
    place: Place,
    operands: [u32; 4],
}

impl Checker {
    pub(super) fn atomic(
        &mut self,
        slot: u32,
        lane: usize,
        address: u32,
        mut operands: [u32; 4],
    ) -> Result<(), Mismatch> {
        let shadow = occupant(&mut self.slots, slot, "performs an atomic")?;
        let next = self
            .stores
            .iter()
            .position(|it| it.site.slot == slot && it.owed_lanes() >> lane & 1 != 0);
        let Some(index) = next.filter(|&index| self.stores[index].is_atomic) else {
            let (warp, lane) = (shadow.name(), lane_list(1 << lane));
            let what = format!("performs an atomic at {address:#x} in {lane}");
            return Err(mismatch(format!("{warp} {what}, but no instruction does")));
        };
        let owed = &self.stores[index];
        let (site, origin) = (owed.site, owed.origin.of_lane(lane));
        operands[site.word.registers_in(Slot::C)..].fill(0);
        let known = |mask: u32, own, traced| if mask >> lane & 1 != 0 { own } else { traced };
        let model = (
            known(owed.known_addresses, owed.addresses[lane], address),
            std::array::from_fn(|n| known(owed.known_data[n], owed.data[n][lane], operands[n])),
        );
        if model != (address, operands) {
            let [hardware, model] =
                [(address, operands), model].map(|(at, words)| format!("{words:x?} at {at:#x}"));
            return site.lanes("the atomic differs", &[Difference { lane, hardware, model }]);
        }
        check_order(&self.stores[..index], &site, &origin, Bytes { address, count: owed.bytes })?;
        self.stores[index].owed[0] &= !(1 << lane);
        self.stores.retain(|store| store.owed_lanes() != 0);

        let operation =
            Operation { site, lane, origin, place: Place::from_generic(address), operands };
        let continues = std::mem::take(&mut self.continues_request);
        match operation.place.region {
            Region::Shared => self.perform(operation),
            _ => self.send(slot, vec![Deed::Atomic(Box::new(operation))], continues),
        }
        Ok(())
    }

    pub(super) fn perform(&mut self, Operation { site, lane, origin, place, operands }: Operation) {
        let in_device = place.region != Region::Shared;
        let mut shared = self.blocks.known.get_mut(&origin.block).map(|block| &mut block.shared);
        let words = (0..1 + usize::from(site.word.get(field::WIDE)))
            .map(|word| (word, place.word(word).offset));
        let held = |address| match in_device {
            true => self.device.held(address),
            false => shared.as_ref()?.latest(address),
        };
        let old: Option<u64> =
            words.clone().map(|(word, at)| Some(u64::from(held(at)?) << (32 * word))).sum();
        let new = old.map(|old| evaluate_atomic(site.word, old, operands, in_device));
        for (word, address) in words {
            let (bytes, when) =
                (Bytes { address, count: 4 }, (origin.clone(), self.warp_instructions));
            let data = new.map(|new| (new >> (32 * word)) as u32);
            match &mut shared {
                _ if in_device => self.device.store(bytes, data.unwrap_or(0), when),
                Some(shared) => shared.store(bytes, data, when, None),
                None => {}
            }
        }

        for write in self.slots[site.slot as usize].iter_mut().flat_map(|shadow| &mut shadow.writes)
        {
            if let Source::Exchanged { issue, word, performed } = &mut write.source
                && *issue == origin.issue
            {
                *performed |= 1 << lane;
                write.known |= u32::from(old.is_some()) << lane;
                write.lanes[lane] = (old.unwrap_or(0) >> (32 * *word)) as u32;
            }
        }
    }
}
