//! Joins routines into a kernel.
//!
//! A warp runs its threads of lowest pc first. Every callee lies below its callers, so threads that
//! have returned wait for those that have not.

use std::ops::Range;

use heddle_isa::field;
use heddle_isa::{Instruction, Kernel, Location, Opcode, Slot, SourceError, abi};

use crate::emit::{Code, aim};

/// Fills in the kernel's code and locations, and gives each routine's instructions.
/// `order` has callees first and the kernel last.
pub fn link(
    routines: Vec<Code>,
    order: &[usize],
    stack_top: Option<u32>,
    location: Location,
    kernel: &mut Kernel,
) -> Result<Vec<Range<u32>>, SourceError> {
    let main = order[order.len() - 1];
    let mut is_called = vec![false; routines.len()];
    let mut pending = vec![main];
    while let Some(routine) = pending.pop() {
        if !std::mem::replace(&mut is_called[routine], true) {
            pending.extend(routines[routine].calls.iter().map(|&(_, callee)| callee));
        }
    }
    let order: Vec<usize> = order.iter().copied().filter(|&routine| is_called[routine]).collect();

    let point = |top| {
        Instruction::new(Opcode::Movi).with(field::D, abi::STACK_POINTER).with(field::WORD, top)
    };
    let mut code: Vec<_> = stack_top.map(|top| (point(top), location)).into_iter().collect();
    let jumps = order.len() > 1;
    let mut starts = vec![0; routines.len()];
    let mut count = code.len() + usize::from(jumps);
    for &routine in &order {
        starts[routine] = count;
        count += routines[routine].instructions.len();
    }
    if count > abi::MAX_INSTRUCTIONS {
        let message =
            format!("the kernel needs {count} instructions; {} fit", abi::MAX_INSTRUCTIONS);
        return Err(SourceError { line: location.line, column: 1, message });
    }

    code.extend(jumps.then(|| (aim(Instruction::new(Opcode::Bra), starts[main]), location)));
    for routine in order {
        let start = starts[routine];
        for &(mut word, location) in &routines[routine].instructions {
            if word.opcode().is_some_and(|opcode| opcode.spec().slots.contains(&Slot::Target)) {
                word = aim(word, start + word.get(field::TARGET) as usize);
            }
            code.push((word, location));
        }
        for &(branch, callee) in &routines[routine].calls {
            code[start + branch].0 = aim(code[start + branch].0, starts[callee]);
        }
    }
    (kernel.code, kernel.locations) = code.into_iter().unzip();
    let length =
        |routine: usize| usize::from(is_called[routine]) * routines[routine].instructions.len();
    Ok(starts
        .iter()
        .enumerate()
        .map(|(it, &start)| start as u32..(start + length(it)) as u32)
        .collect())
}
