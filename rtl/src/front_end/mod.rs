//! A partition's front end: from program counters to issued instructions.
//!
//! ```text
//! fetch ─► instruction cache ─► decode, constant cache, scoreboard ─► buffers ─► issue
//! ```
//!
//! Nothing is speculative. A warp stops fetching at a control instruction, and goes on when the
//! divergence unit says where.

mod buffer;
mod decode;
mod fetch;
mod issue;
mod predicate_file;
mod route;
mod scoreboard;

pub use buffer::{Heads, buffers};
pub use decode::{Decoded, Pipe, Registers, decode, extra_words, footprint, writes_predicate};
pub use fetch::{FetchInputs, fetch};
pub use issue::{IssueInputs, issue};
pub use predicate_file::PredicateWrite;
pub use route::{Issued, RouteInputs, route};
pub use scoreboard::{Completion, scoreboard};
