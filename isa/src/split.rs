//! How a launch divides an SM's array between shared memory and the L1.

use crate::Config;

/// The most ways in an L1 that has borrowed some.
const MAX_WAYS: usize = 16;

/// Which of the two a launch would rather have more of: CUDA's `cudaFuncCache`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preference {
    /// The L1, unless fewer blocks would then be resident.
    #[default]
    None,
    /// The L1, unless not even one block would then fit.
    L1,
    /// Shared memory.
    Shared,
}

impl Config {
    /// The ways that shared memory can lend the L1.
    pub fn lent_ways(&self) -> usize {
        let spare = self.shared_bytes.saturating_sub(self.small_shared_bytes);
        let ways = spare.checked_div(self.l1_bytes / self.l1_ways).unwrap_or(0);
        if self.small_shared_bytes == 0 { 0 } else { ways.min(MAX_WAYS - self.l1_ways) }
    }

    /// The shared memory that is left while it does.
    pub fn kept_shared_bytes(&self) -> usize {
        self.shared_bytes - self.lent_ways() * (self.l1_bytes / self.l1_ways)
    }

    /// Whether a launch gets the large L1. The other arguments are those of [`Self::occupancy`].
    pub fn takes_large_l1(
        &self,
        preference: Preference,
        block_threads: u32,
        registers: u32,
        shared_bytes: u32,
    ) -> bool {
        let [with, without] = [true, false].map(|large| {
            self.split(large).occupancy(block_threads, registers, shared_bytes).blocks
        });
        self.lent_ways() > 0
            && match preference {
                Preference::None => with == without,
                Preference::L1 => with > 0,
                Preference::Shared => false,
            }
    }

    /// The machine as blocks see it during a launch.
    #[must_use]
    pub fn split(&self, large_l1: bool) -> Self {
        let shared_bytes = if large_l1 { self.kept_shared_bytes() } else { self.shared_bytes };
        Self { shared_bytes, ..self.clone() }
    }
}
