//! A direct-mapped cache of instructions or constants, which prefetches the next lines.
//!
//! A lookup answers in the next cycle and never stalls. On a miss the client asks again, ideally
//! once `waiting` has fallen. A line fetched on demand cannot be evicted before its first hit, so
//! clients whose lines collide cannot starve each other.

use super::{Fill, striped, unstriped};
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct Inputs {
    /// The number of an item.
    pub lookup: Valid<Bits>,
    /// Whether the lookup of the last cycle may replace a line, and whether a prefetch may.
    pub may_demand: Bit,
    pub may_prefetch: Bit,
    /// Only while idle.
    pub invalidate: Bit,
    pub fill: Valid<Fill>,
}

#[derive(Clone, Bundle)]
pub struct Outputs {
    pub hit: Bit,
    pub item: Bits,
    /// Set while asking again cannot turn a miss into a hit.
    pub waiting: Bit,
    /// A line that was asked for on demand has yet to be hit, and until then no other will be.
    pub claimed: Bit,
    /// That line is here.
    pub pinned: Bit,
    pub idle: Bit,
}

#[derive(Clone, Bundle)]
pub struct LineRead {
    pub id: Bits,
    pub line: Bits,
}

pub struct Geometry {
    pub bytes: usize,
    pub item_bits: usize,
    /// The ids of its fills, a power of two: one for a line on demand, and the rest for those ahead.
    pub ids: usize,
}

impl Geometry {
    pub fn instructions(config: &Config) -> Self {
        let ids = 1 + config.prefetched_lines();
        Self { bytes: config.instruction_cache_bytes, item_bits: Word::BITS, ids }
    }

    pub fn constants(config: &Config) -> Self {
        Self { bytes: config.constant_cache_bytes, item_bits: WORD_BITS, ids: 2 }
    }
}

pub fn read_only_cache(
    parent: &Module,
    name: &str,
    config: &Config,
    geometry: Geometry,
    inputs: Inputs,
) -> (Outputs, Stream<LineRead>) {
    let m = &parent.child("read_only_cache", name);
    let Inputs { lookup, may_demand, may_prefetch, invalidate, fill } = m.input("", inputs);
    let (lines, ids) = (geometry.bytes / LINE_BYTES, geometry.ids);
    let sector_items = config.sector_bits() / geometry.item_bits;
    let sectors = lines * config.line_sectors();

    let data = m.memory("data", sectors, config.sector_bits(), Collision::Unused);
    let row = remainder(quotient(lookup.value, sector_items), sectors);
    let sector = unstriped(data.read(lookup.valid, row), config.sector_bytes());
    let lookup = lookup.then(m, "lookup", |item| item);
    let item = remainder(lookup.value, sector_items).choose(&sector.chunks(geometry.item_bits));
    let line = quotient(lookup.value, sector_items * config.line_sectors());
    let index = remainder(line, lines);

    // A line gets its tag when it is asked for, and is usable once no fill is aimed at it.
    let tags = DeepTable::new(m, "tags", lines, quotient(line, lines));
    let tagged = m.register_of("tagged", Bits::zero(lines));
    let holds = |line| {
        let index = remainder(line, lines);
        tagged.value().bit_at(index) & tags.read(index).eq(quotient(line, lines))
    };
    let filling = m.register("filling", ids, 0);
    let targets: Vec<_> =
        (0..ids).map(|id| m.unreset_register(&format!("target{id}"), index)).collect();
    let aimed_at = |index: Bits| those(&targets, |target| target.value().eq(index));
    let present = lookup.valid.select(holds(line), low());
    let arriving = (filling.value() & aimed_at(index)).any();
    let hit = present & !arriving;

    let (read, read_source) = m.forward_stream("read", LineRead { id: index_of(ids), line });
    let unused = m.register("demand_unused", 1, 0);
    let demand = lookup.valid & !present & !arriving & !unused.value() & !read.valid & may_demand;

    // Lookups take turns at each distance.
    let turn = if ids > 2 { ring_pointer(m, "turn", ids - 1, present) } else { high() };
    let distance = first_member(turn.append(low()));
    let ahead = m.capture("ahead", present, line + distance.extend(line.width()));
    let try_ahead = m.register("try_ahead", 1, 0);
    let free = !read.valid & !demand;
    try_ahead.load(present | try_ahead.value() & !free);
    let protected = unused.value() & aimed_at(remainder(ahead, lines)).bit(0);
    let prefetching = filling.value() >> 1;
    let contested = (prefetching & aimed_at(remainder(ahead, lines)) >> 1).any();
    let worthwhile =
        !holds(ahead) & !protected & !contested.gate(Bits::from(ids > 2)) & may_prefetch;
    let spare_ids = !prefetching.low(ids - 1);
    let prefetch = (try_ahead.value() & free & spare_ids.any()).select(worthwhile, low());
    let chosen = lowest_one(spare_ids).gate(prefetch).append(demand);

    let asking = demand | prefetch;
    let asked = demand.select(line, ahead);
    let asked_index = remainder(asked, lines);
    tags.write(asking, asked_index, quotient(asked, lines));
    tagged.load_when(asking, tagged.value() | one_hot(asked_index, lines));
    tagged.load_when(invalidate, Bits::zero(lines));
    targets
        .iter()
        .zip(chosen.bits())
        .for_each(|(target, aims)| target.load_when(aims, asked_index));
    unused.load_when(hit & aimed_at(index).bit(0) | invalidate, low());
    unused.load_when(demand, high());
    let id = if ids > 2 { first_member(chosen) } else { prefetch };
    let (ask, _) = m.stream("ask", asking, LineRead { id, line: asked });
    read_source.connect(ask.stage(m, "asked"));

    let target = fill.value.id.choose(&Vec::from_iter(targets.iter().map(Register::value)));
    let row = join(target, fill.value.sector, config.line_sectors());
    data.write(fill.valid, row, striped(fill.value.data, config.sector_bytes()));
    // A cycle late, because a lookup reads the data a cycle before it checks the tag.
    let filled = m.delay("filled", only(fill.valid & fill.value.last, fill.value.id, ids));
    filling.load(filling.value() & !filled | chosen);

    m.assert("fill_was_asked_for", fill.valid.implies(filling.value().bit_at(fill.value.id)));
    m.cover("missed_on_a_prefetch", present & filling.value().bit(1) & aimed_at(index).bit(1));
    let outputs = Outputs {
        hit,
        item,
        waiting: (filling.value().any() | demand) & filled.none(),
        claimed: unused.value(),
        pinned: unused.value() & !filling.value().bit(0),
        idle: filling.value().none() & !try_ahead.value() & !lookup.valid,
    };
    (m.output("", outputs), m.output_stream("read", read))
}
