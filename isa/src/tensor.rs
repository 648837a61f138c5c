//! The sizes of the matrices of `mma`, and the precision of its sums. `docs/tensor.md` says how they lie across a warp.

/// The threads that hold one row, or one column.
pub const QUAD: usize = 4;
/// The words in a row of A, or a column of B.
pub const DEPTH: usize = 2 * QUAD;
/// The elements of D, each of which is one dot product.
pub const SUMS: usize = 16 * 8;
/// The hardware reads ten registers two at a time, in so many rounds.
pub const ROUNDS: usize = 5;
/// The bits of fraction that each term of a sum keeps, counted from the largest exponent.
pub const KEPT_BITS: usize = 25;
/// That exponent counts as at most this far below the least that the result's format has.
pub const FLOOR_DEPTH: usize = 7;
