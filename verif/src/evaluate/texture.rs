//! What a texture sample gives.

use heddle_isa::field::{self, Coordinates};
use heddle_isa::texture::{
    Addressing, COORDINATE_BITS, EXPONENT_STEP, Format, GUARD_BITS, Geometry, Narrow, SHORT_SIDE,
    Texture,
};
use heddle_isa::{Instruction, Opcode};

/// A weight of 1.
const WHOLE: i64 = 256;

/// The two texels along an axis, unless they are in the border, and the weight of the second.
type Span = ([Option<u32>; 2], i64);
/// The taps of one slice: each one's channel, and its weight.
type Slice = Vec<(u32, i64)>;

/// The texel of an axis that `index` stands for, unless that is the border.
fn fold(index: i64, size: i64, addressing: Addressing) -> Option<u32> {
    let folded = match addressing {
        Addressing::Wrap => index.rem_euclid(size),
        Addressing::Mirror => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
        Addressing::Clamp => index.clamp(0, size - 1),
        Addressing::Border => index,
    };
    (0..size).contains(&folded).then_some(folded as u32)
}

/// Where a float falls. It lies between two texels if `blends`, and else in one.
fn span(texture: &Texture, axis: usize, bits: u32, blends: bool) -> Span {
    let (size, x) = (texture.size[axis], f32::from_bits(bits));
    // From here on every float is an even integer.
    let x = if x.is_nan() || x.is_subnormal() { 0.0 } else { f64::from(x).clamp(-1e9, 1e9) };
    let is_long = texture.size.iter().any(|&side| side > SHORT_SIDE);
    let unit = f64::from(1 << (COORDINATE_BITS - usize::from(!is_long)));
    let (x, addressing) = match (texture.normalized, texture.addressing[axis]) {
        (true, addressing) => ((x * unit).floor() / unit * f64::from(size), addressing),
        (false, Addressing::Border) => (x, Addressing::Border),
        (false, _) => (x, Addressing::Clamp),
    };
    let (first, weight) = if blends {
        let position = ((x * 2.0 * WHOLE as f64).floor() as i64 + 1).div_euclid(2) - WHOLE / 2;
        (position.div_euclid(WHOLE), position.rem_euclid(WHOLE))
    } else {
        (x.floor() as i64, 0)
    };
    let texels = [first, first + 1].map(|index| fold(index, size.into(), addressing));
    let is_clamped = addressing == Addressing::Clamp && texels[0] == texels[1];
    (texels, if is_clamped { 0 } else { weight })
}

/// How the `share` of a slice is divided among its rows, and their columns.
fn weights(share: i64, x: i64, y: i64) -> [[i64; 2]; 2] {
    let part = |of: i64, weight: i64| (of * weight + WHOLE / 2) / WHOLE;
    let (right, left) = (part(share, x), share - part(share, x));
    let (first, last) = (part(left, WHOLE - y), part(right, y));
    [[first, right - last], [left - first, last]]
}

