//! The host side of Heddle.
//!
//! A [`Device`] allocates, copies and launches, over any [`Engine`]. A [`Job`] is a file that says
//! what to launch on a device and what to expect.

mod array;
#[doc(hidden)]
pub mod cleanup;
mod cuda;
mod device;
mod engine;
mod error;
mod file;
pub mod hardware;
mod job;
mod memory;
pub mod profile;
mod recording;
pub mod sanitize;
#[doc(hidden)]
pub mod tools;
pub mod trace;
mod writes;

pub use array::{Array, Element, ElementType};
pub use cuda::compile_cuda;
pub use device::{
    AddressSpace, Argument, Begun, Buffer, DEFAULT_MAX_CYCLES, DEVICE_MEMORY_BYTES, Device,
    LoadedModule, Module, Pointer, Printed, RanOn, Report, Routing, Sample, Shape, Witness,
};
pub use engine::{Counters, End, Engine, EngineError, Fault, Launch, Outcome, Pace, Stop, Warp};
pub use error::{Error, InputError};
pub use file::{MAX_FILE_BYTES, read_bytes, read_text};
pub use job::{
    BufferReport, Comparison, Difference, Expected, Job, JobReport, Plan, PlannedLaunch, Progress,
};
pub use memory::Memory;
pub use recording::Recording;
pub use writes::Writes;
