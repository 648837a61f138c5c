//! Interval arithmetic: the least and the most that a number can be.

use std::ops::{Add, Mul, Neg, Sub};

/// The whole numbers from `min` to `max`. The bits in a register are those of one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub min: i64,
    pub max: i64,
}

const WORD: i64 = 1 << 32;

impl Span {
    pub const ANY: Self = Self { min: i64::MIN, max: i64::MAX };
    const UNSIGNED: Self = Self::up_to(u32::MAX);
    const SIGNED: Self = Self { min: i32::MIN as i64, max: i32::MAX as i64 };

    pub const fn exactly(number: i64) -> Self {
        Self { min: number, max: number }
    }

    pub const fn up_to(most: u32) -> Self {
        Self { min: 0, max: most as i64 }
    }

    /// The one number in it, if it has no more.
    pub fn known(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    /// The least span that holds both.
    pub fn or(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// What the lowest 32 bits are, read as a signed or an unsigned number.
    pub fn word(self, is_signed: bool) -> Self {
        let whole = if is_signed { Self::SIGNED } else { Self::UNSIGNED };
        let wrapped = [0, WORD, -WORD].into_iter().map(|by| self + Self::exactly(by));
        wrapped.into_iter().find(|span| span.is_within(whole)).unwrap_or(whole)
    }

    /// Applies a function that has its extremes where both arguments have theirs.
    pub fn corners(self, other: Self, function: impl Fn(i64, i64) -> Option<i64>) -> Self {
        let pairs = [self.min, self.max].map(|a| [other.min, other.max].map(|b| function(a, b)));
        let spans = pairs.as_flattened().iter().map(|it| it.map_or(Self::ANY, Self::exactly));
        spans.reduce(Self::or).unwrap_or(Self::ANY)
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.corners(other, i64::checked_add)
    }
}

impl Sub for Span {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.corners(other, i64::checked_sub)
    }
}

impl Mul for Span {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.corners(other, i64::checked_mul)
    }
}

impl Neg for Span {
    type Output = Self;

    fn neg(self) -> Self {
        Self::exactly(0) - self
    }
}
