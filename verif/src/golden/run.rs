//! A launch's resident blocks, whose warps take turns.

use std::ops::Range;

use heddle_isa::control::{Counter, FaultKind, WarpState};
use heddle_isa::{Config, Opcode};
use heddle_runtime::sanitize::{Meeting, Sanitizer};
use heddle_runtime::trace::Event;
use heddle_runtime::{Counters, End, Fault, Launch, Memory, Stop};

use super::memories::DeviceMemory;
use super::undefined::Undefined;
use super::{Listener, Memories, execute, watch};
use crate::model::{Action, Barriers, Code, Opening, Warp, block_at};

/// Instructions in a warp's turn. Turns end so that a warp that spins on a flag lets another set it.
pub const TURN: u64 = 64;
/// Warp instructions between reports of progress.
pub const PROGRESS_INTERVAL: u64 = 1 << 18;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub warp_instructions: u64,
    thread_instructions: u64,
    divergent_branches: u64,
}

impl Counts {
    pub fn plus(self, other: Self) -> Self {
        Self {
            warp_instructions: self.warp_instructions + other.warp_instructions,
            thread_instructions: self.thread_instructions + other.thread_instructions,
            divergent_branches: self.divergent_branches + other.divergent_branches,
        }
    }

    pub fn counters(self) -> Counters {
        Counters::from_iter([
            (Counter::WarpInstructions, self.warp_instructions),
            (Counter::ThreadInstructions, self.thread_instructions),
            (Counter::DivergentBranches, self.divergent_branches),
        ])
    }
}

/// Where a block runs.
#[derive(Clone, Copy, Default)]
pub struct Home {
    pub sm: u32,
    /// Its block slot.
    pub place: u32,
    /// The slot of its first warp among all the SMs', which decides where its local memory lies.
    pub first_slot: u32,
}

pub struct Block {
    pub warps: Vec<Warp>,
    /// For each warp, if a sanitizer watches.
    undefined: Vec<Undefined>,
    barriers: Barriers,
    shared: Memory,
    home: Home,
}

impl Block {
    pub fn new(launch: &Launch, number: u64, home: Home) -> Self {
        let place = block_at(launch.grid, number);
        let warp = |index| {
            let mut warp = Warp::new(launch, place, index);
            (warp.sm, warp.block_slot) = (home.sm, home.place);
            warp
        };
        Self {
            warps: (0..launch.block_warps()).map(warp).collect(),
            undefined: Vec::new(),
            barriers: Barriers::new(launch.block_warps()),
            shared: Memory::new(launch.shared_bytes),
            home,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.barriers.block_has_exited()
    }

    pub fn positions(&self) -> impl Iterator<Item = heddle_runtime::Warp> {
        self.warps.iter().filter(|warp| !warp.threads.exited()).map(|warp| {
            let (pc, mask) = warp.threads.position();
            let waits = warp.threads.active() == 0;
            let state = if waits { WarpState::AtBarrier } else { WarpState::Running };
            heddle_runtime::Warp { block: warp.block, index: warp.index, state, pc, mask }
        })
    }
}

pub struct Run<'a, D> {
    launch: &'a Launch,
    stop: &'a Stop,
    pub memory: &'a mut D,
    pub sanitizer: Option<&'a mut Sanitizer>,
    pub listener: Option<&'a mut Listener>,
    pub code: Code,
    pub counts: Counts,
}

impl<'a, D: DeviceMemory> Run<'a, D> {
    pub fn new(config: &Config, launch: &'a Launch, stop: &'a Stop, memory: &'a mut D) -> Self {
        let (code, counts) = (Code::new(config), Counts::default());
        Self { launch, stop, memory, sanitizer: None, listener: None, code, counts }
    }

