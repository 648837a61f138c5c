//! One partition of an SM: a share of its warps, and everything that runs them but the load/store unit.
//!
//! ```text
//! new warps ─► divergence unit ─► front end ─► data path ─► accesses, to the load/store unit
//!                    ▲              │   ▲        │  ▲
//!                    └── control ───┘   └ done ──┘  └────── loaded data
//! ```
//!
//! An SM deals its warp slots out in turn. With two partitions, the SM's warp 5 is warp 2 of partition
//! 1, and the numbers are translated here, at the ports. This file only wires the stages together;
//! `docs/sm.md` follows an instruction through them, cycle by cycle.

use heddle_isa::control::{Counter, WarpState};

use super::trace;
use crate::cache::read_only::LineRead;
use crate::common::*;
use crate::divergence::divergence_unit;
use crate::front_end::{Feedback, FrontEnd, FrontEndInputs, Issued, front_end};
use crate::operands::data_path;
use crate::pipeline::*;

/// The outputs of a partition. They number warps within the SM.
pub struct Partition {
    pub to_load_store: ToLoadStore,
    pub warp_event: Stream<WarpEvent>,
    pub instruction_read: Stream<LineRead>,
    pub constant_read: Stream<LineRead>,
    pub fault: Valid<Fault>,
    pub events: Events,
    pub inspection: Inspection,
    pub idle: Bit,
}

/// The number that one of the SM's warps has in its partition.
pub fn in_partition(config: &Config, warp: WarpId) -> WarpId {
    WarpId::of(quotient(warp.bits, config.partitions).resize(config.warp().bits.width()))
}

/// A new warp, as the divergence unit takes it: all its threads jump to the first instruction.
#[hardware]
fn start_operation(config: &Config, start: &WarpStart) -> ControlOperation {
    let first_pc = config.pc();
    ControlOperation {
        action: Enum::of(Action::Start),
        warp: in_partition(config, start.warp),
        block_slot: start.context.block_slot,
        pc: first_pc,
        target: first_pc,
        barrier: BarrierRequest::plain(),
        needs_operand: low(),
        active: start.threads,
        executed: start.threads,
    }
}

/// Covers a warp that arrives at its next barrier before another that was released with it has moved.
#[hardware]
fn cover_quick_return(m: &Module, released: WarpSet, issued: WarpSet, arriving: WarpSet) {
    let together = m.register_of("released_together", released.zeroed());
    together.load_when(released.any(), released);
    let unmoved = set_register(m, "unmoved", released, issued) & together.value();
    m.cover("released_warp_lapped_another", (arriving & together.value()).any() & unmoved.any());
}

/// The state of the partition's warp slots.
struct WarpSlots {
    resident: WarpSet,
    at_barrier: WarpSet,
}

#[hardware]
impl WarpSlots {
    /// A warp is resident from its start until its exit, and at a barrier from its arrival until its
    /// release.
    fn new(
        m: &Module,
        events: &Stream<WarpEvent>,
        started: WarpSet,
        released: WarpSet,
        issued: WarpSet,
    ) -> Self {
        let WarpEvent { warp, exited, barrier, .. } = events.payload;
        let stopping = WarpSet::only(events.fires(), warp, started.size());
        let exiting = stopping.gate(exited);
        let arriving = stopping.gate(!exited & barrier.waits);
        cover_quick_return(m, released, issued, arriving);
        Self {
            resident: set_register(m, "resident", started, exiting),
            at_barrier: set_register(m, "at_barrier", arriving, released),
        }
    }

    /// What the host sees of one warp slot.
    fn inspect(&self, warp: WarpId, front: &FrontEnd) -> Inspection {
        let state = |state: WarpState| number(index_width(WarpState::ALL.len()), state as usize);
        let states = [(self.at_barrier, WarpState::AtBarrier), (self.resident, WarpState::Running)];
        Inspection {
            state: first_of(
                states.map(|(set, it)| (set.contains(warp), state(it))),
                state(WarpState::Free),
            ),
            pc: front.fetch.inspected_pc,
            active: front.routed.inspected_active,
            index: front.routed.inspected_context.index,
            block: front.routed.inspected_context.block,
        }
    }
}

