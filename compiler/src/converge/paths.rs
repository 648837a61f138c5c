//! The graph of blocks as a warp goes through it: forward only.
//!
//! A back edge leads to its loop's *latch*, where threads wait for the rest of the trip. The latch
//! leads to each of the loop's exits, where those that have left wait for the last trip. Any layout
//! keeps the order of this graph, so threads that part are together at a node that all paths pass.

use crate::ir::{Block, Function, Loop};
use heddle_isa::Opcode;

#[derive(Clone)]
pub enum Node {
    Block(usize),
    Latch(Loop),
}

pub struct Paths {
    /// Every edge leads to a later one.
    pub nodes: Vec<Node>,
    pub of_block: Vec<usize>,
    /// For the head of each loop, the node of its latch.
    latches: Vec<usize>,
    /// For each block, whether a thread that reaches it does nothing more. No one waits for it.
    pub ends: Vec<bool>,
    /// For each node, the first that all paths from it pass, or one past the last.
    pub joins: Vec<usize>,
}

fn ends(block: &Block) -> bool {
    let faults = |opcode| matches!(opcode, Opcode::Trap | Opcode::Overflow);
    block.edges.is_empty() && block.operations.last().is_none_or(|last| faults(last.opcode()))
}

impl Paths {
    /// None if a loop has several entries, since then its head depends on the layout.
    pub fn new(function: &Function, loops: &[Loop]) -> Option<Self> {
        let (blocks, predecessors) = (&function.blocks, function.predecessors());
        let mut paths = Self {
            nodes: Vec::new(),
            of_block: Vec::new(),
            latches: vec![0; blocks.len()],
            ends: blocks.iter().map(ends).collect(),
            joins: Vec::new(),
        };
        let mut loops = loops.iter().peekable();
        for index in 0..blocks.len() {
            paths.of_block.push(paths.nodes.len());
            paths.nodes.push(Node::Block(index));
            while let Some(inside) = loops.next_if(|inside| inside.end == index + 1) {
                let mut sources = predecessors[inside.start + 1..inside.end].iter().flatten();
                if sources.any(|source| !inside.contains(source)) {
                    return None;
                }
                paths.latches[inside.start] = paths.nodes.len();
                paths.nodes.push(Node::Latch(inside.clone()));
            }
        }

        let count = paths.nodes.len();
        let mut joins = vec![count; count];
        for (node, kind) in paths.nodes.iter().enumerate().rev() {
            let (sources, inside) = match kind {
                Node::Block(block) => (*block..block + 1, 0..0),
                Node::Latch(inside) => (inside.clone(), inside.clone()),
            };
            let edges =
                sources.flat_map(|from| blocks[from].successors().map(move |to| (from, to)));
            let onward = edges.filter(|(_, to)| !inside.contains(to) && !paths.ends[*to]);
            let join = onward.map(|(from, to)| paths.along(from, to)).reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (joins[a.min(b)], a.max(b));
                }
                a
            });
            joins[node] = join.unwrap_or(count);
        }
        Some(Self { joins, ..paths })
    }

    /// The node that an edge between two blocks leads to.
    pub fn along(&self, source: usize, target: usize) -> usize {
        if target <= source { self.latches[target] } else { self.of_block[target] }
    }
}
