//! A slice of the L2: set-associative, write-back, and not blocked by misses.
//!
//! ```text
//! 1. look up the tags ─► 2. dispatch ─┬─ a hit ────────────────┬─► 3. the data array
//!                                     └─ a miss ─► miss queue ─┘
//! ```
//!
//! The tags run ahead of the data. A request changes them at once, as if its line were already here, and
//! becomes a *job*: what to evict, what to fill, and what to read or write. Say a load of line A misses, and
//! is followed by another load of A and then a load of B, which hits in another set. The first waits in the
//! miss queue until memory has sent A. The second waits behind it, since it is for the same set. The third
//! passes both, and answers in four cycles. Memory answers a slice in order, so a plain queue serves as the
//! miss status holding registers (MSHRs).
//!
//! Each word is valid on its own, so a write of whole words fetches nothing. An atomic operation is a job like
//! any other, so hits pass it too while it waits for its line. A request stalls when the queue
//! is full, and when it would evict while `l2_misses` evictions are under way. It also stalls when it would
//! fetch a line that is being evicted, because memory does not have the new data yet.

mod data;
mod stores;
mod tags;

use heddle_isa::control::{Counter, FaultKind};

use self::data::{Job, data_array};
use self::stores::StoreTable;
use self::tags::{Found, TagLookup, tags};
use super::slice::{Requester, Slice, SliceRequest, Upkeep};
use super::{Command, Fill, MemoryRequest};
use crate::common::*;

/// How many sets have their own record of whether a job waits for them. Any further sets share these.
const TRACKED_SETS: usize = 256;

fn sets(config: &Config) -> usize {
    config.l2_bytes / config.l2_slices / config.l2_ways / LINE_BYTES
}

/// The miss queue. Gives the oldest job once its line is here, and a bit for each set that has a job
/// waiting. `arrived` says that the last sector of a line comes in this cycle.
#[hardware]
fn waiting_jobs(
    m: &Module,
    config: &Config,
    jobs: Stream<Job>,
    arrived: Bit,
) -> (Stream<Job>, Bits) {
    let (depth, tracked) = (config.l2_misses, sets(config).min(TRACKED_SETS));
    let (entering, newest) = (jobs.fires(), remainder(jobs.payload.set, tracked));
    let queue = jobs.queue(m, "waiting", depth);
    let (fetches, oldest) = (queue.payload.fetches, remainder(queue.payload.set, tracked));
    /// How many fetched lines have arrived and not been used yet.
    let lines = m.register("lines_arrived", count_width(depth), 0);
    let ready = fork(m, "ready", queue, &[fetches.implies(lines.value().any())]).remove(0);
    let leaving = ready.fires();
    count_up_and_down(&lines, arrived, leaving & fetches);

    // Jobs draw tickets in turn. A set has no job left once its last ticket has been served.
    let next = wrapping_counter(m, "next_ticket", depth, entering);
    let served = wrapping_counter(m, "served_ticket", depth, leaving);
    let last_tickets = DeepTable::new(m, "last_ticket", tracked, next);
    last_tickets.write(entering, newest, next);
    let emptied =
        only(leaving.select(last_tickets.read(oldest).eq(served), low()), oldest, tracked);
    (ready, set_register(m, "waiting_sets", only(entering, newest, tracked), emptied))
}

/// A job whose tags have been looked up, and the sector that its request named.
#[derive(Clone, Bundle)]
struct LookedUp {
    job: Job,
    sector: Bits,
    /// The job has words to write back.
    evicts: Bit,
}

