//! Puts blocks in the order that every pass, and the hardware, relies on.
//!
//! A warp runs its threads of lowest pc first. In a topological order in which each loop is
//! contiguous, threads that are ahead wait at a post-dominator until the others reach it. Loops
//! are nested strongly connected components, so irreducible graphs need no special case.

use std::ops::Range;

use heddle_isa::SourceError;
use smallvec::SmallVec;

use super::{Block, Function};
use crate::limits;

/// The blocks of a loop. Edges from them to the first are its back edges.
pub type Loop = Range<usize>;

const UNSEEN: usize = usize::MAX;
/// The search number of a block that is outside the region being searched, or is done with.
const SETTLED: usize = usize::MAX - 1;

struct Sorter<'a, S> {
    successors: &'a [S],
    number: Vec<usize>,
    order: Vec<(usize, u32)>,
    loops: Vec<Loop>,
}

/// The strongly connected components that `start` reaches, each before those that lead to it.
pub fn components(successors: &[Vec<usize>], start: usize) -> Vec<Vec<usize>> {
    Sorter::new(successors).components(start)
}

impl<'a, S: AsRef<[usize]>> Sorter<'a, S> {
    fn new(successors: &'a [S]) -> Self {
        Self { successors, number: vec![UNSEEN; successors.len()], order: vec![], loops: vec![] }
    }

    /// Tarjan's components of the unseen blocks that `head` reaches, without edges to `head`.
    /// They come in reverse topological order, and each starts with a block by which it is entered.
    fn components(&mut self, head: usize) -> Vec<Vec<usize>> {
        let mut components = Vec::new();
        let mut open = vec![head];
        // A block, its next edge, and the earliest open block that it reaches.
        let mut path = vec![(head, 0, 0)];
        self.number[head] = 0;
        while let Some((block, edge, earliest)) = path.last_mut() {
            if let Some(&target) = self.successors[*block].as_ref().get(*edge) {
                *edge += 1;
                if self.number[target] == UNSEEN {
                    self.number[target] = open.len();
                    path.push((target, 0, open.len()));
                    open.push(target);
                } else if target != head {
                    *earliest = self.number[target].min(*earliest);
                }
                continue;
            }
            let (block, earliest) = (*block, *earliest);
            path.pop();
            if earliest == self.number[block] {
                let component = open.split_off(earliest);
                component.iter().for_each(|&member| self.number[member] = SETTLED);
                components.push(component);
            } else if let Some((_, _, parent)) = path.last_mut() {
                *parent = earliest.min(*parent);
            }
        }
        components
    }

    /// Appends the region that starts at `head`, unless its loops are too deep.
    fn place(&mut self, head: usize, depth: u32) -> Option<()> {
        for component in self.components(head).into_iter().rev() {
            let first = component[0];
            let repeats = component.len() > 1 || self.successors[first].as_ref().contains(&first);
            if first == head || !repeats {
                self.order.push((first, depth));
            } else if depth as usize == limits::NESTING {
                return None;
            } else {
                let start = self.order.len();
                component.iter().for_each(|&member| self.number[member] = UNSEEN);
                self.place(first, depth + 1)?;
                self.loops.push(start..self.order.len());
            }
        }
        Some(())
    }
}

impl Function {
    /// Sorts the blocks, drops those that nothing reaches, and sets their depths. Gives the loops,
    /// inner before outer.
    pub fn arrange(&mut self) -> Result<Vec<Loop>, SourceError> {
        let successors: Vec<SmallVec<[usize; 2]>> =
            self.blocks.iter().map(|block| block.successors().collect()).collect();
        let mut sorter = Sorter::new(&successors);
        if sorter.place(0, 0).is_none() {
            return Err(self.error(format!("loops are nested more than {} deep", limits::NESTING)));
        }
        let Sorter { order, loops, number: mut place, .. } = sorter;
        for (new, &(old, _)) in order.iter().enumerate() {
            place[old] = new;
        }
        let take = |&(old, depth)| {
            let mut block = Block { depth, ..std::mem::take(&mut self.blocks[old]) };
            block.edges.iter_mut().for_each(|edge| edge.target = place[edge.target]);
            block
        };
        self.blocks = order.iter().map(take).collect();
        Ok(loops)
    }
}
