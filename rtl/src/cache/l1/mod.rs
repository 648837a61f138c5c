//! The L1 data cache: set-associative, write-through, and not blocked by misses.
//!
//! ```text
//! 1. look up the tags ─► 2. serve: read the data, ask memory, or wait in the miss queue ─► answer
//! ```
//!
//! A load that hits answers two cycles after it was taken. One that misses reserves a way, and waits in the
//! miss queue with later loads of that line; so answers come out of order, and carry the request's
//! tag. A store goes on to memory, and updates the line if it is here. An *uncached* load fetches
//! its line afresh, and an uncached store evicts it. With ECC, so does a store of part of a word.
//! A launch may add ways, whose data lies in arrays that shared memory lends.
//!
//! A request stays in stage 2, and is tried again in each cycle, while a waiting load is answered, while a miss
//! finds no room, and while it is a store to a reserved line. That last rule keeps a fill from overtaking a store,
//! and a store from overtaking a load. After reset or `invalidate`, requests stall for a cycle a set.

mod miss_queue;
mod policy;
mod tags;

use heddle_isa::control::FaultKind;

use self::miss_queue::{LineStatus, Miss, MissQueue};
use self::policy::Choice;
use self::tags::{TagUpdate, Tags, Ways};
use super::{Command, Fill, MemoryRequest, StoreData, striped, unstriped};
use crate::common::*;
use crate::ecc::{self, ArrayAccess, ArrayWrite, Arrays};

#[derive(Clone, Bundle)]
pub struct L1Request {
    /// It is a store.
    pub write: Bit,
    /// A load fetches its line afresh, and a store evicts it.
    pub uncached: Bit,
    /// The address divided by the size of a sector, which is `banks` words.
    pub sector: Bits,
    /// A store's data.
    pub data: Bits,
    /// A bit for each byte that it writes.
    pub strobe: Bits,
    /// Returned with a load's data.
    pub tag: Bits,
}

#[derive(Clone, Bundle)]
pub struct Response {
    /// The sector that was loaded.
    pub data: Bits,
    /// The tag of the load that it answers.
    pub tag: Bits,
}

/// A request, and what the tags say of its line.
#[derive(Clone, Bundle)]
struct Looked {
    request: L1Request,
    ways: Ways,
}

/// The part of a request that decides how it is served.
#[derive(Clone, Bundle)]
struct Intent {
    write: Bit,
    uncached: Bit,
    sector: Bits,
    ways: Ways,
}

/// What became of a load in this cycle.
#[derive(Clone, Copy, Bundle)]
pub struct LoadOutcome {
    /// A load has found its data.
    pub hit: Bit,
    /// A load has started a fetch.
    pub miss: Bit,
    /// A load has joined a fetch that is under way.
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

/// Stage 1: look the request's line up.
///
/// Whether stage 2 has room is known too late in the cycle to enable many registers. So all that is wide is
/// written to the spare one of two entries, and only a pointer to the entry moves.
#[hardware]
fn look_up(
    m: &Module,
    config: &Config,
    request: Stream<L1Request>,
    tags: &Tags,
    update: TagUpdate,
) -> Stream<Looked> {
    let L1Request { write, uncached, sector, data, strobe, tag } = request.payload.clone();
    let ways = tags.look_up(quotient(sector, config.line_sectors()), update);
    let (offered, clearing) = (request.valid, tags.cleared.valid);
    let entering = fork(m, "entering", request, &[!clearing]).remove(0);
    /// The entry that belongs to stage 2.
    let entry = wrapping_counter(m, "entry", 2, entering.fires());
    let stores = m.table("stores", 2, StoreData { data, strobe });
    stores.write(offered.select(write, low()), !entry, StoreData { data, strobe });
    let load_tags = m.table("load_tags", 2, tag);
    load_tags.write(offered, !entry, tag);

    let intent = entering.map(|_| Intent { write, uncached, sector, ways }).stage(m, "intent");
    let (StoreData { data, strobe }, tag) = (stores.read(entry), load_tags.read(entry));
    intent.map(|Intent { write, uncached, sector, ways }| Looked {
        request: L1Request { write, uncached, sector, data, strobe, tag },
        ways,
    })
}

/// What may hold a request up in this cycle.
struct Obstacles {
    /// A load that waited is ready for the data array.
    waiter_is_ready: Bit,
    /// A fill is writing the data array.
    filling: Bit,
    answer_has_room: Bit,
    memory_has_room: Bit,
}

/// What is done with a request in this cycle.
struct Service {
    outcome: LoadOutcome,
    stores: Bit,
    /// The way that has the line, or else the one that it would get.
    way: Bits,
    status: LineStatus,
    /// The replacement state, valid if it changes.
    history: Valid<Bits>,
}

/// Stage 2: decide whether the request can be served, and how. It may use only the `usable` ways.
#[hardware]
fn serve(
    m: &Module,
    config: &Config,
    looked: &Stream<Looked>,
    (tags, misses): (&Tags, &MissQueue),
    usable: Bits,
    Obstacles { waiter_is_ready, filling, answer_has_room, memory_has_room }: Obstacles,
) -> Service {
    let L1Request { write, uncached, sector, .. } = looked.payload.request;
    let set = remainder(quotient(sector, config.line_sectors()), sets(config));
    let found = looked.payload.ways.found.gate(looked.valid);
    let line_status = misses.status(set, found);
    let status = looked.valid.select(line_status.clone(), line_status.zeroed());
    let candidates = usable & !status.reserved_ways;
    let Choice { victim, next_history } = tags.choose(m, set, looked.payload.ways, candidates);

    let readable = found.any() & !status.arriving & !uncached & Bits::from(config.l1_bytes > 0);
    let joins = status.arriving & !uncached;
    let can_miss = misses.has_entry() & misses.has_room() & candidates.any() & memory_has_room;
    let can_load = first_of(
        [(readable, answer_has_room & !waiter_is_ready), (joins, misses.has_room())],
        can_miss & !status.reserved,
    );
    let can_store = !status.reserved & memory_has_room & !(found.any() & filling);
    let accepted = looked.accept(write.select(can_store, can_load));
    let load = accepted & !write;
    let hit = load & readable;
    let merge = load & joins;
    let miss = load & !readable & !joins;
    let outcome = LoadOutcome { hit, merge, miss };

    m.assert("a_line_is_in_one_way", found.eq(lowest_one(found)));
    m.cover("store_waited_for_its_line", looked.valid & write & status.reserved);
    m.cover("hit_on_a_draining_line", outcome.hit & status.reserved);
    m.cover("every_way_reserved", looked.valid & !write & found.none() & candidates.none());
    m.cover("store_met_a_fill", looked.valid & write & found.any() & filling);
    // A hit that must wait counts as a use too, since that is known sooner.
    let history =
        Valid { valid: found.any() | looked.valid & !write & can_miss, value: next_history };
    Service {
        outcome,
        stores: accepted & write,
        way: found.any().select(found, victim),
        status,
        history,
    }
}

/// A cache of device memory, whose misses block nothing. `invalidate` may come only while the cache is idle.
/// It must whenever the `loan` begins or ends, which has the data that the borrowed arrays have read.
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

