//! A partition's arithmetic: integer lanes, FMA lanes and a few conversion lanes.
//!
//! One step enters each cycle, and its result leaves [`LATENCY`] cycles later whichever lanes it
//! used. So results never compete for the register file, and nothing here stalls.

mod compare;
mod convert;
pub mod double;
mod integer;
mod operation;
pub mod special;

pub use compare::combine;
use heddle_isa::{Unit, field};
pub use operation::{Operation, Step, lane_sources, uniform_inputs};

use crate::common::*;
use crate::float::{self, FmaOperands, Format, fma};

pub const LATENCY: usize = float::STAGES;

/// What a step's lanes computed.
#[derive(Clone, Bundle)]
pub struct Results {
    pub data: Vec<Bits>,
    pub predicates: Bits,
}

/// The conversion lanes that are built.
pub fn convert_lanes(config: &Config) -> usize {
    config.convert_lanes.min(config.lanes)
}

/// Applies `|x|` and `-x` to a float.
fn with_sign(value: Bits, absolute: Bit, negate: Bit) -> Bits {
    (value.top() & !absolute ^ negate).append(Format::of(value).magnitude(value))
}

pub fn arithmetic(parent: &Module, config: &Config, step: Valid<Step>) -> Results {
    let m = &parent.child("arithmetic", "arithmetic");
    let Valid { valid, value: step } = m.input("step", step);
    let word = step.word;
    // A lane without an executing thread stays still, which saves power and simulation time.
    let [integer_lanes, float_lanes, convert_threads] = [Unit::Integer, Unit::Float, Unit::Convert]
        .map(|unit| valid.select(step.executed.gate(word.runs_on(unit)), step.executed.zeroed()));
    let operands = |lane: usize| [step.x[lane], step.y[lane], step.z[lane]];

    let control = m.wire("integer_control", integer::Control::decode(word));
    let integers = (0..config.lanes).map(|lane| {
        let input = integer::Input {
            control: control.clone(),
            operands: operands(lane),
            predicate: step.predicates.bit(lane),
        };
        let input = Valid { valid: integer_lanes.bit(lane), value: input };
        integer::lane(m, &format!("integer{lane}"), input)
    });
    let integers: Vec<_> = integers.collect();

    let signs = operation::float_signs(word);
    let floats = (0..config.lanes).map(|lane| {
        let [a, b, c] = [0, 1, 2].map(|n| with_sign(operands(lane)[n], signs[n].0, signs[n].1));
        let operands = FmaOperands {
            a,
            b,
            c,
            rounding: word.get(field::ROUNDING),
            flush: word.get(field::FLUSH),
            saturate: word.get(field::SATURATE),
        };
        let name = format!("fma{lane}");
        let (operands, _always_ready) = m.stream(&name, float_lanes.bit(lane), operands);
        let result = fma(m, &name, Format::SINGLE, operands);
        Valid { value: result.payload, valid: result.accept(high()) }
    });
    let floats: Vec<_> = floats.collect();

    // Conversion lane `n` serves the threads of lanes `n`, `n + count`, ..., one in each step.
    let count = convert_lanes(config);
    let part = remainder(quotient(step.thread, count), config.lanes / count);
    let control = m.wire("convert_control", convert::Control::decode(word));
    let conversions = (0..count).map(|n| {
        let served = || (n..config.lanes).step_by(count);
        let input = convert::Input {
            control,
            operands: part.choose(&served().map(operands).collect::<Vec<_>>()),
        };
        let valid = any_of(served().map(|lane| convert_threads.bit(lane)));
        convert::lane(m, &format!("convert{n}"), Valid { valid, value: input })
    });
    let conversions: Vec<_> = conversions.collect();

    let data = (0..config.lanes).map(|lane| {
        let (float, integer) = (&floats[lane], &integers[lane]);
        let others = [(float.valid, float.value), (integer.valid, integer.value.data)];
        first_of(others, conversions[lane % count])
    });
    let predicates = those(&integers, |integer| integer.value.predicate);
    m.output("result", Results { data: data.collect(), predicates })
}
