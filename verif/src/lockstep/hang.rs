//! Tells a hang from a long wait for memory, and says what the hardware has left undone.

use heddle_isa::Config;
use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::report::{lane_list, mismatch};

/// The cycles for which working hardware may do nothing that the trace shows.
///
/// Loads into `rz` leave no trace, and each partition's queue may hold a few that fetch 32 lines of
/// one set in turn. A memory under stress takes about twice its latency for each line.
pub fn patience(config: &Config) -> u64 {
    1024 * (config.miss_latency() + 32) as u64
}

impl Checker {
    /// Blames a result first, then a store, then a warp that could issue: the later ones may only be
    /// waiting for the earlier.
    pub(super) fn blame(&mut self) -> Mismatch {
        let warps = || self.slots.iter().flatten();
        let mut writes = warps().flat_map(|shadow| &shadow.writes);
        if let Some(write) = writes.find(|write| write.owed & !write.optional != 0) {
            let (register, lanes) = (write.register, lane_list(write.owed));
            return write.site.mismatch(format!("{register} is never written in {lanes}"));
        }
        if let Some(store) = self.stores.first() {
            let lanes = lane_list(store.owed_lanes());
            return store.site.mismatch(format!("the store is never performed in {lanes}"));
        }
        if let Some(shadow) = warps().find(|shadow| shadow.warp.threads.active() != 0) {
            let (pc, threads) = shadow.warp.threads.position();
            let word = self.code.fetch(pc, &self.launch, &self.device.memory).word;
            return shadow
                .site(pc, word)
                .mismatch(format!("it never issues for {}", lane_list(threads)));
        }
        mismatch("no warp can run, but none starts and the launch does not end")
    }
}
