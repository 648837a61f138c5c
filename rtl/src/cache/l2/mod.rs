//! A slice of the L2: set-associative, write-back, and not blocked by misses.
//!
//! The tags run ahead of the data. A request changes them at once, as if its line were already
//! here, and becomes a *job*: what to evict, what to fill, and what to read or write. Memory answers
//! a slice's fetches in order, so jobs that fetch wait in a plain queue, with any later job for
//! their set. Other jobs pass them, and a hit answers in three cycles.
//!
//! Each word is valid on its own, so a write of whole words fetches nothing. A request
//! stalls when the queue is full, when it would evict while `l2_misses` evictions are on the way, and
//! when it would fetch the line of one of those: memory is about to get a newer copy.

mod data;
mod tags;

use heddle_isa::control::{Counter, FaultKind};

use self::data::{Job, data_array};
use self::tags::{Lookup, tags};
use super::slice::{Request, Slice, Source};
use super::{Command, Fill, MemoryRequest};
use crate::common::*;

/// Sets beyond so many share what is known of the queue.
const TRACKED_SETS: usize = 256;

fn sets(config: &Config) -> usize {
    config.l2_bytes / config.l2_slices / config.l2_ways / LINE_BYTES
}

/// The jobs that wait, and the set of the sets that have one. `arrived` says that a line has.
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
    let lines = m.register("lines_arrived", count_width(depth), 0);
    let ready = fork(m, "ready", queue, &[fetches.implies(lines.value().any())]).remove(0);
    let leaving = ready.fires();
    let [more, fewer] = [arrived, leaving & fetches].map(|it| it.extend(count_width(depth)));
    lines.load(lines.value() + more - fewer);

    let [next, served] =
        [("next_ticket", entering), ("served_ticket", leaving)].map(|(name, step)| {
            let ticket = m.register_of(name, index_of(depth));
            ticket.load_when(step, ticket.value() + 1);
            ticket.value()
        });
    let last_tickets = DeepTable::new(m, "last_ticket", tracked, next);
    last_tickets.write(entering, newest, next);
    let emptied =
        only(leaving.select(last_tickets.read(oldest).eq(served), low()), oldest, tracked);
    (ready, set_register(m, "waiting_sets", only(entering, newest, tracked), emptied))
}

/// While `flush` is set no request may come. It writes every dirty sector back, and empties the cache.
/// `damaged` is the fault for a word that ECC cannot correct.
pub fn l2_cache(
    parent: &Module,
    (config, damaged): (&Config, FaultKind),
    request: Stream<Request>,
    fill: Valid<Fill>,
    flush: Bit,
) -> Slice<Source> {
    let m = &parent.child("l2_cache", "l2");
    let request = m.input_stream("request", request);
    let (fill, flush) = (m.input("fill", fill), m.input("flush", flush));
    let Request { write, sector, data, strobe, source } = request.payload.clone();
    let (sectors, tracked) = (config.line_sectors(), sets(config).min(TRACKED_SETS));

    let advanced = m.forward("advanced", low());
    let part = one_hot(remainder(sector, sectors), sectors).gate(write);
    let line = quotient(sector, sectors);
    let lookup = Lookup { valid: request.valid, line, written: part, strobe };
    let found = tags(m, config, lookup, flush, advanced.value());
    let job = Job {
        set: found.set,
        way: found.way,
        victim: found.victim,
        evicted: found.evicted,
        slot: index_of(config.l2_misses),
        fetches: found.fetches,
        filled: found.missing,
        served: write.select(part, !part).gate(!flush),
        write,
        data,
        strobe,
        source,
    };

    let (looked_up, _) = m.stream("looked_up", found.valid, (job, sector));
    advanced.drive(looked_up.fires());
    request.accept(looked_up.fires());
    let looked_up = looked_up.skid(m, "decided");
    let (valid, (job, sector)) = (looked_up.valid, looked_up.payload.clone());

    let place = remainder(job.set, tracked);
    let evicting = m.register("evicting", config.l2_misses, 0);
    let slot = lowest_one(!evicting.value());
    let job = Job { slot: first_member(slot), ..job };
    let (fetch_free, behind) = (m.forward("fetch_free", low()), m.forward("behind", low()));
    let (fetches, evicts) = (job.fetches, job.evicted.any());
    let same_line = those(slot.bits(), |next| {
        m.capture("evicted_line", next, job.victim).eq(quotient(sector, sectors))
    });
    let stale = fetches & (same_line & evicting.value()).any();
    let blocked = stale | evicts & slot.none();
    let may_go = !blocked & fetches.implies(fetch_free.value());
    let (jobs, _) = m.stream("job", valid.select(may_go, low()), job.clone());
    let going = looked_up.accept(jobs.fires());
    let waits = fetches | behind.value();
    let mut branches = fork(m, "branch", jobs, &[waits, !waits]);
    let (late, quick) = (branches.remove(0), branches.remove(0));
    m.cover("hit_passed_a_miss", quick.fires() & m.delay("fetched", late.fires()));
    let (late, waiting_sets) = waiting_jobs(m, config, late, fill.valid & fill.value.last);
    behind.drive(waiting_sets.bit_at(place));

    // One line more than the queue holds may belong to the job that has just left it.
    let beats = fill.map(|fill| fill.data).queue(m, "beats", (config.l2_misses + 1) * sectors);
    let array = data_array(m, config, arbitrate(m, "next", vec![late, quick]), beats);
    let ended = only(array.evicted.valid, array.evicted.value, config.l2_misses);
    evicting.load(evicting.value() & !ended | slot.gate(going & evicts));

    let fetching = going & fetches;
    let (fetch, fetch_ready) = m.stream("fetch", fetching, sector);
    fetch_free.drive(fetch_ready);
    let fetch = fetch.stage(m, "fetch");
    let written = array.write_back.payload.clone();
    let commands = vec![
        fetch.map(|sector| Command { write: low(), id: low(), sector }),
        array.write_back.map(|request| request.command),
    ];
    let memory =
        arbitrate(m, "memory", commands).map(|command| MemoryRequest { command, ..written });

    m.assert("no_request_comes_during_a_flush", !(flush & request.valid));
    m.cover("miss_waited_for_an_eviction", valid & stale);
    m.cover(
        "wrote_without_a_fetch",
        request.fires() & write & !found.fetches & found.missing.all(),
    );
    m.cover("filled_around_a_written_word", fetching & !job.filled.all());
    let mut events = array.arrays.events(&[(damaged, high())]);
    events.count(Counter::L2Hits, request.fires() & !found.fetches);
    events.count(Counter::L2Misses, fetching);
    let idle = !valid & waiting_sets.none() & array.idle;
    Slice {
        idle: m.output("idle", idle),
        flushed: m.output("flushed", found.flushed),
        response: m.output_stream("response", array.response),
        memory: m.output_stream("memory", memory),
        events: m.output("event", events),
    }
}
