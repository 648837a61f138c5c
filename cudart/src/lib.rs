//! CUDA's runtime API and driver API, on a Heddle [`Device`](heddle_runtime::Device). It needs Linux.
//!
//! A program runs in processes of its own, with small C libraries in the place of NVIDIA's.
//! Those forward each call to this crate, so nothing here is `unsafe`, and no panic can reach C.

#![cfg(target_os = "linux")]

mod api;
mod binary;
mod fatbin;
mod flags;
mod host;
mod image;
mod libraries;
mod lines;
pub mod nvcc;
mod program;
pub mod python;
mod server;
mod toolkit;

pub use api::{Event, Listener};
pub use host::Interrupt;
pub use program::Program;
pub use server::Ended;
pub use toolkit::Toolkit;
