//! Rewrites operators on wide values as operators on 64-bit limbs.

use smallvec::{SmallVec, smallvec};

use crate::netlist::{Graph, NodeId, Op};

pub(super) const LIMB: usize = 64;
const LIMB_INDEX_WIDTH: usize = LIMB.ilog2() as usize;

/// A value of any width, lowest limb first. Every limb but the last is 64 bits wide.
pub(super) type Limbs = SmallVec<[NodeId; 2]>;

/// The position and width of each limb of a `width`-bit value.
pub(super) fn spans(width: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..width).step_by(LIMB).map(move |low| (low, LIMB.min(width - low)))
}

/// Up to 64 bits of a value.
pub(super) fn extract(graph: &mut Graph, value: &[NodeId], low: usize, width: usize) -> NodeId {
    let (limb, offset) = (low / LIMB, low % LIMB);
    let first_width = width.min(LIMB - offset);
    let first = graph.slice(value[limb], offset, first_width);
    if first_width == width {
        return first;
    }
    let second = graph.slice(value[limb + 1], 0, width - first_width);
    graph.concat(&[first, second])
}

/// Joins pieces of up to 64 bits, the first lowest.
pub(super) fn assemble(graph: &mut Graph, pieces: impl IntoIterator<Item = NodeId>) -> Limbs {
    let mut limbs = Limbs::new();
    let (mut parts, mut filled) = (Vec::new(), 0);
    for piece in pieces {
        let (width, mut taken) = (graph[piece].width, 0);
        while taken < width {
            let count = (width - taken).min(LIMB - filled);
            parts.push(graph.slice(piece, taken, count));
            (taken, filled) = (taken + count, (filled + count) % LIMB);
            if filled == 0 {
                limbs.push(graph.concat(&std::mem::take(&mut parts)));
            }
        }
    }
    limbs.extend((filled > 0).then(|| graph.concat(&parts)));
    limbs
}

/// The limbs of a combinational operator's result.
pub(super) fn lower(graph: &mut Graph, op: &Op, width: usize, operands: &[&Limbs]) -> Limbs {
    if let Op::Constant(value) = op {
        let mut digits = value.iter_u64_digits();
        return spans(width).map(|(_, w)| graph.constant(w, digits.next().unwrap_or(0))).collect();
    }
    if width <= LIMB && operands.iter().all(|operand| operand.len() == 1) {
        let operands: SmallVec<[_; 4]> = operands.iter().map(|operand| operand[0]).collect();
        return smallvec![graph.add(op.clone(), width, &operands)];
    }
    let a = operands[0];
    match op {
        Op::Not | Op::And | Op::Or | Op::Xor | Op::Select | Op::Choose => {
            let limb = |(index, (_, width))| {
                // A condition or an index has one limb, and serves every limb of the result.
                let pick = |operand: &&Limbs| operand[usize::min(index, operand.len() - 1)];
                graph.add(op.clone(), width, &operands.iter().map(pick).collect::<Vec<_>>())
            };
            spans(width).enumerate().map(limb).collect()
        }
        Op::Add | Op::AddCarry | Op::Subtract => {
            let carry = operands.get(2).map_or_else(|| graph.zero(1), |carry| carry[0]);
            sum(graph, *op == Op::Subtract, a, operands[1], carry)
        }
        Op::Multiply | Op::MultiplySigned => product(graph, a, operands[1], width),
        Op::ShiftLeft | Op::ShiftRight | Op::ShiftRightSigned => {
            shift(graph, op, a, operands[1][0], width)
        }
        Op::Equal | Op::Less | Op::LessSigned => smallvec![compare(graph, op, a, operands[1])],
        Op::Any | Op::Parity | Op::CountOnes => {
            let combine = if *op == Op::Any { Op::Or } else { Op::Add };
            smallvec![a.iter().fold(graph.zero(width), |total, &limb| {
                let own = count(graph, op, limb, width);
                graph.binary(combine.clone(), total, own)
            })]
        }
        Op::LeadingZeros | Op::TrailingZeros => smallvec![zeros(graph, op, a, width)],
        Op::Slice(low) => {
            spans(width).map(|(at, width)| extract(graph, a, low + at, width)).collect()
        }
        Op::Concat => assemble(graph, operands.iter().flat_map(|part| part.iter().copied())),
        Op::SignExtend => {
            let top = a[a.len() - 1];
            let sign = graph.slice(top, graph[top].width - 1, 1);
            let limb = |(index, (_, width))| {
                graph.add(
                    Op::SignExtend,
                    width,
                    &[a[..].get::<usize>(index).copied().unwrap_or(sign)],
                )
            };
            spans(width).enumerate().map(limb).collect()
        }
        Op::Reverse => {
            let reverse = |&limb: &NodeId| graph.add(Op::Reverse, graph[limb].width, &[limb]);
            let pieces: Limbs = a.iter().rev().map(reverse).collect();
            assemble(graph, pieces)
        }
        _ => unreachable!("{op:?} is not a combinational operator of the builder"),
    }
}

fn sum(graph: &mut Graph, subtract: bool, a: &[NodeId], b: &[NodeId], mut carry: NodeId) -> Limbs {
    let op = if subtract { Op::Subtract } else { Op::Add };
    let limb = |(&a, &b): (&NodeId, &NodeId)| {
        let partial = graph.binary(op.clone(), a, b);
        let carry_in = graph.resize(carry, graph[a].width);
        let whole = graph.binary(op.clone(), partial, carry_in);
        let wraps =
            if subtract { [(a, b), (partial, carry_in)] } else { [(partial, a), (whole, partial)] };
        let [first, second] = wraps.map(|(x, y)| graph.compare(Op::Less, x, y));
        carry = graph.binary(Op::Xor, first, second);
        whole
    };
    a.iter().zip(b).map(limb).collect()
}

