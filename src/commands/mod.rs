//! One file for each command, and what they share.

pub mod asm;
pub mod bench;
pub mod bitstream;
mod board;
pub mod compile;
pub mod debug;
pub mod disasm;
pub mod exec;
pub mod export;
pub mod fuzz;
pub mod info;
pub mod install_tools;
pub mod modules;
pub mod mutate;
pub mod occupancy;
pub mod profile;
pub mod prove;
pub mod run;
pub mod signals;
pub mod sweep;
pub mod synth;
pub mod virtual_board;

mod area;
mod choice;
mod engine;
mod fmad;
mod machine;
mod profile_outputs;
mod program;
mod progress;
mod replace;
pub mod reply;
mod results;
mod row;
mod stored;
mod wave;
