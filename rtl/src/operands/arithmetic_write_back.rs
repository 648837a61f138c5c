//! Write-back for arithmetic: carries each step's destination alongside the lanes, and writes the
//! results as they come out. It is first at every bank, so it never stalls.

use super::arithmetic_collector::Destination;
use super::register_file::{Place, Write};
use crate::arithmetic::{LATE, LATENCY, Lanes, Results};
use crate::common::*;
use crate::front_end::{Completion, PredicateWrite};

#[derive(Clone, Bundle)]
pub struct Written {
    pub warp: Bits,
    pub register: Valid<Write>,
    pub predicate: Valid<PredicateWrite>,
    pub completion: Valid<Completion>,
}

/// The destination of the results that leave the lanes in the next cycle.
fn due(m: &Module, config: &Config, entering: Valid<Destination>) -> Valid<Destination> {
    let Valid { valid, value } = entering.delayed(m, "destination", LATENCY - 1);
    let is_late = Lanes::are_late(value.lanes, config);
    let on_time = Valid { valid: valid & !is_late, value: value.clone() };
    let early = Valid { valid: valid & is_late, value }.delayed(m, "late", LATE - 1);
    let late = early.clone().then(m, "latest", |destination| destination);

    // FP64 lanes give the lower word a cycle before all else.
    let lower = Valid {
        valid: early.valid & Lanes::Double.are(early.value.lanes, config),
        value: Destination { last: low(), ..early.value },
    };
    let late = late.map(|it| {
        let upper = Lanes::Double.are(it.lanes, config);
        let Valid { valid, value: place } = it.register;
        let register = place.register | upper.extend(place.register.width());
        let register =
            Valid { valid: valid & upper.implies(it.pair), value: Place { register, ..place } };
        Destination { register, ..it }
    });

    let due = Bits::pack([on_time.valid, lower.valid, late.valid]);
    m.assert("one_result_at_a_time", due.eq(lowest_one(due)));
    first_of([(late.valid, late), (lower.valid, lower)], on_time)
}

pub fn arithmetic_write_back(
    parent: &Module,
    config: &Config,
    destination: Valid<Destination>,
    results: Results,
) -> Written {
    let m = &parent.child("arithmetic_write_back", "arithmetic_write_back");
    let due = due(m, config, m.input("destination", destination));
    // Loads give way to this, so it comes straight from a register.
    let writing =
        m.delay("writing", due.valid & due.value.register.valid & due.value.executed.any());
    let Valid { valid, value: due } = due.then(m, "due", |due| due);
    let results = m.input("result", results);
    let Destination { instruction, last, register, predicate, served, executed, kept, .. } = due;

    // A predicate is written once, whole, with the last step.
    let computed = executed.gate(!due.decided);
    let beat = computed & results.predicates | !computed & kept;
    let threads = (0..config.beats() as u64).map(|n| served.gate(register.value.beat.eq(n)));
    let threads = Bits::pack(threads);
    let earlier = m.unreset_register("earlier_steps", threads);
    let value = threads & beat.repeat(config.beats()) | !threads & earlier.value();
    earlier.load_when(valid & predicate.valid, value);

    let warp = instruction.warp;
    let written = Written {
        warp,
        register: Valid {
            valid: writing,
            value: Write { place: register.value, mask: executed, data: Bits::pack(results.data) },
        },
        predicate: Valid {
            valid: valid & last & predicate.valid,
            value: PredicateWrite { warp, predicate: predicate.value, value },
        },
        completion: Valid { valid: valid & last, value: instruction },
    };
    m.output("", written)
}
