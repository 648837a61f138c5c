//! The `heddle` command as its users meet it.

mod bad_input;
#[cfg(unix)]
mod board;
mod cocotb;
mod components;
mod failures;
mod fuzz;
mod hardware;
mod jobs;
mod mutate;
mod programs;
mod prove;
mod replace;
mod support;
mod synth;
mod testbench;
mod wave;