fn padded(graph: &mut Graph, value: &[NodeId]) -> Limbs {
    value.iter().map(|&limb| graph.resize(limb, LIMB)).collect()
}

fn trimmed(graph: &mut Graph, value: &[NodeId], width: usize) -> Limbs {
    value.iter().zip(spans(width)).map(|(&limb, (_, width))| graph.resize(limb, width)).collect()
}

fn product(graph: &mut Graph, a: &[NodeId], b: &[NodeId], width: usize) -> Limbs {
    let (a, b) = (padded(graph, a), padded(graph, b));
    let (zero, no_carry) = (graph.zero(LIMB), graph.zero(1));
    let mut total: Limbs = smallvec![zero; a.len()];
    for (position, &factor) in b.iter().enumerate() {
        for (op, start) in [(Op::Multiply, position), (Op::MultiplyHigh, position + 1)] {
            let limb = |index: usize| match index.checked_sub(start) {
                Some(source) => graph.binary(op.clone(), a[source], factor),
                None => zero,
            };
            let row: Limbs = (0..a.len()).map(limb).collect();
            total = sum(graph, false, &row, &total, no_carry);
        }
    }
    trimmed(graph, &total, width)
}

/// Moves whole limbs in logarithmic stages, then bits between neighbours.
fn shift(graph: &mut Graph, op: &Op, a: &[NodeId], amount: NodeId, width: usize) -> Limbs {
    let mut limbs = padded(graph, a);
    let mut fill = graph.zero(LIMB);
    if *op == Op::ShiftRightSigned {
        limbs[a.len() - 1] = graph.add(Op::SignExtend, LIMB, &[a[a.len() - 1]]);
        let sign = graph.slice(limbs[a.len() - 1], LIMB - 1, 1);
        fill = graph.add(Op::SignExtend, LIMB, &[sign]);
    }
    let left = *op == Op::ShiftLeft;
    let neighbour = |limbs: &Limbs, index: usize, distance: usize| {
        let source = if left { index.checked_sub(distance) } else { Some(index + distance) };
        source.and_then(|source| limbs.get(source)).copied().unwrap_or(fill)
    };
    let amount_width = graph[amount].width;
    for bit in LIMB_INDEX_WIDTH..amount_width {
        let distance = 1 << (bit - LIMB_INDEX_WIDTH);
        let past_end = distance >= a.len();
        let bits = graph.slice(amount, bit, if past_end { amount_width - bit } else { 1 });
        let moves = graph.any(bits);
        let limb = |index| graph.select(moves, neighbour(&limbs, index, distance), limbs[index]);
        limbs = (0..a.len()).map(limb).collect();
        if past_end {
            break;
        }
    }
    let (along, against) =
        if left { (Op::ShiftLeft, Op::ShiftRight) } else { (Op::ShiftRight, Op::ShiftLeft) };
    let within = graph.resize(amount, LIMB_INDEX_WIDTH);
    let (one, rest) = (graph.constant(1, 1u8), graph.not(within));
    let limb = |index| {
        // Two shifts make up 64 - `within`, which one could not when `within` is zero.
        let incoming = graph.binary(against.clone(), neighbour(&limbs, index, 1), one);
        let incoming = graph.binary(against.clone(), incoming, rest);
        let kept = graph.binary(along.clone(), limbs[index], within);
        graph.binary(Op::Or, kept, incoming)
    };
    let limbs: Limbs = (0..a.len()).map(limb).collect();
    trimmed(graph, &limbs, width)
}

fn compare(graph: &mut Graph, op: &Op, a: &[NodeId], b: &[NodeId]) -> NodeId {
    let mut result = graph.constant(1, *op == Op::Equal);
    for (index, (&x, &y)) in a.iter().zip(b).enumerate() {
        let equal = graph.compare(Op::Equal, x, y);
        result = graph.binary(Op::And, equal, result);
        if *op != Op::Equal {
            let less =
                graph.compare(if index + 1 == a.len() { op.clone() } else { Op::Less }, x, y);
            result = graph.binary(Op::Or, less, result);
        }
    }
    result
}

/// A reduction of one limb, widened to `width`.
fn count(graph: &mut Graph, op: &Op, limb: NodeId, width: usize) -> NodeId {
    let own = graph.add(op.clone(), width.min(crate::count_width(graph[limb].width)), &[limb]);
    graph.resize(own, width)
}

fn zeros(graph: &mut Graph, op: &Op, a: &[NodeId], width: usize) -> NodeId {
    let mut far_to_near: Limbs = a.into();
    if *op == Op::TrailingZeros {
        far_to_near.reverse();
    }
    let mut nearer: usize = a.iter().map(|&limb| graph[limb].width).sum();
    let mut result = None;
    for limb in far_to_near {
        nearer -= graph[limb].width;
        let (own, skipped) = (count(graph, op, limb, width), graph.constant(width, nearer));
        let (total, decides) = (graph.binary(Op::Add, own, skipped), graph.any(limb));
        result = Some(result.map_or(total, |farther| graph.select(decides, total, farther)));
    }
    result.expect("a value has a limb")
}
