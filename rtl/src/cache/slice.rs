//! A slice: the one place through which every SM reaches a share of device memory's lines.
//!
//! It takes requests in order, and that order is the one in which all SMs see them. Its atomic unit
//! comes first, and then its part of the L2, if there is one. Lines are numbered within the slice.

use heddle_isa::control::FaultKind;

use super::l2::l2_cache;
use super::{Command, Fill, MemoryRequest};
use crate::atomic::{Door, Reply, atomic_unit};
use crate::common::*;

/// Whose read it is.
#[derive(Clone, Copy, Bundle)]
pub struct Source {
    pub sm: Bits,
    pub id: Bits,
    /// The atomic unit waits for it too.
    pub atomic: Bit,
}

/// A read of a line, or a write of some bytes of a sector.
#[derive(Clone, Bundle)]
pub struct Request {
    pub write: Bit,
    pub sector: Bits,
    pub data: Bits,
    pub strobe: Bits,
    pub source: Source,
}

/// `To` says where a response goes.
pub struct Slice<To> {
    pub response: Stream<(To, Fill)>,
    /// Reads must be answered in order.
    pub memory: Stream<MemoryRequest>,
    pub events: Events,
    pub idle: Bit,
    /// While it flushes: it has no dirty line left to find.
    pub flushed: Bit,
}

/// In the place of the L2: passes each request on, and remembers whose the reads are.
fn uncached(
    m: &Module,
    config: &Config,
    request: Stream<Request>,
    fill: Valid<Fill>,
) -> Slice<Source> {
    let Request { write, source, .. } = request.payload;
    let has_room = m.forward("has_room", low());
    let passing = fork(m, "passing", request, &[write | has_room.value()]).remove(0);
    let (reads, room) = m.stream("reading", passing.fires() & !write, source);
    has_room.drive(room);
    let sources = reads.queue(m, "sources", config.l2_misses);
    let beats = fill.queue(m, "beats", config.l2_misses * config.line_sectors());
    sources.accept(beats.fires() & beats.payload.last);

    let source = sources.payload;
    let memory = passing.map(|Request { write, sector, data, strobe, .. }| MemoryRequest {
        command: Command { write, id: low(), sector },
        data,
        strobe,
        atomic: None,
    });
    Slice {
        response: beats.map(|fill| (source, Fill { id: source.id, ..fill })),
        memory,
        events: Events::default(),
        idle: !sources.valid,
        flushed: high(),
    }
}

/// A request comes with the number of its SM. `damaged` and `flush` are as for [`l2_cache`].
pub fn slice(
    parent: &Module,
    name: &str,
    (config, damaged): (&Config, FaultKind),
    request: Stream<(Bits, MemoryRequest)>,
    (fill, flush): (Valid<Fill>, Bit),
) -> Slice<Bits> {
    let m = &parent.child("slice", name);
    let request = m.input_stream("request", request).skid(m, "door");
    let (fill, flush) = (m.input("fill", fill), m.input("flush", flush));
    let (sm, MemoryRequest { command, data, strobe, atomic }) = request.payload.clone();
    let Command { write, id, sector } = command;

    let reply = m.forward("reply", Reply::shape(data));
    let door = Door { valid: request.valid, write, data, strobe, atomic };
    let step = atomic_unit(m, config, door, reply.value(), true);
    let source = Source { sm, id, atomic: !step.last };
    let (write, data, strobe) = (step.write, step.data, step.strobe);
    let (steps, _) = m.stream("step", step.valid, Request { write, sector, data, strobe, source });
    let taken = steps.fires();
    request.accept(taken & step.last);

    let inner = match config.l2_bytes {
        0 => uncached(m, config, steps, fill),
        _ => l2_cache(m, (config, damaged), steps, fill, flush),
    };
    let (source, beat) = inner.response.payload.clone();
    let answering = inner.response.fires().select(source.atomic, low());
    let wanted = answering & beat.sector.eq(remainder(sector, config.line_sectors()));
    let old = Valid { valid: wanted, value: beat.data };
    reply.drive(Reply { taken, old, answered: answering & beat.last });

    let response = inner.response.map(|(source, fill)| (source.sm, fill));
    Slice {
        response: m.output_stream("response", response),
        memory: m.output_stream("memory", inner.memory),
        events: m.output("event", inner.events),
        idle: m.output("idle", inner.idle & !request.valid),
        flushed: m.output("flushed", inner.flushed),
    }
}
