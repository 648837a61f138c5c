//! From a sample's coordinates to the texels around it, in two steps that are combinational.
//!
//! In a texture 8 texels wide, the normalised coordinate 0.5 is the position 4.0. For a filtered sample that lies
//! midway between the centres of texels 3 and 4, so its span is those two, and the second has the weight 1/2.

use heddle_isa::texture::{COORDINATE_BITS, SHORT_SIDE, WEIGHT_BITS, handle};

use super::request::{TextureRequest, X, Y, Z};
use crate::common::*;
use crate::float::Format;

/// A position is counted in texels. It has one more bit of fraction than a weight, for rounding.
const FRACTION_BITS: usize = WEIGHT_BITS + 1;
/// Bits above the point, with the sign: enough for twice the longest side, and one more.
const WHOLE_BITS: usize = 18;

/// Where a sample falls along one axis.
#[derive(Clone, Bundle)]
pub struct Span {
    /// The texel on each side, unless it is in the border.
    pub texels: [Valid<Bits>; 2],
    /// The weight of the second texel. The first has the rest.
    pub weight: Bits,
}

/// A float in two's complement, rounded down to [`COORDINATE_BITS`] of fraction. It is limited to
/// 2 to the power `limit`, unless it `repeats`: then only the bits below that are right.
#[hardware]
fn fixed(float: Bits, limit: Bits, repeats: Bit) -> Bits {
    let format = Format::SINGLE;
    let it = format.unpack(float, high());
    let most = limit.extend(format.exponent_bits) + format.bias() as u64;
    let one = number(format.precision(), 1) << format.fraction_bits;
    let (exponent, significand) =
        (it.exponent.ge(most) & !repeats).select((most, one), (it.exponent, it.significand));
    let magnitude = significand.gate(!it.nan).extend(format.precision() + 1);
    // From this exponent up, the fraction and the two bits above it are zeros.
    let whole = number(format.exponent_bits, format.bias() + format.fraction_bits + 2);
    let distance = (whole - exponent).gate(exponent.lt(whole));
    let signed = it.sign.select(-magnitude, magnitude).append(Bits::zero(COORDINATE_BITS + 2));
    signed.shift_right_signed(distance).low(WHOLE_BITS + COORDINATE_BITS)
}

/// Stage 1: each coordinate as a position in texels.
#[hardware]
pub fn positions(request: &TextureRequest) -> [Bits; 3] {
    let lasts = request.lasts();
    let normalized = request.handle.bit(handle::NORMALIZED);
    let is_long = (lasts[X] | lasts[Y]).ge(u64::from(SHORT_SIDE));
    [X, Y, Z].map(|axis| {
        let [wraps, mirrors, _] = request.addressing(axis);
        let limit = normalized.select(number(5, 1), number(5, WHOLE_BITS - 2));
        let at = fixed(request.coordinates[axis], limit, wraps | mirrors);

        let turns = at.slice(COORDINATE_BITS..COORDINATE_BITS + 3);
        let turns = first_of([(wraps, turns.zeroed()), (mirrors, turns & 1)], turns);
        let share = turns.append(at.slice(1..COORDINATE_BITS)).append(at.bit(0) & is_long);
        let scaled = share.multiply_signed(lasts[axis].low(WHOLE_BITS - 1) + 1).low(at.width());
        normalized.select(scaled, at).high(WHOLE_BITS + FRACTION_BITS)
    })
}

/// Stage 2: the two texels around each position, after wrapping, mirroring or clamping, and their weights.
#[hardware]
pub fn footprint(request: &TextureRequest, positions: [Bits; 3]) -> [Span; 3] {
    let (lasts, filtered) = (request.lasts(), request.texels().filtered);
    let [x, y, z] = request.coordinates;
    let layer = (request.has_layers() & z.gt(lasts[Z])).select(lasts[Z], z);
    let integers = [x, y.gate(!request.is_row()), layer.gate(request.deep)];
    [X, Y, Z].map(|axis| {
        let (last, is_float) = (lasts[axis], request.is_float(axis));
        let [wraps, mirrors, has_border] = request.addressing(axis);
        // A texel's value is that of its centre.
        let centred = positions[axis] + 1 - (1 << WEIGHT_BITS);
        let at = (filtered | request.gather.valid).select(centred, positions[axis]);
        let first = is_float.select(at.high(WHOLE_BITS).sign_extend(WORD_BITS), integers[axis]);

        let texels = [first, first + 1].map(|index| {
            let (before, outside) = (index.top(), index.gt(last));
            let mirrored = (last << 1 | 1) - index;
            let cases = [
                (!outside, index),
                (wraps, last.gate(before)),
                (mirrors, mirrored.gate(!before & !mirrored.top())),
            ];
            let valid = outside.implies(is_float & !has_border);
            Valid { valid, value: first_of(cases, last.gate(!before)) }
        });
        let is_clamped = !wraps & !mirrors & !has_border & first.ge(last);
        Span { texels, weight: at.slice(1..FRACTION_BITS).gate(filtered & is_float & !is_clamped) }
    })
}
