//! The load/store unit, which all partitions of an SM share.
//!
//! ```text
//!                                          ┌─► shared memory ──┐
//! address ─► check ─► coalescer ─► route ──┼─► L1 ─────────────┼─► return crossbar
//!                                          ├─► constant cache ─┤
//!                                          └─► texture unit ───┘
//! ```
//!
//! It takes an access every other cycle, and makes a pass through one memory each cycle. Passes
//! keep their order up to the memories, which is what orders loads, stores and barriers. Only the
//! answers to L1 misses, atomics and samples come late. A memory that stalls holds up all behind it.

mod address;
mod cached_port;
mod coalescer;
mod constant_port;
mod deliver;
mod route;
mod shared_memory;
mod trace;

pub use self::cached_port::CachedPortInputs;
use self::coalescer::Target;
use self::route::Routed;
use crate::cache::read_only::LineRead;
use crate::cache::{Fill, MemoryRequest};
use crate::common::*;
use crate::pipeline::{Access, LoadData};
use crate::texture::texture_unit;

#[derive(Clone, Bundle)]
pub struct LoadStoreInputs {
    pub launch: Launch,
    pub cached: CachedPortInputs,
    pub constant_fill: Valid<Fill>,
    pub texture_fill: Option<Valid<Fill>>,
}

pub struct LoadStoreUnit {
    /// For each partition.
    pub loaded: Vec<Stream<LoadData>>,
    pub memory: Stream<MemoryRequest>,
    pub constant_read: Stream<LineRead>,
    pub texture_read: Option<Stream<LineRead>>,
    pub fault: Valid<Fault>,
    pub events: Events,
    pub idle: Bit,
}

/// `accesses` has a stream for each partition.
#[hardware]
pub fn load_store_unit(
    parent: &Module,
    config: &Config,
    inputs: LoadStoreInputs,
    accesses: Vec<Stream<Access>>,
) -> LoadStoreUnit {
    let m = &parent.child("load_store_unit", "load_store_unit");
    let LoadStoreInputs { launch, cached: cached_inputs, constant_fill, texture_fill } =
        m.input("", inputs);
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

    let Routed { target, tag, .. } = routed.payload.clone();
    let mut targets = vec![
        target.is(Target::Shared),
        target.is_any(&[Target::Cached, Target::Fence]),
        target.is(Target::Constant),
    ];
    targets.extend(config.has_textures().then(|| target.is(Target::Texture)));
    let mut branches = fork(m, "target", routed, &targets);
    let [shared, cached, constant] = [(); 3].map(|()| branches.remove(0));

    let starting = cached_inputs.starting;
    let lent_data =
        launch.large_l1.map(|_| m.forward("lent_data", Bits::zero(config.sector_bits())));
    let loan = launch
        .large_l1
        .zip(lent_data.as_ref())
        .map(|(valid, data)| Valid { valid, value: data.value() });
    let cached = cached_port::cached_port(m, config, cached, cached_inputs, loan);
    let loan = launch.large_l1.zip(cached.borrowed).map(|(valid, value)| Valid { valid, value });
    let shared =
        shared_memory::shared_memory(m, config, shared.map(Routed::for_shared_memory), loan);
    if let Some((wanted, data)) = lent_data.zip(shared.lent_data) {
        wanted.drive(data);
    }
    let constant = constant_port::constant_port(m, config, constant, constant_fill, starting);
    let mut answers = [vec![shared.response], cached.responses, vec![constant.response]].concat();
    let texture_read = branches.pop().zip(texture_fill).map(|(samples, fill)| {
        let unit = texture_unit(m, config, samples.map(Routed::for_texture_unit), fill, starting);
        answers.push(unit.response);
        events.include(unit.events);
        busy.push(!unit.idle);
        m.output_stream("texture_read", unit.read)
    });

    let answer = arbitrate(m, "memories", answers).skid(m, "answer");
    let answer = answer.map(|answer| (answer.data, tag.with_bits(answer.tag)));
    let loaded = deliver::deliver(m, config, answer).into_iter().enumerate();

    events.include(cached.events);
    events.include(shared.events);
    LoadStoreUnit {
        loaded: loaded.map(|(n, data)| m.output_stream(&format!("loaded{n}"), data)).collect(),
        memory: m.output_stream("memory", cached.memory),
        constant_read: m.output_stream("constant_read", constant.read),
        texture_read,
        fault: m.output("fault", fault),
        events: m.output("event", events),
        idle: m.output("idle", !any_of(busy) & cached.idle & constant.idle),
    }
}
