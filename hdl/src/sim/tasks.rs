//! The work of one cycle as a list of tasks, each after those that it needs.
//!
//! Conditions come before what they select, so a task can be skipped on the word of any
//! condition that lies on all of its paths to a result.

use smallvec::{SmallVec, smallvec};

use super::flatten::{Effect, Flat, Target};
use super::hierarchy::InstanceId;
use super::limbs::Limbs;
use crate::netlist::{NodeId, Op};

/// A longer conjunction is cheaper to compute once than to test again for each user.
const MOST_CONJUNCTS: usize = 4;

pub(super) type TaskId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Test {
    Is(u32),
    AtLeast(u32),
}

/// A statement about a task's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Fact {
    pub task: TaskId,
    pub test: Test,
}

impl Fact {
    /// That a value is not zero, or that it is.
    pub fn bit(task: TaskId, value: bool) -> Self {
        Fact { task, test: if value { Test::AtLeast(1) } else { Test::Is(0) } }
    }
}

pub(super) type Facts = SmallVec<[Fact; MOST_CONJUNCTS]>;

pub(super) enum Work {
    Compute(Op),
    /// Happens when all the facts hold. Each is computed only if those before it hold.
    Effect(Target, Facts),
}

/// When a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Hash, PartialOrd, Ord)]
pub(super) enum Phase {
    /// Never: it is a constant or state, which is simply there.
    #[default]
    Given,
    /// After an edge, for what is observed and depends on no input.
    AfterEdge,
    /// After an edge or a change of input, for what is observed.
    AfterInput,
    /// At an edge.
    AtEdge,
}

pub(super) const RUNNING_PHASES: [Phase; 3] = [Phase::AfterEdge, Phase::AfterInput, Phase::AtEdge];

pub(super) struct Task {
    pub work: Work,
    pub width: usize,
    pub operands: SmallVec<[TaskId; 4]>,
    pub owner: InstanceId,
    pub phase: Phase,
}

pub(super) struct Tasks {
    pub list: Vec<Task>,
    /// The limbs of each observed signal.
    pub observed: Vec<SmallVec<[TaskId; 2]>>,
    /// The reads of each column, which must come before its write.
    pub reads: Vec<Vec<TaskId>>,
}

impl std::ops::Index<TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.list[id as usize]
    }
}

impl Task {
    /// The first phase that may rely on the value: it does not change without that phase rerunning.
    pub fn known_from(&self) -> Phase {
        if matches!(self.work, Work::Compute(Op::Input(_))) {
            Phase::AfterInput
        } else {
            self.phase
        }
    }

    /// A rough count of machine instructions.
    pub fn cost(&self) -> usize {
        match &self.work {
            Work::Compute(Op::Concat) => self.operands.len(),
            Work::Compute(Op::Choose | Op::Reverse) => 3,
            Work::Compute(_) => 1,
            Work::Effect(_, facts) if facts.is_empty() => 2,
            Work::Effect(..) => 4,
        }
    }

    /// The tasks whose values this one reads.
    pub fn sources(&self) -> impl Iterator<Item = TaskId> {
        let facts: &[Fact] = if let Work::Effect(_, facts) = &self.work { facts } else { &[] };
        facts.iter().map(|fact| fact.task).chain(self.operands.iter().copied())
    }
}

impl Tasks {
    /// What it takes to compute the `observed` signals of `flat`, and to carry out `effects`.
    pub fn of(flat: &Flat, observed: &[Limbs], effects: &[Effect]) -> Self {
        let mut tasks = Tasks {
            list: Vec::new(),
            observed: Vec::new(),
            reads: vec![Vec::new(); flat.columns.len()],
        };
        let merits = merits(flat);
        let mut ids = vec![None; flat.graph.len()];
        let mut add = |tasks: &mut Tasks, node| tasks.add_cone(flat, &merits, &mut ids, node);
        for limbs in observed {
            let limbs = limbs.iter().map(|&limb| add(&mut tasks, limb)).collect();
            tasks.observed.push(limbs);
        }
        tasks.mark_observed();

        // State is found in an order that differs from lane to lane; its origin does not.
        let mut effects: Vec<_> = effects.iter().collect();
        effects.sort_by_key(|effect| match effect.target {
            Target::Cell(cell) => (0, flat.cells[cell as usize].origin),
            Target::Column(column) => (1, flat.columns[column as usize].origin),
            Target::Flag(flag) => (2, (0, flag, 0)),
        });
        let mut last = Vec::new();
        for effect in effects {
            let enable = add(&mut tasks, effect.enable);
            let always = flat.graph.is_ones(effect.enable);
            let facts = if always { Facts::new() } else { tasks.conjuncts(enable, true) };
            let operands = effect.operands.iter().map(|&node| add(&mut tasks, node)).collect();
            let work = Work::Effect(effect.target, facts);
            last.push(Task { work, width: 0, operands, owner: effect.owner, phase: Phase::AtEdge });
        }
        tasks.list.extend(last);
        tasks
    }

