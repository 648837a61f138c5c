//! The `heddle` command as its users meet it.

mod bad_input;
#[cfg(unix)]
mod board;
mod board_files;
mod bottleneck;
#[cfg(target_os = "linux")]
mod builds;
#[cfg(target_os = "linux")]
mod choice;
mod cocotb;
mod components;
mod cuda;
mod debug;
#[cfg(target_os = "linux")]
mod exec;
mod failures;
mod figures;
mod fmad;
mod fuzz;
mod hardware;
mod jobs;
mod manual;
mod mutate;
mod pages;
mod profile;
mod programs;
mod projects;
mod prove;
#[cfg(target_os = "linux")]
mod python;
mod released;
mod replace;
#[cfg(target_os = "linux")]
mod sanitize;
#[cfg(target_os = "linux")]
mod signals;
mod soc;
mod students_bugs;
mod support;
mod sweep;
mod synth;
#[cfg(target_os = "linux")]
mod tensor;
mod testbench;
#[cfg(unix)]
mod tools;
mod wave;
