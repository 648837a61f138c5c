//! Removes the parameters of blocks that can have only one value.

use crate::ir::{Function, Operand, Value};
use crate::limits;

/// What has taken the place of each value.
pub struct Replacements(Vec<Option<Operand>>);

impl Replacements {
    pub fn new(function: &Function) -> Self {
        Self(vec![None; function.values.count()])
    }

    pub fn set(&mut self, value: Value, replacement: Operand) {
        self.0.resize(self.0.len().max(value.index() + 1), None);
        self.0[value.index()] = Some(replacement);
    }

    fn get(&self, value: Value) -> Option<Operand> {
        self.0.get(value.index()).copied().flatten()
    }

    pub fn resolve(&self, mut operand: Operand) -> Operand {
        while let Some(replacement) = operand.value().and_then(|value| self.get(value)) {
            operand = operand.substitute(|_| replacement);
        }
        operand
    }
}

/// Keeps the parameters that `wanted` accepts, and their arguments.
pub fn retain(function: &mut Function, wanted: impl Fn(&Value) -> bool) {
    let kept: Vec<Vec<bool>> = function
        .blocks
        .iter()
        .map(|block| block.parameters.iter().map(&wanted).collect())
        .collect();
    for block in &mut function.blocks {
        block.parameters.retain(&wanted);
        for edge in &mut block.edges {
            let mut kept = kept[edge.target].iter();
            edge.arguments.retain(|_| kept.next() == Some(&true));
        }
    }
}

/// Each sweep uncovers those of the next loop out.
pub fn remove_trivial(function: &mut Function) {
    for _ in 0..=limits::NESTING {
        if !sweep(function) {
            break;
        }
    }
}

fn sweep(function: &mut Function) -> bool {
    let mut incoming = vec![Vec::new(); function.blocks.len()];
    for edge in function.blocks.iter().flat_map(|block| &block.edges) {
        incoming[edge.target].push(&edge.arguments);
    }
    let mut replacements = Replacements::new(function);
    let mut changed = false;
    for (block, edges) in function.blocks.iter().zip(incoming) {
        for (place, &parameter) in block.parameters.iter().enumerate() {
            let arguments = edges.iter().map(|arguments| replacements.resolve(arguments[place]));
            let mut others = arguments.filter(|&argument| argument != parameter.into());
            if let Some(only) = others.next()
                && others.all(|other| other == only)
            {
                replacements.set(parameter, only);
                changed = true;
            }
        }
    }
    if changed {
        retain(function, |&parameter| replacements.get(parameter).is_none());
        for operand in function.blocks.iter_mut().flat_map(|block| block.operands_mut()) {
            *operand = replacements.resolve(*operand);
        }
    }
    changed
}
