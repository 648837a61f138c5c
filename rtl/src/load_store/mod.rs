//! The load/store unit, which all partitions of an SM share.
//!
//! ```text
//!                                          ┌─► shared memory ──┐
//! address ─► check ─► coalescer ─► route ──┼─► L1 ─────────────┼─► return crossbar
//!                                          └─► constant cache ─┘
//! ```
//!
//! It takes an access every other cycle, and makes a pass through one memory each cycle. Passes
//! keep their order up to the memories, which is what orders loads, stores and barriers. Only the
//! answers to L1 misses come late. A memory that stalls holds up everything behind it.

mod address;
mod coalescer;
mod constant_port;
mod deliver;
mod route;
mod shared_memory;

use heddle_isa::control::Counter;

use self::coalescer::Target;
use crate::cache::l1::l1_cache;
use crate::cache::read_only::LineRead;
use crate::cache::{Fill, MemoryRequest};
use crate::common::*;

/// What the threads of an access have in common.
#[derive(Clone, Bundle)]
pub struct Header {
    pub word: Word,
    pub pc: Bits,
    pub warp: Bits,
    /// The line of shared memory at which the block's begins.
    pub shared_base: Bits,
    /// A load's slot in its partition.
    pub slot: Bits,
    /// Which word of its vector a store carries.
    pub element: Bits,
    /// Which run of `memory_lanes` threads of the warp.
    pub group: Bits,
}

#[derive(Clone, Bundle)]
pub struct Access {
    pub header: Header,
    pub threads: Bits,
    pub addresses: Vec<Bits>,
    pub data: Vec<Bits>,
}

/// One word of a load, for some threads of one group.
#[derive(Clone, Bundle)]
pub struct Piece {
    pub slot: Bits,
    pub word: Bits,
    pub group: Bits,
    pub threads: Bits,
    /// Where a narrow value lies in each thread's word.
    pub bytes: Vec<Bits>,
    pub data: Vec<Bits>,
}

impl Piece {
    pub fn shape(config: &Config) -> Self {
        let lanes = config.memory_lanes();
        Self {
            slot: index_of(config.loads_in_flight),
            word: Bits::zero(2),
            group: index_of(config.groups()),
            threads: Bits::zero(lanes),
            bytes: vec![index_of(WORD_BYTES); lanes],
            data: words(lanes),
        }
    }
}

#[derive(Clone, Bundle)]
pub struct Inputs {
    pub launch: Launch,
    pub starting: Bit,
    pub data_fill: Valid<Fill>,
    pub constant_fill: Valid<Fill>,
}

pub struct LoadStoreUnit {
    /// For each partition.
    pub pieces: Vec<Stream<Piece>>,
    pub memory: Stream<MemoryRequest>,
    pub constant_read: Stream<LineRead>,
    pub fault: Valid<Fault>,
    pub events: Events,
    pub idle: Bit,
}

/// `accesses` has a stream for each partition.
pub fn load_store_unit(
    parent: &Module,
    config: &Config,
    inputs: Inputs,
    accesses: Vec<Stream<Access>>,
) -> LoadStoreUnit {
    let m = &parent.child("load_store_unit", "load_store_unit");
    let Inputs { launch, starting, data_fill, constant_fill } = m.input("", inputs);
    let accesses = accesses.into_iter().enumerate();
    let accesses = accesses.map(|(n, access)| m.input_stream(&format!("access{n}"), access));

    let addressed = address::generate(m, arbitrate(m, "partitions", accesses.collect()));
    let mut busy = vec![addressed.valid];
    let (checked, fault) = address::check(m, config, &launch, addressed);
    busy.push(checked.valid);
    let (passes, mut events) = coalescer::coalesce(m, config, checked);
    busy.push(passes.valid);
    let routed = route::route(m, config, &launch, passes);
    busy.push(routed.valid);

    let target = routed.payload.target;
    let targets = [Target::Shared, Target::Cached, Target::Constant].map(|it| target.is(it));
    let mut branches = fork(m, "target", routed, &targets);
    let [shared, cached, constant] = targets.map(|_| branches.remove(0));
    let tag = shared.payload.tag.clone();
    let shared = shared_memory::shared_memory(m, config, shared.map(|it| it.for_shared_memory()));
    let l1 = l1_cache(m, config, cached.map(|it| it.for_l1(config)), data_fill, starting);
    let constant = constant_port::constant_port(m, config, constant, constant_fill, starting);

    let answers = vec![shared, l1.response, constant.response];
    let answer = arbitrate(m, "memories", answers).skid(m, "answer");
    let answer = answer.map(|answer| (answer.data, tag.with_bits(answer.tag)));
    let pieces = deliver::deliver(m, config, answer).into_iter().enumerate();

    events.count(Counter::L1Hits, l1.events.hit);
    events.count(Counter::L1Misses, l1.events.miss);
    events.count(Counter::L1Merges, l1.events.merge);
    LoadStoreUnit {
        pieces: pieces.map(|(n, piece)| m.output_stream(&format!("piece{n}"), piece)).collect(),
        memory: m.output_stream("memory", l1.memory),
        constant_read: m.output_stream("constant_read", constant.read),
        fault: m.output("fault", fault),
        events: m.output("event", events),
        idle: m.output("idle", !any_of(busy) & l1.idle & constant.idle),
    }
}
