//! What says whether Heddle's hardware is right.
//!
//! [`Golden`] runs machine code with no notion of time, and [`Lockstep`] holds the simulated RTL
//! to the same model, event by event. The model shares only `heddle-isa` with the RTL.
//! [`generate`] makes random kernels and machines to try them on, [`fuzz`] runs them, [`shrink`]
//! reduces those that fail, and a [`campaign`] does all that for a range of seeds. Each component
//! has a [`mod@bench`] of its own. Results that are worth keeping go in a [`store`]. A debugger goes
//! over a launch with [`retrace`].

pub mod bench;
pub mod campaign;
pub mod coverage;
mod directed;
mod evaluate;
pub mod fuzz;
pub mod generate;
mod golden;
mod lockstep;
mod model;
pub mod mutate;
pub mod ptx;
pub mod retrace;
pub mod shrink;
pub mod store;

pub use evaluate::{evaluate, evaluate_double};
pub use golden::{Golden, Listener};
pub use lockstep::Lockstep;
