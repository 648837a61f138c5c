//! A streaming multiprocessor: its partitions, and what they share.
//!
//! It takes blocks while it has room for them. The first fault halts it until reset.

pub mod barrier;
mod block_slots;
mod memory_port;
pub mod partition;
pub mod trace;

use heddle_isa::control::{Counter, FaultKind};
pub use memory_port::ids;

use self::barrier::{Release, TALLY_BITS};
use self::memory_port::{Reader, atomic_fills, l1_fills, memory_port};
use crate::cache::{Fill, MemoryRequest};
use crate::common::*;
use crate::divergence::BarrierRequest;
use crate::front_end::Surroundings;
use crate::load_store::{self, Piece, load_store_unit};

/// What is fixed about a warp for as long as it lives.
#[derive(Clone, Bundle)]
pub struct WarpContext {
    pub block: BlockIndex,
    pub block_slot: Bits,
    /// Its place in the block.
    pub index: Bits,
    pub register_base: Bits,
    /// In lines.
    pub shared_base: Bits,
}

#[derive(Clone, Bundle)]
pub struct WarpStart {
    pub warp: Bits,
    pub threads: Bits,
    pub context: WarpContext,
}

/// A warp has exited, or has arrived at a barrier.
#[derive(Clone, Bundle)]
pub struct WarpEvent {
    pub warp: Bits,
    pub block_slot: Bits,
    pub exited: Bit,
    pub barrier: BarrierRequest,
    /// A thread that waits at the barrier, and where.
    pub lane: Bits,
    pub pc: Bits,
}

/// What the host can see of a warp slot.
#[derive(Clone, Bundle)]
pub struct Inspection {
    pub state: Bits,
    pub pc: Bits,
    pub active: Bits,
    pub index: Bits,
    pub block: BlockIndex,
}

#[derive(Clone, Bundle)]
pub struct Inputs {
    pub launch: Launch,
    /// For one cycle, before the launch's first block.
    pub starting: Bit,
    pub clock: Bits,
    pub clock_high: Bits,
    pub sm_number: Bits,
    pub fill: Valid<Fill>,
    pub inspected_warp: Bits,
}

#[derive(Clone, Bundle)]
pub struct Outputs {
    /// Held until reset.
    pub fault: Valid<Fault>,
    /// No block is resident, and no request to memory is on its way.
    pub idle: Bit,
    pub events: Events,
    pub inspection: Inspection,
}

