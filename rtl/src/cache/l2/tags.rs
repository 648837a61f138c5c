//! The L2's tags, and the job that they make of a request. A set is read into registers as its request enters
//! the stage, and is compared and updated in the next cycle.
//!
//! Say a store writes one whole word of a line that is absent. The least recently used way gets the line's
//! tag, with just that word valid and dirty, and nothing is fetched. A later load of the line needs all its
//! words, so it fetches the line, and fills in only the words that are missing.
//!
//! After reset or `invalidate` the tags are cleared, a set a cycle, and requests stall meanwhile. A flush visits
//! only the sets that have been written. It offers the eviction of each dirty line there, and keeps the line.

use super::sets;
use crate::cache::replacement;
use crate::cache::slice::Upkeep;
use crate::common::*;

#[derive(Clone, Copy, Bundle)]
struct Entry {
    tag: Bits,
    /// A bit for each word of the line, set if the cache has it.
    valid: Bits,
    /// A bit for each word, set if memory has yet to get it.
    dirty: Bits,
}

pub struct TagLookup {
    /// The line of the request that enters the stage in this cycle. The other fields are of the one that is there.
    pub entering: Valid<Bits>,
    pub valid: Bit,
    pub line: Bits,
    /// The words of the line that it must find there, or fetch.
    pub needed: Bits,
    /// The words that it changes.
    pub written: Bits,
    /// The line is to be forgotten.
    pub purge: Bit,
}

pub struct Found {
    /// There is a job to do.
    pub valid: Bit,
    pub set: Bits,
    pub way: Bits,
    /// That way has words to write back.
    pub evicts: Bit,
    /// A bit for each of them.
    pub evicted: Bits,
    /// The line that those words belong to.
    pub victim: Bits,
    /// The line must be fetched from memory.
    pub fetches: Bit,
    /// The words of the wanted line that the cache lacks.
    pub missing: Bits,
    /// The tags are being cleared, so no request is served.
    pub clearing: Bit,
    /// No set has a dirty line left.
    pub flushed: Bit,
}

/// Clearing: after reset, and after an `invalidate` that finds the cache `used`, go through every set.
#[hardware]
fn clearing(m: &Module, sets: usize, invalidate: Bit, taken: Bit) -> Valid<Bits> {
    let sets_cleared = m.register("sets_cleared", log2(sets) + 1, 0);
    let used = set_register(m, "used", taken, invalidate);
    let clearing = !sets_cleared.value().top();
    sets_cleared.load_when(clearing, sets_cleared.value() + 1);
    sets_cleared.load_when(invalidate & used, sets_cleared.value().zeroed());
    Valid { valid: clearing, value: remainder(sets_cleared.value(), sets) }
}

/// How far a flush has come.
struct Flushing {
    visited: Valid<Bits>,
    /// The set that it moves on to in this cycle.
    next: Valid<Bits>,
    unfinished: Bit,
}

/// Flushing: visit each set that has been `written`, and stay there until it is `clean`.
#[hardware]
fn flushing(m: &Module, sets: usize, flush: Bit, written: Valid<Bits>, clean: Bit) -> Flushing {
    let visiting = m.register_of("visiting", Valid::never(written.value.zeroed()));
    /// The set to visit after that. Finding it takes a cycle of its own.
    let upcoming = m.register_of("upcoming", Valid::never(written.value.zeroed()));
    /// A bit for each set that may have a dirty line.
    let written_sets = m.register("written_sets", sets, 0);
    let left = written_sets.value();
    let moving_on = flush & visiting.value().valid.select(clean, high());
    let next = Valid { valid: moving_on, value: upcoming.value().value };
    visiting.load_when(moving_on, upcoming.value());
    upcoming.load_when(moving_on, Valid { valid: left.any(), value: first_member(left) });
    written_sets.load_when(moving_on, left & !lowest_one(left));
    written_sets.load_when(written.valid, left | one_hot(written.value, sets));
    let unfinished =
        flush.select(left.any(), high()) | upcoming.value().valid | visiting.value().valid;
    Flushing { visited: visiting.value(), next, unfinished }
}

/// A value for each set, and a register with that of the current set.
struct BySet<T: Bundle> {
    table: DeepTable<T>,
    current: Register<T>,
}

#[hardware]
impl<T: Bundle> BySet<T> {
    /// Read the value of the `next` set.
    fn new(m: &Module, name: &str, sets: usize, shape: T, next: &Valid<Bits>) -> Self {
        let table = DeepTable::new(m, name, sets, shape.clone());
        let current = m.unreset_register(&format!("current_{name}"), shape);
        current.load_when(next.valid, table.read(next.value));
        Self { table, current }
    }

