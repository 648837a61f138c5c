//! Multiplexers, and small pieces of logic that every design needs.

use super::bundle::{map_numbered, matching_leaves};
use super::{Bit, Bits, Bundle, CallSite, require};
use crate::netlist::Op;

impl Bits {
    /// `if_true` when this bit is set, else `if_false`.
    #[track_caller]
    pub fn select<T: Bundle>(self, if_true: T, if_false: T) -> T {
        let _site = CallSite::enter();
        let condition = self.require_bit("a condition");
        let others = matching_leaves("if_true", &if_true, &if_false);
        map_numbered(&if_true, |i, leaf| {
            Bits::node(Op::Select, leaf.width(), &[condition, leaf, others[i]])
        })
    }

    /// The item at this index. An index past the end gives the last item.
    #[track_caller]
    pub fn choose<T: Bundle>(self, items: &[T]) -> T {
        let _site = CallSite::enter();
        require!(!items.is_empty(), "there is nothing to choose from");
        let leaves: Vec<_> =
            items.iter().map(|it| matching_leaves("item", &items[0], it)).collect();
        map_numbered(&items[0], |i, leaf| {
            let column = leaves.iter().map(|item| item[i]);
            Bits::node(
                Op::Choose,
                leaf.width(),
                &[self].into_iter().chain(column).collect::<Vec<_>>(),
            )
        })
    }

    /// This value when `enable` is set, else zero.
    #[track_caller]
    pub fn gate(self, enable: Bit) -> Bits {
        enable.select(self, Bits::zero(self.width()))
    }
}

/// Combines `items` in a balanced tree.
fn reduce(items: &[Bits], combine: fn(Bits, Bits) -> Bits) -> Option<Bits> {
    if items.len() < 2 {
        return items.first().copied();
    }
    let (left, right) = items.split_at(items.len() / 2);
    Some(combine(reduce(left, combine)?, reduce(right, combine)?))
}

/// The OR of values of one width; a clear bit if there are none.
#[track_caller]
pub fn any_of(items: impl IntoIterator<Item = Bits>) -> Bits {
    let items: Vec<Bits> = items.into_iter().collect();
    let _site = CallSite::enter();
    reduce(&items, |a, b| a | b).unwrap_or_else(|| false.into())
}

/// The AND of values of one width; a set bit if there are none.
#[track_caller]
pub fn all_of(items: impl IntoIterator<Item = Bits>) -> Bits {
    let items: Vec<Bits> = items.into_iter().collect();
    let _site = CallSite::enter();
    reduce(&items, |a, b| a & b).unwrap_or_else(|| true.into())
}

/// The OR of the values whose bit is set; zero if none is.
#[track_caller]
pub fn one_hot_select<T: Bundle>(choices: &[(Bit, T)]) -> T {
    let _site = CallSite::enter();
    require!(!choices.is_empty(), "there is nothing to select from");
    let shape = &choices[0].1;
    let leaves: Vec<_> =
        choices.iter().map(|(_, it)| matching_leaves("choice", shape, it)).collect();
    map_numbered(shape, |i, _| {
        any_of(choices.iter().zip(&leaves).map(|((chosen, _), leaves)| leaves[i].gate(*chosen)))
    })
}

/// `width` bits of which only bit `index` is set; none if the index is past the top.
#[track_caller]
pub fn one_hot(index: Bits, width: usize) -> Bits {
    Bits::constant(width, 1) << index
}

/// Only the lowest set bit of `bits`.
#[track_caller]
pub fn lowest_one(bits: Bits) -> Bits {
    bits & -bits
}
