//! The golden engine: runs a launch on the model, a warp at a time, with no notion of cycles.

mod execute;
mod memories;
mod undefined;
mod watch;

use heddle_isa::control::{Counter, FaultKind, WarpState};
use heddle_isa::{Config, Opcode};
use heddle_runtime::sanitize::{Meeting, Sanitizer};
use heddle_runtime::trace::Event;
use heddle_runtime::{End, Engine, EngineError, Fault, Launch, Memory, Outcome, Stop};

pub(crate) use self::execute::execute;
pub(crate) use self::memories::Memories;
use self::undefined::Undefined;
use crate::model::{Action, Barriers, Code, Opening, Warp, block_at};

/// Instructions in a warp's turn. Turns end so that a warp that spins on a flag lets another set it.
const TURN: u64 = 64;
/// Warp instructions between reports of progress.
const PROGRESS_INTERVAL: u64 = 1 << 18;

/// The golden SIMT model as an [`Engine`].
///
/// It keeps as many blocks resident as the hardware would, and their warps take turns. Its limit,
/// its progress and the `clock` register all count warp instructions.
pub struct Golden {
    config: Config,
    large_l1: bool,
    stop: Stop,
    listener: Option<Listener>,
}

/// Hears of each warp's start and each issue, with the number of instructions before it.
pub type Listener = Box<dyn FnMut(u64, &Event) + Send>;

impl Golden {
    /// A model of this machine.
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), large_l1: false, stop: Stop::default(), listener: None }
    }

    /// The same model, which tells what its warps do.
    #[must_use]
    pub fn telling(self, listener: Listener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    fn run(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
        sanitizer: Option<&mut Sanitizer>,
    ) -> Outcome {
        let mut run = Run {
            launch,
            stop: &self.stop,
            memory,
            sanitizer,
            listener: self.listener.as_mut(),
            code: Code::new(&self.config),
            warp_instructions: 0,
            thread_instructions: 0,
            divergent_branches: 0,
        };
        let config = self.config.split(self.large_l1);
        let fit = config.occupancy(launch.block_threads, launch.registers, launch.shared_bytes);
        let home = |place, sm| Home {
            sm,
            place,
            first_slot: sm * config.warps as u32 + place * launch.block_warps(),
        };
        let homes =
            (0..fit.blocks).flat_map(|place| (0..config.sms as u32).map(move |sm| home(place, sm)));
        let end =
            run.grid(&homes.collect::<Vec<_>>(), max_cycles, progress).unwrap_or_else(End::Fault);
        let counters = [
            (Counter::WarpInstructions, run.warp_instructions),
            (Counter::ThreadInstructions, run.thread_instructions),
            (Counter::DivergentBranches, run.divergent_branches),
        ];
        Outcome { end, counters: counters.into_iter().collect() }
    }
}

impl Engine for Golden {
    fn config(&self) -> &Config {
        &self.config
    }

    fn split(&mut self, large_l1: bool) {
        self.large_l1 = large_l1;
    }

    fn obey(&mut self, stop: Stop) {
        self.stop = stop;
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        Ok(self.run(launch, memory, max_cycles, progress, None))
    }

    fn launch_sanitized(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
        sanitizer: &mut Sanitizer,
    ) -> Result<Outcome, EngineError> {
        Ok(self.run(launch, memory, max_cycles, progress, Some(sanitizer)))
    }
}

/// Where a block runs.
#[derive(Clone, Copy)]
struct Home {
    sm: u32,
    /// Its block slot.
    place: u32,
    /// The slot of its first warp among all the SMs', which decides where its local memory lies.
    first_slot: u32,
}

struct Block {
    warps: Vec<Warp>,
    /// For each warp, if a sanitizer watches.
    undefined: Vec<Undefined>,
    barriers: Barriers,
    shared: Memory,
    home: Home,
}

impl Block {
    fn new(launch: &Launch, number: u64, home: Home) -> Self {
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

    fn positions(&self) -> impl Iterator<Item = heddle_runtime::Warp> {
        self.warps.iter().filter(|warp| !warp.threads.exited()).map(|warp| {
            let (pc, mask) = warp.threads.position();
            let waits = warp.threads.active() == 0;
            let state = if waits { WarpState::AtBarrier } else { WarpState::Running };
            heddle_runtime::Warp { block: warp.block, index: warp.index, state, pc, mask }
        })
    }
}

struct Run<'a> {
    launch: &'a Launch,
    stop: &'a Stop,
    memory: &'a mut Memory,
    sanitizer: Option<&'a mut Sanitizer>,
    listener: Option<&'a mut Listener>,
    code: Code,
    warp_instructions: u64,
    thread_instructions: u64,
    divergent_branches: u64,
}

impl Run<'_> {
    fn grid(
        &mut self,
        homes: &[Home],
        limit: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<End, Fault> {
        let launch = self.launch;
        if homes.is_empty() || launch.block_threads == 0 {
            let kind = FaultKind::BlockTooLarge;
            return Err(Fault { kind, block: [0; 3], thread: 0, pc: 0, address: 0 });
        }
        let mut waiting = 0..launch.blocks();
        let mut resident: Vec<Block> =
            homes.iter().map_while(|&home| Some(self.start(waiting.next()?, home))).collect();
        let mut reported = 0;
        while !resident.is_empty() {
            if self.warp_instructions == limit || self.stop.is_set() {
                return Ok(End::CycleLimit(resident.iter().flat_map(Block::positions).collect()));
            }
            for block in &mut resident {
                for index in 0..block.warps.len() {
                    self.turn(block, index, limit.min(self.warp_instructions + TURN))?;
                }
                if !block.barriers.block_has_exited() {
                    continue;
                }
                if let Some(sanitizer) = &mut self.sanitizer {
                    sanitizer.retire(block.warps[0].block);
                }
                if let Some(number) = waiting.next() {
                    *block = self.start(number, block.home);
                }
            }
            resident.retain(|block| !block.barriers.block_has_exited());
            if self.warp_instructions - reported >= PROGRESS_INTERVAL {
                reported = self.warp_instructions;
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
                tell(self.warp_instructions, &Event::Start { warp, block, index, mask });
            }
        }
        started
    }

    /// Runs a warp until it stops, or until the launch has run `until` instructions.
    fn turn(&mut self, block: &mut Block, index: usize, until: u64) -> Result<(), Fault> {
        let Block { warps, undefined, barriers, shared, home } = block;
        let (launch, warp) = (self.launch, &mut warps[index]);
        if warp.threads.active() == 0 {
            return Ok(());
        }
        let slot = home.first_slot + warp.index;
        let mut memories = Memories::of_slot(launch, self.memory, shared, slot);

        while self.warp_instructions < until {
            let (pc, active) = (warp.threads.pc(), warp.threads.active());
            let decoded = self.code.fetch(pc, launch, memories.device);
            let executed = active & warp.condition(decoded.guard);
            if decoded.action != Action::Illegal {
                if let Some(tell) = &mut self.listener {
                    tell(
                        self.warp_instructions,
                        &Event::Issue { warp: slot, pc, active, executed },
                    );
                }
                self.warp_instructions += 1;
                self.thread_instructions += u64::from(active.count_ones());
            }
            let address = decoded.constant_address(launch);
            let constant = address.map_or(0, |address| memories.device.read_u32(address));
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
                    (constant, self.warp_instructions),
                )?;
                continue;
            }

            let taken = warp.control(decoded, executed, constant)?;
            self.divergent_branches += u64::from(taken != 0 && taken != active);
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
