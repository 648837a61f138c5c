//! The RTL with every check on: its assertions, the rules of its ports, lockstep and the counters.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use heddle_hdl::Design;
use heddle_isa::abi::LINE_BYTES;
use heddle_isa::control::{COUNTER_BITS, Counter, FaultKind};
use heddle_isa::{Config, WARP_SIZE};
use heddle_runtime::hardware::pins::Pins;
use heddle_runtime::hardware::{DramOptions, Driver, RtlOptions};
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{End, EngineError, Fault, Launch, Memory, Outcome};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Test;
use super::port::{Port, Window};
use super::tally::Tally;
use crate::Lockstep;
use crate::fuzz::{Rig, Symptom, Trial};

/// Code, constant banks and local memory each move to a place of this size, above all near memory.
const WINDOW_BYTES: u32 = 16 << 20;
const FIRST_FAR_ADDRESS: u32 = 256 << 20;
/// The cycles for which instructions already picked may still issue after a fault has ended a launch.
const HALTING_CYCLES: u64 = 4;

/// Far more cycles than any launch takes that lockstep does not watch for a hang.
const UNWATCHED_LIMIT: u64 = 1_000_000;

/// The registers that say which block is next.
const NEXT_BLOCK: [&str; 3] = ["grid_walker.next_x", "grid_walker.next_y", "grid_walker.next_z"];
const COUNTER_MASK: u64 = (1 << COUNTER_BITS) - 1;
/// Every counter's register holds this much. Only that of the cycles holds a whole count.
const RECENT_MASK: u64 = 0x7f;

#[derive(Default)]
struct Watchers {
    lockstep: Option<Lockstep>,
    tally: Tally,
}

/// Lets the engine deliver events to watchers that the bench can still reach.
#[derive(Clone, Default)]
struct Relay(Arc<Mutex<Watchers>>);

impl Relay {
    fn watchers(&self) -> MutexGuard<'_, Watchers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Relay {
    fn begin(&mut self, launch: &Launch, memory: &Memory) {
        let mut watchers = self.watchers();
        watchers.tally = Tally::default();
        watchers.lockstep.iter_mut().for_each(|it| it.begin(launch, memory));
    }

    fn event(&mut self, cycle: u64, event: &Event) -> Result<(), Mismatch> {
        let mut watchers = self.watchers();
        watchers.tally.event(cycle, event);
        watchers.lockstep.iter_mut().try_for_each(|it| it.event(cycle, event))
    }

    fn idle(&mut self, cycles: u64) -> Result<(), Mismatch> {
        self.watchers().lockstep.iter_mut().try_for_each(|it| it.idle(cycles))
    }

    fn end(&mut self, outcome: &Outcome, memory: &Memory) -> Result<(), Mismatch> {
        self.watchers().lockstep.iter_mut().try_for_each(|it| it.end(outcome, memory))
    }
}

/// One design, compiled once for any number of tests.
pub struct Bench {
    pub rig: Rig,
    pub(super) driver: Driver,
    relay: Relay,
    /// Where the GPU is told that its code, local memory and constant banks are.
    places: Vec<u32>,
    /// The counters that this machine has a register for.
    counters: Vec<Counter>,
    /// What they start the next launch from, so that a short launch reaches their upper bits.
    head_starts: BTreeMap<Counter, u64>,
    /// A test's own windows. With any, nothing else is moved.
    pub windows: Vec<Window>,
    /// The L2 keeps its lines from one launch to the next. The driver cannot purge what has been moved, so
    /// that must then stay the same.
    pub keeps_l2: bool,
    /// The cycles after which a launch that should end is taken to hang.
    pub limit: u64,
    /// The clock edges of all launches so far.
    pub edges: u64,
    /// Whether a launch has reached `limit`.
    pub hung: bool,
    /// The last cycle of the last launch.
    pub last_cycle: u64,
    /// Whether [`Self::skip_to`] works, which it does not in a replaced grid walker.
    pub(super) can_skip: bool,
}

