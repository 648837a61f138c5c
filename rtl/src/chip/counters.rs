//! The performance counters, one for each [`Counter`].
//!
//! Every unit reports an amount in each cycle. If two partitions issue in one cycle, the amount for
//! `warp_instructions` is 2, and its counter is higher by 2 in the next cycle. The counters are cleared as
//! a launch starts, count only while it runs, and never stall anything.

use heddle_hdl::{LeafPath, LeafVisitor};
use heddle_isa::control::{COUNTER_BITS, Counter};

use crate::common::*;

/// The value of every counter. Each signal is named after its counter.
#[derive(Clone)]
pub struct Totals(Vec<(Counter, Bits)>);

impl Totals {
    pub fn shape() -> Self {
        Self(Counter::ALL.iter().map(|&counter| (counter, Bits::zero(COUNTER_BITS))).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, Bits)> {
        self.0.iter().copied()
    }

    pub fn of(&self, wanted: Counter) -> Bits {
        self.iter().find(|&(counter, _)| counter == wanted).expect("every counter is built").1
    }
}

impl Bundle for Totals {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        Self(self.iter().map(|(it, total)| (it, visit(&path.field(it.name()), total))).collect())
    }
}

/// Adds each cycle's amounts to the counters while a launch runs, and clears them as one starts.
#[hardware]
pub fn counters(parent: &Module, events: Events, starting: Bit, running: Bit) -> Totals {
    let m = &parent.child("counters", "counters");
    /// The amounts to add in this cycle.
    let events = m.input("event", events);
    /// A launch begins.
    let starting = m.input("starting", starting);
    /// A launch is under way.
    let running = m.input("running", running);

    let count = |&counter: &Counter| {
        let total = m.register(counter.name(), COUNTER_BITS, 0);
        for &(_, amount) in events.amounts().iter().filter(|&&(it, _)| it == counter) {
            total.load_when(running & amount.any(), total.value() + amount.extend(COUNTER_BITS));
        }
        total.load_when(starting, total.value().zeroed());
        (counter, total.value())
    };
    m.output("total", Totals(Counter::ALL.iter().map(count).collect()))
}
