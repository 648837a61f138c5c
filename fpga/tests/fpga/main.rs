//! Tests of the shell's way to a bitstream, and of rust-hdl both ways.

mod bench;
mod bitstream;
mod blocks;
mod budgets;
#[expect(dead_code, reason = "the example has a `main` of its own")]
#[path = "../../examples/scheduler.rs"]
mod example;
mod scheduler;