/// The path of a counter's register.
fn register_of(counter: &Counter) -> String {
    format!("counters.{}", counter.name())
}

impl Bench {
    pub fn new(
        design: &Design,
        config: &Config,
        mut options: RtlOptions,
    ) -> Result<Self, EngineError> {
        let mut counters = Counter::ALL.to_vec();
        counters.retain(|counter| design.has_signal(&register_of(counter)));
        let can_skip = design.has_signal(NEXT_BLOCK[0]);
        let next_block = NEXT_BLOCK.into_iter().filter(|_| can_skip).map(str::to_owned);
        options.deposits = counters.iter().map(register_of).chain(next_block).collect();
        Ok(Self {
            driver: Driver::new(config, &options.dram),
            rig: Rig::with_options(design, config, options)?,
            relay: Relay::default(),
            places: Vec::new(),
            counters,
            head_starts: BTreeMap::new(),
            windows: Vec::new(),
            keeps_l2: false,
            limit: 0,
            edges: 0,
            hung: false,
            last_cycle: 0,
            can_skip,
        })
    }

    pub fn config(&self) -> &Config {
        self.rig.machine()
    }

    /// Every test reads the trace, which a replaced SM does not have, and may launch a small block of two warps.
    pub fn suits(&self, test: Test) -> bool {
        let has_room = self.config().occupancy(2 * WARP_SIZE as u32, 24, 1024).blocks > 0;
        self.rig.is_in_lockstep() && has_room && (test.needs)(self)
    }

    /// Starts afresh in a random state, in lockstep, before a memory under stress.
    pub fn restart(&mut self, seed: u64, memory_latency: usize, mut dram: DramOptions) {
        let mut config = self.config().clone();
        config.memory_latency = memory_latency;
        dram.stress = Some(seed);
        self.driver = Driver::new(&config, &dram);
        self.relay.watchers().lockstep = Some(Lockstep::new(&config));
        self.rig.engine().restart(&config, seed, vec![Box::new(self.relay.clone())]);

        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let count = (u32::MAX - FIRST_FAR_ADDRESS) / (2 * WINDOW_BYTES);
        let slots = rand::seq::index::sample(random, count as usize, 2 + heddle_isa::abi::BANKS);
        let place = |slot: usize| {
            let offset = random.random_range(0..WINDOW_BYTES) & !(LINE_BYTES as u32 - 1);
            FIRST_FAR_ADDRESS + slot as u32 * 2 * WINDOW_BYTES + offset
        };
        self.places = slots.into_iter().map(place).collect();
        self.windows.clear();
        self.keeps_l2 = false;
        // Ones at the bottom make the first count carry far.
        let head_start = |&counter: &Counter| {
            let start = random.random::<u64>() | u64::MAX >> random.random_range(24..64);
            (counter, start & if counter == Counter::Cycles { COUNTER_MASK } else { RECENT_MASK })
        };
        self.head_starts = self.counters.iter().map(head_start).collect();
    }

    /// Runs a seed's random kernel with nothing moved and no counter checked.
    pub(super) fn run_trial(&mut self, seed: u64) -> Result<(), String> {
        let ran = self.rig.run_watched(&Trial::new(seed, self.config()), self.limit, None);
        let report = ran.map_err(|failure| {
            self.hung |= failure.symptom() == Symptom::Hang;
            failure.to_string()
        })?;
        self.edges += report.outcome.counters.get(Counter::Cycles).unwrap_or(0);
        Ok(())
    }

    /// What `s2r` reads as the clock when the next launch begins.
    pub fn first_clock(&self) -> u64 {
        self.head_starts.get(&Counter::Cycles).copied().unwrap_or(0)
    }

