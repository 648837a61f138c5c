//! The lanes of the instructions `custom0` to `custom3`, which are there to be replaced.

use heddle_isa::{Opcode, Unit};

use crate::common::*;
use crate::pipeline::{LaneWork, Step};

/// How many steps can be inside the lanes. A pipeline of nearly this depth takes one in every cycle.
const STEPS: usize = 16;

#[derive(Clone, Copy, Bundle)]
struct CustomOperands {
    /// Which instruction it is: 0 for `custom0`, and so on to 3.
    function: Bits,
    /// One thread's first argument.
    a: Bits,
    /// Its second.
    b: Bits,
    /// Its third.
    c: Bits,
}

/// One lane of the custom instructions. It takes one thread's operands at a time, and gives one result for
/// each, in the same order, after any number of cycles. A result may depend only on its own operands.
///
/// Heddle's own lane gives `a + b + c + function` a cycle later.
#[hardware]
fn lane(parent: &Module, name: &str, operands: Stream<CustomOperands>) -> Stream<Bits> {
    let m = &parent.child("custom_lane", name);
    let operands = m.input_stream("operands", operands);
    let sum = operands.map(|it| it.a + it.b + it.c + it.function.extend(WORD_BITS));
    m.output_stream("result", sum.stage(m, "sum"))
}

/// A step that is inside the lanes.
#[derive(Clone, Copy, Bundle)]
struct Pending {
    /// The lanes of the beat that it serves.
    served: Bits,
    /// A bit for each custom lane, set if that has got a thread.
    working: Bits,
}

pub struct CustomLanes {
    /// The lanes of the beat that are `served`, and a word from each custom lane.
    pub result: Valid<(Bits, Vec<Bits>)>,
    /// A step may be fed in this cycle.
    pub has_room: Bit,
    /// A step has yet to give its results.
    pub is_busy: Bit,
}

/// Feeds a `step` to the lanes, and joins their results. Those wait while `others_are_due`.
///
/// ```text
/// steps ─► a register for each lane ─► the lanes ─► a queue for each ─► join ─► results
///      └──────────────────► which threads each step had ──────────────────┘
/// ```
///
/// A lane may take any time, and may refuse operands. It answers in order, and the join waits for the slowest.
/// All the narrow lanes' results must stay in order too, so these lanes and the others take turns.
#[hardware]
pub fn custom_lanes(
    m: &Module,
    config: &Config,
    step: Valid<Step>,
    served: Bits,
    others_are_due: Bit,
) -> CustomLanes {
    let function = step.value.word.opcode().low(log2(Opcode::CUSTOM.len()));
    let shares = step.value.share(config.lanes_of(Unit::Custom));
    let working = those(&shares, |share| share.executed);
    let (entering, has_entry) = m.stream("entering", step.valid, Pending { served, working });
    let oldest = entering.queue(m, "pending", config.queue_depth(STEPS));

    let lanes = shares.into_iter().enumerate().map(
        |(n, LaneWork { executed, operands: [a, b, c], .. })| {
            let operands = CustomOperands { function, a, b, c };
            let (operands, has_room) =
                m.stream(&format!("offered{n}"), step.valid & executed, operands);
            let result = lane(m, &format!("lane{n}"), operands.stage(m, &format!("operands{n}")));
            (result.queue(m, &format!("results{n}"), config.queue_depth(2)), has_room)
        },
    );
    let (results, have_room): (Vec<_>, Vec<_>) = lanes.unzip();

    let Pending { served, working } = oldest.payload;
    let answered = those(&results, |result| result.valid);
    let leaving = oldest.accept((working & !answered).none() & !others_are_due);
    for (result, has_worked) in results.iter().zip(working.bits()) {
        result.accept(leaving & has_worked);
    }
    m.cover("custom_results_waited_for_others", oldest.valid & answered.any() & others_are_due);
    let words = results.iter().map(|result| result.payload).collect();
    CustomLanes {
        result: Valid { valid: leaving, value: (served, words) },
        has_room: has_entry & all_of(have_room),
        is_busy: oldest.valid,
    }
}
