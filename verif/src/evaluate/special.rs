//! The special functions. They are approximate, so their meaning is the method: the tables of
//! [`heddle_isa::sfu`], read as that module says, and one rounding. But for the square root's,
//! that is to nearest, with ties away from zero.

use heddle_isa::Opcode;
use heddle_isa::sfu::{
    self, Curve, FIRST_SQUARE_COLUMN, FRACTION_BITS, OFFSET_BITS, POSITION_BITS, Segment,
};

use super::float::{canonical, flush};

/// One more than the last position.
const END: i64 = 1 << POSITION_BITS;

/// The segment that holds a position, and the offset in it.
fn locate(curve: Curve, position: i64) -> (Segment, i64) {
    let length = END >> curve.index_bits();
    let segment = sfu::segments()[curve.first_segment() + (position / length) as usize];
    (segment, ((position % length) << OFFSET_BITS) / length)
}

/// A curve's value, in units of `2^-FRACTION_BITS`.
fn interpolate(curve: Curve, position: i64) -> i64 {
    let (segment, offset) = locate(curve, position);
    let linear = (i64::from(segment.slope) * offset) >> OFFSET_BITS;
    let quadratic = (i64::from(segment.bend) * ((offset * offset) >> OFFSET_BITS)) >> OFFSET_BITS;
    i64::from(segment.value)
        + if curve.falls() { -linear } else { linear }
        + if curve.is_concave() { -quadratic } else { quadratic }
}

/// A square root's curve, in the same units, already cut to 24 bits.
fn root(curve: Curve, position: i64) -> i64 {
    let (segment, offset) = locate(curve, position);
    let ones = || (0..OFFSET_BITS).filter(|bit| offset >> bit & 1 == 1);
    let columns = ones()
        .flat_map(|i| ones().filter(move |&j| j <= i).map(move |j| i + j + usize::from(j < i)));
    let square: i64 = columns
        .filter(|&column| column >= FIRST_SQUARE_COLUMN)
        .map(|column| 1 << (column - OFFSET_BITS))
        .sum();
    let [value, slope, bend] = [segment.value, segment.slope, segment.bend].map(i64::from);
    let sum = (value << OFFSET_BITS) + slope * offset - bend * square;
    let spare = FRACTION_BITS - 23;
    (sum - 1) >> (OFFSET_BITS + spare) << spare
}

/// `units * 2^scale`, rounded to 24 bits, and then flushed.
fn float(units: i64, scale: i64) -> f32 {
    let power = f64::from_bits(((1023 + scale - FRACTION_BITS as i64) as u64) << 52);
    let value = f64::from((units as f64).next_up() as f32) * power;
    if value < f32::MIN_POSITIVE.into() { 0.0 } else { value as f32 }
}

/// A number of at most 2^39, cut toward zero to a position's precision.
fn fixed(x: f64) -> i64 {
    (x * END as f64) as i64
}

/// The sine of `turns`, which is not negative, and of `ahead` quarter turns more.
fn sine(turns: f32, ahead: i64) -> f32 {
    let angle = fixed(f64::from(turns.fract()) * 4.0) + ahead * END;
    let (quadrant, position) = (angle / END % 4, angle % END);
    let position = if quadrant % 2 == 0 { position } else { (END - position).min(END - 1) };
    let magnitude = float(interpolate(Curve::Sine, position), 0);
    if quadrant < 2 { magnitude } else { -magnitude }
}

pub fn evaluate(opcode: Opcode, source: u32) -> u32 {
    let x = f32::from_bits(flush(source));
    let exponent = i64::from(source >> 23 & 0xff) - 127;
    let fraction = i64::from(source & 0x7f_ffff) << (POSITION_BITS - 23);
    let on = |curve| interpolate(curve, fraction);
    let result = match opcode {
        _ if x.is_nan() => x,
        Opcode::Rsq | Opcode::Sqrt | Opcode::Lg2 if x < 0.0 => f32::NAN,
        Opcode::Sqrt if !x.is_normal() => x,
        Opcode::Sqrt => {
            let curve =
                if exponent % 2 == 0 { Curve::EvenSquareRoot } else { Curve::OddSquareRoot };
            float(root(curve, fraction), exponent >> 1)
        }
        Opcode::Rcp | Opcode::Rsq if !x.is_normal() => 1.0 / x,
        Opcode::Rcp => float(on(Curve::Reciprocal), -exponent).copysign(x),
        Opcode::Rsq if exponent % 2 == 0 => float(on(Curve::EvenRoot), -exponent / 2),
        Opcode::Rsq => float(on(Curve::OddRoot), (1 - exponent) / 2),
        Opcode::Ex2 => {
            let power = fixed(x.clamp(-200.0, 200.0).into());
            float(interpolate(Curve::Power, power.rem_euclid(END)), power.div_euclid(END))
        }
        Opcode::Lg2 if x == 0.0 => f32::NEG_INFINITY,
        Opcode::Lg2 if x.is_infinite() => x,
        Opcode::Lg2 => match (exponent << FRACTION_BITS) + on(Curve::Logarithm) {
            units @ 0.. => float(units, 0),
            units => -float(-units - 1, 0),
        },
        _ if x.is_infinite() => f32::NAN,
        Opcode::Sin => sine(x.abs(), 0) * x.signum(),
        _ => sine(x.abs(), 1),
    };
    canonical(result.to_bits())
}
