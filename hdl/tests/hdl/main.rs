//! Tests of the builder, the simulator and the Verilog writer.

mod random;
mod tools;
