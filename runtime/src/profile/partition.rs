//! Follows the instructions of one partition from decode to write-back, and charges its cycles.

use std::collections::{HashMap, VecDeque};

use heddle_isa::Config;

use super::waits::Sets;
use super::{Passage, Profile, STALLS, Stall};

/// An instruction in a warp's buffer.
#[derive(Clone, Copy)]
pub struct Buffered {
    pub pc: u32,
    pub entry: usize,
    /// Not an instruction, but a visit to the divergence unit to pick up waiting threads.
    pub rejoin: bool,
    pub decoded: u64,
}

#[derive(Clone, Default)]
struct Warp {
    buffer: VecDeque<Buffered>,
    last_pc: u32,
    /// The cycles for each reason since its last pick.
    waited: [u64; STALLS],
    /// For the instruction that holds each scoreboard entry: its pc if it loads, and its passage.
    entries: Vec<(Option<u32>, Option<usize>)>,
    /// The cycles that it has lost since one of its loads last arrived. The next to arrive is to blame.
    lost_to_loads: f64,
    /// The cycles that it has lost while its buffer has been empty.
    lost_to_fetch: f64,
    /// When it started, or last got an instruction.
    last_decoded: u64,
}

/// Each `usize` in a queue is a place in the timeline, for an instruction that has one.
pub struct Partition {
    index: usize,
    partitions: usize,
    /// What one of its cycles counts for.
    share: f64,
    warps: Vec<Warp>,
    routing: VecDeque<Option<usize>>,
    /// For arithmetic, and for memory.
    collecting: [VecDeque<Option<usize>>; 2],
    /// When each pc was first decoded.
    first_decoded: HashMap<u32, u64>,
}

fn members(set: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

impl Partition {
    pub fn new(config: &Config, index: usize) -> Self {
        let warp =
            Warp { entries: vec![(None, None); config.scoreboard_entries], ..Warp::default() };
        Self {
            index,
            partitions: config.partitions,
            share: 1.0 / (config.sms * config.partitions) as f64,
            warps: vec![warp; config.warps_per_partition()],
            routing: VecDeque::new(),
            collecting: Default::default(),
            first_decoded: HashMap::new(),
        }
    }

    /// A wait for an instruction was for a cold cache if no warp had decoded it when the wait began.
    pub fn decode(&mut self, warp: usize, instruction: Buffered, profile: &mut Profile) {
        let warp = &mut self.warps[warp];
        let first = *self.first_decoded.entry(instruction.pc).or_insert(instruction.decoded);
        let lost = std::mem::take(&mut warp.lost_to_fetch);
        if first > warp.last_decoded {
            profile.at(warp.last_pc).cold += lost;
        }
        warp.last_decoded = instruction.decoded;
        warp.buffer.push_back(instruction);
    }

    /// Counts a cycle in which every load slot is taken.
    pub fn lack_load_slot(&self, profile: &mut Profile) {
        if !self.collecting[1].is_empty() {
            profile.out_of_load_slots += self.share;
        }
    }

    /// Counts a cycle for each warp that waits, and charges it to them if none issues.
    pub fn wait(&mut self, sets: &Sets, profile: &mut Profile) {
        if sets.resident == 0 && sets.picked == 0 {
            profile.empty += self.share;
        }
        let each = self.share / f64::from(sets.resident.count_ones());
        let mut left = sets.resident & !sets.picked;
        for (reason, &set) in sets.stalled.iter().enumerate() {
            for number in members(left & set) {
                let warp = &mut self.warps[number];
                warp.waited[reason] += 1;
                if sets.picked == 0 {
                    let pc = warp.buffer.front().map_or(warp.last_pc, |next| next.pc);
                    profile.at(pc).stalls[reason] += each;
                    match Stall::ALL[reason] {
                        Stall::Load => warp.lost_to_loads += each,
                        Stall::Fetch if warp.buffer.is_empty() => warp.lost_to_fetch += each,
                        _ => {}
                    }
                }
            }
            left &= !set;
        }
    }

    /// `collectors` says which the instruction books, and `recorded` whether it joins the timeline.
    pub fn pick(
        &mut self,
        cycle: u64,
        (number, collectors): (usize, [bool; 2]),
        recorded: bool,
        profile: &mut Profile,
    ) {
        let warp = &mut self.warps[number];
        let Some(Buffered { pc, entry, rejoin, decoded }) = warp.buffer.pop_front() else { return };
        warp.last_pc = pc;
        if rejoin {
            profile.at(pc).stalls[Stall::Fetch as usize] += self.share;
            warp.waited[Stall::Fetch as usize] += 1;
            return;
        }
        profile.at(pc).issuing += self.share;
        let waited = std::mem::take(&mut warp.waited);
        let place = recorded.then_some(profile.timeline.len());
        profile.timeline.extend(recorded.then(|| Passage {
            warp: (number * self.partitions + self.index) as u8,
            pc,
            mask: 0,
            due: cycle - waited.iter().sum::<u64>(),
            stall: Stall::ALL[(0..STALLS).max_by_key(|&it| waited[it]).unwrap_or(0)],
            decoded,
            issued: cycle,
            collected: cycle,
            completed: cycle,
        }));
        // One with no result names a free entry, so it displaces nothing.
        if let Some(holder) = warp.entries.get_mut(entry) {
            *holder = (collectors[1].then_some(pc), place);
        }
        self.routing.push_back(place);
        let queues = self.collecting.iter_mut().zip(collectors);
        queues.filter(|(_, booked)| *booked).for_each(|(queue, _)| queue.push_back(place));
    }

    pub fn route(&mut self, [pc, active, executed]: [u32; 3], profile: &mut Profile) {
        let tally = profile.at(pc);
        tally.issues += 1;
        tally.threads += u64::from(active.count_ones());
        tally.executed += u64::from(executed.count_ones());
        if let Some(place) = self.routing.pop_front().flatten() {
            profile.timeline[place].mask = active;
        }
    }

    pub fn collect(&mut self, cycle: u64, collector: usize, profile: &mut Profile) {
        if let Some(place) = self.collecting[collector].pop_front().flatten() {
            let passage = &mut profile.timeline[place];
            (passage.collected, passage.completed) = (cycle, cycle);
        }
    }

    /// An instruction's results are ready. If it is a load, it is to blame for its warp's wait.
    pub fn complete(&mut self, cycle: u64, warp: usize, entry: usize, profile: &mut Profile) {
        let warp = &mut self.warps[warp];
        let (load, place) = std::mem::take(&mut warp.entries[entry]);
        if let Some(place) = place {
            profile.timeline[place].completed = cycle;
        }
        if let Some(pc) = load {
            profile.at(pc).awaited += std::mem::take(&mut warp.lost_to_loads);
        }
    }

    /// A slot's next warp starts at the first instruction, with no wait behind it.
    pub fn start(&mut self, cycle: u64, warp: usize) {
        let warp = &mut self.warps[warp];
        (warp.last_pc, warp.waited, warp.last_decoded) = (0, [0; STALLS], cycle);
        (warp.lost_to_loads, warp.lost_to_fetch) = (0.0, 0.0);
    }
}
