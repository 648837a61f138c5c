//! The way to device memory: the L1, and what goes around it.
//!
//! A pass of atomic operations goes through the L1 as a store that evicts its line, and so keeps its place
//! among the loads and stores. Its slice sends the old values back under an id from here. It stalls
//! while there is none free.
//!
//! A fence waits until every earlier request has reached its slice and every load is answered, and then
//! invalidates the L1.

use heddle_isa::control::Counter;

use super::prefetch::{Observed, Origin, Prefetching, with_prefetches};
use crate::atomic::Atomic;
use crate::cache::l1::{L1, L1Request, LoadOutcome, Response, l1_cache};
use crate::cache::{Command, Fill, MemoryRequest, StoreData};
use crate::common::*;
use crate::ecc::ArrayAccess;

/// More than the requests that the L1 can hold.
const NOTES: usize = 4;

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
    /// Only a prefetcher needs it.
    pub origin: Option<Origin>,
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
    /// A launch is starting.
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

/// What memory must know of a store, and the L1 does not pass on.
#[derive(Clone, Bundle)]
struct StoreNote {
    volatile: Bit,
    atomic: Option<Valid<Atomic>>,
    /// An atomic operation's.
    id: Bits,
}

/// The same for a load.
#[derive(Clone, Bundle)]
struct LoadNote {
    volatile: Bit,
    is_prefetch: Option<Bit>,
}

/// Adds to the L1's requests for `memory` what it has left out. It serves its loads in order, and its stores too,
/// so their notes wait in a queue each. Gives also whether both queues have room, and the `outcome` of a kernel's own load.
#[hardware]
fn annotate(
    m: &Module,
    memory: Stream<MemoryRequest>,
    outcome: LoadOutcome,
    load: Valid<LoadNote>,
    store: Valid<StoreNote>,
) -> (Stream<MemoryRequest>, Bit, LoadOutcome) {
    let (loads, room_for_a_load) = m.stream("load", load.valid, load.value);
    let loads = loads.queue(m, "loads", NOTES);
    loads.accept(outcome.hit | outcome.miss | outcome.merge);
    let fetch_is_volatile = m.capture("fetch_is_volatile", outcome.miss, loads.payload.volatile);

    let (stores, room_for_a_store) = m.stream("store", store.valid, store.value);
    let stores = stores.queue(m, "stores", NOTES);
    let Command { write, id: fetch_id, .. } = memory.payload.command;
    stores.accept(memory.fires().select(write, low()));
    let StoreNote { volatile, atomic, id } = stores.payload;
    let width = id.width().max(fetch_id.width());
    let annotated = memory.map(|request| MemoryRequest {
        command: Command {
            id: write.select(id.extend(width), fetch_id.extend(width)),
            ..request.command
        },
        atomic: atomic.map(|it| Valid { valid: write.select(it.valid, low()), ..it }),
        volatile: Some(write.select(volatile, fetch_is_volatile)),
        ..request
    });
    let counted =
        loads.payload.is_prefetch.map_or(outcome, |it| it.select(outcome.zeroed(), outcome));
    (annotated, room_for_a_load & room_for_a_store, counted)
}

/// The L1's answers, but for those to prefetches.
#[hardware]
fn without_prefetches(m: &Module, response: Stream<Response>) -> Stream<Response> {
    let Response { data, tag } = response.payload.clone();
    let answer = Response { data, tag: tag.low(tag.width() - 1) };
    let (wanted, is_taken) = m.stream("wanted", response.valid & !tag.top(), answer);
    response.accept(is_taken | tag.top());
    wanted
}

/// The way to device memory. `loan` is as for [`l1_cache`].
#[hardware]
pub fn cached_port(
    m: &Module,
    config: &Config,
    passes: Stream<CachedPass>,
    inputs: CachedPortInputs,
    launch: &Launch,
    loan: Option<Valid<Bits>>,
) -> CachedPort {
    let CachedPortInputs { starting, drained, data_fill, atomic_fill } = inputs;
    let pass = passes.payload.clone();
    let is_atomic = pass.atomic.as_ref().map_or(low(), |atomic| atomic.valid);
    let fence = if config.sms > 1 { pass.fence } else { low() };
    let has_room = m.forward("cached_has_room", low());
    let is_spare = config.prefetcher.then(|| !passes.valid & has_room.value());
    let mut branches = fork(m, "cached", passes, &[!fence & has_room.value(), fence]);
    let (requests, fences) = (branches.remove(0), branches.remove(0));

    let idle = m.forward("cached_idle", low());
    let fencing = fences.accept(idle.value() & drained);
    let requests = requests.map(|it| it.for_l1(config));
    let missed = pass.origin.map(|_| m.forward("missed", Valid::never(pass.address)));
    let Prefetching { requests, is_open } = match pass.origin.zip(missed.as_ref()) {
        Some((origin, missed)) => {
            let observed = Observed { write: pass.write, address: pass.address, origin };
            with_prefetches(
                m,
                config,
                requests,
                (observed, missed.value()),
                is_spare.unwrap_or(low()),
                launch.global_end_line,
            )
        }
        None => Prefetching { requests, is_open: low() },
    };
    let L1Request { write, tag, .. } = requests.payload;
    let [loading, storing] = [!write, write].map(|it| requests.fires().select(it, low()));
    let L1 { response, memory, borrowed, outcome, mut events, idle: l1_idle } =
        l1_cache(m, config, requests, data_fill, starting | fencing, loan);
    let response = if config.prefetcher { without_prefetches(m, response) } else { response };
    if let Some(missed) = missed {
        let Command { write, sector, .. } = memory.payload.command;
        missed.drive(Valid {
            valid: memory.fires().select(!write, low()),
            value: join(sector, low(), config.sector_bytes()),
        });
    }

    let sector = remainder(quotient(pass.address, config.sector_bytes()), config.line_sectors());
    let sent = Valid { valid: storing & is_atomic, value: pass.tag };
    let atomics = atomic_fill.map(|fill| atomics(&m.group("atomic"), config, sent, sector, fill));
    let next_id = atomics.as_ref().map_or(Valid::never(low()), |it| it.next.clone());
    let note = StoreNote { volatile: pass.volatile, atomic: pass.atomic, id: next_id.value };
    let is_prefetch = config.prefetcher.then(|| tag.top());
    let volatile = pass.volatile & !is_prefetch.unwrap_or(low());
    let load = Valid { valid: loading, value: LoadNote { volatile, is_prefetch } };
    let (memory, has_note, outcome) =
        annotate(&m.group("notes"), memory, outcome, load, Valid { valid: storing, value: note });
    has_room.drive(has_note & is_atomic.implies(next_id.valid));
    m.wire("trace_l1", outcome);
    events.count(Counter::L1Hits, outcome.hit);
    events.count(Counter::L1Misses, outcome.miss);
    events.count(Counter::L1Merges, outcome.merge);

    idle.drive(atomics.as_ref().map_or(l1_idle, |it| l1_idle & it.idle));
    let from_l1 = link(m, "l1_pipeline", response, config.l1_latency, 0).arriving;
    let responses = Vec::from_iter([from_l1].into_iter().chain(atomics.map(|it| it.response)));
    CachedPort { responses, memory, borrowed, events, idle: idle.value() & !is_open }
}
