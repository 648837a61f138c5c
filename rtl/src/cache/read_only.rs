//! A direct-mapped cache of instructions or constants, which prefetches the next lines unless it is compact.
//!
//! ```text
//! 1. read the data ─► 2. check the tag ─► on a miss, ask for the line; on a hit, for the next one
//! ```
//!
//! Say a client looks up an item of line 7, which is absent. `hit` stays low, `waiting` rises, and the cache
//! asks memory for line 7. That is a *demand* fetch. When the line has arrived `waiting` falls, and the
//! client looks the item up again and hits. Lookups of line 7 also start a *prefetch* of line 8.
//!
//! A lookup answers in the next cycle and never stalls. A line fetched on demand cannot be evicted before
//! its first hit, so clients whose lines collide cannot starve each other.

use super::{Fill, striped, unstriped};
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct ReadOnlyInputs {
    /// The number of the item, an instruction or a word, that is wanted.
    pub lookup: Valid<Bits>,
    /// There may be a lookup. This enables the data's RAM, which cannot wait until that is certain.
    pub may_look: Bit,
    /// If the lookup of the last cycle misses, its line may be fetched.
    pub may_demand: Bit,
    /// A prefetch may replace a line.
    pub may_prefetch: Bit,
    /// Forget every line. It may be high only while the cache is idle.
    pub invalidate: Bit,
    /// Part of a line that was asked for.
    pub fill: Valid<Fill>,
}

#[derive(Clone, Bundle)]
pub struct ReadOnlyOutputs {
    /// The lookup of the last cycle has found its item.
    pub hit: Bit,
    /// The item that it found.
    pub item: Bits,
    /// A line is on its way, and none has just arrived, so repeating a lookup that missed is of no use.
    pub waiting: Bit,
    /// A line that was fetched on demand has not been hit yet. Until it is, no other is fetched on demand.
    pub claimed: Bit,
    /// The claimed line has arrived, and is kept until its first hit.
    pub pinned: Bit,
    /// No lookup, fetch or prefetch is under way.
    pub idle: Bit,
}

/// A request to memory for one line.
#[derive(Clone, Bundle)]
pub struct LineRead {
    /// The id that its fills will carry.
    pub id: Bits,
    /// The number of the line.
    pub line: Bits,
}

pub struct Geometry {
    pub bytes: usize,
    pub item_bits: usize,
    /// How many lines it can be fetching, a power of two. Id 0 is for demand, and the rest for prefetches.
    pub ids: usize,
}

#[hardware]
impl Geometry {
    pub fn instructions(config: &Config) -> Self {
        let ids = 1 + config.prefetched_lines();
        Self {
            bytes: config.instruction_cache_bytes,
            item_bits: 8 * config.instruction_bytes(),
            ids,
        }
    }

    pub fn constants(config: &Config) -> Self {
        Self {
            bytes: config.constant_cache_bytes,
            item_bits: WORD_BITS,
            ids: config.queue_depth(2),
        }
    }
}

const MIXED_BITS: usize = 2;

/// Where a line goes in a cache of so many `lines`. Its two highest bits, which for a constant are its bank, are
/// mixed in. Otherwise a kernel's first parameters and its first literals would keep evicting each other.
#[track_caller]
fn index_of_line(line: Bits, lines: usize) -> Bits {
    remainder(line, lines) ^ line.high(MIXED_BITS).extend(log2(lines)).reverse()
}

/// The tags, and the miss status holding registers (MSHRs): one for each id that a fetch can have.
///
/// A line gets its tag as soon as it is asked for, and is usable once no MSHR is filling it.
struct Directory {
    lines: usize,
    tags: DeepTable<Bits>,
    tagged: Register<Bits>,
    filling: Register<Bits>,
    targets: Vec<Register<Bits>>,
    demand_unused: Register<Bits>,
}

#[hardware]
impl Directory {
    /// The tags and the MSHRs.
    fn new(m: &Module, lines: usize, ids: usize, line: Bits) -> Self {
        let tags = DeepTable::new(m, "tags", lines, quotient(line, lines));
        /// A bit for each line of the cache, set if its tag is valid.
        let tagged = m.register_of("tagged", Bits::zero(lines));
        /// A bit for each MSHR, set while its line is on its way.
        let filling = m.register("filling", ids, 0);
        /// For each MSHR, the line of the cache that it fills.
        let targets: Vec<_> = (0..ids)
            .map(|id| m.unreset_register(&format!("target{id}"), remainder(line, lines)))
            .collect();
        /// The line that was last fetched on demand has not been hit yet.
        let demand_unused = m.register("demand_unused", 1, 0);
        Self { lines, tags, tagged, filling, targets, demand_unused }
    }

