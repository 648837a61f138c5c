//! Atomic operations: a read, some arithmetic and a write, with no other access between them.
//!
//! Shared memory and each slice have one of these units in front of their data. An ordinary request passes
//! straight through. An atomic one is held there, and the memory sees two ordinary steps:
//!
//! ```text
//! atom.add of 5 and 7, on words that hold 10 and 20:   read (10, 20) ─► add ─► write (15, 27)
//! ```
//!
//! The answer to the read is also the threads' result. A request can change every word of its sector, and its
//! strobes say which. The unit computes `atomic_lanes` of them in a cycle, and skips the runs of words that
//! nothing changes. It takes five cycles if one such run is enough, or eleven for floats. Later requests stall
//! from the read until the write.

pub mod arithmetic;

use heddle_isa::Unit;
use heddle_isa::field::{self, Atomic as Function};

use self::arithmetic::{AtomicOperands, arithmetic};
use crate::common::*;
use crate::float;

/// Bits in the widest value.
const PAIR_BITS: usize = 2 * WORD_BITS;

/// What a request does to the words of a sector.
#[derive(Clone, Copy, Bundle)]
pub struct Atomic {
    /// Which operation it is, as `atom` encodes that.
    pub function: Bits,
    /// It works on aligned pairs of words.
    pub wide: Bit,
}

impl Atomic {
    pub fn of(word: Word) -> Self {
        Self { function: word.get(field::ATOMIC), wide: word.get(field::WIDE) }
    }
}

/// A request to the memory, which is held steady until its last step is taken.
#[derive(Clone, Bundle)]
pub struct HeldRequest {
    /// A request waits at the array.
    pub valid: Bit,
    /// It is a store or an atomic operation.
    pub write: Bit,
    /// What it stores, or its operands.
    pub data: Bits,
    /// A bit for each byte that it changes.
    pub strobe: Bits,
    pub atomic: Option<Valid<Atomic>>,
}

/// What the memory is actually asked for: an ordinary read or write.
#[derive(Clone, Bundle)]
pub struct ArrayStep {
    /// The array is to be used in this cycle.
    pub valid: Bit,
    /// It is to be written, and not read.
    pub write: Bit,
    /// The words to write.
    pub data: Bits,
    /// A bit for each byte to write.
    pub strobe: Bits,
    /// The request is finished when this step is taken.
    pub last: Bit,
}

/// What the memory does about the steps.
#[derive(Clone, Bundle)]
pub struct StepReply {
    /// The memory takes the step that is offered.
    pub taken: Bit,
    /// The sector that the atomic operation has read.
    pub old: Valid<Bits>,
    /// The whole answer to that read has arrived. A slice answers with a line, so that may be later than `old`.
    pub answered: Bit,
}

impl StepReply {
    pub fn shape(sector: Bits) -> Self {
        Self { taken: low(), old: Valid::never(sector), answered: low() }
    }
}

/// A run of as many neighbouring words as there are lanes.
#[derive(Clone, Copy, Bundle)]
struct Run {
    number: Bits,
    /// No later run has a word that changes.
    last: Bit,
}

/// Stage 1: once the old values are `here`, go through the runs in which a value starts, one a cycle.
#[hardware]
fn next_run(m: &Module, lanes: usize, starts: Bits, here: Bit) -> Valid<Run> {
    let with_work = those(starts.chunks(lanes), Bits::any);
    /// A bit for each run that has yet to enter the lanes.
    let waiting = m.register_of("runs_waiting", with_work.zeroed());
    let later = waiting.value() & !lowest_one(waiting.value());
    waiting.load(here.select(with_work, later));
    Valid {
        valid: waiting.value().any(),
        value: Run { number: first_member(waiting.value()), last: later.none() },
    }
}

/// The word at `position`, and above it the other word of its pair. Wide values start at even positions.
#[hardware]
fn pair_at(words: &[Bits], position: Bits) -> Bits {
    let pairs = Vec::from_iter(words.chunks(2).map(|pair| [pair[0], pair[1]]));
    let [even, odd] = quotient(position, 2).choose(&pairs);
    Bits::pack(position.bit(0).select([odd, even], [even, odd]))
}

