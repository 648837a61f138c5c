//! The L2's tags, read within the cycle, and what they make of a request.
//!
//! After reset they are cleared, a set a cycle. A flush walks the sets too, and stops at each dirty
//! line to offer its eviction.

use super::sets;
use crate::cache::replacement;
use crate::common::*;

#[derive(Clone, Copy, Bundle)]
struct Entry {
    tag: Bits,
    /// A set of the line's words.
    valid: Bits,
    /// A set of its sectors.
    dirty: Bits,
}

pub struct Lookup {
    pub valid: Bit,
    pub line: Bits,
    /// The set of the sector that it writes; empty for a read.
    pub written: Bits,
    /// The bytes that it writes there.
    pub strobe: Bits,
}

pub struct Found {
    /// There is a job to do.
    pub valid: Bit,
    pub set: Bits,
    pub way: Bits,
    /// The words to write back from that way, if any, and their line.
    pub evicted: Bits,
    pub victim: Bits,
    pub fetches: Bit,
    /// The words of the wanted line that the cache lacks.
    pub missing: Bits,
    /// The flush has been through every set.
    pub flushed: Bit,
}

/// `taken` says that the job goes ahead.
pub fn tags(m: &Module, config: &Config, lookup: Lookup, flush: Bit, taken: Bit) -> Found {
    let Lookup { valid, line, written, strobe } = lookup;
    let in_sectors =
        |set: Bits, words: Bits| Bits::pack(set.bits().into_iter().map(|it| words.gate(it)));
    let [touched, replaced] = [Bits::any, Bits::all]
        .map(|test| in_sectors(written, those(strobe.chunks(WORD_BYTES), test)));
    let (sets, ways) = (sets(config), config.l2_ways);
    let started = m.register("cleared", 1, 0);
    let walked = m.register("sets_walked", log2(sets) + 1, 0);
    let (clearing, flushed) = (!started.value(), walked.value().top());
    let walking = (clearing | flush) & !flushed;
    let set = walking.select(remainder(walked.value(), sets), remainder(line, sets));

    let empty = Entry { tag: quotient(line, sets), valid: replaced, dirty: written }.zeroed();
    let tables: Vec<_> =
        (0..ways).map(|n| DeepTable::new(m, &format!("tags_{n}"), sets, empty)).collect();
    let entries: Vec<_> = tables.iter().map(|table| table.read(set)).collect();
    let histories = DeepTable::new(m, "history", sets, replacement::initial(ways));
    let history = histories.read(set);

    let tag = quotient(line, sets);
    let holding = those(&entries, |entry| entry.valid.any() & entry.tag.eq(tag)).gate(!flush);
    let dirty = those(&entries, |entry| entry.dirty.any());
    // The tags' comparison comes late, so all that can be is worked out beside it.
    let other = flush.select(lowest_one(dirty), replacement::victim(history, Bits::ones(ways)));
    let (way, old) = (holding.any().select(holding, other), first_member(other).choose(&entries));
    let kept = one_hot_select(&Vec::from_iter(holding.bits().into_iter().zip(entries.clone())));
    let needed = written.any().select(touched & !replaced, Bits::ones(LINE_WORDS));
    let complete = those(&entries, |entry| (needed & !entry.valid).none());
    let fetches = !flush & needed.any() & (holding & complete).none();
    let new = Entry {
        tag,
        valid: kept.valid | replaced | fetches.repeat(LINE_WORDS),
        dirty: kept.dirty | written,
    };

    let passing = walking & clearing.select(high(), dirty.none());
    for (n, table) in tables.iter().enumerate() {
        table.write(passing | taken.select(way.bit(n), low()), set, walking.select(empty, new));
    }
    let history = walking.select(replacement::initial(ways), replacement::touch(history, way));
    histories.write(passing | taken, set, history);
    walked.load_when(passing, walked.value() + 1);
    walked.load_when(flushed & (clearing | !flush), walked.value().zeroed());
    started.load_when(flushed, high());

    let valid = !clearing & walking.select(dirty.any(), valid);
    m.assert("a_line_is_in_one_way", valid.select(holding.eq(lowest_one(holding)), high()));
    Found {
        valid,
        set,
        way: first_member(way),
        victim: join(old.tag, set, sets),
        evicted: old.valid & in_sectors(old.dirty, holding.none().repeat(config.banks)),
        fetches,
        missing: !kept.valid,
        flushed: flushed & !clearing,
    }
}
