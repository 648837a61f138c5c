//! The instruction buffers: a short queue of decoded instructions for each warp.
//!
//! Say warp 3's buffer holds `iadd r5, r4, r1`, which has a hazard on scoreboard entry 0. Then bit 3
//! of its slot's `awaiting` register for entry 0 is set. When the load in that entry writes back,
//! the bit clears, and in the next cycle warp 3 appears in [`Heads::arithmetic`], ready to issue.
//!
//! The instructions themselves lie in one RAM. Only what the scheduler must see of all warps at once
//! is in registers, as a set of warps for each slot of the queue. An instruction comes out a cycle
//! after it issues. Nothing stalls here, because a warp with a full buffer does not fetch.

use super::scoreboard::Dependencies;
use crate::common::*;
use crate::pipeline::{Decoded, Fetched, Pipe};

/// An instruction that has issued.
#[derive(Clone, Bundle)]
pub struct Buffered {
    /// The warp that it belongs to.
    pub warp: WarpId,
    /// The scoreboard entry that it holds.
    pub entry: Bits,
    pub decoded: Decoded,
}

/// The state of every warp's buffer. An instruction is *ready* when it has no hazard left.
#[derive(Clone, Bundle)]
pub struct Heads {
    /// The warps whose oldest instruction is ready, and needs the arithmetic pipe.
    pub arithmetic: WarpSet,
    /// Those of them whose instruction needs the narrow lanes.
    pub narrow: WarpSet,
    /// The warps whose oldest instruction is ready, and needs the memory pipe.
    pub memory: WarpSet,
    /// The warps whose oldest instruction is ready, and needs the tensor unit.
    pub tensor: Option<WarpSet>,
    /// The warps whose oldest instruction is ready, and needs the control pipe.
    pub control: WarpSet,
    /// The warps whose oldest instruction is ready, and is a `bra`.
    pub branch: WarpSet,
    /// The warps that have room for another instruction.
    pub has_room: WarpSet,
}

impl Heads {
    /// The warps whose oldest instruction is ready, whatever it needs.
    pub fn ready(&self) -> WarpSet {
        union(
            [self.arithmetic, self.memory, self.control, self.branch]
                .into_iter()
                .chain(self.tensor),
        )
    }
}

/// One slot of the queue, for all warps at once.
struct Slot {
    /// Its contribution to the state of the buffers.
    heads: Heads,
    /// The warps that have an instruction in it.
    full: WarpSet,
    /// For each scoreboard entry, the warps whose oldest instruction is here and waits for it.
    blocked_by: Vec<WarpSet>,
}

/// The instruction that enters a buffer in this cycle.
struct Arrival<'a> {
    fetched: &'a Valid<Fetched>,
    /// Its warp, one-hot, or the empty set if there is no instruction.
    warp: WarpSet,
    dependencies: &'a Dependencies,
}

/// Why warps cannot issue. Only the profiler reads it.
#[derive(Clone, Bundle)]
struct AwaitingTrace {
    /// The warps that wait for any result.
    result: WarpSet,
    /// The warps that wait for the result of a load.
    load: WarpSet,
}

/// What the RAM holds of an instruction.
#[derive(Clone, Bundle)]
struct StoredInstruction {
    entry: Bits,
    decoded: Decoded,
}

/// A one-hot ring pointer for each warp. Element n is the set of the warps that point at slot n.
#[hardware]
fn pointers(m: &Module, name: &str, depth: usize, advancing: WarpSet) -> Vec<WarpSet> {
    let mut start = vec![advancing.zeroed(); depth];
    start[0] = !start[0];
    let pointers = m.register_of(name, start);
    let at = pointers.value();
    let moved = (0..depth).map(|n| at[n] & !advancing | at[(n + depth - 1) % depth] & advancing);
    pointers.load(moved.collect());
    at
}

/// One slot: which warps have an instruction in it, and whether that instruction can issue. `tail`
/// and `head` are the warps that write this slot next, and that read it next.
#[hardware]
fn slot(
    m: &Module,
    config: &Config,
    arrival: &Arrival,
    tail: WarpSet,
    head: WarpSet,
    taken: WarpSet,
) -> Slot {
    let Valid { valid, value: Fetched { decoded, .. } } = arrival.fetched;
    let Dependencies { hazards, freed, .. } = arrival.dependencies;
    let entering = arrival.warp & tail;
    let full = set_register(m, "full", entering, taken & head);

    let new_hazards = valid.select(*hazards, hazards.zeroed());
    let awaiting = freed.iter().zip(new_hazards.bits()).map(|(&freed, has_hazard)| {
        /// The warps whose instruction in this slot waits for one scoreboard entry.
        let awaiting = m.register_of("awaiting", entering.zeroed());
        awaiting.load((awaiting.value() | entering.gate(has_hazard)) & !freed);
        awaiting.value()
    });
    let awaiting: Vec<_> = awaiting.collect();
    let ready = head & full & !union(awaiting.iter().copied());

    let ready_for = |name, pipe| {
        /// The warps whose instruction in this slot needs one pipe.
        let needing = m.register_of(name, entering.zeroed());
        needing
            .load_when(*valid, needing.value() & !entering | entering.gate(decoded.pipe.is(pipe)));
        ready & needing.value()
    };
    let ready_for_memory = ready_for("memory", Pipe::Memory);
    let ready_for_control = ready_for("control", Pipe::Control);
    let ready_to_branch = ready_for("branch", Pipe::Branch);
    let tensor = config.has_tensor_unit().then(|| ready_for("tensor", Pipe::Tensor));
    let elsewhere =
        union([ready_for_memory, ready_for_control, ready_to_branch].into_iter().chain(tensor));

    m.assert("enters_an_empty_slot", (entering & full).none());
    let heads = Heads {
        arithmetic: ready & !elsewhere,
        tensor,
        narrow: ready_for("narrow", Pipe::Narrow),
        memory: ready_for_memory,
        control: ready_for_control,
        branch: ready_to_branch,
        has_room: tail & !full,
    };
    Slot { heads, full, blocked_by: awaiting.into_iter().map(|warps| warps & head).collect() }
}

