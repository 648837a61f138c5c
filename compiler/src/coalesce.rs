//! Leaves single-assignment form. A parameter and its argument become one value where they are
//! never live together, the most often run first; the other arguments are copied on their edges.

use std::collections::HashMap;

use heddle_isa::{Location, SourceError};

use crate::ir::{Edge, Function, Operand, Operation, Ranges, Segment, Track, Value, Values};

/// Sets of values that have been made one.
struct Unions {
    leader: Vec<Value>,
    tracks: HashMap<Value, Track>,
    ranges: Ranges,
}

impl Unions {
    /// The smaller set always joins the larger, so the chain is short.
    fn find(&self, mut value: Value) -> Value {
        while self.leader[value.index()] != value {
            value = self.leader[value.index()];
        }
        value
    }

    fn take_track(&mut self, leader: Value) -> (Value, Track) {
        let track = self.tracks.remove(&leader).unwrap_or_else(|| {
            let mut track = Track::default();
            track.insert(leader, self.ranges.of(leader));
            track
        });
        (leader, track)
    }

    fn try_to_join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.find(a), self.find(b));
        if a == b {
            return;
        }
        let mut pair = [self.take_track(a), self.take_track(b)];
        pair.sort_by_key(|(_, track)| track.size());
        let [(small, small_track), (large, mut large_track)] = pair;
        if small_track.segments().all(|segment| large_track.admits(&[segment])) {
            large_track.insert(large, &small_track.segments().collect::<Vec<Segment>>());
            self.leader[small.index()] = large;
        } else {
            self.tracks.insert(small, small_track);
        }
        self.tracks.insert(large, large_track);
    }
}

/// Gives each conditional edge with arguments a block in which to copy them.
fn split_edges(function: &mut Function) {
    for index in 0..function.blocks.len() {
        for edge in 0..function.blocks[index].edges.len() {
            let block = &function.blocks[index];
            if block.condition.is_some() && !block.edges[edge].arguments.is_empty() {
                let middle = function.add_jump(block.edges[edge].clone(), block.location);
                function.blocks[index].edges[edge] = Edge::to(middle);
            }
        }
    }
}

/// Operations that make the copies as if all at once.
fn sequence(
    mut copies: Vec<(Value, Operand)>,
    values: &mut Values,
    at: Location,
) -> Vec<Operation> {
    copies.retain(|&(target, source)| source != target.into());
    let writer: HashMap<Value, usize> = copies.iter().map(|copy| copy.0).zip(0..).collect();
    // The copy that must wait for each.
    let blocked = |source: Operand| writer.get(&source.value()?).copied();
    let mut readers = vec![0; copies.len()];
    copies.iter().filter_map(|copy| blocked(copy.1)).for_each(|copy| readers[copy] += 1);

    let mut operations = Vec::new();
    let mut done = vec![false; copies.len()];
    let mut saved = HashMap::new();
    // What is left after the first sweep is cycles, and saving one value opens each.
    for (opens_cycles, first) in
        [false, true].into_iter().flat_map(|o| (0..copies.len()).map(move |n| (o, n)))
    {
        if opens_cycles && !done[first] {
            let (target, temporary) = (copies[first].0, values.like(copies[first].0));
            operations.push(values.copy(temporary, target.into(), at));
            saved.insert(target, temporary);
            readers[first] = 0;
        }
        let mut next = Some(first);
        while let Some(copy) = next.filter(|&copy| readers[copy] == 0 && !done[copy]) {
            let (target, source) = copies[copy];
            let source = source.substitute(|value| (*saved.get(&value).unwrap_or(&value)).into());
            operations.push(values.copy(target, source, at));
            done[copy] = true;
            next = blocked(source).inspect(|&waiting| readers[waiting] -= 1);
        }
    }
    operations
}

pub fn coalesce(function: &mut Function) -> Result<(), SourceError> {
    split_edges(function);
    function.arrange()?;

    let mut wishes = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        for edge in &block.edges {
            let parameters = &function.blocks[edge.target].parameters;
            for (&parameter, argument) in parameters.iter().zip(&edge.arguments) {
                if let Operand::Value(argument) = *argument {
                    wishes.push(((block.depth, edge.target <= index), parameter, argument));
                }
            }
        }
    }
    wishes.sort_by_key(|wish| std::cmp::Reverse(wish.0));
    let leader = function.values.all().collect();
    let mut unions = Unions { leader, tracks: HashMap::new(), ranges: Ranges::new(function)? };
    wishes.into_iter().for_each(|(_, parameter, argument)| unions.try_to_join(parameter, argument));

    let parameters: Vec<Vec<Value>> =
        function.blocks.iter_mut().map(|block| std::mem::take(&mut block.parameters)).collect();
    for block in &mut function.blocks {
        block
            .operations
            .iter_mut()
            .for_each(|operation| operation.rename(|value| unions.find(value)));
        for operand in block.exit_operands_mut() {
            *operand = operand.substitute(|value| unions.find(value).into());
        }
        for edge in &mut block.edges {
            let targets = parameters[edge.target].iter().map(|&value| unions.find(value));
            let copies = targets.zip(std::mem::take(&mut edge.arguments)).collect();
            block.operations.extend(sequence(copies, &mut function.values, block.location));
        }
    }
    Ok(())
}