    /// The cycles from the last issue of `pc` to the end of its launch.
    pub fn cycles_since(&self, pc: u32) -> u64 {
        self.relay
            .watchers()
            .tally
            .issued
            .get(&pc)
            .map_or(0, |at| self.last_cycle.saturating_sub(*at))
    }

    /// Makes the next launch begin at this block, as if those before it had run.
    pub fn skip_to(&mut self, block: [u32; 3]) -> Result<(), EngineError> {
        self.leave_lockstep();
        NEXT_BLOCK
            .iter()
            .zip(block)
            .try_for_each(|(path, at)| self.rig.engine().deposit(path, at.into()))
    }

    /// Until the next restart. The model holds all memory up to an address, and decodes all code up
    /// to a pc, so a test of far ones says what it expects instead.
    pub fn leave_lockstep(&mut self) {
        self.relay.watchers().lockstep = None;
        self.limit = self.limit.min(UNWATCHED_LIMIT);
    }

    /// Until the next restart, nothing is moved, so every far address reads as zeros.
    pub fn leave_in_place(&mut self) {
        self.places.clear();
    }

    pub fn pins(&mut self) -> &mut impl Pins {
        self.rig.engine().pins()
    }

    /// The launch as the GPU is told of it, and the windows that make that true.
    fn moved(&self, launch: &Launch) -> (Launch, Vec<Window>) {
        let (mut moved, mut windows) = (launch.clone(), self.windows.clone());
        if windows.is_empty() && self.config().address_bits == 32 {
            let addresses = [&mut moved.code_address, &mut moved.local_address];
            for (address, &far) in addresses.into_iter().chain(&mut moved.banks).zip(&self.places) {
                let near = std::mem::replace(address, far);
                windows.push(Window { far, near, bytes: WINDOW_BYTES });
            }
        }
        (moved, windows)
    }

    pub fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
    ) -> Result<Outcome, EngineError> {
        self.rig.engine().begin(launch, memory);
        let (moved, windows) = self.moved(launch);
        let head_starts = std::mem::take(&mut self.head_starts);
        for (counter, &start) in &head_starts {
            self.rig.engine().deposit(&register_of(counter), start)?;
        }
        if !self.keeps_l2 {
            self.driver.empty_l2();
        }
        let mut port = Port::new(self.rig.engine().pins(), &windows);
        let outcome = self.driver.launch(&mut port, &moved, memory, max_cycles, &mut |_| {});
        let traffic = port.traffic;
        self.last_cycle = traffic.interrupt.unwrap_or(traffic.cycle);
        let mut outcome = outcome?;
        self.edges += traffic.edges;
        let counted = |(counter, total): (Counter, u64)| {
            let start = head_starts.get(&counter).copied().unwrap_or(0);
            // Bits that no counter has are kept, so that a check objects to them.
            (counter, total.wrapping_sub(start) & COUNTER_MASK | total & !COUNTER_MASK)
        };
        outcome.counters = outcome.counters.iter().map(counted).collect();

        let cycle = traffic.interrupt.unwrap_or(max_cycles);
        let ended = self.relay.end(&outcome, memory);
        ended.map_err(|mismatch| EngineError::Mismatch { cycle, mismatch })?;
        let watchers = self.relay.watchers();
        let checked = match outcome.end {
            End::Completed if self.config().counters => {
                watchers.tally.check(self.config(), (launch, memory), &traffic, &outcome.counters)
            }
            // A fault halts only the SM that has raised it. The others are cut off from memory.
            End::Fault(Fault { kind, .. })
                if kind != FaultKind::BusError
                    && self.config().sms == 1
                    && watchers.tally.last_issue > cycle + HALTING_CYCLES =>
            {
                Err("instructions issue after a fault".to_owned())
            }
            _ => Ok(()),
        };
        self.hung |= matches!(outcome.end, End::CycleLimit(_)) && max_cycles == self.limit;
        checked.map(|()| outcome).map_err(|message| EngineError::Hardware { cycle, message })
    }
}