/// This cycle's amounts for the counters of instructions, warps and branches.
#[hardware]
fn count_events(issued: &Issued, resident: WarpSet, split: Bit) -> Events {
    let mut events = Events::default();
    events.count(Counter::WarpInstructions, issued.valid);
    events.count(Counter::ThreadInstructions, issued.active.count().gate(issued.valid));
    events.count(Counter::WarpCycles, resident.count());
    events.count(Counter::DivergentBranches, split);
    events
}

/// Runs a share of an SM's warps, and issues up to one instruction a cycle. It has its own front end,
/// registers, lanes and divergence unit, and sends its memory accesses to the SM's load/store unit.
#[hardware]
pub fn partition(
    parent: &Module,
    config: &Config,
    index: usize,
    inputs: FrontEndInputs,
    start: Stream<WarpStart>,
    from_load_store: FromLoadStore,
) -> Partition {
    let m = &parent.child("partition", &format!("partition{index}"));
    /// Which of the SM's partitions this is.
    let index = m.input("index", number(index_width(config.partitions), index));
    let inputs = m.input("", inputs);
    /// A warp that is to start, numbered within the SM.
    let start = m.input_stream("start", start);
    let from_load_store = m.input("", from_load_store);
    let in_sm =
        |warp: WarpId| WarpId::of(join(warp.bits, index, config.partitions).resize(SM_WARP_BITS));

    let new_warp = Valid { valid: start.fires(), value: start.payload.clone() };
    trace::start(m, new_warp.clone());
    let new_warp = new_warp.map(|it| WarpStart { warp: in_partition(config, it.warp), ..it });
    let new_warps =
        WarpSet::only(new_warp.valid, new_warp.value.warp, config.warps_per_partition());
    let start = start.map(|start| start_operation(config, &start));

    let feedback = m.forward("feedback", Feedback::shape(config));
    let front = front_end(m, config, inputs.clone(), new_warp, feedback.value());
    let routed = front.routed.clone();
    let data =
        data_path(m, config, routed.arithmetic, routed.memory, routed.tensor, from_load_store);
    let (control, warp_event) =
        divergence_unit(m, config, routed.control, data.control_operand, start);
    let slots = WarpSlots::new(m, &warp_event, new_warps, inputs.released.warps, front.issuing);
    feedback.drive(Feedback {
        redirect: control.redirect,
        at_barrier: slots.at_barrier,
        data_path: data.progress.clone(),
    });

    trace::decode(m, front.fetch.fetched.clone(), front.fetched_entry);
    trace::issue(m, in_sm, &routed.issued);
    trace::register(m, "arithmetic", in_sm, data.first_write);
    trace::register(m, "load", in_sm, data.second_write);
    trace::predicate(m, in_sm, data.progress.predicate_write);

    let mut events = count_events(&routed.issued, slots.resident, control.split);
    events.include(data.events);
    let inspection = slots.inspect(inputs.inspected_warp, &front);
    let fault = first_fault([routed.fault, control.fault])
        .then(m, "fault", |fault| Fault { warp: in_sm(fault.warp), ..fault });
    let ToLoadStore { access, store_beat } = data.to_load_store;
    let access = access.map(|it| Access {
        header: AccessHeader { warp: in_sm(it.header.warp), ..it.header },
        ..it
    });
    let warp_event = warp_event.map(|event| WarpEvent { warp: in_sm(event.warp), ..event });
    Partition {
        to_load_store: ToLoadStore {
            access: m.output_stream("access", access),
            store_beat: m.output("store_beat", store_beat),
        },
        warp_event: m.output_stream("warp_event", warp_event),
        instruction_read: m.output_stream("instruction_read", front.fetch.instruction_read),
        constant_read: m.output_stream("constant_read", front.fetch.constant_read),
        fault: m.output("fault", fault),
        events: m.output("event", events),
        inspection: m.output("inspected", inspection),
        idle: m.output("idle", front.fetch.idle),
    }
}
