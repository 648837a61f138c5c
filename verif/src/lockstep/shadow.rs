//! A warp as the model has it: its values, which of them are defined, and the writes that it is
//! owed.

use std::sync::Arc;

use bitvec::BitArr;
use heddle_isa::field::{self, Special};
use heddle_isa::{Condition, Instruction, Opcode, Operand, Predicate, Register};
use heddle_runtime::trace::Mismatch;

use super::history::{History, Sightings};
use super::order::{Origin, Past};
use super::report::{Site, lane_list, mismatch};
use crate::model::{Access, Action, Decoded, Lanes, Warp, lanes, shuffle_source};

type RegisterSet = BitArr!(for Register::COUNT + 1, in u64);

fn set_of(registers: impl Iterator<Item = Register>) -> RegisterSet {
    let mut set = RegisterSet::ZERO;
    registers.for_each(|register| set.set(register.0.into(), true));
    set
}

pub struct Shadow {
    pub warp: Warp,
    pub slot: u32,
    /// Its block's number in the grid.
    pub block: u64,
    /// The lanes in which each register and predicate has been written.
    pub defined: [u32; Register::COUNT + 1],
    pub defined_predicates: [u32; Predicate::COUNT + 1],
    /// Whether it has waited at a barrier, and every vote at the last was defined.
    pub tally_defined: bool,
    /// Whether one of its parked threads has voted with an undefined predicate.
    pub vote_undefined: bool,
    pub past: Arc<Past>,
    /// The `issue` of its last fence.
    pub fenced: u64,
    pub writes: Vec<Write>,
    pub predicate_writes: Vec<PredicateWrite>,
    pub local: History,
    pub sightings: Sightings,
}

/// A register that an issued instruction has yet to write.
pub struct Write {
    pub site: Site,
    pub register: Register,
    /// The lanes still to come.
    pub owed: u32,
    /// The lanes that may come, but that may fault instead.
    pub optional: u32,
    /// The lanes whose values can be checked.
    pub known: u32,
    pub source: Source,
    /// Each lane's value, or for a load its address.
    pub lanes: Lanes,
}

/// Where a write's values come from.
pub enum Source {
    Computed,
    /// This word of a load, whose origin is that of lane 0.
    Loaded(Access, usize, Origin),
    /// This word of what an atomic finds, in the lanes for which memory has `performed` it.
    Exchanged {
        issue: u64,
        word: usize,
        performed: u32,
    },
}

/// A predicate that an issued instruction has yet to write, or need not if `executed` is empty.
pub struct PredicateWrite {
    pub site: Site,
    pub predicate: Predicate,
    pub executed: u32,
    pub known: u32,
    pub value: u32,
}

/// The warp that an event names.
pub fn occupant<'a>(
    slots: &'a mut [Option<Shadow>],
    slot: u32,
    deed: &str,
) -> Result<&'a mut Shadow, Mismatch> {
    let shadow = slots.get_mut(slot as usize).and_then(Option::as_mut);
    shadow.ok_or_else(|| mismatch(format!("slot {slot} {deed}, but no warp has started there")))
}

impl Shadow {
    pub fn new(warp: Warp, slot: u32, block: u64) -> Self {
        let mut shadow = Self {
            warp,
            slot,
            block,
            defined: [0; _],
            defined_predicates: [0; _],
            tally_defined: false,
            vote_undefined: false,
            past: Arc::default(),
            fenced: 0,
            writes: Vec::new(),
            predicate_writes: Vec::new(),
            local: History::default(),
            sightings: Sightings::default(),
        };
        shadow.defined[usize::from(Register::ZERO.0)] = u32::MAX;
        shadow.defined_predicates[usize::from(Predicate::TRUE.0)] = u32::MAX;
        shadow
    }

    pub fn site(&self, pc: u32, word: Instruction) -> Site {
        Site { slot: self.slot, block: self.warp.block, index: self.warp.index, pc, word }
    }

    /// How a mismatch names the warp when no instruction is to blame.
    pub fn name(&self) -> String {
        let block = super::report::block_name(self.warp.block);
        format!("{block}, warp {} (slot {})", self.warp.index, self.slot)
    }

