//! What the stages of an SM hand to each other, and the questions that they all ask of an instruction.
//!
//! This folder builds no unit and imports none. Two stages that talk in both directions, such as fetch
//! and the divergence unit, both import their bundles from here, and so neither imports the other.
//!
//! ```text
//! WarpStart ─► divergence unit ─ Redirect ─► fetch ─ Fetched ─► issue ─┬─ ControlOperation ─► divergence unit
//!                                                                      ├─ ArithmeticOperation ─► Step ─► lanes
//!                                                                      └─ MemoryOperation ─► Access ─► LoadData
//! ```

mod arithmetic;
mod columns;
mod control;
mod decoding;
mod instruction;
mod memory;
mod tensor;
mod warp;

pub use arithmetic::*;
pub use columns::*;
pub use control::*;
pub use decoding::*;
pub use instruction::*;
pub use memory::*;
pub use tensor::*;
pub use warp::*;
