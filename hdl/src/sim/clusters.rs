//! Groups tasks into *clusters*, each of which runs only when something that it reads has changed.
//!
//! A cluster is the logic of one unit. A unit needs several only when a path leaves it and comes back within a cycle,
//! as from a request to its `ready`. Smaller clusters would skip more, but lose as much in telling each other of changes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::guards::Nests;
use super::hierarchy::{Hierarchy, InstanceId};
use super::schedule::{Scheduler, Step};
use super::tasks::{Phase, RUNNING_PHASES, TaskId, Tasks};

pub(super) struct Cluster {
    pub unit: InstanceId,
    /// Whether another unit may have the very same code.
    pub has_twins: bool,
    pub phase: Phase,
    pub steps: Vec<Step>,
}

/// Tasks of one unit.
struct Layer {
    unit: InstanceId,
    level: u32,
    members: Vec<TaskId>,
}

struct Grouper<'a> {
    tasks: &'a Tasks,
    nests: &'a Nests,
    hierarchy: &'a Hierarchy<'a>,
    /// How often a unit is left on the way from each task to a result. Leaving a layer always lowers the level, so no
    /// path comes back to it.
    levels: Vec<u32>,
}

/// Each after those that it needs.
pub(super) fn clusters(tasks: &Tasks, nests: &Nests, hierarchy: &Hierarchy) -> Vec<Cluster> {
    let mut grouper = Grouper { tasks, nests, hierarchy, levels: vec![0; tasks.list.len()] };
    let (mut scheduler, mut clusters) = (Scheduler::new(tasks, nests), Vec::new());
    for phase in RUNNING_PHASES {
        let layers = grouper.layers(phase);
        for Layer { unit, mut members, .. } in grouper.merge(layers) {
            members.sort_unstable();
            let (has_twins, steps) = (hierarchy.has_twins(unit), scheduler.order(&members, 0));
            clusters.push(Cluster { unit, has_twins, phase, steps });
        }
    }
    clusters
}

impl Grouper<'_> {
    fn unit(&self, id: TaskId) -> InstanceId {
        self.hierarchy.instances[self.tasks[id].owner].unit
    }

    fn runs_in(&self, phase: Phase, id: TaskId) -> bool {
        self.tasks[id].phase == phase && self.nests.is_needed(id)
    }

    /// Those in its own phase.
    fn needs(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.nests
            .needs(self.tasks, id, 0)
            .filter(move |&it| self.runs_in(self.tasks[id].phase, it))
    }

    /// One for each unit and level, the highest level first.
    fn layers(&mut self, phase: Phase) -> Vec<Layer> {
        let (mut levels, mut layers) =
            (std::mem::take(&mut self.levels), BTreeMap::<_, Vec<_>>::new());
        for id in (0..self.tasks.list.len() as TaskId).rev().filter(|&id| self.runs_in(phase, id)) {
            let (own, unit) = (levels[id as usize], self.unit(id));
            for source in self.needs(id) {
                let level = &mut levels[source as usize];
                *level = (own + u32::from(self.unit(source) != unit)).max(*level);
            }
            layers.entry((Reverse(own), unit)).or_default().push(id);
        }
        self.levels = levels;
        layers
            .into_iter()
            .map(|((Reverse(level), unit), members)| Layer { unit, level, members })
            .collect()
    }

    /// Joins each layer to its unit's last one, if it needs nothing from between them.
    fn merge(&mut self, layers: Vec<Layer>) -> Vec<Layer> {
        let (mut merged, mut last_of_unit) =
            (Vec::<Layer>::new(), FxHashMap::<_, usize>::default());
        for layer in layers {
            let can_join = |earlier: &&mut Layer| {
                let mut needs = layer.members.iter().flat_map(|&id| self.needs(id));
                needs.all(|it| {
                    self.unit(it) == layer.unit || self.levels[it as usize] > earlier.level
                })
            };
            match last_of_unit.get(&layer.unit).map(|&at| &mut merged[at]).filter(can_join) {
                Some(earlier) => {
                    layer.members.iter().for_each(|&id| self.levels[id as usize] = earlier.level);
                    earlier.members.extend(layer.members);
                }
                None => {
                    last_of_unit.insert(layer.unit, merged.len());
                    merged.push(layer);
                }
            }
        }
        merged
    }
}
