//! A graph of nodes under construction, which folds constants and shares identical nodes.

use indexmap::IndexSet;
use num_bigint::BigUint;
use rustc_hash::FxBuildHasher;

use super::{Node, NodeId, Op, evaluate::evaluate, ones};

#[derive(Default)]
pub(crate) struct Graph {
    nodes: IndexSet<Node, FxBuildHasher>,
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn into_nodes(self) -> Vec<Node> {
        self.nodes.into_iter().collect()
    }

    /// A node with the value of `op` on `operands`, whose widths the caller has checked.
    pub fn add(&mut self, op: Op, width: usize, operands: &[NodeId]) -> NodeId {
        let constant = |&id: &NodeId| Some((self[id].constant()?, self[id].width));
        if operands.iter().all(|id| constant(id).is_some()) {
            let values: Vec<_> = operands.iter().filter_map(constant).collect();
            if let Some(value) = evaluate(&op, width, &values) {
                return self.constant(width, value);
            }
        }
        self.simplify(&op, width, operands).unwrap_or_else(|| self.intern(op, width, operands))
    }

    pub(super) fn intern(&mut self, op: Op, width: usize, operands: &[NodeId]) -> NodeId {
        let mut node = Node { op, width, operands: operands.into() };
        // Operands are not sorted, since that would order them differently from lane to lane.
        if node.op.commutes() {
            node.operands.swap(0, 1);
            if let Some(id) = self.nodes.get_index_of(&node) {
                return id as NodeId;
            }
            node.operands.swap(0, 1);
        }
        self.nodes.insert_full(node).0 as NodeId
    }

    pub fn constant(&mut self, width: usize, value: impl Into<BigUint>) -> NodeId {
        self.intern(Op::Constant(value.into()), width, &[])
    }

    pub fn zero(&mut self, width: usize) -> NodeId {
        self.constant(width, BigUint::ZERO)
    }

    pub fn ones(&mut self, width: usize) -> NodeId {
        self.constant(width, ones(width))
    }

    pub fn is_zero(&self, id: NodeId) -> bool {
        self[id].constant().is_some_and(|value| value.bits() == 0)
    }

    pub fn is_ones(&self, id: NodeId) -> bool {
        self[id].constant().is_some_and(|value| value.count_ones() == self[id].width as u64)
    }

    pub fn not(&mut self, a: NodeId) -> NodeId {
        self.add(Op::Not, self[a].width, &[a])
    }

    pub fn any(&mut self, a: NodeId) -> NodeId {
        self.add(Op::Any, 1, &[a])
    }

    /// An operator whose result is as wide as its first operand.
    pub fn binary(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.add(op, self[a].width, &[a, b])
    }

    pub fn compare(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.add(op, 1, &[a, b])
    }

    pub fn select(&mut self, condition: NodeId, if_set: NodeId, if_clear: NodeId) -> NodeId {
        self.add(Op::Select, self[if_set].width, &[condition, if_set, if_clear])
    }

    pub fn slice(&mut self, a: NodeId, low: usize, width: usize) -> NodeId {
        self.add(Op::Slice(low), width, &[a])
    }

    pub fn concat(&mut self, parts: &[NodeId]) -> NodeId {
        self.add(Op::Concat, parts.iter().map(|&part| self[part].width).sum(), parts)
    }

    /// Zero-extends or truncates.
    pub fn resize(&mut self, a: NodeId, width: usize) -> NodeId {
        if width <= self[a].width {
            return self.slice(a, 0, width);
        }
        let padding = self.zero(width - self[a].width);
        self.concat(&[a, padding])
    }
}

impl Op {
    pub(super) fn commutes(&self) -> bool {
        use Op::*;
        matches!(self, And | Or | Xor | Add | Multiply | MultiplySigned | MultiplyHigh | Equal)
    }
}
