//! The texture cache: direct-mapped, and answering in order.
//!
//! ```text
//! 1. look up the tag ─► queue ─► 2. copy the line in, if the tap missed, and read the data
//! ```
//!
//! The tags run ahead of the data. Say the array holds line A, and a tap of A is followed by a tap of line B,
//! which has the same index. The second tap gives the tag to B at once, asks for B, and queues behind the first,
//! so that later misses can be under way too. When B arrives it waits in a buffer. It is copied into the array
//! only when the second tap leads the queue, and by then the first has read A.
//!
//! Taps stall when the queue or the buffer is full.

use heddle_isa::control::Counter;

use super::taps::{Tap, TapData};
use crate::cache::Fill;
use crate::cache::read_only::LineRead;
use crate::common::*;

/// How many lines can be on their way.
pub const IDS: usize = 8;
/// How many taps can wait.
const DEPTH: usize = 64;

pub struct TextureCache {
    pub texels: Stream<TapData>,
    pub read: Stream<LineRead>,
    pub events: Events,
    pub idle: Bit,
}

/// The index of a line. A row of tiles is often a multiple of the cache's size, so more of the address is mixed in.
fn index_of_line(line: Bits, lines: usize) -> Bits {
    remainder(line, lines) ^ remainder(quotient(line, lines), lines).reverse()
}

/// A tap in the queue.
#[derive(Clone, Bundle)]
struct WaitingTap {
    tap: Tap,
    /// It has asked for its line.
    missed: Bit,
}

/// Cache, stage 1: look the tap's line up. A miss takes the tag, and asks for the line under the next id.
#[hardware]
fn look_up(
    m: &Module,
    lines: usize,
    taps: Stream<Tap>,
    has_free_id: Bit,
    invalidate: Bit,
) -> (Stream<WaitingTap>, Stream<LineRead>) {
    let line = quotient(taps.payload.address.value, LINE_BYTES);
    let (index, tag) = (index_of_line(line, lines), quotient(line, lines));
    let tags = DeepTable::new(m, "tags", lines, tag);
    /// A bit for each line of the cache, set if its tag is valid.
    let tagged = m.register_of("tagged", Bits::zero(lines));
    let absent = !(tagged.value().bit_at(index) & tags.read(index).eq(tag));
    let misses = taps.valid.select(taps.payload.address.valid.select(absent, low()), low());

    let can_ask = m.forward("can_ask", low());
    let may_go = misses.implies(can_ask.value() & has_free_id);
    let going = fork(m, "going", taps, &[may_go]).remove(0);
    let asking = going.fires() & misses;
    let (read, has_room) =
        m.stream("ask", asking, LineRead { id: wrapping_counter(m, "newest", IDS, asking), line });
    can_ask.drive(has_room);
    tags.write(asking, index, tag);
    tagged.load_when(asking, tagged.value() | one_hot(index, lines));
    tagged.load_when(invalidate, Bits::zero(lines));
    (going.map(|tap| WaitingTap { tap, missed: misses }), read)
}

/// Cache, stage 2: read the oldest tap's sector. If it missed, first copy its line from the buffer, a
/// sector a cycle. Gives also the id whose line has now been copied, one-hot.
#[hardware]
fn read_data(
    m: &Module,
    config: &Config,
    queue: Stream<WaitingTap>,
    fill: &Valid<Fill>,
    arrived: Bits,
) -> (Stream<TapData>, Bits) {
    let (lines, sectors) = (config.texture_cache_bytes / LINE_BYTES, config.line_sectors());
    let Fill { id, sector, data, .. } = fill.value;
    let buffer = m.table("buffer", IDS * sectors, data);
    buffer.write(fill.valid, join(id, sector, sectors), data);

    let WaitingTap { tap, missed } = queue.payload.clone();
    let index = index_of_line(quotient(tap.address.value, LINE_BYTES), lines);
    let copied = m.register("sectors_copied", count_width(sectors), 0);
    let lacks_line = queue.valid.select(missed & !copied.value().top(), low());
    let copying = m.forward("copying", low());
    let completing = copying.value() & copied.value().eq(sectors as u64 - 1);
    let oldest = wrapping_counter(m, "oldest", IDS, completing);
    copying.drive(lacks_line & arrived.bit_at(oldest));
    let ready = fork(m, "ready", queue, &[!lacks_line]).remove(0);
    copied.load_when(copying.value(), copied.value() + 1);
    copied.load_when(ready.fires(), copied.value().zeroed());

    let array = m.memory("data", lines * sectors, data.width(), Collision::Unused);
    let [from, to] = [oldest, index].map(|line| join(line, copied.value(), sectors));
    array.write(copying.value(), to, buffer.read(from));
    let row = join(index, quotient(tap.address.value, config.sector_bytes()), sectors);
    let sector = array.read(ready.fires(), row);
    let texels = ready.map(|it| it.tap).stage(m, "texel").map(|tap| TapData { tap, sector });
    (texels, only(completing, oldest, IDS))
}

/// The texture cache, which answers every tap in order.
#[hardware]
pub fn texture_cache(
    parent: &Module,
    config: &Config,
    taps: Stream<Tap>,
    fill: Valid<Fill>,
    invalidate: Bit,
) -> TextureCache {
    let m = &parent.group("cache");
    /// A bit for each id, set from the miss until its line has been copied into the array.
    let busy = m.register("busy", IDS, 0);
    /// A bit for each id, set once its whole line is in the buffer.
    let arrived = m.register("arrived", IDS, 0);

    let lines = config.texture_cache_bytes / LINE_BYTES;
    let (looked_up, read) = look_up(m, lines, taps, !busy.value().all(), invalidate);
    let hitting = looked_up.fires() & !looked_up.payload.missed;
    let queue = looked_up.queue(m, "waiting", DEPTH);
    let (texels, freed) = read_data(m, config, queue, &fill, arrived.value());
    let Fill { id, last, .. } = fill.value;
    busy.load(busy.value() & !freed | only(read.valid, read.payload.id, IDS));
    arrived.load(arrived.value() & !freed | only(fill.valid & last, id, IDS));

    m.assert("fill_was_asked_for", fill.valid.implies(busy.value().bit_at(id)));
    m.cover("missed_behind_a_miss", read.valid & busy.value().any());
    let mut events = Events::default();
    events.count(Counter::TextureHits, hitting);
    events.count(Counter::TextureMisses, read.valid);
    TextureCache { texels, read: read.stage(m, "asked"), events, idle: busy.value().none() }
}
