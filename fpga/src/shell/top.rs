//! The top module, for each kind of memory, and what the two share.

use super::block_ram::BlockRam;
use super::clocking::Clocking;
use super::control_bridge::ControlBridge;
use super::gpu_cell::GpuCell;
use super::io_cells::PinRegisters;
use super::link::Link;
use super::memory_bridge::MemoryBridge;
use super::prelude::*;
use super::sdram_pads::{Sdram, SdramPort};
use super::switch::Switch;
use super::{LEDS, Parameters};

#[derive(LogicBlock)]
struct Shell {
    clock: Signal<In, Clock>,
    reset: Signal<In, Bit>,
    serial_in: Signal<In, Bit>,
    serial_out: Signal<Out, Bit>,
    /// From the lowest: a heartbeat, the link is busy, the GPU is busy, the line is noisy.
    leds: Signal<Out, Bits<LEDS>>,
    memory: Initiator,
    link: Link,
    switch: Switch,
    control_bridge: ControlBridge,
    memory_bridge: MemoryBridge,
    core: GpuCell,
    core_reset: DFF<Bit>,
    heartbeat: DFF<Bits<25>>,
    lit: DFF<Bits<LEDS>>,
    inverted_leds: Constant<Bits<LEDS>>,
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
            switch: Switch::new(&parameters.description, parameters.memory_bytes),
            control_bridge: new(),
            memory_bridge: MemoryBridge::new(parameters.beat_words, parameters.sector_words),
            core: GpuCell::new(parameters.beat_words),
            core_reset: new(),
            heartbeat: new(),
            lit: new(),
            inverted_leds: constant(if parameters.leds_active_low { (1 << LEDS) - 1 } else { 0 }),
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
        self.leds.next = self.lit.q.val() ^ self.inverted_leds.val();
    }
}

#[derive(LogicBlock)]
pub struct BlockRamTop {
    oscillator: Signal<In, Clock>,
    serial_in: Signal<In, Bit>,
    serial_out: Signal<Out, Bit>,
    leds: Vec<Signal<Out, Bit>>,
    pulled_up: Vec<Signal<In, Bit>>,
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
            leds: several(parameters.leds),
            pulled_up: several(parameters.pins_pulled_up),
            timebase: Clocking::new(parameters.pll),
            shell: Shell::new(parameters),
            memory: BlockRam::new(parameters.memory_bytes),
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
        for led in 0..self.leds.len() {
            self.leds[led].next = self.shell.leds.val().get_bit(led);
        }

        self.memory.clock.next = self.timebase.clock.val();
        Initiator::join(&mut self.shell.memory, &mut self.memory.bus);
    }
}

/// Every pin here has its register in an I/O cell. So any path to a pin in nextpnr's report is a flaw, and
/// counts against the SDRAM's timing.
#[derive(LogicBlock)]
pub struct SdramTop {
    oscillator: Signal<In, Clock>,
    serial_in: Signal<In, Bit>,
    serial_out: Signal<Out, Bit>,
    leds: Vec<Signal<Out, Bit>>,
    pulled_up: Vec<Signal<In, Bit>>,
    sdram: SdramPort,
    timebase: Clocking,
    shell: Shell,
    memory: Sdram,
    received: PinRegisters<1>,
    sent: PinRegisters<1>,
    lights: Vec<PinRegisters<1>>,
}

impl SdramTop {
    pub fn new(parameters: &Parameters) -> Self {
        Self {
            oscillator: new(),
            serial_in: new(),
            serial_out: new(),
            leds: several(parameters.leds),
            pulled_up: several(parameters.pins_pulled_up),
            sdram: new(),
            timebase: Clocking::new(parameters.pll),
            shell: Shell::new(parameters),
            memory: Sdram::new(parameters.pll.output_hz()),
            received: new(),
            sent: new(),
            lights: several(parameters.leds),
        }
    }
}

impl Logic for SdramTop {
    #[hdl_gen]
    fn update(&mut self) {
        self.timebase.oscillator.next = self.oscillator.val();
        self.shell.clock.next = self.timebase.clock.val();
        self.shell.reset.next = self.timebase.reset.val();

        self.received.clock.next = self.timebase.clock.val();
        self.received.d.next = bit_cast::<1, 1>(self.serial_in.val().into());
        self.shell.serial_in.next = self.received.q.val().any();
        self.sent.clock.next = self.timebase.clock.val();
        self.sent.d.next = bit_cast::<1, 1>(self.shell.serial_out.val().into());
        self.serial_out.next = self.sent.q.val().any();
        for led in 0..self.leds.len() {
            self.lights[led].clock.next = self.timebase.clock.val();
            self.lights[led].d.next = self.shell.leds.val().get_bits::<1>(led);
            self.leds[led].next = self.lights[led].q.val().any();
        }

        self.memory.clock.next = self.timebase.clock.val();
        self.memory.reset.next = self.timebase.reset.val();
        Initiator::join(&mut self.shell.memory, &mut self.memory.bus);
        SdramPort::link(&mut self.sdram, &mut self.memory.pins);
    }
}
