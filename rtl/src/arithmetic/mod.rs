//! A partition's arithmetic: a full row of integer and FMA lanes, and a few of each rarer kind.
//!
//! One step enters each cycle, and its result leaves [`LATENCY`] cycles later; from the FP64 and
//! special-function lanes, up to [`LATE`] cycles after that. The operand collector spaces the
//! steps so that results never compete for the register file, and nothing here stalls.

mod compare;
mod convert;
pub mod double;
mod integer;
mod leader;
mod operation;
mod pairs;
mod shuffle;
pub mod special;
mod vote;

pub use compare::combine;
use heddle_isa::{Unit, field};
pub use operation::{Lanes, Operation, Share, Step, lane_sources, uniform_inputs};
pub use vote::count_votes;

use crate::common::*;
use crate::divergence::Operand;
use crate::float::{self, FmaOperands, Format, fma};

pub const LATENCY: usize = float::STAGES;
pub const LATE: usize = 2;

/// What some lanes computed.
#[derive(Clone, Bundle)]
pub struct Results {
    pub data: Vec<Bits>,
    pub predicates: Bits,
}

impl Results {
    fn of_data(data: Vec<Bits>) -> Self {
        Self { predicates: Bits::zero(data.len()), data }
    }

    /// Of `count` lanes, lane `n` answers for the places `n`, `n + count`, ... of a beat.
    fn spread(self, config: &Config) -> Self {
        let copies = config.lanes / self.data.len();
        Self { data: self.data.repeat(copies), predicates: self.predicates.repeat(copies) }
    }
}

/// Applies `|x|` and `-x` to a float.
fn with_sign(value: Bits, absolute: Bit, negate: Bit) -> Bits {
    (value.top() & !absolute ^ negate).append(value.low(value.width() - 1))
}

/// The share of each of `count` lanes, valid if its thread executes. A lane without one stays
/// still, which saves power and simulation time.
fn work(step: &Valid<Step>, count: usize) -> impl Iterator<Item = (usize, Valid<Share>)> {
    let shares = step.value.share(count).into_iter();
    shares.map(|value| Valid { valid: step.valid & value.executed, value }).enumerate()
}

fn integer_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let control = m.wire("integer_control", integer::Control::decode(step.value.word));
    let lanes = work(&step, config.lanes).map(|(n, share)| {
        let input = share.map(|Share { operands, predicate, .. }| integer::Input {
            control: control.clone(),
            operands,
            predicate,
        });
        integer::lane(m, &format!("integer{n}"), input).value
    });
    let (data, predicates): (_, Vec<_>) = lanes.map(|it| (it.data, it.predicate)).unzip();
    Results { data, predicates: Bits::pack(predicates) }
}

fn float_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let word = step.value.word;
    let signs = operation::float_signs(word);
    let lanes = work(&step, config.lanes).map(|(n, Valid { valid, value: share })| {
        let [a, b, c] = [0, 1, 2].map(|n| with_sign(share.operands[n], signs[n].0, signs[n].1));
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

fn convert_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let control = m.wire("convert_control", convert::Control::decode(step.value.word));
    let lanes = work(&step, config.lanes_of(Unit::Convert)).map(|(n, share)| {
        let input = share.map(|share| convert::Input { control, operands: share.operands });
        convert::lane(m, &format!("convert{n}"), input)
    });
    Results::of_data(lanes.collect())
}

fn special_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Results {
    let control = m.wire("special_control", special::Control::decode(step.value.word));
    let lanes = work(&step, config.lanes_of(Unit::Special)).map(|(n, share)| {
        let input = share.map(|share| special::Input { control, operand: share.operands[1] });
        special::lane(m, &format!("special{n}"), input)
    });
    Results::of_data(lanes.collect())
}

/// Returns also the operands of control instructions.
pub fn arithmetic(
    parent: &Module,
    config: &Config,
    step: Valid<Step>,
) -> (Results, Valid<Operand>) {
    let m = &parent.child("arithmetic", "arithmetic");
    let step = m.input("step", step);
    let steps_of = |lanes| Valid { valid: step.valid & step.value.lanes.is(lanes), ..step.clone() };
    let after = |name, cycles, lanes| steps_of(lanes).map(|_| ()).delayed(m, name, cycles).valid;

    // The narrow results meet first, so that one multiplexer serves all the places of a lane.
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
    let wide = [
        (after("in_float", LATENCY, Lanes::Float), floats),
        (after("in_integer", LATENCY, Lanes::Integer), integers),
    ];
    let operand = leader::leader(m, config, steps_of(Lanes::Leader));
    (m.output("result", first_of(wide, narrow)), m.output("operand", operand))
}
