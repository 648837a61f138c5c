//! Describe hardware in Rust, simulate it, and write Verilog and waveforms.
//!
//! [`elaborate`] runs a description and returns a [`Design`], which a [`Simulator`] steps and
//! [`Design::verilog`] writes out. `docs/writing-hardware.md` is the guide.

// The macros speak of this crate by its name.
extern crate self as heddle_hdl;

mod build;
mod error;
mod mutate;
mod names;
mod netlist;
mod sim;
mod stream;
mod verilog;

#[doc(hidden)]
pub use build::naming;
pub use build::{
    Bit, Bits, Bundle, Encoded, Enum, Forward, LeafPath, LeafVisitor, MAX_ASYNC_DEPTH, Memory,
    Module, Operand, Register, ShiftAmount, Table, Twins, all_of, any_of, elaborate, lowest_one,
    one_hot, one_hot_select,
};
pub use error::{Error, SourceLine};
pub use heddle_hdl_derive::{Bundle, Encoded, hardware};
pub use mutate::{Change, Mutation};
pub use netlist::{
    Collision, Design, Direction, Foreign, ModuleInfo, PortInfo, SignalInfo, VerilogFile,
    count_width, index_width,
};
pub use sim::{
    AssertionFailure, Cover, Formatter, Guest, Host, MemoryInfo, Options, Port, Simulator, Trace,
};
pub use stream::{Stream, StreamSource, arbitrate, round_robin};
pub use verilog::{
    ObservedVerilog, Prefix, VerilogOptions, Waveform, verilog_comment, verilog_name,
};

/// Everything that a file of hardware needs.
pub mod prelude {
    pub use crate::{
        Bit, Bits, Bundle, Collision, Design, Encoded, Enum, Forward, Memory, Module, Operand,
        Register, Stream, StreamSource, Table, Twins, all_of, any_of, arbitrate, count_width,
        elaborate, hardware, index_width, lowest_one, one_hot, one_hot_select, round_robin,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-hardware.md")]
struct Guide;
