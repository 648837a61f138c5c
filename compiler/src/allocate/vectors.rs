//! Decides which values lie side by side, for FP64 operations, for matrices, and for the loads and stores that
//! move several words.
//!
//! A value is in at most one vector. Where an operation needs it elsewhere, it is copied.

use super::spill::Spiller;
use crate::ir::{Class, Function, Operand, Operation, Value};

struct Gatherer {
    vectors: Vec<Vec<Value>>,
    /// The vector that each value is in.
    owner: Vec<Option<usize>>,
    /// The depth of the deepest loop that reads each value beside another.
    contended: Vec<u32>,
}

impl Gatherer {
    /// Makes a vector of the words, with a new value for each that cannot join it. Gives the new
    /// values, each with the word that it stands for.
    fn gather(
        &mut self,
        words: &mut [Operand],
        depth: u32,
        mut create: impl FnMut() -> Value,
    ) -> Vec<(Value, Operand)> {
        let owner = |word: &Operand| *self.owner.get(word.value()?.index())?;
        let matches =
            |run: &[Value]| run.iter().map(|&v| Operand::from(v)).eq(words.iter().copied());
        if words.iter().all(|&word| word == Operand::ZERO)
            || owner(&words[0])
                .is_some_and(|known| self.vectors[known].chunks(words.len()).any(matches))
        {
            return Vec::new();
        }
        let (mut vector, mut copies) = (Vec::new(), Vec::new());
        for word in words {
            // A copy here is cheaper than a fixed bank in a deeper loop.
            let is_free = |value: &Value| {
                self.owner[value.index()].is_none()
                    && self.contended.get(value.index()).is_none_or(|&deepest| deepest <= depth)
            };
            let value = word.value().filter(is_free).unwrap_or_else(|| {
                let value = create();
                copies.push((value, std::mem::replace(word, value.into())));
                value
            });
            self.owner.resize(self.owner.len().max(value.index() + 1), None);
            self.owner[value.index()] = Some(self.vectors.len());
            vector.push(value);
        }
        self.vectors.push(vector);
        copies
    }
}

/// Gives the vectors, after which every operand's words are a run of one, or are all zero.
pub fn gather(function: &mut Function, spiller: &mut Spiller) -> Vec<Vec<Value>> {
    let count = function.values.count();
    let mut gatherer =
        Gatherer { vectors: Vec::new(), owner: vec![None; count], contended: vec![0; count] };
    for block in &function.blocks {
        let contends = |operation: &&Operation| {
            let read = operation.sources.iter().filter_map(|source| source.value());
            read.count() > 2 && !operation.opcode().reads_pairs()
        };
        for value in block.operations.iter().filter(contends).flat_map(Operation::uses) {
            gatherer.contended[value.index()] = gatherer.contended[value.index()].max(block.depth);
        }
    }

    let values = &mut function.values;
    for block in &mut function.blocks {
        for mut operation in std::mem::take(&mut block.operations) {
            let mut create = || spiller.make_brief(values.create(Class::Word));
            let (mut before, mut after) = (Vec::new(), Vec::new());
            for words in operation.vector_sources() {
                let words = &mut operation.sources[words];
                before.extend(gatherer.gather(words, block.depth, &mut create));
            }
            if operation.results.len() > 1 && operation.link.is_none() {
                let mut words: Vec<Operand> = operation.results.iter().map(|&v| v.into()).collect();
                for (value, word) in gatherer.gather(&mut words, block.depth, create) {
                    let lane = words.iter().position(|&each| each == value.into());
                    if lane.is_some_and(|lane| operation.kept >> lane & 1 != 0) {
                        before.push((value, word));
                    }
                    after.extend(word.value().map(|original| (original, value.into())));
                }
                operation.results = words.iter().filter_map(|word| word.value()).collect();
            }
            let location = operation.location;
            let copy = |(target, source)| values.copy(target, source, location);
            block.operations.extend(before.into_iter().map(copy));
            block.operations.push(operation);
            block.operations.extend(after.into_iter().map(copy));
        }
    }
    gatherer.vectors
}
