//! Finds each task's *guard*: facts that hold whenever the task's value matters.
//!
//! A task that is skipped leaves an old value behind. Whatever reads that value is itself
//! unneeded, and no operation can trap, so running a task under fewer facts is always safe.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::flatten::Target;
use super::hierarchy::{Hierarchy, Instance, InstanceId};
use super::implied::{Implications, WIDEST_SET};
use super::tasks::{Fact, Phase, TaskId, Tasks, Test, Work};
use crate::netlist::Op;

const MOST_FACTS: usize = 16;

/// The least work that is worth a branch on an enable, which the processor predicts well.
pub(super) const SMALLEST_REGION: usize = 10;

/// The least work that is worth a branch on data.
const SMALLEST_DATA_REGION: usize = 24;

/// One level of the nest of regions that a task belongs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Region {
    When(Fact),
    Lane(InstanceId),
}

/// The regions around each task, outermost first.
pub(super) struct Nests {
    nests: Vec<Vec<Region>>,
    /// Absent for a task that nothing needs.
    of_task: Vec<Option<u32>>,
}

impl Nests {
    pub fn is_needed(&self, task: TaskId) -> bool {
        self.of_task[task as usize].is_some()
    }

    pub fn of(&self, task: TaskId) -> &[Region] {
        self.of_task[task as usize].map_or(&[], |nest| &self.nests[nest as usize])
    }

    /// The tasks that must run before this one, but for those that its first `depth` regions test.
    pub fn needs(&self, tasks: &Tasks, id: TaskId, depth: usize) -> impl Iterator<Item = TaskId> {
        let facts = self.of(id)[depth..].iter().filter_map(|region| match region {
            Region::When(fact) => Some(fact.task),
            Region::Lane(_) => None,
        });
        let reads: &[TaskId] = match tasks[id].work {
            Work::Effect(Target::Column(column), _) => &tasks.reads[column as usize],
            _ => &[],
        };
        facts.chain(tasks[id].sources()).chain(reads.iter().copied())
    }
}

/// Indices of facts, ascending.
type FactSet = SmallVec<[u32; MOST_FACTS]>;

struct Guards<'a> {
    tasks: &'a Tasks,
    implied: &'a Implications,
    facts: IndexSet<Fact, FxBuildHasher>,
    of_task: Vec<Option<FactSet>>,
}

impl Guards<'_> {
    fn with(&mut self, guard: &FactSet, facts: &[Fact]) -> FactSet {
        let mut set = guard.clone();
        // The newest facts are the innermost, and guard the least.
        set.truncate(MOST_FACTS - facts.len());
        let implied = self.implied;
        for &fact in facts.iter().chain(facts.iter().flat_map(|&fact| implied.of(fact))) {
            if set.len() == MOST_FACTS {
                break;
            }
            let index = self.facts.insert_full(fact).0 as u32;
            if let Err(position) = set.binary_search(&index) {
                set.insert(position, index);
            }
        }
        set
    }

    /// Notes that `task` is needed when `guard` and `facts` hold.
    fn need(&mut self, task: TaskId, guard: &FactSet, facts: &[Fact]) {
        let settled = self.of_task[task as usize].as_ref().is_some_and(|set| set.is_empty());
        if settled || self.tasks[task].phase == Phase::Given {
            return;
        }
        let set = self.with(guard, facts);
        match &mut self.of_task[task as usize] {
            Some(common) => common.retain(|fact| set.contains(fact)),
            none => *none = Some(set),
        }
    }

    fn propagate(&mut self, id: TaskId) {
        let (tasks, task) = (self.tasks, &self.tasks[id]);
        if let Work::Effect(_, facts) = &task.work {
            let always = FactSet::new();
            for (position, fact) in facts.iter().enumerate() {
                self.need(fact.task, &always, &facts[..position]);
            }
            self.need(id, &always, facts);
        }
        let Some(guard) = &mut self.of_task[id as usize] else { return };
        // A part of an enable that is also data may come before a fact that guards it.
        guard.retain(|&mut fact| {
            let tested = self.facts[fact as usize].task;
            tested < id || tasks[tested].phase == Phase::Given
        });
        let guard = guard.clone();
        for (position, &operand) in task.operands.iter().enumerate() {
            let first = task.operands[0];
            let facts = match (&task.work, position) {
                (_, 0) => SmallVec::new(),
                (Work::Compute(Op::Select), _) => tasks.conjuncts(first, position == 1),
                (Work::Compute(Op::And), _) if task.width == 1 => tasks.conjuncts(first, true),
                (Work::Compute(Op::And), _) if task.width <= WIDEST_SET => {
                    smallvec::smallvec![Fact::bit(first, true)]
                }
                (Work::Compute(Op::Or), _) if task.width == 1 => tasks.conjuncts(first, false),
                (Work::Compute(Op::Choose), _) => {
                    let test =
                        if position + 1 == task.operands.len() { Test::AtLeast } else { Test::Is };
                    smallvec::smallvec![Fact { task: first, test: test(position as u32 - 1) }]
                }
                _ => SmallVec::new(),
            };
            self.need(operand, &guard, &facts);
        }
    }
}

