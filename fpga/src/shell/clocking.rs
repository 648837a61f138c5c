//! The clock and the reset. Reset lasts until the PLL has been locked for 255 cycles.

use super::prelude::*;
use crate::pll::Pll;

#[derive(LogicBlock)]
pub struct Clocking {
    pub oscillator: Signal<In, Clock>,
    pub clock: Signal<Out, Clock>,
    pub reset: Signal<Out, Bit>,
    pll: PllCell,
    locked: BitSynchronizer,
    steady_cycles: DFF<Bits<8>>,
    steady: DFF<Bit>,
}

impl Clocking {
    pub fn new(pll: Pll) -> Self {
        let pll = PllCell { oscillator: new(), clock: new(), locked: new(), _dividers: pll };
        Self {
            oscillator: new(),
            clock: new(),
            reset: new(),
            pll,
            locked: new(),
            steady_cycles: new(),
            steady: new(),
        }
    }
}

impl Logic for Clocking {
    #[hdl_gen]
    fn update(&mut self) {
        self.pll.oscillator.next = self.oscillator.val();
        self.clock.next = self.pll.clock.val();
        clock!(self, clock, locked);
        dff_setup!(self, clock, steady_cycles, steady);
        self.locked.sig_in.next = self.pll.locked.val();
        self.steady.d.next = self.steady_cycles.q.val().all();
        if !self.locked.sig_out.val() {
            self.steady_cycles.d.next = 0.into();
        } else if !self.steady_cycles.q.val().all() {
            self.steady_cycles.d.next = self.steady_cycles.q.val() + 1;
        }
        self.reset.next = !self.steady.q.val();
    }
}

/// The FPGA's PLL. In rust-hdl's simulator it passes its input on.
#[derive(LogicBlock)]
struct PllCell {
    oscillator: Signal<In, Clock>,
    clock: Signal<Out, Clock>,
    locked: Signal<Out, Bit>,
    _dividers: Pll,
}

impl Logic for PllCell {
    fn update(&mut self) {
        self.clock.next = self.oscillator.val();
        self.locked.next = true;
    }

    fn connect(&mut self) {
        self.clock.connect();
        self.locked.connect();
    }

    fn hdl(&self) -> Verilog {
        Verilog::Wrapper(Wrapper { code: self._dividers.verilog(), cores: String::new() })
    }
}
