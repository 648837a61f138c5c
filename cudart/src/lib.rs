//! The CUDA runtime API, on a Heddle [`Device`](heddle_runtime::Device). It needs Linux.
//!
//! A program runs in processes of its own, with a small C library in the place of `libcudart.so`.
//! That forwards each call to this crate, so nothing here is `unsafe`, and no panic can reach C.

#![cfg(target_os = "linux")]

mod api;
mod binary;
mod fatbin;
mod flags;
mod host;
mod lines;
pub mod nvcc;
mod program;
mod server;

pub use api::{Event, Listener};
pub use host::Interrupt;
pub use program::Program;
pub use server::Ended;
