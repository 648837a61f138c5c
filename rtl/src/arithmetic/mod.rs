//! A partition's arithmetic: a full row of integer and FMA lanes, and [a few lanes](narrow) of each rarer kind.
//!
//! A step is one beat of an instruction. The integer and FMA lanes take a step in each cycle, and share one port
//! into the register file. So their results must leave one at a time, and they leave in order:
//!
//! | Step | Enters in cycle | Leaves in cycle | Takes |
//! | --- | --- | --- | --- |
//! | `iadd` | 0 | 2 | [`QUICK`] cycles, since nothing is ahead of it |
//! | `ffma` | 1 | 7 | `fma_stages` cycles, which is six in every preset |
//! | `iadd` | 2 | 8 | As many, so as to stay behind the `ffma` |
//!
//! The operand collector decides whether a step is quick, and nothing here stalls.

mod compare;
mod convert;
mod custom;
pub mod double;
mod inputs;
mod integer;
mod leader;
mod narrow;
mod shuffle;
pub mod special;
mod vote;

use heddle_isa::field;
pub use inputs::uniform_inputs;
pub use vote::count_votes;

use crate::common::*;
use crate::float::{self, FmaOperands, Format, fma};
use crate::pipeline::{ControlOperand, LaneWork, Lanes, NarrowResults, Step};

/// The cycles from a step of the narrow lanes to its results.
const LATENCY: usize = float::STAGES;
/// The same for an integer step that has no slower one ahead of it.
pub const QUICK: usize = 2;

/// What the integer or the FMA lanes computed.
#[derive(Clone, Bundle)]
pub struct Results {
    pub data: Vec<Bits>,
    pub predicates: Bits,
}

#[derive(Clone, Bundle)]
pub struct Computed {
    pub result: Results,
    pub narrow: Valid<NarrowResults>,
    /// The register operand of a control instruction, for the divergence unit.
    pub operand: Valid<ControlOperand>,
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
        integer::lane(m, &format!("integer{n}"), config, input).value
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
        let result = fma(m, &name, Format::SINGLE, config.fma_stages, operands);
        result.accept(high());
        result.payload
    });
    Results { data: lanes.collect(), predicates: Bits::zero(config.lanes) }
}

/// All the lanes of a partition. It takes a step in each cycle, and gives its results `fma_stages` cycles later, or two
/// for a quick step. The results of the narrow lanes come later, and apart.
#[hardware]
pub fn arithmetic(parent: &Module, config: &Config, step: Valid<Step>) -> Computed {
    let m = &parent.child("arithmetic", "arithmetic");
    let step = m.input("step", step);
    let steps_of = |lanes: &[Lanes]| Valid {
        valid: step.valid & step.value.lanes.is_any(lanes),
        ..step.clone()
    };

    let integers = integer_lanes(m, config, steps_of(&[Lanes::Integer]));
    let floats = float_lanes(m, config, steps_of(&[Lanes::Float]));
    let floats_leave =
        steps_of(&[Lanes::Float]).map(|_| ()).delayed(m, "in_float", config.fma_stages).valid;
    let computed = Computed {
        result: floats_leave.select(floats, integers),
        narrow: narrow::narrow_lanes(m, config, steps_of(&Lanes::NARROW)),
        operand: leader::leader(m, config, steps_of(&[Lanes::Leader])),
    };
    m.output("", computed)
}