    /// Runs the `waiting` blocks, as many at a time as there are `homes`.
    pub fn grid(
        &mut self,
        mut waiting: Range<u64>,
        homes: &[Home],
        limit: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<End, Fault> {
        let launch = self.launch;
        if homes.is_empty() || launch.block_threads == 0 {
            let kind = FaultKind::BlockTooLarge;
            return Err(Fault { kind, block: [0; 3], thread: 0, pc: 0, address: 0 });
        }
        let mut resident: Vec<Block> =
            homes.iter().map_while(|&home| Some(self.start(waiting.next()?, home))).collect();
        let mut reported = 0;
        while !resident.is_empty() {
            if self.counts.warp_instructions == limit || self.stop.is_set() {
                return Ok(End::CycleLimit(resident.iter().flat_map(Block::positions).collect()));
            }
            for block in &mut resident {
                for index in 0..block.warps.len() {
                    self.turn(block, index, limit.min(self.counts.warp_instructions + TURN))?;
                }
                if !block.has_exited() {
                    continue;
                }
                if let Some(sanitizer) = &mut self.sanitizer {
                    sanitizer.retire(block.warps[0].block);
                }
                if let Some(number) = waiting.next() {
                    *block = self.start(number, block.home);
                }
            }
            resident.retain(|block| !block.has_exited());
            if self.counts.warp_instructions - reported >= PROGRESS_INTERVAL {
                reported = self.counts.warp_instructions;
                progress(reported);
            }
        }
        Ok(End::Completed)
    }

    fn start(&mut self, number: u64, home: Home) -> Block {
        let started = Block::new(self.launch, number, home);
        if let Some(tell) = &mut self.listener {
            for &Warp { block, index, ref threads, .. } in &started.warps {
                let (warp, mask) = (home.first_slot + index, threads.active());
                tell(self.counts.warp_instructions, &Event::Start { warp, block, index, mask });
            }
        }
        started
    }

    /// Runs a warp until it stops, or until the launch has run `until` instructions.
    pub fn turn(&mut self, block: &mut Block, index: usize, until: u64) -> Result<(), Fault> {
        let Block { warps, undefined, barriers, shared, home } = block;
        let (launch, warp) = (self.launch, &mut warps[index]);
        if warp.threads.active() == 0 {
            return Ok(());
        }
        let slot = home.first_slot + warp.index;
        let mut memories = Memories::of_slot(launch, self.memory, shared, slot);

        while self.counts.warp_instructions < until {
            let (pc, active) = (warp.threads.pc(), warp.threads.active());
            let decoded = self.code.fetch(pc, launch, memories.device.unchanging());
            let executed = active & warp.condition(decoded.guard);
            if decoded.action != Action::Illegal {
                if let Some(tell) = &mut self.listener {
                    tell(
                        self.counts.warp_instructions,
                        &Event::Issue { warp: slot, pc, active, executed },
                    );
                }
                self.counts.warp_instructions += 1;
                self.counts.thread_instructions += u64::from(active.count_ones());
            }
            let address = decoded.constant_address(launch);
            let constant =
                address.map_or(0, |address| memories.device.unchanging().read_u32(address));
            if let Some(sanitizer) = &mut self.sanitizer {
                undefined.resize_with(launch.block_warps() as usize, Undefined::default);
                watch::instruction(sanitizer, launch, (warp, &undefined[index]), decoded, executed);
                undefined[index].follow(warp, decoded, executed, constant);
            }
            if decoded.action != Action::Control {
                execute(
                    warp,
                    &mut memories,
                    decoded,
                    executed,
                    (constant, self.counts.warp_instructions),
                )?;
                continue;
            }

            let taken = warp.control(decoded, executed, constant)?;
            self.counts.divergent_branches += u64::from(taken != 0 && taken != active);
            // A warp that waits for another need not spend the rest of its turn on that.
            if executed == 0 && decoded.word.opcode() == Some(Opcode::Yield) {
                break;
            }
            if warp.threads.active() == 0 {
                let (block, index) = (warp.block, warp.index);
                let mut tell =
                    |meeting| self.sanitizer.as_mut().map(|it| it.meet(block, index, meeting));
                tell(warp.arrival.map_or(Meeting::Exit, |it| Meeting::Arrival(it.number)));
                if let Some(opening) = barriers.stop(warp)? {
                    let Opening { number, released, counts_exits, .. } = opening;
                    tell(Meeting::Opening { number, released, counts_exits });
                    warps.iter_mut().for_each(|warp| _ = opening.release(warp));
                }
                break;
            }
        }
        Ok(())
    }
}
