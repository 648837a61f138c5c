//! The L1, in front of a memory that stalls, delays and interleaves as it likes.
//!
//! One bit of one sector is watched, and any one load of it, which is marked by its tag.

use super::Proof;
use super::ghost::free_index;
use crate::cache::l1::{L1Request, LoadOutcome, l1_cache, sets};
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

pub const SETS: Proof = Proof {
    name: "l1-sets",
    claim: "a load gets the last value stored, once, and every store reaches memory",
    small: |config| shrink(config, 1, 16),
    harness: |m, config| harness(m, config, sets(config)),
};

pub const WAYS: Proof = Proof {
    name: "l1-ways",
    claim: "the same, while lines fight over the ways of one set",
    small: |config| shrink(config, 2, 32),
    harness: |m, config| harness(m, config, 1),
};

fn shrink(config: &mut Config, ways: usize, banks: usize) {
    (config.l1_bytes, config.l1_ways, config.banks) = (2 * ways * LINE_BYTES, ways, banks);
    (config.l1_misses, config.l1_waiters) = (2, 2);
}

/// The cache takes its width from its requests. Here a sector is so many bytes of one bit each.
const BYTES: usize = 2;
const WATCHED_BYTE: usize = 1;

fn watched_bit(data: Bits) -> Bit {
    data.bit(WATCHED_BYTE)
}

/// A line that memory has been asked for.
#[derive(Clone, Copy, Bundle)]
struct Read {
    pending: Bit,
    is_watched: Bit,
    /// The watched bit as it was then.
    bit: Bit,
    next_sector: Bits,
}

/// Returns its fills, and what it holds in the watched bit.
#[hardware]
fn memory(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    watched: Bits,
) -> (Valid<Fill>, Bit) {
    let MemoryRequest { command: Command { write, id, sector }, data, strobe, .. } =
        requests.payload.clone();
    let performs = requests.accept(m.input("ready", low()));
    let bit = m.register("bit", 1, 0);
    bit.load_when(performs & write & sector.eq(watched) & watched_bit(strobe), watched_bit(data));

    let sectors = config.line_sectors();
    let idle =
        Read { pending: low(), is_watched: low(), bit: low(), next_sector: index_of(sectors) };
    let reads: Vec<_> =
        (0..config.l1_misses).map(|n| m.register_of(&format!("read{n}"), idle)).collect();
    let read_of = |id: Bits| id.choose(&reads.iter().map(Register::value).collect::<Vec<_>>());
    let answered = free_index(m, "answered", reads.len());
    let read = read_of(answered);
    let fills = m.input("fills", low()) & read.pending;
    let last = read.next_sector.eq(sectors as u64 - 1);

    let is_watched = quotient(sector, sectors).eq(quotient(watched, sectors));
    let asked = Read { pending: high(), is_watched, bit: bit.value(), ..idle };
    let advanced = last.select(idle, Read { next_sector: read.next_sector + 1, ..read });
    for (n, register) in (0..).zip(&reads) {
        register.load_when(fills & answered.eq(n), advanced);
        register.load_when(performs & !write & id.eq(n), asked);
    }
    m.assert("no_id_is_used_twice", !(performs & !write & read_of(id).pending));

    // AXI lets a later write pass a read, so a fill may hold the bit as it was or as it is.
    let truth = m.input("reads_late", low()).select(bit.value(), read.bit);
    let has_it = read.is_watched & read.next_sector.eq(remainder(watched, sectors));
    let mut data = m.input("data", data).bits();
    data[WATCHED_BYTE] = has_it.select(truth, data[WATCHED_BYTE]);
    let fill = Fill { id: answered, sector: read.next_sector, last, data: Bits::pack(data) };
    (Valid { valid: fills, value: fill }, bit.value())
}

/// Requests go to the first `used_sets` sets, and to twice as many lines as fit there.
#[hardware]
fn harness(m: &Module, config: &Config, used_sets: usize) -> String {
    let (ways, sectors) = (config.l1_ways, config.line_sectors());
    let address = |tag, set, sector| join(join(tag, set, sets(config)), sector, sectors);
    let [tag, set, part] = [("tag", 2 * ways), ("set", used_sets), ("part", sectors)]
        .map(|(name, count)| free_index(m, name, count));
    let sector = address(tag, set, part);
    let last = |count| number(index_width(count), count - 1);
    let watched = address(number(tag.width(), 1), last(used_sets), last(sectors));
    let write = m.input("write", low());
    let [data, strobe] = ["data", "strobe"].map(|name| m.input(name, Bits::zero(BYTES)));

    let idle = m.forward("idle", low());
    let invalidate = m.input("invalidate", low()) & idle.value();
    let awaited = m.register("awaited", 1, 0);
    let marked = m.input("mark", low()) & sector.eq(watched) & !awaited.value();
    let request = L1Request {
        write,
        uncached: m.input("uncached", low()),
        sector,
        data,
        strobe,
        tag: marked,
    };
    let (requests, _) = m.stream("request", m.input("asks", low()) & !invalidate, request);
    let accepted = requests.fires();

    let fill =
        m.forward("fill", Valid::never(Fill { data, ..Fill::shape(config, config.l1_misses) }));
    let l1 = l1_cache(m, config, requests, fill.value(), invalidate, None);
    let (fills, in_memory) = memory(&m.group("memory"), config, l1.memory, watched);
    fill.drive(fills);
    idle.drive(l1.idle);

    let latest = m.register("latest", 1, 0);
    latest
        .load_when(accepted & write & sector.eq(watched) & watched_bit(strobe), watched_bit(data));
    let loads = accepted & !write & marked;
    let expected = m.capture("expected", loads, latest.value());
    let LoadOutcome { hit, merge, miss } = l1.outcome;
    /// The watched load has been taken, and is not known yet to hit or to miss.
    let undecided = set_register(m, "undecided", loads, hit | merge | miss);
    let merged = m.capture("merged", undecided, merge);
    let hit = m.capture("hit", undecided, hit);
    let answered = l1.response.accept(m.input("takes_response", low())) & l1.response.payload.tag;
    awaited.load(loads | awaited.value() & !answered);

    let got = watched_bit(l1.response.payload.data);
    m.assert("load_gets_the_last_value_stored", answered.implies(got.eq(expected)));
    m.assert("load_is_answered_only_once", answered.implies(awaited.value()));
    m.assert("idle_only_when_loads_are_answered", l1.idle.implies(!awaited.value()));
    m.assert("idle_only_when_memory_is_current", l1.idle.implies(in_memory.eq(latest.value())));
    m.cover("hit_got_a_stored_bit", answered & got & hit);
    m.cover("merged_load_got_a_stored_bit", answered & got & merged);
    m.cover("load_got_a_bit_since_overwritten", answered & got.ne(latest.value()));

    let (misses, waiters) = (config.l1_misses, config.l1_waiters);
    format!("sets {used_sets}, ways {ways}, sectors {sectors}, misses {misses}, waiters {waiters}")
}
