//! Ghost state and checks that several harnesses use.

use crate::common::*;

/// Any one value, the same for ever. What is proved for it is proved for all.
#[hardware]
pub fn any_constant(m: &Module, name: &str, shape: Bits) -> Bits {
    let constant = m.unreset_register(name, shape);
    constant.load(constant.value());
    constant.value()
}

/// Any one number below `count`, the same for ever.
#[hardware]
pub fn any_index(m: &Module, name: &str, count: usize) -> Bits {
    m.wire(name, below(any_constant(m, &format!("{name}_choice"), index_of(count)), count))
}

/// Any number below `count`, chosen anew in each cycle.
#[hardware]
pub fn free_index(m: &Module, name: &str, count: usize) -> Bits {
    below(m.input(name, index_of(count)), count)
}

fn below(index: Bits, count: usize) -> Bits {
    index.gate(index.le(count as u64 - 1))
}

/// Any set of at most one of the `candidates`, chosen anew in each cycle.
#[hardware]
pub fn free_member(m: &Module, name: &str, candidates: Bits) -> Bits {
    lowest_one(m.input(name, candidates) & candidates)
}

pub fn same<T: Bundle>(one: &T, other: &T) -> Bit {
    one.to_bits().eq(other.to_bits())
}

/// How many have gone `up` and not `down`. It has room to show one more than `most`.
#[hardware]
pub fn tally(m: &Module, name: &str, most: usize, up: Bit, down: Bit) -> Bits {
    let width = count_width(most + 1);
    let count = m.register(name, width, 0);
    count.load(count.value() + up.extend(width) - down.extend(width));
    count.value()
}

/// Asserts that a unit is never `stuck` for so many `cycles` on end in which all around it `cooperates`. Whatever
/// came before, it thus finishes its work once it is let.
#[hardware]
pub fn finishes(m: &Module, cycles: usize, stuck: Bit, cooperates: Bit) {
    let waited = m.register("waited", count_width(cycles), 0);
    waited.load((waited.value() + 1).gate(stuck & cooperates));
    m.assert("finishes_once_it_is_let", waited.value().lt(cycles as u64));
}

/// Asserts that an offer stays as it is until it is taken.
#[hardware]
pub fn holds_until_taken<T: Bundle>(m: &Module, offer: &Valid<T>, ready: Bit) {
    let stalled = m.delay("stalled", offer.valid & !ready);
    let before = m.delay("before", offer.value.clone());
    m.assert("holds_until_taken", stalled.implies(offer.valid & same(&offer.value, &before)));
    m.cover("taken_after_a_stall", stalled & ready);
}

/// Asserts that what enters leaves once, in a later cycle, unchanged and in order, by following
/// any one item. Returns how many are inside.
#[hardware]
pub fn first_in_first_out<T: Bundle>(
    m: &Module,
    capacity: usize,
    entering: Valid<T>,
    leaving: Valid<T>,
) -> Bits {
    let inside = tally(m, "inside", capacity, entering.valid, leaving.valid);
    let following = m.register("following", 1, 0);
    let chosen = m.input("follow", low()) & entering.valid & !following.value();
    let item = m.capture("followed", chosen, entering.value);

    let ahead = m.register_of("ahead", inside.zeroed());
    let due = following.value() & leaving.valid & ahead.value().none();
    ahead.load_when(leaving.valid & ahead.value().any(), ahead.value() - 1);
    ahead.load_when(chosen, inside - leaving.valid.extend(inside.width()));
    following.load(chosen | following.value() & !due);

    m.assert("only_what_entered_leaves", leaving.valid.implies(inside.any()));
    m.assert("holds_no_more_than_it_can", inside.le(capacity as u64));
    m.assert("items_leave_unchanged_and_in_order", due.implies(same(&leaving.value, &item)));
    m.cover("followed_item_left_when_full", due & inside.eq(capacity as u64));
    inside
}
