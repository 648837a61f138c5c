//! The tables of the special-function lanes: eight curves, each cut into segments that a parabola
//! follows closely.
//!
//! They are computed in integer arithmetic, so that every host builds the same hardware. A lane
//! reduces its source to a *position* in [0, 1) on one curve. The position's upper bits choose the
//! segment, and the rest are the *offset* `t` in it, again in [0, 1). The curve is then about
//!
//! ```text
//! value ± slope * t ± bend * t^2
//! ```
//!
//! where `t^2` is cut to [`OFFSET_BITS`], and each product to [`FRACTION_BITS`].
//!
//! Clang makes an approximate root of a plain `sqrtf`, so a program that asks for nothing
//! approximate can depend on its last bit. The square root therefore has NVIDIA's bits. Its `t^2`
//! is the sum of the partial products from [`FIRST_SQUARE_COLUMN`] up, and its result is the
//! greatest FP32 number below the whole sum, with nothing cut before.

use std::sync::LazyLock;

/// The bits of a position.
pub const POSITION_BITS: usize = 24;
/// The bits of an offset. In a short segment the last is zero.
pub const OFFSET_BITS: usize = 18;
/// The bits below the point in a coefficient, and in a curve's value.
pub const FRACTION_BITS: usize = 28;
/// The lowest power of two that counts in the square of a square root's offset. Two different bits
/// give one partial product, of twice their weight.
pub const FIRST_SQUARE_COLUMN: usize = 21;

/// For the square root's value, slope and bend: the step between coefficients, and a digit for each
/// segment. NVIDIA's coefficient is that many steps, less two, above ours rounded down to a step.
/// They are fitted to an H100's results for every significand.
const ROOT_ADJUSTMENTS: [(u32, &[u8; 128]); 3] = [
    (
        8,
        b"3444443443334343333333333443433434343433444443343333434433444344\
          4433443333334434433443444333333434343343343444333334344434444343",
    ),
    (
        32,
        b"2222223323332323333323223223233232333233222323323333232232322323\
          2132333323333323233223232333322322323323322222232332232232322333",
    ),
    (
        16,
        b"2211122323321312233323112222222132233122122313324322141231312322\
          0021332212342303133013020334300420214413311012031231242141211334",
    ),
];

/// The bits below the point while the tables are computed.
const POINT: u32 = 48;
const ONE: i128 = 1 << POINT;

/// A function of a position `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Curve {
    /// `1 / (1 + x)`.
    Reciprocal,
    /// The sine of `x` right angles.
    Sine,
    /// `1 / sqrt(1 + x)`, for an even exponent.
    EvenRoot,
    /// `1 / sqrt(2 * (1 + x))`, for an odd exponent.
    OddRoot,
    /// `2^x`.
    Power,
    /// `log2(1 + x)`.
    Logarithm,
    /// `sqrt(1 + x)`, for an even exponent.
    EvenSquareRoot,
    /// `sqrt(2 * (1 + x))`, for an odd exponent.
    OddSquareRoot,
}

/// The magnitudes of a parabola's coefficients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The curve itself where the segment starts, so that `rcp(1)` and the like are exact.
    pub value: u32,
    /// Subtracted if the curve [falls](Curve::falls).
    pub slope: u32,
    /// Subtracted if the curve [is concave](Curve::is_concave).
    pub bend: u32,
}

impl Curve {
    /// Every curve, in the order of [`segments`].
    pub const ALL: &[Self] = &[
        Self::Reciprocal,
        Self::Sine,
        Self::EvenRoot,
        Self::OddRoot,
        Self::Power,
        Self::Logarithm,
        Self::EvenSquareRoot,
        Self::OddSquareRoot,
    ];

    /// How many bits of a position choose the segment.
    pub fn index_bits(self) -> usize {
        if matches!(self, Self::Reciprocal | Self::Sine) { 7 } else { 6 }
    }

    /// Where its segments start in [`segments`]: at a multiple of their number.
    pub fn first_segment(self) -> usize {
        Self::ALL[..self as usize].iter().map(|curve| 1 << curve.index_bits()).sum()
    }

