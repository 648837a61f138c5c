//! The texture cache: direct-mapped, and answering in order.
//!
//! The tags run ahead of the data. A tap that misses takes its line's place at once, asks for the
//! line, and joins a queue with every other tap; so later misses are under way while it waits. The
//! line lands in a buffer, and goes into the array only when that tap leads the queue, after every
//! tap that wanted the line before it. Taps stall when the queue or the buffer is full.

use heddle_isa::control::Counter;

use super::taps::Tap;
use crate::cache::Fill;
use crate::cache::read_only::LineRead;
use crate::common::*;

/// Lines that can be on their way.
pub const IDS: usize = 8;
/// Taps that can wait.
const DEPTH: usize = 64;

pub struct TextureCache {
    /// Each tap, with the sector that holds its texel.
    pub texels: Stream<(Tap, Bits)>,
    pub read: Stream<LineRead>,
    pub events: Events,
    pub idle: Bit,
}

/// A row of tiles is often a multiple of the cache's size, so more of the address is mixed in.
fn place(line: Bits, lines: usize) -> Bits {
    remainder(line, lines) ^ remainder(quotient(line, lines), lines).reverse()
}

/// A counter that goes round the ids.
fn next_id(m: &Module, name: &str, step: Bit) -> Bits {
    let id = m.register_of(name, index_of(IDS));
    id.load_when(step, id.value() + 1);
    id.value()
}

pub fn texture_cache(
    parent: &Module,
    config: &Config,
    taps: Stream<Tap>,
    fill: Valid<Fill>,
    invalidate: Bit,
) -> TextureCache {
    let m = &parent.group("cache");
    let (lines, sectors) = (config.texture_cache_bytes / LINE_BYTES, config.line_sectors());
    let [busy, arrived] = ["busy", "arrived"].map(|name| m.register(name, IDS, 0));

    let line = quotient(taps.payload.address.value, LINE_BYTES);
    let (index, tag) = (place(line, lines), quotient(line, lines));
    let tags = DeepTable::new(m, "tags", lines, tag);
    let tagged = m.register_of("tagged", Bits::zero(lines));
    let absent = !(tagged.value().bit_at(index) & tags.read(index).eq(tag));
    let misses = taps.valid.select(taps.payload.address.valid.select(absent, low()), low());
    let can_ask = m.forward("can_ask", low());
    let may_go = misses.implies(can_ask.value() & !busy.value().all());
    let going = fork(m, "going", taps, &[may_go]).remove(0);
    let (asking, hitting) = (going.fires() & misses, going.fires() & !misses);
    let newest = next_id(m, "newest", asking);
    let (read, has_room) = m.stream("ask", asking, LineRead { id: newest, line });
    can_ask.drive(has_room);
    tags.write(asking, index, tag);
    tagged.load_when(asking, tagged.value() | one_hot(index, lines));
    tagged.load_when(invalidate, Bits::zero(lines));

    let Fill { id, sector, last, data } = fill.value;
    let buffer = m.table("buffer", IDS * sectors, data);
    buffer.write(fill.valid, join(id, sector, sectors), data);

    let queue = going.map(|tap| (tap, misses)).queue(m, "waiting", DEPTH);
    let (tap, missed) = queue.payload.clone();
    let index = place(quotient(tap.address.value, LINE_BYTES), lines);
    let copied = m.register("sectors_copied", count_width(sectors), 0);
    let lacks = queue.valid.select(missed & !copied.value().top(), low());
    let copying = m.forward("copying", low());
    let completing = copying.value() & copied.value().eq(sectors as u64 - 1);
    let oldest = next_id(m, "oldest", completing);
    copying.drive(lacks & arrived.value().bit_at(oldest));
    let ready = fork(m, "ready", queue, &[!lacks]).remove(0);
    copied.load_when(copying.value(), copied.value() + 1);
    copied.load_when(ready.fires(), copied.value().zeroed());
    let freed = only(completing, oldest, IDS);
    busy.load(busy.value() & !freed | only(asking, newest, IDS));
    arrived.load(arrived.value() & !freed | only(fill.valid & last, id, IDS));

    let array = m.memory("data", lines * sectors, data.width(), Collision::Unused);
    let [from, to] = [oldest, index].map(|line| join(line, copied.value(), sectors));
    array.write(copying.value(), to, buffer.read(from));
    let row = join(index, quotient(tap.address.value, config.sector_bytes()), sectors);
    let data = array.read(ready.fires(), row);

    m.assert("fill_was_asked_for", fill.valid.implies(busy.value().bit_at(id)));
    m.cover("missed_behind_a_miss", asking & busy.value().any());
    let mut events = Events::default();
    events.count(Counter::TextureHits, hitting);
    events.count(Counter::TextureMisses, asking);
    TextureCache {
        texels: ready.map(|(tap, _)| tap).stage(m, "texel").map(|tap| (tap, data)),
        read: read.stage(m, "asked"),
        events,
        idle: busy.value().none(),
    }
}
