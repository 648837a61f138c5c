//! Moves operations that give the same result on every trip out of their loop, while there are
//! registers to keep the results in.

use crate::ir::{Dominators, Effect, Function, Loop, Value};

/// How many dominators of a loop are tried for one that is outside every loop as deep.
const CLIMB: usize = 8;

/// `pressure` is the words live in each block, and `registers` how many a loop may have.
pub fn hoist(function: &mut Function, loops: &[Loop], pressure: &mut [u32], registers: u32) {
    let dominators = Dominators::new(function);
    let mut home = vec![0; function.values.count()];
    for (index, block) in function.blocks.iter().enumerate() {
        let results = block.operations.iter().flat_map(|operation| operation.definitions());
        results
            .chain(block.parameters.iter().copied())
            .for_each(|value| home[value.index()] = index);
    }

    for blocks in loops.iter().cloned() {
        let head = blocks.start;
        let above = std::iter::successors(Some(head), |&block| Some(dominators.parent(block)));
        let is_outside =
            |&block: &usize| function.blocks[block].depth < function.blocks[head].depth;
        let Some(before) = above.take(CLIMB).find(is_outside) else { continue };
        let repeats = |&block: &usize| function.blocks[block].successors().any(|next| next == head);
        let last = blocks.clone().rfind(repeats).unwrap_or(head);
        let room = registers.saturating_sub(blocks.clone().map(|b| pressure[b]).max().unwrap_or(0));
        let mut hoisted = Vec::new();
        // Only from blocks that every trip runs, so that nothing rare becomes common.
        let on_every_trip =
            |&block: &usize| dominators.dominates(head, block) && dominators.dominates(block, last);
        for block in blocks.clone().filter(on_every_trip) {
            function.blocks[block].operations.retain(|operation| {
                let is_ready = |value: Value| dominators.dominates(home[value.index()], before);
                let moves = operation.effect == Effect::Pure
                    && operation.flag.is_none()
                    && hoisted.len() < room as usize
                    && operation.uses().all(is_ready);
                if moves {
                    operation.definitions().for_each(|value| home[value.index()] = before);
                    hoisted.push(operation.clone());
                }
                !moves
            });
        }
        pressure[before] += hoisted.len() as u32;
        pressure[blocks].iter_mut().for_each(|each| *each += hoisted.len() as u32);
        function.blocks[before].operations.extend(hoisted);
    }
}
