//! What a control instruction takes from a register: a branch's target, or a barrier's description.
//!
//! Such an instruction also passes through the arithmetic pipe, which reads the register. Both ways
//! keep their order, so the oldest that needs an operand simply waits for the next one.

use heddle_isa::abi::{BARRIER_WARPS, BARRIERS};

use super::{Action, Operation};
use crate::common::*;

#[derive(Clone, Copy, Bundle)]
pub struct Operand {
    /// The first executing thread's.
    pub value: Bits,
    /// Of the executing threads, those that have the same.
    pub matching: Bits,
    /// How many of them have `ps`.
    pub votes: Bits,
}

impl Operand {
    pub fn shape() -> Self {
        let votes = Bits::zero(count_width(WARP_SIZE));
        Self { value: Bits::zero(PC_BITS), matching: Bits::zero(WARP_SIZE), votes }
    }
}

/// What threads ask of a barrier.
#[derive(Clone, Copy, Bundle)]
pub struct BarrierRequest {
    pub number: Bits,
    /// How many it waits for, or 0 for the whole block.
    pub warps: Bits,
    pub waits: Bit,
    pub votes: Bits,
}

impl BarrierRequest {
    /// To wait at barrier 0 for the whole block.
    pub fn plain() -> Self {
        let (number, warps) = (index_of(BARRIERS), Bits::zero(BARRIER_WARPS.len()));
        Self { number, warps, waits: high(), votes: Operand::shape().votes }
    }

    pub fn numbered(self, number: Bits) -> Self {
        Self { number, ..self }
    }
}

/// Completes each operation that `needs_operand`.
pub fn with_operands(
    m: &Module,
    operations: Stream<Operation>,
    operands: Stream<Operand>,
) -> Stream<Operation> {
    let (plain, Operand { value, matching, votes }) = (&operations.payload, operands.payload);
    let jumping = plain.executed & matching.low(plain.executed.width());
    let completed = Operation {
        target: value.resize(plain.target.width()),
        executed: plain.action.is(Action::Branch).select(jumping, plain.executed),
        barrier: BarrierRequest {
            number: remainder(value, BARRIERS),
            warps: value.slice(BARRIER_WARPS),
            votes,
            ..plain.barrier
        },
        ..plain.clone()
    };
    let complete = operations.valid & plain.needs_operand.implies(operands.valid);
    let (ready, _) =
        m.stream("complete", complete, plain.needs_operand.select(completed, plain.clone()));
    operations.accept(ready.fires());
    operands.accept(ready.fires() & plain.needs_operand);
    ready
}
