//! `mma.m8n8k4` on FP16, which only Volta and Turing have hardware for. Like ptxas for later cards, this uses
//! shuffles and FP32 arithmetic, in the same order.
//!
//! A warp makes four products at once. Threads 0 to 3 and 16 to 19 make the first, and hold its *lines*, which are
//! rows or columns, 0 to 3 and 4 to 7.

use heddle_isa::Opcode;
use heddle_isa::field::Special;

use super::number::{Number, Term, operation};
use super::real::Real;
use super::{Lowered, Lowering, half};
use crate::ptx::Type;

const DEPTH: u64 = 4;

/// The thread of this one's product that holds a line.
fn holder(line: Number) -> Number {
    line.code.hardware(Special::Lane) & 12 | line & 3 | (line & 4) << 2
}

/// One of the four halves that another thread has in two words.
fn fetch<'a>(words: &[Number<'a>], thread: Number<'a>, half: Number<'a>) -> Real<'a> {
    let [low, high] = [0, 1].map(|word| words[word].in_lane(thread));
    half::widen(low.permute(half.multiply_add(0x22, 0x10), high).cast(Type::F16))
}

/// The factors in a row of A or a column of B. One thread holds them all if the line is `together`.
fn factors<'a>(words: &[Number<'a>], line: Number<'a>, together: bool) -> Vec<Real<'a>> {
    if together {
        let halves =
            |word: &Number<'a>| half::lanes(word.in_lane(holder(line)).cast(Type::F16X2), false);
        return words.iter().flat_map(halves).collect();
    }
    (0..DEPTH).map(|k| fetch(words, holder(line & 4 | k), line & 3)).collect()
}

fn fused<'a>(sum: Real<'a>, (a, b): (&Real<'a>, &Real<'a>)) -> Real<'a> {
    sum.bits().apply(operation(Opcode::Ffma, &[a.bits(), b.bits(), sum.bits()])).real()
}

impl Lowering<'_, '_> {
    /// `d` and `c` are the types of those matrices.
    pub(super) fn multiply_as_volta(&mut self, d: &str, c: &str) -> Lowered {
        let by_rows = self.modifiers.require(&["row", "col"])? == "row";
        let by_columns = self.modifiers.require(&["row", "col"])? == "col";
        let (a, b) = (self.matrix_words(1, 2, "f16")?, self.matrix_words(2, 2, "f16")?);
        let added = self.matrix_words(3, if c == "f16" { 4 } else { 8 }, c)?;
        let lane = self.code.hardware(Special::Lane);
        let lower = lane >> 2 & 4;

        if d == "f16" {
            let row = factors(&a, lane & 3 | lower, by_rows);
            let addends = added.iter().flat_map(|word| half::lanes(word.cast(Type::F16X2), false));
            let sums = Vec::from_iter(addends.zip(0u64..).map(|(addend, column)| {
                let column = factors(&b, column.beside(lane), by_columns);
                let pair = |k: usize| fused(row[k] * column[k], (&row[k + 1], &column[k + 1]));
                addend + pair(0) + pair(2)
            }));
            let words =
                sums.chunks(2).map(|pair| half::join(pair.iter().copied(), Type::F16X2, false));
            return self.matrix_result(&Vec::from_iter(words));
        }
        let row = |index: u64| lane & 1 | index & 2 | lower;
        let column = |index: u64| lane & 2 | index & 5;
        let rows = [0, 2].map(|index| factors(&a, row(index), by_rows));
        let columns = [0, 1, 4, 5].map(|index| factors(&b, column(index), by_columns));
        let sums = (0..8).map(|index: usize| {
            let terms = rows[index / 2 % 2].iter().zip(&columns[index / 4 * 2 + index % 2]);
            let addend = match c {
                "f16" => fetch(
                    &added[index / 4 * 2..],
                    holder(row(index as u64)),
                    column(index as u64) & 3,
                ),
                _ => added[index].real(),
            };
            (addend + terms.fold(0.beside(lane).real(), fused)).bits()
        });
        self.matrix_result(&Vec::from_iter(sums))
    }
}
