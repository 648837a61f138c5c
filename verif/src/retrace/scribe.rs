//! Turns an engine's trace into a log.
//!
//! An instruction's results come some time after its issue, and out of order. So the scribe is a reorder buffer:
//! it holds each instruction until that one and all before it have their results.

use std::collections::VecDeque;

use heddle_isa::{Config, Register, Slot, WARP_SIZE};
use heddle_runtime::profile::Stall;
use heddle_runtime::trace::Event;
use heddle_runtime::{Fault, Launch, Memory};

use super::{Actual, Entry, Log, Machine, Start, Wait};
use crate::model::{Lanes, lanes, vector};

enum Held {
    Start(Start),
    Issue(Issue),
}

struct Issue {
    slot: u32,
    time: u64,
    pc: u32,
    active: u32,
    actual: Actual,
}

impl Issue {
    fn is_complete(&self) -> bool {
        self.actual.writes.iter().all(|&(_, written, _)| written == self.actual.executed)
    }
}

/// Writes the log of one launch.
pub struct Scribe {
    machine: Machine,
    /// Whether the engine tells what it writes to registers. The golden model has no need to.
    hears_writes: bool,
    held: VecDeque<Held>,
    /// How many have left `held`.
    released: usize,
    /// For each slot, the numbers among all that were ever held of its instructions that lack results.
    incomplete: Vec<Vec<usize>>,
    log: Log,
    /// Whether the hardware has done what the model cannot follow, or a thread has faulted.
    has_ended: bool,
    fault: Option<Fault>,
}

impl Scribe {
    /// `hears_writes` says that the engine's trace has [`Event::Write`].
    pub fn new(config: &Config, launch: &Launch, memory: &Memory, hears_writes: bool) -> Self {
        Self {
            machine: Machine::new(config, launch, memory.clone()),
            hears_writes,
            held: VecDeque::new(),
            released: 0,
            incomplete: vec![Vec::new(); config.sms * config.warps],
            log: Log::default(),
            has_ended: false,
            fault: None,
        }
    }

    /// Hears of an event.
    pub fn event(&mut self, time: u64, event: &Event) {
        let has_slot = |slot: u32| (slot as usize) < self.incomplete.len();
        match *event {
            _ if self.has_ended => {}
            Event::Start { warp: slot, block, index, .. } if has_slot(slot) => {
                self.held.push_back(Held::Start(Start { slot, block, index }));
            }
            Event::Issue { warp: slot, pc, active, executed } if has_slot(slot) => {
                let decoded = self.machine.decode(pc);
                let writes = self.hears_writes && executed != 0 && decoded.d != Register::ZERO;
                let words = 0..if writes { decoded.word.registers_in(Slot::D) } else { 0 };
                let writes =
                    Vec::from_iter(words.map(|it| (vector(decoded.d, it), 0, [0; WARP_SIZE])));
                let number = self.released + self.held.len();
                self.incomplete[slot as usize].extend((!writes.is_empty()).then_some(number));
                let actual = Actual { executed, writes };
                self.held.push_back(Held::Issue(Issue { slot, time, pc, active, actual }));
            }
            Event::Write { warp, register, mask, ref data } if has_slot(warp) => {
                self.write(warp as usize, register, mask, data);
            }
            _ => {}
        }
        let is_ready = |held: &mut Held| !matches!(held, Held::Issue(it) if !it.is_complete());
        while let Some(held) = self.held.pop_front_if(is_ready) {
            self.release(held);
        }
    }

    /// Hears that a slot's reason for waiting has changed.
    pub fn wait(&mut self, cycle: u64, slot: u32, stall: Option<Stall>) {
        let wait = u32::try_from(cycle).map(|cycle| Wait { cycle, slot: slot as u16, stall });
        self.log.waits.extend(wait);
    }

    /// What it has logged since it was last asked, if that is at least so many entries.
    pub fn take(&mut self, least: usize) -> Option<Log> {
        (self.log.entries.len() >= least).then(|| std::mem::take(&mut self.log))
    }

    /// The rest of the log, and the fault that it ends before, if it does. An instruction that never got its
    /// results gets the model's.
    pub fn finish(mut self) -> (Log, Option<Fault>) {
        std::mem::take(&mut self.held).into_iter().for_each(|held| self.release(held));
        (self.log, self.fault)
    }

    fn write(&mut self, slot: usize, register: u32, mask: u32, data: &Lanes) {
        for (place, number) in self.incomplete[slot].iter().enumerate() {
            let Held::Issue(issue) = &mut self.held[number - self.released] else { continue };
            let Actual { executed, writes } = &mut issue.actual;
            let is_owed = |it: &&mut (Register, u32, _)| {
                u32::from(it.0.0) == register && mask & *executed & !it.1 != 0
            };
            if let Some((_, written, values)) = writes.iter_mut().find(is_owed) {
                *written |= mask & *executed;
                lanes(mask).for_each(|lane| values[lane] = data[lane]);
                if issue.is_complete() {
                    self.incomplete[slot].remove(place);
                }
                return;
            }
        }
    }

    fn release(&mut self, held: Held) {
        self.released += 1;
        match held {
            _ if self.has_ended => {}
            Held::Start(start) if start.index < self.machine.launch.block_warps() => {
                self.machine.start(&start);
                self.log.entries.push(Entry::Start(Box::new(start)));
            }
            Held::Issue(Issue { slot, time, pc, active, actual })
                if self
                    .machine
                    .next_in(slot as usize)
                    .is_some_and(|it| (it.pc, it.active) == (pc, active)) =>
            {
                match self.machine.issue(slot as usize, Some(&actual)) {
                    Ok(agrees) => {
                        self.log.issue(slot as u16, time, (!agrees).then(|| Box::new(actual)))
                    }
                    Err(fault) => (self.fault, self.has_ended) = (Some(fault), true),
                }
            }
            // Lockstep says what is wrong.
            _ => self.has_ended = true,
        }
    }
}
