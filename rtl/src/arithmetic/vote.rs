//! A vote needs no lanes of its own, since one word holds a predicate of the whole warp. It is combinational.
//!
//! If threads 0 to 3 execute, and the predicate is true in threads 0 and 2, the *ballot* is `0101`. Then `any` is
//! true and `all` is false. The vote goes on as a move of the ballot, with its answer already in its predicates.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Vote};

use crate::common::*;
use crate::pipeline::ArithmeticOperation;

/// If the operation is a vote, puts its ballot in `uniform` and its answer in `predicates`.
#[hardware]
pub fn count_votes(operation: ArithmeticOperation) -> ArithmeticOperation {
    let ArithmeticOperation { word, executed, predicates, uniform, .. } = operation;
    let ballot = executed & predicates;
    let (any, all) = (ballot.any(), ballot.eq(executed));
    let verdicts = Vote::ALL.iter().map(|question| match question {
        Vote::Any => any,
        Vote::All => all,
        Vote::Uniform => all | !any,
    });
    let verdict = word.get(field::VOTE).choose(&verdicts.collect::<Vec<_>>());
    let counted = (ballot.bits, executed.gate(verdict) | !executed & predicates);
    let (uniform, predicates) = word.is(Opcode::Vote).select(counted, (uniform, predicates));
    ArithmeticOperation { uniform, predicates, ..operation }
}
