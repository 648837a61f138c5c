//! The operand collector of the arithmetic lanes.
//!
//! It takes an instruction apart into steps: a beat each, or less for the conversion lanes. A step
//! takes a cycle, and one more for each bank conflict, and reaches the lanes two cycles after its
//! last read is granted.

use heddle_isa::field::{self, Special};
use heddle_isa::{Opcode, Predicate, Register as Architectural, Slot, Unit};

use super::collector::collect;
use super::register_file::{Place, Reply};
use crate::arithmetic::{Operation, Step, convert_lanes, uniform_inputs};
use crate::common::*;
use crate::front_end::{Completion, writes_predicate};

/// Cycles from booking a place in the queue to booking it again, beside the instruction's beats.
const BOOKING_CYCLES: usize = 3;

/// Enough to keep the lanes busy.
pub fn arithmetic_queue_depth(config: &Config) -> usize {
    1 + BOOKING_CYCLES.div_ceil(config.beats())
}

/// Where a step's results go.
#[derive(Clone, Bundle)]
pub struct Destination {
    pub instruction: Completion,
    pub last: Bit,
    pub register: Valid<Place>,
    pub predicate: Valid<Bits>,
    pub executed: Bits,
    /// The predicate's value in the lanes that do not execute.
    pub kept: Bits,
}

#[derive(Clone, Bundle)]
pub struct Collected {
    pub reads: Vec<Valid<Place>>,
    pub step: Valid<Step>,
    /// Goes with `step`.
    pub destination: Destination,
    /// The oldest instruction has all its operands.
    pub finished: Bit,
    pub conflict: Bit,
}

/// A step whose operands are on their way.
#[derive(Clone, Bundle)]
struct Granted {
    word: Word,
    uniform: Bits,
    read: [Bit; 3],
    thread: Bits,
    destination: Destination,
}

fn destination(
    config: &Config,
    operation: &Operation,
    thread: Bits,
    narrow: Bit,
    last: Bit,
) -> Destination {
    let &Operation { word, warp, entry, register_base: base, executed, predicates, .. } = operation;
    let beat = quotient(thread, config.lanes);
    let count = convert_lanes(config);
    let part = remainder(quotient(thread, count), config.lanes / count);
    let served = those(0..config.lanes, |lane| narrow.implies(part.eq((lane / count) as u64)));

    let (register, predicate) = (word.get(field::D), word.get(field::PD));
    Destination {
        instruction: Completion { warp, entry },
        last,
        register: Valid {
            valid: word.uses(&[Slot::D]) & !encodes(register, Architectural::ZERO),
            value: Place { base, register, beat },
        },
        predicate: Valid {
            valid: writes_predicate(word) & !encodes(predicate, Predicate::TRUE),
            value: predicate,
        },
        executed: beat.choose(&executed.chunks(config.lanes)) & served,
        kept: beat.choose(&predicates.chunks(config.lanes)),
    }
}

/// The inputs of each lane that come from no register.
fn unread_inputs(config: &Config, step: &Granted) -> [Vec<Bits>; 3] {
    let [x, y, z] = uniform_inputs(step.word, step.uniform);
    let special = |which| step.word.has(field::SPECIAL, which);
    let numbered = step.word.is(Opcode::S2r) & (special(Special::Thread) | special(Special::Lane));
    let own = |lane: u64| z | (step.thread | lane).gate(numbered).extend(WORD_BITS);
    [vec![x; config.lanes], vec![y; config.lanes], (0..config.lanes as u64).map(own).collect()]
}

pub fn arithmetic_collector(
    parent: &Module,
    config: &Config,
    issued: Valid<Operation>,
    replies: Vec<Reply>,
) -> Collected {
    let m = &parent.child("arithmetic_collector", "arithmetic_collector");
    let issued = m.input("issued", issued);
    let replies = m.input("reply", replies);

    let (entering, has_room) = m.stream("entering", issued.valid, issued.value);
    m.assert("place_was_booked", issued.valid.implies(has_room));
    let oldest = entering.queue(m, "queue", arithmetic_queue_depth(config));
    let operation = oldest.payload.clone();

    let thread = m.register("thread", log2(WARP_SIZE), 0);
    let narrow = operation.word.runs_on(Unit::Convert);
    let [full_stride, narrow_stride] =
        [config.lanes, convert_lanes(config)].map(|lanes| number(count_width(WARP_SIZE), lanes));
    let next =
        thread.value().extend(full_stride.width()) + narrow.select(narrow_stride, full_stride);
    let last = next.top();

    let beat = quotient(thread.value(), config.lanes);
    let wanted = operation.sources.map(|source| Valid {
        valid: source.read,
        value: Place { base: operation.register_base, register: source.register, beat },
    });
    let collecting = collect(m, oldest.valid, &wanted, &replies);
    thread.load_when(collecting.done, remainder(next, WARP_SIZE));
    let finished = oldest.accept(collecting.done & last);
    let served = those(&replies, |reply| reply.granted);
    let all_asked = all_of(collecting.reads.iter().map(|read| read.valid));
    m.cover("three_operands_in_one_bank", all_asked & served.eq(lowest_one(served)));

    let granted =
        Valid { valid: collecting.done, value: thread.value() }.then(m, "granted", |thread| {
            Granted {
                word: operation.word,
                uniform: operation.uniform,
                read: operation.sources.map(|source| source.read),
                thread,
                destination: destination(config, &operation, thread, narrow, last),
            }
        });
    let unread = unread_inputs(config, &granted.value);
    let [x, y, z] = [0, 1, 2].map(|n| {
        let arriving = collecting.arriving[n];
        let loading = arriving | granted.valid & !granted.value.read[n];
        let value = arriving.select(replies[n].data.chunks(WORD_BITS), unread[n].clone());
        m.capture(["x", "y", "z"][n], loading, value)
    });

    let Valid { valid, value: (word, thread, destination) } =
        granted.then(m, "ready", |step| (step.word, step.thread, step.destination));
    let (executed, predicates) = (destination.executed, destination.kept);
    let collected = Collected {
        reads: collecting.reads,
        step: Valid { valid, value: Step { word, thread, executed, predicates, x, y, z } },
        destination,
        finished,
        conflict: oldest.valid & !collecting.done,
    };
    m.output("", collected)
}