/// Stages 2 and 3: gather each lane's operands, and compute. Gives the run whose new values leave the lanes.
///
/// Operands travel where a store's `data` would. Those of word `n` are in words `n`, `n ^ 1`, `n ^ 2` and
/// `n ^ 3`. Only a 64-bit compare-and-swap needs all four.
#[hardware]
fn compute(
    m: &Module,
    config: &Config,
    (Atomic { function, wide }, flush): (Atomic, bool),
    (old, data, starts): (&[Bits], &[Bits], Bits),
    run: Valid<Run>,
) -> (Valid<Run>, Vec<Bits>) {
    let lanes = config.lanes_of(Unit::Atomic);
    let values = (0..lanes).map(|lane| {
        let m = &m.group(&format!("lane{lane}"));
        let position =
            join(run.value.number, number(index_width(lanes), lane), lanes).low(log2(old.len()));
        let operands = AtomicOperands {
            function,
            wide,
            old: pair_at(old, position),
            operands: pair_at(data, (position ^ 2) & !number(position.width(), 1))
                .append(pair_at(data, position)),
        };
        let has_work = run.valid.select(starts.bit_at(position), low());
        let operands = Valid { valid: has_work, value: operands }.then(m, "gathered", |it| it);
        // A pair starts at an even word.
        let adds_doubles = config.fp64_lanes > 0 && lane % 2 == 0;
        arithmetic(m, operands, flush, adds_doubles)
    });
    let values: Vec<_> = values.collect();

    let entering = run.then(m, "entering", |run| run);
    let is_float = entering.valid.select(encodes(function, Function::FloatAdd), low());
    let floats = Valid { valid: is_float, ..entering.clone() }.delayed(m, "adding", float::STAGES);
    let integers = Valid { valid: entering.valid & !is_float, ..entering };
    (floats.valid.select(floats, integers), values)
}

/// Turns an atomic request into a read and a write, and passes any other request straight on. With
/// `flush`, an FP32 addition treats subnormals as zeros.
#[hardware]
pub fn atomic_unit(
    parent: &Module,
    config: &Config,
    request: HeldRequest,
    reply: StepReply,
    flush: bool,
) -> ArrayStep {
    if request.atomic.is_none() {
        let HeldRequest { valid, write, data, strobe, .. } = request;
        return ArrayStep { valid, write, data, strobe, last: high() };
    }
    let m = &parent.child("atomic_unit", "atomics");
    let HeldRequest { valid, write, data, strobe, atomic } = m.input("request", request);
    let StepReply { taken, old, answered } = m.input("", reply);
    let Valid { valid: is_atomic, value: atomic } = atomic.expect("checked above");

    let changed = those(strobe.chunks(WORD_BYTES), |word| word.bit(0));
    let starts = changed & !those(0..changed.width(), |n| atomic.wide & Bits::from(n % 2 == 1));

    let read = m.capture("read", old.valid, old.value).chunks(WORD_BITS);
    /// The new value of each word that changes.
    let sector =
        Vec::from_iter((0..changed.width()).map(|n| m.register(&format!("word{n}"), WORD_BITS, 0)));
    let held = Vec::from_iter(sector.iter().map(Register::value));
    let lanes = config.lanes_of(Unit::Atomic);
    let run = next_run(m, lanes, starts, answered);
    let (new, values) =
        compute(m, config, (atomic, flush), (&read, &data.chunks(WORD_BITS), starts), run);
    for (n, word) in sector.iter().enumerate() {
        let from_lane_of = |first: usize, value: Bits| Valid {
            valid: new.value.number.eq((first / lanes) as u64),
            value,
        };
        let mut result = from_lane_of(n, values[n % lanes].low(WORD_BITS));
        if n % 2 == 1 {
            result = atomic
                .wide
                .select(from_lane_of(n - 1, values[(n - 1) % lanes].high(WORD_BITS)), result);
        }
        word.load_when(new.valid.select(result.valid & changed.bit(n), low()), result.value);
    }

    /// The atomic operation's read has been taken, and its write has not.
    let begun = m.register("begun", 1, 0);
    begun.load_when(taken, is_atomic & !begun.value());
    /// The new values are ready to be written.
    let computed = m.register("computed", 1, 0);
    computed.load(new.valid.select(new.value.last, low()) | computed.value() & !taken);
    let data = computed.value().select(Bits::pack(held), data);

    m.assert(
        "computes_only_for_a_held_request",
        new.valid.implies(begun.value() & !computed.value()),
    );
    let follows = m.delay("finished", taken & begun.value());
    m.cover("atomic_followed_an_atomic", follows & valid.select(is_atomic, low()));
    m.cover("wide_atomic", computed.value() & atomic.wide);
    m.cover(
        "changed_several_values",
        computed.value().select(starts.ne(lowest_one(starts)), low()),
    );
    let step = ArrayStep {
        valid: valid & begun.value().implies(computed.value()),
        write: is_atomic.select(begun.value(), write),
        data,
        strobe,
        last: is_atomic.implies(begun.value()),
    };
    m.output("step", step)
}
