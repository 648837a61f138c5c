//! The L2's tags, which are read within the cycle, and the job that they make of a request.
//!
//! Say a store writes one whole word of a line that is absent. The least recently used way gets the line's
//! tag, with just that word valid and its sector dirty, and nothing is fetched. A later load of the line
//! needs all its words, so it fetches the line, and fills in only the words that are missing.
//!
//! After reset the tags are cleared, a set a cycle, and requests stall meanwhile. A flush walks the sets
//! too, and stops at each dirty line to offer its eviction.

use super::sets;
use crate::cache::replacement;
use crate::common::*;

#[derive(Clone, Copy, Bundle)]
struct Entry {
    tag: Bits,
    /// A bit for each word of the line, set if the cache has it.
    valid: Bits,
    /// A bit for each sector of the line, set if it has been written.
    dirty: Bits,
}

pub struct TagLookup {
    pub valid: Bit,
    pub line: Bits,
    /// The sector of the line that it writes, one-hot, or zero for a read.
    pub written: Bits,
    /// The bytes that it writes there.
    pub strobe: Bits,
}

pub struct Found {
    /// There is a job to do.
    pub valid: Bit,
    pub set: Bits,
    pub way: Bits,
    /// The words to write back from that way, if any.
    pub evicted: Bits,
    /// The line that those words belong to.
    pub victim: Bits,
    /// The line must be fetched from memory.
    pub fetches: Bit,
    /// The words of the wanted line that the cache lacks.
    pub missing: Bits,
    /// The flush has been through every set.
    pub flushed: Bit,
}

/// The walk through every set, which clears the tags after reset and finds the dirty lines in a flush.
struct Walk {
    cleared: Register<Bits>,
    sets_walked: Register<Bits>,
    /// The tags have not been cleared since reset.
    clearing: Bit,
    at_end: Bit,
    walking: Bit,
}

#[hardware]
impl Walk {
    /// The walk through the sets, after reset and during a flush.
    fn new(m: &Module, sets: usize, flush: Bit) -> Self {
        let cleared = m.register("cleared", 1, 0);
        let sets_walked = m.register("sets_walked", log2(sets) + 1, 0);
        let (clearing, at_end) = (!cleared.value(), sets_walked.value().top());
        Self { cleared, sets_walked, clearing, at_end, walking: (clearing | flush) & !at_end }
    }

    /// Moves on when a set is `emptied`, and goes back to the start once the walk is over.
    fn update(&self, emptied: Bit, flush: Bit) {
        let walked = self.sets_walked.value();
        self.sets_walked.load_when(emptied, walked + 1);
        self.sets_walked.load_when(self.at_end & (self.clearing | !flush), walked.zeroed());
        self.cleared.load_when(self.at_end, high());
    }
}

/// A bit for each word of a line: `words` in each of the `sectors`, and zeros elsewhere.
fn in_sectors(sectors: Bits, words: Bits) -> Bits {
    Bits::pack(sectors.bits().into_iter().map(|sector| words.gate(sector)))
}

/// The tags: find the request's line or a victim, and update the set when the job is `taken`.
#[hardware]
pub fn tags(m: &Module, config: &Config, lookup: TagLookup, flush: Bit, taken: Bit) -> Found {
    let TagLookup { valid: requested, line, written, strobe } = lookup;
    let [touched_words, whole_words] = [Bits::any, Bits::all]
        .map(|test| in_sectors(written, those(strobe.chunks(WORD_BYTES), test)));
    let (sets, ways) = (sets(config), config.l2_ways);
    let walk = Walk::new(m, sets, flush);
    let Walk { clearing, walking, .. } = walk;
    let set = walking.select(remainder(walk.sets_walked.value(), sets), remainder(line, sets));
    let tag = quotient(line, sets);

    let empty = Entry { tag, valid: whole_words, dirty: written }.zeroed();
    let tables: Vec<_> =
        (0..ways).map(|n| DeepTable::new(m, &format!("tags_{n}"), sets, empty)).collect();
    let entries: Vec<_> = tables.iter().map(|table| table.read(set)).collect();
    let histories = DeepTable::new(m, "history", sets, replacement::initial(ways));
    let history = histories.read(set);

    // The comparison of the tags ends late in the cycle, so the victim is chosen beside it, not after it.
    let hit_way = those(&entries, |entry| entry.valid.any() & entry.tag.eq(tag)).gate(!flush);
    let dirty_ways = those(&entries, |entry| entry.dirty.any());
    let victim_way =
        flush.select(lowest_one(dirty_ways), replacement::victim(history, Bits::ones(ways)));
    let way = hit_way.any().select(hit_way, victim_way);
    let victim_entry = first_member(victim_way).choose(&entries);
    let hit_entry =
        one_hot_select(&Vec::from_iter(hit_way.bits().into_iter().zip(entries.clone())));

    // A read needs the whole line. A write needs only the words of which it changes a part.
    let needed_words = written.any().select(touched_words & !whole_words, Bits::ones(LINE_WORDS));
    let complete_ways = those(&entries, |entry| (needed_words & !entry.valid).none());
    let fetches = !flush & needed_words.any() & (hit_way & complete_ways).none();
    let new_entry = Entry {
        tag,
        valid: hit_entry.valid | whole_words | fetches.repeat(LINE_WORDS),
        dirty: hit_entry.dirty | written,
    };

    let emptying_set = walking & clearing.select(high(), dirty_ways.none());
    for (n, table) in tables.iter().enumerate() {
        table.write(
            emptying_set | taken.select(way.bit(n), low()),
            set,
            walking.select(empty, new_entry),
        );
    }
    let new_history = walking.select(replacement::initial(ways), replacement::touch(history, way));
    histories.write(emptying_set | taken, set, new_history);
    walk.update(emptying_set, flush);

    let has_job = !clearing & walking.select(dirty_ways.any(), requested);
    m.assert("a_line_is_in_one_way", has_job.select(hit_way.eq(lowest_one(hit_way)), high()));
    Found {
        valid: has_job,
        set,
        way: first_member(way),
        victim: join(victim_entry.tag, set, sets),
        evicted: victim_entry.valid
            & in_sectors(victim_entry.dirty, hit_way.none().repeat(config.banks)),
        fetches,
        missing: !hit_entry.valid,
        flushed: walk.at_end & !clearing,
    }
}
