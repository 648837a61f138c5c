//! The host side of Heddle: device memory, and the engines that run a launch.

mod engine;
mod memory;
pub mod trace;

pub use engine::{Counters, End, Engine, EngineError, Fault, Launch, Outcome, Warp};
pub use memory::Memory;
