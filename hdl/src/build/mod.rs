//! The builder: ordinary Rust that runs once and leaves a netlist behind.

mod bits;
mod bundle;
mod context;
mod encoded;
mod finish;
mod lets;
mod logic;
mod loops;
mod memory;
mod module;
pub mod naming;
mod operators;
mod provenance;
mod register;
mod twins;

pub use bits::{Bit, Bits};
pub use bundle::{Bundle, LeafPath, LeafVisitor};
pub use context::elaborate;
pub(crate) use context::{CallSite, misuse, require};
pub use encoded::{Encoded, Enum};
pub use logic::{all_of, any_of, lowest_one, one_hot, one_hot_select};
pub use memory::{MAX_ASYNC_DEPTH, Memory, Table};
pub use module::{Forward, Module};
pub use operators::{Operand, ShiftAmount};
pub use register::Register;
pub use twins::Twins;
