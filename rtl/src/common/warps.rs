//! A warp's number, a set of warps and a mask of threads, as types that cannot be mixed up.
//!
//! All three are plain wires in hardware. Among four warps, warp 2 is the [`WarpId`] `10`, and the
//! [`WarpSet`] of that warp alone is the one-hot `0100`.

use std::ops::{BitAnd, BitOr, Not};

use heddle_hdl::{LeafPath, LeafVisitor};

use super::*;

/// Declares a type that wraps one signal, and adds nothing to the signal's name.
macro_rules! signal_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name {
            pub bits: Bits,
        }

        impl Bundle for $name {
            fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
                Self { bits: self.bits.map_leaves(path, visit) }
            }
        }

        impl $name {
            pub fn of(bits: Bits) -> Self {
                Self { bits }
            }

            #[track_caller]
            pub fn eq(self, other: Self) -> Bit {
                self.bits.eq(other.bits)
            }
        }
    };
}

/// Declares a set with a bit for each member. `&`, `|` and `!` intersect, unite and complement.
macro_rules! set_type {
    ($(#[$doc:meta])* $name:ident) => {
        signal_type!($(#[$doc])* $name);

        impl $name {
            /// The empty set, with room for `size` members.
            pub fn empty(size: usize) -> Self {
                Self::of(Bits::zero(size))
            }

            /// How many members it has room for.
            pub fn size(self) -> usize {
                self.bits.width()
            }

            #[track_caller]
            pub fn any(self) -> Bit {
                self.bits.any()
            }

            #[track_caller]
            pub fn none(self) -> Bit {
                self.bits.none()
            }

            /// How many members it has.
            #[track_caller]
            pub fn count(self) -> Bits {
                self.bits.count_ones()
            }

            /// The set itself while `enable` is high, and otherwise the empty set.
            #[track_caller]
            pub fn gate(self, enable: Bit) -> Self {
                Self::of(self.bits.gate(enable))
            }
        }

        impl BitAnd for $name {
            type Output = Self;

            #[track_caller]
            fn bitand(self, other: Self) -> Self {
                Self::of(self.bits & other.bits)
            }
        }

        impl BitOr for $name {
            type Output = Self;

            #[track_caller]
            fn bitor(self, other: Self) -> Self {
                Self::of(self.bits | other.bits)
            }
        }

        impl Not for $name {
            type Output = Self;

            #[track_caller]
            fn not(self) -> Self {
                Self::of(!self.bits)
            }
        }
    };
}

signal_type! {
    /// The number of a warp slot. Inside a partition it counts that partition's slots, and outside
    /// it counts the SM's.
    WarpId
}

set_type! {
    /// A set of warps: bit `n` stands for warp slot `n`.
    WarpSet
}

set_type! {
    /// A set of one warp's threads: bit `n` stands for thread `n`.
    ThreadMask
}

impl WarpId {
    /// The same number, as wide as an SM's warp numbers are.
    #[track_caller]
    pub fn widened(self) -> Self {
        Self::of(self.bits.extend(SM_WARP_BITS))
    }
}

impl WarpSet {
    /// The one-hot set of `warp` when `valid`, and otherwise the empty set.
    #[track_caller]
    pub fn only(valid: Bit, warp: WarpId, size: usize) -> Self {
        Self::of(only(valid, warp.bits, size))
    }

    #[track_caller]
    pub fn contains(self, warp: WarpId) -> Bit {
        self.bits.bit_at(warp.bits)
    }

    /// The lowest-numbered warp of a set that is not empty.
    #[track_caller]
    pub fn first(self) -> WarpId {
        WarpId::of(first_member(self.bits))
    }

    /// For each warp slot, whether it is in the set.
    pub fn flags(self) -> Vec<Bit> {
        self.bits.bits()
    }
}

impl ThreadMask {
    /// Every thread of a warp.
    pub fn whole_warp() -> Self {
        Self::of(Bits::ones(WARP_SIZE))
    }

    /// The number of the lowest thread of a mask that is not empty.
    #[track_caller]
    pub fn first(self) -> Bits {
        first_member(self.bits)
    }

    /// The part of the mask for run number `index` of `count` threads, such as one beat.
    #[track_caller]
    pub fn part(self, index: Bits, count: usize) -> Bits {
        index.choose(&self.bits.chunks(count))
    }
}
