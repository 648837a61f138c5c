//! The divergence unit: executes control instructions, and chooses which threads a warp runs.
//!
//! Each thread has its own pc, and a warp runs its runnable threads of lowest pc together. That
//! choice is a [`Path`]. While the path's threads stay together, only its pc changes, which takes
//! one cycle. When they part, or reach the pc of threads that wait, the unit scans every thread's
//! pc for the next path, and other warps' control instructions queue up behind.
//!
//! The widths of a pc and of a set of threads are the operations', so a proof can make them small.

mod operand;
mod scan;

use heddle_isa::control::FaultKind;

use self::operand::with_operands;
pub use self::operand::{BarrierRequest, Operand};
use self::scan::{Moves, scan};
use crate::common::*;
use crate::sm::WarpEvent;

#[derive(Clone, Copy, Encoded)]
pub enum Action {
    Branch,
    Exit,
    Barrier,
    Yield,
    /// The path has reached threads that wait. Its target is where it stands.
    Rejoin,
    /// A new warp. Its target is the first instruction.
    Start,
}

#[derive(Clone, Bundle)]
pub struct Operation {
    pub action: Enum<Action>,
    pub warp: Bits,
    pub block_slot: Bits,
    pub pc: Bits,
    pub target: Bits,
    pub barrier: BarrierRequest,
    /// Its target or its barrier is still to come, as an [`Operand`].
    pub needs_operand: Bit,
    pub active: Bits,
    /// The active threads whose guard holds.
    pub executed: Bits,
}

/// The threads that a warp runs together.
#[derive(Clone, Copy, Bundle)]
pub struct Path {
    pub pc: Bits,
    pub active: Bits,
    /// The lowest pc of the other runnable threads. One bit wider than a pc: all ones for none.
    pub rejoin: Bits,
}

impl Path {
    pub fn shape() -> Self {
        let pc = Bits::zero(PC_BITS);
        Self { pc, active: Bits::zero(WARP_SIZE), rejoin: nobody(pc) }
    }
}

/// Above every pc of this shape.
fn nobody(pc: Bits) -> Bits {
    Bits::ones(pc.width() + 1)
}

/// Sets of a warp's threads.
#[derive(Clone, Copy, Bundle)]
struct Threads {
    live: Bits,
    /// Those that wait at `barrier` for the rest of the warp.
    parked: Bits,
    yielded: Bits,
    barrier: BarrierRequest,
}

#[derive(Clone, Bundle)]
struct Decision {
    warp: Bits,
    moves: Moves,
    needs_scan: Bit,
    /// The next path, if no scan is needed.
    path: Path,
    /// All live threads are at a barrier, or there are none.
    stops: Bit,
    exited: Bit,
    live: Bits,
    block_slot: Bits,
    barrier: BarrierRequest,
}

#[derive(Clone, Bundle)]
pub struct Outcome {
    /// A warp, and its next path. After an arrival, it takes the path once it is released.
    pub redirect: Valid<(Bits, Path)>,
    /// Its threads that have not exited.
    pub live: Bits,
    pub split: Bit,
    /// Its warp is the partition's.
    pub fault: Valid<Fault>,
}

/// What an operation does to its warp's threads. `rejoin` is the current path's.
fn decide(operation: &Operation, before: Threads, rejoin: Bits) -> (Threads, Decision) {
    let &Operation { action, warp, block_slot, pc, target, active, executed, .. } = operation;
    let doing = |what| executed.gate(action.is(what));
    let starting = action.is(Action::Start);
    let before = starting.select(Threads { live: active, ..before.zeroed() }, before);

    let live = before.live & !doing(Action::Exit);
    let parked = before.parked | doing(Action::Barrier);
    let stops = (live & !parked).none();
    let yielded = before.yielded | doing(Action::Yield);
    let eager = live & !yielded;
    let yielded = yielded.gate(stops.select(eager.any(), (eager & !parked).any()));
    let parked = parked.gate(!stops);
    let votes = operation.barrier.votes + before.barrier.votes.gate(before.parked.any());
    let barrier = BarrierRequest { votes, ..operation.barrier };
    let barrier = doing(Action::Barrier).any().select(barrier, before.barrier);

    let jumps = action.is_any(&[Action::Branch, Action::Rejoin, Action::Start]);
    let moves = Moves {
        active,
        jumping: executed.gate(jumps),
        target,
        next: pc + 1,
        candidates: live & !parked & !yielded,
    };
    // Is the path still the lowest? A jump past waiting threads is caught by the next fetch.
    let together = executed.eq(active);
    let keeps_path = executed.none()
        | together & (action.is(Action::Branch) | active.eq(before.live))
        | !together & action.is(Action::Exit);
    let decision = Decision {
        warp,
        needs_scan: !keeps_path & live.any(),
        path: Path {
            pc: moves.jumping.any().select(target, moves.next),
            active: active & live,
            rejoin: starting.select(nobody(pc), rejoin),
        },
        moves,
        stops,
        exited: live.none(),
        live,
        block_slot,
        barrier,
    };
    (Threads { live, parked, yielded, barrier }, decision)
}

