//! The L1, in front of a memory that stalls, delays and interleaves as it likes.
//!
//! One bit of one sector is watched, and any one load of it, which is marked by its tag.

use super::Proof;
use super::ghost::{finishes, free_index};
use crate::cache::l1::{L1Request, LoadOutcome, l1_cache, sets};
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;
use crate::load_store::Tag;

pub const SETS: Proof = Proof {
    name: "l1-sets",
    claim: "a load gets the last value stored, once, every store reaches memory, and it finishes",
    small: |config| shrink(config, 1, 16),
    harness: |m, config| harness(m, config, sets(config), PortWidths::NARROW),
};

pub const WAYS: Proof = Proof {
    name: "l1-ways",
    claim: "the same, while lines fight over the ways of one set",
    small: |config| shrink(config, 2, 32),
    harness: |m, config| harness(m, config, 1, PortWidths::NARROW),
};

fn shrink(config: &mut Config, ways: usize, banks: usize) {
    (config.l1_bytes, config.l1_ways, config.banks) = (2 * ways * LINE_BYTES, ways, banks);
    (config.l1_misses, config.l1_waiters) = (2, 2);
}

/// The same proof, with ports as wide as in the GPU if it is one of these. A replacement then fits them.
pub fn at_full_width(proof: Proof) -> Proof {
    let harness: fn(&Module, &Config) -> String = match proof.name {
        name if name == SETS.name => {
            |m, config| harness(m, config, sets(config), PortWidths::of(config))
        }
        name if name == WAYS.name => |m, config| harness(m, config, 1, PortWidths::of(config)),
        _ => proof.harness,
    };
    Proof { harness, ..proof }
}

/// The cache takes these from its requests. Each is at least what the harness needs.
#[derive(Clone, Copy)]
struct PortWidths {
    data: usize,
    strobe: usize,
    sector: usize,
    tag: usize,
}

impl PortWidths {
    /// A sector is two bytes of one bit each.
    const NARROW: Self = Self { data: 2, strobe: 2, sector: 1, tag: 1 };

    fn of(config: &Config) -> Self {
        Self {
            data: config.sector_bits(),
            strobe: config.sector_bytes(),
            sector: config.address_bits - log2(config.sector_bytes()),
            tag: Tag::shape(config).to_bits().width() + usize::from(config.prefetcher),
        }
    }
}

/// The last of a sector, or of its strobes.
fn watched_bit(data: Bits) -> Bit {
    data.top()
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

/// Returns its fills, what it holds in the watched bit, and whether it does all that it can in this cycle.
#[hardware]
fn memory(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    watched: Bits,
) -> (Valid<Fill>, Bit, Bit) {
    let MemoryRequest { command: Command { write, id, sector }, data, strobe, .. } =
        requests.payload.clone();
    let ready = m.input("ready", low());
    let performs = requests.accept(ready);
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
    let any_bit = data.pop().expect("a sector has bits");
    data.push(has_it.select(truth, any_bit));
    let fill = Fill { id: answered, sector: read.next_sector, last, data: Bits::pack(data) };
    let is_prompt = ready & any_of(reads.iter().map(|it| it.value().pending)).implies(fills);
    (Valid { valid: fills, value: fill }, bit.value(), is_prompt)
}

/// Requests go to the first `used_sets` sets, and to twice as many lines as fit there.
#[hardware]
fn harness(m: &Module, config: &Config, used_sets: usize, widths: PortWidths) -> String {
    let (ways, sectors) = (config.l1_ways, config.line_sectors());
    let address = |tag, set, sector| {
        let number = join(join(tag, set, sets(config)), sector, sectors);
        number.extend(widths.sector.max(number.width()))
    };
    let [tag, set, part] = [("tag", 2 * ways), ("set", used_sets), ("part", sectors)]
        .map(|(name, count)| free_index(m, name, count));
    let sector = address(tag, set, part);
    let last = |count| number(index_width(count), count - 1);
    let watched = address(number(tag.width(), 1), last(used_sets), last(sectors));
    let write = m.input("write", low());
    let data = m.input("data", Bits::zero(widths.data));
    let strobe = m.input("strobe", Bits::zero(widths.strobe));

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
        tag: marked.extend(widths.tag),
    };
    let (requests, _) = m.stream("request", m.input("asks", low()) & !invalidate, request);
    let (offered, accepted) = (requests.valid, requests.fires());

    let fill =
        m.forward("fill", Valid::never(Fill { data, ..Fill::shape(config, config.l1_misses) }));
    let l1 = l1_cache(m, config, requests, fill.value(), invalidate, None);
    let (fills, in_memory, memory_is_prompt) =
        memory(&m.group("memory"), config, l1.memory, watched);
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
    let takes_response = m.input("takes_response", low());
    let answered = l1.response.accept(takes_response) & l1.response.payload.tag.bit(0);
    awaited.load(loads | awaited.value() & !answered);

    let got = watched_bit(l1.response.payload.data);
    m.assert("load_gets_the_last_value_stored", answered.implies(got.eq(expected)));
    m.assert("load_is_answered_only_once", answered.implies(awaited.value()));
    m.assert("idle_only_when_loads_are_answered", l1.idle.implies(!awaited.value()));
    m.assert("idle_only_when_memory_is_current", l1.idle.implies(in_memory.eq(latest.value())));
    let longest = sets(config) + (config.l1_misses + 1) * (sectors + 1) + config.l1_waiters + 8;
    finishes(m, longest, (offered | !l1.idle) & !accepted, memory_is_prompt & takes_response);
    m.cover("hit_got_a_stored_bit", answered & got & hit);
    m.cover("merged_load_got_a_stored_bit", answered & got & merged);
    m.cover("load_got_a_bit_since_overwritten", answered & got.ne(latest.value()));

    let (misses, waiters) = (config.l1_misses, config.l1_waiters);
    format!("sets {used_sets}, ways {ways}, sectors {sectors}, misses {misses}, waiters {waiters}")
}
