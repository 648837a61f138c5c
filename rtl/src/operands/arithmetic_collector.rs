//! The operand collector of the arithmetic lanes.
//!
//! ```text
//! queue ─► 1. ask the banks ─► 2. take their data ─► the lanes
//! ```
//!
//! It takes an instruction apart into *steps*, each of which has the operands of one beat. With 16 lanes, `ffma`
//! is two steps of 16 threads. FP64 and shuffles visit each beat twice, and so are four steps.
//!
//! A step takes a cycle, and one more for each bank conflict. It reaches the lanes two cycles after its
//! last read is granted. Results must leave the lanes in order, so an integer step is *quick* only if it
//! would not then overtake a slower one.
//!
//! A compact machine has nowhere for a step to wait later on, so it waits here. An integer step stalls until it can
//! be quick. After a step of the narrow lanes, the collector stalls until that has been written back.

use heddle_isa::field::{self, Special};
use heddle_isa::{Opcode, Predicate, Slot};

use super::collector::{Collecting, collect};
use super::register_file::{ReadReply, RegisterAddress};
use crate::arithmetic::{QUICK, count_votes, uniform_inputs};
use crate::common::*;
use crate::pipeline::*;

/// Where a step's results go.
#[derive(Clone, Bundle)]
pub struct ResultDestination {
    pub instruction: Completion,
    /// Which lanes compute it.
    pub lanes: Enum<Lanes>,
    /// It is an integer step whose results leave as soon as they are computed.
    pub quick: Bit,
    /// This is the instruction's last step.
    pub last: Bit,
    /// The register that it writes, if any.
    pub register: Valid<RegisterAddress>,
    /// The result is 64 bits wide, and takes two registers.
    pub pair: Bit,
    /// The predicate that it writes, if any.
    pub predicate: Valid<Bits>,
    /// The lanes whose threads execute the instruction.
    pub executed: Bits,
    /// The predicate's value in the lanes that do not compute one.
    pub kept: Bits,
    /// The instruction is a vote. No lane computes its predicate, so all of that is in `kept`.
    pub is_vote: Bit,
}

#[derive(Clone, Bundle)]
pub struct ArithmeticCollected {
    pub reads: Vec<Valid<RegisterAddress>>,
    pub step: Valid<Step>,
    /// Where the results of the next cycle's `step` go, if it has any.
    pub destination: Valid<ResultDestination>,
    /// The oldest instruction has all its operands.
    pub finished: Bit,
    /// A bank conflict costs this cycle.
    pub conflict: Bit,
}

/// How far an instruction has got.
#[derive(Clone, Copy, Bundle)]
struct Position {
    /// The first thread of the next step.
    thread: Bits,
    /// FP64 and shuffles visit each thread twice, and this is the second time.
    second: Bit,
}

/// A step whose operands are on their way.
#[derive(Clone, Bundle)]
struct Granted {
    word: Word,
    uniform: Bits,
    /// For each input, whether it comes from the register file.
    read: [Bit; 3],
    upper_first: [Bit; 3],
    position: Position,
    destination: Valid<ResultDestination>,
}

/// The position after `now`, and whether `now` is the instruction's last. FP64 visits a beat twice in a row,
/// and a shuffle goes through the whole warp twice.
#[hardware]
fn advance(config: &Config, lanes: Enum<Lanes>, now: Position) -> (Position, Bit) {
    let Position { thread, second } = now;
    let (pairs, shuffles) = (Lanes::Double.are(lanes, config), lanes.is(Lanes::Shuffle));
    let after = thread.extend(count_width(WARP_SIZE)) + config.lanes as u64;
    let next = Position {
        thread: (pairs & !second).select(thread, remainder(after, WARP_SIZE)),
        second: second ^ (pairs | shuffles & after.top()),
    };
    (next, after.top() & (pairs | shuffles).implies(second))
}

/// Where the results of one step go.
#[hardware]
fn destination(
    config: &Config,
    operation: &ArithmeticOperation,
    beat: Bits,
    quick: Bit,
    last: Bit,
) -> ResultDestination {
    let &ArithmeticOperation {
        word,
        lanes,
        warp,
        entry,
        register_base: base,
        executed,
        predicates,
        ..
    } = operation;
    let (register, predicate) = (word.get(field::D), word.get(field::PD));
    ResultDestination {
        instruction: Completion { warp, entry },
        lanes,
        quick,
        last,
        register: Valid {
            valid: word.uses(&[Slot::D]) & !is_rz(register),
            value: RegisterAddress { base, register, beat },
        },
        pair: writes_pair(word),
        predicate: Valid {
            valid: writes_predicate(word) & !encodes(predicate, Predicate::TRUE),
            value: predicate,
        },
        executed: executed.part(beat, config.lanes),
        kept: predicates.part(beat, config.lanes),
        is_vote: word.is(Opcode::Vote),
    }
}

/// The inputs of each lane that come from no register.
#[hardware]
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

/// What stage 1 does in a cycle.
struct StepRequest {
    collecting: Collecting,
    /// The step whose last operand was granted in the last cycle.
    granted: Valid<Granted>,
    finished: Bit,
    conflict: Bit,
}

