//! Write-back for arithmetic: carries each step's destination alongside the lanes, and writes the results
//! as they come out.
//!
//! With 16 lanes, `fadd r2, r0, r1` is two steps. If they enter the lanes in cycles 0 and 1, the two beats of
//! `r2` are written in cycles 6 and 7, and the second write frees the scoreboard entry. This port comes
//! first at every bank, so it never stalls.

use super::arithmetic_collector::ResultDestination;
use super::register_file::{RegisterAddress, RegisterWrite};
use crate::arithmetic::{LATE, LATENCY, Results};
use crate::common::*;
use crate::pipeline::{Completion, Lanes, PredicateWrite};

#[derive(Clone, Bundle)]
pub struct ArithmeticWrites {
    pub warp: WarpId,
    pub register: Valid<RegisterWrite>,
    pub predicate: Valid<PredicateWrite>,
    pub completion: Valid<Completion>,
}

/// Delay each step's destination for as long as its lanes take. Gives the destination of the results that
/// leave the lanes in the next cycle.
#[hardware]
fn due(
    m: &Module,
    config: &Config,
    entering: Valid<ResultDestination>,
) -> Valid<ResultDestination> {
    let Valid { valid, value } = entering.delayed(m, "destination", LATENCY - 1);
    let is_late = Lanes::are_late(value.lanes, config);
    let on_time = Valid { valid: valid & !is_late, value: value.clone() };
    let early = Valid { valid: valid & is_late, value }.delayed(m, "late", LATE - 1);
    let late = early.clone().then(m, "latest", |destination| destination);

    // An FP64 result is written twice: its lower word a cycle before the late results, and its upper
    // word with them.
    let lower = Valid {
        valid: early.valid & Lanes::Double.are(early.value.lanes, config),
        value: ResultDestination { last: low(), ..early.value },
    };
    let late = late.map(|it| {
        let upper = Lanes::Double.are(it.lanes, config);
        let Valid { valid, value: address } = it.register;
        let register = address.register | upper.extend(address.register.width());
        let register = Valid {
            valid: valid & upper.implies(it.pair),
            value: RegisterAddress { register, ..address },
        };
        ResultDestination { register, ..it }
    });

    let due = Bits::pack([on_time.valid, lower.valid, late.valid]);
    m.assert("one_result_at_a_time", due.eq(lowest_one(due)));
    first_of([(late.valid, late), (lower.valid, lower)], on_time)
}

/// A predicate is written once, for the whole warp, with the instruction's last step. This gathers the
/// bits of the earlier steps until then.
#[hardware]
fn gather_predicate(
    m: &Module,
    config: &Config,
    due: &Valid<ResultDestination>,
    from_lanes: Bits,
) -> ThreadMask {
    let ResultDestination { ref register, ref predicate, served, executed, kept, is_vote, .. } =
        due.value;
    let computed = executed.gate(!is_vote);
    let of_beat = computed & from_lanes | !computed & kept;
    let of_every_beat = ThreadMask::of(of_beat.repeat(config.beats()));
    let in_step = (0..config.beats() as u64).map(|n| served.gate(register.value.beat.eq(n)));
    let step_threads = ThreadMask::of(Bits::pack(in_step));

    let earlier = m.unreset_register("earlier_steps", step_threads);
    let gathered = step_threads & of_every_beat | !step_threads & earlier.value();
    earlier.load_when(due.valid & predicate.valid, gathered);
    gathered
}

/// Writes the lanes' results to the register file and the predicates as they come out, and tells the
/// scoreboard when an instruction's last step is written. It never stalls.
#[hardware]
pub fn arithmetic_write_back(
    parent: &Module,
    config: &Config,
    destination: Valid<ResultDestination>,
    results: Results,
) -> ArithmeticWrites {
    let m = &parent.child("arithmetic_write_back", "arithmetic_write_back");
    let next_due = due(m, config, m.input("destination", destination));
    let results = m.input("result", results);
    let will_write = next_due.valid & next_due.value.register.valid & next_due.value.executed.any();
    /// A register is written in this cycle. Loads must give way to that, so it is known from the start
    /// of the cycle.
    let writing = m.delay("writing", will_write);
    let due = next_due.then(m, "due", |due| due);
    let value = gather_predicate(m, config, &due, results.predicates);

    let ResultDestination { instruction, last, register, predicate, executed, .. } = due.value;
    let (warp, completing) = (instruction.warp, due.valid & last);
    let write =
        RegisterWrite { address: register.value, mask: executed, data: Bits::pack(results.data) };
    m.output(
        "",
        ArithmeticWrites {
            warp,
            register: Valid { valid: writing, value: write },
            predicate: Valid {
                valid: completing & predicate.valid,
                value: PredicateWrite { warp, predicate: predicate.value, value },
            },
            completion: Valid { valid: completing, value: instruction },
        },
    )
}
