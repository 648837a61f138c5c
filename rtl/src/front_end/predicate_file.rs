//! A partition's predicates. Each is one word of RAM, with a bit for each thread of the warp.
//!
//! An instruction's four predicates are read at once, and come a cycle later. Never stalls.

use heddle_isa::{Predicate, field};

use crate::common::*;

#[derive(Clone, Copy, Bundle)]
pub struct PredicateWrite {
    pub warp: Bits,
    pub predicate: Bits,
    pub value: Bits,
}

impl PredicateWrite {
    pub fn shape(config: &Config) -> Self {
        let predicate = Bits::zero(field::PD.span.width);
        Self { warp: config.warp(), predicate, value: Bits::zero(WARP_SIZE) }
    }
}

/// The threads in which each holds.
#[derive(Clone, Copy, Bundle)]
pub struct Predicates {
    pub guard: Bits,
    pub ps: Bits,
    pub pq: Bits,
    /// As it was. Threads that do not execute write this back, so the RAM needs no bit enables.
    pub pd: Bits,
}

/// `read` is a warp and its instruction.
pub fn predicate_file(
    parent: &Module,
    config: &Config,
    read: Valid<(Bits, Word)>,
    write: Valid<PredicateWrite>,
) -> Predicates {
    let m = &parent.child("predicate_file", "predicate_file");
    let Valid { valid, value: (warp, word) } = m.input("read", read);
    let write = m.input("write", write);
    let width = field::PD.span.width;

    let depth = config.warps_per_partition() << width;
    let address = |warp: Bits, predicate| warp.append(predicate).resize(index_width(depth));
    let memory = m.memory("predicates", depth, WARP_SIZE, Collision::Unused);
    memory.write(write.valid, address(write.value.warp, write.value.predicate), write.value.value);

    let [guard, ps, pq] = [field::GUARD, field::PS, field::PQ].map(|field| {
        let condition = word.get(field);
        let stored = memory.read(valid, address(warp, condition.low(width)));
        let always = encodes(condition.low(width), Predicate::TRUE);
        let (always, negated) = m.capture(field.span.name, valid, (always, condition.top()));
        invert_if(negated, stored | always.repeat(WARP_SIZE))
    });
    let pd = memory.read(valid, address(warp, word.get(field::PD)));
    m.output("value", Predicates { guard, ps, pq, pd })
}
