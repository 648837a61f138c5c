//! A GPU in its shell on a board: all that goes into a bitstream.

use std::ops::RangeInclusive;

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_runtime::InputError;
use heddle_synth::{Placement, Sources};

use crate::description::Description;
use crate::pll::Pll;
use crate::protocol::BAUD;
use crate::shell::{self, Parameters};
use crate::{Board, MemoryKind};

/// The clock rate unless another is chosen.
pub const DEFAULT_MHZ: f64 = 30.0;
/// Below these, the UART has fewer than eight cycles a bit.
const MHZ: RangeInclusive<f64> = 16.0..=100.0;
/// Above these, half a cycle does not cover the way to the SDRAM's pins.
const SDRAM_MHZ: RangeInclusive<f64> = 16.0..=60.0;

/// A GPU on a board.
#[derive(Clone, Debug)]
pub struct System {
    board: &'static Board,
    pub(crate) config: Config,
    pub(crate) memory: MemoryKind,
    pub(crate) pll: Pll,
}

impl System {
    /// The clock is the nearest to `mhz` that the PLL can make.
    pub fn new(
        board: &'static Board,
        config: &Config,
        memory: MemoryKind,
        mhz: f64,
    ) -> Result<Self, InputError> {
        let sdram = memory == MemoryKind::Sdram;
        if sdram && board.sdram.is_none() {
            return Err(InputError::new(format!("{} has no SDRAM; use block RAM", board.name)));
        }
        let (range, condition) = if sdram { (SDRAM_MHZ, " with SDRAM") } else { (MHZ, "") };
        if !range.contains(&mhz) {
            let (least, most) = range.into_inner();
            return Err(InputError::new(format!(
                "the clock cannot be {mhz} MHz: it must be from {least} to {most}{condition}"
            )));
        }
        let pll =
            Pll::nearest(board.oscillator_hz, (mhz * 1e6).round() as u64).ok_or_else(|| {
                InputError::new(format!("the oscillator of {} is too slow for the PLL", board.name))
            })?;
        Ok(Self { board, config: config.clone(), memory, pll })
    }

    /// The rate of its clock.
    pub fn mhz(&self) -> f64 {
        self.pll.output_hz() as f64 / 1e6
    }

    /// The Verilog of the shell around `gpu`, which must be the GPU for its configuration.
    pub fn sources(&self, gpu: &Design) -> Sources {
        self.sources_with_uart(gpu, self.pll.output_hz() as f64 / f64::from(BAUD))
    }

    pub(crate) fn sources_with_uart(&self, gpu: &Design, cycles_a_bit: f64) -> Sources {
        let description =
            Description { config: self.config.clone(), memory_bytes: self.memory.bytes() };
        let shell = shell::verilog(&Parameters {
            pll: self.pll,
            cycles_a_bit,
            memory: self.memory,
            beat_words: self.config.banks,
            description: description.words(),
            pins_held_high: self.board.held_high.len(),
        });
        let mut files = gpu.verilog(&Default::default());
        files.insert(0, shell);
        Sources::new(files, shell::TOP)
    }

    /// The part, the pins and the clock.
    pub fn placement(&self) -> Placement {
        let sdram = self.board.sdram.as_ref().filter(|_| self.memory == MemoryKind::Sdram);
        let mut placement = Placement::new(self.board.part, self.mhz());
        placement.constraints = Some(self.board.constraints(sdram));
        placement
    }
}