pub fn sm(
    parent: &Module,
    name: &str,
    config: &Config,
    inputs: Inputs,
    blocks: Stream<BlockIndex>,
) -> (Outputs, Stream<MemoryRequest>) {
    let m = &parent.child("sm", name);
    let Inputs { launch, starting, clock, clock_high, sm_number, fill, inspected_warp } =
        m.input("", inputs);
    let surroundings = Surroundings { clock, clock_high, number: sm_number };
    let blocks = m.input_stream("block", blocks);
    let count = config.partitions;

    let fault = m.register_of("fault", Valid::never(Fault::of_launch(FaultKind::Trap).zeroed()));
    let halted = fault.value().valid;
    let released = m.forward(
        "released",
        Release { warps: Bits::zero(config.warps), tally: Bits::zero(TALLY_BITS) },
    );
    let retired = m.forward("retired", Bits::zero(config.blocks));

    let (starts, slots) =
        block_slots::block_slots(m, config, launch.clone(), starting, blocks, retired.value());
    let homes = one_hot(remainder(starts.payload.warp, count), count).gate(!halted);
    let unstarted = Valid { valid: starts.valid, value: starts.payload.context.block_slot };
    let starts = fork(m, "start", starts, &homes.bits());

    let mut events = Events::default();
    let (mut accesses, mut warp_events, mut reads) = (vec![], vec![], vec![]);
    let (mut piece_sources, mut faults, mut inspections, mut idle) =
        (vec![], vec![], vec![], vec![]);
    for (index, start) in starts.into_iter().enumerate() {
        let code = Reader::Instructions { partition: index };
        let constants = Reader::Constants { partition: index };
        let inputs = partition::Inputs {
            index: number(index_width(count), index),
            starting,
            halted,
            registers: launch.registers,
            surroundings,
            released: Release {
                warps: Bits::pack(
                    released.value().warps.bits().into_iter().skip(index).step_by(count),
                ),
                ..released.value()
            },
            instruction_fill: code.fills(config, &fill),
            constant_fill: constants.fills(config, &fill),
            inspected_warp: quotient(inspected_warp, count).resize(config.warp().width()),
        };
        let (pieces, piece_source) =
            m.forward_stream(&format!("piece{index}"), Piece::shape(config));
        let it =
            partition::partition(m, &format!("partition{index}"), config, inputs, start, pieces);

        reads.push((code, it.instruction_read));
        reads.push((constants, it.constant_read));
        accesses.push(it.access);
        warp_events.push(it.warp_event);
        piece_sources.push(piece_source);
        faults.push(it.fault);
        inspections.push(it.inspection);
        idle.push(it.idle);
        events.include(it.events);
    }

    let warp_event = arbitrate(m, "warp_events", warp_events);
    let warp_event = Valid { valid: warp_event.accept(high()), value: warp_event.payload };
    let arrives = warp_event.valid & !warp_event.value.exited;
    let still_starting = unstarted.valid & unstarted.value.eq(warp_event.value.block_slot);
    m.cover("barrier_waited_for_an_unstarted_warp", arrives & still_starting);
    let barriers = barrier::barrier_unit(m, config, slots.block_warps, warp_event);
    released.drive(barriers.released);
    retired.drive(barriers.retired);

    let drained = m.forward("drained", low());
    let inputs = load_store::Inputs {
        launch: launch.clone(),
        cached: load_store::CachedInputs {
            starting,
            drained: drained.value(),
            data_fill: l1_fills(config, &fill),
            atomic_fill: atomic_fills(config, &fill),
        },
        constant_fill: Reader::LoadStoreUnit.fills(config, &fill),
        texture_fill: config.has_textures().then(|| Reader::Texture.fills(config, &fill)),
    };
    let load_store = load_store_unit(m, config, inputs, accesses);
    for (source, pieces) in piece_sources.into_iter().zip(load_store.pieces) {
        source.connect(pieces);
    }
    events.include(load_store.events);
    reads.push((Reader::LoadStoreUnit, load_store.constant_read));

    let reads = reads.into_iter().map(|(reader, read)| {
        let of_code = matches!(reader, Reader::Instructions { .. });
        let counter = if of_code { Counter::InstructionMisses } else { Counter::ConstantMisses };
        events.count(counter, read.fires());
        read.map(|read| reader.command(config, &launch, read))
    });
    let mut reads: Vec<_> = reads.collect();
    let texture_read = load_store.texture_read;
    reads.extend(
        texture_read.map(|it| it.map(|read| Reader::Texture.command(config, &launch, read))),
    );
    let memory = memory_port(m, config, load_store.memory, reads);
    // Only the simulator reads this.
    m.wire("trace_sent_valid", memory.fires().select(memory.payload.command.write, low()));
    drained.drive(!memory.valid);

    let too_large =
        Valid { valid: slots.too_large, value: Fault::of_launch(FaultKind::BlockTooLarge) };
    let new_fault = first_fault(
        [load_store.fault].into_iter().chain(faults).chain([barriers.fault, too_large]),
    );
    fault.load_when(new_fault.valid & !halted, new_fault);

    let outputs = Outputs {
        fault: fault.value(),
        idle: slots.idle & load_store.idle & all_of(idle) & !memory.valid,
        events: m.delay("event", events),
        inspection: remainder(inspected_warp, count).choose(&inspections),
    };
    (m.output("", outputs), m.output_stream("memory", memory))
}
