//! The divergence unit: executes control instructions, and chooses which threads a warp runs.
//!
//! ```text
//! queue ─► 1. decide ─► 2. scan the threads' pcs, if need be, and redirect the warp
//! ```
//!
//! Each thread has its own pc, and a warp runs its runnable threads of lowest pc together. That
//! choice is a [`Path`]. Take a branch at pc 10 that sends threads 16 to 31 to pc 20:
//!
//! | After | Threads 0 to 15 | Threads 16 to 31 | The path |
//! | --- | --- | --- | --- |
//! | the branch | pc 11 | pc 20 | threads 0 to 15 from pc 11, with `rejoin_pc` 20 |
//! | fetch reaches pc 20 | pc 20 | pc 20 | all 32 threads from pc 20 |
//!
//! The unit takes an instruction a cycle while each keeps its threads together, since then only the
//! path's pc changes. In both rows above it must [`scan`] every thread's pc for the next path, and
//! other warps' control instructions stall in the queue meanwhile.
//!
//! The widths of a pc and of a thread mask are taken from the inputs, so a proof can make them small.

mod operand;
mod scan;

use heddle_isa::control::FaultKind;

use self::operand::with_operands;
use self::scan::{Moves, scan};
use crate::common::*;
use crate::pipeline::*;

/// What the unit remembers about a warp's threads, apart from their pcs.
#[derive(Clone, Copy, Bundle)]
struct ThreadStates {
    /// The threads that have not exited.
    live: ThreadMask,
    /// The threads that wait at `barrier` for the rest of their warp.
    parked: ThreadMask,
    /// The threads that have executed `yield`, and let the warp's others run first.
    yielded: ThreadMask,
    barrier: BarrierRequest,
}

/// What stage 1 has decided about a warp.
#[derive(Clone, Bundle)]
struct Decision {
    warp: WarpId,
    moves: Moves,
    /// The next path must be found by a scan.
    needs_scan: Bit,
    /// The next path, if no scan is needed.
    path: Path,
    /// The warp stops, because all its live threads are at a barrier, or none is left.
    stops: Bit,
    /// No thread is left.
    exited: Bit,
    live: ThreadMask,
    block_slot: Bits,
    barrier: BarrierRequest,
}

#[derive(Clone, Bundle)]
pub struct DivergenceOutcome {
    /// A warp's next path. A warp that has arrived at a barrier takes it once it is released.
    pub redirect: Valid<Redirect>,
    /// A branch has sent some of a warp's active threads one way, and the rest the other.
    pub split: Bit,
    /// Threads of one warp wait at different barriers. The warp is numbered within the partition.
    pub fault: Valid<Fault>,
}

/// The states of a warp's threads after an operation, and whether the warp stops.
#[hardware]
fn next_states(operation: &ControlOperation, before: ThreadStates) -> (ThreadStates, Bit) {
    let doing = |what| operation.executed.gate(operation.action.is(what));
    let live = before.live & !doing(Action::Exit);
    let at_barrier = before.parked | doing(Action::Barrier);
    let stops = (live & !at_barrier).none();
    let parked = at_barrier.gate(!stops);

    // Threads that have yielded stay aside only while some other thread can run.
    let set_aside = before.yielded | doing(Action::Yield);
    let not_set_aside = live & !set_aside;
    let others_can_run = stops.select(not_set_aside.any(), (not_set_aside & !at_barrier).any());
    let yielded = set_aside.gate(others_can_run);

    let votes = operation.barrier.votes + before.barrier.votes.gate(before.parked.any());
    let request = BarrierRequest { votes, ..operation.barrier };
    let barrier = doing(Action::Barrier).any().select(request, before.barrier);
    (ThreadStates { live, parked, yielded, barrier }, stops)
}

/// What an operation does to its warp, whose current path has this `rejoin_pc`.
#[hardware]
fn execute(
    operation: &ControlOperation,
    stored: ThreadStates,
    rejoin_pc: Bits,
) -> (ThreadStates, Decision) {
    let &ControlOperation { action, warp, block_slot, pc, target, active, executed, .. } =
        operation;
    let starting = action.is(Action::Start);
    let before = starting.select(ThreadStates { live: active, ..stored.zeroed() }, stored);
    let (after, stops) = next_states(operation, before);
    let ThreadStates { live, parked, yielded, barrier } = after;

    let jumps = action.is_any(&[Action::Branch, Action::Rejoin, Action::Start]);
    let moves = Moves {
        active,
        jumping: executed.gate(jumps),
        target,
        next: pc + 1,
        candidates: live & !parked & !yielded,
    };
    // A path that jumps past waiting threads is kept all the same, because the next fetch notices that.
    let all_execute = executed.eq(active);
    let keeps_path = executed.none()
        | all_execute & (action.is(Action::Branch) | active.eq(before.live))
        | !all_execute & action.is(Action::Exit);
    let path = Path {
        pc: moves.jumping.any().select(target, moves.next),
        active: active & live,
        rejoin_pc: starting.select(beyond_every_pc(pc), rejoin_pc),
    };
    let (needs_scan, exited) = (!keeps_path & live.any(), live.none());
    (after, Decision { warp, moves, needs_scan, path, stops, exited, live, block_slot, barrier })
}

