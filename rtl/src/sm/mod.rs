//! A streaming multiprocessor (SM): its partitions, and the units that they share.
//!
//! ```text
//! blocks ─► block slots ─► partitions ◄─► load/store unit ─► memory port
//!                ▲            │  ▲                               ▲
//!                └── barrier unit ┘        instruction and constant misses
//! ```
//!
//! Say a block of 96 threads is offered. The block slots take it, and start three warps, each in the
//! partition that owns its warp slot. When the barrier unit has seen all three exit, the block's slot
//! is free again. Blocks wait while no slot is free, and the first fault halts the SM until reset.

pub mod barrier;
mod block_slots;
mod memory_port;
mod partition;
mod trace;

use heddle_isa::control::{Counter, FaultKind};
pub use memory_port::ids;

use self::barrier::{BarrierOutcome, barrier_unit};
use self::block_slots::block_slots;
use self::memory_port::{Reader, atomic_fills, l1_fills, memory_port};
use self::partition::{Partition, in_partition, partition};
use crate::cache::read_only::LineRead;
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;
use crate::front_end::FrontEndInputs;
use crate::load_store::{CachedPortInputs, LoadStoreInputs, LoadStoreUnit, load_store_unit};
use crate::pipeline::*;

#[derive(Clone, Bundle)]
pub struct SmInputs {
    pub launch: Launch,
    /// High for one cycle, before the launch's first block.
    pub starting: Bit,
    /// The low word of the launch's cycle count.
    pub clock: Bits,
    /// The bits of the cycle count above that word.
    pub clock_high: Bits,
    /// Which SM this is.
    pub sm_number: Bits,
    /// Data from memory, for any of the SM's caches.
    pub fill: Valid<Fill>,
    /// A request that has left the SM is not yet known to have reached its slice. Only one of several SMs,
    /// behind a link with latency, needs to be told.
    pub unacknowledged: Option<Bit>,
    /// The warp slot that `inspection` shows.
    pub inspected_warp: WarpId,
}

#[derive(Clone, Bundle)]
pub struct SmOutputs {
    /// The first fault, which is held until reset.
    pub fault: Valid<Fault>,
    /// No block is resident, and no request to memory is on its way.
    pub idle: Bit,
    /// The amounts to add to the counters in this cycle.
    pub events: Events,
    pub inspection: Inspection,
}

/// One partition's share of what the SM knows: its own fills, and its own warps of those released.
#[hardware]
fn partition_inputs(
    config: &Config,
    index: usize,
    inputs: &SmInputs,
    halted: Bit,
    released: Release,
) -> FrontEndInputs {
    let &SmInputs { starting, clock, clock_high, sm_number, inspected_warp, .. } = inputs;
    let own_warps = released.warps.flags().into_iter().skip(index).step_by(config.partitions);
    FrontEndInputs {
        starting,
        halted,
        registers: inputs.launch.registers,
        surroundings: Surroundings { clock, clock_high, number: sm_number },
        released: Release { warps: WarpSet::of(Bits::pack(own_warps)), ..released },
        instruction_fill: Reader::Instructions { partition: index }.fills(config, &inputs.fill),
        constant_fill: Reader::Constants { partition: index }.fills(config, &inputs.fill),
        inspected_warp: in_partition(config, inspected_warp),
    }
}

/// Barriers: the partitions take turns to report a warp that arrives or exits. `starting_slot` is
/// the slot of a block whose warps are still being started.
#[hardware]
fn barriers(
    m: &Module,
    config: &Config,
    partitions: &[Partition],
    block_warps: Bits,
    starting_slot: Valid<Bits>,
) -> BarrierOutcome {
    let reports: Vec<_> = partitions.iter().map(|it| it.warp_event.clone()).collect();
    let report = arbitrate(m, "warp_events", reports);
    let warp_event = Valid { valid: report.accept(high()), value: report.payload };
    let arrives = warp_event.valid & !warp_event.value.exited;
    let still_starting = starting_slot.valid & starting_slot.value.eq(warp_event.value.block_slot);
    m.cover("barrier_waited_for_an_unstarted_warp", arrives & still_starting);
    barrier_unit(m, config, block_warps, warp_event)
}

/// The load/store unit, with its caches' shares of the fills. `drained` says that every request so
/// far has reached its slice.
#[hardware]
fn load_store(
    m: &Module,
    config: &Config,
    inputs: &SmInputs,
    partitions: &[Partition],
    drained: Bit,
) -> LoadStoreUnit {
    let SmInputs { launch, starting, fill, .. } = inputs.clone();
    load_store_unit(
        m,
        config,
        LoadStoreInputs {
            launch,
            cached: CachedPortInputs {
                starting,
                drained,
                data_fill: l1_fills(config, &fill),
                atomic_fill: atomic_fills(config, &fill),
            },
            constant_fill: Reader::LoadStoreUnit.fills(config, &fill),
            texture_fill: config.has_textures().then(|| Reader::Texture.fills(config, &fill)),
        },
        partitions.iter().map(|it| it.to_load_store.clone()).collect(),
    )
}

