//! Running the RTL: one driver and one DRAM model, over the pins of any simulator.

mod control_port;
mod dram;
mod driver;
mod inject;
mod pass;
pub mod pins;
mod probes;
mod simulate;
mod simulated;
mod wave;

pub use control_port::ControlPort;
pub use dram::DramOptions;
pub use driver::Driver;
pub use inject::Injection;
pub use probes::is_observable;
pub use simulate::Simulate;
pub use simulated::{RtlEngine, RtlOptions};
pub use wave::{Wave, WaveEvent};
