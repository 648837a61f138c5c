//! The operand collector of the arithmetic lanes.
//!
//! It takes an instruction apart into steps: a beat each, or less where there are fewer lanes. A
//! step takes a cycle, and one more for each bank conflict, and reaches the lanes two cycles after
//! its last read is granted. After a step whose result is late, one that is not waits its turn.

use heddle_isa::field::{self, Special};
use heddle_isa::{Opcode, Predicate, Register as Architectural, Slot};

use super::collector::collect;
use super::register_file::{Place, Reply};
use crate::arithmetic::{LATE, Lanes, Operation, Step, count_votes, uniform_inputs};
use crate::common::*;
use crate::front_end::{Completion, writes_pair, writes_predicate};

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
    pub lanes: Enum<Lanes>,
    pub last: Bit,
    pub register: Valid<Place>,
    pub pair: Bit,
    pub predicate: Valid<Bits>,
    /// The lanes of the beat that the step serves, and those of them that execute.
    pub served: Bits,
    pub executed: Bits,
    /// The predicate's value in the lanes that do not compute one.
    pub kept: Bits,
    /// None does.
    pub decided: Bit,
}

#[derive(Clone, Bundle)]
pub struct Collected {
    pub reads: Vec<Valid<Place>>,
    pub step: Valid<Step>,
    /// Goes with each `step` that has a result.
    pub destination: Valid<Destination>,
    /// The oldest instruction has all its operands.
    pub finished: Bit,
    pub conflict: Bit,
}

/// How far an instruction has got.
#[derive(Clone, Copy, Bundle)]
struct Position {
    thread: Bits,
    /// See [`Step::second`].
    second: Bit,
}

/// A step whose operands are on their way.
#[derive(Clone, Bundle)]
struct Granted {
    word: Word,
    uniform: Bits,
    read: [Bit; 3],
    upper_first: [Bit; 3],
    position: Position,
    destination: Valid<Destination>,
}

/// The set of the lanes that the step serves, the next step, and whether there is none.
fn advance(config: &Config, lanes: Enum<Lanes>, now: Position) -> (Bits, Position, Bit) {
    let Position { thread, second } = now;
    let striding = |stride: usize| {
        let part = remainder(quotient(thread, stride), config.lanes / stride);
        let served = those(0..config.lanes, |lane| part.eq((lane / stride) as u64));
        (served, thread.extend(count_width(WARP_SIZE)) + stride as u64)
    };
    let (pairs, shuffles) = (Lanes::Double.are(lanes, config), lanes.is(Lanes::Shuffle));
    let narrow = [
        (lanes.is(Lanes::Convert), Lanes::Convert),
        (lanes.is(Lanes::Special), Lanes::Special),
        (pairs, Lanes::Double),
        (shuffles & second, Lanes::Shuffle),
    ];
    let built = narrow.into_iter().filter(|(_, lanes)| lanes.stride(config) > 0);
    let (served, after) = first_of(
        built.map(|(when, lanes)| (when, striding(lanes.stride(config)))),
        striding(config.lanes),
    );
    let next = Position {
        thread: (pairs & !second).select(thread, remainder(after, WARP_SIZE)),
        second: second ^ (pairs | shuffles & after.top()),
    };
    (served, next, after.top() & (pairs | shuffles).implies(second))
}

fn destination(
    config: &Config,
    operation: &Operation,
    beat: Bits,
    served: Bits,
    last: Bit,
) -> Destination {
    let &Operation { word, lanes, warp, entry, register_base: base, executed, predicates, .. } =
        operation;
    let (register, predicate) = (word.get(field::D), word.get(field::PD));
    Destination {
        instruction: Completion { warp, entry },
        lanes,
        last,
        register: Valid {
            valid: word.uses(&[Slot::D]) & !encodes(register, Architectural::ZERO),
            value: Place { base, register, beat },
        },
        pair: writes_pair(word),
        predicate: Valid {
            valid: writes_predicate(word) & !encodes(predicate, Predicate::TRUE),
            value: predicate,
        },
        served,
        executed: beat.choose(&executed.chunks(config.lanes)) & served,
        kept: beat.choose(&predicates.chunks(config.lanes)),
        decided: word.is(Opcode::Vote),
    }
}