/// Stage 1: update the states of the warp's threads, and decide whether its path survives. Gives
/// also whether a branch splits the warp, and the fault of threads that wait at two barriers.
#[hardware]
fn decide(
    m: &Module,
    config: &Config,
    operation: Stream<ControlOperation>,
    rejoin_pcs: &Table<Bits>,
) -> (Stream<Decision>, Bit, Valid<Fault>) {
    let (current, deciding) = (operation.payload.clone(), operation.fires());
    let ControlOperation { action, warp, pc, barrier, active, executed, .. } = current;
    let shape = ThreadStates { live: active, parked: active, yielded: active, barrier };
    let states = m.table("threads", config.warps_per_partition(), shape);
    let before = states.read(warp.bits);
    let rejoin_pc = rejoin_pcs.read(warp.bits);
    let (after, decision) = execute(&current, before, rejoin_pc);
    states.write(deciding, warp.bits, after);

    let only_some_execute = executed.any() & !executed.eq(active);
    let split = deciding & action.is(Action::Branch) & only_some_execute;
    m.wire("trace_split_valid", split);
    m.wire("trace_split_pc", pc);
    let parking = deciding & action.is(Action::Barrier) & executed.any();
    let deadlock = parking & before.parked.any() & before.barrier.number.ne(barrier.number);
    let fault = Fault::of_threads(fault_kind(FaultKind::BarrierDeadlock), warp, executed, pc);

    m.cover("parked_part_of_a_warp", parking & after.parked.any());
    m.cover("arrived_by_exiting", deciding & action.is(Action::Exit) & before.parked.any());
    m.cover("yielded_to_other_threads", deciding & after.yielded.any());
    let resumed = before.yielded.any() & after.yielded.none() & !action.is(Action::Start);
    m.cover("yielded_threads_resumed", deciding & resumed);
    m.cover("split_while_diverged", split & !rejoin_pc.all());
    let all_exit = action.is(Action::Exit) & executed.eq(active);
    m.cover("whole_path_exited_before_its_warp", deciding & all_exit & after.live.any());
    let decided = operation.map(|_| decision).stage(m, "decision");
    (decided, split, Valid { valid: deadlock, value: fault })
}

/// Stage 2: wait for the scan, if there is one, and send the warp on its next path. A warp that
/// stops is reported to the barrier unit, and stalls this stage until the report is taken.
#[hardware]
fn redirect(
    m: &Module,
    config: &Config,
    decided: Stream<Decision>,
    rejoin_pcs: &Table<Bits>,
) -> (Valid<Redirect>, Stream<WarpEvent>) {
    let Decision { warp, moves, needs_scan, path, stops, exited, live, block_slot, barrier } =
        decided.payload.clone();
    let scanning = Valid { valid: decided.valid & needs_scan, value: moves };
    let scanned = scan(m, config, warp, scanning, decided.fires());
    let next_path = needs_scan.select(scanned.value, path);
    let path_is_known = decided.valid & needs_scan.implies(scanned.valid);

    // A warp's arrival may be completed by threads that exit. So the event names a thread of the
    // next path, which certainly waits, and the instruction before that path's pc.
    let (pc, lane) = (next_path.pc - 1, next_path.active.first());
    let event = WarpEvent { warp: warp.widened(), block_slot, exited, barrier, pc, lane };
    let (events, event_has_room) = m.stream("event", path_is_known & stops, event);
    let done = decided.accept(path_is_known & stops.implies(event_has_room));
    rejoin_pcs.write(done, warp.bits, next_path.rejoin_pc);

    let redirecting = done & !exited;
    m.assert("path_has_a_thread", redirecting.implies(next_path.active.any()));
    (Valid { valid: redirecting, value: Redirect { warp, path: next_path, live } }, events)
}

/// Executes control instructions, and starts warps. For each it tells fetch where the warp goes on, and
/// with which threads: those that can run and have the lowest pc. It reports warps that arrive at a
/// barrier or exit, numbered within the partition.
#[hardware]
pub fn divergence_unit(
    parent: &Module,
    config: &Config,
    issued: Valid<ControlOperation>,
    operand: Valid<ControlOperand>,
    starts: Stream<ControlOperation>,
) -> (DivergenceOutcome, Stream<WarpEvent>) {
    let m = &parent.child("divergence_unit", "divergence");
    let issued = m.input("issued", issued);
    let starts = m.input_stream("start", starts);
    let warps = config.warps_per_partition();

    // A warp fetches nothing after a control instruction, so each queue needs one slot for each warp.
    let operands = m.input("operand", operand).queue(m, "operands", warps);
    let queued = with_operands(m, issued.queue(m, "queue", warps), operands);
    let operation = arbitrate(m, "next", vec![queued, starts]).stage(m, "operation");

    let rejoin_pcs = m.table("rejoin_pcs", warps, beyond_every_pc(operation.payload.pc));
    let (decided, split, fault) = decide(m, config, operation, &rejoin_pcs);
    let (redirect, events) = redirect(m, config, decided, &rejoin_pcs);
    (m.output("", DivergenceOutcome { redirect, split, fault }), m.output_stream("event", events))
}
