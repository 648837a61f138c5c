//! Makes single-assignment code smaller and quicker, without changing any result.

mod address;
mod arithmetic;
mod dead;
mod flags;
mod fold;
mod hoist;
mod logic;
mod parameters;
mod simplify;

use heddle_isa::SourceError;
pub use hoist::hoist;
pub use logic::table;

use crate::flow;
use crate::ir::Function;

/// The `prmt` selector that extends the sign of the lowest byte.
pub const SIGN_EXTEND_BYTE: u32 = 0x8880;
/// The `prmt` selector that extends the sign of the lower half.
pub const SIGN_EXTEND_HALF: u32 = 0x9910;

/// Each round's dead code uncovers more for the next: a carry that is no longer read, a value that
/// now has one use. The recorded kernels settle in four.
const ROUNDS: usize = 6;

/// The cleaning that all code gets.
pub fn clean(function: &mut Function) -> Result<(), SourceError> {
    flow::tidy(function)?;
    parameters::remove_trivial(function);
    dead::remove_dead_code(function);
    Ok(())
}

pub fn optimise(function: &mut Function) -> Result<(), SourceError> {
    for round in 0..ROUNDS {
        // The first round only folds and merges, so that later ones count uses truly.
        let changed = simplify::simplify(function, round > 0);
        clean(function)?;
        if round > 0 && !changed {
            break;
        }
    }
    Ok(())
}
