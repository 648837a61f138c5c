//! Why each warp does not issue, from the signals of its partition.

use heddle_isa::Config;

use super::{STALLS, Stall};

/// Each is a set of the partition's warps.
pub(super) const PATHS: [&str; 8] = [
    "resident",
    "issue.trace_picked",
    "issue.trace_ready",
    "buffers.trace_awaiting_load",
    "buffers.trace_awaiting_result",
    "issue.trace_held_by_lanes",
    "issue.trace_held_by_memory",
    "at_barrier",
];

/// Sets of a partition's warps, in one cycle.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Sets {
    pub resident: u64,
    pub picked: u64,
    /// For each [`Stall`]. The first that holds a warp is its reason.
    pub stalled: [u64; STALLS],
}

impl Sets {
    /// From the values of [`PATHS`].
    pub fn new([resident, picked, ready, load, result, lanes, memory, barrier]: [u64; 8]) -> Self {
        // No ready warp is passed over unless a fault has halted the SM.
        let not_picked = if picked == 0 { 0 } else { ready };
        let stalled = [load, result, lanes, memory, barrier, !not_picked, not_picked];
        Self { resident, picked, stalled }
    }

    fn reason(&self, warp: usize) -> Option<Stall> {
        let waits = self.resident & !self.picked & 1 << warp;
        Some(Stall::ALL[self.stalled.iter().position(|set| set & waits != 0)?])
    }
}

/// Each partition's SM, its number there, and its path.
pub(super) fn partitions(config: &Config) -> impl Iterator<Item = (usize, usize, String)> {
    let each = |sm| (0..config.partitions).map(move |n| (sm, n, format!("sm{sm}.partition{n}")));
    (0..config.sms).flat_map(each)
}

/// Follows the reason for which each warp slot waits.
pub struct Waits {
    config: Config,
    last: Vec<Sets>,
}

impl Waits {
    /// The scheduler picks a warp so many cycles before the trace tells of its issue.
    pub const LEAD: u64 = 2;

    /// At first no slot has a reason.
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), last: vec![Sets::default(); config.sms * config.partitions] }
    }

    /// The paths of the signals that it needs.
    pub fn signals(&self) -> Vec<String> {
        let each = |(_, _, unit)| PATHS.map(|path| format!("{unit}.{path}"));
        partitions(&self.config).flat_map(each).collect()
    }

    /// Takes their values in the next cycle, and tells of each slot whose reason has changed.
    pub fn sample(&mut self, values: &[u64], mut tell: impl FnMut(u32, Option<Stall>)) {
        let Config { partitions, warps, .. } = self.config;
        for (number, (last, &values)) in self.last.iter_mut().zip(values.as_chunks().0).enumerate()
        {
            let now = Sets::new(values);
            let before = std::mem::replace(last, now);
            let first = number / partitions * warps + number % partitions;
            for warp in (0..warps / partitions).take_while(|_| now != before) {
                if now.reason(warp) != before.reason(warp) {
                    tell((first + warp * partitions) as u32, now.reason(warp));
                }
            }
        }
    }
}