/// The RAM of instructions: writes the one that arrives, and reads the one that issued a cycle ago.
#[hardware]
fn store(
    m: &Module,
    arrival: &Arrival,
    tails: &[WarpSet],
    heads: &[WarpSet],
    taken: WarpSet,
) -> Valid<Buffered> {
    let Valid { valid, value: Fetched { warp, decoded } } = arrival.fetched.clone();
    let (warps, stride) = (taken.size(), tails.len().next_power_of_two());
    let address = |pointers: &[WarpSet], one_hot: WarpSet, warp: WarpId| {
        join(warp.bits, first_member(those(pointers, |&at| (at & one_hot).any())), stride)
    };
    let stored = StoredInstruction { entry: arrival.dependencies.entry, decoded };
    let table = DeepTable::new(m, "instructions", warps * stride, stored.clone());
    let write_address = address(tails, WarpSet::of(one_hot(warp.bits, warps)), warp);
    table.write(valid, write_address, stored);

    let leaving_valid = m.delay("leaving_valid", taken.any());
    let leaving_warp = m.delay("leaving_warp", taken.first());
    let read_address = m.delay("read_address", address(heads, taken, taken.first()));
    let StoredInstruction { entry, decoded } = table.read(read_address);
    Valid { valid: leaving_valid, value: Buffered { warp: leaving_warp, entry, decoded } }
}

/// Tells the profiler which warps wait for a result, and whether it is a load's.
#[hardware]
fn trace_awaiting(m: &Module, arrival: &Arrival, slots: &[Slot]) {
    let Valid { valid, value: Fetched { decoded, .. } } = arrival.fetched;
    let Dependencies { entry: new_entry, freed, has_room, .. } = arrival.dependencies;
    // A warp with an empty buffer and no free entry waits for any one of its entries.
    let starved = !union(slots.iter().map(|slot| slot.full)) & !*has_room;
    let by_entry = (0..freed.len()).map(|entry| {
        let loading = m.register_of("trace_loading", starved.zeroed());
        let claiming = arrival.warp.gate(new_entry.eq(entry as u64));
        let is_load = decoded.pipe.is(Pipe::Memory);
        loading.load_when(*valid, loading.value() & !claiming | claiming.gate(is_load));
        let blocked = union(slots.iter().map(|slot| slot.blocked_by[entry])) | starved;
        AwaitingTrace { load: blocked & loading.value(), result: blocked }
    });
    let by_entry: Vec<_> = by_entry.collect();
    let load = union(by_entry.iter().map(|it| it.load));
    let result = union(by_entry.iter().map(|it| it.result));
    m.wire("trace_awaiting", AwaitingTrace { result, load });
}

/// Queues each warp's decoded instructions, and shows which warps' oldest instruction has no hazard
/// left. The oldest instruction of the warp that is `taken` comes out in the next cycle.
#[hardware]
pub fn buffers(
    parent: &Module,
    config: &Config,
    fetched: Valid<Fetched>,
    dependencies: Dependencies,
    taken: WarpSet,
) -> (Heads, Valid<Buffered>) {
    let m = &parent.child("instruction_buffers", "buffers");
    let fetched = m.input("fetched", fetched);
    let dependencies = m.input("scoreboard", dependencies);
    /// The warp that issues in this cycle, one-hot, or no warp.
    let taken = m.input("taken", taken);
    let depth = config.instruction_buffer;

    let arriving = WarpSet::only(fetched.valid, fetched.value.warp, taken.size());
    let arrival = Arrival { fetched: &fetched, warp: arriving, dependencies: &dependencies };
    let tails = pointers(m, "tail", depth, arriving);
    let heads = pointers(m, "head", depth, taken);
    let slots: Vec<_> = (0..depth)
        .map(|n| slot(&m.group(&format!("slot{n}")), config, &arrival, tails[n], heads[n], taken))
        .collect();
    let in_any_slot = |set: fn(&Heads) -> WarpSet| union(slots.iter().map(|slot| set(&slot.heads)));
    let state = Heads {
        arithmetic: in_any_slot(|heads| heads.arithmetic),
        narrow: in_any_slot(|heads| heads.narrow),
        memory: in_any_slot(|heads| heads.memory),
        tensor: slots.iter().filter_map(|slot| slot.heads.tensor).reduce(|all, set| all | set),
        control: in_any_slot(|heads| heads.control),
        branch: in_any_slot(|heads| heads.branch),
        has_room: in_any_slot(|heads| heads.has_room),
    };

    trace_awaiting(m, &arrival, &slots);
    let issued = store(m, &arrival, &tails, &heads, taken);
    (m.output("heads", state), m.output("instruction", issued))
}
