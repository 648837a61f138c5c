//! The parts of the SIMT machine that the golden engine and lockstep have in common.

mod across;
mod address;
mod barrier;
mod code;
mod threads;
mod warp;

pub use across::shuffle_source;
pub use address::{Place, Region, extend};
pub use barrier::{Arrival, Barriers, Opening};
pub use code::{Access, Action, Code, Decoded};
pub use warp::Warp;

use heddle_isa::{Register, WARP_SIZE};

/// A word for each thread of a warp.
pub type Lanes = [u32; WARP_SIZE];

/// The lanes in a mask, lowest first.
#[inline]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The block that comes `number`th when x varies fastest.
pub fn block_at(grid: [u32; 3], number: u64) -> [u32; 3] {
    let [x, y, _] = grid.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|place| place as u32)
}

/// Register `word` of the vector that starts at `first`.
#[inline]
pub fn vector(first: Register, word: usize) -> Register {
    if first == Register::ZERO { first } else { Register(first.0 + word as u8) }
}
