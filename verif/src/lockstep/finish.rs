//! Checks how a launch ends: with a fault that was due, or with nothing left undone.

use std::collections::HashMap;

use heddle_isa::WARP_SIZE;
use heddle_isa::control::{Counter, FaultKind};
use heddle_runtime::trace::Mismatch;
use heddle_runtime::{End, Fault, Memory, Outcome};

use super::Checker;
use super::report::{Site, block_name, lane_list, mismatch};
use crate::model::{Action, block_at};

/// More faults than any machine can have in flight.
const MAX_IN_FLIGHT: usize = 1 << 16;

/// The faults that the hardware may report. Several can be in flight, and any may arrive first.
#[derive(Default)]
pub struct Faults {
    /// Those that have happened. The launch must end with one.
    pub due: Vec<(Site, Fault)>,
    /// The lanes that have used an undefined address, by block, warp and pc.
    possible: HashMap<([u32; 3], u32, u32), u32>,
}

impl Faults {
    pub fn allow(&mut self, site: &Site, lanes: u32) {
        if lanes != 0 {
            *self.possible.entry((site.block, site.index, site.pc)).or_default() |= lanes;
        }
    }

    pub fn check_not_overdue(&self) -> Result<(), Mismatch> {
        if self.due.len() > MAX_IN_FLIGHT {
            self.check_none("the hardware carries on")
        } else {
            Ok(())
        }
    }

    fn check_none(&self, hardware: &str) -> Result<(), Mismatch> {
        let Some((site, fault)) = self.due.first() else { return Ok(()) };
        Err(site.mismatch(format!("the model has {}, but {hardware}", describe(fault))))
    }
}

fn describe(fault: &Fault) -> String {
    let Fault { kind, block, thread, pc, address } = *fault;
    let (kind, block) = (kind.description(), block_name(block));
    format!("a fault ({kind}) in {block}, thread {thread}, pc {pc}, address {address:#x}")
}

impl Checker {
    pub(super) fn finish(&mut self, outcome: &Outcome, memory: &Memory) -> Result<(), Mismatch> {
        match &outcome.end {
            End::CycleLimit(_) => Ok(()),
            End::Fault(fault) if self.explains(fault) => Ok(()),
            End::Fault(fault) => {
                let hardware = format!("the hardware reports {}", describe(fault));
                self.faults.check_none(&hardware)?;
                Err(Mismatch {
                    pc: Some(fault.pc),
                    ..mismatch(hardware + ", but the model does not")
                })
            }
            End::Completed => {
                self.faults.check_none("the hardware completes")?;
                self.check_nothing_undone()?;
                self.check_counters(outcome)?;
                self.device.compare(memory)
            }
        }
    }

    fn explains(&mut self, fault: &Fault) -> bool {
        let (index, lane) = (fault.thread / WARP_SIZE as u32, fault.thread % WARP_SIZE as u32);
        let due = |same: fn(&Fault, &Fault) -> bool| {
            self.faults.due.iter().any(|due| same(&due.1, fault))
        };
        match fault.kind {
            // The memory behind the port is no part of the model, and neither is radiation.
            FaultKind::BusError => true,
            _ if fault.is_damage() => true,
            FaultKind::BlockTooLarge => self.blocks.capacity == 0,
            // Which thread notices is a matter of timing.
            FaultKind::BarrierDeadlock => {
                due(|own, its| (own.kind, own.block) == (its.kind, its.block))
            }
            _ if due(Fault::eq) => true,
            FaultKind::IllegalAddress | FaultKind::MisalignedAddress => {
                let possible = self.faults.possible.get(&(fault.block, index, fault.pc));
                possible.is_some_and(|lanes| lanes >> lane & 1 != 0)
            }
            // An illegal instruction is not traced.
            FaultKind::IllegalInstruction => {
                let mut warps = self.slots.iter().flatten().map(|shadow| &shadow.warp);
                let there = warps.any(|warp| {
                    (warp.block, warp.index, warp.threads.pc()) == (fault.block, index, fault.pc)
                        && warp.threads.active() >> lane & 1 != 0
                });
                there
                    && self.code.fetch(fault.pc, &self.launch, &self.device.memory).action
                        == Action::Illegal
            }
            _ => false,
        }
    }

    fn check_nothing_undone(&mut self) -> Result<(), Mismatch> {
        for shadow in self.slots.iter_mut().flatten() {
            if !shadow.warp.threads.exited() {
                let (pc, threads) = shadow.warp.threads.position();
                let word = self.code.fetch(pc, &self.launch, &self.device.memory).word;
                let what = format!("the launch completes, with {} still here", lane_list(threads));
                return Err(shadow.site(pc, word).mismatch(what));
            }
            shadow.settle_all("the launch completed")?;
        }
        if let Some(store) = self.stores.first() {
            let lanes = lane_list(store.owed_lanes());
            return Err(store.site.mismatch(format!("the store was never performed in {lanes}")));
        }
        if let Some(sm) = self.outgoing.iter().position(|writes| !writes.is_empty()) {
            return Err(mismatch(format!("the launch completes, but a write never left SM {sm}")));
        }
        let unstarted = Some(self.blocks.next).filter(|&next| next < self.launch.blocks());
        match self.blocks.running().next().or(unstarted) {
            Some(number) => {
                let block = block_name(block_at(self.launch.grid, number));
                Err(mismatch(format!("the launch completes, but a warp of {block} never started")))
            }
            None => Ok(()),
        }
    }

    fn check_counters(&self, outcome: &Outcome) -> Result<(), Mismatch> {
        for (counter, model) in [
            (Counter::WarpInstructions, self.warp_instructions),
            (Counter::ThreadInstructions, self.thread_instructions),
            (Counter::DivergentBranches, self.divergent_branches),
        ] {
            if let Some(hardware) = outcome.counters.get(counter).filter(|&count| count != model) {
                let name = counter.name();
                return Err(mismatch(format!(
                    "`{name}` differs: hardware {hardware}, model {model}"
                )));
            }
        }
        Ok(())
    }
}
