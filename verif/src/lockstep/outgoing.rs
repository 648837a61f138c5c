//! Writes of device memory that an SM has made, and that other SMs cannot see yet.
//!
//! They leave their SM in order, and take effect as they do. Until then its own L1 may have them.

use std::collections::VecDeque;

use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::atomics::Operation;
use super::history::Bytes;
use super::order::Origin;
use super::report::mismatch;

/// One thread's share of a write.
pub enum Deed {
    Store { bytes: Bytes, data: u32, origin: Origin },
    Atomic(Box<Operation>),
}

/// An SM's, oldest first. Each has all that goes to one sector at once; one of local memory is empty.
#[derive(Default)]
pub struct Outgoing(VecDeque<Vec<Deed>>);

impl Outgoing {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn stores(&self) -> impl Iterator<Item = (Bytes, u32, &Origin)> {
        self.0.iter().flatten().filter_map(|deed| match deed {
            Deed::Store { bytes, data, origin } => Some((*bytes, *data, origin)),
            Deed::Atomic(_) => None,
        })
    }

    /// Whether one stores to the word that holds `address`.
    pub fn touches(&self, address: u32) -> bool {
        self.stores().any(|(bytes, ..)| bytes.address / 4 == address / 4)
    }

    /// Checks a load as `History::load` does. A byte that need not come from one of these stores, and
    /// does not, goes to `otherwise` with its place in the load, a count of 1, and its value.
    pub fn load(
        &self,
        loaded: Bytes,
        data: u32,
        load: &Origin,
        mut otherwise: impl FnMut(u32, u32, u32) -> Result<(), u32>,
    ) -> Result<(), u32> {
        let mut right = data.to_le_bytes();
        for (byte, value) in (0..loaded.count).zip(&mut right) {
            let (mut offered, mut compelled) = (false, None);
            for (bytes, data, origin) in self.stores() {
                let within = (loaded.address + byte).wrapping_sub(bytes.address);
                if within < bytes.count && !load.precedes(origin) {
                    let stored = (data >> (8 * within)) as u8;
                    if origin.precedes(load) {
                        (offered, compelled) = (false, Some(stored));
                    }
                    offered |= stored == *value;
                }
            }
            if !offered {
                let wrong = compelled
                    .or_else(|| otherwise(byte, 1, (*value).into()).err().map(|it| it as u8));
                *value = wrong.unwrap_or(*value);
            }
        }
        Some(u32::from_le_bytes(right)).filter(|&right| right != data).map_or(Ok(()), Err)
    }
}

impl Checker {
    /// Notes a write by the warp in `slot`, which may be more of the last. One SM has nobody to wait for.
    pub(super) fn send(&mut self, slot: u32, deeds: Vec<Deed>, continues: bool) {
        if self.outgoing.len() == 1 {
            return self.apply(deeds);
        }
        let Outgoing(requests) = &mut self.outgoing[slot as usize / self.sm_slots];
        match requests.back_mut().filter(|_| continues) {
            Some(last) => last.extend(deeds),
            None => requests.push_back(deeds),
        }
    }

    pub(super) fn sent(&mut self, sm: u32) -> Result<(), Mismatch> {
        let oldest = self.outgoing.get_mut(sm as usize).and_then(|it| it.0.pop_front());
        let unasked = || mismatch(format!("SM {sm} writes to memory, but no instruction does"));
        self.apply(oldest.ok_or_else(unasked)?);
        Ok(())
    }

    fn apply(&mut self, deeds: Vec<Deed>) {
        for deed in deeds {
            match deed {
                Deed::Store { bytes, data, origin } => {
                    self.device.store(bytes, data, (origin, self.warp_instructions));
                }
                Deed::Atomic(operation) => self.perform(*operation),
            }
        }
    }
}