    let rows = ways(config) * sets(config) * config.line_sectors();
    let row_of = |way: Bits, set: Bits, sector: Bits| {
        join(first_member(way).append(set), sector, config.line_sectors()).resize(index_width(rows))
    };
    let any_line = quotient(request.payload.sector, config.line_sectors());
    let tags = Tags::new(m, config, any_line, invalidate);
    let misses = MissQueue::new(m, config, index_of(rows), request.payload.tag);
    let no_update =
        TagUpdate { line: any_line, way: Bits::zero(ways(config)), fills: low(), evicts: low() };
    let update = m.forward("update", no_update);
    let looked = look_up(m, config, request, &tags, update.value());
    let Looked {
        request: L1Request { write, uncached, sector, data, strobe, tag },
        ways: Ways { found, .. },
    } = looked.payload.clone();
    let line = quotient(sector, config.line_sectors());
    let set = remainder(line, sets(config));

    let [answer_free, memory_free] =
        ["answer_free", "memory_free"].map(|name| m.forward(name, low()));
    let waiter = misses.ready_waiter();
    let obstacles = Obstacles {
        waiter_is_ready: waiter.valid,
        filling: fill.valid,
        answer_has_room: answer_free.value(),
        memory_has_room: memory_free.value(),
    };
    let borrows = loan.as_ref().map_or(low(), |loan| loan.valid);
    let usable = those(0..ways(config), |way| if way < config.l1_ways { high() } else { borrows });
    let Service { outcome, stores, way, status, history } =
        serve(m, config, &looked, (&tags, &misses), usable, obstacles);
    let store_hit = stores.select(found.any(), low());
    let evicts = store_hit.select(uncached | ecc::is_partial(config, strobe), low());
    update.drive(TagUpdate { line, way, fills: outcome.miss, evicts });

    let (filled, found_row) = (misses.destination(fill.value.id), row_of(found, set, sector));
    let filling = ArrayWrite {
        row: row_of(filled.way, filled.set, fill.value.sector),
        data: fill.value.data,
        strobe: Bits::ones(strobe.width()),
    };
    let (draining, offered) = (waiter.valid & answer_free.value(), looked.valid & !write);
    // Whether a load hits is known too late to reach the whole array. A needless read harms only ECC.
    let may_read = (waiter.valid | offered) & answer_free.value();
    let reading = draining | outcome.hit;
    let access = ArrayAccess {
        write: Valid {
            valid: fill.valid | store_hit,
            value: fill.valid.select(filling, ArrayWrite { row: found_row, data, strobe }),
        },
        read: Valid {
            valid: if config.ecc { reading } else { may_read },
            value: waiter.valid.select(waiter.value.row, found_row),
        },
        hold: !answer_free.value(),
    };
    let (answer, borrowed, events) = data_array(m, config, access, loan.map(|it| it.value));
    let (read, read_ready) = m.stream("read", reading, ());
    answer_free.drive(read_ready);
    let answer_tag = m.capture("answer_tag", may_read, waiter.valid.select(waiter.value.tag, tag));
    let response = read.stage(m, "answer").map(|()| Response { data: answer, tag: answer_tag });

    let (passing, memory_ready) = m.stream("pass", stores | outcome.miss, ());
    memory_free.drive(memory_ready);
    // Whether a request passes is known too late in the cycle to enable so many registers.
    let may_pass = looked.valid & memory_ready;
    let command =
        m.capture("command", may_pass, Command { write, id: misses.next_entry(), sector });
    let stored = m.capture("stored", may_pass & write, StoreData { data, strobe });
    let memory = passing.stage(m, "to_memory").map(|()| MemoryRequest::plain(command, stored));

    let idle = !looked.valid & misses.idle() & !response.valid & !memory.valid;
    tags.update(update.value(), history);
    let row = row_of(way, set, sector);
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
