//! The FP64 lanes, and the logic that joins 32-bit registers into their operands and splits their results.
//!
//! Registers are one word wide, so each FP64 step comes twice, with one word of every operand each time. To keep
//! the lanes busy all the same, a step carries twice as many threads as there are lanes. With 4 lanes:
//!
//! | Cycle | What happens |
//! | --- | --- |
//! | 0 | The first words of 8 threads arrive, and are kept. |
//! | 1 | Their second words arrive. Threads 0 to 3 enter the lanes. |
//! | 2 | Threads 4 to 7 enter the lanes. |
//! | 8 | The lower words of all 8 results leave. |
//! | 9 | Their upper words and predicates leave. |
//!
//! It never stalls.

use heddle_isa::Unit;

use super::{LATENCY, Results, double};
use crate::common::*;
use crate::pipeline::Step;

/// The FP64 lanes. Each step comes twice, with one word of every operand, and its results leave a word at a time.
#[hardware]
pub fn double_lanes(parent: &Module, config: &Config, step: Valid<Step>) -> Valid<Results> {
    let m = &parent.child("double_lanes", "double");
    let Valid { valid, value: step } = m.input("step", step);
    let count = config.lanes_of(Unit::Double);
    let threads = step.share(2 * count);

    let words: Vec<_> = threads.iter().map(|thread| thread.operands).collect();
    let earlier = m.capture("first_words", valid & !step.second, words);
    let control = double::DoubleControl::decode(step.word);
    let whole = valid & step.second;
    let inputs = threads.iter().zip(earlier).map(|(thread, earlier)| {
        let operands = [0, 1, 2].map(|n| {
            let (first, second) = (earlier[n], thread.operands[n]);
            step.upper_first[n].select(first.append(second), second.append(first))
        });
        let value =
            double::DoubleInput { control: control.clone(), operands, predicate: thread.predicate };
        Valid { valid: whole & thread.executed, value }
    });
    let inputs: Vec<_> = inputs.collect();

    let outputs = (0..count).map(|n| {
        let held = inputs[count + n].clone().then(m, &format!("held{n}"), |input| input);
        let input = held.valid.select(held.clone(), inputs[n].clone());
        double::lane(m, &format!("lane{n}"), input)
    });
    let outputs: Vec<_> = outputs.collect();

    let first_out = Valid { valid: whole, value: () }.delayed(m, "working", LATENCY).valid;
    let lower = m.delay("lower", first_out);
    let upper = m.delay("upper", lower);
    let last = m.capture("last", first_out | lower, outputs.clone());
    let before_last = m.capture("before_last", lower, last.clone());

    let lower_words = last.iter().chain(&outputs).map(|output| output.data.low(WORD_BITS));
    let finished = || before_last.iter().chain(&last);
    let upper_words = finished().map(|output| output.data.high(WORD_BITS));
    let results = Results {
        data: lower.select(lower_words.collect(), upper_words.collect()),
        predicates: those(finished(), |output| output.predicate),
    };
    m.output("result", Valid { valid: lower | upper, value: results })
}
