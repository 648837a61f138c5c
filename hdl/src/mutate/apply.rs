//! Plants a fault in a definition, by putting a few nodes in the place of one.

use num_bigint::BigUint;

use super::Change;
use crate::netlist::{Definition, Node, NodeId, Op, ones};

pub(super) fn is_possible(node: &Node, change: Change) -> bool {
    match change {
        Change::Stuck { bit, .. } => bit < node.width,
        Change::Inverted => node.width == 1 || node.op == Op::Select,
        Change::Swapped => swapped(&node.op).is_some(),
    }
}

fn swapped(op: &Op) -> Option<Op> {
    Some(match op {
        Op::And | Op::Xor => Op::Or,
        Op::Or => Op::And,
        Op::Add | Op::AddCarry => Op::Subtract,
        Op::Subtract | Op::Multiply | Op::MultiplySigned | Op::MultiplyHigh => Op::Add,
        Op::ShiftLeft | Op::ShiftRightSigned => Op::ShiftRight,
        Op::ShiftRight => Op::ShiftLeft,
        Op::Equal => Op::Less,
        // These become "or equal" by taking their operands in the other order, and an inversion.
        Op::Less | Op::LessSigned => op.clone(),
        Op::Parity => Op::Any,
        Op::LeadingZeros => Op::TrailingZeros,
        Op::TrailingZeros => Op::LeadingZeros,
        _ => return None,
    })
}

/// The nodes that take the place of node `id`. The last has the faulty value.
fn replacement(mut node: Node, id: NodeId, change: Change) -> Vec<Node> {
    let width = node.width;
    let new = |op, operands: &[NodeId]| Node { op, width, operands: operands.into() };
    match change {
        Change::Stuck { bit, value } => {
            let bit = BigUint::from(1u8) << bit;
            let (op, mask) = if value { (Op::Or, bit) } else { (Op::And, ones(width) ^ bit) };
            vec![node, new(Op::Constant(mask), &[]), new(op, &[id, id + 1])]
        }
        Change::Inverted if width == 1 => vec![node, new(Op::Not, &[id])],
        Change::Inverted => {
            node.operands.swap(1, 2);
            vec![node]
        }
        Change::Swapped if matches!(node.op, Op::Less | Op::LessSigned) => {
            node.operands.swap(0, 1);
            vec![node, new(Op::Not, &[id])]
        }
        Change::Swapped => {
            node.op = swapped(&node.op).expect("the change was checked to be possible");
            node.operands.truncate(2);
            vec![node]
        }
    }
}

/// Returns the number of nodes that were added.
pub(super) fn apply(definition: &mut Definition, id: NodeId, change: Change) -> usize {
    let new = replacement(definition.node(id).clone(), id, change);
    let added = new.len() - 1;
    let Definition {
        nodes, inputs, outputs, wires, registers, memories, instances, checks, ..
    } = definition;

    // An input or a register keeps its name and its true value; all that reads it sees the fault.
    let is_register = |name: &str| registers.iter().any(|register| register.name == name);
    let (state, wires): (Vec<_>, Vec<_>) = wires.iter_mut().partition(|it| is_register(&it.name));
    let mut sources: Vec<_> = inputs.iter_mut().chain(state).map(|it| &mut it.node).collect();
    let mut readers: Vec<_> = outputs.iter_mut().chain(wires).map(|it| &mut it.node).collect();
    for register in registers.iter_mut() {
        sources.push(&mut register.value);
        readers.extend([&mut register.enable, &mut register.next]);
    }
    for memory in memories {
        let write = memory.write.iter_mut();
        let reads = memory.clocked_reads.iter_mut();
        readers.extend(
            write.flat_map(|it| [&mut it.enable, &mut it.address, &mut it.data, &mut it.mask]),
        );
        readers.extend(reads.flat_map(|it| [&mut it.enable, &mut it.address]));
    }
    readers.extend(nodes.iter_mut().flat_map(|node| &mut node.operands));
    readers.extend(instances.iter_mut().flat_map(|instance| &mut instance.inputs));
    readers.extend(checks.iter_mut().map(|check| &mut check.condition));

    let moved = sources.into_iter().filter(|source| **source > id);
    for reference in moved.chain(readers.into_iter().filter(|reader| **reader >= id)) {
        *reference += added as NodeId;
    }
    nodes.splice(id as usize..=id as usize, new);
    added
}