/// Stage 1: look up and update the tags, and make a job of the request. During a flush, the jobs are
/// the evictions of the dirty lines.
#[hardware]
fn look_up(
    m: &Module,
    config: &Config,
    (entering, request): (Valid<Bits>, Stream<SliceRequest>),
    upkeep: Upkeep,
    stores: &StoreTable,
) -> (Stream<LookedUp>, Found) {
    let SliceRequest { write, sector, data, strobe, atomic, purge, requester } =
        request.payload.clone();
    let (sectors, flush) = (config.line_sectors(), upkeep.flush);
    let advanced = m.forward("advanced", low());
    let own_sector = one_hot(remainder(sector, sectors), sectors);
    let [touched, whole] = [Bits::any, Bits::all].map(|test| {
        let words = those(strobe.chunks(WORD_BYTES), test);
        those(own_sector.bits(), |here| words.gate(here))
    });

    // A read needs the whole line. A write needs only the words that it does not wholly replace.
    let is_atomic = atomic.as_ref().map_or(low(), |it| it.valid);
    let needed =
        write.select(touched & !whole.gate(!is_atomic), Bits::ones(LINE_WORDS)).gate(!purge);
    let written = touched.gate(write & !purge);
    let lookup = TagLookup {
        entering,
        valid: request.valid,
        line: quotient(sector, sectors),
        needed,
        written,
        purge,
    };
    let found = tags(m, config, lookup, upkeep, advanced.value());
    let has_data = (write & !purge).gate(!flush);
    let free_row = stores.free_row();
    let has_row = has_data.implies(free_row.valid);
    stores.put(advanced.value().select(has_data, low()), data);
    let job = Job {
        set: found.set,
        way: found.way,
        victim: found.victim,
        evicted: found.evicted,
        slot: index_of(config.l2_misses),
        fetches: found.fetches,
        filled: found.missing,
        served: write.select(own_sector, Bits::ones(sectors)).gate(!flush & !purge),
        write,
        data_row: Valid { valid: has_data, ..free_row },
        strobe,
        atomic,
        purge: purge & !flush,
        requester,
    };

    let (looked_up, has_room) = m.stream(
        "looked_up",
        found.valid.select(has_row, low()),
        LookedUp { job, sector, evicts: found.evicts },
    );
    advanced.drive(looked_up.fires());
    request.accept(has_room & !found.clearing & request.valid.implies(has_row));
    m.assert("no_request_comes_during_a_flush", !(flush & request.valid));
    m.cover(
        "wrote_without_a_fetch",
        request.fires() & written.any() & !found.fetches & found.missing.all(),
    );
    (looked_up.queue(m, "decided", stores::DECIDED), found)
}

/// Stage 2: hold a job back until it has a slot for its eviction, and its fetch can be sent. Gives the
/// jobs, and the sectors to fetch. `evicted` is the slot of an eviction that ends in this cycle, and
/// `line_used` says that a fetched line has all gone into the array.
#[hardware]
fn dispatch(
    m: &Module,
    config: &Config,
    looked_up: Stream<LookedUp>,
    (evicted, line_used): (Valid<Bits>, Bit),
) -> (Stream<Job>, Stream<Bits>) {
    let LookedUp { job, sector, evicts } = looked_up.payload.clone();
    /// A bit for each slot that holds an eviction which has not left for memory yet.
    let evicting = m.register("evicting", config.l2_misses, 0);
    let free_slot = lowest_one(!evicting.value());
    let fetches = job.fetches;
    let same_line = those(free_slot.bits(), |is_next| {
        m.capture("evicted_line", is_next, job.victim).eq(quotient(sector, config.line_sectors()))
    });
    let memory_is_stale = fetches & (same_line & evicting.value()).any();
    let blocked = memory_is_stale | evicts & free_slot.none();

    let fetch_free = m.forward("fetch_free", low());
    let line_buffers = Credits::new(m, "line_buffers", config.l2_misses);
    let may_go = !blocked & fetches.implies(fetch_free.value() & line_buffers.any());
    let job = Job { slot: first_member(free_slot), ..job };
    let is_empty = job.purge & !evicts;
    let (jobs, _) = m.stream("job", looked_up.valid.select(may_go & !is_empty, low()), job.clone());
    let going = looked_up.accept(jobs.fires() | looked_up.valid.select(is_empty, low()));
    let ended = only(evicted.valid, evicted.value, config.l2_misses);
    evicting.load(evicting.value() & !ended | free_slot.gate(going & evicts));

    let (fetch, fetch_ready) = m.stream("fetch", going & fetches, sector);
    fetch_free.drive(fetch_ready);
    line_buffers.update(fetch.valid, line_used);
    m.cover("miss_waited_for_an_eviction", looked_up.valid & memory_is_stale);
    m.cover("filled_around_a_written_word", fetch.valid & !job.filled.all());
    (jobs, fetch)
}

