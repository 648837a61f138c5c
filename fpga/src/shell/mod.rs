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

use self::prelude::*;
use crate::pll::Pll;

/// The name of the top module.
pub const TOP: &str = "heddle_board";

/// Where a board keeps global memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// 128 KB of the FPGA's block RAM.
    #[default]
    BlockRam,
    /// 32 MB of the board's SDRAM.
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

    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::BlockRam => block_ram::BYTES,
            Self::Sdram => sdram::BYTES,
        }
    }
}

pub struct Parameters {
    pub pll: Pll,
    pub cycles_a_bit: f64,
    pub memory: MemoryKind,
    /// The width of the GPU's memory port.
    pub beat_words: usize,
    pub description: Vec<u32>,
    pub pins_held_high: usize,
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
