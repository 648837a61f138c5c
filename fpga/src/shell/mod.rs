//! The hardware around the GPU on a board, as a rust-hdl design.
//!
//! ```text
//! serial ─ UART ─ FIFOs ─ link ─ switch ─┬─ control bridge ─ GPU ─ memory bridge ─┐
//!                                  ▲     ├─ description, journal                  │
//!                                  │     └─ block RAM or SDRAM                    │
//!                                  └──────────────────────────────────────────────┘
//! ```
//!
//! rust-hdl writes an expression out as it stands, and Verilog then widens its operands to the
//! widest in sight. So a sum is stored in a signal of its own width before it is compared or sliced.

mod block_ram;
mod bus;
mod checksum;
mod clocking;
mod control_bridge;
mod frame_receiver;
mod frame_sender;
mod gpu_cell;
mod io_cells;
mod journal;
mod link;
mod memory_bridge;
mod sdram;
mod sdram_pads;
mod switch;
#[cfg(test)]
mod tests;
mod top;
mod uart;

use heddle_hdl::VerilogFile;
use serde::Deserialize;

use self::prelude::*;
pub use self::sdram::BYTES as SDRAM_BYTES;
pub use self::sdram_pads::pin_budget as sdram_pin_budget;
use crate::pll::Pll;

/// The name of the top module.
pub const TOP: &str = "heddle_board";

/// The most LEDs that it lights.
pub const LEDS: usize = 4;

/// Where a board keeps global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub enum MemoryKind {
    /// As much of the FPGA's block RAM as the board's file says.
    #[serde(rename = "bram")]
    BlockRam,
    /// 32 MB of the board's SDRAM.
    #[serde(rename = "sdram")]
    Sdram,
}

impl MemoryKind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::BlockRam, Self::Sdram];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::BlockRam => "bram",
            Self::Sdram => "sdram",
        }
    }
}

pub struct Parameters {
    pub pll: Pll,
    pub cycles_a_bit: f64,
    pub memory: MemoryKind,
    pub memory_bytes: usize,
    /// The width of the GPU's memory port.
    pub beat_words: usize,
    /// The words in one of its writes.
    pub sector_words: usize,
    pub description: Vec<u32>,
    pub leds: usize,
    pub leds_active_low: bool,
    pub pins_pulled_up: usize,
}

pub fn verilog(parameters: &Parameters) -> VerilogFile {
    match parameters.memory {
        MemoryKind::BlockRam => export(top::BlockRamTop::new(parameters)),
        MemoryKind::Sdram => export(top::SdramTop::new(parameters)),
    }
}

fn export(mut top: impl Block) -> VerilogFile {
    top.connect_all();
    check_all(&top).expect("the shell is fully wired");
    let mut modules = ModuleDefines::default();
    top.accept(TOP, &mut modules);
    VerilogFile { name: format!("{TOP}.v"), text: modules.defines() }
}

/// Everything that a file of the shell needs.
mod prelude {
    pub use rust_hdl_core::prelude::*;
    pub use rust_hdl_widgets::prelude::*;

    pub use super::bus::*;

    /// A signal or a block that takes no parameters.
    pub fn new<T: Default>() -> T {
        T::default()
    }

    pub fn several<T: Default>(count: usize) -> Vec<T> {
        (0..count).map(|_| T::default()).collect()
    }

    /// A constant, which is how a kernel names a number.
    pub fn constant<const N: usize>(value: usize) -> Constant<Bits<N>> {
        Constant::new(value.to_bits())
    }
}