    /// Whether its first derivative is negative.
    pub fn falls(self) -> bool {
        matches!(self, Self::Reciprocal | Self::EvenRoot | Self::OddRoot)
    }

    /// Whether its second derivative is negative.
    pub fn is_concave(self) -> bool {
        matches!(self, Self::Sine | Self::Logarithm) || self.is_square_root()
    }

    /// Whether it is evaluated as NVIDIA's is.
    pub fn is_square_root(self) -> bool {
        matches!(self, Self::EvenSquareRoot | Self::OddSquareRoot)
    }

    fn at(self, x: i128) -> i128 {
        match self {
            Self::Reciprocal => divide(ONE, ONE + x),
            Self::Sine => sine(multiply(x, (std::f64::consts::FRAC_PI_2 * ONE as f64) as i128)),
            Self::EvenRoot => divide(ONE, root(ONE + x)),
            Self::OddRoot => divide(ONE, root(2 * (ONE + x))),
            Self::Power => power(x),
            Self::Logarithm => logarithm(ONE + x),
            Self::EvenSquareRoot => root(ONE + x),
            Self::OddSquareRoot => root(2 * (ONE + x)),
        }
    }

    /// The parabola that meets the curve at offsets 0, 15/32 and 30/32. Of those that are exact at
    /// 0, it has very nearly the least worst error.
    fn segment(self, index: i128) -> Segment {
        let at = |offset: i128| self.at((index * ONE + offset * ONE / 32) >> self.index_bits());
        let [first, second, third] = [0, 15, 30].map(at);
        let bend = (third - 2 * second + first) * 32 * 32 / (2 * 15 * 15);
        let slope = (second - first) * 32 / 15 - bend * 15 / 32;
        let half_unit = ONE >> (FRACTION_BITS + 1);
        let rounded = |exact: i128| ((exact.abs() + half_unit) / (2 * half_unit)) as u32;
        let mut coefficients = [first, slope, bend].map(rounded);
        if self.is_square_root() {
            let row = self.first_segment() - Self::EvenSquareRoot.first_segment() + index as usize;
            for (coefficient, (step, digits)) in coefficients.iter_mut().zip(ROOT_ADJUSTMENTS) {
                *coefficient = (*coefficient / step + u32::from(digits[row] - b'0') - 2) * step;
            }
        }
        let [value, slope, bend] = coefficients;
        Segment { value, slope, bend }
    }
}

/// The segments of every curve.
pub fn segments() -> &'static [Segment] {
    static SEGMENTS: LazyLock<Vec<Segment>> = LazyLock::new(|| {
        let of = |&curve: &Curve| (0..1 << curve.index_bits()).map(move |n| curve.segment(n));
        Curve::ALL.iter().flat_map(of).collect()
    });
    &SEGMENTS
}

fn multiply(a: i128, b: i128) -> i128 {
    (a * b) >> POINT
}

fn divide(a: i128, b: i128) -> i128 {
    (a << POINT) / b
}

fn root(a: i128) -> i128 {
    (a << POINT).isqrt()
}

/// Taylor's series, by Horner's rule.
fn sine(angle: i128) -> i128 {
    let square = multiply(angle, angle);
    let step = |rest, n: i128| ONE - multiply(square, rest) / (2 * n * (2 * n + 1));
    multiply(angle, (1..=10).rev().fold(ONE, step))
}

/// From the last bit of `x` to the first, each gives a factor of 1 or 2, and then a square root.
fn power(x: i128) -> i128 {
    (0..POINT).fold(ONE, |below, bit| root(below << (x >> bit & 1)))
}

/// Squaring a number doubles its logarithm, which brings the next bit above the point.
fn logarithm(mut x: i128) -> i128 {
    (0..POINT).fold(0, |bits, _| {
        x = multiply(x, x);
        let bit = x / (2 * ONE);
        x >>= bit;
        bits << 1 | bit
    })
}
