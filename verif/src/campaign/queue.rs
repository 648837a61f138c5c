//! Which seeds a campaign runs, and which thread runs each.

use std::ops::Range;
use std::str::FromStr;

use rangemap::RangeSet;

/// How many seeds in a row share a random machine, which takes far longer to build than a kernel
/// takes to run.
pub const SEEDS_PER_MACHINE: u64 = 200;

/// One of several equal parts of a campaign. Runs of [`SEEDS_PER_MACHINE`] seeds are dealt to the
/// shards in turn, so no two build the same machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// The only shard.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Whether the piece of work with this number is its own.
    pub fn has(self, number: u64) -> bool {
        number % self.count == self.index
    }

    /// What the names of its files call it.
    pub fn name(self) -> String {
        format!("shard-{}-of-{}", self.index, self.count)
    }
}

/// `K/N`, with `K` from 0.
impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').map(|(k, n)| (k.trim().parse(), n.trim().parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("write K/N for shard K of N, with K from 0 to N - 1, like `0/4`".into()),
        }
    }
}

/// The seeds that are still to run.
pub(super) struct Queue {
    /// Those that no worker has, in runs that each lie within one machine.
    runs: Box<dyn Iterator<Item = Range<u64>> + Send>,
    /// The run that each worker has.
    held: Vec<Range<u64>>,
}

impl Queue {
    pub fn new(seeds: &Range<u64>, shard: Shard, done: &RangeSet<u64>, workers: usize) -> Self {
        let gaps: Vec<_> = done.gaps(seeds).collect();
        let runs = gaps.into_iter().flat_map(move |gap| {
            let machines = gap.start / SEEDS_PER_MACHINE..gap.end.div_ceil(SEEDS_PER_MACHINE);
            let round = machines.start - machines.start % shard.count;
            let own =
                (round.saturating_add(shard.index)..machines.end).step_by(shard.count as usize);
            own.filter(move |machine| machines.contains(machine)).map(move |machine| {
                let first = machine * SEEDS_PER_MACHINE;
                first.max(gap.start)..first.saturating_add(SEEDS_PER_MACHINE).min(gap.end)
            })
        });
        Self { runs: Box::new(runs), held: vec![0..0; workers] }
    }

    /// A worker's next seed. It keeps to one machine for as long as it can, and at the end takes
    /// half of the longest run that another worker has left.
    pub fn take(&mut self, worker: usize) -> Option<u64> {
        if self.held[worker].is_empty() {
            self.held[worker] = self.runs.next().or_else(|| {
                let longest = self.held.iter_mut().max_by_key(|run| run.end - run.start)?;
                let middle = longest.end - (longest.end - longest.start) / 2;
                Some(middle..std::mem::replace(&mut longest.end, middle))
            })?;
        }
        self.held[worker].next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_and_workers_take_each_seed_that_is_not_done_exactly_once() {
        let done = RangeSet::from_iter([0..160, 390..410, 777..778]);
        for (count, workers) in [(1, 1), (1, 7), (3, 2), (16, 3)] {
            let mut taken = Vec::new();
            for index in 0..count {
                let mut queue = Queue::new(&(150..1234), Shard { index, count }, &done, workers);
                let mut busy: Vec<usize> = (0..workers).collect();
                while !busy.is_empty() {
                    busy.retain(|&worker| {
                        queue.take(worker).map(|seed| taken.push(seed)).is_some()
                    });
                }
            }
            taken.sort_unstable();
            assert_eq!(taken, Vec::from_iter((150..1234).filter(|seed| !done.contains(seed))));
        }
    }

    #[test]
    fn the_last_seeds_of_all_do_not_overflow() {
        let mut queue = Queue::new(&(u64::MAX - 2..u64::MAX), Shard::WHOLE, &RangeSet::new(), 1);
        assert_eq!([(); 3].map(|()| queue.take(0)), [Some(u64::MAX - 2), Some(u64::MAX - 1), None]);
    }
}
