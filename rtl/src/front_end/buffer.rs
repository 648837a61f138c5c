//! Each warp's queue of decoded instructions, and whether the oldest can issue.
//!
//! The instructions lie in one RAM. Only what the scheduler needs of all warps at once is in
//! registers: for each place in the queue, sets of warps. A taken instruction comes out a cycle
//! later.

use super::decode::{Decoded, Pipe};
use super::scoreboard::Verdict;
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct Buffered {
    pub warp: Bits,
    pub entry: Bits,
    pub decoded: Decoded,
}

/// Sets of warps.
#[derive(Clone, Bundle)]
pub struct Heads {
    /// Those whose oldest instruction has no hazard left, by the pipe that it needs.
    pub arithmetic: Bits,
    pub memory: Bits,
    pub control: Bits,
    /// Those with room for another instruction.
    pub has_room: Bits,
}

/// The warps that wait for any result, and for a load's. Only the profiler reads it.
#[derive(Clone, Bundle)]
struct Awaiting {
    result: Bits,
    load: Bits,
}

/// A place in the ring for each warp: element `n` is the set of those at place `n`.
fn pointers(m: &Module, name: &str, depth: usize, advancing: Bits) -> Vec<Bits> {
    let mut start = vec![advancing.zeroed(); depth];
    start[0] = !start[0];
    let pointers = m.register_of(name, start);
    let at = pointers.value();
    let moved = (0..depth).map(|n| at[n] & !advancing | at[(n + depth - 1) % depth] & advancing);
    pointers.load(moved.collect());
    at
}

/// `taken` is a set of at most one warp.
pub fn buffers(
    parent: &Module,
    config: &Config,
    fetched: Valid<(Bits, Decoded)>,
    verdict: Verdict,
    taken: Bits,
) -> (Heads, Valid<Buffered>) {
    let m = &parent.child("instruction_buffers", "buffers");
    let Valid { valid, value: (warp, decoded) } = m.input("fetched", fetched);
    let verdict = m.input("verdict", verdict);
    let taken = m.input("taken", taken);
    let (warps, depth) = (config.warps_per_partition(), config.instruction_buffer);

    let arriving = only(valid, warp, warps);
    let hazards = valid.select(verdict.hazards, verdict.hazards.zeroed());
    let tails = pointers(m, "tail", depth, arriving);
    let heads = pointers(m, "head", depth, taken);

    let (mut occupied, mut awaited) = (Vec::new(), Vec::new());
    let places = (0..depth).map(|n| {
        let m = &m.group(&format!("place{n}"));
        let entering = arriving & tails[n];
        let full = set_register(m, "full", entering, taken & heads[n]);
        let blocked = verdict.freed.iter().zip(hazards.bits()).map(|(&freed, hazard)| {
            let awaiting = m.register("awaiting", warps, 0);
            awaiting.load((awaiting.value() | entering.gate(hazard)) & !freed);
            awaiting.value()
        });
        let blocked: Vec<_> = blocked.collect();
        let ready = heads[n] & full & !union(blocked.iter().copied());
        let [memory, control] =
            [("memory", Pipe::Memory), ("control", Pipe::Control)].map(|(name, pipe)| {
                let needing = m.register(name, warps, 0);
                needing.load_when(
                    valid,
                    needing.value() & !entering | entering.gate(decoded.pipe.is(pipe)),
                );
                ready & needing.value()
            });
        occupied.push(full);
        awaited.push(blocked.into_iter().map(|warps| warps & heads[n]).collect::<Vec<_>>());
        m.assert("enters_an_empty_place", (entering & full).none());
        Heads {
            arithmetic: ready & !memory & !control,
            memory,
            control,
            has_room: tails[n] & !full,
        }
    });
    let places: Vec<_> = places.collect();
    let anywhere = |set: fn(&Heads) -> Bits| union(places.iter().map(set));
    let state = Heads {
        arithmetic: anywhere(|place| place.arithmetic),
        memory: anywhere(|place| place.memory),
        control: anywhere(|place| place.control),
        has_room: anywhere(|place| place.has_room),
    };

    // An empty buffer with no free entry waits for any of them.
    let starved = !union(occupied) & !verdict.has_room;
    let awaited = (0..verdict.freed.len()).map(|entry| {
        let loading = m.register("trace_loading", warps, 0);
        let claiming = arriving.gate(verdict.entry.eq(entry as u64));
        let is_load = decoded.pipe.is(Pipe::Memory);
        loading.load_when(valid, loading.value() & !claiming | claiming.gate(is_load));
        let warps = union(awaited.iter().map(|place| place[entry])) | starved;
        Awaiting { load: warps & loading.value(), result: warps }
    });
    let awaited: Vec<_> = awaited.collect();
    let awaiting = Awaiting {
        load: union(awaited.iter().map(|it| it.load)),
        result: union(awaited.iter().map(|it| it.result)),
    };

    let address = |pointers: &[Bits], set: Bits, warp: Bits| {
        let place = first_member(those(pointers, |&at| (at & set).any()));
        join(warp, place, depth.next_power_of_two())
    };
    let stored = (verdict.entry, decoded);
    let table =
        DeepTable::new(m, "instructions", warps * depth.next_power_of_two(), stored.clone());
    table.write(valid, address(&tails, one_hot(warp, warps), warp), stored);

    let warp = first_member(taken);
    let (valid, warp, address) =
        m.delay("leaving", (taken.any(), warp, address(&heads, taken, warp)));
    let (entry, decoded) = table.read(address);
    let buffered = Valid { valid, value: Buffered { warp, entry, decoded } };
    m.wire("trace_awaiting", awaiting);
    (m.output("heads", state), m.output("instruction", buffered))
}
