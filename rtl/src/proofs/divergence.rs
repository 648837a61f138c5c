//! The divergence unit, driven by a ghost of the front end that runs any program.
//!
//! A warp that has a path steps along it, and at any pc issues any control instruction with any
//! guard. The last warp's threads are watched, and the pc of one of them.

use super::Proof;
use super::ghost::free_index;
use crate::common::*;
use crate::divergence::divergence_unit;
use crate::pipeline::{Action, BarrierRequest, ControlOperand, ControlOperation, Path, Redirect};

pub const PROOF: Proof = Proof {
    name: "divergence",
    claim: "loses no thread: each resumes at its own pc, and a warp stops only when all have",
    small: |config| (config.warps, config.lanes) = (2, 4),
    harness,
};

/// Enough to wait at two pcs while a third runs.
const THREADS: usize = 3;
const PC_WIDTH: usize = 2;
/// Cycles through the unit with a scan, less those of its tree of comparators.
const LONGEST_SILENCE: usize = 6;
const WATCHED_THREAD: usize = 1;

/// What a warp's instruction or start does to the watched warp's threads.
struct Watched {
    starts: Valid<ControlOperation>,
    issued: Valid<ControlOperation>,
    steps: Bit,
    redirect: Valid<Path>,
    arrives: Bit,
    exits: Bit,
}

#[hardware]
fn check(m: &Module, watched: Watched) {
    let Watched { starts, issued, steps, redirect, arrives, exits } = watched;
    let ControlOperation { action, active, executed, target, .. } = issued.value;
    let doing = |what| executed.gate(issued.valid & action.is(what));
    let path = redirect.value;
    let resumed = path.active.gate(redirect.valid);

    let new = starts.value.active.gate(starts.valid);
    let live = set_register(m, "live", new, doing(Action::Exit));
    let parked = set_register(
        m,
        "parked",
        doing(Action::Barrier),
        ThreadMask::of(arrives.repeat(live.size())),
    );
    let yielded = set_register(m, "yielded", doing(Action::Yield), resumed);

    let has = |set: ThreadMask| set.bits.bit(WATCHED_THREAD);
    let pc = m.register("thread_pc", PC_WIDTH, 0);
    let moves = steps | issued.valid & !action.is(Action::Rejoin);
    pc.load_when(moves & has(active), pc.value() + 1);
    pc.load_when(has(doing(Action::Branch)), target);
    pc.load_when(starts.valid, pc.value().zeroed());

    let left_waiting =
        redirect.valid & has(live & !path.active & !yielded & !parked.gate(!arrives));
    let met_again = path.rejoin_pc.le(pc.value().extend(PC_WIDTH + 1));
    m.assert("only_live_threads_run", (resumed & !live).none());
    m.assert("thread_resumes_at_its_own_pc", has(resumed).implies(path.pc.eq(pc.value())));
    m.assert("path_rejoins_by_each_waiting_thread", left_waiting.implies(met_again));
    m.assert("parked_threads_wait_for_their_warp", arrives | (resumed & parked).none());
    m.assert("warp_arrives_when_all_are_parked", arrives.eq(redirect.valid & live.eq(parked)));
    m.assert("warp_exits_only_when_all_have", exits.implies(live.none()));

    m.cover("thread_was_left_waiting", left_waiting);
    m.cover("warp_arrived_on_several_paths", arrives & !path.active.eq(live));
    m.cover("warp_exited", exits);
}

/// A warp starts with any of its first [`THREADS`]. Its pcs take two rows, for any number of lanes.
#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let (warps, threads) = (config.warps_per_partition(), THREADS.min(config.lanes));
    let first = Bits::zero(PC_WIDTH);
    let shape = Path {
        pc: first,
        active: ThreadMask::empty(config.lanes),
        rejoin_pc: Bits::zero(PC_WIDTH + 1),
    };
    let paths: Vec<_> = (0..warps).map(|n| m.register_of(&format!("path{n}"), shape)).collect();
    let [resident, running] = ["resident", "running"].map(|name| m.register(name, warps, 0));

    let warp = free_index(m, "warp", warps);
    let path = warp.choose(&paths.iter().map(Register::value).collect::<Vec<_>>());
    let acts = m.input("acts", low()) & running.value().bit_at(warp);
    let rejoins = path.pc.extend(PC_WIDTH + 1).ge(path.rejoin_pc);
    let issues = acts & (rejoins | m.input("is_control", low()));
    let instructions = [Action::Branch, Action::Exit, Action::Barrier, Action::Yield].map(Enum::of);
    let instruction = free_index(m, "instruction", instructions.len()).choose(&instructions);
    let operation = ControlOperation {
        action: rejoins.select(Enum::of(Action::Rejoin), instruction),
        warp: WarpId::of(warp),
        block_slot: low(),
        pc: path.pc,
        target: rejoins.select(path.pc, m.input("target", first)),
        barrier: BarrierRequest::plain(),
        needs_operand: low(),
        active: path.active,
        executed: rejoins.select(path.active, path.active & m.input("guard", path.active)),
    };
    let issued = Valid { valid: issues, value: operation.clone() };

    let new_warp = free_index(m, "new_warp", warps);
    let new_threads = ThreadMask::of(m.input("threads", Bits::zero(threads)).extend(config.lanes));
    let start = ControlOperation {
        action: Enum::of(Action::Start),
        warp: WarpId::of(new_warp),
        pc: first,
        target: first,
        active: new_threads,
        executed: new_threads,
        ..operation
    };
    let offered = new_threads.any() & !resident.value().bit_at(new_warp);
    let (starts, _) = m.stream("start", offered, start.clone());
    let started = only(starts.fires(), new_warp, warps);

    let (outcome, events) = divergence_unit(
        m,
        config,
        issued.clone(),
        Valid::never(ControlOperand::shape(config)),
        starts,
    );
    let event_ready = m.input("event_ready", low());
    let stopping = only(events.accept(event_ready), events.payload.warp.bits, warps);
    let exiting = stopping.gate(events.payload.exited);
    let Redirect { warp: redirected_warp, path: next_path, .. } = outcome.redirect.value;
    let redirected = only(outcome.redirect.valid, redirected_warp.bits, warps);
    let (issuing, stepping) = (only(issues, warp, warps), only(acts & !issues, warp, warps));
    for (n, register) in paths.iter().enumerate() {
        register.load_when(stepping.bit(n), Path { pc: path.pc + 1, ..path });
        register.load_when(redirected.bit(n), next_path);
    }
    resident.load(resident.value() & !exiting | started);
    running.load(running.value() & !issuing | redirected);
    let asking = resident.value() & !running.value();
    m.assert("answers_only_warps_that_asked", ((redirected | stopping) & !asking).none());
    let silent = asking.any() & event_ready & (redirected | stopping).none();
    let silence = m.register("silent_cycles", LONGEST_SILENCE + log2(config.lanes) + 1, 0);
    silence.load(((silence.value() << 1) | 1).gate(silent));
    m.assert("answers_in_time", !silence.value().top());

    let has = Bits::top;
    let watched = Watched {
        starts: Valid { valid: has(started), value: start },
        issued: Valid { valid: has(issuing), ..issued },
        steps: has(stepping),
        redirect: Valid { valid: has(redirected), value: next_path },
        arrives: has(stopping & !exiting),
        exits: has(exiting),
    };
    check(m, watched);
    format!("warps {warps}, threads {threads}, pcs {}", 1 << PC_WIDTH)
}
