//! One partition of an SM: a share of its warps, and everything that runs them but the load/store
//! unit. This file only wires the stages together.

use heddle_isa::control::{Counter, WarpState};

use super::barrier::Release;
use super::trace;
use super::{Inspection, WarpEvent, WarpStart};
use crate::cache::Fill;
use crate::cache::read_only::LineRead;
use crate::common::*;
use crate::divergence::{self, Action, BarrierRequest, divergence_unit};
use crate::front_end::{Feedback, FrontEnd, Issued, Surroundings, front_end};
use crate::load_store::{Access, Piece};
use crate::operands::data_path;

#[derive(Clone, Bundle)]
pub struct Inputs {
    /// Which partition this is.
    pub index: Bits,
    pub starting: Bit,
    pub halted: Bit,
    pub registers: Bits,
    pub surroundings: Surroundings,
    /// The warps whose barrier opens.
    pub released: Release,
    pub instruction_fill: Valid<Fill>,
    pub constant_fill: Valid<Fill>,
    pub inspected_warp: Bits,
}

/// Every warp number in it is the SM's.
pub struct Partition {
    pub access: Stream<Access>,
    pub warp_event: Stream<WarpEvent>,
    pub instruction_read: Stream<LineRead>,
    pub constant_read: Stream<LineRead>,
    pub fault: Valid<Fault>,
    pub events: Events,
    pub inspection: Inspection,
    pub idle: Bit,
}

/// A new warp, as the divergence unit takes it.
fn start_operation(config: &Config, start: &WarpStart) -> divergence::Operation {
    let first = Bits::zero(PC_BITS);
    divergence::Operation {
        action: Enum::of(Action::Start),
        warp: quotient(start.warp, config.partitions).resize(config.warp().width()),
        block_slot: start.context.block_slot,
        pc: first,
        target: first,
        barrier: BarrierRequest::plain(),
        needs_operand: low(),
        active: start.threads,
        executed: start.threads,
    }
}

/// A warp arrives at its next barrier before another that was released with it has moved.
fn cover_quick_return(m: &Module, released: Bits, issued: Bits, arriving: Bits) {
    let together = m.register("released_together", released.width(), 0);
    together.load_when(released.any(), released);
    let unmoved = set_register(m, "unmoved", released, issued) & together.value();
    m.cover("released_warp_lapped_another", (arriving & together.value()).any() & unmoved.any());
}

/// Sets of the partition's warp slots.
struct Slots {
    resident: Bits,
    at_barrier: Bits,
}

impl Slots {
    /// `started`, `released` and `picked` are sets of warps.
    fn new(
        m: &Module,
        events: &Stream<WarpEvent>,
        started: Bits,
        released: Bits,
        picked: Bits,
    ) -> Self {
        let WarpEvent { warp, exited, barrier, .. } = events.payload;
        let stopping = only(events.fires(), warp, started.width());
        let arriving = stopping.gate(!exited & barrier.waits);
        cover_quick_return(m, released, picked, arriving);
        Self {
            resident: set_register(m, "resident", started, stopping.gate(exited)),
            at_barrier: set_register(m, "at_barrier", arriving, released),
        }
    }

    fn inspect(&self, warp: Bits, front: &FrontEnd) -> Inspection {
        let state = |state: WarpState| number(index_width(WarpState::ALL.len()), state as usize);
        let states = [(self.at_barrier, WarpState::AtBarrier), (self.resident, WarpState::Running)];
        let states = states.map(|(set, it)| (set.bit_at(warp), state(it)));
        Inspection {
            state: first_of(states, state(WarpState::Free)),
            pc: front.fetch.inspected_pc,
            active: front.routed.inspected_active,
            index: front.routed.inspected_context.index,
            block: front.routed.inspected_context.block,
        }
    }
}

pub fn partition(
    parent: &Module,
    name: &str,
    config: &Config,
    inputs: Inputs,
    start: Stream<WarpStart>,
    pieces: Stream<Piece>,
) -> Partition {
    let m = &parent.child("partition", name);
    let inputs = m.input("", inputs);
    let start = m.input_stream("start", start);
    let pieces = m.input_stream("piece", pieces);
    let in_sm = |warp: Bits| join(warp, inputs.index, config.partitions).resize(SM_WARP_BITS);

    let new_warp = Valid { valid: start.fires(), value: start.payload.clone() };
    let start = start.map(|start| start_operation(config, &start));
    let new_context = new_warp.clone().map(|new| (start.payload.warp, new.context));
    let started = only(new_warp.valid, start.payload.warp, config.warps_per_partition());

    let feedback = m.forward("feedback", Feedback::shape(config));
    let front = front_end(m, config, inputs.clone(), new_context, feedback.value());
    let routed = front.routed.clone();
    let data = data_path(m, config, (routed.arithmetic, routed.memory), pieces);
    let (control, warp_event) =
        divergence_unit(m, config, routed.control, data.control_operand, start);
    let slots = Slots::new(m, &warp_event, started, inputs.released.warps, front.picked);
    feedback.drive(Feedback {
        redirect: control.redirect,
        live: control.live,
        at_barrier: slots.at_barrier,
        data_path: data.progress.clone(),
    });

    trace::start(m, new_warp);
    trace::issue(m, in_sm, &routed.issued);
    trace::register(m, "arithmetic", in_sm, data.arithmetic_write);
    trace::register(m, "load", in_sm, data.load_write);
    trace::predicate(m, in_sm, data.progress.predicate_write);

    let mut events = Events::default();
    let Issued { valid, active, .. } = routed.issued;
    events.count(Counter::WarpInstructions, valid);
    events.count(Counter::ThreadInstructions, active.count_ones().gate(valid));
    events.count(Counter::WarpCycles, slots.resident.count_ones());
    events.count(Counter::DivergentBranches, control.split);
    events.include(data.events);

    let (inspection, fetch) = (slots.inspect(inputs.inspected_warp, &front), front.fetch);
    let fault = first_fault([routed.fault, control.fault]);
    let fault = fault.then(m, "fault", |fault| Fault { warp: in_sm(fault.warp), ..fault });
    let access = data.access.map(|mut access| {
        access.header.warp = in_sm(access.header.warp);
        access
    });
    let warp_event = warp_event.map(|event| WarpEvent { warp: in_sm(event.warp), ..event });
    Partition {
        access: m.output_stream("access", access),
        warp_event: m.output_stream("warp_event", warp_event),
        instruction_read: m.output_stream("instruction_read", fetch.instruction_read),
        constant_read: m.output_stream("constant_read", fetch.constant_read),
        fault: m.output("fault", fault),
        events: m.output("event", events),
        inspection: m.output("inspected", inspection),
        idle: m.output("idle", fetch.idle),
    }
}
