//! A slice: the one point through which every SM reaches a share of device memory's lines.
//!
//! ```text
//! request ─► input buffer ─┬─► L2, with an atomic unit at its data ─┬─► memory
//!                          └─► or else an atomic unit alone ────────┘
//! ```
//!
//! If SM 0's store and SM 1's load of one word arrive in that order, the load gets the stored value, and so
//! does every later load from any SM that gets this far. The slice's order is the one that all SMs see.
//!
//! It takes a request a cycle, and adds one cycle to the L2's latency. Requests stall while the L2 or
//! memory refuses them. Lines are numbered within the slice.

use heddle_isa::control::FaultKind;

use super::l2::l2_cache;
use super::{Command, Fill, MemoryRequest, StoreData, bytes_of};
use crate::atomic::{Atomic, HeldRequest, StepReply, atomic_unit};
use crate::common::*;

/// Who has asked for a read.
#[derive(Clone, Copy, Bundle)]
pub struct Requester {
    /// The SM that has asked.
    pub sm: Bits,
    /// The id by which that SM knows the read.
    pub id: Bits,
}

/// A read of a line, or a write of some bytes of a sector, or an atomic operation on some of its words.
#[derive(Clone, Bundle)]
pub struct SliceRequest {
    /// It is a store or an atomic operation.
    pub write: Bit,
    /// The sector's number within its slice.
    pub sector: Bits,
    /// What it stores, or its operands.
    pub data: Bits,
    /// A bit for each byte that it changes.
    pub strobe: Bits,
    pub atomic: Option<Valid<Atomic>>,
    /// In place of all that, the L2 forgets the line. Of its dirty words, it first writes back the bytes in `strobe`.
    pub purge: Bit,
    pub requester: Requester,
}

/// A request on its way across the chip.
#[derive(Clone, Bundle)]
pub struct ChipRequest {
    /// The SM that it comes from.
    pub sm: Bits,
    pub request: MemoryRequest,
    /// It must reach memory, and not only the L2.
    pub through: Bit,
    /// It comes from the host, and only makes the L2 forget its line.
    pub purge: Bit,
}

/// What the L2 is to do at the ends of a launch.
#[derive(Clone, Copy, Bundle)]
pub struct Upkeep {
    /// A pulse that makes it forget every line. None may be dirty.
    pub invalidate: Bit,
    /// Write every dirty word back. No request may come meanwhile.
    pub flush: Bit,
}

/// One sector of the answer to a read, and where it goes.
#[derive(Clone, Bundle)]
pub struct Answer<To: Bundle> {
    /// Who has asked for it.
    pub to: To,
    pub fill: Fill,
}

/// The outputs of a slice, or of its L2.
pub struct Slice<To: Bundle> {
    pub response: Stream<Answer<To>>,
    /// Reads must be answered in order.
    pub memory: Stream<MemoryRequest>,
    pub events: Events,
    pub idle: Bit,
    /// The flush that was asked for has found every dirty line.
    pub flushed: Bit,
}

/// A read that memory has yet to answer.
#[derive(Clone, Copy, Bundle)]
struct PendingRead {
    requester: Requester,
    /// It is the first step of an atomic operation, so the atomic unit needs its answer too.
    atomic: Bit,
}

