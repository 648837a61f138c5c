//! Heddle on an FPGA board, and its components as rust-hdl blocks.
//!
//! A [`System`] is a GPU in its shell on a [`Board`], ready for synthesis. A [`BoardEngine`] runs
//! kernels on it over a serial line, and a [`VirtualBoard`] stands in for the hardware.

pub mod blocks;
mod boards;
mod description;
mod host;
mod pll;
mod protocol;
mod shell;
mod system;
mod virtual_board;

pub use boards::Board;
pub use host::{BoardEngine, Traffic};
pub use shell::MemoryKind;
pub use system::{System, VIVADO_SCRIPT};
pub use virtual_board::{Noise, VirtualBoard};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust-hdl.md")]
struct Guide;
