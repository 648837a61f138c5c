//! Replaces short branches with guards.
//!
//! There is one step: a short block that only one branch leads to moves above that branch, under
//! its condition. When both edges then lead to one place, the branch is gone.

use heddle_isa::{Opcode, SourceError};

use crate::flow;
use crate::ir::{Block, Class, Effect, Function, Liveness, Operand, Operation};

/// The most operations in both arms together. A taken branch costs about five.
const LONGEST: usize = 8;
/// The most copies that are guarded to save a jump, when the branch itself must stay.
const LONGEST_EDGE: usize = 3;
/// How many levels of nested branches are tried.
const LEVELS: usize = 3;

pub fn predicate(function: &mut Function) -> Result<(), SourceError> {
    for _ in 0..LEVELS {
        let liveness = Liveness::new(function)?;
        let predecessors = function.predecessors();
        let mut changed = false;
        for index in 0..function.blocks.len() {
            for edge in arms_to_absorb(function, &predecessors, index) {
                absorb(function, &liveness, index, edge);
                changed = true;
            }
        }
        if !changed {
            break;
        }
        flow::tidy(function)?;
    }
    Ok(())
}

/// Which edges of a block lead to arms that are better guarded.
fn arms_to_absorb(function: &Function, predecessors: &[Vec<usize>], index: usize) -> Vec<usize> {
    let block = &function.blocks[index];
    let Some(flag) = block.condition.and_then(Operand::value) else { return Vec::new() };
    let arm = |edge: usize| -> Option<&Block> {
        let target = block.edges[edge].target;
        let arm = &function.blocks[target];
        let can_guard = |operation: &Operation| {
            operation.flag != Some(flag) && operation.effect != Effect::Pinned
        };
        let is_short = arm.operations.len() <= LONGEST && arm.operations.iter().all(can_guard);
        (predecessors[target].len() == 1 && arm.edges.len() == 1 && is_short).then_some(arm)
    };
    let end = |edge: usize| arm(edge).map(|arm| arm.edges[0].target);
    let length = |edge: usize| arm(edge).map_or(0, |arm| arm.operations.len());

    if end(0).is_some() && end(0) == end(1) && length(0) + length(1) <= LONGEST {
        return vec![1, 0];
    }
    let rejoins = |&edge: &usize| end(edge) == Some(block.edges[1 - edge].target);
    // Copies on the way out of a loop would run on every trip.
    let only_copies = |&edge: &usize| {
        let is_copy = |operation: &Operation| operation.as_copy().is_some();
        arm(edge).is_some_and(|arm| arm.depth >= block.depth && arm.operations.iter().all(is_copy))
            && length(edge) <= LONGEST_EDGE
    };
    (0..2).find(rejoins).or_else(|| (0..2).find(only_copies)).into_iter().collect()
}

fn absorb(function: &mut Function, liveness: &Liveness, index: usize, edge: usize) {
    let arm = function.blocks[index].edges[edge].target;
    let mut arm = std::mem::take(&mut function.blocks[arm]);
    let block = &mut function.blocks[index];
    let condition = block.condition.expect("only a branch has arms");
    let guard = if edge == 0 { condition } else { !condition };
    let elsewhere = block.edges[1 - edge].target;

    // An inner guard, and the flag in which it meets the outer one.
    let mut both: Option<(Operand, Operand)> = None;
    for mut operation in arm.operations {
        let inner = operation.guard;
        operation.guard = match both {
            _ if inner == Operand::TRUE => guard,
            Some((known, flag)) if known == inner => flag,
            _ => {
                let flag = function.values.create(Class::Flag);
                let meet = Operation::of(Opcode::Psetp, &[inner]).given(guard);
                block.operations.push(meet.setting(flag).at(operation.location));
                both.insert((inner, flag.into())).1
            }
        };
        both = both.filter(|(inner, _)| inner.value() != operation.flag);
        let live = operation.definitions().map(|value| liveness.is_live(value, elsewhere));
        operation.kept |= live.zip(0..).map(|(live, bit)| u32::from(live) << bit).sum::<u32>();
        block.operations.push(operation);
    }
    block.edges[edge] = arm.edges.remove(0);
}