    fn add_cone(
        &mut self,
        flat: &Flat,
        merits: &[u32],
        ids: &mut [Option<TaskId>],
        root: NodeId,
    ) -> TaskId {
        let mut stack: SmallVec<[NodeId; 8]> = smallvec![root];
        while let Some(&id) = stack.last() {
            if ids[id as usize].is_some() {
                stack.pop();
                continue;
            }
            let node = &flat.graph[id];
            let mut sources = node.operands.clone();
            let merit = |position: usize| merits[sources[position] as usize];
            if (node.op == Op::And || node.op == Op::Or && node.width == 1) && merit(1) > merit(0) {
                sources.swap(0, 1);
            }
            let Some(operands) = sources.iter().map(|&source| ids[source as usize]).collect()
            else {
                stack.extend(sources.into_iter().rev());
                continue;
            };
            let task = self.list.len() as TaskId;
            if let Op::AsyncRead(column) = node.op {
                self.reads[column as usize].push(task);
            }
            let phase = if sources.is_empty() { Phase::Given } else { Phase::AtEdge };
            let (work, owner) = (Work::Compute(node.op.clone()), flat.owners[id as usize]);
            self.list.push(Task { work, width: node.width, operands, owner, phase });
            ids[id as usize] = Some(task);
        }
        ids[root as usize].expect("the root was added last")
    }

    /// Moves the tasks so far, which are those that observed signals need, to the early phases.
    fn mark_observed(&mut self) {
        for id in 0..self.list.len() {
            let mut operands = self.list[id].operands.iter();
            let follows_input = operands.any(|&it| self[it].known_from() == Phase::AfterInput);
            if self.list[id].phase != Phase::Given {
                self.list[id].phase =
                    if follows_input { Phase::AfterInput } else { Phase::AfterEdge };
            }
        }
    }

    /// Facts that together say that the bit `task` has this value.
    pub fn conjuncts(&self, task: TaskId, value: bool) -> Facts {
        let mut facts = Facts::new();
        let mut pending: SmallVec<[_; 8]> = smallvec![(task, value)];
        while let Some((task, value)) = pending.pop() {
            let has_room = facts.len() + pending.len() + 2 <= MOST_CONJUNCTS;
            match (&self[task].work, &self[task].operands[..], value) {
                (Work::Compute(Op::Not), &[inverse], _) => pending.push((inverse, !value)),
                (Work::Compute(Op::And), &[a, b], true)
                | (Work::Compute(Op::Or), &[a, b], false)
                    if has_room =>
                {
                    pending.extend([(b, value), (a, value)]);
                }
                _ => facts.push(Fact::bit(task, value)),
            }
        }
        facts
    }
}

/// How good each node is as the first operand of an AND or OR, which decides whether the second
/// is computed. State is free, and a value with many users is needed anyway.
fn merits(flat: &Flat) -> Vec<u32> {
    let ids = || 0..flat.graph.len() as NodeId;
    let mut merits = vec![0; flat.graph.len()];
    let enables = flat.effects.iter().map(|effect| &effect.enable);
    for &operand in ids().flat_map(|id| &flat.graph[id].operands).chain(enables) {
        merits[operand as usize] += 1;
    }
    for id in ids() {
        let node = &flat.graph[id];
        let operands = node.operands.iter().map(|&operand| merits[operand as usize]);
        merits[id as usize] = match node.op {
            Op::Input(_) | Op::Register(_) => u32::MAX / 2 + merits[id as usize],
            Op::Not => operands.fold(merits[id as usize], u32::max),
            _ => merits[id as usize],
        };
    }
    merits
}
