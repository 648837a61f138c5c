//! Checks the performance counters against what the trace and the pins showed.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use heddle_isa::control::Counter;
use heddle_isa::{Config, Opcode, WARP_SIZE};
use heddle_runtime::trace::Event;
use heddle_runtime::{Counters, Launch, Memory};

use super::port::Traffic;
use crate::model::{Place, Region};

/// The cycle in which the interrupt is first high is not counted.
const UNCOUNTED_CYCLES: u64 = 1;
/// What a warp's last instruction may wait for each warp ahead of it in the divergence unit.
const EXIT_CYCLES: u64 = WARP_SIZE as u64;

#[derive(Default)]
pub struct Tally {
    /// When each slot last started or issued.
    heard: HashMap<u32, u64>,
    pub last_issue: u64,
    /// When each pc last issued.
    pub issued: HashMap<u32, u64>,
    warps: u64,
    /// From each warp's start to its last issue.
    warp_cycles: u64,
    /// For each pc, how often its guard held in some active threads and not in others, and how
    /// often it held in any.
    guards: HashMap<u32, (u64, u64)>,
    /// The next store or atomic travels with the last.
    continues_request: bool,
    shared_stores: u64,
    cached_stores: u64,
    atomics: u64,
    /// The passes of atomics in global memory.
    atomic_requests: u64,
}

impl Tally {
    pub fn event(&mut self, cycle: u64, event: &Event) {
        match *event {
            Event::Start { warp, .. } => {
                self.heard.insert(warp, cycle);
                self.warps += 1;
            }
            Event::Issue { warp, pc, active, executed } => {
                self.warp_cycles += cycle - self.heard.insert(warp, cycle).unwrap_or(cycle);
                self.last_issue = cycle;
                self.issued.insert(pc, cycle);
                if executed != 0 {
                    let (split, held) = self.guards.entry(pc).or_default();
                    *split += u64::from(executed != active);
                    *held += 1;
                }
            }
            Event::SameRequest => self.continues_request = true,
            Event::Store { .. } if std::mem::take(&mut self.continues_request) => {}
            Event::Store { mask, ref address, .. } => {
                let first = address[mask.trailing_zeros() as usize % WARP_SIZE];
                match Place::from_generic(first).region {
                    Region::Shared => self.shared_stores += 1,
                    _ => self.cached_stores += 1,
                }
            }
            Event::Atomic { address, .. } => {
                let is_request = !std::mem::take(&mut self.continues_request);
                let is_global = Place::from_generic(address).region != Region::Shared;
                self.atomics += 1;
                self.atomic_requests += u64::from(is_request && is_global);
            }
            _ => {}
        }
    }

    /// For a launch that has completed.
    pub fn check(
        &self,
        config: &Config,
        (launch, memory): (&Launch, &Memory),
        traffic: &Traffic,
        counters: &Counters,
    ) -> Result<(), String> {
        use Counter::*;
        let check = |added: &[Counter], range| check_counters(counters, added, range);
        let get = |counter| counters.get(counter).unwrap_or(0);
        let exactly = |count| count..=count;

        let cycles = traffic.interrupt.unwrap_or(0).saturating_sub(UNCOUNTED_CYCLES);
        // Whether a `brx` splits depends on its operand too, which only lockstep knows.
        let (mut fewest_splits, mut most_splits) = (0, 0);
        for (pc, &(split, held)) in &self.guards {
            let (fewest, most) = match launch.instruction(*pc, memory, config).opcode() {
                Some(Opcode::Bra) => (split, split),
                Some(Opcode::Brx) => (split, held),
                _ => continue,
            };
            (fewest_splits, most_splits) = (fewest_splits + fewest, most_splits + most);
        }
        let exits = self.warps * EXIT_CYCLES * config.warps as u64;
        let lanes = config.memory_lanes() as u64;
        let accesses = |passes: u64| passes.div_ceil(4 * lanes)..=passes;

        check(&[Cycles], exactly(cycles))?;
        check(&[WarpCycles], self.warp_cycles..=self.warp_cycles + exits)?;
        check(&[DivergentBranches], fewest_splits..=most_splits)?;
        check(&[RegisterConflicts], 0..=cycles * (config.sms * config.partitions) as u64)?;
        check(&[SharedPasses], self.shared_stores..=cycles * config.sms as u64)?;
        check(&[SharedAccesses], accesses(get(SharedPasses)))?;
        check(&[StoreRequests], exactly(self.cached_stores))?;
        check(&[StoreAccesses], accesses(self.cached_stores))?;
        check(&[L1Hits, L1Misses, L1Merges], exactly(get(LoadRequests)))?;
        check(&[LoadAccesses], accesses(get(LoadRequests)))?;
        check(&[Atomics], exactly(self.atomics))?;
        check(&[TextureHits], 0..=cycles * config.sms as u64)?;
        check(&[EccCorrections], exactly(0))?;
        check(&[MemoryReads], exactly(traffic.reads))?;
        check(&[MemoryWrites], exactly(traffic.writes))?;

        let misses = [L1Misses, InstructionMisses, ConstantMisses, TextureMisses].map(get);
        let reads = misses.into_iter().fold(self.atomic_requests, u64::saturating_add);
        let requests = reads.saturating_add(self.cached_stores);
        match (config.l2_bytes, config.data_share_bytes) {
            // Nothing counts its misses.
            _ if config.prefetcher => Ok(()),
            (0, 0) => check(&[MemoryReads], exactly(reads)),
            (0, _) => check(&[MemoryReads], 0..=requests),
            _ => check(&[L2Hits, L2Misses], exactly(requests))
                .and(check(&[L2Misses], exactly(traffic.reads))),
        }
    }
}

/// The sum of the `added` counters must lie in `range`.
pub fn check_counters(
    counters: &Counters,
    added: &[Counter],
    range: RangeInclusive<u64>,
) -> Result<(), String> {
    let counts = added.iter().map(|&counter| counters.get(counter).unwrap_or(0));
    let sum = counts.fold(0, u64::saturating_add);
    if range.contains(&sum) {
        return Ok(());
    }
    let names: Vec<_> = added.iter().map(|counter| counter.name()).collect();
    Err(format!("`{}` is {sum}, outside {range:?}", names.join(" + ")))
}