/// A job that fetches goes through the miss queue, and so does any later job for its set. The others
/// pass them. Gives the jobs in the order in which they can be done, and whether none is waiting.
#[hardware]
fn pass_misses(
    m: &Module,
    config: &Config,
    jobs: Stream<Job>,
    line_arrived: Bit,
) -> (Stream<Job>, Bit) {
    let tracked_set = remainder(jobs.payload.set, sets(config).min(TRACKED_SETS));
    let behind_a_miss = m.forward("behind", low());
    let waits = jobs.payload.fetches | behind_a_miss.value();
    let mut branches = fork(m, "branch", jobs, &[waits, !waits]);
    let (late, quick) = (branches.remove(0), branches.remove(0));
    m.cover("hit_passed_a_miss", quick.fires() & m.delay("fetched", late.fires()));
    let (ready, waiting_sets) = waiting_jobs(m, config, late, line_arrived);
    behind_a_miss.drive(waiting_sets.bit_at(tracked_set));
    // A job whose line is here goes first. No other joins the queue while a quick one waits, so none starves.
    let next = ready.valid.select(ready.payload.clone(), quick.payload.clone());
    let (next, has_room) = m.stream("next", ready.valid | quick.valid, next);
    ready.accept(has_room);
    quick.accept(has_room & !ready.valid);
    (next, waiting_sets.none())
}

/// The way to memory, which fetches and write-backs share.
#[hardware]
fn to_memory(
    m: &Module,
    fetch: Stream<Bits>,
    write_back: Stream<MemoryRequest>,
) -> Stream<MemoryRequest> {
    let written = write_back.payload.clone();
    let commands = vec![
        fetch.stage(m, "fetch").map(|sector| Command { write: low(), id: low(), sector }),
        write_back.map(|request| request.command),
    ];
    arbitrate(m, "memory", commands).map(|command| MemoryRequest { command, ..written })
}

/// A sector from memory, which waits for its job.
#[derive(Clone, Bundle)]
struct FetchedSector {
    data: Bits,
    /// It is its line's last.
    last: Bit,
}

/// A write-back cache in which hits pass misses. `damaged` is the fault for a word that ECC cannot correct.
#[hardware]
pub fn l2_cache(
    parent: &Module,
    (config, damaged): (&Config, FaultKind),
    request: Stream<SliceRequest>,
    fill: Valid<Fill>,
    upkeep: Upkeep,
) -> Slice<Requester> {
    let m = &parent.child("l2_cache", "l2");
    let request = m.input_stream("request", request);
    let fill = m.input("fill", fill);
    let upkeep = m.input("", upkeep);

    let line = quotient(request.payload.sector, config.line_sectors());
    let entering = Valid { valid: request.fires(), value: line };
    let request = request.stage(m, "looking");
    let (looking, accepted) =
        (request.valid, request.fires().select(!request.payload.purge, low()));
    let stores = StoreTable::new(m, config);
    let (looked_up, found) = look_up(m, config, (entering, request), upkeep, &stores);
    let dispatching = looking | looked_up.valid;
    let evicted = m.forward("eviction_ended", Valid::never(index_of(config.l2_misses)));
    let beats = fill.clone().map(|it| FetchedSector { data: it.data, last: it.last }).queue(
        m,
        "beats",
        config.l2_misses * config.line_sectors(),
    );
    let line_used = beats.fires().select(beats.payload.last, low());
    let (jobs, fetch) = dispatch(m, config, looked_up, (evicted.value(), line_used));
    let (jobs, none_waiting) = pass_misses(m, config, jobs, fill.valid & fill.value.last);

    let row = jobs.payload.data_row.clone();
    let job_data = stores.take(m, Valid { valid: jobs.fires().select(row.valid, low()), ..row });
    let array = data_array(m, config, jobs, job_data, beats.map(|it| it.data));
    evicted.drive(array.evicted);

    let mut events = array.arrays.events(&[(damaged, high())]);
    events.count(Counter::L2Hits, accepted & !found.fetches);
    events.count(Counter::L2Misses, fetch.valid);
    let memory = to_memory(m, fetch, array.write_back);
    Slice {
        idle: m.output("idle", !dispatching & none_waiting & array.idle),
        flushed: m.output("flushed", found.flushed),
        response: m.output_stream("response", array.response),
        memory: m.output_stream("memory", memory),
        events: m.output("event", events),
    }
}
