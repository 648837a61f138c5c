//! Moves operations that give the same result on every trip out of their loop, while there are
//! registers to keep the results in.

use heddle_isa::SourceError;

use crate::ir::{Class, Dominators, Effect, Function, Liveness, Value};
use crate::schedule::peak_pressure;

/// `registers` is how many words a loop may then have live.
pub fn hoist(function: &mut Function, registers: u32) -> Result<(), SourceError> {
    let loops = function.arrange()?;
    if loops.is_empty() {
        return Ok(());
    }
    let dominators = Dominators::new(function);
    let liveness = Liveness::new(function)?;
    let mut pressure: Vec<u32> = (0..function.blocks.len())
        .map(|block| peak_pressure(function, &liveness, block)[Class::Word as usize])
        .collect();
    let mut home = vec![0; function.values.count()];
    for (index, block) in function.blocks.iter().enumerate() {
        let results = block.operations.iter().flat_map(|operation| operation.definitions());
        results
            .chain(block.parameters.iter().copied())
            .for_each(|value| home[value.index()] = index);
    }

    for blocks in loops {
        let (head, before) = (blocks.start, dominators.parent(blocks.start));
        let depth = function.blocks[head].depth;
        if function.blocks[before].depth >= depth {
            continue;
        }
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
    Ok(())
}
