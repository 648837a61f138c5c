//! The top of the GPU: its SMs and slices between the two AXI ports, and the life of a launch.
//!
//! ```text
//! AXI4-Lite ─► control registers ─► grid walker ─► SMs ◄─► links ◄─► crossbar ◄─► slices ◄─► AXI4
//! ```
//!
//! The host describes a launch in the control registers, and writes `start`. A cycle later `starting` pulses,
//! which empties the SMs' caches and sets the grid walker going. When every block has been taken and every SM is
//! idle, the slices write their dirty lines back. When memory has acknowledged the last of those, `done` is set
//! and raises the interrupt. A fault or a write to `stop` goes straight to the write-back.
//!
//! So does a write to `abort`. Once both ports are quiet, the GPU then resets itself, which clears any fault.

pub mod axi_lite;
pub mod axi_master;
mod control_registers;
mod counters;
mod grid_walker;
mod interconnect;
mod links;
mod multiprocessors;

use heddle_isa::control::{Counter, FaultKind};

use self::axi_lite::FromHost;
use self::axi_master::{MemoryStatus, memory_pins};
use self::control_registers::{Coherence, ControlRegisters, Readable};
use self::counters::{Period, Totals, counters};
use self::grid_walker::grid_walker;
use self::interconnect::{interconnect, memory_ids};
use self::multiprocessors::{MultiprocessorInputs, multiprocessors};
use crate::cache::{Fill, MemoryRequest};
use crate::common::*;
use crate::sm;

/// With ECC, a start waits until the arrays have been filled with zeros after reset. Gives the start once
/// it may go, and whether one is waiting.
#[hardware]
fn after_scrubbing(m: &Module, config: &Config, start: Bit) -> (Bit, Bit) {
    let cycles = config.scrub_cycles();
    if cycles == 0 {
        return (start, low());
    }
    let left = m.register("scrub_cycles_left", count_width(cycles), cycles as u64);
    let scrubbing = left.value().any();
    left.load_when(scrubbing, left.value() - 1);
    let waiting = set_register(m, "start_waits", start & scrubbing, !scrubbing);
    ((start | waiting) & !scrubbing, waiting)
}

/// Keeps the first uncorrectable ECC error until reset, unless another fault came before it.
#[hardware]
fn first_alarm(m: &Module, events: &Events, faulted: Bit) -> Option<Valid<Fault>> {
    let &(any_kind, _) = events.alarms().first()?;
    let first = m.register_of("alarm", Valid::never(fault_kind(any_kind)));
    for &(kind, raised) in events.alarms() {
        first.load_when(raised & !faulted, Valid { valid: high(), value: fault_kind(kind) });
    }
    Some(first.value().map(|kind| Fault { kind, ..Fault::of_launch(any_kind) }))
}

/// Everything between the SMs and the memory port's pins.
struct MemorySystem {
    /// For each SM, the data that comes back to it.
    fills: Vec<Valid<Fill>>,
    /// For each SM, whether one of its requests is not yet known to have reached its slice.
    unacknowledged: Vec<Bit>,
    /// The amounts to count, a cycle late.
    events: Events,
    /// Memory has answered with an error.
    failed: Bit,
    /// After `closing`: every dirty line has been written back and acknowledged.
    finished: Bit,
}

/// The memory system: the links, the crossbar, the slices and the AXI4 port.
///
/// Once the GPU has `halted` it takes no more requests. Even then it finishes its transfers, so that a
/// reset cuts none short, and writes back what has been stored.
#[hardware]
fn memory_system(
    m: &Module,
    config: &Config,
    requests: Vec<Stream<MemoryRequest>>,
    coherence: &Coherence,
    halted: Bit,
    closing: Bit,
) -> MemorySystem {
    let allow = |request| fork(m, "allowed_request", request, &[!halted]).remove(0);
    let fill = m.forward("fill", Valid::never(Fill::shape(config, memory_ids(config))));
    let links = links::outward(m, config, requests.into_iter().map(allow).collect());
    let (requests, unacknowledged): (Vec<_>, Vec<_>) =
        links.into_iter().map(|link| (link.arriving, link.outstanding)).unzip();
    let all_arrived = !any_of(unacknowledged.clone());
    let slices = interconnect(m, config, requests, fill.value(), coherence, closing & all_arrived);
    let (transferring, writing) = (slices.memory.fires(), slices.memory.payload.command.write);
    let MemoryStatus { fill: from_memory, failed, idle } =
        memory_pins(m, config, slices.memory, memory_ids(config));
    fill.drive(from_memory);

    let mut events = slices.events;
    events.count(Counter::MemoryReads, transferring & !writing);
    events.count(Counter::MemoryWrites, transferring & writing);
    let events = m.delay("memory_event", events);
    let fills = links::homeward(m, config, slices.fills);
    MemorySystem { fills, unacknowledged, events, failed, finished: slices.finished & idle }
}

