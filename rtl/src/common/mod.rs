//! What every unit uses: small circuits, widths, and the bundles that span the chip.

mod deep_table;
mod events;
mod fault;
mod flow;
mod launch;
mod logic;
mod warps;
mod widths;
mod word;

pub use deep_table::DeepTable;
pub use events::Events;
pub use fault::{Fault, fault_kind, first_fault};
pub use flow::{Credits, Link, count_up_and_down, delay_line, link};
pub use heddle_hdl::prelude::*;
pub use heddle_isa::{Config, WARP_SIZE};
pub use launch::{BlockIndex, Launch};
pub use logic::*;
pub use warps::{ThreadMask, WarpId, WarpSet};
pub use widths::*;
pub use word::{Word, encodes, is_rz};
