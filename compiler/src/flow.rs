//! Tidies the graph of blocks: decides known branches, skips empty blocks and joins chains.

use heddle_isa::SourceError;

use crate::ir::{Function, Loop, Operand};

/// Leaves the blocks arranged, and gives the loops.
pub fn tidy(function: &mut Function) -> Result<Vec<Loop>, SourceError> {
    let loops = function.arrange()?;
    skip_empty_blocks(function, &loops);
    function.arrange()?;
    join_chains(function);
    function.arrange()
}

/// From the last block, so that a forward edge reaches one whose own edges are done.
///
/// The head of a loop stays. Without it two loops could become one, and the threads that leave the
/// inner one would no longer wait for the others.
fn skip_empty_blocks(function: &mut Function, loops: &[Loop]) {
    let mut is_head = vec![false; function.blocks.len()];
    loops.iter().for_each(|blocks| is_head[blocks.start] = true);
    for index in (0..function.blocks.len()).rev() {
        for edge in 0..function.blocks[index].edges.len() {
            let target = function.blocks[index].edges[edge].target;
            let next = &function.blocks[target];
            if let ([], [], [onward]) = (&*next.parameters, &*next.operations, &*next.edges)
                && !is_head[target]
            {
                function.blocks[index].edges[edge] = onward.clone();
            }
        }
        let block = &mut function.blocks[index];
        match block.condition {
            Some(Operand::FALSE) => block.keep_edge(1),
            Some(test) if test == Operand::TRUE || block.edges[0] == block.edges[1] => {
                block.keep_edge(0);
            }
            _ => {}
        }
    }
}

fn join_chains(function: &mut Function) {
    let predecessors = function.predecessors();
    for index in 0..function.blocks.len() {
        while let [edge] = &*function.blocks[index].edges
            && predecessors[edge.target].len() == 1
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut function.blocks[edge.target]);
            let block = &mut function.blocks[index];
            for (&parameter, argument) in next.parameters.iter().zip(edge.arguments) {
                block.operations.push(function.values.copy(parameter, argument, block.location));
            }
            block.operations.extend(next.operations);
            (block.edges, block.condition) = (next.edges, next.condition);
            block.location = next.location;
        }
    }
}
