//! Finds where all the live threads of a warp are sure to run together, so that a shuffle or vote
//! there need not wait for any.
//!
//! Threads part at a branch whose condition differs among them. The layout brings them together
//! again where all their paths meet, unless some stand aside on the way, at a barrier or a yield:
//! then the others run on, and nothing is known from there.

mod paths;
mod values;

use std::collections::HashMap;

use heddle_isa::SourceError;
use paths::{Node, Paths};
use values::Differences;

use crate::ir::{Footprint, Function, Link, Operand, Operation, Value};

/// How many sweeps may be needed before the analysis gives up. Each loop level needs a few.
const SWEEPS: usize = 64;
/// Where threads meet once some have stood aside.
const NEVER: usize = usize::MAX;

struct Analysis<'a> {
    function: &'a Function,
    callees: &'a [Footprint],
    paths: Paths,
    differences: Differences,
    /// For each node that threads reach, the node at which they are next all together.
    meetings: Vec<Option<usize>>,
    /// For each block, whether its threads may leave it at different times or for different places.
    scatters: Vec<bool>,
    /// The answer to each [`Link::IsConverged`].
    answers: HashMap<Value, bool>,
    changed: bool,
}

fn is_question(operation: &Operation) -> bool {
    matches!(operation.link, Some(Link::IsConverged | Link::IsLiteral))
}

/// Decides the branches on [`Link::IsConverged`] and [`Link::IsLiteral`], and says if there were any.
pub fn decide(
    function: &mut Function,
    starts_converged: bool,
    callees: &[Footprint],
) -> Result<bool, SourceError> {
    if !function.operations().any(is_question) {
        return Ok(false);
    }
    let loops = function.arrange()?;
    let paths = Paths::new(function, &loops).filter(|_| starts_converged);
    let mut answers = paths.and_then(|paths| analyse(function, paths, callees)).unwrap_or_default();
    for operation in function.operations().filter(|each| is_question(each)) {
        let is_literal = operation.sources.first().is_some_and(|mask| mask.immediate().is_some());
        operation.flag.into_iter().for_each(|flag| _ = answers.entry(flag).or_insert(is_literal));
    }
    let answer =
        |flag: Value| answers.get(&flag).map_or(flag.into(), |&yes| Operand::Immediate(yes.into()));
    for block in &mut function.blocks {
        block.operations.retain(|operation| !is_question(operation));
        block.condition = block.condition.map(|condition| condition.substitute(answer));
    }
    Ok(true)
}

/// Starts from the hope that nothing differs, and sweeps until no more is found that does.
fn analyse(
    function: &Function,
    paths: Paths,
    callees: &[Footprint],
) -> Option<HashMap<Value, bool>> {
    let mut analysis = Analysis {
        function,
        callees,
        differences: Differences::new(function),
        meetings: vec![None; paths.nodes.len()],
        scatters: vec![false; function.blocks.len()],
        answers: HashMap::new(),
        changed: false,
        paths,
    };
    analysis.meetings[0] = Some(0);
    let predecessors = function.predecessors();
    for _ in 0..SWEEPS {
        for node in 0..analysis.paths.nodes.len() {
            let Some(meeting) = analysis.meetings[node] else { continue };
            match analysis.paths.nodes[node].clone() {
                Node::Block(block) => analysis.block(node, meeting, block, &predecessors[block]),
                Node::Latch(blocks) => analysis.latch(node, meeting, blocks),
            }
        }
        if !(std::mem::take(&mut analysis.changed) | analysis.differences.take_changed()) {
            return Some(analysis.answers);
        }
    }
    None
}

impl Analysis<'_> {
    /// Threads reach `node` that are next all together at `meeting`.
    fn reach(&mut self, node: usize, meeting: usize) {
        let meeting = Some(meeting.max(node)).max(self.meetings[node]);
        self.changed |= std::mem::replace(&mut self.meetings[node], meeting) != meeting;
    }

    fn latch(&mut self, node: usize, mut meeting: usize, blocks: crate::ir::Loop) {
        if meeting > node {
            let body = self.function.blocks[blocks.clone()].iter();
            if body.flat_map(|block| &block.operations).any(|each| each.polls(self.callees)) {
                meeting = NEVER;
            }
        }
        self.reach(self.paths.of_block[blocks.start], if meeting > node { meeting } else { 0 });
    }

    /// A parameter differs if its arguments do, or if threads bring different ones.
    fn parameters(&mut self, index: usize, sources: &[usize]) {
        let blocks = &self.function.blocks;
        let reached = |source: &&usize| self.meetings[self.paths.of_block[**source]].is_some();
        let sources: Vec<usize> = sources.iter().filter(reached).copied().collect();
        let scattered = sources.iter().any(|&source| self.scatters[source]);
        for (place, &parameter) in blocks[index].parameters.iter().enumerate() {
            let edges = sources.iter().flat_map(|&source| &blocks[source].edges);
            let arguments: Vec<Operand> = edges
                .filter(|edge| edge.target == index)
                .map(|edge| edge.arguments[place])
                .collect();
            let bits = match scattered && arguments.iter().any(|&each| each != arguments[0]) {
                true => u32::MAX,
                false => arguments.iter().fold(0, |bits, &each| bits | self.differences.of(each)),
            };
            self.differences.add(parameter, bits);
        }
    }

    fn block(&mut self, node: usize, mut meeting: usize, index: usize, sources: &[usize]) {
        self.parameters(index, sources);
        let block = &self.function.blocks[index];
        for operation in &block.operations {
            let is_converged = meeting == node;
            self.differences.operation(operation, is_converged);
            if let (Some(Link::IsConverged), Some(flag)) = (operation.link, operation.flag) {
                self.answers.insert(flag, is_converged);
            }
            // Threads may part inside a callee before it stalls.
            if operation.stalls(self.callees) && (!is_converged || operation.callee().is_some()) {
                meeting = NEVER;
            }
        }

        let differs = block.condition.is_some_and(|test| self.differences.of(test) != 0);
        if differs && block.successors().all(|target| !self.paths.ends[target]) {
            meeting = meeting.max(self.paths.joins[node]);
        }
        self.changed |= meeting > node && !std::mem::replace(&mut self.scatters[index], true);
        // Where the warp is converged, the code that would gather it is left out.
        let is_settled =
            |test: Operand| test.value().and_then(|flag| self.answers.get(&flag)) == Some(&true);
        let edges = if block.condition.is_some_and(is_settled) { 1 } else { 2 };
        for target in block.successors().take(edges) {
            self.reach(self.paths.along(index, target), meeting);
        }
    }
}
