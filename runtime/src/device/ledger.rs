//! Which addresses are allocated, and where there is room between them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// What `cudaMalloc` promises.
pub(super) const ALIGNMENT: u32 = 256;
/// So many gaps that are large enough may turn out to be badly aligned, before the search moves on to larger ones.
const MOST_TRIES: usize = 8;

#[derive(Default)]
pub(super) struct Ledger {
    /// No gap lies below this.
    floor: u32,
    /// The size of each allocation, by its address.
    sizes: BTreeMap<u32, u32>,
    /// The size and the address of each gap below an allocation, from its first aligned address on.
    gaps: BTreeSet<(u64, u64)>,
    total: u64,
}

/// Where an allocation ends. An empty one still has an address of its own.
fn end((&start, &size): (&u32, &u32)) -> u64 {
    u64::from(start) + u64::from(size.max(1))
}

impl Ledger {
    pub fn new(floor: u32) -> Self {
        Self { floor, ..Self::default() }
    }

    /// The address and the size of each allocation, in order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.sizes.iter().map(|(&start, &size)| (start, size))
    }

    /// The bytes that are allocated.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Where the last allocation that starts before `address` ends.
    pub fn end_before(&self, address: u32) -> Option<u64> {
        self.sizes.range(..address).next_back().map(end)
    }

    /// The last allocation that starts at or before `address`.
    pub fn around(&self, address: u32) -> Option<Range<u32>> {
        self.sizes.range(..=address).next_back().map(|(&start, &size)| start..start + size)
    }

    /// The gap that ends where an allocation starts.
    fn gap_before(&self, start: u32) -> Option<(u64, u64)> {
        let free = self
            .end_before(start)
            .unwrap_or(0)
            .max(self.floor.into())
            .next_multiple_of(ALIGNMENT.into());
        Some((u64::from(start).checked_sub(free).filter(|&size| size > 0)?, free))
    }

    /// Adds the allocation at `start`, or without a size removes it. Gives the size that it had.
    pub fn set(&mut self, start: u32, size: Option<u32>) -> Option<u32> {
        let next = self.sizes.range(start + 1..).next().map(|(&next, _)| next);
        let gaps = |own: &Self| {
            let ends = own.sizes.contains_key(&start).then_some(start).into_iter().chain(next);
            Vec::from_iter(ends.filter_map(|it| own.gap_before(it)))
        };
        gaps(self).iter().for_each(|gap| _ = self.gaps.remove(gap));
        let earlier = match size {
            Some(size) => self.sizes.insert(start, size),
            None => self.sizes.remove(&start),
        };
        self.gaps.extend(gaps(self));
        self.total = self.total + u64::from(size.unwrap_or(0)) - u64::from(earlier.unwrap_or(0));
        earlier
    }

    /// A place in the smallest gap that has room for `bytes`, with a `margin` on each side.
    pub fn find(&self, bytes: u64, alignment: u64, margin: u64) -> Option<u64> {
        let needed = bytes.saturating_add(2 * margin);
        let from = |size: u64| self.gaps.range((size, 0)..);
        let mut gaps = from(needed).take(MOST_TRIES).chain(from(needed.saturating_add(alignment)));
        gaps.find_map(|&(size, free)| {
            Some((free + margin).next_multiple_of(alignment))
                .filter(|start| start + bytes + margin <= free + size)
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_place_is_found_exactly_when_there_is_one_and_it_is_free() {
        let (mut random, mut ledger) = (ChaCha8Rng::seed_from_u64(1), Ledger::new(256));
        for _ in 0..3000 {
            let (bytes, all) = (random.random_range(1..1500), Vec::from_iter(ledger.iter()));
            let last = ledger.end_before(u32::MAX).unwrap_or(256) as u32;
            let is_free = |at: &u32| {
                all.iter().all(|&(start, size)| start + size <= *at || at + bytes <= start)
            };
            let found = ledger.find(bytes.into(), 256, 0).map(|start| start as u32);
            assert_eq!(found.is_some(), (256..last).step_by(256).any(|at| is_free(&at)));
            assert!(found.iter().all(is_free));
            ledger.set(found.unwrap_or(last.next_multiple_of(256)), Some(bytes));
            for _ in 0..random.random_range(0..=all.len().min(40) / 15) {
                ledger.set(all[random.random_range(0..all.len())].0, None);
            }
            assert_eq!(ledger.total(), ledger.iter().map(|it| u64::from(it.1)).sum::<u64>());
        }
    }
}