    /// Whether a line of memory has its tag in the cache. Its data may still be on its way.
    fn holds(&self, line: Bits) -> Bit {
        let index = index_of_line(line, self.lines);
        self.tagged.value().bit_at(index) & self.tags.read(index).eq(quotient(line, self.lines))
    }

    /// A bit for each MSHR, set if its target is where this line of memory would go.
    fn aimed_at(&self, line: Bits) -> Bits {
        those(&self.targets, |target| target.value().eq(index_of_line(line, self.lines)))
    }

    /// Gives a line that is being asked for its tag, and the MSHR that is `chosen`, one-hot.
    fn allocate(&self, asked: &Valid<Bits>, chosen: Bits, invalidate: Bit) {
        let index = index_of_line(asked.value, self.lines);
        self.tags.write(asked.valid, index, quotient(asked.value, self.lines));
        self.tagged.load_when(asked.valid, self.tagged.value() | one_hot(index, self.lines));
        self.tagged.load_when(invalidate, Bits::zero(self.lines));
        for (target, is_chosen) in self.targets.iter().zip(chosen.bits()) {
            target.load_when(is_chosen, index);
        }
    }
}

/// The data, in rows of one sector. If an item is wider than that, its sectors lie side by side in several arrays.
#[hardware]
fn data_arrays(m: &Module, config: &Config, geometry: &Geometry) -> Vec<Memory> {
    let count = geometry.item_bits.div_ceil(config.sector_bits());
    let rows = geometry.bytes / config.sector_bytes() / count;
    (0..count).map(|_| m.memory("data", rows, config.sector_bits(), Collision::Unused)).collect()
}

/// Stage 1: read the row that would hold the item. Gives the lookup a cycle later, as the number of
/// its line, and the item.
#[hardware]
fn read_data(
    m: &Module,
    config: &Config,
    geometry: &Geometry,
    data: &[Memory],
    (lookup, may_look): (Valid<Bits>, Bit),
) -> (Valid<Bits>, Bits) {
    let (lines, line_rows) = (geometry.bytes / LINE_BYTES, config.line_sectors() / data.len());
    let row_items = data.len() * config.sector_bits() / geometry.item_bits;
    // A short pc leaves no bits for the tag of a large cache.
    let least_bits = log2(lines * line_rows * row_items) + MIXED_BITS;
    let lookup = lookup.map(|item| item.extend(item.width().max(least_bits)));
    let wanted = quotient(lookup.value, row_items);
    let row = join(index_of_line(quotient(wanted, line_rows), lines), wanted, line_rows);
    let items = those(data, |array| unstriped(array.read(may_look, row), config.sector_bytes()));
    let lookup = lookup.then(m, "lookup", |item| item);
    let item = remainder(lookup.value, row_items).choose(&items.chunks(geometry.item_bits));
    (lookup.map(|item| quotient(item, row_items * line_rows)), item)
}

/// Prefetch: after a lookup whose line is `present`, try a line ahead of it, once the way to memory is
/// `free`. Gives that line, valid if it is asked for now; the spare MSHR that it takes, one-hot; and
/// whether a try is pending.
#[hardware]
fn prefetch(
    m: &Module,
    directory: &Directory,
    present: Valid<Bits>,
    free: Bit,
    may_prefetch: Bit,
) -> (Valid<Bits>, Bits, Bit) {
    let ids = directory.targets.len();
    // With several MSHRs for prefetches, successive lookups try the distances 1, 2 and so on in turn.
    let turn = if ids > 2 { ring_pointer(m, "turn", ids - 1, present.valid) } else { high() };
    let distance = first_member(turn.append(low())).extend(present.value.width());
    /// The line to prefetch next.
    let ahead = m.capture("ahead", present.valid, present.value + distance);
    /// A lookup has named a line ahead, which has not been tried yet.
    let try_ahead = m.register("try_ahead", 1, 0);
    try_ahead.load(present.valid | try_ahead.value() & !free);

    let prefetching = directory.filling.value() >> 1;
    let would_evict_demand = directory.demand_unused.value() & directory.aimed_at(ahead).bit(0);
    let would_evict_prefetch =
        (prefetching & directory.aimed_at(ahead) >> 1).any().gate(Bits::from(ids > 2));
    let worthwhile =
        !directory.holds(ahead) & !would_evict_demand & !would_evict_prefetch & may_prefetch;
    let arriving = prefetching.bit(0) & directory.aimed_at(present.value).bit(1);
    m.cover("missed_on_a_prefetch", present.valid & arriving);
    let spare_mshrs = !prefetching.low(ids - 1);
    let prefetches = (try_ahead.value() & free & spare_mshrs.any()).select(worthwhile, low());
    (
        Valid { valid: prefetches, value: ahead },
        lowest_one(spare_mshrs).gate(prefetches),
        try_ahead.value(),
    )
}

