//! Computes cheap values, such as thread indices, again after a loop that is short of registers,
//! so that they need not be kept through it.

use std::collections::{HashMap, HashSet};

use crate::ir::{Effect, Function, Operation, Value, Values};

/// The most operations that are repeated for one value.
const DEAREST: usize = 3;

/// How to compute a value from nothing but special registers and constants.
struct Recipe {
    operation: Operation,
    block: usize,
    cost: usize,
}

type Recipes = HashMap<Value, Recipe>;

fn recipes(function: &Function) -> Recipes {
    let mut recipes = Recipes::new();
    for (index, block) in function.blocks.iter().enumerate() {
        for operation in &block.operations {
            let costs = operation.uses().map(|value| recipes.get(&value).map(|recipe| recipe.cost));
            if let (Effect::Pure, &[result], None) =
                (operation.effect, &*operation.results, operation.flag)
                && let Some(cost @ ..DEAREST) = costs.sum()
            {
                let operation = operation.clone();
                recipes.insert(result, Recipe { operation, block: index, cost: cost + 1 });
            }
        }
    }
    recipes
}

struct Repeater<'a> {
    recipes: &'a Recipes,
    values: &'a mut Values,
    output: &'a mut Vec<Operation>,
    repeated: HashMap<Value, Value>,
}

impl Repeater<'_> {
    fn repeat(&mut self, value: Value) -> Value {
        if let Some(&again) = self.repeated.get(&value) {
            return again;
        }
        let again = self.values.like(value);
        self.repeated.insert(value, again);
        let mut operation = self.recipes[&value].operation.clone();
        operation.rename(|each| self.repeat(each));
        self.output.push(operation);
        again
    }
}

/// `crowded` says of each block whether it is in a loop that is short of registers.
pub fn sink(function: &mut Function, crowded: &[bool]) {
    let recipes = recipes(function);
    let inside = function.blocks.iter().zip(crowded).filter(|(_, crowded)| **crowded);
    let kept_anyway: HashSet<Value> =
        inside.flat_map(|(block, _)| &block.operations).flat_map(Operation::uses).collect();
    let mut last_crowded = 0;
    for (index, block) in function.blocks.iter_mut().enumerate() {
        last_crowded = if crowded[index] { index } else { last_crowded };
        if block.depth > 0 {
            continue;
        }
        let crosses = |value: Value| {
            recipes.get(&value).is_some_and(|recipe| recipe.block < last_crowded)
                && !kept_anyway.contains(&value)
        };
        let operations = std::mem::take(&mut block.operations);
        let (values, output) = (&mut function.values, &mut block.operations);
        let mut repeater = Repeater { recipes: &recipes, values, output, repeated: HashMap::new() };
        for mut operation in operations {
            operation.rename(|value| if crosses(value) { repeater.repeat(value) } else { value });
            repeater.output.push(operation);
        }
    }
}
