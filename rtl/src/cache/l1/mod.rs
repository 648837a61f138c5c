//! The L1 data cache: set-associative, write-through, and not blocked by misses.
//!
//! A load that hits answers in the next cycle. One that misses reserves a way, and waits in the
//! miss queue with later loads of that line; so answers come out of order, and carry the request's
//! tag. A store goes on to memory, and updates the line if it is here.
//!
//! A request stalls while a waiting load is answered, when a miss finds no room, and when it is a
//! store to a reserved line. That last rule keeps a fill from overtaking a store, and a store from
//! overtaking a load. After reset or `invalidate`, requests stall for a cycle a set.

mod miss_queue;
mod replacement;
mod tags;

use self::miss_queue::{Miss, MissQueue};
use self::tags::Tags;
use super::{Command, Fill, MemoryRequest, striped, unstriped};
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct Request {
    pub write: Bit,
    pub sector: Bits,
    pub data: Bits,
    pub strobe: Bits,
    /// Returned with a load's data.
    pub tag: Bits,
}

#[derive(Clone, Bundle)]
pub struct Response {
    pub data: Bits,
    pub tag: Bits,
}

/// What became of a load in this cycle.
#[derive(Clone, Copy, Bundle)]
pub struct Events {
    pub hit: Bit,
    pub miss: Bit,
    pub merge: Bit,
}

pub struct L1 {
    pub response: Stream<Response>,
    pub memory: Stream<MemoryRequest>,
    pub events: Events,
    pub idle: Bit,
}

pub fn sets(config: &Config) -> usize {
    config.l1_bytes / LINE_BYTES / config.l1_ways
}

/// `invalidate` may come only while the cache is idle.
pub fn l1_cache(
    parent: &Module,
    config: &Config,
    request: Stream<Request>,
    fill: Valid<Fill>,
    invalidate: Bit,
) -> L1 {
    let m = &parent.child("l1_cache", "l1");
    let request = m.input_stream("request", request);
    let fill = m.input("fill", fill);
    let invalidate = m.input("invalidate", invalidate);
    let Request { write, sector, data, strobe, tag } = request.payload.clone();

    let rows = config.l1_bytes / config.sector_bytes();
    let row_of = |way: Bits, set: Bits, sector: Bits| {
        join(first_member(way).append(set), sector, config.line_sectors()).resize(index_width(rows))
    };
    let line = quotient(sector, config.line_sectors());
    let set = remainder(line, sets(config));

    let tags = Tags::new(m, config, line, invalidate);
    let misses = MissQueue::new(m, config, index_of(rows), tag);
    let found = m.wire("found", request.valid.select(tags.found, tags.found.zeroed()));
    let status = misses.status(set, found);
    let status = m.wire("line", request.valid.select(status.clone(), status.zeroed()));
    let victim = tags.victim(!status.reserved_ways);
    let way = found.any().select(found, victim);
    let row = row_of(way, set, sector);

    let answer_free = m.forward("answer_free", low());
    let memory_free = m.forward("memory_free", low());
    let waiter = misses.ready_waiter();
    let draining = waiter.valid & answer_free.value();

    let readable = found.any() & !status.arriving;
    let can_miss = misses.has_entry() & misses.has_room() & !status.reserved_ways.all();
    let can_load = first_of(
        [(readable, answer_free.value() & !waiter.valid), (status.arriving, misses.has_room())],
        can_miss & memory_free.value(),
    );
    let can_store = !status.reserved & memory_free.value() & !(found.any() & fill.valid);
    let accepted = request.accept(!tags.clearing & write.select(can_store, can_load));
    let load = accepted & !write;
    let events =
        Events { hit: load & readable, merge: load & status.arriving, miss: load & found.none() };
    let store_hit = accepted & write & found.any();

    let array = m.memory("data", rows, data.width(), Collision::Unused);
    let filled = misses.destination(fill.value.id);
    array.write_masked(
        fill.valid | store_hit,
        fill.valid.select(row_of(filled.way, filled.set, fill.value.sector), row),
        striped(fill.valid.select(fill.value.data, data), strobe.width()),
        striped(strobe, strobe.width()) | fill.valid.repeat(strobe.width()),
    );
    let reading = draining | events.hit;
    let answer = array.read(reading, waiter.valid.select(waiter.value.row, row));
    let answer = unstriped(answer, strobe.width());
    let (read, read_ready) = m.stream("read", reading, waiter.valid.select(waiter.value.tag, tag));
    answer_free.drive(read_ready);
    let response = read.stage(m, "answer").map(|tag| Response { data: answer, tag });

    let command = Command { write, id: misses.next_entry(), sector };
    let passing = accepted & write | events.miss;
    let (memory, memory_ready) = m.stream("pass", passing, command);
    memory_free.drive(memory_ready);
    // Whether a store passes is known too late in the cycle to enable so many registers.
    let (data, strobe) = m.capture("stored", request.valid & write & memory_ready, (data, strobe));
    let memory =
        memory.stage(m, "to_memory").map(|command| MemoryRequest { command, data, strobe });

    m.assert("a_line_is_in_one_way", found.eq(lowest_one(found)));
    m.cover("store_waited_for_its_line", request.valid & write & status.reserved);
    m.cover("hit_on_a_draining_line", events.hit & status.reserved);
    m.cover(
        "every_way_reserved",
        request.valid & !write & found.none() & status.reserved_ways.all(),
    );
    m.cover("store_met_a_fill", request.valid & write & found.any() & fill.valid);
    let idle = misses.idle() & !response.valid & !memory.valid;
    tags.update(load | store_hit, way, events.miss);
    let offered = request.valid & !write;
    misses.update(Miss { offered, events, status, set, way, row, tag }, &fill, draining);
    L1 {
        response: m.output_stream("response", response),
        memory: m.output_stream("memory", memory),
        events: m.output("event", events),
        idle: m.output("idle", idle),
    }
}
