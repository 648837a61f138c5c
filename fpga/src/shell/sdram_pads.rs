//! The SDRAM's pins, around its controller.
//!
//! The chip's clock is the inverse of the shell's, and its data is sampled on the shell's falling
//! edge. So what goes out has half a cycle to settle and half to hold, and what comes in has a whole
//! cycle, less the pads' delays.

use super::prelude::*;
use super::sdram::{SdramController, Timing};

#[derive(LogicInterface, Default)]
pub struct SdramPort {
    pub clock: Signal<Out, Bit>,
    pub clock_enable: Signal<Out, Bit>,
    pub select: Signal<Out, Bit>,
    pub command: Signal<Out, Bits<3>>,
    pub bank: Signal<Out, Bits<2>>,
    pub address: Signal<Out, Bits<13>>,
    pub mask: Signal<Out, Bits<2>>,
    pub data: Signal<InOut, Bits<16>>,
}

#[derive(LogicBlock)]
pub struct Sdram {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub bus: Target,
    pub pins: SdramPort,
    controller: SdramController,
    clock_pad: InvertedClockPad,
    data_pads: TristateBuffer<Bits<16>>,
    sampled: DFF<Bits<16>>,
}

impl Sdram {
    pub fn new(hz: u64) -> Self {
        Self {
            clock: new(),
            reset: new(),
            bus: new(),
            pins: new(),
            controller: SdramController::new(Timing::SAFE, hz),
            clock_pad: new(),
            data_pads: new(),
            sampled: new(),
        }
    }
}

impl Logic for Sdram {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, controller, clock_pad);
        self.controller.reset.next = self.reset.val();
        Target::link(&mut self.bus, &mut self.controller.bus);
        self.pins.clock.next = self.clock_pad.pin.val();
        self.pins.clock_enable.next = !self.reset.val();
        self.pins.select.next = false;
        self.pins.command.next = self.controller.command.val();
        self.pins.bank.next = self.controller.bank.val();
        self.pins.address.next = self.controller.address.val();
        self.pins.mask.next = self.controller.mask.val();

        Signal::<InOut, Bits<16>>::link(&mut self.pins.data, &mut self.data_pads.bus);
        self.data_pads.write_enable.next = self.controller.drive.val();
        self.data_pads.write_data.next = self.controller.data_out.val();
        self.sampled.clock.next = !self.clock.val();
        self.sampled.d.next = self.data_pads.read_data.val();
        self.controller.data_in.next = self.sampled.q.val();
    }
}

/// The ECP5's double-rate output register, which puts a clock on a pin without leaving the clock tree.
#[derive(LogicBlock, Default)]
struct InvertedClockPad {
    clock: Signal<In, Clock>,
    pin: Signal<Out, Bit>,
}

impl Logic for InvertedClockPad {
    fn update(&mut self) {
        self.pin.next = !self.clock.val().clk;
    }

    fn connect(&mut self) {
        self.pin.connect();
    }

    fn hdl(&self) -> Verilog {
        let code = "ODDRX1F pad (.SCLK(clock), .RST(1'b0), .D0(1'b0), .D1(1'b1), .Q(pin));";
        Verilog::Wrapper(Wrapper { code: code.to_owned(), cores: String::new() })
    }
}
