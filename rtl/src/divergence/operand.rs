//! What a control instruction takes from a register: a branch's target, or a barrier's description.
//!
//! Such an instruction also passes through the arithmetic pipe, which reads the register. Both ways
//! keep their order, so the oldest operation that needs an operand waits for the next operand.
//!
//! The threads of a `brx` may hold different targets. Only those that agree with the first executing
//! thread jump, and the others go on to the next instruction.

use heddle_isa::abi::{BARRIER_WARPS, BARRIERS};

use crate::common::*;
use crate::pipeline::{Action, BarrierRequest, ControlOperand, ControlOperation};

/// Holds back an operation that needs a register operand until that arrives, and fills it in.
#[hardware]
pub fn with_operands(
    m: &Module,
    operations: Stream<ControlOperation>,
    operands: Stream<ControlOperand>,
) -> Stream<ControlOperation> {
    let (operation, ControlOperand { value, matching, votes }) =
        (&operations.payload, operands.payload);
    let jumping = operation.executed & ThreadMask::of(matching.bits.low(operation.executed.size()));
    let completed = ControlOperation {
        target: value.resize(operation.target.width()),
        executed: operation.action.is(Action::Branch).select(jumping, operation.executed),
        barrier: BarrierRequest {
            number: remainder(value, BARRIERS),
            warps: value.slice(BARRIER_WARPS),
            votes,
            ..operation.barrier
        },
        ..operation.clone()
    };
    let complete = operations.valid & operation.needs_operand.implies(operands.valid);
    let (ready, _) = m.stream(
        "complete",
        complete,
        operation.needs_operand.select(completed, operation.clone()),
    );
    operations.accept(ready.fires());
    operands.accept(ready.fires() & operation.needs_operand);
    ready
}
