//! A partition's predicates. Each is one word of RAM, with a bit for each thread of the warp.
//!
//! For `@!p1 sel r0, r1, r2, p2`, the guard is the word of `p1`, inverted, and `ps` is the word of `p2`.
//! An instruction's four predicates are read at once, and come a cycle later. It never stalls.

use heddle_isa::{Condition, Opcode, Predicate, field};

use crate::common::*;
use crate::pipeline::{PredicateWrite, reads_ps};

/// The instruction whose predicates are wanted.
#[derive(Clone, Copy, Bundle)]
pub struct PredicateRead {
    /// The warp whose predicates are read.
    pub warp: WarpId,
    pub word: Word,
}

/// For each predicate of an instruction, the threads in which it is true.
#[derive(Clone, Copy, Bundle)]
pub struct Predicates {
    /// The predicate that decides whether a thread executes the instruction.
    pub guard: ThreadMask,
    /// The first source predicate, which is false if the instruction has none.
    pub ps: ThreadMask,
    /// The second source predicate, which is true if the instruction has none.
    pub pq: ThreadMask,
    /// The old value of the destination predicate. Threads that do not execute write it back
    /// unchanged, so the RAM needs no write enable for each bit.
    pub pd: ThreadMask,
}

/// Holds every warp's predicates, and reads the four that an instruction names in one cycle.
#[hardware]
pub fn predicate_file(
    parent: &Module,
    config: &Config,
    read: Valid<PredicateRead>,
    write: Valid<PredicateWrite>,
) -> Predicates {
    let m = &parent.child("predicate_file", "predicate_file");
    let Valid { valid, value: PredicateRead { warp, word } } = m.input("read", read);
    let Valid { valid: writing, value: write } = m.input("write", write);
    let width = field::PD.span.width;

    let depth = config.warps_per_partition() << width;
    let address = |warp: WarpId, predicate| warp.bits.append(predicate).resize(index_width(depth));
    let memory = m.memory("predicates", depth, WARP_SIZE, Collision::Unused);
    memory.write(writing, address(write.warp, write.predicate), write.value.bits);

    let fields = [
        (field::GUARD, high(), Condition::ALWAYS),
        (field::PS, reads_ps(word), Condition::NEVER),
        (field::PQ, word.is(Opcode::Psetp), Condition::ALWAYS),
    ];
    let [guard, ps, pq] = fields.map(|(field, is_used, otherwise)| {
        let (condition, name) = (word.get(field), field.span.name);
        let stored = memory.read(valid, address(warp, condition.low(width)));
        let is_pt = is_used.implies(encodes(condition.low(width), Predicate::TRUE));
        let always = m.capture(&format!("{name}_always"), valid, is_pt);
        let is_negated = is_used.select(condition.top(), otherwise.negated.into());
        let negated = m.capture(&format!("{name}_negated"), valid, is_negated);
        ThreadMask::of(invert_if(negated, stored | always.repeat(WARP_SIZE)))
    });
    let pd = ThreadMask::of(memory.read(valid, address(warp, word.get(field::PD))));
    m.output("value", Predicates { guard, ps, pq, pd })
}
