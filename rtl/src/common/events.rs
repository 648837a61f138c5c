//! What a unit adds to the performance counters in a cycle.

use heddle_hdl::{LeafPath, LeafVisitor};
use heddle_isa::control::Counter;

use super::*;

/// An amount for each [`Counter`] that the unit has a part in.
#[derive(Clone, Default)]
pub struct Events {
    amounts: Vec<(Counter, Bits)>,
}

impl Events {
    pub fn count(&mut self, counter: Counter, amount: Bits) {
        match self.amounts.iter_mut().find(|(known, _)| *known == counter) {
            Some((_, total)) => {
                let width = total.width().max(amount.width()) + 1;
                *total = total.extend(width) + amount.extend(width);
            }
            None => self.amounts.push((counter, amount)),
        }
    }

    pub fn include(&mut self, other: Self) {
        for (counter, amount) in other.amounts {
            self.count(counter, amount);
        }
    }

    pub fn amounts(&self) -> &[(Counter, Bits)] {
        &self.amounts
    }
}

impl Bundle for Events {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        let amounts =
            self.amounts.iter().map(|&(it, amount)| (it, visit(&path.field(it.name()), amount)));
        Self { amounts: amounts.collect() }
    }
}
