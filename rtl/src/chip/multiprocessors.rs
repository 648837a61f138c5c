//! All the SMs together: deals blocks out to them, and gathers what they report.
//!
//! The next block is offered to a different SM in each cycle, until one has room for it. With three SMs of
//! which only SM 2 has room, a block offered to SM 0 in cycle 0 is taken in cycle 2.

use crate::cache::{Fill, MemoryRequest};
use crate::common::*;
use crate::pipeline::Inspection;
use crate::sm::{self, SmInputs};

pub struct MultiprocessorInputs {
    pub launch: Launch,
    pub starting: Bit,
    pub cycles: Bits,
    pub fills: Vec<Valid<Fill>>,
    /// For each SM, whether one of its requests is not yet known to have reached its slice.
    pub unacknowledged: Vec<Bit>,
    /// A warp slot, with the number of its SM above it.
    pub inspected_warp: Bits,
}

pub struct MultiprocessorOutputs {
    /// The first fault, which is held until reset.
    pub fault: Valid<Fault>,
    /// The SM in which it happened.
    pub faulted: Bits,
    pub idle: Bit,
    pub events: Events,
    pub inspection: Inspection,
}

/// The first SM to fault, or of several in one cycle the lowest.
#[hardware]
fn first_to_fault(m: &Module, faulted: Bits) -> Bits {
    let first = m.register_of("first_to_fault", Valid::never(index_of(faulted.width())));
    let now = Valid { valid: faulted.any(), value: first_member(faulted).gate(faulted.any()) };
    first.load_when(!first.value().valid, now.clone());
    first.value().valid.select(first.value().value, now.value)
}

/// The SMs: deal the blocks out to them, and merge their faults, events and inspections.
#[hardware]
pub fn multiprocessors(
    m: &Module,
    config: &Config,
    inputs: MultiprocessorInputs,
    blocks: Stream<BlockIndex>,
) -> (MultiprocessorOutputs, Vec<Stream<MemoryRequest>>) {
    let MultiprocessorInputs { launch, starting, cycles, fills, unacknowledged, inspected_warp } =
        inputs;
    /// The SM to which the next block is offered, one-hot.
    let turn = m.register("offered_sm", config.sms, 1);
    turn.load_when(blocks.valid, rotate(turn.value()));
    turn.load_when(starting, number(config.sms, 1));
    let turn = if config.sms == 1 { high() } else { turn.value() };
    let blocks = fork(m, "block_for_sm", blocks, &turn.bits());

    let mut twins = Twins::default();
    let build = |(n, (blocks, fill)): (usize, _)| {
        let mut launch = launch.clone();
        // Each SM's warps have their local memory after that of the SMs before it.
        if n > 0 {
            let before =
                launch.local_words.resize(config.line_number_bits()) * (n * config.warps) as u64;
            launch.local_line = m.delay(&format!("local_line{n}"), launch.local_line + before);
        }
        let inputs = SmInputs {
            launch,
            starting,
            clock: cycles.low(WORD_BITS),
            clock_high: cycles.slice(WORD_BITS..),
            sm_number: number(SM_BITS, n),
            fill,
            unacknowledged: (config.sms > 1 && config.link_latency > 0).then(|| unacknowledged[n]),
            inspected_warp: WarpId::of(inspected_warp.low(SM_WARP_BITS)),
        };
        sm::sm(m, &format!("sm{n}"), &mut twins, config, inputs, blocks)
    };
    let (sms, requests): (Vec<_>, Vec<Stream<_>>) =
        blocks.into_iter().zip(fills).enumerate().map(build).unzip();

    let faulted =
        if config.sms == 1 { low() } else { first_to_fault(m, those(&sms, |sm| sm.fault.valid)) };
    let faults: Vec<_> = sms.iter().map(|sm| sm.fault.clone()).collect();
    let exists =
        Bits::from(config.sms == 1) | inspected_warp.low(SM_WARP_BITS).le(config.warps as u64 - 1);
    let inspect = |it: &Inspection| Inspection { state: it.state.gate(exists), ..it.clone() };
    let inspections: Vec<_> = sms.iter().map(|sm| inspect(&sm.inspection)).collect();
    let inspected = (inspected_warp >> SM_WARP_BITS).low(index_width(config.sms));
    let mut events = Events::default();
    sms.iter().for_each(|sm| events.include(sm.events.clone()));
    let outputs = MultiprocessorOutputs {
        fault: faulted.choose(&faults),
        faulted,
        idle: all_of(sms.iter().map(|sm| sm.idle)),
        events,
        inspection: inspected.choose(&inspections),
    };
    (outputs, requests)
}
