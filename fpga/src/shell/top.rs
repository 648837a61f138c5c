//! The top module, for each kind of memory, and what the two share.

use super::Parameters;
use super::block_ram::BlockRam;
use super::clocking::Clocking;
use super::control_bridge::ControlBridge;
use super::gpu_cell::GpuCell;
use super::link::Link;
use super::memory_bridge::MemoryBridge;
use super::prelude::*;
use super::sdram_pads::{Sdram, SdramPort};
use super::switch::Switch;

#[derive(LogicBlock)]
struct Shell {
    clock: Signal<In, Clock>,
    reset: Signal<In, Bit>,
    serial_in: Signal<In, Bit>,
    serial_out: Signal<Out, Bit>,
    /// From the lowest: a heartbeat, the link is busy, the GPU is busy, the line is noisy.
    leds: Signal<Out, Bits<4>>,
    memory: Initiator,
    link: Link,
    switch: Switch,
    control_bridge: ControlBridge,
    memory_bridge: MemoryBridge,
    core: GpuCell,
    core_reset: DFF<Bit>,
    heartbeat: DFF<Bits<25>>,
    lit: DFF<Bits<4>>,
}

impl Shell {
    fn new(parameters: &Parameters) -> Self {
        Self {
            clock: new(),
            reset: new(),
            serial_in: new(),
            serial_out: new(),
            leds: new(),
            memory: new(),
            link: Link::new(parameters.cycles_a_bit),
            switch: Switch::new(&parameters.description, parameters.memory.bytes()),
            control_bridge: new(),
            memory_bridge: MemoryBridge::new(parameters.beat_words),
            core: GpuCell::new(parameters.beat_words),
            core_reset: new(),
            heartbeat: new(),
            lit: new(),
        }
    }
}

impl Logic for Shell {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, link, switch, control_bridge, memory_bridge, core);
        dff_setup!(self, clock, core_reset, heartbeat, lit);
        self.link.reset.next = self.reset.val();
        self.link.serial_in.next = self.serial_in.val();
        self.serial_out.next = self.link.serial_out.val();
        self.switch.space.next = self.link.space.val();

        self.core_reset.d.next = !self.switch.gpu_runs.val();
        self.core.reset.next = self.core_reset.q.val();
        self.control_bridge.reset.next = self.core_reset.q.val();
        self.memory_bridge.reset.next = self.core_reset.q.val();

        Initiator::join(&mut self.link.bus, &mut self.switch.host);
        Initiator::join(&mut self.switch.control, &mut self.control_bridge.bus);
        ControlMaster::join(&mut self.control_bridge.axi, &mut self.core.control);
        MemoryMaster::join(&mut self.core.memory, &mut self.memory_bridge.axi);
        for word in 0..self.core.rdata.len() {
            self.memory_bridge.wdata[word].next = self.core.wdata[word].val();
            self.memory_bridge.wstrb[word].next = self.core.wstrb[word].val();
            self.core.rdata[word].next = self.memory_bridge.rdata[word].val();
        }
        Initiator::join(&mut self.memory_bridge.bus, &mut self.switch.gpu);
        Initiator::link(&mut self.memory, &mut self.switch.memory);

        self.heartbeat.d.next = self.heartbeat.q.val() + 1;
        self.lit.d.next = bit_cast::<4, 1>(self.heartbeat.q.val().get_bits::<1>(24))
            .replace_bit(1, self.link.busy.val())
            .replace_bit(2, self.switch.gpu_runs.val() & !self.core.interrupt.val())
            .replace_bit(3, self.link.noisy.val());
        self.leds.next = self.lit.q.val();
    }
}

#[derive(LogicBlock)]
pub struct BlockRamTop {
    oscillator: Signal<In, Clock>,
    serial_in: Signal<In, Bit>,
    serial_out: Signal<Out, Bit>,
    leds: Signal<Out, Bits<4>>,
    held_high: Vec<Signal<Out, Bit>>,
    timebase: Clocking,
    shell: Shell,
    memory: BlockRam,
}

impl BlockRamTop {
    pub fn new(parameters: &Parameters) -> Self {
        Self {
            oscillator: new(),
            serial_in: new(),
            serial_out: new(),
            leds: new(),
            held_high: several(parameters.pins_held_high),
            timebase: Clocking::new(parameters.pll),
            shell: Shell::new(parameters),
            memory: new(),
        }
    }
}

impl Logic for BlockRamTop {
    #[hdl_gen]
    fn update(&mut self) {
        self.timebase.oscillator.next = self.oscillator.val();
        self.shell.clock.next = self.timebase.clock.val();
        self.shell.reset.next = self.timebase.reset.val();
        self.shell.serial_in.next = self.serial_in.val();
        self.serial_out.next = self.shell.serial_out.val();
        self.leds.next = self.shell.leds.val();
        for pin in 0..self.held_high.len() {
            self.held_high[pin].next = true;
        }

        self.memory.clock.next = self.timebase.clock.val();
        Initiator::join(&mut self.shell.memory, &mut self.memory.bus);
    }
}

#[derive(LogicBlock)]
pub struct SdramTop {
    oscillator: Signal<In, Clock>,
    serial_in: Signal<In, Bit>,
    serial_out: Signal<Out, Bit>,
    leds: Signal<Out, Bits<4>>,
    held_high: Vec<Signal<Out, Bit>>,
    sdram: SdramPort,
    timebase: Clocking,
    shell: Shell,
    memory: Sdram,
}

impl SdramTop {
    pub fn new(parameters: &Parameters) -> Self {
        Self {
            oscillator: new(),
            serial_in: new(),
            serial_out: new(),
            leds: new(),
            held_high: several(parameters.pins_held_high),
            sdram: new(),
            timebase: Clocking::new(parameters.pll),
            shell: Shell::new(parameters),
            memory: Sdram::new(parameters.pll.output_hz()),
        }
    }
}

impl Logic for SdramTop {
    #[hdl_gen]
    fn update(&mut self) {
        self.timebase.oscillator.next = self.oscillator.val();
        self.shell.clock.next = self.timebase.clock.val();
        self.shell.reset.next = self.timebase.reset.val();
        self.shell.serial_in.next = self.serial_in.val();
        self.serial_out.next = self.shell.serial_out.val();
        self.leds.next = self.shell.leds.val();
        for pin in 0..self.held_high.len() {
            self.held_high[pin].next = true;
        }

        self.memory.clock.next = self.timebase.clock.val();
        self.memory.reset.next = self.timebase.reset.val();
        Initiator::join(&mut self.shell.memory, &mut self.memory.bus);
        SdramPort::link(&mut self.sdram, &mut self.memory.pins);
    }
}
