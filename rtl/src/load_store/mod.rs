//! The load/store unit, which all partitions of an SM share.
//!
//! ```text
//!                                                           ┌─► queue ─► shared memory ──┐
//! 1. address ─► 2. check and ─► queue ─► 3. pass ─► 4. data ┼─► queue ─► L1 ─────────────┼─► return
//!                  conflicts                          ▲     ├─► queue ─► constant cache ─┤   crossbar
//! stores' data ─► store buffers ──────────────────────┘     └─► queue ─► texture unit ───┘
//! ```
//!
//! It takes an access in every cycle, and makes a pass through one memory in every cycle. No stage waits for a
//! `ready`: an access enters only with a [credit](Credits) for the first queue, and a pass is formed only with
//! one for its memory's. Passes keep their order up to each memory, which is what orders loads, stores and barriers.

mod address;
mod cached_port;
mod coalescer;
mod conflicts;
mod constant_port;
mod data;
mod deliver;
mod prefetch;
mod queues;
mod shared_memory;
mod store_buffer;
mod trace;

use heddle_isa::{Opcode, Slot, Unit};

pub use self::cached_port::CachedPortInputs;
use self::coalescer::{Memories, Pass, Plan};
use self::conflicts::Conflicts;
use self::data::Details;
pub use self::data::Tag;
pub use self::queues::Queues;
use self::store_buffer::store_buffer;
use crate::cache::l1::Response;
use crate::cache::read_only::LineRead;
use crate::cache::{Fill, MemoryRequest};
use crate::common::*;
use crate::pipeline::{Access, FromLoadStore, StoreBeat, ToLoadStore, extra_operands};
use crate::texture::texture_unit;

/// How many accesses can be between stages 1 and 4. Four would keep the coalescer busy.
const ACCESSES: usize = 8;

#[derive(Clone, Bundle)]
pub struct LoadStoreInputs {
    pub launch: Launch,
    pub cached: CachedPortInputs,
    pub constant_fill: Valid<Fill>,
    pub texture_fill: Option<Valid<Fill>>,
}

pub struct LoadStoreUnit {
    pub to_partitions: Vec<FromLoadStore>,
    pub memory: Stream<MemoryRequest>,
    pub constant_read: Stream<LineRead>,
    pub texture_read: Option<Stream<LineRead>>,
    pub fault: Valid<Fault>,
    pub events: Events,
    pub idle: Bit,
}

/// Stage 2: check an access and find its conflicts, and divide what is known between stages 3 and 4.
#[hardware]
fn examine(config: &Config, launch: &Launch, access: Access) -> (Plan, Details) {
    let checked = address::check(launch, &access);
    let Conflicts { relations, overwritten } = conflicts::conflicts(config, &access, &checked);
    let Access { header, addresses, threads } = access;

    let goes = threads.any() & !checked.fault.valid;
    let constant = header.word.is(Opcode::Ldc);
    let texture = header.word.runs_on(Unit::Texture) & Bits::from(config.has_textures());
    let needs = Memories {
        shared: goes & (threads & checked.shared).any(),
        cached: goes & (threads & !checked.shared).any() & !constant & !texture,
        constant: goes & constant,
        texture: goes & texture,
    };
    let plan = Plan {
        threads: checked.threads,
        shared: checked.shared,
        relations,
        needs,
        more_words: extra_operands(header.word),
        wordwise: constant | (threads & checked.local).any() | Bits::from(!config.moves_vectors()),
        atomic: header.word.is(Opcode::Atom) & Bits::from(config.has_atomics()),
    };
    let local_line = data::local_line(launch, header.warp);
    (plan, Details { header, addresses, checked, overwritten, local_line })
}

/// The store buffers: gives the word that each column of the pass stores, and whether each buffer has room.
#[hardware]
fn store_buffers(
    m: &Module,
    config: &Config,
    beats: Vec<Valid<StoreBeat>>,
    details: &Details,
    pass: &Valid<Pass>,
) -> (Vec<Bits>, Vec<Bit>) {
    let (word, warp) = (details.header.word, details.header.warp);
    let partition = remainder(warp.bits, config.partitions);
    let finishing = pass.valid.select(pass.value.last & word.uses(&[Slot::C]), low());
    let finished = only(finishing, partition, config.partitions);
    let buffers = beats.into_iter().enumerate().map(|(n, beat)| {
        let freed = Valid { valid: finished.bit(n), value: extra_operands(word) };
        let buffer =
            store_buffer(&m.group(&format!("stores{n}")), config, beat, pass.value.words, freed);
        (buffer.columns, buffer.has_room)
    });
    let (columns, has_room): (Vec<_>, Vec<_>) = buffers.unzip();
    (partition.choose(&columns), has_room)
}

pub struct Pipeline {
    pub queues: Queues,
    /// The shape of the tags in those.
    tag: Tag,
    store_has_room: Vec<Bit>,
    pub fault: Valid<Fault>,
    events: Events,
    /// An access has yet to make its last pass.
    pub is_busy: Bit,
}

