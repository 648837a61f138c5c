//! The heart of an operand collector: asking the banks for one beat's operands until all are
//! granted. Without a conflict that takes one cycle.

use super::register_file::{Place, Reply};
use crate::common::*;

pub struct Collecting {
    pub reads: Vec<Valid<Place>>,
    /// The beat's last operand is granted in this cycle.
    pub done: Bit,
    /// For each operand, whether its reply has data in this cycle.
    pub arriving: Vec<Bit>,
}

/// Collects the operands that are `wanted` while `active`. Both hold until it is done.
pub fn collect(m: &Module, active: Bit, wanted: &[Valid<Place>], replies: &[Reply]) -> Collecting {
    let granted = those(replies, |reply| reply.granted);
    let held = m.register("held", wanted.len(), 0);
    let missing = (those(wanted, |operand| operand.valid) & !held.value()).gate(active);
    let done = m.wire("done", active & (missing & !granted).none());
    held.load_when(active, (held.value() | granted).gate(!done));

    m.assert("grants_were_asked_for", (granted & !missing).none());
    m.cover("bank_conflict", active & !done);
    let reads =
        wanted.iter().zip(missing.bits()).map(|(it, valid)| Valid { valid, value: it.value });
    Collecting { reads: reads.collect(), done, arriving: m.delay("arriving", granted).bits() }
}