/// Returns also the warps that arrive at a barrier or exit, numbered within the partition.
pub fn divergence_unit(
    parent: &Module,
    config: &Config,
    issued: Valid<Operation>,
    operand: Valid<Operand>,
    starts: Stream<Operation>,
) -> (Outcome, Stream<WarpEvent>) {
    let m = &parent.child("divergence_unit", "divergence");
    let issued = m.input("issued", issued);
    let starts = m.input_stream("start", starts);
    let warps = config.warps_per_partition();

    // A warp fetches nothing after a control instruction, so it has at most one here.
    let operands = m.input("operand", operand).queue(m, "operands", warps);
    let queued = with_operands(m, issued.queue(m, "queue", warps), operands);
    let operation = arbitrate(m, "next", vec![queued, starts]).stage(m, "operation");

    let current = operation.payload.clone();
    let everyone = current.active;
    let shape =
        Threads { live: everyone, parked: everyone, yielded: everyone, barrier: current.barrier };
    let threads = m.table("threads", warps, shape);
    let rejoins = m.table("rejoins", warps, nobody(current.pc));
    let before = threads.read(current.warp);
    let rejoin = rejoins.read(current.warp);
    let (after, decision) = decide(&current, before, rejoin);
    let deciding = operation.fires();
    threads.write(deciding, current.warp, after);
    let decided = operation.map(|_| decision).stage(m, "decision");

    let Decision { warp, moves, needs_scan, path, stops, exited, live, block_slot, barrier } =
        decided.payload.clone();
    let scanning = Valid { valid: decided.valid & needs_scan, value: (warp, moves) };
    let scanned = scan(m, config, scanning, decided.fires());
    let path = needs_scan.select(scanned.value, path);
    let settled = decided.valid & needs_scan.implies(scanned.valid);
    let event = WarpEvent {
        warp: warp.extend(SM_WARP_BITS),
        block_slot,
        exited,
        barrier,
        // The last threads may arrive by exiting, so look at those that will resume.
        pc: path.pc - 1,
        lane: first_member(path.active),
    };
    let (events, event_has_room) = m.stream("event", settled & stops, event);
    let done = decided.accept(settled & stops.implies(event_has_room));
    rejoins.write(done, warp, path.rejoin);

    let parting = current.executed.any() & current.executed.ne(current.active);
    let split = deciding & current.action.is(Action::Branch) & parting;
    m.wire("trace_split_valid", split);
    m.wire("trace_split_pc", current.pc);
    let parking = deciding & current.action.is(Action::Barrier) & current.executed.any();
    let deadlock = parking & before.parked.any() & before.barrier.number.ne(current.barrier.number);
    let kind = fault_kind(FaultKind::BarrierDeadlock);
    let fault =
        Fault::of_threads(kind, current.warp.extend(SM_WARP_BITS), current.executed, current.pc);

    m.assert("path_has_a_thread", (done & !exited).implies(path.active.any()));
    m.cover("parked_part_of_a_warp", parking & after.parked.any());
    m.cover("arrived_by_exiting", deciding & current.action.is(Action::Exit) & before.parked.any());
    m.cover("yielded_to_other_threads", deciding & after.yielded.any());
    let resumed = before.yielded.any() & after.yielded.none() & !current.action.is(Action::Start);
    m.cover("yielded_threads_resumed", deciding & resumed);
    m.cover("split_while_diverged", split & !rejoin.all());
    let all_exit = current.action.is(Action::Exit) & current.executed.eq(current.active);
    m.cover("whole_path_exited_before_its_warp", deciding & all_exit & after.live.any());
    let outcome = Outcome {
        redirect: Valid { valid: done & !exited, value: (warp, path) },
        live,
        split,
        fault: Valid { valid: deadlock, value: fault },
    };
    (m.output("", outcome), m.output_stream("event", events))
}
