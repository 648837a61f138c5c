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
mod sink;

pub use flags::holds;
use heddle_isa::SourceError;
pub use logic::table;

use crate::flow;
use crate::ir::{Class, Function, Liveness};
use crate::schedule::peak_pressure;

/// The `prmt` selector that extends the sign of the lowest byte.
pub const SIGN_EXTEND_BYTE: u32 = 0x8880;
/// The `prmt` selector that extends the sign of the lower half.
pub const SIGN_EXTEND_HALF: u32 = 0x9910;

/// Each round's dead code uncovers more for the next: a carry that is no longer read, a value that
/// now has one use.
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

/// Trades operations against registers around loops, each of which may have `registers` words live.
pub fn balance_loops(function: &mut Function, registers: u32) -> Result<(), SourceError> {
    let loops = function.arrange()?;
    if loops.is_empty() {
        return Ok(());
    }
    let liveness = Liveness::new(function)?;
    let mut pressure: Vec<u32> = (0..function.blocks.len())
        .map(|block| peak_pressure(function, &liveness, block)[Class::Word as usize])
        .collect();
    hoist::hoist(function, &loops, &mut pressure, registers);

    let mut crowded = vec![false; function.blocks.len()];
    for blocks in loops {
        if pressure[blocks.clone()].iter().any(|&words| words > registers) {
            crowded[blocks].fill(true);
        }
    }
    sink::sink(function, &crowded);
    dead::remove_dead_code(function);
    Ok(())
}
