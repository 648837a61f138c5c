//! The top of the GPU: the SM between its two AXI ports, and the life of a launch.

pub mod axi_lite;
pub mod axi_master;
mod control_registers;
mod grid_walker;

use heddle_isa::control::{COUNTER_BITS, Counter, FaultKind};

use self::control_registers::{ControlRegisters, Readable};
use crate::cache::Fill;
use crate::common::*;
use crate::sm;

pub fn gpu(m: &Module, config: &Config) {
    let registers = ControlRegisters::new(m);
    let running = m.register("running", 1, 0);
    let done = m.register("done", 1, 0);
    let faulted = m.forward("faulted", low());
    let starting = m.delay("starting", registers.start & !running.value() & !faulted.value());

    let counter = |counter: Counter| m.register(counter.name(), COUNTER_BITS, 0);
    let counters: Vec<_> = Counter::ALL.iter().map(|&it| (it, counter(it))).collect();
    let find =
        |wanted| &counters.iter().find(|(it, _)| *it == wanted).expect("every counter is built").1;

    let blocks = grid_walker::grid_walker(m, registers.grid, starting);
    let dispatched = !blocks.valid;
    let fill = m.forward("fill", Valid::never(Fill::shape(config, sm::ids(config))));
    let cycles = find(Counter::Cycles).value();
    let inputs = sm::Inputs {
        launch: registers.launch.clone(),
        starting,
        clock: cycles.low(WORD_BITS),
        clock_high: cycles.slice(WORD_BITS..),
        sm_number: Bits::zero(SM_BITS),
        fill: fill.value(),
        inspected_warp: registers.inspected_warp,
    };
    let (sm, requests) = sm::sm(m, "sm0", config, inputs, blocks);
    let memory = axi_master::axi_master(m, config, requests, faulted.value());
    fill.drive(memory.fill);

    let bus_error = Valid { valid: memory.failed, value: Fault::of_launch(FaultKind::BusError) };
    let fault = first_fault([bus_error, sm.fault]);
    faulted.drive(fault.valid);
    // Even a faulted launch lets its transfers end, so that a reset cuts none short.
    let ending = running.value() & memory.idle & (dispatched & sm.idle | fault.valid);
    running.load(starting | running.value() & !ending);
    done.load(ending | done.value() & !registers.acknowledge & !starting);
    m.output("irq", done.value());

    let mut events = sm.events;
    events.count(Counter::Cycles, high());
    for &(counter, amount) in events.amounts() {
        let total = find(counter);
        total
            .load_when(running.value() & amount.any(), total.value() + amount.extend(COUNTER_BITS));
        total.load_when(starting, total.value().zeroed());
    }

    registers.finish(Readable {
        running: running.value() | starting,
        done: done.value(),
        fault,
        inspection: sm.inspection,
        counters: counters.iter().map(|(counter, total)| (*counter, total.value())).collect(),
    });
}
