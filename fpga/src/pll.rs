//! The dividers of an ECP5's PLL.
//!
//! The first output only closes the loop, and the second is the clock. Closing the loop through the
//! clock itself would take the phase detector below the data sheet's 10 MHz for most rates, 40 MHz
//! from 25 among them.

use std::ops::RangeInclusive;

const MIN_DETECTOR_HZ: u64 = 10_000_000;
const OSCILLATOR_HZ: RangeInclusive<u64> = 400_000_000..=800_000_000;
const BEST_OSCILLATOR_HZ: u64 = 600_000_000;
const DIVIDERS: RangeInclusive<u64> = 1..=128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pll {
    pub input_hz: u64,
    pub input_divider: u64,
    pub feedback_divider: u64,
    pub output_divider: u64,
}

impl Pll {
    /// The setting whose output is nearest to `hz`, if any is legal.
    pub fn nearest(input_hz: u64, hz: u64) -> Option<Self> {
        let settings = (1..=input_hz / MIN_DETECTOR_HZ).flat_map(|input_divider| {
            DIVIDERS.flat_map(move |feedback_divider| {
                DIVIDERS.map(move |output_divider| Self {
                    input_hz,
                    input_divider,
                    feedback_divider,
                    output_divider,
                })
            })
        });
        settings.filter(|pll| OSCILLATOR_HZ.contains(&pll.oscillator_hz())).min_by_key(|pll| {
            let off_centre = pll.oscillator_hz().abs_diff(BEST_OSCILLATOR_HZ);
            (pll.output_hz().abs_diff(hz), pll.input_divider, off_centre)
        })
    }

    fn oscillator_hz(&self) -> u64 {
        self.input_hz * self.feedback_divider / self.input_divider
    }

    pub fn output_hz(&self) -> u64 {
        self.oscillator_hz() / self.output_divider
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dividers_are_those_that_ecppll_chooses_with_highres() {
        for (mhz, dividers) in [(40, [1, 24, 15]), (50, [1, 24, 12]), (60, [1, 24, 10])] {
            let pll = Pll::nearest(25_000_000, mhz * 1_000_000).unwrap();
            assert_eq!([pll.input_divider, pll.feedback_divider, pll.output_divider], dividers);
        }
    }

    #[test]
    fn every_whole_rate_is_met_within_a_hundredth() {
        for hz in (16..=100).map(|mhz| mhz * 1_000_000) {
            let pll = Pll::nearest(25_000_000, hz).unwrap();
            assert!(pll.output_hz().abs_diff(hz) < hz / 100, "{hz}: {pll:?}");
        }
    }

    #[test]
    fn an_input_too_slow_for_the_phase_detector_has_no_setting() {
        assert_eq!(Pll::nearest(8_000_000, 40_000_000), None);
    }
}
