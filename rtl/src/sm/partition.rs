//! One partition of an SM: a share of its warps, and everything that runs them but the load/store
//! unit. This file only wires the stages together.

use heddle_isa::control::{Counter, WarpState};

use super::trace;
use super::{Inspection, WarpEvent, WarpStart};
use crate::arithmetic::arithmetic;
use crate::cache::Fill;
use crate::cache::read_only::LineRead;
use crate::common::*;
use crate::divergence::{self, Action, Path, divergence_unit};
use crate::front_end::*;
use crate::load_store::{Access, Piece};
use crate::operands::*;

/// Register-file readers: three for arithmetic, then a memory instruction's address and data.
const ARITHMETIC_READS: usize = 3;
const MEMORY_READS: usize = 2;

#[derive(Clone, Bundle)]
pub struct Inputs {
    /// Which partition this is.
    pub index: Bits,
    pub starting: Bit,
    pub halted: Bit,
    pub registers: Bits,
    pub clock: Bits,
    /// The warps whose barrier opens.
    pub released: Bits,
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
        barrier: Bits::zero(heddle_isa::field::BARRIER.span.width),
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
    let warps = config.warps_per_partition();
    let in_sm = |warp: Bits| join(warp, inputs.index, config.partitions).resize(SM_WARP_BITS);
    let inspected_warp = inputs.inspected_warp;

    // What flows back up the pipeline.
    let allowed = m.forward("may_fetch", config.warp_set());
    let issued = m.forward("issued", config.warp_set());
    let redirect = m.forward("redirect", Valid::never((config.warp(), Path::shape())));
    let completion = Valid::never(Completion { warp: config.warp(), entry: config.entry() });
    let completions = m.forward("completion", vec![completion; 3]);
    let predicate_write = m.forward("predicate_write", Valid::never(PredicateWrite::shape(config)));
    let replies = m.forward("reply", vec![Reply::shape(config); ARITHMETIC_READS + MEMORY_READS]);
    let next_slot = m.forward("next_load_slot", Valid::never(index_of(config.loads_in_flight)));
    let load_written = m.forward("load_written", low());

    let new_warp = Valid { valid: start.fires(), value: start.payload.clone() };
    let start = start.map(|start| start_operation(config, &start));
    let new_context = new_warp.clone().map(|new| (start.payload.warp, new.context));
    let started = only(new_warp.valid, start.payload.warp, warps);

    let fetch_inputs = FetchInputs {
        starting: inputs.starting,
        registers: inputs.registers,
        allowed: allowed.value(),
        redirect: redirect.value(),
        instruction_fill: inputs.instruction_fill,
        constant_fill: inputs.constant_fill,
        inspected_warp,
    };
    let fetch = fetch(m, config, fetch_inputs);
    let verdict = scoreboard(m, config, fetch.fetched.clone(), completions.value());
    let (heads, instruction) = buffers(m, config, fetch.fetched, verdict.clone(), issued.value());
    let route_inputs = RouteInputs {
        instruction,
        start: new_context,
        redirect: redirect.value(),
        predicate_write: predicate_write.value(),
        clock: inputs.clock,
        inspected_warp,
    };
    let routed = route(m, config, route_inputs);

    let mut arithmetic_replies = replies.value();
    let memory_replies = arithmetic_replies.split_off(ARITHMETIC_READS);
    let collected = arithmetic_collector(m, config, routed.arithmetic, arithmetic_replies);
    let destination = Valid { valid: collected.step.valid, value: collected.destination };
    let written =
        arithmetic_write_back(m, config, destination, arithmetic(m, config, collected.step));
    let (gathered, access) =
        memory_collector(m, config, routed.memory, memory_replies, next_slot.value());
    let returned = load_write_back(
        m,
        config,
        pieces,
        (gathered.describing, gathered.sent),
        load_written.value(),
    );
    let (control, warp_event) = divergence_unit(m, config, routed.control, start);

    let reads = [collected.reads, gathered.reads].concat();
    let writes = vec![written.register.clone(), returned.write.clone()];
    let (answers, writes_done) = register_file(m, config, reads, writes);
    replies.drive(answers);
    load_written.drive(writes_done.top());
    next_slot.drive(returned.next_slot);
    predicate_write.drive(written.predicate.clone());
    completions.drive(vec![written.completion, returned.completion, gathered.completion]);
    redirect.drive(control.redirect);

    let stopping =
        only(warp_event.fires(), warp_event.payload.warp.low(config.warp().width()), warps);
    let exited = warp_event.payload.exited;
    let resident = set_register(m, "resident", started, stopping.gate(exited));
    let at_barrier = set_register(m, "at_barrier", stopping.gate(!exited), inputs.released);
    allowed.drive((heads.has_room & verdict.has_room & !at_barrier).gate(!inputs.halted));
    let issue_inputs = IssueInputs {
        heads,
        started,
        halted: inputs.halted,
        arithmetic_collected: collected.finished,
        memory_collected: gathered.finished,
    };
    issued.drive(issue(m, config, issue_inputs));
    cover_quick_return(m, inputs.released & at_barrier, issued.value(), stopping.gate(!exited));

    trace::start(m, new_warp);
    trace::issue(m, in_sm, &routed.issued);
    trace::register(m, "arithmetic", in_sm(written.warp), written.register);
    let load_write = Valid { valid: load_written.value(), value: returned.write.value };
    trace::register(m, "load", in_sm(returned.warp), load_write);
    trace::predicate(m, in_sm, written.predicate);

    let mut events = Events::default();
    let Issued { valid, active, .. } = routed.issued;
    events.count(Counter::WarpInstructions, valid);
    events.count(Counter::ThreadInstructions, active.count_ones().gate(valid));
    events.count(Counter::WarpCycles, resident.count_ones());
    events.count(Counter::DivergentBranches, control.split);
    events.count(Counter::RegisterConflicts, collected.conflict);

    let state = |state: WarpState| number(index_width(WarpState::ALL.len()), state as usize);
    let states = [(at_barrier, WarpState::AtBarrier), (resident, WarpState::Running)];
    let inspection = Inspection {
        state: first_of(
            states.map(|(set, it)| (set.bit_at(inspected_warp), state(it))),
            state(WarpState::Free),
        ),
        pc: fetch.inspected_pc,
        active: routed.inspected_active,
        index: routed.inspected_context.index,
        block: routed.inspected_context.block,
    };

    let fault = first_fault([routed.fault, control.fault]);
    let fault = fault.then(m, "fault", |fault| Fault { warp: in_sm(fault.warp), ..fault });
    let access = access.map(|mut access| {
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