/// What a slice without an L2 has: it passes each request on to memory, and queues who asked for each read.
/// An atomic operation holds up all later requests, until memory has answered its read.
#[hardware]
fn uncached(
    m: &Module,
    config: &Config,
    request: Stream<SliceRequest>,
    fill: Valid<Fill>,
) -> Slice<Requester> {
    let SliceRequest { write, sector, data, strobe, atomic, requester, .. } =
        request.payload.clone();
    let reply = m.forward("reply", StepReply::shape(data));
    let held = HeldRequest { valid: request.valid, write, data, strobe, atomic };
    let step = atomic_unit(m, config, held, reply.value(), true);

    let has_room = m.forward("has_room", low());
    let command = Command { write: step.write, id: low(), sector };
    let transfer =
        MemoryRequest::plain(command, StoreData { data: step.data, strobe: step.strobe });
    let (memory, _) = m.stream("step", step.valid & (step.write | has_room.value()), transfer);
    request.accept(memory.fires() & step.last);
    let read = PendingRead { requester, atomic: !step.last };
    let (reads, room) = m.stream("reading", memory.fires() & !step.write, read);
    has_room.drive(room);
    let pending = reads.queue(m, "pending", config.l2_misses);
    let beats = fill.queue(m, "beats", config.l2_misses * config.line_sectors());
    pending.accept(beats.fires() & beats.payload.last);

    let (PendingRead { requester, atomic }, beat) = (pending.payload, &beats.payload);
    let answering = beats.fires().select(atomic, low());
    let wanted = answering & beat.sector.eq(remainder(sector, config.line_sectors()));
    let old = Valid { valid: wanted, value: beat.data };
    reply.drive(StepReply { taken: memory.fires(), old, answered: answering & beat.last });
    Slice {
        response: beats
            .map(|fill| Answer { to: requester, fill: Fill { id: requester.id, ..fill } }),
        memory,
        events: Events::default(),
        idle: !pending.valid,
        flushed: high(),
    }
}

/// Takes a request `through` the L2 to memory, with a purge of its line before it. A write has a second purge
/// after it, which sends on exactly its bytes. In between it can write whole words, and so needs no fetch.
#[hardware]
fn with_purges(m: &Module, requests: Stream<SliceRequest>, through: Bit) -> Stream<SliceRequest> {
    let request = requests.payload.clone();
    /// One-hot: the first purge, the request itself, or the second purge.
    let step = m.register("through_step", 3, 1);
    let [before, itself, after] = [0, 1, 2].map(|n| step.value().bit(n));
    let whole_words = bytes_of(those(request.strobe.chunks(WORD_BYTES), Bits::any));
    let next = SliceRequest {
        purge: request.purge | through & !itself,
        strobe: first_of(
            [(through & before, !request.strobe.zeroed()), (itself, whole_words)],
            request.strobe,
        ),
        ..request
    };
    let (steps, _) = m.stream("step", requests.valid, next);
    let last = through.implies(after | itself & !request.write);
    step.load_when(steps.fires(), last.select(number(3, 1), rotate(step.value())));
    requests.accept(steps.fires().select(last, low()));
    steps
}

/// Serves every SM's requests for its share of the lines, in order.
#[hardware]
pub fn slice(
    parent: &Module,
    name: &str,
    (config, damaged): (&Config, FaultKind),
    request: Stream<ChipRequest>,
    (fill, upkeep): (Valid<Fill>, Upkeep),
) -> Slice<Bits> {
    let m = &parent.child("slice", name);
    let request = m.input_stream("request", request);
    // The L2's `ready` comes from registers, but memory's can come late in the cycle.
    let request =
        if config.l2_bytes == 0 { request.skid(m, "input") } else { request.stage(m, "input") };
    let (fill, upkeep) = (m.input("fill", fill), m.input("", upkeep));
    let (waiting, through) = (request.valid, request.payload.through);
    let requests = request.map(|ChipRequest { sm, request, purge, .. }| {
        let MemoryRequest { command: Command { write, id, sector }, data, strobe, atomic, .. } =
            request;
        SliceRequest { write, sector, data, strobe, atomic, purge, requester: Requester { sm, id } }
    });
    let inner = match config.l2_bytes {
        0 => {
            let purge = requests.payload.purge;
            let mut branches = fork(m, "branch", requests, &[!purge, purge]);
            branches[1].accept(high());
            uncached(m, config, branches.remove(0), fill)
        }
        _ => l2_cache(m, (config, damaged), with_purges(m, requests, through), fill, upkeep),
    };

    let response = inner.response.map(|Answer { to, fill }| Answer { to: to.sm, fill });
    Slice {
        response: m.output_stream("response", response),
        memory: m.output_stream("memory", inner.memory),
        events: m.output("event", inner.events),
        idle: m.output("idle", inner.idle & !waiting),
        flushed: m.output("flushed", inner.flushed),
    }
}