/// The whole GPU, with an AXI4-Lite port for its control registers, an AXI4 port to memory, and an
/// interrupt that says when a launch has ended.
#[hardware]
pub fn gpu(m: &Module, config: &Config) {
    /// An abort has ended the launch, and now waits for the control port to close.
    let closing_port = m.register("closing_port", 1, 0);
    let (registers, host, to_host) = ControlRegisters::new(
        m,
        config,
        m.input("s_axil", FromHost::shape()),
        closing_port.value(),
    );
    m.output("s_axil", to_host);

    /// A launch is under way.
    let running = m.register("running", 1, 0);
    /// A launch has ended, and the host has not acknowledged that.
    let done = m.register("done", 1, 0);
    /// The host has stopped a launch. Only a reset clears this.
    let stopped = m.register("stopped", 1, 0);
    stopped.load_when(host.stop & running.value(), high());
    let faulted = m.forward("faulted", low());
    /// The host has asked for an abort, which ends in a reset.
    let aborting = set_register(m, "aborting", host.abort, low());
    let halted = faulted.value() | stopped.value() | aborting;
    let (start, start_waits) = after_scrubbing(m, config, host.start);
    /// High for the first cycle of a launch.
    let starting = m.delay("starting", start & !running.value() & !halted);

    let blocks = grid_walker(m, host.grid, starting);
    let all_blocks_taken = !blocks.valid;
    let totals = m.forward("total", Totals::shape());
    let no_fill = Valid::never(Fill::shape(config, sm::ids(config)));
    let fills = m.forward("sm_fill", vec![no_fill; config.sms]);
    let unacknowledged = m.forward("unacknowledged", vec![low(); config.sms]);
    let inputs = MultiprocessorInputs {
        launch: host.launch,
        starting,
        cycles: totals.value().cycles,
        fills: fills.value(),
        unacknowledged: unacknowledged.value(),
        inspected_warp: host.inspected_warp,
    };
    let (sms, requests) = multiprocessors(m, config, inputs, blocks);

    let closing = running.value() & (all_blocks_taken & sms.idle | halted);
    // During a launch the L2 has dirty lines, which it must not forget.
    let between_launches = !running.value() & !starting;
    let Coherence { invalidate, purge, .. } = host.coherence.clone();
    let coherence = Coherence {
        invalidate: invalidate & between_launches,
        purge: Valid { valid: purge.valid & between_launches, ..purge },
        ..host.coherence
    };
    let memory = memory_system(m, config, requests, &coherence, halted, closing);
    fills.drive(memory.fills);
    unacknowledged.drive(memory.unacknowledged);

    let mut events = memory.events;
    events.include(sms.events);
    let bus_error = Valid { valid: memory.failed, value: Fault::of_launch(FaultKind::BusError) };
    let ecc_error = first_alarm(m, &events, faulted.value());
    let fault = first_fault(ecc_error.into_iter().chain([bus_error, sms.fault]));
    faulted.drive(fault.valid);
    let period = Period { starting, running: running.value() };
    totals.drive(counters(m, config, events, period, host.wanted_counter));

    let ending = running.value() & memory.finished;
    running.load(starting | running.value() & !ending);
    done.load((ending | done.value() & !host.acknowledge & !starting) & !aborting);
    closing_port.load(aborting & !starting & !running.value());
    m.reset_after("resetting", host.port_is_closed);
    m.output("irq", done.value());

    registers.finish(Readable {
        running: running.value() | starting | start_waits,
        done: done.value(),
        aborting,
        fault,
        faulted_sm: sms.faulted,
        inspection: sms.inspection,
        counter: totals.value().wanted,
    });
}
