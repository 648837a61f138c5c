//! IEEE 754 operations on bit patterns, in every direction of rounding, through `rustc_apfloat`.

use heddle_isa::field::Rounding;
use rustc_apfloat::ieee::{Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round, StatusAnd};

use super::float::canonical;

const HALF_NAN: u32 = 0x7fff;

pub fn direction(rounding: Rounding) -> Round {
    match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

pub fn single(bits: u32) -> Single {
    Single::from_bits(bits.into())
}

pub fn bits(result: StatusAnd<Single>) -> u32 {
    canonical(result.value.to_bits() as u32)
}

pub fn add(a: u32, b: u32, rounding: Rounding) -> u32 {
    bits(single(a).add_r(single(b), direction(rounding)))
}

pub fn multiply(a: u32, b: u32, rounding: Rounding) -> u32 {
    bits(single(a).mul_r(single(b), direction(rounding)))
}

pub fn multiply_add(a: u32, b: u32, c: u32, rounding: Rounding) -> u32 {
    bits(single(a).mul_add_r(single(b), single(c), direction(rounding)))
}

/// By way of FP64, which holds every such integer exactly.
pub fn from_integer(value: u32, signed: bool, rounding: Rounding) -> u32 {
    let exact = if signed { f64::from(value as i32) } else { f64::from(value) };
    let exact = rustc_apfloat::ieee::Double::from_bits(exact.to_bits().into());
    bits(exact.convert_r(direction(rounding), &mut false))
}

pub fn to_half(value: u32, rounding: Rounding) -> u32 {
    let half: Half = single(value).convert_r(direction(rounding), &mut false).value;
    if half.is_nan() { HALF_NAN } else { half.to_bits() as u32 }
}

pub fn from_half(value: u32) -> u32 {
    bits(Half::from_bits((value as u16).into()).convert(&mut false))
}
