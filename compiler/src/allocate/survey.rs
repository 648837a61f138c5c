//! What it would cost to spill each value, and which places would suit it.

use std::collections::BTreeMap;

use super::spill::Spiller;
use crate::ir::{Class, Function, Operand, Operation, Ranges, Value};

#[derive(Clone, Default)]
pub struct Wishes {
    /// The instructions that spilling it would add, for each point that it would free.
    pub weight: f64,
    /// How often it is read beside each other value. In one bank they would take turns.
    pub rivals: BTreeMap<Value, f64>,
    /// How often it is copied to or from each other value. In one place they need no copy.
    pub partners: BTreeMap<Value, f64>,
}

pub struct Survey {
    /// None for a value of the other class, or one that is not in the code.
    pub wishes: Vec<Option<Wishes>>,
}

/// The sources that are better in different banks, and the instructions lost for two that are not.
fn contenders(operation: &Operation) -> (Vec<Value>, f64) {
    let values = |step| operation.sources.iter().step_by(step).filter_map(|each| each.value());
    if operation.opcode().reads_pairs() {
        // There is time to read two pairs from the same two banks, but not three.
        let mut pairs: Vec<Value> = values(2).collect();
        pairs.sort();
        pairs.dedup();
        return (if pairs.len() > 2 { pairs } else { Vec::new() }, 0.5);
    }
    // The words of a vector cannot choose their banks apart.
    (if operation.vector_sources().is_empty() { values(1).collect() } else { Vec::new() }, 1.0)
}

impl Survey {
    pub fn new(function: &Function, class: Class, ranges: &Ranges, spiller: &Spiller) -> Self {
        let mut survey = Self { wishes: vec![None; function.values.count()] };
        let in_class = |value: &Value| function.values.class(*value) == class;
        for block in &function.blocks {
            let frequency = block.frequency();
            block
                .exit_uses()
                .filter(in_class)
                .for_each(|value| survey.of(value).weight += frequency);
            for operation in &block.operations {
                for value in operation.uses().chain(operation.definitions()).filter(in_class) {
                    survey.of(value).weight += frequency;
                }
                if let Some((a, Operand::Value(b))) = operation.as_copy().filter(|c| in_class(&c.0))
                {
                    for (one, other) in [(a, b), (b, a)] {
                        *survey.of(one).partners.entry(other).or_default() += frequency;
                    }
                }
                if class == Class::Word && operation.link.is_none() {
                    let (read, cost) = contenders(operation);
                    for (&one, &other) in read.iter().flat_map(|a| read.iter().map(move |b| (a, b)))
                    {
                        if one != other && in_class(&one) && in_class(&other) {
                            *survey.of(one).rivals.entry(other).or_default() += cost * frequency;
                        }
                    }
                }
            }
        }

        let recomputable = super::spill::recomputable(function);
        for (value, wishes) in function.values.all().zip(&mut survey.wishes) {
            let Some(wishes) = wishes else { continue };
            let points: u32 = ranges.of(value).iter().map(|each| each.end - each.start).sum();
            wishes.weight = match recomputable.contains_key(&value) {
                _ if spiller.is_brief(value) => f64::INFINITY,
                true => wishes.weight / f64::from(points) / 4.0,
                false => wishes.weight / f64::from(points),
            };
        }
        survey
    }

    fn of(&mut self, value: Value) -> &mut Wishes {
        self.wishes[value.index()].get_or_insert_default()
    }
}
