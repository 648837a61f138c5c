//! The SMs, as one: deals blocks out to them, and gathers what they report.
//!
//! The next block is offered to a different SM in each cycle, until one has room for it.

use crate::cache::{Fill, MemoryRequest};
use crate::common::*;
use crate::sm::{self, Inspection};

pub struct Inputs {
    pub launch: Launch,
    pub starting: Bit,
    pub cycles: Bits,
    pub fills: Vec<Valid<Fill>>,
    /// A warp slot, with the number of its SM above.
    pub inspected_warp: Bits,
}

pub struct Outputs {
    /// The first, held until reset, and its SM.
    pub fault: Valid<Fault>,
    pub faulted: Bits,
    pub idle: Bit,
    pub events: Events,
    pub inspection: Inspection,
}

/// The first SM to fault, or of several in one cycle the lowest.
fn first_to_fault(m: &Module, faulted: Bits) -> Bits {
    let first = m.register_of("first_to_fault", Valid::never(index_of(faulted.width())));
    let now = Valid { valid: faulted.any(), value: first_member(faulted).gate(faulted.any()) };
    first.load_when(!first.value().valid, now.clone());
    first.value().valid.select(first.value().value, now.value)
}

pub fn multiprocessors(
    m: &Module,
    config: &Config,
    Inputs { launch, starting, cycles, fills, inspected_warp }: Inputs,
    blocks: Stream<BlockIndex>,
) -> (Outputs, Vec<Stream<MemoryRequest>>) {
    let turn = m.register("offered_sm", config.sms, 1);
    turn.load_when(blocks.valid, rotate(turn.value()));
    turn.load_when(starting, number(config.sms, 1));
    let turn = if config.sms == 1 { high() } else { turn.value() };
    let blocks = fork(m, "block_for_sm", blocks, &turn.bits());

    let build = |(n, (blocks, fill)): (usize, _)| {
        let mut launch = launch.clone();
        if n > 0 {
            let before = launch.local_words.extend(LINE_NUMBER_BITS) * (n * config.warps) as u64;
            launch.local_line = m.delay(&format!("local_line{n}"), launch.local_line + before);
        }
        let inputs = sm::Inputs {
            launch,
            starting,
            clock: cycles.low(WORD_BITS),
            clock_high: cycles.slice(WORD_BITS..),
            sm_number: number(SM_BITS, n),
            fill,
            inspected_warp: inspected_warp.low(SM_WARP_BITS),
        };
        sm::sm(m, &format!("sm{n}"), config, inputs, blocks)
    };
    let (sms, requests): (Vec<_>, _) = blocks.into_iter().zip(fills).enumerate().map(build).unzip();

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
    let outputs = Outputs {
        fault: faulted.choose(&faults),
        faulted,
        idle: all_of(sms.iter().map(|sm| sm.idle)),
        events,
        inspection: inspected.choose(&inspections),
    };
    (outputs, requests)
}
