//! The way to device memory: the L1, and what goes around it.
//!
//! An atomic operation passes through the L1 as a store that evicts its line, and so keeps its place
//! among the loads and stores. Its slice sends the old value back under an id from here. It stalls
//! while there is none free.
//!
//! A fence waits until every earlier request has reached its slice and every load is answered, and then
//! invalidates the L1.

use heddle_isa::control::Counter;

use crate::atomic::{Atomic, PAIR_BITS};
use crate::cache::l1::{L1, L1Request, Response, l1_cache};
use crate::cache::{Command, Fill, MemoryRequest, StoreData};
use crate::common::*;
use crate::ecc::ArrayAccess;

/// A pass for device memory, or a fence.
#[derive(Clone, Bundle)]
pub struct CachedPass {
    pub fence: Bit,
    pub write: Bit,
    pub uncached: Bit,
    pub address: Bits,
    /// Its operands are the store's data.
    pub atomic: Option<Valid<Atomic>>,
    pub store: StoreData,
    pub tag: Bits,
}

impl CachedPass {
    fn for_l1(self, config: &Config) -> L1Request {
        let Self { write, uncached, address, store: StoreData { data, strobe }, tag, .. } = self;
        L1Request {
            write,
            uncached,
            sector: quotient(address, config.sector_bytes()),
            data,
            strobe,
            tag,
        }
    }
}

#[derive(Clone, Bundle)]
pub struct CachedPortInputs {
    pub starting: Bit,
    /// Every request that has left the L1 has reached its slice.
    pub drained: Bit,
    pub data_fill: Valid<Fill>,
    pub atomic_fill: Option<Valid<Fill>>,
}

pub struct CachedPort {
    pub responses: Vec<Stream<Response>>,
    /// An atomic's id counts from 0, as the L1's do.
    pub memory: Stream<MemoryRequest>,
    pub borrowed: Option<ArrayAccess>,
    pub events: Events,
    pub idle: Bit,
}

/// The atomic operations that are under way.
struct Atomics {
    /// The id that the next one gets.
    next: Valid<Bits>,
    response: Stream<Response>,
    idle: Bit,
}

/// The store that the L1 took last, which may be an atomic operation.
#[derive(Clone, Bundle)]
struct LastStore {
    atomic: Valid<Atomic>,
    id: Bits,
}

/// `sent` has an operation, which sector of its line it is for, and its tag.
#[hardware]
fn atomics(
    m: &Module,
    config: &Config,
    sent: Valid<(Atomic, Bits, Bits)>,
    fill: Valid<Fill>,
) -> Atomics {
    let count = config.atomics_in_flight;
    let busy = m.register("busy", count, 0);
    let next = Valid { valid: !busy.value().all(), value: first_member(!busy.value()) };
    let (atomic, sector, tag) = sent.value;
    let places = m.table("places", count, (atomic, sector));
    places.write(sent.valid, next.value, (atomic, sector));
    let tags = m.table("tags", count, tag);
    tags.write(sent.valid, next.value, tag);

    let Fill { id, sector, last, data } = fill.value;
    let (atomic, wanted) = places.read(id);
    let values = m.table("values", count, Bits::zero(PAIR_BITS));
    values.write(fill.valid.select(sector.eq(wanted), low()), id, atomic.pair_of(data));
    let answered = Valid { valid: fill.valid & last, value: id }.queue(m, "answered", count);

    let freed = only(answered.fires(), answered.payload, count);
    busy.load(busy.value() & !freed | only(sent.valid, next.value, count));
    m.cover("out_of_ids", !next.valid);
    let answer =
        |id| Response { data: values.read(id).repeat(config.banks / 2), tag: tags.read(id) };
    Atomics { next, response: answered.map(answer), idle: busy.value().none() }
}

/// `loan` is as for [`l1_cache`].
#[hardware]
pub fn cached_port(
    m: &Module,
    config: &Config,
    passes: Stream<CachedPass>,
    inputs: CachedPortInputs,
    loan: Option<Valid<Bits>>,
) -> CachedPort {
    let CachedPortInputs { starting, drained, data_fill, atomic_fill } = inputs;
    let pass = passes.payload.clone();
    let is_atomic = pass.atomic.as_ref().map_or(low(), |atomic| atomic.valid);
    let fence = if config.sms > 1 { pass.fence } else { low() };
    let has_id = m.forward("has_atomic_id", low());
    let mut branches =
        fork(m, "cached", passes, &[!fence & is_atomic.implies(has_id.value()), fence]);
    let (requests, fences) = (branches.remove(0), branches.remove(0));
    let storing = requests.fires() & pass.write;

    let idle = m.forward("cached_idle", low());
    let fencing = fences.accept(idle.value() & drained);
    let l1 = l1_cache(
        m,
        config,
        requests.map(|it| it.for_l1(config)),
        data_fill,
        starting | fencing,
        loan,
    );
    let L1 { response, memory, borrowed, outcome, mut events, idle: l1_idle } = l1;
    let response = link(m, "l1_pipeline", response, config.l1_latency, 0).arriving;
    m.wire("trace_l1", outcome);
    events.count(Counter::L1Hits, outcome.hit);
    events.count(Counter::L1Misses, outcome.miss);
    events.count(Counter::L1Merges, outcome.merge);
    let mut port =
        CachedPort { responses: vec![response], memory, borrowed, events, idle: l1_idle };

    if let Some((atomic, fill)) = pass.atomic.zip(atomic_fill) {
        let sector =
            remainder(quotient(pass.address, config.sector_bytes()), config.line_sectors());
        let sent = Valid { valid: storing & is_atomic, value: (atomic.value, sector, pass.tag) };
        let Atomics { next, response, idle } = atomics(&m.group("atomic"), config, sent, fill);
        has_id.drive(next.valid);
        // The L1 holds one request for memory, so a store there is the last that it took.
        let LastStore { atomic, id } =
            m.capture("last_stored", storing, LastStore { atomic, id: next.value });
        port.memory = port.memory.map(|request| {
            let Command { write, id: own, .. } = request.command;
            let width = id.width().max(own.width());
            let id = write.select(id.extend(width), own.extend(width));
            let atomic = Some(Valid { valid: write & atomic.valid, ..atomic });
            MemoryRequest { command: Command { id, ..request.command }, atomic, ..request }
        });
        port.responses.push(response);
        port.idle &= idle;
    } else {
        has_id.drive(low());
    }
    idle.drive(port.idle);
    port
}
