//! The performance counters, one for each [`Counter`] that the machine has.
//!
//! Every unit reports an amount in each cycle. If two partitions issue in one cycle, the amount for
//! `warp_instructions` is 2, and its counter is higher by 2 in the next cycle. The counters are cleared as
//! a launch starts, count only while it runs, and never stall anything.
//!
//! Two dozen counters of 40 bits would be as large as a lane. So each has only a short register, with its
//! *recent* count, and the rest of it lies in a RAM. Say a recent count of 8 bits passes 128. Within a few cycles
//! one shared adder moves those 128 to the RAM. The same adder sums both parts when the host reads the counter.
//! Kernels read the cycles as their clock, so that counter alone is a whole register.

use heddle_isa::control::{COUNTER_BITS, Counter};

use crate::common::*;

/// A recent count has this many bits more than its amounts. It cannot overflow even if it must wait for every other
/// counter's turn at the adder, while the host takes every other cycle.
const SPARE_BITS: usize = 7;

#[derive(Clone, Copy, Bundle)]
pub struct Totals {
    /// The cycles since the launch began.
    pub cycles: Bits,
    /// The counter that the host asks for, or zero if there is no such counter.
    pub wanted: Bits,
}

impl Totals {
    pub fn shape() -> Self {
        Self { cycles: Bits::zero(COUNTER_BITS), wanted: Bits::zero(COUNTER_BITS) }
    }
}

/// The launch, as the counters see it.
#[derive(Clone, Copy, Bundle)]
pub struct Period {
    /// A launch begins.
    pub starting: Bit,
    /// A launch is under way.
    pub running: Bit,
}

/// A counter that is one register. With `spilling`, it loses its top bit.
#[hardware]
fn count(
    m: &Module,
    name: &str,
    width: usize,
    amount: Bits,
    period: Period,
    spilling: Bit,
) -> Bits {
    let register = m.register(name, width, 0);
    let kept = register.value() & !spilling.append(Bits::zero(width - 1));
    let added = amount.gate(period.running);
    let next = (added.any() | spilling).select(kept + added.extend(width), register.value());
    register.load(next.gate(!period.starting));
    register.value()
}

/// The counters that are split between a register and the RAM. Gives the total of the one that is `wanted`.
#[hardware]
fn split_counters(
    m: &Module,
    amounts: &[(Counter, Bits)],
    period: Period,
    wanted: Valid<Bits>,
) -> Bits {
    let rows = Counter::ALL.len().next_power_of_two();
    const { assert!(2 * Counter::ALL.len() < 1 << (SPARE_BITS - 1), "a turn must come in time") };
    /// The counter that has the adder in this cycle.
    let turn = m.forward("turn", index_of(rows));
    /// That counter's top bit moves to the RAM.
    let spilling = m.forward("spilling", low());

    let (mut half_full, mut offers) = (vec![low(); rows], Vec::new());
    for &(counter, amount) in amounts {
        let has_turn = turn.value().eq(counter as u64);
        let width = amount.width() + SPARE_BITS;
        let recent = count(m, counter.name(), width, amount, period, has_turn & spilling.value());
        half_full[counter as usize] = recent.top();
        let offered = recent.top().append(recent.low(width - 1).gate(wanted.valid));
        offers.push((has_turn, offered.extend(COUNTER_BITS)));
    }
    let half_full = Bits::pack(half_full);
    turn.drive(wanted.valid.select(wanted.value, first_member(half_full)));
    spilling.drive(!wanted.valid & half_full.any());

    let spilled = m.table("spilled", rows, Bits::zero(COUNTER_BITS));
    /// A bit for each row of the RAM that has been written in this launch. The others stand for zero.
    let written = m.register("written", rows, 0);
    let written_now = only(spilling.value(), turn.value(), rows);
    written.load((written.value() | written_now).gate(!period.starting));
    let earlier = spilled.read(turn.value()).gate(written.value().bit_at(turn.value()));
    let total = earlier + one_hot_select(&offers);
    spilled.write(spilling.value(), turn.value(), total);
    m.cover("spill_waited_for_a_read", wanted.valid & half_full.any());
    total
}

/// Adds each cycle's amounts to the counters while a launch runs, and clears them as one starts.
#[hardware]
pub fn counters(
    parent: &Module,
    config: &Config,
    events: Events,
    period: Period,
    wanted: Valid<Bits>,
) -> Totals {
    let m = &parent.child("counters", "counters");
    /// The amounts to add in this cycle.
    let events = m.input("event", events);
    let period = m.input("", period);
    /// The number of the counter that the host reads, in no two cycles running.
    let wanted = m.input("wanted", wanted);

    let whole =
        |counter: Counter, amount| count(m, counter.name(), COUNTER_BITS, amount, period, low());
    let cycles = whole(Counter::Cycles, high());
    let amounts = Vec::from_iter(events.amounts().iter().copied().filter(|it| config.counts(it.0)));
    let other = match amounts[..] {
        [(counter, amount)] => whole(counter, amount).gate(wanted.value.eq(counter as u64)),
        _ => split_counters(m, &amounts, period, wanted.clone()),
    };
    let wanted = wanted.value.eq(Counter::Cycles as u64).select(cycles, other);
    m.output("total", Totals { cycles, wanted })
}
