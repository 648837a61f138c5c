//! The common FP32 operations on the host's own arithmetic, for speed. The tests hold each to the
//! same bits as soft floats. A NaN result may be any NaN.

use heddle_isa::field::Rounding;

#[inline]
pub fn add(a: u32, b: u32) -> u32 {
    (f32::from_bits(a) + f32::from_bits(b)).to_bits()
}

#[inline]
pub fn multiply(a: u32, b: u32) -> u32 {
    (f32::from_bits(a) * f32::from_bits(b)).to_bits()
}

/// Not `mul_add`, which is a call to the C library's `fmaf` and only as right as that is.
///
/// The product is exact in FP64. An inexact sum is moved to its odd neighbour, which no FP32 number
/// or midpoint equals, so that the second rounding gives what a single one would.
#[inline]
pub fn multiply_add(a: u32, b: u32, c: u32) -> u32 {
    let wide = |bits| f64::from(f32::from_bits(bits));
    let (product, addend) = (wide(a) * wide(b), wide(c));
    let sum = product + addend;
    let added = sum - product;
    let error = (product - (sum - added)) + (addend - added);

    // The error is NaN where the sum is not finite, which fails both tests.
    let (above, below) = (error > 0.0, error < 0.0);
    let overshot = if sum > 0.0 { below } else { above };
    let odd = sum.to_bits().wrapping_sub(overshot.into()) | u64::from(above | below);
    (f64::from_bits(odd) as f32).to_bits()
}

/// A quicker [`multiply_add`] that rounds twice, and whether that can have mattered: only at the
/// midpoint of two normal numbers, or below those.
#[inline]
pub fn multiply_add_twice_rounded(a: u32, b: u32, c: u32) -> (u32, bool) {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    let wide = |bits| f64::from(f32::from_bits(bits));
    let sum = wide(a) * wide(b) + wide(c);
    let is_midpoint = (sum.to_bits() as u32) << (32 - DROPPED_BITS) == 1 << 31;
    let is_tiny = (sum != 0.0) & (sum.abs() < f32::MIN_POSITIVE.into());
    ((sum as f32).to_bits(), is_midpoint | is_tiny)
}

/// Rounds to nearest.
#[inline]
pub fn from_integer(value: u32, signed: bool) -> u32 {
    (if signed { value as i32 as f32 } else { value as f32 }).to_bits()
}

#[inline]
pub fn round(value: u32, rounding: Rounding) -> u32 {
    let value = f32::from_bits(value);
    let whole = match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    };
    whole.to_bits()
}

/// Rust's casts saturate and take NaN to 0, as `f2i` does.
#[inline]
pub fn to_integer(value: u32, signed: bool, rounding: Rounding) -> u32 {
    let whole = f32::from_bits(round(value, rounding));
    if signed { whole as i32 as u32 } else { whole as u32 }
}
