//! A block's barriers: which warps have arrived at each, and when it opens.

use heddle_isa::abi::{BARRIER_WARPS, BARRIERS};
use heddle_runtime::Fault;

use super::Warp;

/// Tallies have this many bits, which hold every thread of the largest block.
const TALLY_BITS: u32 = 11;

/// What a warp brings to a barrier, once the last of its threads has stopped.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub number: usize,
    /// The warps that it waits for. None means all that have not exited.
    pub count: Option<u32>,
    pub waits: bool,
    /// Its stopped threads whose `ps` held.
    pub votes: u32,
    /// What to report if this is the wait that leaves the block with no warp to run.
    pub deadlock: Fault,
}

impl Arrival {
    /// The number and the count in an operand of `barn`.
    pub fn barrier(operand: u32) -> (usize, Option<u32>) {
        let count = (operand % (1 << BARRIER_WARPS.end)) >> BARRIER_WARPS.start;
        (operand as usize % BARRIERS, (count != 0).then_some(count))
    }
}

/// A barrier that has opened.
#[derive(Clone, Copy)]
pub struct Opening {
    pub number: usize,
    /// Whether the warps that have exited helped to open it.
    pub counts_exits: bool,
    /// The warps that go on, a bit for each place in the block.
    pub released: u32,
    tally: u32,
}

impl Opening {
    /// Lets a warp of the block go on if it waited here, and says whether it did.
    pub fn release(&self, warp: &mut Warp) -> bool {
        let waited = self.released >> warp.index & 1 != 0;
        if waited {
            warp.tally = self.tally;
            warp.threads.release();
        }
        waited
    }
}

pub struct Barriers {
    /// The block's warps, whether or not they have started.
    warps: u32,
    exited: u32,
    arrived: [u32; BARRIERS],
    tallies: [u32; BARRIERS],
    /// The places of the warps that wait, in the order in which they began to.
    waiting: Vec<(u32, Arrival)>,
    /// The barrier of the latest arrival with no count, unless one with a count has come there
    /// since. An exit can open no other.
    uncounted: Option<usize>,
}

impl Barriers {
    pub fn new(warps: u32) -> Self {
        let (arrived, tallies) = ([0; BARRIERS], [0; BARRIERS]);
        Self { warps, exited: 0, arrived, tallies, waiting: Vec::new(), uncounted: None }
    }

    /// Notes that `warp` has just lost its last active thread, and so arrives or exits. After
    /// `.arrive` it runs again at once.
    pub fn stop(&mut self, warp: &mut Warp) -> Result<Option<Opening>, Fault> {
        let judged = match warp.arrival.take() {
            Some(arrival) => Some(self.arrive(warp, arrival)),
            None => {
                self.exited += 1;
                self.uncounted.map(|number| (number, None))
            }
        };
        match (judged, self.waiting.last()) {
            (Some((number, count)), _) if self.missing(number, count) == 0 => {
                Ok(Some(self.open(number, count.is_none())))
            }
            (_, Some((_, last))) if self.waiting.len() as u32 + self.exited == self.warps => {
                Err(last.deadlock)
            }
            _ => Ok(None),
        }
    }

    /// The barrier at which the warp in a place waits, and how many more warps it awaits.
    pub fn awaited_by(&self, index: u32) -> Option<(usize, u32)> {
        let (_, arrival) = self.waiting.iter().find(|(place, _)| *place == index)?;
        Some((arrival.number, self.missing(arrival.number, arrival.count)))
    }

    pub fn block_has_exited(&self) -> bool {
        self.exited == self.warps
    }

    fn arrive(&mut self, warp: &mut Warp, arrival: Arrival) -> (usize, Option<u32>) {
        let Arrival { number, count, .. } = arrival;
        self.arrived[number] += 1;
        self.tallies[number] = (self.tallies[number] + arrival.votes) % (1 << TALLY_BITS);
        match count {
            None => self.uncounted = Some(number),
            Some(_) => _ = self.uncounted.take_if(|uncounted| *uncounted == number),
        }
        if arrival.waits {
            self.waiting.push((warp.index, arrival));
        } else {
            warp.threads.release();
        }
        (number, count)
    }

    fn missing(&self, number: usize, count: Option<u32>) -> u32 {
        count.unwrap_or(self.warps - self.exited).saturating_sub(self.arrived[number])
    }

    fn open(&mut self, number: usize, counts_exits: bool) -> Opening {
        let here = self.waiting.extract_if(.., |(_, arrival)| arrival.number == number);
        let released = here.fold(0, |all, (index, _)| all | 1 << index);
        self.arrived[number] = 0;
        Opening { number, counts_exits, released, tally: std::mem::take(&mut self.tallies[number]) }
    }
}
