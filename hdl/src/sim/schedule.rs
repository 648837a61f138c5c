//! Orders a cluster's tasks into nested branches and functions, keeping each region in few pieces.

use rustc_hash::FxHashMap;

use super::guards::{Nests, Region, SMALLEST_REGION};
use super::tasks::{Fact, TaskId, Tasks};

/// The least work of a lane that is worth a call.
const SMALLEST_CALL: usize = 32;

/// Register allocation takes more than linear time, so no function holds more work than this.
const LARGEST_FUNCTION: usize = 700;

pub(super) enum Step {
    Run(TaskId),
    If(Fact, Vec<Step>),
    Call(Vec<Step>),
}

/// Tasks that run together: a piece of a region, or one task outside any.
struct Piece {
    region: Option<Region>,
    tasks: Vec<TaskId>,
}

pub(super) struct Scheduler<'a> {
    tasks: &'a Tasks,
    nests: &'a Nests,
    /// Each task's position in the set being ordered, where it is in it.
    positions: Vec<u32>,
}

impl<'a> Scheduler<'a> {
    pub fn new(tasks: &'a Tasks, nests: &'a Nests) -> Self {
        Self { tasks, nests, positions: vec![0; tasks.list.len()] }
    }

    /// Orders `members`, which are ascending and share the first `depth` regions of their nests.
    pub fn order(&mut self, members: &[TaskId], depth: usize) -> Vec<Step> {
        let needs = self.dependencies(members, depth);
        let (pieces, piece_of) = self.cut(members, depth, &needs);
        let mut sources = vec![Vec::new(); pieces.len()];
        let mut is_needed = vec![false; pieces.len()];
        for (position, &piece) in piece_of.iter().enumerate() {
            for source in needs[position].iter().map(|&source| piece_of[source as usize]) {
                if source != piece && sources[piece].last() != Some(&source) {
                    sources[piece].push(source);
                    is_needed[source] = true;
                }
            }
        }
        // Depth first from the results, so that a value is computed close to its use.
        let mut steps = Vec::new();
        let mut visited = vec![false; pieces.len()];
        for root in (0..pieces.len()).filter(|&piece| !is_needed[piece]) {
            let mut path = vec![(root, sources[root].iter())];
            while let Some((piece, rest)) = path.last_mut() {
                if let Some(&source) = rest.find(|&&source| !visited[source]) {
                    visited[source] = true;
                    path.push((source, sources[source].iter()));
                    continue;
                }
                let Piece { region, tasks, .. } = &pieces[*piece];
                steps.push(match *region {
                    None => Step::Run(tasks[0]),
                    Some(Region::When(fact)) => Step::If(fact, self.order(tasks, depth + 1)),
                    Some(_) => Step::Call(self.order(tasks, depth + 1)),
                });
                path.pop();
            }
        }
        self.outline(steps)
    }

    /// For each member, the positions of the members that must run before it.
    fn dependencies(
        &mut self,
        members: &[TaskId],
        depth: usize,
    ) -> Vec<smallvec::SmallVec<[u32; 4]>> {
        for (position, &task) in (0..).zip(members) {
            self.positions[task as usize] = position;
        }
        let needs = |&id: &TaskId| {
            let all = self.nests.needs(self.tasks, id, depth);
            all.map(|task| (task, self.positions[task as usize]))
                .filter(|(task, position)| members.get(*position as usize) == Some(task))
                .map(|(_, position)| position)
                .collect()
        };
        members.iter().map(needs).collect()
    }

    /// Cuts regions into pieces with no cycle among them, and gives each member's piece.
    ///
    /// A task's level counts the times that a region is left on the way from it to a result.
    /// Leaving a piece always lowers the level, so no path comes back to it.
    fn cut(
        &self,
        members: &[TaskId],
        depth: usize,
        needs: &[smallvec::SmallVec<[u32; 4]>],
    ) -> (Vec<Piece>, Vec<usize>) {
        let mut regions: Vec<_> =
            members.iter().map(|&id| self.nests.of(id).get(depth).copied()).collect();
        let mut levels = vec![0; members.len()];
        self.dissolve_small(members, &mut regions, &levels);
        for position in (0..members.len()).rev() {
            for source in needs[position].iter().map(|&source| source as usize) {
                debug_assert!(source < position, "tasks follow their operands and their guards");
                let leaves = regions[source].is_some() && regions[source] != regions[position];
                levels[source] = levels[source].max(levels[position] + u32::from(leaves));
            }
        }
        self.dissolve_small(members, &mut regions, &levels);

        let mut pieces: Vec<Piece> = Vec::new();
        let mut known = FxHashMap::default();
        let place = |position: usize| {
            let (region, new) = (regions[position], pieces.len());
            let piece =
                region.map_or(new, |it| *known.entry((it, levels[position])).or_insert(new));
            if piece == new {
                pieces.push(Piece { region, tasks: Vec::new() });
            }
            pieces[piece].tasks.push(members[position]);
            piece
        };
        let piece_of = (0..members.len()).map(place).collect();
        (pieces, piece_of)
    }

    fn dissolve_small(&self, members: &[TaskId], regions: &mut [Option<Region>], levels: &[u32]) {
        let mut costs = FxHashMap::<_, usize>::default();
        for (position, &task) in members.iter().enumerate() {
            if let Some(region) = regions[position] {
                *costs.entry((region, levels[position])).or_default() += self.tasks[task].cost();
            }
        }
        for (region, &level) in regions.iter_mut().zip(levels) {
            *region = region.filter(|&region| {
                let least = match region {
                    Region::Lane(_) => SMALLEST_CALL,
                    Region::When(_) => SMALLEST_REGION,
                };
                costs[&(region, level)] >= least
            });
        }
    }

    fn inline_cost(&self, step: &Step) -> usize {
        match step {
            Step::Run(task) => self.tasks[*task].cost(),
            Step::If(_, steps) => {
                2 + steps.iter().map(|step| self.inline_cost(step)).sum::<usize>()
            }
            Step::Call(_) => 3,
        }
    }

    /// Moves a sequence that is too long for one function into several.
    fn outline(&self, steps: Vec<Step>) -> Vec<Step> {
        let total: usize = steps.iter().map(|step| self.inline_cost(step)).sum();
        if total <= LARGEST_FUNCTION {
            return steps;
        }
        let share = total.div_ceil(total.div_ceil(LARGEST_FUNCTION));
        let (mut calls, mut body, mut cost) = (Vec::new(), Vec::new(), 0);
        for step in steps {
            cost += self.inline_cost(&step);
            body.push(step);
            if cost >= share {
                calls.push(Step::Call(std::mem::take(&mut body)));
                cost = 0;
            }
        }
        calls.extend((!body.is_empty()).then_some(Step::Call(body)));
        self.outline(calls)
    }
}
