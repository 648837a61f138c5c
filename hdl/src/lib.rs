//! Describe hardware in Rust, simulate it, and write Verilog and waveforms.