    /// Writes a set's value. If that set `stays` the current one, the register gets the value too.
    fn write(&self, enable: Bit, set: Bits, stays: Bit, value: T) {
        self.table.write(enable, set, value.clone());
        self.current.load_when(enable & stays, value);
    }
}

/// The tags: find the request's line or a victim, and update the set when the job is `taken`.
#[hardware]
pub fn tags(m: &Module, config: &Config, lookup: TagLookup, upkeep: Upkeep, taken: Bit) -> Found {
    let TagLookup { entering, valid: requested, line, needed, written, purge } = lookup;
    let (sets, ways, flush) = (sets(config), config.l2_ways, upkeep.flush);
    let (own_set, tag) = (remainder(line, sets), quotient(line, sets));
    let cleared = clearing(m, sets, upkeep.invalidate, taken);
    let set_is_clean = m.forward("set_is_clean", low());
    let dirtied = Valid { valid: taken.select(!flush & written.any(), low()), value: own_set };
    let Flushing { visited, next: next_visited, unfinished } =
        flushing(m, sets, flush, dirtied, set_is_clean.value());
    let set = first_of([(cleared.valid, cleared.value), (flush, visited.value)], own_set);

    let empty = Entry { tag, valid: needed, dirty: needed }.zeroed();
    let next = flush.select(next_visited, entering.map(|line| remainder(line, sets)));
    // Clearing empties every set, so it empties the current one whichever that is.
    let stays = cleared.valid | next.valid.implies(next.value.eq(set));
    let tables =
        Vec::from_iter((0..ways).map(|n| BySet::new(m, &format!("tags_{n}"), sets, empty, &next)));
    let entries = Vec::from_iter(tables.iter().map(|table| table.current.value()));
    let histories = BySet::new(m, "history", sets, replacement::initial(ways), &next);
    let history = histories.current.value();
    let entry_of =
        |way: Bits| one_hot_select(&Vec::from_iter(way.bits().into_iter().zip(entries.clone())));

    // The comparison of the tags ends late in the cycle, so the victim is chosen beside it, not after it.
    let hit_way = those(&entries, |entry| entry.valid.any() & entry.tag.eq(tag)).gate(!flush);
    let dirty_ways = those(&entries, |entry| entry.dirty.any());
    set_is_clean.drive(dirty_ways.none());
    let victim_way =
        flush.select(lowest_one(dirty_ways), replacement::victim(history, Bits::ones(ways)));
    let purging = purge & !flush;
    let way = (hit_way.any() | purging).select(hit_way, victim_way);
    let (victim_entry, hit_entry) = (first_member(victim_way).choose(&entries), entry_of(hit_way));

    let complete_ways = those(&entries, |entry| (needed & !entry.valid).none());
    let fetches = !flush & needed.any() & (hit_way & complete_ways).none();
    let used = Entry {
        tag,
        valid: hit_entry.valid | written | fetches.repeat(LINE_WORDS),
        dirty: hit_entry.dirty | written,
    };
    let cleaned = Entry { dirty: empty.dirty, ..victim_entry };
    let new_entry = first_of([(cleared.valid | purging, empty), (flush, cleaned)], used);
    for (n, table) in tables.iter().enumerate() {
        table.write(cleared.valid | taken.select(way.bit(n), low()), set, stays, new_entry);
    }
    let new_history =
        cleared.valid.select(replacement::initial(ways), replacement::touch(history, way));
    histories.write(
        cleared.valid | taken.select(!flush & !purging, low()),
        set,
        stays,
        new_history,
    );

    let has_job = !cleared.valid & visited.valid.select(dirty_ways.any(), requested);
    m.assert("a_line_is_in_one_way", has_job.select(hit_way.eq(lowest_one(hit_way)), high()));
    m.cover("purged_a_dirty_line", taken.select(purging & hit_entry.dirty.any(), low()));
    Found {
        valid: has_job,
        set,
        way: first_member(way),
        victim: purging.select(line, join(victim_entry.tag, set, sets)),
        evicts: (dirty_ways & purging.select(hit_way, victim_way.gate(hit_way.none()))).any(),
        evicted: purging.select(hit_entry.dirty, victim_entry.dirty.gate(hit_way.none())),
        fetches,
        missing: !hit_entry.valid,
        clearing: cleared.valid,
        flushed: !unfinished,
    }
}
