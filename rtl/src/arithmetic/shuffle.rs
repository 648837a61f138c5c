//! The shuffle lanes: give each thread the value of another.
//!
//! A shuffle goes through the warp twice. The first time, a beat a cycle, it stores every thread's value here.
//! The second time, each of these few lanes works out which thread to read, and reads it. In a shuffle down by
//! 1, thread 4 gets thread 5's value. Thread 31 has no thread above it, so it keeps its own, and its `in_range`
//! is false. A result takes [`latency`] cycles, and nothing stalls.

use heddle_isa::Unit;
use heddle_isa::field::{self, Shuffle};

use super::LATENCY;
use crate::common::*;
use crate::pipeline::{LaneWork, Step};

const LANE_BITS: usize = WARP_SIZE.ilog2() as usize;
/// Where the mask of the segment lies in operand `c`.
const SEGMENT_AT: usize = 8;
const WORKING_STAGES: usize = 2;

#[derive(Clone, Copy, Bundle)]
pub struct ShuffleOutput {
    /// The value that the thread has read.
    pub data: Bits,
    /// The lane that it named lies in its segment.
    pub in_range: Bit,
}

/// The thread whose value another gets.
#[derive(Clone, Copy, Bundle)]
struct ShuffleSource {
    thread: Bits,
    /// It is the thread that was asked for. If this is low, it is the asking thread itself.
    in_range: Bit,
}

/// The cycles that a result takes. It waits so as to leave in order, unless no other can be under way.
pub fn latency(config: &Config) -> usize {
    if config.compact { WORKING_STAGES } else { LATENCY }
}

/// Stage 1: the thread that thread `own` reads.
#[hardware]
fn source(mode: Bits, own: Bits, b: Bits, c: Bits) -> ShuffleSource {
    let (b, segment) = (b.low(LANE_BITS), c.slice(SEGMENT_AT..SEGMENT_AT + LANE_BITS));
    let within_segment = |lane: Bits| (own & segment | lane & !segment).extend(LANE_BITS + 1);
    let bound = within_segment(c.low(LANE_BITS));
    let [wide_own, wide_b] = [own, b].map(|lane| lane.extend(LANE_BITS + 1));
    let choices = Shuffle::ALL.iter().map(|mode| match mode {
        Shuffle::Index => within_segment(b),
        Shuffle::Up => wide_own - wide_b,
        Shuffle::Down => wide_own + wide_b,
        Shuffle::Butterfly => wide_own ^ wide_b,
    });
    let wanted = mode.choose(&choices.collect::<Vec<_>>());
    let in_range =
        !wanted.top() & encodes(mode, Shuffle::Up).select(wanted.ge(bound), wanted.le(bound));
    ShuffleSource { thread: in_range.select(wanted.low(LANE_BITS), own), in_range }
}

/// The shuffle lanes: they store a warp's values on the first pass, and on the second give each thread another's.
#[hardware]
pub fn shuffle(parent: &Module, config: &Config, step: Valid<Step>) -> Vec<ShuffleOutput> {
    let m = &parent.child("shuffle", "shuffle");
    let Valid { valid, value: step } = m.input("step", step);
    let beat_of = |thread| quotient(thread, config.lanes);

    let values = (0..config.lanes).map(|lane| {
        let value = Valid { valid: step.executed.bit(lane), value: step.x[lane] };
        let table = m.table(&format!("values{lane}"), config.beats(), value.clone());
        table.write(valid & !step.second, beat_of(step.thread), value);
        table
    });
    let values: Vec<_> = values.collect();

    let count = config.lanes_of(Unit::Warp);
    let sources = |step: Step| {
        let lanes = step.share(count).into_iter().zip(0u64..);
        let mode = step.word.get(field::SHUFFLE);
        let source = |(it, n): (LaneWork, u64)| {
            source(mode, step.thread | n, it.operands[1], it.operands[2])
        };
        lanes.map(source).collect::<Vec<_>>()
    };
    let fetch = |ShuffleSource { thread, in_range }| {
        let row: Vec<_> = values.iter().map(|table| table.read(beat_of(thread))).collect();
        let Valid { valid: executed, value } = remainder(thread, config.lanes).choose(&row);
        ShuffleOutput { data: value.gate(executed), in_range }
    };
    let result = Valid { valid: valid & step.second, value: step }
        .then(m, "sources", sources)
        .then(m, "fetched", |sources| sources.into_iter().map(fetch).collect::<Vec<_>>());
    m.output("result", result.delayed(m, "waiting", latency(config) - WORKING_STAGES).value)
}