/// The misses of every read-only cache, as reads of device memory. It counts them in `events`.
#[hardware]
fn line_reads(
    config: &Config,
    launch: &Launch,
    partitions: &[Partition],
    load_store: &LoadStoreUnit,
    events: &mut Events,
) -> Vec<Stream<Command>> {
    let mut reads: Vec<(Reader, &Stream<LineRead>)> = Vec::new();
    for (partition, it) in partitions.iter().enumerate() {
        reads.push((Reader::Instructions { partition }, &it.instruction_read));
        reads.push((Reader::Constants { partition }, &it.constant_read));
    }
    reads.push((Reader::LoadStoreUnit, &load_store.constant_read));
    for (reader, read) in &reads {
        let of_code = matches!(reader, Reader::Instructions { .. });
        let counter = if of_code { Counter::InstructionMisses } else { Counter::ConstantMisses };
        events.count(counter, read.fires());
    }
    reads.extend(load_store.texture_read.as_ref().map(|read| (Reader::Texture, read)));
    let command = |(reader, read): (Reader, &Stream<LineRead>)| {
        read.clone().map(|read| reader.command(config, launch, read))
    };
    reads.into_iter().map(command).collect()
}

/// The SM's units, wired together.
#[hardware]
fn units(
    m: &Module,
    config: &Config,
    inputs: SmInputs,
    blocks: Stream<BlockIndex>,
) -> (SmOutputs, Stream<MemoryRequest>) {
    let count = config.partitions;

    let fault = m.register_of("fault", Valid::never(Fault::of_launch(FaultKind::Trap).zeroed()));
    let halted = fault.value().valid;
    let nobody = Release { warps: WarpSet::empty(config.warps), tally: Bits::zero(TALLY_BITS) };
    let released = m.forward("released", nobody);
    let retired = m.forward("retired", Bits::zero(config.blocks));
    let drained = m.forward("drained", low());

    let (starts, slots) =
        block_slots(m, config, inputs.launch.clone(), inputs.starting, blocks, retired.value());
    let starting_slot = Valid { valid: starts.valid, value: starts.payload.context.block_slot };
    let home_partition = one_hot(remainder(starts.payload.warp.bits, count), count).gate(!halted);
    let starts = fork(m, "start", starts, &home_partition.bits());
    let from_load_store = m.forward("from_load_store", vec![FromLoadStore::shape(config); count]);
    let build = |(n, start)| {
        let own_inputs = partition_inputs(config, n, &inputs, halted, released.value());
        partition(m, config, n, own_inputs, start, from_load_store.value().swap_remove(n))
    };
    let partitions: Vec<_> = starts.into_iter().enumerate().map(build).collect();

    let barriers = barriers(m, config, &partitions, slots.block_warps, starting_slot);
    released.drive(barriers.released);
    retired.drive(barriers.retired);

    let load_store = load_store(m, config, &inputs, &partitions, drained.value());
    from_load_store.drive(load_store.to_partitions.clone());
    let mut events = Events::default();
    partitions.iter().for_each(|it| events.include(it.events.clone()));
    events.include(load_store.events.clone());

    let reads = line_reads(config, &inputs.launch, &partitions, &load_store, &mut events);
    let memory = memory_port(m, config, load_store.memory, reads);
    drained.drive(!memory.valid & !inputs.unacknowledged.unwrap_or(low()));

    let too_large =
        Valid { valid: slots.too_large, value: Fault::of_launch(FaultKind::BlockTooLarge) };
    let in_partitions = partitions.iter().map(|it| it.fault.clone());
    let new_fault = first_fault(
        [load_store.fault].into_iter().chain(in_partitions).chain([barriers.fault, too_large]),
    );
    fault.load_when(new_fault.valid & !halted, new_fault);

    let partitions_idle = all_of(partitions.iter().map(|it| it.idle));
    let inspections: Vec<_> = partitions.into_iter().map(|it| it.inspection).collect();
    let outputs = SmOutputs {
        fault: fault.value(),
        idle: slots.idle & load_store.idle & partitions_idle & !memory.valid,
        events: m.delay("event", events),
        inspection: remainder(inputs.inspected_warp.bits, count).choose(&inspections),
    };
    (outputs, memory)
}

/// A streaming multiprocessor. It takes blocks while it has room for them, and runs their warps to
/// the end. All its caches share one port to memory. The first fault halts it until reset.
#[hardware]
pub fn sm(
    parent: &Module,
    name: &str,
    twins: &mut Twins<(SmOutputs, Stream<MemoryRequest>)>,
    config: &Config,
    inputs: SmInputs,
    blocks: Stream<BlockIndex>,
) -> (SmOutputs, Stream<MemoryRequest>) {
    let m = &parent.child("sm", name);
    let inputs = m.input("", inputs);
    /// A block of the grid, which the SM takes if it has a free slot.
    let blocks = m.input_stream("block", blocks);
    let (outputs, memory) = twins.describe(m, || units(m, config, inputs, blocks));
    (m.output("", outputs), m.output_stream("memory", memory))
}
