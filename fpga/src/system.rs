//! A GPU in its shell on a board: all that goes into a bitstream.

use std::ops::RangeInclusive;
use std::path::Path;

use heddle_hdl::{Design, VerilogFile};
use heddle_isa::Config;
use heddle_runtime::InputError;
use heddle_synth::{Error, FILE_LIST, Placement, Sources, Target, write_generated};

use crate::description::Description;
use crate::pll::Pll;
use crate::protocol::BAUD;
use crate::shell::{self, Parameters};
use crate::{Board, MemoryKind};

/// Below these, the UART has fewer than eight cycles a bit.
const MHZ: RangeInclusive<f64> = 16.0..=100.0;
/// Above these, a cycle does not cover the way to the SDRAM and back.
const SDRAM_MHZ: RangeInclusive<f64> = 16.0..=60.0;

/// The script that an export for a Xilinx part has.
pub const VIVADO_SCRIPT: &str = "build.tcl";

/// A GPU on a board.
#[derive(Clone, Debug)]
pub struct System {
    board: Board,
    pub(crate) config: Config,
    pub(crate) memory: MemoryKind,
    pub(crate) pll: Pll,
}

pub(crate) fn check_rate(mhz: f64, memory: MemoryKind) -> Result<(), String> {
    let (range, condition) = match memory {
        MemoryKind::Sdram => (SDRAM_MHZ, " with SDRAM"),
        MemoryKind::BlockRam => (MHZ, ""),
    };
    if range.contains(&mhz) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(format!("the clock cannot be {mhz} MHz: it must be from {least} to {most}{condition}"))
}

impl System {
    /// The clock is the nearest to `mhz` that the PLL can make.
    pub fn new(
        board: &Board,
        config: &Config,
        memory: MemoryKind,
        mhz: f64,
    ) -> Result<Self, InputError> {
        if memory == MemoryKind::Sdram && board.file.memory.sdram.is_none() {
            let name = board.name();
            return Err(InputError::new(format!("{name} has no SDRAM; use `--memory bram`")));
        }
        check_rate(mhz, memory).map_err(InputError::new)?;
        let hz = (mhz * 1e6).round() as u64;
        let pll = Pll::nearest(board.part().target(), board.oscillator_hz(), hz);
        Ok(Self { board: board.clone(), config: config.clone(), memory, pll })
    }

    /// Its board.
    pub fn board(&self) -> &Board {
        &self.board
    }

    /// Its machine.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Where its global memory is.
    pub fn memory(&self) -> MemoryKind {
        self.memory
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
        let (pins, memory) = (&self.board.file.pins, &self.board.file.memory);
        let memory_bytes = match self.memory {
            MemoryKind::BlockRam => memory.block_ram_kb.get_ref() << 10,
            MemoryKind::Sdram => shell::SDRAM_BYTES,
        };
        let shell = shell::verilog(&Parameters {
            pll: self.pll,
            cycles_a_bit,
            memory: self.memory,
            memory_bytes,
            beat_words: self.config.beat_bytes() / 4,
            sector_words: self.config.banks,
            description: Description { config: self.config.clone(), memory_bytes }.words(),
            leds: pins.leds.len(),
            leds_active_low: pins.leds_active_low,
            pins_pulled_up: pins.pulled_up.len(),
        });
        let mut files = gpu.verilog(&Default::default());
        files.insert(0, shell);
        Sources::new(files, shell::TOP)
    }

    /// The part, the pins and the clock.
    pub fn placement(&self) -> Placement {
        let mut placement = Placement::new(self.board.part().clone(), self.mhz());
        placement.constraints = Some(self.board.constraints(self.memory).text);
        if self.memory == MemoryKind::Sdram {
            placement.pin_budget = Some(shell::sdram_pin_budget(self.mhz()));
        }
        placement
    }

    /// Writes its Verilog, the list of that, its pin constraints, and for a Xilinx part [`VIVADO_SCRIPT`].
    /// Returns the names of the Verilog files, the top module's first.
    ///
    /// It replaces an earlier export of a board in the folder, and refuses to replace anything else.
    pub fn export(&self, gpu: &Design, folder: &Path) -> Result<Vec<String>, Error> {
        let Sources { mut files, top, .. } = self.sources(gpu);
        let names = Vec::from_iter(files.iter().map(|file| file.name.clone()));
        files.push(VerilogFile { name: FILE_LIST.into(), text: names.join("\n") + "\n" });
        files.push(self.board.constraints(self.memory));
        let part = self.board.part();
        if part.target() == Target::Xilinx7 {
            let script = include_str!("vivado.tcl").replace("@top@", &top);
            let text = script.replace("@part@", &part.to_string());
            files.push(VerilogFile { name: VIVADO_SCRIPT.into(), text });
        }
        write_generated(folder, ".heddle-board", &files)?;
        Ok(names)
    }
}
