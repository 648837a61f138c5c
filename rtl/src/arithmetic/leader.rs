//! Reads the register operand of a control instruction for the divergence unit.
//!
//! The operand may differ between threads, so the first executing thread, the *leader*, stands for the warp. If
//! the threads of a `brx` hold the targets 40, 40, 52 and 40, the value is 40 and the matching threads are
//! `1011`. It takes a beat a cycle, answers in the cycle after the last, and never stalls.

use crate::common::*;
use crate::pipeline::{ControlOperand, Step};

/// Finds the operand of a control instruction's first executing thread, and the threads that have the same.
#[hardware]
pub fn leader(parent: &Module, config: &Config, step: Valid<Step>) -> Valid<ControlOperand> {
    let m = &parent.child("leader", "leader");
    let Valid { valid, value: step } = m.input("step", step);
    let beat = quotient(step.thread, config.lanes);
    let (first, last) = (beat.none(), beat.eq(config.beats() as u64 - 1));

    /// The result for the beats so far.
    let so_far = m.unreset_register("so_far", ControlOperand::shape(config));
    let before = so_far.value();
    let values: Vec<_> = step.z.iter().map(|value| value.low(before.value.width())).collect();
    /// An earlier beat had an executing thread, so the value is already known.
    let led = m.register("led", 1, 0);
    let value = led.value().select(before.value, first_member(step.executed).choose(&values));
    led.load_when(valid, (led.value() | step.executed.any()) & !last);

    // Each beat enters at the top of the mask, and has moved down to its own threads' bits by the end.
    let matching_lanes = those(&values, |own| own.eq(value));
    let matching = ThreadMask::of(matching_lanes.append(before.matching.bits).high(WARP_SIZE));
    let votes = (step.executed & step.predicates).count_ones().extend(before.votes.width());
    so_far.load_when(
        valid,
        ControlOperand { value, matching, votes: before.votes.gate(!first) + votes },
    );

    m.output("operand", Valid { valid: m.delay("complete", valid & last), value: before })
}
