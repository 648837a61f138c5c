//! Which values may still be read at the start of each block.

use heddle_isa::SourceError;

use super::{Function, Value};
use crate::limits;

pub struct Liveness {
    /// For each block, sorted and without its parameters.
    pub on_entry: Vec<Vec<Value>>,
}

impl Liveness {
    /// Walks back from each use, so the time taken is in proportion to the answer.
    pub fn new(function: &Function) -> Result<Self, SourceError> {
        const NONE: usize = usize::MAX;
        // Pairs of a value and a block.
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let mut written_in = vec![NONE; function.values.count()];
        for (index, block) in function.blocks.iter().enumerate() {
            for &value in &block.parameters {
                written_in[value.index()] = index;
                writes.push((value, index));
            }
            for operation in &block.operations {
                let exposed = operation.uses().filter(|value| written_in[value.index()] != index);
                reads.extend(exposed.map(|value| (value, index)));
                for value in operation.definitions() {
                    written_in[value.index()] = index;
                    writes.push((value, index));
                }
            }
            let exposed = block.exit_uses().filter(|value| written_in[value.index()] != index);
            reads.extend(exposed.map(|value| (value, index)));
        }
        reads.sort_unstable();
        writes.sort_unstable();

        let predecessors = function.predecessors();
        let mut on_entry = vec![Vec::new(); function.blocks.len()];
        let mut writes_current = vec![None; function.blocks.len()];
        let mut writes = writes.into_iter().peekable();
        let mut total = 0;
        for reads in reads.chunk_by(|a, b| a.0 == b.0) {
            let value = reads[0].0;
            while let Some((written, block)) = writes.next_if(|&(written, _)| written <= value) {
                writes_current[block] = Some(written);
            }
            let mut pending: Vec<usize> = reads.iter().map(|&(_, block)| block).collect();
            while let Some(block) = pending.pop() {
                if on_entry[block].last() != Some(&value) {
                    on_entry[block].push(value);
                    total += predecessors[block].len();
                    let sources = predecessors[block].iter();
                    pending
                        .extend(sources.filter(|&&source| writes_current[source] != Some(value)));
                }
            }
            if total > limits::LIVE_VALUES {
                return Err(function.error(format!(
                    "the kernel is too complex: its branches carry more than {} values in all",
                    limits::LIVE_VALUES
                )));
            }
        }
        Ok(Self { on_entry })
    }

    pub fn is_live(&self, value: Value, block: usize) -> bool {
        self.on_entry[block].binary_search(&value).is_ok()
    }

    /// The values that blocks after this one may read, sorted.
    pub fn on_exit(&self, function: &Function, block: usize) -> Vec<Value> {
        let successors = function.blocks[block].successors();
        let mut values: Vec<Value> = successors.flat_map(|s| &self.on_entry[s]).copied().collect();
        values.sort();
        values.dedup();
        values
    }
}
