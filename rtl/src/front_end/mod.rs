//! A partition's front end: from program counters to issued instructions.
//!
//! ```text
//! fetch ─► instruction cache ─► decode, constant cache, scoreboard ─► buffers ─► issue
//! ```
//!
//! Nothing is speculative. A warp stops fetching at a control instruction, and goes on when the
//! divergence unit says where.

mod buffer;
mod decode;
mod fetch;
mod issue;
mod predicate_file;
mod route;
mod scoreboard;

pub use buffer::{Heads, buffers};
pub use decode::{
    Decoded, Pipe, Registers, access_size, decode, extra_operands, extra_words, footprint,
    reads_pairs, writes_pair, writes_predicate,
};
pub use issue::{IssueInputs, issue};
pub use predicate_file::PredicateWrite;
pub use route::{Issued, Routed, Surroundings};
pub use scoreboard::{Completion, scoreboard};

use self::fetch::{Fetch, FetchInputs, fetch};
use self::route::{RouteInputs, route};
use crate::common::*;
use crate::divergence::Action;
use crate::divergence::Path;
use crate::operands::Progress;
use crate::sm::partition::Inputs;
use crate::sm::{WarpContext, trace};

/// What the rest of the partition tells the front end.
#[derive(Clone, Bundle)]
pub struct Feedback {
    /// A warp, and what it runs from now on.
    pub redirect: Valid<(Bits, Path)>,
    /// That warp's threads that have not exited.
    pub live: Bits,
    pub at_barrier: Bits,
    pub data_path: Progress,
}

impl Feedback {
    pub fn shape(config: &Config) -> Self {
        Self {
            redirect: Valid::never((config.warp(), Path::shape())),
            live: Bits::zero(WARP_SIZE),
            at_barrier: config.warp_set(),
            data_path: Progress::shape(config),
        }
    }
}

pub struct FrontEnd {
    pub fetch: Fetch,
    /// The set of the warp, if any, that the scheduler picks in this cycle.
    pub picked: Bits,
    pub routed: Routed,
}

/// Adds the stages to their partition. `start` is a new warp, and what is fixed about it.
pub fn front_end(
    m: &Module,
    config: &Config,
    inputs: Inputs,
    start: Valid<(Bits, WarpContext)>,
    Feedback { redirect, live, at_barrier, data_path }: Feedback,
) -> FrontEnd {
    let Inputs { starting, halted, registers, inspected_warp, released, surroundings, .. } = inputs;
    let Progress { completions, predicate_write, arithmetic_collected, memory_collected } =
        data_path;
    let allowed = m.forward("may_fetch", config.warp_set());
    let picked = m.forward("issued", config.warp_set());

    let fetch_inputs = FetchInputs {
        starting,
        registers,
        allowed: allowed.value(),
        redirect: redirect.clone(),
        instruction_fill: inputs.instruction_fill,
        constant_fill: inputs.constant_fill,
        inspected_warp,
    };
    let fetch = fetch(m, config, fetch_inputs);
    let verdict = scoreboard(m, config, fetch.fetched.clone(), completions);
    let (heads, instruction) =
        buffers(m, config, fetch.fetched.clone(), verdict.clone(), picked.value());
    trace::decode(m, &fetch.fetched, verdict.entry);
    allowed.drive(heads.has_room & verdict.has_room & !at_barrier);

    // A warp that yields may be spinning on a lock, so it must not stay ahead of the one that holds it.
    let yielding = m.forward("yielding", Valid::never(config.warp()));
    let youngest = start.valid.select(start.value.0, yielding.value().value);
    let started =
        only(start.valid | yielding.value().valid, youngest, config.warps_per_partition());
    let started = m.delay("started", started);
    let yielded = started.gate(!m.delay("was_placed", start.valid));
    let issue_inputs =
        IssueInputs { heads, started, yielded, halted, arithmetic_collected, memory_collected };
    picked.drive(issue(m, config, issue_inputs));

    let route_inputs = RouteInputs {
        instruction,
        start,
        redirect,
        live,
        released,
        predicate_write,
        surroundings,
        inspected_warp,
    };
    let routed = route(m, config, route_inputs);
    let Valid { valid, value: control } = &routed.control;
    yielding.drive(Valid {
        valid: valid.select(control.action.is(Action::Yield), low()),
        value: control.warp,
    });
    FrontEnd { fetch, picked: picked.value(), routed }
}