/// The inputs of each lane that come from no register.
fn unread_inputs(config: &Config, step: &Granted) -> [Vec<Bits>; 3] {
    let Position { thread, second } = step.position;
    let uniform = uniform_inputs(step.word, step.uniform);
    let pairs = Lanes::Double.are(step.destination.value.lanes, config);
    let [x, y, z] = [0, 1, 2].map(|n| uniform[n].gate(pairs.implies(second ^ step.upper_first[n])));

    let special = |which| step.word.has(field::SPECIAL, which);
    let numbered = step.word.is(Opcode::S2r) & (special(Special::Thread) | special(Special::Lane));
    let own = |lane: u64| z | (thread | lane).gate(numbered).extend(WORD_BITS);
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

    let oldest = issued.queue(m, "queue", arithmetic_queue_depth(config));
    let operation = oldest.payload.clone();
    let Operation { word, lanes, sources, register_base: base, .. } = operation;

    let position =
        m.register_of("position", Position { thread: index_of(WARP_SIZE), second: low() });
    let Position { thread, second } = position.value();
    let (served, next, last) = advance(config, lanes, position.value());
    let beat = quotient(thread, config.lanes);
    let pairs = Lanes::Double.are(lanes, config);
    let wanted = sources.map(|source| {
        let upper = pairs & (second ^ source.upper_first);
        let register = source.register | upper.extend(source.register.width());
        Valid {
            valid: source.read & upper.implies(source.pair),
            value: Place { base, register, beat },
        }
    });

    let late = Lanes::are_late(lanes, config);
    let recently_late = m.register("recently_late", LATE, 0);
    let active = oldest.valid & (late | recently_late.value().none());
    let collecting = collect(m, active, &wanted, &replies);
    recently_late.load((recently_late.value() << 1) | (collecting.done & late).extend(LATE));
    position.load_when(collecting.done, next);
    let finished = oldest.accept(collecting.done & last);

    let has_result = lanes.is_any(&[Lanes::Double, Lanes::Shuffle]).implies(second);
    let operation = count_votes(operation);
    let step = Granted {
        word,
        uniform: operation.uniform,
        read: wanted.each_ref().map(|source| source.valid),
        upper_first: sources.map(|source| source.upper_first),
        position: position.value(),
        destination: Valid {
            valid: has_result,
            value: destination(config, &operation, beat, served, last),
        },
    };
    // The grant comes too late in the cycle to enable so many registers.
    let granted = Valid {
        valid: m.delay("granted_valid", collecting.done),
        value: m.capture("granted", active, step),
    };
    let unread = unread_inputs(config, &granted.value);
    let [x, y, z] = [0, 1, 2].map(|n| {
        let arriving = collecting.arriving[n];
        let loading = arriving | granted.valid & !granted.value.read[n];
        let value = arriving.select(replies[n].data.chunks(WORD_BITS), unread[n].clone());
        m.capture(["x", "y", "z"][n], loading, value)
    });

    let Valid { valid, value: Granted { word, upper_first, position, destination, .. } } =
        granted.then(m, "ready", |step| step);
    let Destination { lanes, executed, kept, decided, .. } = destination.value;
    let Position { thread, second } = position;
    let predicates = kept.gate(!decided);
    let step = Step { word, lanes, thread, second, upper_first, executed, predicates, x, y, z };

    let served = those(&replies, |reply| reply.granted);
    let all_asked = all_of(collecting.reads.iter().map(|read| read.valid));
    m.cover("three_operands_in_one_bank", all_asked & served.eq(lowest_one(served)));
    let collected = Collected {
        reads: collecting.reads,
        step: Valid { valid, value: step },
        destination: Valid { valid: valid & destination.valid, ..destination },
        finished,
        conflict: active & !collecting.done,
    };
    m.output("", collected)
}