/// Fill: write a sector from memory into the line of its MSHR. Gives the MSHR whose line is complete,
/// one-hot. That comes a cycle late, because a lookup reads the data a cycle before it checks the tag.
#[hardware]
fn write_fill(
    m: &Module,
    config: &Config,
    directory: &Directory,
    data: &[Memory],
    fill: Valid<Fill>,
) -> Bits {
    let Fill { id, sector, last, data: contents } = fill.value;
    let target = id.choose(&Vec::from_iter(directory.targets.iter().map(Register::value)));
    let fill_row = quotient(join(target, sector, config.line_sectors()), data.len());
    let filled_array = only(fill.valid, remainder(sector, data.len()), data.len());
    for (array, is_filled) in data.iter().zip(filled_array.bits()) {
        array.write(is_filled, fill_row, striped(contents, config.sector_bytes()));
    }
    m.assert("fill_was_asked_for", fill.valid.implies(directory.filling.value().bit_at(id)));
    m.delay("filled", only(fill.valid & last, id, directory.targets.len()))
}

/// A direct-mapped cache that answers a lookup in the next cycle. After a miss it fetches the line, and
/// the client must look the item up again.
#[hardware]
pub fn read_only_cache(
    parent: &Module,
    name: &str,
    config: &Config,
    geometry: Geometry,
    inputs: ReadOnlyInputs,
) -> (ReadOnlyOutputs, Stream<LineRead>) {
    let m = &parent.child("read_only_cache", name);
    let ReadOnlyInputs { lookup, may_look, may_demand, may_prefetch, invalidate, fill } =
        m.input("", inputs);
    let (data, ids) = (data_arrays(m, config, &geometry), geometry.ids);
    let (Valid { valid: looking, value: line }, item) =
        read_data(m, config, &geometry, &data, (lookup, may_look));

    let directory = Directory::new(m, geometry.bytes / LINE_BYTES, ids, line);
    let Directory { filling, demand_unused, .. } = &directory;
    let present = looking.select(directory.holds(line), low());
    let arriving = (filling.value() & directory.aimed_at(line)).any();
    let hit = present & !arriving;

    let (read, read_source) = m.forward_stream("read", LineRead { id: index_of(ids), line });
    let demand = looking & !present & !arriving & !demand_unused.value() & !read.valid & may_demand;
    demand_unused.load_when(hit & directory.aimed_at(line).bit(0) | invalidate, low());
    demand_unused.load_when(demand, high());
    let found = Valid { valid: present, value: line };
    let (prefetched, chosen_mshr, prefetch_pending) = if ids == 1 {
        (Valid::never(line), demand, low())
    } else {
        let (prefetched, spare_mshr, pending) =
            prefetch(m, &directory, found, !read.valid & !demand, may_prefetch);
        (prefetched, spare_mshr.append(demand), pending)
    };

    let wanted =
        Valid { valid: demand | prefetched.valid, value: demand.select(line, prefetched.value) };
    directory.allocate(&wanted, chosen_mshr, invalidate);
    let id = if ids > 2 { first_member(chosen_mshr) } else { prefetched.valid };
    let (ask, _) = m.stream("ask", wanted.valid, LineRead { id, line: wanted.value });
    read_source.connect(ask.stage(m, "asked"));

    let filled = write_fill(m, config, &directory, &data, fill);
    filling.load(filling.value() & !filled | chosen_mshr);

    let outputs = ReadOnlyOutputs {
        hit,
        item,
        waiting: (filling.value().any() | demand) & filled.none(),
        claimed: demand_unused.value(),
        pinned: demand_unused.value() & !filling.value().bit(0),
        idle: filling.value().none() & !prefetch_pending & !looking,
    };
    (m.output("", outputs), m.output_stream("read", read))
}
