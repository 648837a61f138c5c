//! Assembly language, in both directions. `docs/assembly.md` is its manual.

mod data;
mod directives;
mod disassemble;
mod kernel;
mod line;
mod names;
mod parse;
mod print;

pub use directives::assemble;
pub use disassemble::disassemble;

type Result<T> = std::result::Result<T, crate::SourceError>;
