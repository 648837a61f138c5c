//! Exports Heddle as Verilog and drives the tools that read it.
