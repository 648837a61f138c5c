//! A partition's arithmetic: a full row of integer and FMA lanes, and a few lanes of each rarer kind.
//!
//! A step is one cycle's work for one kind of lane, and all lanes share one port into the register file. So
//! results must leave one at a time, and they leave in order:
//!
//! | Step | Enters in cycle | Leaves in cycle | Takes |
//! | --- | --- | --- | --- |
//! | `iadd` | 0 | 2 | [`QUICK`] cycles, since nothing is ahead of it |
//! | `ffma` | 1 | 7 | [`LATENCY`] cycles |
//! | `iadd` | 2 | 8 | [`LATENCY`] too, so as to stay behind the `ffma` |
//!
//! The FP64 and special-function lanes take [`LATE`] cycles more. The operand collector decides when a step
//! may enter and whether it is quick, and nothing here stalls.

mod compare;
mod convert;
pub mod double;
mod inputs;
mod integer;
mod leader;
mod pairs;
mod shuffle;
pub mod special;
mod vote;

use heddle_isa::{Unit, field};
pub use inputs::uniform_inputs;
pub use vote::count_votes;

use crate::common::*;
use crate::float::{self, FmaOperands, Format, fma};
use crate::pipeline::{ControlOperand, LaneWork, Lanes, Step};

/// The cycles from a step to its results.
pub const LATENCY: usize = float::STAGES;
/// The same, for an integer step that has no slower one ahead of it.
pub const QUICK: usize = 2;
/// How many cycles more the FP64 and special-function lanes take.
pub const LATE: usize = 2;

/// What some lanes computed.
#[derive(Clone, Bundle)]
pub struct Results {
    pub data: Vec<Bits>,
    pub predicates: Bits,
}

#[hardware]
impl Results {
    fn of_data(data: Vec<Bits>) -> Self {
        Self { predicates: Bits::zero(data.len()), data }
    }

    /// Copies the results of a few lanes across a whole beat. Write-back picks the threads that they are for.
    fn spread(self, config: &Config) -> Self {
        let copies = config.lanes / self.data.len();
        Self { data: self.data.repeat(copies), predicates: self.predicates.repeat(copies) }
    }
}

/// The work of each of `count` lanes, valid if its thread executes. A lane without work is not clocked,
/// which saves power and simulation time.
#[hardware]
fn work(step: &Valid<Step>, count: usize) -> impl Iterator<Item = (usize, Valid<LaneWork>)> {
    let shares = step.value.share(count).into_iter();
    shares.map(|value| Valid { valid: step.valid & value.executed, value }).enumerate()
}

/// The integer lanes, which share one decoder.
#[hardware]
fn integer_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let integer_control = integer::IntegerControl::decode(step.value.word);
    let lanes = work(&step, config.lanes).map(|(n, share)| {
        let input = share.map(|LaneWork { operands, predicate, .. }| integer::IntegerInput {
            control: integer_control.clone(),
            quick: step.value.quick,
            operands,
            predicate,
        });
        integer::lane(m, &format!("integer{n}"), input).value
    });
    let (data, predicates): (_, Vec<_>) = lanes.map(|it| (it.data, it.predicate)).unzip();
    Results { data, predicates: Bits::pack(predicates) }
}

/// The FP32 lanes, each a fused multiply-add.
#[hardware]
fn float_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let word = step.value.word;
    let signs = inputs::float_signs(word);
    let lanes = work(&step, config.lanes).map(|(n, Valid { valid, value: share })| {
        let [a, b, c] = [0, 1, 2].map(|n| signs[n].apply(share.operands[n]));
        let operands = FmaOperands {
            a,
            b,
            c,
            rounding: word.get(field::ROUNDING),
            flush: word.get(field::FLUSH),
            saturate: word.get(field::SATURATE),
        };
        let name = format!("fma{n}");
        let (operands, _always_ready) = m.stream(&name, valid, operands);
        let result = fma(m, &name, Format::SINGLE, operands);
        result.accept(high());
        result.payload
    });
    Results::of_data(lanes.collect())
}

/// The conversion lanes, which share one decoder.
#[hardware]
fn convert_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let convert_control = convert::ConvertControl::decode(step.value.word);
    let lanes = work(&step, config.lanes_of(Unit::Convert)).map(|(n, share)| {
        let input = share.map(|share| convert::ConvertInput {
            control: convert_control,
            operands: share.operands,
        });
        convert::lane(m, &format!("convert{n}"), input)
    });
    Results::of_data(lanes.collect())
}

/// The special-function lanes, which share one decoder.
#[hardware]
fn special_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let special_control = special::SpecialControl::decode(step.value.word);
    let lanes = work(&step, config.lanes_of(Unit::Special)).map(|(n, share)| {
        let input = share.map(|share| special::SpecialInput {
            control: special_control,
            operand: share.operands[1],
        });
        special::lane(m, &format!("special{n}"), input)
    });
    Results::of_data(lanes.collect())
}

/// All the lanes of a partition. It takes a step in each cycle, and gives its results six cycles later: two
/// for a quick step, and eight from the FP64 and special-function lanes. It also passes the register
/// operands of control instructions to the divergence unit.
#[hardware]
pub fn arithmetic(
    parent: &Module,
    config: &Config,
    step: Valid<Step>,
) -> (Results, Valid<ControlOperand>) {
    let m = &parent.child("arithmetic", "arithmetic");
    let step = m.input("step", step);
    let steps_of = |lanes| Valid { valid: step.valid & step.value.lanes.is(lanes), ..step.clone() };
    let later = |name, cycles, valid| Valid { valid, value: () }.delayed(m, name, cycles).valid;
    let after = |name, cycles, lanes| later(name, cycles, steps_of(lanes).valid);

    // The results of the rarer lanes are merged first, so that one multiplexer serves all their copies.
    let mut narrow = convert_lanes(m, config, steps_of(Lanes::Convert)).spread(config);
    let Valid { valid, value } = shuffle::shuffle(m, config, steps_of(Lanes::Shuffle));
    let data = value.iter().map(|lane| lane.data).collect();
    let shuffled = Results { data, predicates: those(&value, |lane| lane.in_range) };
    narrow = valid.select(shuffled.spread(config), narrow);
    if config.lacks(Unit::Special).is_none() {
        let results = special_lanes(m, config, steps_of(Lanes::Special)).spread(config);
        narrow = after("in_special", LATENCY + LATE, Lanes::Special).select(results, narrow);
    }
    if config.lacks(Unit::Double).is_none() {
        let results = pairs::double_lanes(m, config, steps_of(Lanes::Double));
        narrow = results.valid.select(results.value.spread(config), narrow);
    }

    let integers = integer_lanes(m, config, steps_of(Lanes::Integer));
    let floats = float_lanes(m, config, steps_of(Lanes::Float));
    let (is_integer, quick) = (steps_of(Lanes::Integer).valid, step.value.quick);
    let integers_leave = later("in_quick", QUICK, is_integer & quick)
        | later("in_integer", LATENCY, is_integer & !quick);
    let wide = [(after("in_float", LATENCY, Lanes::Float), floats), (integers_leave, integers)];
    let operand = leader::leader(m, config, steps_of(Lanes::Leader));
    (m.output("result", first_of(wide, narrow)), m.output("operand", operand))
}