/// Stage 1: ask the banks for the operands of the oldest instruction's next step.
#[hardware]
fn ask_banks(
    m: &Module,
    config: &Config,
    oldest: Stream<ArithmeticOperation>,
    replies: &[ReadReply],
    narrow_written: Bit,
) -> StepRequest {
    let operation = oldest.payload.clone();
    let ArithmeticOperation { word, lanes, sources, register_base: base, .. } = operation;
    let position =
        m.register_of("position", Position { thread: index_of(WARP_SIZE), second: low() });
    let Position { thread, second } = position.value();
    let (next_position, is_last_step) = advance(config, lanes, position.value());
    let beat = quotient(thread, config.lanes);
    let is_fp64 = Lanes::Double.are(lanes, config);
    let wanted = sources.map(|source| {
        let upper_word = is_fp64 & (second ^ source.upper_first);
        let register = source.register | upper_word.extend(source.register.width());
        Valid {
            valid: source.read & upper_word.implies(source.pair),
            value: RegisterAddress { base, register, beat },
        }
    });

    let slower_by = config.fma_stages - QUICK;
    /// For each of the last few cycles, whether a step left that takes as long as an FMA.
    let recently_slow = m.register("recently_slow", slower_by, 0);
    let quick = lanes.is(Lanes::Integer) & recently_slow.value().none();
    /// A step is in the narrow lanes, which read its operands from this collector's registers.
    let lends_operands = m.register("lends_operands", 1, 0);
    let must_wait = lends_operands.value() | lanes.is(Lanes::Integer) & !quick;
    let active = if config.compact { oldest.valid & !must_wait } else { oldest.valid };
    let collecting = collect(m, active, &wanted, replies);
    let slow_step_leaves = collecting.done & !quick & !lanes.is_any(&Lanes::NARROW);
    recently_slow.load(recently_slow.value().append(slow_step_leaves).low(slower_by));
    m.cover("integer_step_stayed_behind", oldest.valid & lanes.is(Lanes::Integer) & !quick);
    position.load_when(collecting.done, next_position);
    let finished = oldest.accept(collecting.done & is_last_step);

    let has_result = lanes.is_any(&[Lanes::Double, Lanes::Shuffle]).implies(second);
    let lending = collecting.done & lanes.is_any(&Lanes::NARROW) & has_result;
    lends_operands.load(lending | lends_operands.value() & !narrow_written);
    let voted = count_votes(operation);
    let step = Granted {
        word,
        uniform: voted.uniform,
        read: wanted.each_ref().map(|source| source.valid),
        upper_first: sources.map(|source| source.upper_first),
        position: position.value(),
        destination: Valid {
            valid: has_result,
            value: destination(config, &voted, beat, quick, is_last_step),
        },
    };
    // The grant comes too late in the cycle to enable so many registers, so they load while `active`.
    let granted = Valid {
        valid: m.delay("granted_valid", collecting.done),
        value: m.capture("granted", active, step),
    };

    let served_reads = those(replies, |reply| reply.granted);
    let all_asked = all_of(collecting.reads.iter().map(|read| read.valid));
    m.cover("three_operands_in_one_bank", all_asked & served_reads.eq(lowest_one(served_reads)));
    StepRequest { conflict: active & !collecting.done, collecting, granted, finished }
}

/// Stage 2: take each operand from its bank as it arrives, or else from the instruction.
#[hardware]
fn take_operands(
    m: &Module,
    config: &Config,
    asking: &StepRequest,
    replies: &[ReadReply],
) -> Valid<Step> {
    let StepRequest { collecting, granted, .. } = asking;
    let unread = unread_inputs(config, &granted.value);
    let [x, y, z] = [0, 1, 2].map(|n| {
        let arriving = collecting.arriving[n];
        let loading = arriving | granted.valid & !granted.value.read[n];
        let operand = arriving.select(replies[n].data.chunks(WORD_BITS), unread[n].clone());
        m.capture(["x", "y", "z"][n], loading, operand)
    });

    let Valid { valid, value: Granted { word, upper_first, position, destination, .. } } =
        granted.clone().then(m, "ready", |step| step);
    let ResultDestination { lanes, quick, executed, kept, is_vote, .. } = destination.value;
    let Position { thread, second } = position;
    let predicates = kept.gate(!is_vote);
    let step =
        Step { word, lanes, quick, thread, second, upper_first, executed, predicates, x, y, z };
    Valid { valid, value: step }
}

/// Queues the issued arithmetic instructions, reads their operands from the register banks, and sends
/// them to the lanes a step at a time. A step takes a cycle, and one more for each bank conflict.
#[hardware]
pub fn arithmetic_collector(
    parent: &Module,
    config: &Config,
    issued: Valid<ArithmeticOperation>,
    replies: Vec<ReadReply>,
    narrow_written: Bit,
) -> ArithmeticCollected {
    let m = &parent.child("arithmetic_collector", "arithmetic_collector");
    let issued = m.input("issued", issued);
    let replies = m.input("reply", replies);
    /// A beat from the narrow lanes is written back. Only a compact machine needs to know.
    let narrow_written = m.input("narrow_written", config.compact.then_some(narrow_written));

    let oldest = issued.queue(m, "queue", arithmetic_queue_depth(config));
    let asking = ask_banks(m, config, oldest, &replies, narrow_written.unwrap_or(high()));
    let step = take_operands(m, config, &asking, &replies);
    let StepRequest { collecting: Collecting { reads, .. }, granted, finished, conflict } = asking;
    let Granted { destination, .. } = granted.value;
    let destination = Valid { valid: granted.valid & destination.valid, ..destination };
    m.output("", ArithmeticCollected { reads, step, destination, finished, conflict })
}
