//! Gives every value one definition.
//!
//! A block where paths join takes a parameter for each variable that is live there and written
//! more than once; [`crate::optimise`] removes the parameters that turn out to have one argument.
//! A variable that is read before it is written reads as zero.

use heddle_isa::SourceError;

use crate::ir::{Function, Liveness, Operand, Value, Values};

/// The blocks must be arranged.
pub fn construct(function: &mut Function) -> Result<(), SourceError> {
    let mut live = Liveness::new(function)?.on_entry;
    let mut writes = vec![0u32; function.values.count()];
    let defined = function.operations().flat_map(|operation| operation.definitions());
    defined.chain(live[0].iter().copied()).for_each(|variable| writes[variable.index()] += 1);
    live.iter_mut().for_each(|variables| variables.retain(|each| writes[each.index()] > 1));

    let predecessors = function.predecessors();
    let variables = std::mem::take(&mut function.values);
    let values: &mut Values = &mut function.values;
    // A variable with one definition keeps its entry from then on. The others are set afresh at
    // the start of each block.
    let mut current = vec![Operand::ZERO; variables.count()];
    let mut inherited = vec![Vec::new(); function.blocks.len()];
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let mut create = |variable: Value| values.create(variables.class(variable));
        if predecessors[index].len() > 1 {
            block.parameters = live[index].iter().map(|&variable| create(variable)).collect();
            inherited[index] = block.parameters.iter().map(|&value| value.into()).collect();
        }
        for (variable, operand) in live[index].iter().zip(std::mem::take(&mut inherited[index])) {
            current[variable.index()] = operand;
        }

        block.operations.retain_mut(|operation| {
            for operand in operation.operands_mut() {
                *operand = operand.substitute(|variable| current[variable.index()]);
            }
            if let Some((variable, source)) = operation.as_copy() {
                current[variable.index()] = source;
                return false;
            }
            for definition in operation.definitions_mut() {
                let variable = std::mem::replace(definition, create(*definition));
                current[variable.index()] = (*definition).into();
            }
            true
        });

        block.condition = block.condition.map(|test| test.substitute(|flag| current[flag.index()]));
        for edge in &mut block.edges {
            let passed = live[edge.target].iter().map(|each| current[each.index()]).collect();
            match predecessors[edge.target].len() {
                1 => inherited[edge.target] = passed,
                _ => edge.arguments = passed,
            }
        }
    }
    Ok(())
}
