//! A vote needs no lanes of its own, since one word holds a predicate of the whole warp. It becomes
//! a move of that word. Combinational.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Vote};

use super::Operation;

/// The operation with, if it is a vote, its ballot for `uniform` and its verdict in `predicates`.
pub fn count_votes(operation: Operation) -> Operation {
    let Operation { word, executed, predicates, uniform, .. } = operation;
    let ballot = executed & predicates;
    let (any, all) = (ballot.any(), ballot.eq(executed));
    let verdicts = Vote::ALL.iter().map(|question| match question {
        Vote::Any => any,
        Vote::All => all,
        Vote::Uniform => all | !any,
    });
    let verdict = word.get(field::VOTE).choose(&verdicts.collect::<Vec<_>>());
    let counted = (ballot, executed.gate(verdict) | !executed & predicates);
    let (uniform, predicates) = word.is(Opcode::Vote).select(counted, (uniform, predicates));
    Operation { uniform, predicates, ..operation }
}
