//! The heart of an operand collector: asking the banks for one beat's operands until all are granted.
//!
//! Without a bank conflict that takes one cycle. If `x` and `z` lie in one bank, the first cycle is granted
//! `x` and `y`, and `held` remembers them. The second cycle asks only for `z`, and is then done.

use super::register_file::{ReadReply, RegisterAddress};
use crate::common::*;

pub struct Collecting {
    pub reads: Vec<Valid<RegisterAddress>>,
    /// The beat's last operand is granted in this cycle.
    pub done: Bit,
    /// For each operand, whether its reply has data in this cycle.
    pub arriving: Vec<Bit>,
}

/// Collect: while `active`, ask for each wanted operand that has not been granted yet. The caller holds
/// both until the beat is done.
#[hardware]
pub fn collect(
    m: &Module,
    active: Bit,
    wanted: &[Valid<RegisterAddress>],
    replies: &[ReadReply],
) -> Collecting {
    let granted = those(replies, |reply| reply.granted);
    /// A bit for each of this beat's operands that has been granted already.
    let held = m.register("held", wanted.len(), 0);
    let missing = (those(wanted, |operand| operand.valid) & !held.value()).gate(active);
    let done = active & (missing & !granted).none();
    held.load_when(active, (held.value() | granted).gate(!done));

    m.assert("grants_were_asked_for", (granted & !missing).none());
    m.cover("bank_conflict", active & !done);
    let reads =
        wanted.iter().zip(missing.bits()).map(|(it, valid)| Valid { valid, value: it.value });
    Collecting { reads: reads.collect(), done, arriving: m.delay("arriving", granted).bits() }
}
