//! Which blocks lie on every path to which others, by Cooper, Harvey and Kennedy's iteration.

use std::ops::Range;

use super::Function;

pub struct Dominators {
    parent: Vec<usize>,
    /// Each block's subtree, in a preorder numbering of the tree.
    subtree: Vec<Range<usize>>,
}

impl Dominators {
    /// The blocks must be arranged, so that each but the first follows one of its predecessors.
    pub fn new(function: &Function) -> Self {
        let predecessors = function.predecessors();
        let count = predecessors.len();
        let mut parent = vec![0; count];
        // A far ancestor of each block, spaced so that any climb takes logarithmic time.
        let (mut far, mut depth) = (vec![0; count], vec![0usize; count]);
        let mut known = 0;
        loop {
            let mut changed = false;
            for block in 1..count {
                let sources = predecessors[block].iter().rev().filter(|&&source| source <= known);
                let common = sources.copied().reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (a.max(b), a.min(b));
                        a = if far[a] > b { far[a] } else { parent[a] };
                    }
                    a
                });
                let common = common.expect("an arranged block follows a predecessor");
                changed |= std::mem::replace(&mut parent[block], common) != common || known < block;
                known = known.max(block);
                let (one, two) = (far[common], far[far[common]]);
                let is_even = depth[common] + depth[two] == 2 * depth[one];
                (far[block], depth[block]) =
                    (if is_even { two } else { common }, depth[common] + 1);
            }
            if !changed {
                break;
            }
        }

        let mut size = vec![1; count];
        for block in (1..count).rev() {
            size[parent[block]] += size[block];
        }
        let mut subtree = vec![0..count; count];
        let mut free = vec![1; count];
        for block in 1..count {
            let start = free[parent[block]];
            free[parent[block]] += size[block];
            free[block] = start + 1;
            subtree[block] = start..start + size[block];
        }
        Self { parent, subtree }
    }

    /// The nearest other block on every path to `block`.
    pub fn parent(&self, block: usize) -> usize {
        self.parent[block]
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.subtree[above].contains(&self.subtree[below].start)
    }
}
