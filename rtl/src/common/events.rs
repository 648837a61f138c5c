//! What a unit tells the top of the chip in a cycle: amounts to count, and damaged data.

use heddle_hdl::{LeafPath, LeafVisitor};
use heddle_isa::control::{Counter, FaultKind};

use super::*;

/// An amount for each [`Counter`] that the unit has a part in.
#[derive(Clone, Default)]
pub struct Events {
    amounts: Vec<(Counter, Bits)>,
    /// Faults for which no thread is to blame, such as a word that ECC cannot correct.
    alarms: Vec<(FaultKind, Bit)>,
}

impl Events {
    pub fn count(&mut self, counter: Counter, amount: Bits) {
        match self.amounts.iter_mut().find(|(known, _)| *known == counter) {
            Some((_, total)) => {
                let width = (total.width().max(amount.width()) + 1).min(WORD_BITS);
                *total = total.extend(width) + amount.extend(width);
            }
            None => self.amounts.push((counter, amount)),
        }
    }

    pub fn raise(&mut self, kind: FaultKind, when: Bit) {
        match self.alarms.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, raised)) => *raised |= when,
            None => self.alarms.push((kind, when)),
        }
    }

    pub fn alarms(&self) -> &[(FaultKind, Bit)] {
        &self.alarms
    }

    pub fn include(&mut self, other: Self) {
        other.alarms.into_iter().for_each(|(kind, when)| self.raise(kind, when));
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
        let amounts = self.amounts.iter().map(|&(it, amount)| {
            (it, visit(&path.documented_field(it.name(), it.description()), amount))
        });
        let amounts = amounts.collect();
        let alarms = self.alarms.iter().map(|&(it, when)| {
            (it, visit(&path.documented_field(it.name(), it.description()), when))
        });
        Self { amounts, alarms: alarms.collect() }
    }
}
