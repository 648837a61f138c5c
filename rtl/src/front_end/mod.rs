//! A partition's front end: from program counters to issued instructions.
//!
//! ```text
//! fetch ─► decoder ─► buffers ─► issue ─► route ─► the pipes
//!              └► scoreboard ┘     └ scheduler
//! ```
//!
//! Nothing is speculative. A warp stops fetching at a control instruction, and goes on when
//! route or the divergence unit says where. This file only wires the stages together.

mod buffer;
mod decode;
mod fetch;
mod issue;
mod predicate_file;
mod route;
mod scoreboard;

pub use buffer::{Heads, buffers};
pub use decode::{DecoderInputs, decoder};
pub use issue::{IssueInputs, issue};
pub use route::Issued;
pub use scoreboard::scoreboard;

use self::fetch::{Fetch, FetchInputs, Resume, fetch};
use self::route::{RouteInputs, RouteOutputs, route};
use crate::cache::Fill;
use crate::common::*;
use crate::pipeline::{Action, Jump, Progress, Redirect, Release, Surroundings, WarpStart};

/// What the SM tells a partition's front end. Warps are numbered within the partition.
#[derive(Clone, Bundle)]
pub struct FrontEndInputs {
    /// A launch begins.
    pub starting: Bit,
    /// The SM has faulted, so nothing may issue.
    pub halted: Bit,
    /// How many registers each thread of the kernel has.
    pub registers: Bits,
    pub surroundings: Surroundings,
    pub released: Release,
    /// Data from memory for the instruction cache.
    pub instruction_fill: Valid<Fill>,
    /// Data from memory for the constant cache.
    pub constant_fill: Valid<Fill>,
    /// The warp that the host wants to see.
    pub inspected_warp: WarpId,
}

/// What the later stages of the partition tell the front end.
#[derive(Clone, Bundle)]
pub struct Feedback {
    pub redirect: Valid<Redirect>,
    /// The warps that wait at a barrier.
    pub at_barrier: WarpSet,
    pub data_path: Progress,
}

impl Feedback {
    pub fn shape(config: &Config) -> Self {
        Self {
            redirect: Valid::never(Redirect::shape(config)),
            at_barrier: config.warp_set(),
            data_path: Progress::shape(config),
        }
    }
}

pub struct FrontEnd {
    pub fetch: Fetch,
    /// The scoreboard entry of the instruction that fetch delivers.
    pub fetched_entry: Bits,
    /// The warp, if any, that issues in this cycle.
    pub issuing: WarpSet,
    pub routed: RouteOutputs,
}

/// The warp that has just started or yielded, and the same only if it has yielded.
///
/// A warp that yields may be spinning on a lock. It becomes the youngest, as a new warp is, so that
/// the scheduler does not keep preferring it to the warp that holds the lock.
#[hardware]
fn youngest(
    m: &Module,
    warps: usize,
    start: Valid<WarpId>,
    yielding: Valid<WarpId>,
) -> (WarpSet, WarpSet) {
    let youngest_warp = start.valid.select(start.value, yielding.value);
    let started =
        m.delay("started", WarpSet::only(start.valid | yielding.valid, youngest_warp, warps));
    let yielded = started.gate(!m.delay("was_a_new_warp", start.valid));
    (started, yielded)
}

/// The front end: fetch, the scoreboard, the instruction buffers, issue and route.
#[hardware]
pub fn front_end(
    m: &Module,
    config: &Config,
    inputs: FrontEndInputs,
    start: Valid<WarpStart>,
    Feedback { redirect, at_barrier, data_path }: Feedback,
) -> FrontEnd {
    let FrontEndInputs { halted, inspected_warp, released, surroundings, .. } = inputs;
    let Progress {
        completions,
        predicate_write,
        arithmetic_collected,
        narrow_finished,
        memory_collected,
        tensor_collected,
    } = data_path;
    let buffer_has_room = m.forward("buffer_has_room", config.warp_set());
    let scoreboard_has_room = m.forward("scoreboard_has_room", config.warp_set());
    let issuing = m.forward("issued", config.warp_set());
    let yielding = m.forward("yielding", Valid::never(config.warp()));
    let jump = m.forward("jump", Valid::never(Jump { warp: config.warp(), pc: config.pc() }));

    let resume =
        |Redirect { warp, path, .. }| Resume { warp, pc: path.pc, rejoin_pc: path.rejoin_pc };
    let fetch = fetch(
        m,
        config,
        FetchInputs {
            starting: inputs.starting,
            registers: inputs.registers,
            buffer_has_room: buffer_has_room.value(),
            scoreboard_has_room: scoreboard_has_room.value(),
            at_barrier,
            resume: redirect.clone().map(resume),
            jump: jump.value(),
            instruction_fill: inputs.instruction_fill,
            constant_fill: inputs.constant_fill,
            inspected_warp,
        },
    );
    let dependencies = scoreboard(m, config, fetch.fetched.clone(), completions);
    let (heads, instruction) =
        buffers(m, config, fetch.fetched.clone(), dependencies.clone(), issuing.value());
    buffer_has_room.drive(heads.has_room);
    scoreboard_has_room.drive(dependencies.has_room);

    let new_warp = start.clone().map(|start| start.warp);
    let (started, yielded) = youngest(m, config.warps_per_partition(), new_warp, yielding.value());
    issuing.drive(issue(
        m,
        config,
        IssueInputs {
            heads,
            started,
            yielded,
            halted,
            arithmetic_collected,
            narrow_finished,
            memory_collected,
            tensor_collected,
        },
    ));

    let routed = route(
        m,
        config,
        RouteInputs {
            instruction,
            start,
            redirect,
            released,
            predicate_write,
            surroundings,
            inspected_warp,
        },
    );
    jump.drive(routed.jump.clone());
    let Valid { valid, value: control } = &routed.control;
    yielding.drive(Valid {
        valid: valid.select(control.action.is(Action::Yield), low()),
        value: control.warp,
    });
    FrontEnd { fetch, fetched_entry: dependencies.entry, issuing: issuing.value(), routed }
}
