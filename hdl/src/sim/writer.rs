//! Turns a cluster's steps into routines.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bells::Bells;
use super::clusters::Cluster;
use super::flatten::Target;
use super::readers::{Interests, Readers, Topics, Users};
use super::routine::{Access, Body, Instruction, Local, Routines, Sequence, Use};
use super::schedule::Step;
use super::state::{Slot, State};
use super::tasks::{Fact, Phase, TaskId, Tasks, Test, Work};
use crate::netlist::Op;

/// A choice among more items than this is an indexed load.
const MOST_SELECTED: usize = 3;

/// A value that was loaded longer ago than this is loaded again, to spare registers.
const RELOAD_DISTANCE: usize = 24;

/// What all the sets of tasks of an island share.
pub(super) struct Surroundings<'a> {
    pub state: &'a mut State,
    pub routines: &'a mut Routines,
    pub bells: &'a Bells,
    pub users: &'a Users,
}

pub(super) struct Writer<'a> {
    tasks: &'a Tasks,
    readers: &'a Readers,
    around: Surroundings<'a>,
    /// Whether each task's value is needed where it is no longer at hand.
    is_stored: Vec<bool>,
    slots: Vec<Option<Slot>>,
    tables: FxHashMap<&'a [TaskId], Slot>,
    /// The facts of the branches now open.
    holding: Vec<Fact>,
}

/// The number of the cluster that is being written, and its topics.
type Within<'a> = (u32, &'a FxHashMap<Fact, Topics>);

impl<'a> Writer<'a> {
    pub fn new(
        tasks: &'a Tasks,
        clusters: &[Cluster],
        readers: &'a Readers,
        around: Surroundings<'a>,
    ) -> Self {
        let mut writer = Writer {
            tasks,
            readers,
            around,
            is_stored: vec![false; tasks.list.len()],
            slots: vec![None; tasks.list.len()],
            tables: FxHashMap::default(),
            holding: Vec::new(),
        };
        tasks.observed.iter().flatten().for_each(|&limb| writer.is_stored[limb as usize] = true);
        let mut at_hand = vec![None; tasks.list.len()];
        clusters.iter().for_each(|it| writer.find_stored(&it.steps, 0, &mut at_hand));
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
            (&Work::Compute(Op::Input(index)), _) => self.around.state.inputs[index as usize],
            (&Work::Compute(Op::Register(index)), _) => self.around.state.cells[index as usize],
            (_, Some(slot)) => slot,
            (_, None) => {
                let slot = self.around.state.slot(self.tasks[id].width);
                self.around.state.write(slot, self.constant(id).unwrap_or(0));
                slot
            }
        };
        *self.slots[id as usize].insert(slot)
    }

    /// The routine that runs those of these numbered clusters that must.
    pub fn phase<'c>(&mut self, clusters: impl Iterator<Item = (Within<'c>, &'c Cluster)>) -> Use {
        let mut sequence = Sequence::new(self.around.bells);
        for (within, cluster) in clusters {
            let body = sequence.body(self.around.routines);
            self.around.bells.begin(body, within.0);
            if cluster.has_twins {
                body.call(self.routine(within, &cluster.steps));
            } else {
                self.steps(body, within, &cluster.steps);
            }
            body.end();
            body.end();
        }
        sequence.finish(self.around.routines)
    }

    fn routine(&mut self, within: Within, steps: &[Step]) -> Use {
        let mut body = Body::new(self.around.bells);
        self.around.state.allocate(0, 8);
        self.steps(&mut body, within, steps);
        body.finish(self.around.routines)
    }

    fn steps(&mut self, body: &mut Body, within @ (cluster, topics): Within, steps: &[Step]) {
        for step in steps {
            match step {
                &Step::Run(id) => match &self.tasks[id].work {
                    Work::Compute(op) => self.compute(body, id, op),
                    &Work::Effect(target, _) => self.effect(body, id, target),
                },
                Step::If(fact, steps) => {
                    let tested = self.value(body, fact.task);
                    body.begin(tested, fact.test);
                    if let Some(&topic) = topics.get(fact) {
                        self.around.bells.heed(body, cluster, topic);
                    }
                    self.holding.push(*fact);
                    self.steps(body, within, steps);
                    self.holding.pop();
                    body.end();
                }
                Step::Call(steps) => body.call(self.routine(within, steps)),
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
            return body.constant(value, self.tasks[id].width);
        }
        let is_stored = self.is_stored[id as usize] || self.tasks[id].phase == Phase::Given;
        let is_usable = |&&local: &&Local| {
            !is_stored || body.instructions.len() - local as usize <= RELOAD_DISTANCE
        };
        if let Some(&local) = body.loaded.get(&id).or(body.computed.get(&id)).filter(is_usable) {
            return local;
        }
        let local = body.load(self.slot(id));
        body.loaded.insert(id, local);
        local
    }

    fn column(&mut self, body: &mut Body, column: u32, address: TaskId) -> Access {
        let (place, address) =
            (self.around.state.columns[column as usize], self.value(body, address));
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
            body.store(access, local, None, &self.readers.values[id as usize]);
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
            let first = self.around.state.allocate(entries.len() * stride, stride);
            for (position, entry) in entries.into_iter().enumerate() {
                self.around
                    .state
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
        let nobody = &Interests::new();
        match target {
            Target::Cell(cell) => {
                let current = self.around.state.cells[cell as usize];
                let next =
                    Slot { offset: current.offset + self.around.state.cell_bytes, ..current };
                let (access, value) = (body.access(next, None), self.value(body, operands[0]));
                body.store(access, value, condition, nobody);
            }
            Target::Column(column) => {
                let (access, value) =
                    (self.column(body, column, operands[0]), self.value(body, operands[1]));
                body.store(access, value, condition, &self.around.users.columns[column as usize]);
            }
            Target::Flag(flag) => {
                let slot = Slot { offset: self.around.state.flags.start + flag as usize, width: 1 };
                let raised = condition.unwrap_or_else(|| body.constant(1, 1));
                body.update(slot, Op::Or, raised);
            }
        }
    }
}
