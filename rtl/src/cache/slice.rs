//! A slice: the one point through which every SM reaches a share of device memory's lines.
//!
//! ```text
//! request ─► input buffer ─► atomic unit ─► L2, if there is one ─► memory
//! ```
//!
//! If SM 0's store and SM 1's load of one word arrive in that order, the load gets the stored value, and so
//! does every later load from any SM that gets this far. The slice's order is the one that all SMs see.
//!
//! It takes a request a cycle, and adds one cycle to the L2's latency. Requests stall behind an atomic
//! operation, and while the L2 or memory refuses them. Lines are numbered within the slice.

use heddle_isa::control::FaultKind;

use super::l2::l2_cache;
use super::{Command, Fill, MemoryRequest};
use crate::atomic::{HeldRequest, StepReply, atomic_unit};
use crate::common::*;

/// Who has asked for a read.
#[derive(Clone, Copy, Bundle)]
pub struct Requester {
    pub sm: Bits,
    /// The id by which that SM knows the read.
    pub id: Bits,
    /// The read is the first step of an atomic operation, so the atomic unit needs its answer too.
    pub atomic: Bit,
}

/// A read of a line, or a write of some bytes of a sector.
#[derive(Clone, Bundle)]
pub struct SliceRequest {
    pub write: Bit,
    pub sector: Bits,
    pub data: Bits,
    pub strobe: Bits,
    pub requester: Requester,
}

/// A request, with the number of the SM that it comes from.
#[derive(Clone, Bundle)]
pub struct SmRequest {
    pub sm: Bits,
    pub request: MemoryRequest,
}

/// One sector of the answer to a read, and where it goes.
#[derive(Clone, Bundle)]
pub struct Answer<To: Bundle> {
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

/// What a slice without an L2 has: it passes each request on to memory, and queues who asked for each read.
#[hardware]
fn uncached(
    m: &Module,
    config: &Config,
    request: Stream<SliceRequest>,
    fill: Valid<Fill>,
) -> Slice<Requester> {
    let SliceRequest { write, requester, .. } = request.payload;
    let has_room = m.forward("has_room", low());
    let passing = fork(m, "passing", request, &[write | has_room.value()]).remove(0);
    let (reads, room) = m.stream("reading", passing.fires() & !write, requester);
    has_room.drive(room);
    let requesters = reads.queue(m, "requesters", config.l2_misses);
    let beats = fill.queue(m, "beats", config.l2_misses * config.line_sectors());
    requesters.accept(beats.fires() & beats.payload.last);

    let requester = requesters.payload;
    let memory = passing.map(|SliceRequest { write, sector, data, strobe, .. }| MemoryRequest {
        command: Command { write, id: low(), sector },
        data,
        strobe,
        atomic: None,
    });
    Slice {
        response: beats
            .map(|fill| Answer { to: requester, fill: Fill { id: requester.id, ..fill } }),
        memory,
        events: Events::default(),
        idle: !requesters.valid,
        flushed: high(),
    }
}

/// Serves every SM's requests for its share of the lines, in order: first its atomic unit, and then its L2.
#[hardware]
pub fn slice(
    parent: &Module,
    name: &str,
    (config, damaged): (&Config, FaultKind),
    request: Stream<SmRequest>,
    (fill, flush): (Valid<Fill>, Bit),
) -> Slice<Bits> {
    let m = &parent.child("slice", name);
    let request = m.input_stream("request", request).skid(m, "input");
    let (fill, flush) = (m.input("fill", fill), m.input("flush", flush));
    let SmRequest { sm, request: MemoryRequest { command, data, strobe, atomic } } =
        request.payload.clone();
    let Command { write, id, sector } = command;

    let reply = m.forward("reply", StepReply::shape(data));
    let held = HeldRequest { valid: request.valid, write, data, strobe, atomic };
    let step = atomic_unit(m, config, held, reply.value(), true);
    let requester = Requester { sm, id, atomic: !step.last };
    let (write, data, strobe) = (step.write, step.data, step.strobe);
    let (steps, _) =
        m.stream("step", step.valid, SliceRequest { write, sector, data, strobe, requester });
    let taken = steps.fires();
    request.accept(taken & step.last);

    let inner = match config.l2_bytes {
        0 => uncached(m, config, steps, fill),
        _ => l2_cache(m, (config, damaged), steps, fill, flush),
    };
    let Answer { to: requester, fill: beat } = inner.response.payload.clone();
    let answering = inner.response.fires().select(requester.atomic, low());
    let wanted = answering & beat.sector.eq(remainder(sector, config.line_sectors()));
    let old = Valid { valid: wanted, value: beat.data };
    reply.drive(StepReply { taken, old, answered: answering & beat.last });

    let response = inner.response.map(|Answer { to, fill }| Answer { to: to.sm, fill });
    Slice {
        response: m.output_stream("response", response),
        memory: m.output_stream("memory", inner.memory),
        events: m.output("event", inner.events),
        idle: m.output("idle", inner.idle & !request.valid),
        flushed: m.output("flushed", inner.flushed),
    }
}
