//! Identities that are applied as nodes are added. None of them makes the hardware larger.

use smallvec::SmallVec;

use super::{Graph, NodeId, Op, index_width};

/// The widest shift amount that every Verilog tool treats as an unsigned number.
const WIDEST_SHIFT_AMOUNT: usize = 31;

impl Graph {
    /// A simpler node with the same value, if there is one. Some operand is not a constant.
    pub(super) fn simplify(
        &mut self,
        op: &Op,
        width: usize,
        operands: &[NodeId],
    ) -> Option<NodeId> {
        match (op, operands) {
            (Op::Concat, _) => Some(self.simplify_concat(width, operands)),
            (Op::Choose, [index, items @ ..]) => self.simplify_choose(*index, items),
            (Op::Slice(low), &[a]) => self.simplify_slice(a, *low, width),
            (Op::Select, &[condition, a, b]) => self.simplify_select(condition, a, b),
            (Op::AddCarry, &[a, b, carry]) => {
                self.is_zero(carry).then(|| self.binary(Op::Add, a, b))
            }
            (Op::ShiftLeft | Op::ShiftRight | Op::ShiftRightSigned, &[a, amount]) => {
                self.simplify_shift(op, a, amount)
            }
            (_, &[a, b]) if op.commutes() && self[a].constant().is_some() => {
                Some(self.add(op.clone(), width, &[b, a]))
            }
            (_, &[a, b]) => self.simplify_binary(op, a, b),
            (_, &[a]) => self.simplify_unary(op, width, a),
            _ => None,
        }
    }

    fn negated(&self, a: NodeId) -> Option<NodeId> {
        (self[a].op == Op::Not).then(|| self[a].operands[0])
    }

    /// The value that `a` zero-extends.
    fn unextended(&self, a: NodeId) -> Option<NodeId> {
        match (&self[a].op, &self[a].operands[..]) {
            (Op::Concat, &[low, high]) if self.is_zero(high) => Some(low),
            _ => None,
        }
    }

    fn simplify_unary(&mut self, op: &Op, width: usize, a: NodeId) -> Option<NodeId> {
        let single = self[a].width == 1;
        match op {
            Op::Not => self.negated(a),
            Op::Any | Op::Parity | Op::CountOnes | Op::Reverse if single => Some(a),
            Op::LeadingZeros | Op::TrailingZeros if single => Some(self.not(a)),
            Op::Any => self.unextended(a).map(|low| self.any(low)),
            Op::SignExtend if self[a].width == width => Some(a),
            Op::SignExtend => self.unextended(a).map(|low| self.resize(low, width)),
            Op::Reverse if self[a].op == Op::Reverse => Some(self[a].operands[0]),
            _ => None,
        }
    }

    fn simplify_binary(&mut self, op: &Op, a: NodeId, b: NodeId) -> Option<NodeId> {
        let width = self[a].width;
        let (zero, ones) = (self.is_zero(b), self.is_ones(b));
        let opposite = self.negated(a) == Some(b) || self.negated(b) == Some(a);
        let one = self[b].constant().is_some_and(|value| value.bits() == 1);
        Some(match op {
            Op::And | Op::Or if a == b => a,
            Op::And if zero || opposite => self.zero(width),
            Op::And if ones => a,
            Op::Or | Op::Xor | Op::Add | Op::Subtract if zero => a,
            Op::Or if ones || opposite => self.ones(width),
            Op::Xor | Op::Subtract if a == b => self.zero(width),
            Op::Xor if ones => self.not(a),
            Op::Multiply | Op::MultiplySigned | Op::MultiplyHigh if zero => b,
            Op::Multiply | Op::MultiplySigned if one => a,
            Op::Equal if a == b => self.ones(1),
            Op::Equal if width == 1 && ones => a,
            Op::Equal if zero => {
                let any = self.any(a);
                self.not(any)
            }
            Op::Less if zero || self.is_ones(a) => self.zero(1),
            Op::Less | Op::LessSigned if a == b => self.zero(1),
            Op::Equal | Op::Less => {
                let (low, limit) = (self.unextended(a)?, self[b].constant()?.clone());
                if limit.bits() > self[low].width as u64 {
                    return Some(self.constant(1, *op == Op::Less));
                }
                let limit = self.constant(self[low].width, limit);
                self.compare(op.clone(), low, limit)
            }
            _ => return None,
        })
    }

    fn simplify_shift(&mut self, op: &Op, a: NodeId, amount: NodeId) -> Option<NodeId> {
        let width = self[a].width;
        if self.is_zero(a) || self.is_zero(amount) {
            return Some(a);
        }
        let Some(amount) = self[amount].constant() else {
            let excess = self[amount].width.checked_sub(WIDEST_SHIFT_AMOUNT + 1)? + 1;
            let low = self.slice(amount, 0, WIDEST_SHIFT_AMOUNT);
            let high = self.slice(amount, WIDEST_SHIFT_AMOUNT, excess);
            let too_far = self.any(high);
            let limit = if *op == Op::ShiftRightSigned {
                let sign = self.slice(a, width - 1, 1);
                self.add(Op::SignExtend, width, &[sign])
            } else {
                self.zero(width)
            };
            let shifted = self.binary(op.clone(), a, low);
            return Some(self.select(too_far, limit, shifted));
        };
        let amount = usize::try_from(amount).unwrap_or(width);
        Some(match op {
            Op::ShiftRightSigned => {
                let amount = amount.min(width - 1);
                let kept = self.slice(a, amount, width - amount);
                self.add(Op::SignExtend, width, &[kept])
            }
            _ if amount >= width => self.zero(width),
            Op::ShiftRight => {
                let kept = self.slice(a, amount, width - amount);
                self.resize(kept, width)
            }
            _ => {
                let parts = [self.zero(amount), self.slice(a, 0, width - amount)];
                self.concat(&parts)
            }
        })
    }

