//! Heddle on an FPGA board, and its components as rust-hdl blocks.

mod boards;
mod description;
mod host;
mod pll;
mod protocol;
mod shell;
mod system;

pub use boards::Board;
pub use host::{BoardEngine, Traffic};
pub use shell::MemoryKind;
pub use system::{DEFAULT_MHZ, System};
