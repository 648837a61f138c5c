//! The loops that ptxas unrolls completely before it fuses. Such a loop becomes part of the block
//! around it, so a product from before the loop can be fused with a sum inside.

use heddle_isa::Opcode;

use super::survey::Role;
use crate::ir::{Block, Link, Operand};
use crate::optimise::holds;

/// The most operations that a loop with a body of this size may have once it is unrolled. The
/// formula is a fit to what ptxas 13.0 does with bodies of 3 to 100 operations.
fn most_operations(body: usize) -> usize {
    (200 + 14_000 / body).min(2_000)
}

/// The trips of a loop that is one block, if ptxas unrolls it. `first` are the arguments with which
/// it is entered.
pub fn trips(index: usize, block: &Block, first: &[Operand], roles: &[Role]) -> Option<u32> {
    let mut body = 0;
    for operation in &block.operations {
        body += match operation.link {
            Some(Link::Marker(n)) if matches!(roles[n], Role::Boundary | Role::Rolled) => {
                return None;
            }
            // The hardware's operations change signs for nothing.
            Some(Link::Marker(n)) if matches!(roles[n], Role::Negation(_) | Role::Magnitude(_)) => {
                0
            }
            _ => 1,
        };
    }
    let definition = |operand: Operand, opcode: Opcode| {
        let mut operations = block.operations.iter().filter(|it| it.opcode() == opcode);
        operations.find(|it| it.definitions().any(|value| Some(value) == operand.value()))
    };

    let side = block.edges.iter().position(|edge| edge.target == index)?;
    let condition = block.condition?;
    let test = definition(condition, Opcode::Isetp).filter(|it| it.condition == Operand::TRUE)?;
    let repeats_if = (side == 0) != matches!(condition, Operand::Not(_));
    let (tested, limit) = (test.sources[0], test.sources[1].immediate()?);

    // The test is of the count either before or after its step.
    let mut counts = block.parameters.iter().zip(&block.edges[side].arguments).zip(first);
    let ((&count, &next), start) =
        counts.find(|&((&count, &next), _)| tested == count.into() || tested == next)?;
    let sum = definition(next, Opcode::Iadd).filter(|it| it.sources[0] == count.into())?;
    let step = sum.sources[1].immediate().filter(|_| !sum.carries())?;
    let start = start.immediate()?.wrapping_add(if tested == next { step } else { 0 });

    // The count and its test vanish.
    let body = usize::max(body, 3) - 2;
    let most = (most_operations(body) / body).max(1) as u32;
    let value = |trip: u32| start.wrapping_add(step.wrapping_mul(trip - 1));
    (1..=most).find(|&trip| holds(test, value(trip), limit) != repeats_if)
}
