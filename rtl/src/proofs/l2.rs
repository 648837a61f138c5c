//! The L2, in front of a memory that stalls and delays as it likes, but answers in order.
//!
//! One bit of one line is watched, and any one read of that line, which is marked by its id.

use heddle_isa::control::FaultKind;

use super::Proof;
use super::ghost::free_index;
use crate::cache::l2::l2_cache;
use crate::cache::slice::{Requester, SliceRequest, Upkeep};
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

pub const DATA: Proof = Proof {
    name: "l2-data",
    claim: "a read gets the last value written, and a flush brings that value to memory",
    small,
    harness: |m, config| harness(m, config, Traffic::OneAtATime),
};

pub const FLOW: Proof = Proof {
    name: "l2-flow",
    claim: "however requests overlap, a read is answered once, and no queue overflows",
    small,
    harness: |m, config| harness(m, config, Traffic::Overlapping),
};

/// The cache's own covers that a proof's requests cannot reach. They go to one set, and none is a purge.
pub fn covers_out_of_reach(proof: &Proof) -> Option<&'static [&'static str]> {
    const COVERS: [&str; 3] =
        ["l2.hit_passed_a_miss", "l2.purged_a_dirty_line", "l2.miss_waited_for_an_eviction"];
    [(DATA.name, &COVERS[..]), (FLOW.name, &COVERS[..2])]
        .into_iter()
        .find_map(|(name, covers)| (name == proof.name).then_some(covers))
}

fn small(config: &mut Config) {
    (config.banks, config.l2_ways, config.l2_misses) = (32, 1, 2);
}

/// The values of requests that overlap are more than the model checker can follow.
#[derive(Clone, Copy, PartialEq)]
enum Traffic {
    OneAtATime,
    Overlapping,
}

/// Returns its fills, and what it holds in the watched bit, which is the first of the `watched` sector.
#[hardware]
fn memory(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    watched: Bits,
) -> (Valid<Fill>, Bit) {
    let MemoryRequest { command: Command { write, sector, .. }, data, strobe, .. } =
        requests.payload.clone();
    let performs = requests.accept(m.input("ready", low()));
    let bit = m.register("bit", 1, 0);
    bit.load_when(performs & write & sector.eq(watched) & strobe.bit(0), data.bit(0));

    let sectors = config.line_sectors();
    let is_watched = quotient(sector, sectors).eq(quotient(watched, sectors));
    let read = Valid { valid: performs & !write, value: (is_watched, bit.value()) };
    let reads = read.queue(m, "reads", config.l2_misses);
    let (is_watched, truth) = reads.payload;
    let fills = reads.valid & m.input("fills", low());
    let next = wrapping_counter(m, "next_sector", sectors, fills);
    let last = next.eq(sectors as u64 - 1);
    reads.accept(fills & last);
    let first = (is_watched & next.none()).select(truth, m.input("data", low()));
    let fill = Fill { id: low(), sector: next, last, data: first.extend(config.sector_bits()) };
    (Valid { valid: fills, value: fill }, bit.value())
}

/// Requests go to one set, and to one line more than fit there.
#[hardware]
fn harness(m: &Module, config: &Config, traffic: Traffic) -> String {
    let (ways, sectors) = (config.l2_ways, config.line_sectors());
    let mut config = config.clone();
    (config.l2_bytes, config.l2_slices, config.atomics_in_flight) = (2 * ways * LINE_BYTES, 1, 0);
    let sector = join(
        join(free_index(m, "tag", ways + 1), low(), 2),
        free_index(m, "part", sectors),
        sectors,
    );
    let watched = sector.zeroed();

    // The watched byte, the rest of its word, and the other words are each written or not.
    let [write, byte, word, others] =
        ["write", "byte", "word", "others"].map(|name| m.input(name, low()));
    let strobe = those(0..config.sector_bytes(), |at| {
        [byte, word, others][usize::from(at > 0) + usize::from(at >= WORD_BYTES)]
    });
    let data = m.input("data", low());
    let awaited = m.register("awaited", 1, 0);
    let marked = m.input("mark", low()) & sector.eq(watched) & !awaited.value();
    let request = SliceRequest {
        write,
        sector,
        data: data.extend(config.sector_bits()),
        strobe,
        atomic: None,
        purge: low(),
        requester: Requester { sm: low(), id: marked },
    };
    let flush = m.register("flush", 1, 0);
    let is_at_work = m.register("is_at_work", 1, 0);
    let may_ask = !is_at_work.value() | Bits::from(traffic == Traffic::Overlapping);
    let asks = m.input("asks", low()) & !flush.value() & may_ask;
    let (requests, _) = m.stream("request", asks, request);
    let accepted = requests.fires();

    let fill = m.forward("fill", Valid::never(Fill::shape(&config, 1)));
    let upkeep = Upkeep { invalidate: low(), flush: flush.value() };
    let l2 = l2_cache(m, (&config, FaultKind::L2Error), requests, fill.value(), upkeep);
    let is_quiet = l2.idle & !l2.memory.valid;
    is_at_work.load(accepted | is_at_work.value() & !is_quiet);
    let is_flushed = flush.value() & l2.flushed & is_quiet;
    flush.load(flush.value().select(!is_flushed, m.input("flushes", low()) & l2.idle & !accepted));
    let (fills, in_memory) = memory(&m.group("memory"), &config, l2.memory, watched);
    fill.drive(fills);

    let latest = m.register("latest", 1, 0);
    latest.load_when(accepted & write & sector.eq(watched) & byte, data);
    let reads = accepted & !write & marked;
    let expected = m.capture("expected", reads, latest.value());
    let answer = l2.response.payload.clone();
    let answered = l2.response.accept(m.input("takes_response", low()))
        & answer.to.id
        & answer.fill.sector.none();
    awaited.load(reads | awaited.value() & !answered);

    let got = answer.fill.data.bit(0);
    m.assert("read_is_answered_only_once", answered.implies(awaited.value()));
    if traffic == Traffic::OneAtATime {
        m.assert("idle_only_when_the_read_is_answered", is_quiet.implies(!awaited.value()));
        let is_current = in_memory.eq(latest.value());
        m.assert("read_gets_the_last_value_written", answered.implies(got.eq(expected)));
        m.assert("memory_is_current_after_a_flush", is_flushed.implies(is_current));
    }
    m.cover("read_got_a_bit_that_memory_lacks", answered & got & !in_memory);
    m.cover("flushed_a_written_bit", is_flushed & in_memory);
    format!("ways {ways}, sectors {sectors}, misses {}, lines {}", config.l2_misses, ways + 1)
}
