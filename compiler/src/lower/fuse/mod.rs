//! Fuses a `mul` with the `add` or `sub` that uses it, where NVIDIA's assembler ptxas does.
//!
//! PTX lets the assembler fuse the two if neither names a rounding. A fused pair rounds once, so
//! the choice changes results, and it must be ptxas's choice whatever else the compiler is asked to
//! do. It is therefore made apart from the real code: [`survey`] lowers a function into the blocks
//! that ptxas sees, and [`rule`] picks the pairs there. The real lowering only follows that list.

mod rule;
mod survey;
mod unroll;

use std::collections::HashMap;

pub use survey::{Role, survey};

use super::Lowering;
use super::number::Number;
use crate::ptx::Type;

/// How an `add` or `sub` takes in a product.
#[derive(Clone, Copy)]
pub struct Fusion {
    /// The `mul`, by its number among the function's statements.
    product: usize,
    /// Which of the two sources is the product.
    pub side: usize,
    /// Whether the product changes its sign on the way there.
    pub negated: bool,
}

/// The fused pairs of one function. Both tables are by the number of a statement.
#[derive(Default)]
pub struct Fusions<'a> {
    sums: HashMap<usize, Fusion>,
    /// Copies of each product's factors, whose own registers may change before the sum reads them.
    factors: HashMap<usize, [Number<'a>; 2]>,
}

impl<'a> Lowering<'a, '_> {
    /// For a `mul`: keeps its factors, if a sum takes it in.
    pub(super) fn keep_factors(&self, factors: [Number<'a>; 2]) {
        let copies = self.context.body.fusions.factors.get(&self.index).into_iter().flatten();
        copies.zip(factors).for_each(|(&copy, factor)| self.code.set(copy, factor));
    }

    /// For an `add` or `sub`: the product that it takes in, if there is one, and its factors.
    pub(super) fn fusion(&self, ty: Type) -> Option<(Fusion, [Number<'a>; 2])> {
        let fusions = &self.context.body.fusions;
        let fusion = *fusions.sums.get(&self.index)?;
        Some((fusion, fusions.factors[&fusion.product].map(|factor| factor.cast(ty))))
    }
}
