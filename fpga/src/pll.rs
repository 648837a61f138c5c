//! The FPGA's clock generator: its dividers, and its cell in Verilog.
//!
//! Each maker's PLL divides its input, runs a fast oscillator at a multiple of that, and divides
//! again. They differ in their limits, which are those of their data sheets.

use std::ops::RangeInclusive;

use heddle_synth::Target;

const MHZ: u64 = 1_000_000;

struct Limits {
    /// The phase detector compares the divided input, so no input may be slower than it.
    input_mhz: RangeInclusive<u64>,
    oscillator_mhz: RangeInclusive<u64>,
    feedback_dividers: RangeInclusive<u64>,
    output_dividers: Vec<u64>,
}

impl Limits {
    fn of(target: Target) -> Self {
        let limits = |input_mhz, oscillator_mhz, feedback_dividers, output_dividers| Self {
            input_mhz,
            oscillator_mhz,
            feedback_dividers,
            output_dividers,
        };
        match target {
            Target::Ecp5 => limits(10..=400, 400..=800, 1..=128, (1..=128).collect()),
            Target::Gowin => {
                limits(3..=500, 500..=1250, 1..=64, vec![2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128])
            }
            _ => limits(19..=450, 800..=1600, 2..=64, (1..=128).collect()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pll {
    target: Target,
    input_hz: u64,
    input_divider: u64,
    feedback_divider: u64,
    output_divider: u64,
}

impl Pll {
    /// The rates that its input may have.
    pub fn input_mhz(target: Target) -> RangeInclusive<f64> {
        let (least, most) = Limits::of(target).input_mhz.into_inner();
        least as f64..=most as f64
    }

    /// The setting whose output is nearest to `hz`, from an input within [`Self::input_mhz`].
    pub fn nearest(target: Target, input_hz: u64, hz: u64) -> Self {
        let Limits { input_mhz, oscillator_mhz, feedback_dividers, output_dividers } =
            &Limits::of(target);
        let input_dividers =
            1..=(input_hz / (input_mhz.start() * MHZ)).min(*feedback_dividers.end());
        let settings = input_dividers.flat_map(|input_divider| {
            feedback_dividers.clone().flat_map(move |feedback_divider| {
                output_dividers.iter().map(move |&output_divider| Self {
                    target,
                    input_hz,
                    input_divider,
                    feedback_divider,
                    output_divider,
                })
            })
        });
        let (least, most) = (oscillator_mhz.start() * MHZ, oscillator_mhz.end() * MHZ);
        let legal = settings.filter(|pll| (least..=most).contains(&pll.oscillator_hz()));
        let best = legal.min_by_key(|pll| {
            let off_centre = pll.oscillator_hz().abs_diff(least.midpoint(most));
            (pll.output_hz().abs_diff(hz), pll.input_divider, off_centre)
        });
        best.expect("the oscillator's range is wide enough for every legal input")
    }

    fn oscillator_hz(&self) -> u64 {
        // Gowin's takes its feedback from after the output's divider.
        let in_the_loop = if self.target == Target::Gowin { self.output_divider } else { 1 };
        self.input_hz * self.feedback_divider * in_the_loop / self.input_divider
    }

    pub fn output_hz(&self) -> u64 {
        self.oscillator_hz() / self.output_divider
    }

    /// The cell, between the wires `oscillator`, `clock` and `locked`.
    pub fn verilog(&self) -> String {
        match self.target {
            Target::Ecp5 => self.ecp5(),
            Target::Gowin => self.gowin(),
            _ => self.xilinx7(),
        }
    }

    /// The first output only closes the loop, and the second is the clock. Closing the loop through the
    /// clock itself would take the phase detector below its 10 MHz for most rates, 40 MHz from 25 among them.
    fn ecp5(&self) -> String {
        let Self { input_divider, feedback_divider, output_divider, .. } = self;
        // An output is in phase with the input when its coarse phase is one less than its divider.
        let [feedback_phase, output_phase] = [feedback_divider - 1, output_divider - 1];
        format!(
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
        )
    }

    fn gowin(&self) -> String {
        let (mhz, output) = (self.input_hz as f64 / 1e6, self.output_divider);
        let [input, feedback] = [self.input_divider - 1, self.feedback_divider - 1];
        format!(
            r#"rPLL #(
    .DEVICE("GW2AR-18C"), .FCLKIN("{mhz}"),
    .IDIV_SEL({input}), .FBDIV_SEL({feedback}), .ODIV_SEL({output})
) pll (
    .CLKIN(oscillator), .CLKOUT(clock), .LOCK(locked),
    .CLKFB(1'b0), .RESET(1'b0), .RESET_P(1'b0),
    .FBDSEL(6'd0), .IDSEL(6'd0), .ODSEL(6'd0), .PSDA(4'd0), .DUTYDA(4'd0), .FDLY(4'd0)
);"#
        )
    }

    fn xilinx7(&self) -> String {
        let Self { input_divider, feedback_divider, output_divider, .. } = self;
        let period = 1e9 / self.input_hz as f64;
        format!(
            "wire feedback, unbuffered;
PLLE2_BASE #(
    .CLKIN1_PERIOD({period:.3}), .DIVCLK_DIVIDE({input_divider}),
    .CLKFBOUT_MULT({feedback_divider}), .CLKOUT0_DIVIDE({output_divider})
) pll (
    .CLKIN1(oscillator), .CLKFBIN(feedback), .CLKFBOUT(feedback), .CLKOUT0(unbuffered),
    .LOCKED(locked), .RST(1'b0), .PWRDWN(1'b0)
);
BUFG buffer (.I(unbuffered), .O(clock));"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dividers(target: Target, input_mhz: u64, mhz: u64) -> [u64; 3] {
        let pll = Pll::nearest(target, input_mhz * MHZ, mhz * MHZ);
        [pll.input_divider, pll.feedback_divider, pll.output_divider]
    }

    #[test]
    fn an_ecp5s_dividers_are_those_that_ecppll_chooses_with_highres() {
        for (mhz, expected) in [(40, [1, 24, 15]), (50, [1, 24, 12]), (60, [1, 24, 10])] {
            assert_eq!(dividers(Target::Ecp5, 25, mhz), expected);
        }
    }

    #[test]
    fn the_other_makers_oscillators_run_within_their_ranges() {
        // 27 MHz / 3 * 4 = 36 MHz, whose oscillator runs 32 times as fast, at 1,152 MHz, or 16 times, at 576.
        assert_eq!(dividers(Target::Gowin, 27, 36), [3, 4, 32]);
        assert_eq!(dividers(Target::Xilinx7, 100, 50), [1, 12, 24]);
    }

    #[test]
    fn every_whole_rate_is_met_within_a_hundredth_and_on_gowin_within_a_twentieth() {
        for (target, input_mhz, share) in
            [(Target::Ecp5, 25, 100), (Target::Xilinx7, 100, 100), (Target::Gowin, 27, 20)]
        {
            for hz in (16..=100).map(|mhz| mhz * MHZ) {
                let pll = Pll::nearest(target, input_mhz * MHZ, hz);
                assert!(pll.output_hz().abs_diff(hz) < hz / share, "{hz}: {pll:?}");
            }
        }
    }

    #[test]
    fn the_slowest_and_the_fastest_input_have_a_setting() {
        for target in [Target::Ecp5, Target::Gowin, Target::Xilinx7] {
            let (least, most) = Limits::of(target).input_mhz.into_inner();
            for input_mhz in [least, most] {
                let hz = Pll::nearest(target, input_mhz * MHZ, 40 * MHZ).output_hz();
                assert!(hz.abs_diff(40 * MHZ) < 2 * MHZ, "{target:?} from {input_mhz}: {hz}");
            }
        }
    }
}
