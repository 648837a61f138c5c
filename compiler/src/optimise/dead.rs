//! Removes operations, results and parameters on which no effect depends.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Channels};

use crate::ir::{Function, Value};

#[derive(Clone, Copy)]
enum Origin {
    Operation(usize, usize),
    Parameter(usize, usize),
}

fn needed(function: &Function) -> Vec<bool> {
    let mut origins = vec![None; function.values.count()];
    let mut incoming = vec![Vec::new(); function.blocks.len()];
    let mut pending: Vec<Value> = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        for (place, value) in block.parameters.iter().enumerate() {
            origins[value.index()] = Some(Origin::Parameter(index, place));
        }
        for (place, operation) in block.operations.iter().enumerate() {
            for value in operation.definitions() {
                origins[value.index()] = Some(Origin::Operation(index, place));
            }
            if !operation.is_removable() {
                pending.extend(operation.uses());
            }
        }
        pending.extend(block.condition.and_then(|condition| condition.value()));
        block.edges.iter().for_each(|edge| incoming[edge.target].push(&edge.arguments));
    }

    let mut needed = vec![false; function.values.count()];
    while let Some(value) = pending.pop() {
        needed[value.index()] = true;
        match origins[value.index()].take() {
            Some(Origin::Operation(block, place)) => {
                pending.extend(function.blocks[block].operations[place].uses());
            }
            Some(Origin::Parameter(block, place)) => {
                pending.extend(incoming[block].iter().filter_map(|edge| edge[place].value()));
            }
            None => {}
        }
    }
    needed
}

pub fn remove_dead_code(function: &mut Function) {
    let needed = needed(function);
    let is_needed = |value: &Value| needed[value.index()];
    for block in &mut function.blocks {
        block.operations.retain_mut(|operation| {
            operation.flag = operation.flag.filter(is_needed);
            // A vector is written whole or not at all, but a sample may give fewer channels.
            match operation.results.iter().rposition(is_needed) {
                None => operation.results.clear(),
                Some(last) if matches!(operation.opcode(), Opcode::Tex | Opcode::Tex3) => {
                    let count = (last + 1).next_power_of_two();
                    operation.results.truncate(count);
                    operation.code =
                        operation.code.with(field::CHANNELS, Channels::ALL[count.ilog2() as usize]);
                }
                Some(_) => {}
            }
            !operation.is_removable() || operation.definitions().next().is_some()
        });
    }
    super::parameters::retain(function, is_needed);
}
