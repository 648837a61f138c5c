//! Finds which clusters must hear when a value changes.
//!
//! A cluster need not run again until something changes that it read the last time. What it read depends on the
//! branches that it took, so each of its main branches has a bit, called a *topic*. The cluster's *bell* is two sets of
//! topics: those in which something has changed, and those that it heeds, since it took their branches. It runs when
//! the two sets meet. So the data on a bus may change all day, and wakes no cluster whose branch on `valid` was skipped.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::clusters::Cluster;
use super::flatten::{Flat, Target};
use super::hierarchy::Hierarchy;
use super::schedule::Step;
use super::tasks::{Fact, TaskId, Tasks, Work};
use crate::netlist::Op;

/// A set of topics.
pub(super) type Topics = u16;

/// The topic of what a cluster reads outside its main branches.
pub(super) const ALWAYS: Topics = 1;
/// No topic, but a note that a cluster has run in this cycle.
pub(super) const HAS_RUN: Topics = 1 << (Topics::BITS - 1);
const MOST_BRANCHES: usize = Topics::BITS as usize - 2;

/// A cluster's number, counted through all sets of tasks, and the topics under which it reads or writes something.
pub(super) type Interest = (u32, Topics);
/// Ascending, with no cluster twice.
pub(super) type Interests = SmallVec<[Interest; 2]>;

/// Who reads and who writes each piece of state.
pub(super) struct Users {
    pub inputs: Vec<Interests>,
    pub cells: Vec<Interests>,
    pub columns: Vec<Interests>,
    pub cell_writers: Vec<Option<Interest>>,
}

/// What one set of tasks has beside that.
pub(super) struct Readers {
    /// For each task, the other clusters that read its value.
    pub values: Vec<Interests>,
    /// For each cluster, the topic of each main branch.
    pub topics: Vec<FxHashMap<Fact, Topics>>,
}

impl Users {
    pub fn new(flat: &Flat) -> Self {
        Self {
            inputs: vec![Interests::new(); flat.input_widths.len()],
            cells: vec![Interests::new(); flat.cells.len()],
            columns: vec![Interests::new(); flat.columns.len()],
            cell_writers: vec![None; flat.cells.len()],
        }
    }
}

impl Readers {
    /// Has a bell that belongs to no cluster rung whenever a task's value changes.
    pub fn announce(
        &mut self,
        tasks: &Tasks,
        id: TaskId,
        (bell, topic): Interest,
        users: &mut Users,
    ) {
        let interests = match tasks[id].work {
            Work::Compute(Op::Input(input)) => &mut users.inputs[input as usize],
            Work::Compute(Op::Register(cell)) => &mut users.cells[cell as usize],
            _ => &mut self.values[id as usize],
        };
        match interests.last_mut().filter(|last| last.0 == bell) {
            Some((_, topics)) => *topics |= topic,
            None => interests.push((bell, topic)),
        }
    }
}

/// Calls `visit` with each task that the steps read or run, whether they run it, and the facts that hold there.
fn walk(
    tasks: &Tasks,
    steps: &[Step],
    open: &mut Vec<Fact>,
    visit: &mut impl FnMut(TaskId, bool, &[Fact]),
) {
    for step in steps {
        match step {
            &Step::Run(id) => {
                tasks[id].sources().for_each(|source| visit(source, false, open));
                visit(id, true, open);
            }
            Step::If(fact, steps) => {
                visit(fact.task, false, open);
                open.push(*fact);
                walk(tasks, steps, open, visit);
                open.pop();
            }
            Step::Call(steps) => walk(tasks, steps, open, visit),
        }
    }
}

/// A topic for each of the branches with the most in them. Twin lanes get the same, so that their code stays alike.
fn choose_topics(tasks: &Tasks, hierarchy: &Hierarchy, steps: &[Step]) -> FxHashMap<Fact, Topics> {
    let mut lanes = FxHashMap::<_, IndexSet<Fact, FxBuildHasher>>::default();
    let mut weights = IndexMap::<_, usize, FxBuildHasher>::default();
    let mut kinds = FxHashMap::default();
    walk(tasks, steps, &mut Vec::new(), &mut |_, is_run, open| {
        for &fact in open.iter().filter(|_| is_run) {
            let kind = *kinds.entry(fact).or_insert_with(|| {
                let lane = hierarchy.instances[tasks[fact.task].owner].lane;
                let number = lanes.entry(lane).or_default().insert_full(fact).0;
                let entry = weights.entry((hierarchy.instances[lane].index, number));
                let kind = entry.index();
                entry.or_default();
                kind
            });
            weights[kind] += 1;
        }
    });
    let mut ranking = Vec::from_iter(0..weights.len());
    ranking.sort_by_key(|&kind| std::cmp::Reverse(weights[kind]));
    ranking.truncate(MOST_BRANCHES);
    let topic = |kind| ranking.iter().position(|&it| it == kind).map(|rank| ALWAYS << (1 + rank));
    kinds.into_iter().filter_map(|(fact, kind)| Some((fact, topic(kind)?))).collect()
}

fn add(interests: &mut Interests, (cluster, topic): Interest) {
    match interests.last_mut().filter(|last| last.0 == cluster) {
        Some((_, topics)) if (*topics | topic) & ALWAYS != 0 => *topics = ALWAYS,
        Some((_, topics)) => *topics |= topic,
        None => interests.push((cluster, topic)),
    }
}

/// Adds these clusters, which are numbered from `first`, to the `users`.
pub(super) fn readers(
    tasks: &Tasks,
    hierarchy: &Hierarchy,
    (first, clusters): (u32, &[Cluster]),
    users: &mut Users,
) -> Readers {
    let mut values = vec![Interests::new(); tasks.list.len()];
    let mut homes = vec![u32::MAX; tasks.list.len()];
    let study = |(cluster, Cluster { steps, .. }): (u32, &Cluster)| {
        let topics = choose_topics(tasks, hierarchy, steps);
        walk(tasks, steps, &mut Vec::new(), &mut |id, is_run, open| {
            let topic = open.iter().rev().find_map(|fact| topics.get(fact));
            let interest = (cluster, topic.copied().unwrap_or(ALWAYS));
            if is_run {
                homes[id as usize] = cluster;
            }
            match (&tasks[id].work, is_run) {
                (&Work::Compute(Op::Input(input)), _) => {
                    add(&mut users.inputs[input as usize], interest)
                }
                (&Work::Compute(Op::Register(cell)), _) => {
                    add(&mut users.cells[cell as usize], interest)
                }
                (&Work::Compute(Op::AsyncRead(column)), true) => {
                    add(&mut users.columns[column as usize], interest)
                }
                (&Work::Effect(Target::Cell(cell), _), _) => {
                    users.cell_writers[cell as usize] = Some(interest)
                }
                _ if homes[id as usize] < cluster => add(&mut values[id as usize], interest),
                _ => {}
            }
        });
        topics
    };
    let topics = (first..).zip(clusters).map(study).collect();
    Readers { values, topics }
}