/// The pipeline: stages 1 to 4, from the partitions' `accesses` to the queues of the memories.
#[hardware]
pub fn pipeline(
    m: &Module,
    config: &Config,
    launch: &Launch,
    accesses: Vec<Stream<Access>>,
    store_beats: Vec<Valid<StoreBeat>>,
) -> Pipeline {
    let depth = config.queue_depth(ACCESSES);
    let credits = Credits::new(m, "accesses", depth);
    let access = arbitrate(m, "partitions", accesses);
    let entering = Valid { valid: access.accept(credits.any()), value: access.payload };
    let addressed = address::generate(m, entering.clone());
    let (plan, details) = examine(config, launch, addressed.value);
    let plans = Valid { valid: addressed.valid, value: plan }.queue(m, "plans", depth);
    let waiting = Valid { valid: addressed.valid, value: details }.queue(m, "details", depth);
    // Stage 4 comes a cycle after stage 3, so there is time to read its part from a RAM into registers.
    let waiting = if depth == 1 { waiting } else { waiting.stage(m, "oldest") };

    let memory_credits = m.forward("has_credit", plans.payload.needs);
    let formed = coalescer::coalesce(m, plans, memory_credits.value());
    let pass = formed.clone().then(m, "pass", |pass| pass);
    let finished = waiting.accept(pass.valid.select(pass.value.last, low()));
    credits.update(entering.valid, finished);

    let details = &waiting.payload;
    let (data, store_has_room) = store_buffers(m, config, store_beats, details, &pass);
    let routed = data::route(m, config, details, &pass.value, &data);
    let events = trace::report(m, config, details, &pass, &data, &routed);
    let queues = queues::queues(m, config, &formed, &pass, &details.header, &routed);
    memory_credits.drive(queues.credits);
    let fault = data::fault(config, details, &pass);
    Pipeline {
        queues,
        tag: routed.tag,
        store_has_room,
        fault,
        events,
        is_busy: credits.outstanding(),
    }
}

/// What the four memories give.
struct Answers {
    responses: Vec<Stream<Response>>,
    memory: Stream<MemoryRequest>,
    constant_read: Stream<LineRead>,
    texture_read: Option<Stream<LineRead>>,
    events: Events,
    idle: Bit,
}

/// The memories. Shared memory may lend some of its arrays to the L1.
#[hardware]
fn memories(m: &Module, config: &Config, inputs: LoadStoreInputs, queues: Queues) -> Answers {
    let LoadStoreInputs { launch, cached: cached_inputs, constant_fill, texture_fill } = inputs;
    let starting = cached_inputs.starting;
    let lent_data =
        launch.large_l1.map(|_| m.forward("lent_data", Bits::zero(config.sector_bits())));
    let loan = launch
        .large_l1
        .zip(lent_data.as_ref())
        .map(|(valid, data)| Valid { valid, value: data.value() });
    let cached = cached_port::cached_port(m, config, queues.cached, cached_inputs, &launch, loan);
    let loan = launch.large_l1.zip(cached.borrowed).map(|(valid, value)| Valid { valid, value });
    let shared = shared_memory::shared_memory(m, config, queues.shared, loan);
    if let Some((wanted, data)) = lent_data.zip(shared.lent_data) {
        wanted.drive(data);
    }
    let constant =
        constant_port::constant_port(m, config, queues.constant, constant_fill, starting);

    let from_shared =
        link(m, "shared_pipeline", shared.response, config.shared_latency, 0).arriving;
    let mut answers = Answers {
        responses: [vec![from_shared], cached.responses, vec![constant.response]].concat(),
        memory: cached.memory,
        constant_read: constant.read,
        texture_read: None,
        events: cached.events,
        idle: queues.idle & cached.idle & constant.idle,
    };
    answers.events.include(shared.events);
    if let Some((samples, fill)) = queues.texture.zip(texture_fill) {
        let unit = texture_unit(m, config, samples, fill, starting);
        answers.responses.push(unit.response);
        answers.events.include(unit.events);
        (answers.texture_read, answers.idle) = (Some(unit.read), answers.idle & unit.idle);
    }
    answers
}

/// Takes the accesses of all partitions in turn, splits each into passes, and sends those to shared memory,
/// the L1, the constant cache or the texture unit. Loaded data goes back to the partition that asked.
#[hardware]
pub fn load_store_unit(
    parent: &Module,
    config: &Config,
    inputs: LoadStoreInputs,
    partitions: Vec<ToLoadStore>,
) -> LoadStoreUnit {
    let m = &parent.child("load_store_unit", "load_store_unit");
    let inputs = m.input("", inputs);
    let ports = partitions.into_iter().enumerate().map(|(n, it)| {
        let access = m.input_stream(&format!("access{n}"), it.access);
        (access, m.input(&format!("store_beat{n}"), it.store_beat))
    });
    let (accesses, store_beats): (Vec<_>, Vec<_>) = ports.unzip();

    let Pipeline { queues, tag, store_has_room, fault, mut events, is_busy } =
        pipeline(m, config, &inputs.launch, accesses, store_beats);
    let answers = memories(m, config, inputs, queues);
    events.include(answers.events);
    let loaded = deliver::deliver(m, config, answers.responses, &tag).into_iter();
    let to_partitions = loaded
        .zip(store_has_room)
        .map(|(loaded, store_has_room)| FromLoadStore { loaded, store_has_room });
    LoadStoreUnit {
        to_partitions: m.output("partition", to_partitions.collect()),
        memory: m.output_stream("memory", answers.memory),
        constant_read: m.output_stream("constant_read", answers.constant_read),
        texture_read: answers.texture_read.map(|read| m.output_stream("texture_read", read)),
        fault: m.output("fault", fault),
        events: m.output("event", events),
        idle: m.output("idle", !is_busy & answers.idle),
    }
}
