//! The whole GPU: the cases recorded on silicon, its performance, its faults and its Verilog.

mod chip;
mod ecc;
mod export;
mod faults;
mod known_faults;
mod latency;
mod library;
mod memory;
mod performance;
mod profile;
mod readable;
mod silicon;
mod support;
mod tensor;
mod throughput;
