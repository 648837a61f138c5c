//! A partition's registers, and the ways into and out of them.
//!
//! Arithmetic and memory instructions each have an operand collector and a write-back port, so
//! loads issue and return beside arithmetic. Arithmetic comes first at every bank.

mod arithmetic_collector;
mod arithmetic_write_back;
mod collector;
mod load_slots;
mod load_write_back;
mod memory_collector;
mod register_file;

pub use arithmetic_collector::{arithmetic_collector, arithmetic_queue_depth};
pub use arithmetic_write_back::arithmetic_write_back;
pub use load_write_back::load_write_back;
pub use memory_collector::{MEMORY_QUEUE_DEPTH, MemoryOperation, memory_collector};
pub use register_file::{Reply, Write, register_file};
