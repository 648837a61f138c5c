//! The SDRAM's pins, around its controller.
//!
//! The chip's clock is the inverse of the shell's, and its data is sampled on the shell's falling
//! edge. So what goes out has half a cycle to settle and half to hold, and what comes in has a whole
//! cycle, less the pads' delays. Every pin has its register in its I/O cell.

use heddle_synth::PinDelays;

use super::io_cells::{DataPins, InvertedClockPin, PinRegisters};
use super::prelude::*;
use super::sdram::{SdramController, Timing};

/// The longest that the chips take from their clock to their data, tAC, and the setup time of their inputs.
const ACCESS_NS: f64 = 6.0;
const SETUP_NS: f64 = 1.5;
/// Allowances for what nextpnr has no model of: the way out through a pad and back in through another, with
/// the board's traces, and the difference between any two ways out.
const ROUND_TRIP_NS: f64 = 10.0;
const SKEW_NS: f64 = 2.0;

/// What a cycle leaves for the ways between the pads and their registers.
pub fn pin_budget(mhz: f64) -> PinDelays {
    let period = 1000.0 / mhz;
    PinDelays {
        input_ns: period - ROUND_TRIP_NS - ACCESS_NS,
        output_ns: period / 2.0 - SKEW_NS - SETUP_NS,
    }
}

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
    clock_pin: InvertedClockPin,
    enable_pin: PinRegisters<1>,
    command_pins: PinRegisters<3>,
    bank_pins: PinRegisters<2>,
    address_pins: PinRegisters<13>,
    mask_pins: PinRegisters<2>,
    data_pins: DataPins,
    /// nextpnr takes every register in an I/O cell to use the rising edge. With a second on the falling
    /// edge, no path has less time than nextpnr believes.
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
            clock_pin: new(),
            enable_pin: new(),
            command_pins: new(),
            bank_pins: new(),
            address_pins: new(),
            mask_pins: new(),
            data_pins: new(),
            sampled: new(),
        }
    }
}

impl Logic for Sdram {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, controller, clock_pin, enable_pin, data_pins);
        clock!(self, clock, command_pins, bank_pins, address_pins, mask_pins);
        self.controller.reset.next = self.reset.val();
        Target::link(&mut self.bus, &mut self.controller.bus);

        self.enable_pin.d.next = bit_cast::<1, 1>((!self.reset.val()).into());
        self.command_pins.d.next = self.controller.command.val();
        self.bank_pins.d.next = self.controller.bank.val();
        self.address_pins.d.next = self.controller.address.val();
        self.mask_pins.d.next = self.controller.mask.val();
        self.pins.clock.next = self.clock_pin.pin.val();
        self.pins.clock_enable.next = self.enable_pin.q.val().any();
        self.pins.select.next = false;
        self.pins.command.next = self.command_pins.q.val();
        self.pins.bank.next = self.bank_pins.q.val();
        self.pins.address.next = self.address_pins.q.val();
        self.pins.mask.next = self.mask_pins.q.val();

        Signal::<InOut, Bits<16>>::link(&mut self.pins.data, &mut self.data_pins.pins);
        self.data_pins.drive.next = self.controller.drive.val();
        self.data_pins.outgoing.next = self.controller.data_out.val();
        self.sampled.clock.next = !self.clock.val();
        self.sampled.d.next = self.data_pins.sampled.val();
        self.controller.data_in.next = self.sampled.q.val();
    }
}
