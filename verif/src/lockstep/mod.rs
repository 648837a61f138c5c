//! Lockstep: the model follows the hardware's trace, and objects to the first thing that differs.
//!
//! The model executes an instruction when the hardware issues it, and then *owes* its writes and
//! stores. Each later event must settle one of those debts, and none may be left at the end. A
//! register takes its value from the trace once that has been checked, so an undefined or racing
//! value is adopted where it first appears and checked everywhere that it goes.

mod atomics;
mod blocks;
mod early;
mod finish;
mod hang;
mod history;
mod issue;
mod loads;
mod memories;
mod order;
mod outgoing;
mod report;
mod results;
mod shadow;
mod stores;

use std::collections::VecDeque;

use heddle_isa::Config;
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{End, Launch, Memory, Outcome};

use self::blocks::Blocks;
use self::early::HeldIssue;
use self::finish::Faults;
pub(crate) use self::hang::patience;
pub(crate) use self::issue::CANNOT_FOLLOW;
use self::memories::Device;
use self::outgoing::Outgoing;
use self::report::mismatch;
use self::shadow::Shadow;
use self::stores::Store;
use crate::model::Code;

/// An [`Observer`] that checks the simulated RTL against the golden model.
///
/// It checks each instruction's pc and masks, every write of a register or predicate, every store and
/// atomic, barriers, that each block runs once, faults, hangs, the counts of instructions and splits,
/// and all of device memory at the end. A racing load may return any value that its byte has held
/// during the launch, unless a barrier or the thread's own accesses order it before or after that
/// value, or the value was overwritten before the warp's last fence. A volatile load has such a fence
/// of its own.
///
/// Warps reach a barrier in the order in which they issue. If more warps race for a barrier than its
/// count, the hardware may rightly group them otherwise, and lockstep then objects.
pub struct Lockstep {
    config: Config,
    checker: Option<Checker>,
}

impl Lockstep {
    /// A checker for this machine.
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), checker: None }
    }

    fn checker(&mut self) -> Result<&mut Checker, Mismatch> {
        self.checker.as_mut().ok_or_else(|| mismatch("the trace began before any launch"))
    }
}

/// What is known of one launch.
struct Checker {
    launch: Launch,
    code: Code,
    device: Device,
    blocks: Blocks,
    /// The last warp to start in each slot.
    slots: Vec<Option<Shadow>>,
    /// The issues that the model has yet to follow, oldest first.
    held: VecDeque<HeldIssue>,
    /// Issued and not wholly performed, oldest first. They may outlive their warps.
    stores: Vec<Store>,
    /// For each SM, which has so many slots.
    outgoing: Vec<Outgoing>,
    sm_slots: usize,
    /// The next store or atomic travels with the last.
    continues_request: bool,
    faults: Faults,
    warp_instructions: u64,
    thread_instructions: u64,
    divergent_branches: u64,
}

impl Observer for Lockstep {
    fn begin(&mut self, launch: &Launch, memory: &Memory) {
        self.checker = Some(Checker {
            launch: launch.clone(),
            code: Code::new(&self.config),
            device: Device::new(&self.config, launch, memory),
            blocks: Blocks::new(&self.config, launch),
            slots: (0..self.config.sms * self.config.warps).map(|_| None).collect(),
            held: VecDeque::new(),
            stores: Vec::new(),
            outgoing: (0..self.config.sms).map(|_| Outgoing::default()).collect(),
            sm_slots: self.config.warps,
            continues_request: false,
            faults: Faults::default(),
            warp_instructions: 0,
            thread_instructions: 0,
            divergent_branches: 0,
        });
    }

    fn event(&mut self, cycle: u64, event: &Event) -> Result<(), Mismatch> {
        let checker = self.checker()?;
        checker.catch_up(cycle)?;
        match *event {
            Event::Start { warp, block, index, mask } => checker.start(warp, block, index, mask),
            Event::Issue { warp, pc, active, executed } => {
                checker.held.push_back(HeldIssue { cycle, warp, pc, active, executed });
                checker.catch_up(cycle)
            }
            Event::Write { warp, register, mask, ref data } => {
                checker.write(warp, register, mask, data)
            }
            Event::Predicate { warp, predicate, value } => {
                checker.predicate(warp, predicate, value)
            }
            Event::Store { warp, mask, bytes, ref address, ref data } => {
                checker.store(warp, mask, bytes, address, data)
            }
            Event::Atomic { warp, lane, address, operands } => {
                checker.atomic(warp, lane as usize, address, operands)
            }
            Event::SameRequest => {
                checker.continues_request = true;
                Ok(())
            }
            Event::Sent { sm } => checker.sent(sm),
            _ => Err(mismatch(format!("lockstep cannot check {event:?}"))),
        }
    }

    fn idle(&mut self, cycles: u64) -> Result<(), Mismatch> {
        self.checker()?.catch_up(u64::MAX)?;
        if cycles < patience(&self.config) { Ok(()) } else { Err(self.checker()?.blame()) }
    }

    fn end(&mut self, outcome: &Outcome, memory: &Memory) -> Result<(), Mismatch> {
        let checker = self.checker()?;
        if !matches!(outcome.end, End::CycleLimit(_)) {
            checker.catch_up(u64::MAX)?;
        }
        checker.finish(outcome, memory)
    }
}
