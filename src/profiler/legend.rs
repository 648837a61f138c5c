//! What the page's colours mean.
//!
//! The colours differ in lightness as well as in hue, so that readers who confuse red and green can
//! tell them apart too.

use serde::Serialize;

#[derive(Serialize)]
pub struct Entry {
    name: &'static str,
    colour: &'static str,
    meaning: &'static str,
}

const fn entry(name: &'static str, colour: &'static str, meaning: &'static str) -> Entry {
    Entry { name, colour, meaning }
}

/// What a warp or a scheduler does in a cycle.
pub const STATES: [Entry; 9] = [
    entry("issuing", "#000000", "starts an instruction; gaps are inactive lanes"),
    entry("load", "#d42a20", "waits for the value of a load, atomic or texture sample"),
    entry("result", "#1c46c8", "waits for the result of earlier arithmetic"),
    entry("lanes_busy", "#7fc8ff", "waits for room in the queue before the arithmetic lanes"),
    entry("memory_busy", "#ffd21f", "waits for room in the load/store unit's queue"),
    entry("barrier", "#4fc98a", "waits for the rest of its block"),
    entry("fetch", "#b060e0", "waits for its next instruction, after a branch or a cache miss"),
    entry("not_picked", "#dcdcdc", "is ready, but the scheduler picks another warp"),
    entry("no_warp", "#666666", "the scheduler has no warp; an empty slot is left blank"),
];

/// Where an instruction is, in the order in which it gets there.
pub const STAGES: [Entry; 3] = [
    entry("in its buffer", "#f0d9b0", "decoded, and not yet issued"),
    entry("reading operands", "#e08a2c", "issued, and in an operand collector"),
    entry("executing", "#6b3410", "in the lanes or in memory, until its result is written"),
];
