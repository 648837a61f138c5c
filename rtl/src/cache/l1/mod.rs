//! The L1 data cache: set-associative, write-through, and not blocked by misses.
//!
//! A load that hits answers in the next cycle. One that misses reserves a way, and waits in the
//! miss queue with later loads of that line; so answers come out of order, and carry the request's
//! tag. A store goes on to memory, and updates the line if it is here. An *uncached* load fetches
//! its line afresh, and an uncached store evicts it. With ECC, so does a store of part of a word.
//! A launch may add ways, whose data lies in arrays that shared memory lends.
//!
//! A request stalls while a waiting load is answered, when a miss finds no room, and when it is a
//! store to a reserved line. That last rule keeps a fill from overtaking a store, and a store from
//! overtaking a load. After reset or `invalidate`, requests stall for a cycle a set.

mod miss_queue;
mod policy;
mod tags;

use heddle_isa::control::FaultKind;

use self::miss_queue::{Miss, MissQueue};
use self::policy::Choice;
use self::tags::Tags;
use super::{Command, Fill, MemoryRequest, StoreData, striped, unstriped};
use crate::common::*;
use crate::ecc::{self, ArrayAccess, ArrayWrite, Arrays};

#[derive(Clone, Bundle)]
pub struct L1Request {
    pub write: Bit,
    pub uncached: Bit,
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
pub struct LoadOutcome {
    pub hit: Bit,
    pub miss: Bit,
    pub merge: Bit,
}

pub struct L1 {
    pub response: Stream<Response>,
    pub memory: Stream<MemoryRequest>,
    /// What it asks of the arrays that it borrows.
    pub borrowed: Option<ArrayAccess>,
    pub outcome: LoadOutcome,
    /// What ECC has found.
    pub events: Events,
    pub idle: Bit,
}

/// With those that it may borrow.
fn ways(config: &Config) -> usize {
    config.l1_ways + config.lent_ways()
}

/// The data of every way. Gives what was read, and the part of `access` that is for the `loan`.
#[hardware]
fn data_array(
    m: &Module,
    config: &Config,
    access: ArrayAccess,
    loan: Option<Bits>,
) -> (Bits, Option<ArrayAccess>, Events) {
    let [own, all] =
        [config.l1_ways, ways(config)].map(|ways| ways * sets(config) * config.line_sectors());
    let mut arrays = Arrays::new(m, config, own);
    let (data, borrowed) = match loan {
        Some(lent_data) => {
            let ([own, borrowed], was_borrowed) = access.divide(m, "data", own, all);
            (was_borrowed.select(lent_data, arrays.add("data", own)), Some(borrowed))
        }
        // Check bits are for whole words.
        None if config.ecc => (arrays.add("data", access), None),
        None => {
            let bytes = access.write.value.strobe.width();
            let stripe = |it: ArrayWrite| ArrayWrite {
                data: striped(it.data, bytes),
                strobe: striped(it.strobe, bytes),
                ..it
            };
            let access = ArrayAccess { write: access.write.map(stripe), ..access };
            (unstriped(arrays.add("data", access), bytes), None)
        }
    };
    (data, borrowed, arrays.events(&[(FaultKind::L1Error, high())]))
}

pub fn sets(config: &Config) -> usize {
    config.l1_array_bytes() / LINE_BYTES / config.l1_ways
}

/// `invalidate` may come only while the cache is idle. It must whenever the `loan` begins or ends,
/// which has the data that the borrowed arrays have read.
#[hardware]
pub fn l1_cache(
    parent: &Module,
    config: &Config,
    request: Stream<L1Request>,
    fill: Valid<Fill>,
    invalidate: Bit,
    loan: Option<Valid<Bits>>,
) -> L1 {
    let m = &parent.child("l1_cache", "l1");
    let request = m.input_stream("request", request);
    let fill = m.input("fill", fill);
    let invalidate = m.input("invalidate", invalidate);
    let loan = m.input("loan", loan);
    let L1Request { write, uncached, sector, data, strobe, tag } = request.payload.clone();

    let rows = ways(config) * sets(config) * config.line_sectors();
    let row_of = |way: Bits, set: Bits, sector: Bits| {
        join(first_member(way).append(set), sector, config.line_sectors()).resize(index_width(rows))
    };
    let line = quotient(sector, config.line_sectors());
    let set = remainder(line, sets(config));

    let tags = Tags::new(m, config, line, invalidate);
    let misses = MissQueue::new(m, config, index_of(rows), tag);
    let found = request.valid.select(tags.found, tags.found.zeroed());
    let line_status = misses.status(set, found);
    let status = request.valid.select(line_status.clone(), line_status.zeroed());
    let borrows = loan.as_ref().map_or(low(), |loan| loan.valid);
    let usable = those(0..ways(config), |way| if way < config.l1_ways { high() } else { borrows });
    let candidates = usable & !status.reserved_ways;
    let Choice { victim, next_history } = tags.choose(m, found, candidates);
    let way = found.any().select(found, victim);
    let (row, found_row) = (row_of(way, set, sector), row_of(found, set, sector));

    let answer_free = m.forward("answer_free", low());
    let memory_free = m.forward("memory_free", low());
    let waiter = misses.ready_waiter();
    let draining = waiter.valid & answer_free.value();

    let readable = found.any() & !status.arriving & !uncached & Bits::from(config.l1_bytes > 0);
    let joins = status.arriving & !uncached;
    let can_miss = misses.has_entry() & misses.has_room() & candidates.any();
    let can_load = first_of(
        [(readable, answer_free.value() & !waiter.valid), (joins, misses.has_room())],
        can_miss & !status.reserved & memory_free.value(),
    );
    let can_store = !status.reserved & memory_free.value() & !(found.any() & fill.valid);
    let accepted = request.accept(!tags.clearing & write.select(can_store, can_load));
    let load = accepted & !write;
    let outcome =
        LoadOutcome { hit: load & readable, merge: load & joins, miss: load & !readable & !joins };
    let store_hit = accepted & write & found.any();

    let evicts = store_hit.select(uncached | ecc::is_partial(config, strobe), low());
    let filled = misses.destination(fill.value.id);
    let filling = ArrayWrite {
        row: row_of(filled.way, filled.set, fill.value.sector),
        data: fill.value.data,
        strobe: Bits::ones(strobe.width()),
    };
    let reading = draining | outcome.hit;
    // Whether a load hits is known too late to reach the whole array. A needless read harms only ECC.
    let offered = request.valid & !write;
    let may_read =
        if config.ecc { reading } else { (waiter.valid | offered) & answer_free.value() };
    let access = ArrayAccess {
        write: Valid {
            valid: fill.valid | store_hit,
            value: fill.valid.select(filling, ArrayWrite { row: found_row, data, strobe }),
        },
        read: Valid { valid: may_read, value: waiter.valid.select(waiter.value.row, found_row) },
        hold: !answer_free.value(),
    };
    let (answer, borrowed, events) = data_array(m, config, access, loan.map(|it| it.value));
    let (read, read_ready) = m.stream("read", reading, waiter.valid.select(waiter.value.tag, tag));
    answer_free.drive(read_ready);
    let response = read.stage(m, "answer").map(|tag| Response { data: answer, tag });

    let command = Command { write, id: misses.next_entry(), sector };
    let passing = accepted & write | outcome.miss;
    let (memory, memory_ready) = m.stream("pass", passing, command);
    memory_free.drive(memory_ready);
    // Whether a store passes is known too late in the cycle to enable so many registers.
    let storing = request.valid & write & memory_ready;
    let stored = m.capture("stored", storing, StoreData { data, strobe });
    let memory = memory.stage(m, "to_memory").map(|command| MemoryRequest::plain(command, stored));

    m.assert("a_line_is_in_one_way", found.eq(lowest_one(found)));
    m.cover("store_waited_for_its_line", request.valid & write & status.reserved);
    m.cover("hit_on_a_draining_line", outcome.hit & status.reserved);
    m.cover("every_way_reserved", request.valid & !write & found.none() & candidates.none());
    m.cover("store_met_a_fill", request.valid & write & found.any() & fill.valid);
    let idle = misses.idle() & !response.valid & !memory.valid;
    // A hit that must wait counts as a use too, since that is known sooner.
    let used = found.any() | offered & can_miss & memory_free.value();
    tags.update(used, (way, next_history), outcome.miss | evicts, write);
    misses.update(Miss { offered, outcome, status, set, way, row, tag }, &fill, draining);
    L1 {
        borrowed: m.output("borrowed", borrowed),
        response: m.output_stream("response", response),
        memory: m.output_stream("memory", memory),
        outcome: m.output("event", outcome),
        events: m.output("event", events),
        idle: m.output("idle", idle),
    }
}
