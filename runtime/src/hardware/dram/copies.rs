//! Keeps a write-back from undoing what the host has written meanwhile.
//!
//! The L2 writes back whole sectors, with the bytes that it only read. A host program may have
//! changed those in its pinned or managed memory. So a byte that returns as it left is not stored.

use std::collections::HashMap;

use crate::hardware::pins::Beat;

/// What the L2 has read in this launch, by the address of each beat.
#[derive(Default)]
pub struct Copies(HashMap<u32, Beat>);

impl Copies {
    pub fn lend(&mut self, address: u32, beat: &Beat) {
        self.0.insert(address, *beat);
    }

    /// The set of the bytes that return unchanged. The L2 gives up a line that it writes back.
    pub fn take_back(&mut self, address: u32, beat: &Beat) -> u128 {
        let Some(lent) = self.0.remove(&address) else { return 0 };
        lent.iter().zip(beat).rfold(0, |set, (old, new)| set << 1 | u128::from(old == new))
    }
}
