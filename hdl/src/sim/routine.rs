//! Turns steps into routines: straight lists of instructions that name no address.
//!
//! Addresses are kept beside each use of a routine, so twin lanes give the very same routine.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::flatten::Target;
use super::schedule::Step;
use super::state::{CACHE_LINE, Slot, State};
use super::tasks::{Fact, Phase, TaskId, Tasks, Test, Work};
use crate::netlist::Op;

/// A choice among more items than this is an indexed load.
const MOST_SELECTED: usize = 3;

/// A value that was loaded longer ago than this is loaded again, to spare registers.
const RELOAD_DISTANCE: usize = 24;

/// The position of the instruction that made a value.
pub(super) type Local = u32;

/// An address, by its position in the list of the routine's use.
pub(super) type Reference = u32;

/// Memory that holds `width` bits, perhaps some number of strides on from the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub reference: Reference,
    pub width: usize,
    pub index: Option<(Local, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Instruction {
    Constant {
        value: u64,
        width: usize,
    },
    Compute {
        op: Op,
        width: usize,
        operands: SmallVec<[Local; 4]>,
    },
    Load(Access),
    /// Loads from the state's offset `offset`.
    LoadAt {
        offset: Local,
        width: usize,
    },
    /// Stores `value`, if there is no condition or it is set.
    Store {
        access: Access,
        value: Local,
        condition: Option<Local>,
    },
    /// Runs the instructions up to the matching `End` if the test passes.
    If(Local, Test),
    End,
    Call {
        routine: usize,
        record: Reference,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Address {
    State(usize),
    /// The record of a use of a routine.
    Record(Use),
}

/// One place where a routine is called.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub routine: usize,
    pub index: usize,
}

/// Each routine, after those that it calls, with the addresses of each of its uses.
pub(super) type Routines = IndexMap<Vec<Instruction>, Vec<Vec<Address>>, FxBuildHasher>;

/// The routine being written.
#[derive(Default)]
struct Body {
    instructions: Vec<Instruction>,
    addresses: Vec<Address>,
    /// Values that the branches now open have computed or loaded.
    computed: FxHashMap<TaskId, Local>,
    loaded: FxHashMap<TaskId, Local>,
}

impl Body {
    fn push(&mut self, instruction: Instruction) -> Local {
        self.instructions.push(instruction);
        self.instructions.len() as Local - 1
    }

    fn refer(&mut self, address: Address) -> Reference {
        self.addresses.push(address);
        self.addresses.len() as Reference - 1
    }

    fn access(&mut self, slot: Slot, index: Option<(Local, usize)>) -> Access {
        Access { reference: self.refer(Address::State(slot.offset)), width: slot.width, index }
    }

    fn compute(&mut self, op: Op, width: usize, operands: &[Local]) -> Local {
        self.push(Instruction::Compute { op, width, operands: operands.into() })
    }
}

pub(super) struct Writer<'a> {
    tasks: &'a Tasks,
    state: &'a mut State,
    /// Whether each task's value is needed where it is no longer at hand.
    is_stored: Vec<bool>,
    slots: Vec<Option<Slot>>,
    tables: FxHashMap<&'a [TaskId], Slot>,
    /// The facts of the branches now open.
    holding: Vec<Fact>,
    pub routines: Routines,
}

impl<'a> Writer<'a> {
    pub fn new<'s>(
        tasks: &'a Tasks,
        state: &'a mut State,
        pieces: impl Iterator<Item = &'s Vec<Step>>,
    ) -> Self {
        let mut writer = Writer {
            tasks,
            state,
            is_stored: vec![false; tasks.list.len()],
            slots: vec![None; tasks.list.len()],
            tables: FxHashMap::default(),
            holding: Vec::new(),
            routines: Routines::default(),
        };
        tasks.observed.iter().flatten().for_each(|&limb| writer.is_stored[limb as usize] = true);
        let mut at_hand = vec![None; tasks.list.len()];
        pieces.for_each(|steps| writer.find_stored(steps, 0, &mut at_hand));
        writer
    }

    /// `at_hand` has the call depth of each value whose branch is still open.
    fn find_stored(&mut self, steps: &[Step], calls: usize, at_hand: &mut [Option<usize>]) {
        for step in steps {
            match step {
                &Step::Run(id) => {
                    let task = &self.tasks[id];
                    let items = self.indexed_items(id).unwrap_or_default();
                    let read = task
                        .operands
                        .iter()
                        .copied()
                        .chain(self.untested(id).map(|fact| fact.task));
                    let distant = read.filter(|&source| at_hand[source as usize] != Some(calls));
                    let stored: SmallVec<[_; 8]> = distant.chain(items.iter().copied()).collect();
                    stored.into_iter().for_each(|source| self.is_stored[source as usize] = true);
                    at_hand[id as usize] = Some(calls);
                }
                Step::If(fact, body) => {
                    self.is_stored[fact.task as usize] |=
                        at_hand[fact.task as usize] != Some(calls);
                    self.holding.push(*fact);
                    self.find_stored(body, calls, at_hand);
                    self.holding.pop();
                }
                Step::Call(body) => self.find_stored(body, calls + 1, at_hand),
            }
        }
        for step in steps {
            if let &Step::Run(id) = step {
                at_hand[id as usize] = None;
            }
        }
    }

    /// The items of a choice that is made by an indexed load.
    fn indexed_items(&self, id: TaskId) -> Option<&'a [TaskId]> {
        let task = &self.tasks[id];
        let items = task.operands.get(1..)?;
        (matches!(task.work, Work::Compute(Op::Choose)) && items.len() > MOST_SELECTED)
            .then_some(items)
    }

    /// The conditions of an effect that no branch around it has tested.
    fn untested(&self, id: TaskId) -> impl Iterator<Item = Fact> {
        let facts: &[Fact] =
            if let Work::Effect(_, facts) = &self.tasks[id].work { facts } else { &[] };
        facts.iter().copied().filter(|fact| !self.holding.contains(fact))
    }

    fn constant(&self, id: TaskId) -> Option<u64> {
        let Work::Compute(Op::Constant(value)) = &self.tasks[id].work else { return None };
        value.try_into().ok()
    }

    /// Where a value is kept.
    pub fn slot(&mut self, id: TaskId) -> Slot {
        let slot = match (&self.tasks[id].work, self.slots[id as usize]) {
            (&Work::Compute(Op::Input(index)), _) => self.state.inputs[index as usize],
            (&Work::Compute(Op::Register(index)), _) => self.state.cells[index as usize],
            (_, Some(slot)) => slot,
            (_, None) => {
                let slot = self.state.slot(self.tasks[id].width);
                self.state.write(slot, self.constant(id).unwrap_or(0));
                slot
            }
        };
        *self.slots[id as usize].insert(slot)
    }

    /// The routine for a piece of a part.
    pub fn piece(&mut self, steps: &[Step]) -> Use {
        self.state.allocate(0, CACHE_LINE);
        self.routine(steps)
    }

    fn routine(&mut self, steps: &[Step]) -> Use {
        let mut body = Body::default();
        self.state.allocate(0, 8);
        self.steps(&mut body, steps);
        let entry = self.routines.entry(body.instructions);
        let (routine, uses) = (entry.index(), entry.or_default());
        uses.push(body.addresses);
        Use { routine, index: uses.len() - 1 }
    }

    fn steps(&mut self, body: &mut Body, steps: &[Step]) {
        for step in steps {
            match step {
                &Step::Run(id) => match &self.tasks[id].work {
                    Work::Compute(op) => self.compute(body, id, op),
                    &Work::Effect(target, _) => self.effect(body, id, target),
                },
                Step::If(fact, steps) => {
                    let tested = self.value(body, fact.task);
                    body.push(Instruction::If(tested, fact.test));
                    self.holding.push(*fact);
                    self.steps(body, steps);
                    self.holding.pop();
                    body.push(Instruction::End);
                    body.loaded.clear();
                }
                Step::Call(steps) => {
                    let callee = self.routine(steps);
                    let record = body.refer(Address::Record(callee));
                    body.push(Instruction::Call { routine: callee.routine, record });
                    body.loaded.clear();
                }
            }
        }
        for step in steps {
            if let Step::Run(id) = step {
                body.computed.remove(id);
            }
        }
    }

    fn value(&mut self, body: &mut Body, id: TaskId) -> Local {
        if let Some(value) = self.constant(id) {
            return body.push(Instruction::Constant { value, width: self.tasks[id].width });
        }
        let is_stored = self.is_stored[id as usize] || self.tasks[id].phase == Phase::Given;
        let is_usable = |&&local: &&Local| {
            !is_stored || body.instructions.len() - local as usize <= RELOAD_DISTANCE
        };
        if let Some(&local) = body.loaded.get(&id).or(body.computed.get(&id)).filter(is_usable) {
            return local;
        }
        let access = body.access(self.slot(id), None);
        let local = body.push(Instruction::Load(access));
        body.loaded.insert(id, local);
        local
    }

    fn column(&mut self, body: &mut Body, column: u32, address: TaskId) -> Access {
        let (place, address) = (self.state.columns[column as usize], self.value(body, address));
        body.access(place.first, Some((address, place.stride)))
    }

    fn compute(&mut self, body: &mut Body, id: TaskId, op: &Op) {
        let task = &self.tasks[id];
        let local = if let &Op::AsyncRead(column) = op {
            let access = self.column(body, column, task.operands[0]);
            body.push(Instruction::Load(access))
        } else if let Some(items) = self.indexed_items(id) {
            self.indexed_choice(body, task.operands[0], items)
        } else {
            let operands: SmallVec<[_; 4]> =
                task.operands.iter().map(|&it| self.value(body, it)).collect();
            body.compute(op.clone(), task.width, &operands)
        };
        body.computed.insert(id, local);
        if self.is_stored[id as usize] {
            let access = body.access(self.slot(id), None);
            body.push(Instruction::Store { access, value: local, condition: None });
        }
    }

    /// Looks the index up in a table: of the items if they are constants, else of their offsets.
    fn indexed_choice(&mut self, body: &mut Body, index: TaskId, items: &'a [TaskId]) -> Local {
        let width = self.tasks[items[0]].width;
        let is_constant = items.iter().all(|&item| self.constant(item).is_some());
        let entry_width = if is_constant { width } else { 32 };
        let stride = super::state::bytes_for(entry_width);
        if !self.tables.contains_key(items) {
            let entry = |&item: &TaskId| match self.constant(item) {
                Some(value) if is_constant => value,
                _ => self.slot(item).offset as u64,
            };
            let mut entries: Vec<u64> = items.iter().map(entry).collect();
            entries.resize(items.len().next_power_of_two(), entries[items.len() - 1]);
            let first = self.state.allocate(entries.len() * stride, stride);
            for (position, entry) in entries.into_iter().enumerate() {
                self.state
                    .write(Slot { offset: first + position * stride, width: entry_width }, entry);
            }
            self.tables.insert(items, Slot { offset: first, width: entry_width });
        }
        let index = self.value(body, index);
        let access = body.access(self.tables[items], Some((index, stride)));
        let entry = body.push(Instruction::Load(access));
        if is_constant { entry } else { body.push(Instruction::LoadAt { offset: entry, width }) }
    }

    fn effect(&mut self, body: &mut Body, id: TaskId, target: Target) {
        let mut condition = None;
        for fact in self.untested(id).collect::<SmallVec<[_; 4]>>() {
            let bit = self.value(body, fact.task);
            let holds =
                if fact.test == Test::Is(0) { body.compute(Op::Not, 1, &[bit]) } else { bit };
            condition =
                Some(condition.map_or(holds, |rest| body.compute(Op::And, 1, &[rest, holds])));
        }
        let operands = &self.tasks[id].operands;
        let (access, value) = match target {
            Target::Cell(cell) => {
                let current = self.state.cells[cell as usize];
                let next = Slot { offset: current.offset + self.state.cell_bytes, ..current };
                (body.access(next, None), self.value(body, operands[0]))
            }
            Target::Column(column) => {
                (self.column(body, column, operands[0]), self.value(body, operands[1]))
            }
            Target::Flag(flag) => {
                let slot = Slot { offset: self.state.flags.start + flag as usize, width: 1 };
                // A conditional store writes in every cycle, and all threads share the flags' lines.
                let branch = condition.map(|it| body.push(Instruction::If(it, Test::AtLeast(1))));
                let access = body.access(slot, None);
                let value = body.push(Instruction::Constant { value: 1, width: 1 });
                body.push(Instruction::Store { access, value, condition: None });
                return body.instructions.extend(branch.map(|_| Instruction::End));
            }
        };
        body.push(Instruction::Store { access, value, condition });
    }
}
