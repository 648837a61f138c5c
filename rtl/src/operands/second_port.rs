//! The register file's second write port, which loads, the narrow lanes and the tensor unit take in turn. It is combinational.
//!
//! Their results come at no fixed time, so they give way to the integer and FMA lanes. Say an `ffma` and a
//! load both want bank 2 in some cycle. The `ffma` is written, and the load tries again in the next cycle. A result
//! with a predicate also waits while those lanes write one.

use super::register_file::WarpWrite;
use crate::common::*;
use crate::pipeline::{Completion, PredicateWrite};

/// What a load or the narrow lanes want to do in one cycle. All of it happens together.
#[derive(Clone, Bundle)]
pub struct LateWrite {
    pub register: Valid<WarpWrite>,
    pub predicate: Valid<PredicateWrite>,
    pub completion: Valid<Completion>,
}

/// The second port: gives the write that it asks of the register file, and what happens in this cycle.
/// `granted` is the register file's answer.
#[hardware]
pub fn second_port(
    m: &Module,
    writers: Vec<Stream<LateWrite>>,
    predicates_busy: Bit,
    granted: Bit,
) -> (Valid<WarpWrite>, LateWrite) {
    let chosen = arbitrate(m, "second_port", writers);
    let LateWrite { register, predicate, completion } = chosen.payload.clone();
    let may_go = chosen.valid & !(predicate.valid & predicates_busy);
    let asked = Valid { valid: may_go & register.valid, ..register.clone() };
    let done = chosen.accept(may_go & register.valid.implies(granted));

    m.cover("bank_was_busy", asked.valid & !granted);
    let written = LateWrite {
        register: Valid { valid: granted, ..register },
        predicate: Valid { valid: done & predicate.valid, ..predicate },
        completion: Valid { valid: done & completion.valid, ..completion },
    };
    (asked, written)
}