pub(super) fn nests(tasks: &Tasks, hierarchy: &Hierarchy) -> Nests {
    let implied = &Implications::new(tasks);
    let mut guards = Guards {
        tasks,
        implied,
        facts: IndexSet::default(),
        of_task: vec![None; tasks.list.len()],
    };
    for &limb in tasks.observed.iter().flatten() {
        guards.need(limb, &FactSet::new(), &[]);
    }
    (0..tasks.list.len() as TaskId).rev().for_each(|id| guards.propagate(id));

    let mut weights = vec![0; guards.facts.len()];
    let mut least = vec![SMALLEST_DATA_REGION; guards.facts.len()];
    for (task, guard) in tasks.list.iter().zip(&guards.of_task) {
        for &fact in guard.iter().flatten() {
            weights[fact as usize] += task.cost();
            if matches!(task.work, Work::Effect(..)) {
                least[fact as usize] = SMALLEST_REGION;
            }
        }
    }
    // Facts from outside a lane go around it, so that one branch skips every lane.
    let lane_of = |owner: InstanceId| {
        let Instance { lane, unit, is_in_a_row, .. } = hierarchy.instances[owner];
        // A lane that holds a whole unit has a routine for each cluster anyway.
        (lane > unit || lane == unit && is_in_a_row).then_some(lane)
    };
    let nest = |guard: &FactSet, lane: Option<InstanceId>, phase: Phase| {
        let fact = |index: u32| guards.facts[index as usize];
        let is_inside =
            |index: u32| lane.is_some() && lane_of(tasks[fact(index).task].owner) == lane;
        let mut kept = guard.clone();
        kept.retain(|&mut it| {
            weights[it as usize] >= least[it as usize] && tasks[fact(it).task].known_from() <= phase
        });
        // A fact is not worth a branch if a stronger one skips nearly as much.
        let all = kept.clone();
        kept.retain(|&mut weak| {
            !all.iter().any(|&strong| {
                strong != weak
                    && weights[weak as usize] < weights[strong as usize] + SMALLEST_DATA_REGION
                    && implied.of(fact(strong)).contains(&fact(weak))
            })
        });
        kept.sort_by_key(|&it| (is_inside(it), std::cmp::Reverse(weights[it as usize]), fact(it)));
        let mut nest: Vec<_> = kept.iter().map(|&index| Region::When(fact(index))).collect();
        if let Some(lane) = lane {
            nest.insert(kept.partition_point(|&index| !is_inside(index)), Region::Lane(lane));
        }
        nest
    };
    let mut nests = Vec::new();
    let mut known = FxHashMap::default();
    let of_task = tasks.list.iter().zip(&guards.of_task).map(|(task, guard)| {
        let (guard, lane) = (guard.as_ref()?, lane_of(task.owner));
        Some(*known.entry((guard, lane, task.phase)).or_insert_with(|| {
            nests.push(nest(guard, lane, task.phase));
            nests.len() as u32 - 1
        }))
    });
    Nests { of_task: of_task.collect(), nests }
}