    pub fn known(&self, register: Register) -> u32 {
        self.defined[usize::from(register.0)]
    }

    pub fn known_condition(&self, condition: Condition) -> u32 {
        self.defined_predicates[usize::from(condition.predicate.0)]
    }

    /// The lanes in which `b` is defined, unless it is a constant.
    pub fn known_b(&self, decoded: &Decoded) -> u32 {
        if let Operand::Register(b) = decoded.b { self.known(b) } else { u32::MAX }
    }

    /// The executing lanes whose results follow from what is defined.
    pub fn known_results(&self, decoded: &Decoded, executed: u32, constant: u32) -> u32 {
        let (word, a) = (decoded.word, self.known(decoded.a));
        let predicates = self.known_condition(decoded.ps) & self.known_condition(decoded.pq);
        let others = executed & self.known_b(decoded) & self.known(decoded.c) & predicates;
        let all_if = |known: bool| if known { executed } else { 0 };
        match word.opcode() {
            Some(Opcode::S2r) => all_if(match word.get(field::SPECIAL) {
                Special::Clock | Special::ClockHigh | Special::Sm | Special::BlockSlot => false,
                Special::Tally => self.tally_defined,
                _ => true,
            }),
            // Only the hardware knows what these mean.
            Some(opcode) if Opcode::CUSTOM.contains(&opcode) => 0,
            Some(Opcode::Vote) => all_if(others == executed),
            Some(Opcode::Shfl) => lanes(others).fold(0, |known, lane| {
                let b = self.warp.b(decoded, lane, constant);
                let c = self.warp.c(decoded, lane, constant);
                let source = shuffle_source(word.get(field::SHUFFLE), lane, b, c).unwrap_or(lane);
                known | ((a | !executed) >> source & 1) << lane
            }),
            _ if decoded.action == Action::ComputeDouble => {
                word.registers_read().fold(others, |known, register| known & self.known(register))
            }
            _ => others & a,
        }
    }

    /// The registers that arithmetic instructions have yet to write.
    pub fn awaited_from_arithmetic(&self) -> RegisterSet {
        let computed = self.writes.iter().filter(|it| matches!(it.source, Source::Computed));
        set_of(computed.map(|write| write.register))
    }

    /// Requires that what an instruction reads or writes is owed nothing more.
    pub fn settle_for(&mut self, site: &Site) -> Result<(), Mismatch> {
        if self.writes.is_empty() && self.predicate_writes.is_empty() {
            return Ok(());
        }
        let word = site.word;
        let registers = word.registers_read().chain(word.registers_written());
        let predicates = word.predicates_read().chain(word.predicate_written());
        self.settle(
            set_of(registers),
            predicates.fold(0, |set, predicate| set | 1 << predicate.0),
            || format!("`{word}` issued at pc {}", site.pc),
        )
    }

    /// Requires that the warp is owed nothing at all, now that `event` has happened.
    pub fn settle_all(&mut self, event: &str) -> Result<(), Mismatch> {
        self.settle(!RegisterSet::ZERO, u8::MAX, || event.to_owned())
    }

    fn settle(
        &mut self,
        registers: RegisterSet,
        predicates: u8,
        event: impl Fn() -> String,
    ) -> Result<(), Mismatch> {
        let missing = |site: &Site, name: String, lanes| {
            let lanes = lane_list(lanes);
            Err(site.mismatch(format!("{name} was not written in {lanes} before {}", event())))
        };
        for write in self.writes.extract_if(.., |write| registers[usize::from(write.register.0)]) {
            if write.owed & !write.optional != 0 {
                return missing(&write.site, write.register.to_string(), write.owed);
            }
            self.defined[usize::from(write.register.0)] &= !write.owed;
        }
        let due = |write: &mut PredicateWrite| predicates >> write.predicate.0 & 1 != 0;
        for write in self.predicate_writes.extract_if(.., due) {
            if write.executed != 0 {
                return missing(&write.site, write.predicate.to_string(), write.executed);
            }
        }
        Ok(())
    }
}
