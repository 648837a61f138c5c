//! How the words of vectors lie in the *columns* of the load/store unit.
//!
//! The unit moves `memory_lanes` words in a cycle, one in each column. The register file and the memories
//! want those words chosen differently. A register holds the same word of every thread's vector, while a row
//! of memory holds all the words of a few threads. A buffer between them must give either in one cycle, though
//! each of its columns is a RAM that gives only one word. So its words are *skewed*. With four threads, `a` to `d`:
//!
//! | Row | Column 0 | Column 1 | Column 2 | Column 3 |
//! | --- | --- | --- | --- | --- |
//! | Word 0 | `a0` | `b0` | `c0` | `d0` |
//! | Word 1 | `c1` | `d1` | `a1` | `b1` |
//! | Word 2 | `b2` | `a2` | `d2` | `c2` |
//! | Word 3 | `d3` | `c3` | `b3` | `a3` |
//!
//! A row is a register. Thread `a`'s four words are in four different columns, and so are the first two words
//! of threads `a` and `b`. With more threads, each letter stands for a *quarter* of them.
//!
//! A machine with fewer than four banks moves a vector a word at a time, and so needs no skew.

use crate::common::*;

pub const QUARTERS: usize = 4;
/// Bits in the number of a word of a vector.
pub const VECTOR_BITS: usize = 2;

/// For each quarter of the columns, which word of a vector it carries.
pub type ColumnWords = [Bits; QUARTERS];

/// Gives each column the item of the thread whose word it carries. If all carry the same word, this is its
/// own inverse, and so it also gives each thread the item of its column.
#[hardware]
pub fn skew<T: Bundle>(config: &Config, items: &[T], words: ColumnWords) -> Vec<T> {
    if !config.moves_vectors() {
        return items.to_vec();
    }
    let quarters = Vec::from_iter(items.chunks(items.len() / QUARTERS).map(<[_]>::to_vec));
    let of_word = |own: usize| [0, 2, 1, 3].map(|distance| quarters[own ^ distance].clone());
    (0..QUARTERS).flat_map(|own| words[own].choose(&of_word(own))).collect()
}

/// The quarter of its group that a thread is in.
pub fn quarter_of(thread: Bits) -> Bits {
    thread.append(low()).high(log2(QUARTERS))
}

/// The words that the columns carry when they hold the whole vectors of some threads, among which are those of
/// `quarter`. A vector has `more` words after its first: 0, 1 or 3.
#[hardware]
pub fn whole_vectors(quarter: Bits, more: Bits) -> ColumnWords {
    [0, 1, 2, 3].map(|own| (quarter ^ own).reverse() & more)
}