    fn simplify_select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> Option<NodeId> {
        if a == b || self.is_ones(condition) {
            return Some(a);
        }
        if self.is_zero(condition) {
            return Some(b);
        }
        if let Some(inverse) = self.negated(condition) {
            return Some(self.select(inverse, b, a));
        }
        if self[a].width > 1 {
            return None;
        }
        if self.is_zero(b) {
            Some(self.binary(Op::And, condition, a))
        } else if self.is_ones(a) {
            Some(self.binary(Op::Or, condition, b))
        } else if self.is_zero(a) {
            let inverse = self.not(condition);
            Some(self.binary(Op::And, inverse, b))
        } else if self.is_ones(b) {
            let inverse = self.not(condition);
            Some(self.binary(Op::Or, inverse, a))
        } else {
            None
        }
    }

    fn simplify_choose(&mut self, index: NodeId, all: &[NodeId]) -> Option<NodeId> {
        if let Some(position) = self[index].constant() {
            return Some(all[usize::try_from(position).unwrap_or(usize::MAX).min(all.len() - 1)]);
        }
        let width = self[index].width;
        let mut items = if width < index_width(all.len()) { &all[..1 << width] } else { all };
        while matches!(items, [.., a, b] if a == b) {
            items = &items[..items.len() - 1];
        }
        let (last, needed) = (items[items.len() - 1], index_width(items.len()));
        let choose = |graph: &mut Graph, index| {
            graph.add(Op::Choose, graph[last].width, &[&[index], items].concat())
        };
        if items.len() == 1 {
            Some(last)
        } else if width > needed {
            let (low, high) =
                (self.slice(index, 0, needed), self.slice(index, needed, width - needed));
            let (past_end, chosen) = (self.any(high), choose(self, low));
            Some(self.select(past_end, last, chosen))
        } else if items.len() == 2 {
            Some(self.select(index, last, items[0]))
        } else {
            (items.len() < all.len()).then(|| choose(self, index))
        }
    }

    fn simplify_slice(&mut self, a: NodeId, low: usize, width: usize) -> Option<NodeId> {
        if width == self[a].width {
            return Some(a);
        }
        let inner = *self[a].operands.first()?;
        let inner_width = self[inner].width;
        match self[a].op {
            Op::Slice(base) => Some(self.slice(inner, base + low, width)),
            Op::Reverse if width == 1 => Some(self.slice(inner, inner_width - 1 - low, 1)),
            Op::SignExtend => {
                let low = low.min(inner_width - 1);
                let kept = self.slice(inner, low, width.min(inner_width - low));
                Some(self.add(Op::SignExtend, width, &[kept]))
            }
            Op::Concat => {
                let mut overlaps = SmallVec::<[_; 4]>::new();
                let mut start = 0;
                for &part in &self[a].operands {
                    let end = start + self[part].width;
                    let (from, to) = (start.max(low), end.min(low + width));
                    if from < to {
                        overlaps.push((part, from - start, to - from));
                    }
                    if end >= low + width {
                        break;
                    }
                    start = end;
                }
                // Cutting one machine word is cheaper than packing many parts again.
                if overlaps.len() > 2 && self[a].width <= 64 {
                    return None;
                }
                let cut = |(part, low, width)| self.slice(part, low, width);
                let parts: SmallVec<[_; 4]> = overlaps.into_iter().map(cut).collect();
                Some(self.concat(&parts))
            }
            _ => None,
        }
    }

    fn simplify_concat(&mut self, width: usize, parts: &[NodeId]) -> NodeId {
        let mut merged = SmallVec::<[NodeId; 4]>::new();
        for &part in parts {
            match merged.last().and_then(|&below| self.merge(below, part)) {
                Some(both) => *merged.last_mut().expect("a part was merged") = both,
                None => merged.push(part),
            }
        }
        match merged[..] {
            [only] => only,
            [bit, ..] if self[bit].width == 1 && merged.iter().all(|&part| part == bit) => {
                self.add(Op::SignExtend, width, &[bit])
            }
            _ => self.intern(Op::Concat, width, &merged),
        }
    }

    /// One node for two neighbouring constants, or for neighbouring slices of one value.
    fn merge(&mut self, low: NodeId, high: NodeId) -> Option<NodeId> {
        let (below, above) = (&self[low], &self[high]);
        let width = below.width + above.width;
        match (&below.op, &above.op) {
            (Op::Constant(a), Op::Constant(b)) => {
                Some(self.constant(width, (b << below.width) | a))
            }
            (&Op::Slice(a), &Op::Slice(b))
                if below.operands == above.operands && a + below.width == b =>
            {
                Some(self.slice(below.operands[0], a, width))
            }
            _ => None,
        }
    }
}
