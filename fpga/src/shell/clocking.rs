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

/// The ECP5's PLL. In rust-hdl's simulator it passes its input on.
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
        let Pll { input_divider, feedback_divider, output_divider, .. } = self._dividers;
        // An output is in phase with the input when its coarse phase is one less than its divider.
        let [feedback_phase, output_phase] = [feedback_divider - 1, output_divider - 1];
        let code = format!(
            r#"wire feedback;
(* ICP_CURRENT="12", LPF_RESISTOR="8", MFG_ENABLE_FILTEROPAMP="1", MFG_GMCREF_SEL="2" *)
EHXPLLL #(
    .CLKI_DIV({input_divider}), .CLKFB_DIV(1), .FEEDBK_PATH("CLKOP"),
    .CLKOP_ENABLE("ENABLED"), .CLKOP_DIV({feedback_divider}), .CLKOP_CPHASE({feedback_phase}),
    .CLKOS_ENABLE("ENABLED"), .CLKOS_DIV({output_divider}), .CLKOS_CPHASE({output_phase})
) pll (
    .CLKI(oscillator), .CLKFB(feedback), .CLKOP(feedback), .CLKOS(clock), .LOCK(locked),
    .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0),
    .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1)
);"#
        );
        Verilog::Wrapper(Wrapper { code, cores: String::new() })
    }
}
