//! A queue in front of each memory, so that one which stalls does not hold up the others.
//!
//! Say the L1 has no room for another miss. Passes for it gather in its queue, while later passes for shared
//! memory go on. The coalescer stops only when it comes to a pass whose queue has no credit left. Each queue
//! keeps its passes in order, which is what orders the loads and stores of one address. A pass takes a cycle.

use heddle_isa::{Opcode, field};

use super::cached_port::CachedPass;
use super::coalescer::{Memories, Pass};
use super::constant_port::ConstantPass;
use super::data::Routed;
use super::prefetch::Origin;
use super::shared_memory::SharedRequest;
use crate::atomic::Atomic;
use crate::cache::StoreData;
use crate::common::*;
use crate::pipeline::AccessHeader;
use crate::texture::TextureRequest;

/// Enough for a pass in every cycle.
const DEPTH: usize = 4;
/// The L1 stalls for longer. An FPGA's smallest RAM is as deep as this anyway.
const CACHED_DEPTH: usize = 16;

pub struct Queues {
    pub shared: Stream<SharedRequest>,
    pub cached: Stream<CachedPass>,
    pub constant: Stream<ConstantPass>,
    pub texture: Option<Stream<TextureRequest>>,
    /// The memories whose queues have room.
    pub credits: Memories,
    pub idle: Bit,
}

/// A pass for shared memory, but for a store's data.
#[derive(Clone, Bundle)]
struct SharedPass {
    write: Bit,
    atomic: Option<Valid<Atomic>>,
    rows: Vec<Valid<Bits>>,
    tag: Bits,
}

/// A pass for the L1, but for a store's data.
#[derive(Clone, Bundle)]
struct DevicePass {
    fence: Bit,
    write: Bit,
    volatile: Bit,
    address: Bits,
    atomic: Option<Valid<Atomic>>,
    tag: Bits,
    origin: Option<Origin>,
}

/// The data of the oldest store in a queue. Loads take no entry here, which saves power and simulation time.
#[hardware]
fn stores(m: &Module, depth: usize, entering: Bit, routed: &Routed, leaving: Bit) -> StoreData {
    let entering = Valid { valid: entering.select(routed.write, low()), value: routed.store };
    let queue = entering.queue(m, "stores", depth);
    queue.accept(leaving);
    queue.payload
}

#[hardware]
fn for_shared_memory(
    m: &Module,
    depth: usize,
    entering: Bit,
    routed: &Routed,
) -> Stream<SharedRequest> {
    let Routed { write, atomic, rows, tag, .. } = routed.clone();
    let pass = SharedPass { write, atomic, rows, tag: tag.to_bits() };
    let queue = Valid { valid: entering, value: pass }.queue(m, "passes", depth);
    let store_leaves = queue.fires().select(queue.payload.write, low());
    let StoreData { data, strobe } = stores(m, depth, entering, routed, store_leaves);
    queue.map(|SharedPass { write, atomic, rows, tag }| SharedRequest {
        write,
        atomic,
        rows,
        data,
        strobe,
        tag,
    })
}

#[hardware]
fn for_l1(
    m: &Module,
    config: &Config,
    entering: Bit,
    &AccessHeader { word, warp, pc, .. }: &AccessHeader,
    routed: &Routed,
) -> Stream<CachedPass> {
    let Routed { write, address, atomic, tag, .. } = routed.clone();
    let fence = word.is(Opcode::Fence) & Bits::from(config.sms > 1);
    let pass = DevicePass {
        fence,
        write,
        volatile: word.flag(field::VOLATILE),
        address: address.low(config.address_bits),
        atomic,
        tag: tag.to_bits(),
        origin: config.prefetcher.then_some(Origin { warp, pc }),
    };
    let depth = config.queue_depth(CACHED_DEPTH);
    let queue = Valid { valid: entering, value: pass }.queue(m, "passes", depth);
    let store_leaves = queue.fires().select(queue.payload.write, low());
    let store = stores(m, depth, entering, routed, store_leaves);
    queue.map(|DevicePass { fence, write, volatile, address, atomic, tag, origin }| CachedPass {
        fence,
        write,
        volatile,
        address,
        atomic,
        store,
        tag,
        origin,
    })
}

#[hardware]
fn for_texture_unit(
    m: &Module,
    depth: usize,
    entering: Bit,
    word: Word,
    routed: &Routed,
) -> Stream<TextureRequest> {
    let operands = routed.store.data.chunks(WORD_BITS);
    let gathers = word.is(Opcode::Tld4);
    let request = TextureRequest {
        // A gather's coordinates are floats, whose code is zero.
        kind: word.get(field::COORDINATES).gate(!gathers),
        deep: word.is(Opcode::Tex3),
        gather: Valid { valid: gathers, value: word.get(field::COMPONENT) },
        flush: word.get(field::FLUSH),
        coordinates: [operands[0], operands[1], routed.address],
        handle: operands[3].append(operands[2]),
        tag: routed.tag.to_bits(),
    };
    Valid { valid: entering, value: request }.queue(m, "passes", depth)
}

/// The queues: a pass spends its memory's credit as it is `formed`, and enters a cycle later as `routed`.
#[hardware]
pub fn queues(
    m: &Module,
    config: &Config,
    formed: &Valid<Pass>,
    pass: &Valid<Pass>,
    header: &AccessHeader,
    routed: &Routed,
) -> Queues {
    let [spending, entering] =
        [formed, pass].map(|it| it.valid.select(it.value.target, it.value.target.zeroed()));
    let [depth, cached_depth] = [DEPTH, CACHED_DEPTH].map(|it| config.queue_depth(it));
    let shared = for_shared_memory(&m.group("to_shared"), depth, entering.shared, routed);
    let cached = for_l1(&m.group("to_l1"), config, entering.cached, header, routed);
    let constant = ConstantPass {
        address: routed.address.low(field::B_CONSTANT.span.width),
        tag: routed.tag.to_bits(),
    };
    let constant =
        Valid { valid: entering.constant, value: constant }.queue(m, "to_constants", depth);
    let texture = config.has_textures().then(|| {
        for_texture_unit(&m.group("to_texture"), depth, entering.texture, header.word, routed)
    });

    let mut waiting: Vec<Bit> = Vec::new();
    let mut has_credit = |name, depth, spending, returning| {
        let credits = Credits::new(m, name, depth);
        credits.update(spending, returning);
        waiting.push(credits.outstanding());
        credits.any()
    };
    let credits = Memories {
        shared: has_credit("shared", depth, spending.shared, shared.fires()),
        cached: has_credit("cached", cached_depth, spending.cached, cached.fires()),
        constant: has_credit("constant", depth, spending.constant, constant.fires()),
        texture: texture
            .as_ref()
            .map_or(high(), |it| has_credit("texture", depth, spending.texture, it.fires())),
    };
    Queues { shared, cached, constant, texture, credits, idle: !any_of(waiting) }
}
