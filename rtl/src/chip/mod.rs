//! The top of the GPU: its SMs and slices between the two AXI ports, and the life of a launch.

pub mod axi_lite;
pub mod axi_master;
mod control_registers;
mod grid_walker;
mod interconnect;
mod multiprocessors;

use heddle_isa::control::{COUNTER_BITS, Counter, FaultKind};

use self::control_registers::{ControlRegisters, Readable};
use self::interconnect::{interconnect, memory_ids};
use self::multiprocessors::multiprocessors;
use crate::cache::Fill;
use crate::common::*;
use crate::sm;

/// `start`, held back until the arrays have been scrubbed; and whether one is being held.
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

/// The first alarm that comes before any fault, held until reset.
fn first_alarm(m: &Module, events: &Events, faulted: Bit) -> Option<Valid<Fault>> {
    let &(any_kind, _) = events.alarms().first()?;
    let first = m.register_of("alarm", Valid::never(fault_kind(any_kind)));
    for &(kind, raised) in events.alarms() {
        first.load_when(raised & !faulted, Valid { valid: high(), value: fault_kind(kind) });
    }
    Some(first.value().map(|kind| Fault { kind, ..Fault::of_launch(any_kind) }))
}

pub fn gpu(m: &Module, config: &Config) {
    let registers = ControlRegisters::new(m, config);
    let running = m.register("running", 1, 0);
    let done = m.register("done", 1, 0);
    let faulted = m.forward("faulted", low());
    let (start, waiting) = after_scrubbing(m, config, registers.start);
    let stopped = m.register("stopped", 1, 0);
    stopped.load_when(registers.stop & running.value(), high());
    let halted = faulted.value() | stopped.value();
    let starting = m.delay("starting", start & !running.value() & !halted);

    let counter = |counter: Counter| m.register(counter.name(), COUNTER_BITS, 0);
    let counters: Vec<_> = Counter::ALL.iter().map(|&it| (it, counter(it))).collect();
    let find =
        |wanted| &counters.iter().find(|(it, _)| *it == wanted).expect("every counter is built").1;

    let blocks = grid_walker::grid_walker(m, registers.grid, starting);
    let dispatched = !blocks.valid;
    let no_fill = |ids| Valid::never(Fill::shape(config, ids));
    let fills = m.forward("sm_fill", vec![no_fill(sm::ids(config)); config.sms]);
    let inputs = multiprocessors::Inputs {
        launch: registers.launch.clone(),
        starting,
        cycles: find(Counter::Cycles).value(),
        fills: fills.value(),
        inspected_warp: registers.inspected_warp,
    };
    let (sms, requests) = multiprocessors(m, config, inputs, blocks);

    // Even a launch that faults or is stopped lets its transfers end, so that a reset cuts none short,
    // and writes back what it has stored.
    let allow = |request| fork(m, "allowed_request", request, &[!halted]).remove(0);
    let closing = running.value() & (dispatched & sms.idle | halted);
    let fill = m.forward("fill", no_fill(memory_ids(config)));
    let below =
        interconnect(m, config, requests.into_iter().map(allow).collect(), fill.value(), closing);
    fills.drive(below.fills);
    let (transferring, writing) = (below.memory.fires(), below.memory.payload.command.write);
    let memory = axi_master::axi_master(m, config, below.memory, memory_ids(config));
    fill.drive(memory.fill);

    let mut events = below.events;
    events.count(Counter::MemoryReads, transferring & !writing);
    events.count(Counter::MemoryWrites, transferring & writing);
    let mut events = m.delay("memory_event", events);
    events.include(sms.events);
    events.count(Counter::Cycles, high());

    let bus_error = Valid { valid: memory.failed, value: Fault::of_launch(FaultKind::BusError) };
    let damage = first_alarm(m, &events, faulted.value());
    let fault = first_fault(damage.into_iter().chain([bus_error, sms.fault]));
    faulted.drive(fault.valid);
    let ending = running.value() & below.finished & memory.idle;
    running.load(starting | running.value() & !ending);
    done.load(ending | done.value() & !registers.acknowledge & !starting);
    m.output("irq", done.value());

    for (counter, total) in &counters {
        for &(_, amount) in events.amounts().iter().filter(|(it, _)| it == counter) {
            let next = total.value() + amount.extend(COUNTER_BITS);
            total.load_when(running.value() & amount.any(), next);
        }
        total.load_when(starting, total.value().zeroed());
    }

    registers.finish(Readable {
        running: running.value() | starting | waiting,
        done: done.value(),
        fault,
        faulted_sm: sms.faulted,
        inspection: sms.inspection,
        counters: counters.iter().map(|(counter, total)| (*counter, total.value())).collect(),
    });
}
