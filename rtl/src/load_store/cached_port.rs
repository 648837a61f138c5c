//! The way to device memory: the L1, and what goes around it.
//!
//! A pass of atomic operations goes through the L1 as a store that evicts its line, and so keeps its place
//! among the loads and stores. Its slice sends the old values back under an id from here. It stalls
//! while there is none free.
//!
//! A fence waits until every earlier request has reached its slice and every load is answered, and then
//! invalidates the L1.

use heddle_isa::control::Counter;

use crate::atomic::Atomic;
use crate::cache::l1::{L1, L1Request, Response, l1_cache};
use crate::cache::{Command, Fill, MemoryRequest, StoreData};
use crate::common::*;
use crate::ecc::ArrayAccess;

/// A pass for device memory, or a fence.
#[derive(Clone, Bundle)]
pub struct CachedPass {
    pub fence: Bit,
    pub write: Bit,
    pub volatile: Bit,
    pub address: Bits,
    /// Its operands are the store's data.
    pub atomic: Option<Valid<Atomic>>,
    pub store: StoreData,
    pub tag: Bits,
}

impl CachedPass {
    fn for_l1(self, config: &Config) -> L1Request {
        let Self {
            write, volatile, address, atomic, store: StoreData { data, strobe }, tag, ..
        } = self;
        let uncached = volatile & !write | atomic.map_or(low(), |it| it.valid);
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

/// The atomics: `sent` has the tag of a pass that leaves, which is for this `sector` of its line.
#[hardware]
fn atomics(
    m: &Module,
    config: &Config,
    sent: Valid<Bits>,
    sector: Bits,
    fill: Valid<Fill>,
) -> Atomics {
    let count = config.atomics_in_flight;
    /// A bit for each id, set from its request until its answer has been delivered.
    let busy = m.register("busy", count, 0);
    let next = Valid { valid: !busy.value().all(), value: first_member(!busy.value()) };
    let sectors = m.table("sectors", count, sector);
    sectors.write(sent.valid, next.value, sector);
    let tags = m.table("tags", count, sent.value);
    tags.write(sent.valid, next.value, sent.value);

    let Fill { id, sector, last, data } = fill.value;
    let values = m.table("values", count, data);
    values.write(fill.valid.select(sector.eq(sectors.read(id)), low()), id, data);
    let answered = Valid { valid: fill.valid & last, value: id }.queue(m, "answered", count);

    let freed = only(answered.fires(), answered.payload, count);
    busy.load(busy.value() & !freed | only(sent.valid, next.value, count));
    m.cover("out_of_ids", !next.valid);
    let answer = |id| Response { data: values.read(id), tag: tags.read(id) };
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
    let taken = requests.fires();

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
    // The L1 holds one request for memory. That is the last that it took while it had room for one.
    let has_room = !memory.valid | memory.fires();
    let volatile = m.capture("last_volatile", taken & has_room, pass.volatile);
    let memory = memory.map(|request| MemoryRequest { volatile: Some(volatile), ..request });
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
        let sent = Valid { valid: storing & is_atomic, value: pass.tag };
        let Atomics { next, response, idle } =
            atomics(&m.group("atomic"), config, sent, sector, fill);
        has_id.drive(next.valid);
        let atomic = m.capture("last_atomic", storing, atomic);
        let id = m.capture("last_id", storing, next.value);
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