/// The value of an FP32 number, whose subnormals count as zeros, or of an FP16 one.
fn real(bits: u32, format: Format) -> f64 {
    if format == Format::Word {
        let x = f32::from_bits(bits);
        return if x.is_subnormal() { 0f32.copysign(x) } else { x }.into();
    }
    let magnitude = match (bits >> 10 & 31, f64::from(bits & 1023)) {
        (0, fraction) => fraction * 2f64.powi(-24),
        (31, fraction) => {
            if fraction == 0.0 {
                f64::INFINITY
            } else {
                f64::NAN
            }
        }
        (exponent, fraction) => (1024.0 + fraction) * 2f64.powi(exponent as i32 - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

/// The blend of floats.
fn blend(slices: &[Slice], format: Format) -> u32 {
    let (precision, least, nan) = match format {
        Format::Word => (24, -126, 0x7fff_ffff),
        _ => (11, -14, 0x7fff_e000),
    };
    let all = || slices.iter().flatten().map(|&(bits, _)| real(bits, format));
    if all().any(|x| !x.is_finite()) {
        let sum: f64 = all().filter(|x| !x.is_finite()).sum();
        return if sum.is_nan() { nan } else { (sum as f32).to_bits() };
    }
    if all().all(|x| x == 0.0 && x.is_sign_negative()) {
        return (-0f32).to_bits();
    }

    let exponent = |x: f64| ((x.abs().to_bits() >> 52) as i32 - 1023).max(least);
    let last_place = |exponent: i32| 2f64.powi(exponent + 1 - precision - GUARD_BITS as i32);
    let sums = Vec::from_iter(slices.iter().map(|taps| {
        let taps = taps.iter().map(|&(bits, weight)| (real(bits, format), weight as f64));
        let weighty = || taps.clone().filter(|&(_, weight)| weight > 0.0);
        let largest = weighty().map(|(x, _)| exponent(x)).max().unwrap_or(least);
        let unit = last_place(largest);
        (largest, weighty().map(|(x, weight)| (x / unit).trunc() * weight).sum::<f64>() * unit)
    }));
    let biased = sums.iter().map(|sum| sum.0).max().unwrap_or(least) + 127;
    let unit = last_place(biased - biased % EXPONENT_STEP as i32 - 127);
    let units = sums.iter().map(|sum| (sum.1 / unit).floor() as i64).sum::<i64>();
    let sum = units as f64 * unit / WHOLE as f64;

    // A half keeps its subnormals. A word is rounded as if it had none, and then flushed.
    let floor = if format == Format::Word { least - 1 } else { least };
    let step = 2f64.powi(((sum.abs().to_bits() >> 52) as i32 - 1023).max(floor) + 1 - precision);
    let rounded = (sum / step).round() * step;
    let is_flushed = rounded.abs() < f32::MIN_POSITIVE.into();
    (if is_flushed { 0f64.copysign(rounded) } else { rounded } as f32).to_bits()
}

/// The blend of narrow integers, as a float.
fn fraction(slices: &[Slice], narrow: Narrow, filtered: bool) -> u32 {
    let sum: i64 = slices.iter().flatten().map(|&(it, weight)| i64::from(it as i32) * weight).sum();
    let (numerator, denominator) = match narrow {
        Narrow::U8 => ((sum * 257 + 128) >> 8, 65_535),
        Narrow::S8 if filtered => (sum + (((sum & !15) * 257 + (1 << 14)) >> 15), 32_767),
        Narrow::S8 => (sum / WHOLE, 127),
        Narrow::U16 => ((sum + 128) >> 8, 65_535),
        Narrow::S16 => ((sum + 128) >> 8, 32_767),
    };
    (numerator.max(-denominator) as f32 / denominator as f32).to_bits()
}

/// One channel of a sample. It is `filtered` if it goes through the filter, even on its own.
fn result(slices: &[Slice], format: Format, filtered: bool) -> u32 {
    let first = slices[0][0].0;
    match format {
        Format::Fraction(narrow) => fraction(slices, narrow, filtered),
        Format::Half if !filtered && real(first, format).is_nan() => {
            first >> 15 << 31 | f32::INFINITY.to_bits() | (first & 1023) << 13
        }
        Format::Half => blend(slices, format),
        Format::Word if filtered => blend(slices, format),
        _ => first,
    }
}

/// The four words that `tex`, `tex3` or `tld4` gives, from the registers of `c` and from `a`; unless `read`, which
/// gives the word that holds an address, does not know one that is needed.
pub fn evaluate_texture(
    word: Instruction,
    [x, y, low, high]: [u32; 4],
    z: u32,
    read: impl Fn(u32) -> Option<u32>,
) -> Option<[u32; 4]> {
    let gathers = word.opcode() == Some(Opcode::Tld4);
    let kind = if gathers { Coordinates::Float } else { word.get(field::COORDINATES) };
    let (geometry, place) = match (word.opcode(), kind) {
        (Some(Opcode::Tex3), _) => (Geometry::Deep, [x, y, z]),
        (_, Coordinates::Index) => (Geometry::Row, [x, 0, 0]),
        _ => (Geometry::Flat, [x, y, 0]),
    };
    let texture = Texture::from_handle(u64::from(high) << 32 | u64::from(low), geometry);
    let Texture { format, size, .. } = texture;
    let has_floats = kind != Coordinates::Integer && geometry != Geometry::Row;
    let filtered = has_floats && texture.linear && !gathers;
    let [columns, rows, slices] = [0, 1, 2].map(|axis| match (axis, kind, geometry) {
        (2, Coordinates::Index, _) => ([Some(place[2].min(size[2] - 1)); 2], 0),
        (2, _, Geometry::Flat) => ([Some(0); 2], 0),
        _ if has_floats => span(&texture, axis, place[axis], filtered || gathers),
        _ => ([(place[axis] < size[axis]).then_some(place[axis]); 2], 0),
    });

    let tap = |[column, row, slice]: [usize; 3], channel: u32| {
        let (Some(x), Some(y), Some(z)) = (columns.0[column], rows.0[row], slices.0[slice]) else {
            return Some(0);
        };
        if channel >= texture.channels {
            return Some(0);
        }
        let texel = texture.address.wrapping_add(texture.offset([x, y, z]) as u32);
        let (address, spare) = (texel + channel * format.bytes(), 32 - 8 * format.bytes());
        let bits = read(address)? >> (address % 4 * 8) << spare;
        Some(if format.is_signed() { (bits as i32 >> spare) as u32 } else { bits >> spare })
    };
    let used = |span: Span| 0..=usize::from(span.1 > 0);
    let mut words = [0; 4];
    for (index, given) in (0..).zip(&mut words) {
        if gathers {
            let corner = [[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]][index as usize];
            let alone = vec![(tap(corner, word.get(field::COMPONENT) as u32)?, WHOLE)];
            *given = result(&[alone], format, word.get(field::FLUSH));
            continue;
        }
        let mut taps = Vec::new();
        for slice in used(slices) {
            let weights = weights([WHOLE - slices.1, slices.1][slice], columns.1, rows.1);
            let corners = used(rows).flat_map(|row| used(columns).map(move |it| (it, row)));
            let each = |(x, y): (usize, usize)| Some((tap([x, y, slice], index)?, weights[y][x]));
            taps.push(corners.map(each).collect::<Option<Slice>>()?);
        }
        *given = result(&taps, format, filtered);
    }
    Some(words)
}
