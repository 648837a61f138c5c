//! The links between the SMs and the slices, whose credits stand in for a `ready` that would come too late.

use super::Proof;
use super::ghost::{first_in_first_out, holds_until_taken, tally};
use crate::common::*;

pub const PROOF: Proof = Proof {
    name: "links",
    claim: "credits let a link send in every cycle, and never more than its far end can hold",
    small: |_| {},
    harness,
};

/// The cycles there and back.
const LENGTHS: [(usize, usize); 3] = [(1, 0), (1, 2), (2, 1)];

#[hardware]
fn check(m: &Module, there: usize, back: usize) {
    let input = m.input_stream_port("in", low());
    let (offered, entering) = (input.valid, Valid { valid: input.fires(), value: input.payload });
    let Link { arriving, outstanding } = link(m, "link", input, there, back);
    let ready = m.input("out_ready", low());
    let leaving = Valid { valid: arriving.accept(ready), value: arriving.payload };
    holds_until_taken(m, &Valid { valid: arriving.valid, value: arriving.payload }, ready);
    let inside = first_in_first_out(m, there + back + 1, entering.clone(), leaving.clone());

    let nearly_there = entering.clone().delayed(m, "travelling", there - 1).valid;
    let arrived = tally(m, "arrived", there + back + 1, nearly_there, leaving.valid);
    let has_refused = set_register(m, "has_refused", arriving.valid & !ready, low());
    m.assert("offers_a_payload_as_soon_as_it_has_arrived", arriving.valid.eq(arrived.any()));
    m.assert("stalls_only_after_a_refusal", (offered & !has_refused).implies(entering.valid));
    m.assert("owes_a_credit_for_whatever_is_inside", inside.any().implies(outstanding));
}

fn harness(m: &Module, _: &Config) -> String {
    for (there, back) in LENGTHS {
        check(&m.group(&format!("there{there}_back{back}")), there, back);
    }
    "round trips of 1 and 3 cycles".to_owned()
}
