//! Write-back for arithmetic: carries each step's destination alongside the lanes, and writes the
//! results as they come out. It is first at every bank, so it never stalls.

use super::arithmetic_collector::Destination;
use super::register_file::Write;
use crate::arithmetic::{LATENCY, Results};
use crate::common::*;
use crate::front_end::{Completion, PredicateWrite};

#[derive(Clone, Bundle)]
pub struct Written {
    pub warp: Bits,
    pub register: Valid<Write>,
    pub predicate: Valid<PredicateWrite>,
    pub completion: Valid<Completion>,
}

pub fn arithmetic_write_back(
    parent: &Module,
    config: &Config,
    destination: Valid<Destination>,
    results: Results,
) -> Written {
    let m = &parent.child("arithmetic_write_back", "arithmetic_write_back");
    let destination = m.input("destination", destination);
    let results = m.input("result", results);

    let Valid {
        valid,
        value: Destination { instruction, last, register, predicate, executed, kept },
    } = destination.delayed(m, "destination", LATENCY);

    // A predicate is written once, whole. Its beats enter at the top and move down.
    let beat = executed & results.predicates | !executed & kept;
    let value = if config.beats() == 1 {
        beat
    } else {
        let earlier = m.unreset_register("earlier_beats", Bits::zero(WARP_SIZE - config.lanes));
        let value = beat.append(earlier.value());
        earlier.load_when(valid & predicate.valid, value.high(WARP_SIZE - config.lanes));
        value
    };

    let warp = instruction.warp;
    let written = Written {
        warp,
        register: Valid {
            valid: valid & register.valid & executed.any(),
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
