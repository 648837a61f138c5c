//! Reads a control instruction's operand, which may differ between threads, for the divergence
//! unit: the first executing thread's value stands for the warp.
//!
//! It takes a beat a cycle, answers in the cycle after the last, and never stalls.

use super::Step;
use crate::common::*;
use crate::divergence::Operand;

pub fn leader(parent: &Module, config: &Config, step: Valid<Step>) -> Valid<Operand> {
    let m = &parent.child("leader", "leader");
    let Valid { valid, value: step } = m.input("step", step);
    let beat = quotient(step.thread, config.lanes);
    let (first, last) = (beat.none(), beat.eq(config.beats() as u64 - 1));

    let so_far = m.unreset_register("so_far", Operand::shape());
    let before = so_far.value();
    let values: Vec<_> = step.z.iter().map(|value| value.low(PC_BITS)).collect();
    let led = m.register("led", 1, 0);
    let value = led.value().select(before.value, first_member(step.executed).choose(&values));
    led.load_when(valid, (led.value() | step.executed.any()) & !last);

    // Each beat enters at the top of the set, and has moved down to its place by the end.
    let matching = those(&values, |own| own.eq(value)).append(before.matching).high(WARP_SIZE);
    let votes = (step.executed & step.predicates).count_ones().extend(before.votes.width());
    so_far.load_when(valid, Operand { value, matching, votes: before.votes.gate(!first) + votes });

    m.output("operand", Valid { valid: m.delay("complete", valid & last), value: before })
}
