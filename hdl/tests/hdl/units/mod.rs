//! Two small units, each beside the snapshot of its Verilog.

pub mod calculator;
pub mod sorter;
