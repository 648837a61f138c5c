//! What a texture sample gives.

use heddle_isa::field::Coordinates;
use heddle_isa::texture::{Addressing, COORDINATE_BITS, FILTER_BITS, SHORT_SIDE, Texture};

/// A weight of 1.
const WHOLE: i64 = 256;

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

/// The two texels along an axis, and the weight of the second.
fn span(texture: &Texture, axis: usize, bits: u32, filtered: bool) -> ([Option<u32>; 2], i64) {
    let (size, sampler) = (texture.size[axis], texture.sampler);
    let x = f32::from_bits(bits);
    // From here on every float is an even integer.
    let x = if x.is_nan() || x.is_subnormal() { 0.0 } else { f64::from(x).clamp(-1e9, 1e9) };
    let is_long = texture.size.iter().any(|&side| side > SHORT_SIDE);
    let unit = f64::from(1 << (COORDINATE_BITS - usize::from(!is_long)));
    let (x, addressing) = match (sampler.normalized, sampler.addressing[axis]) {
        (true, addressing) => ((x * unit).floor() / unit * f64::from(size), addressing),
        (false, Addressing::Border) => (x, Addressing::Border),
        (false, _) => (x, Addressing::Clamp),
    };
    let (first, weight) = if filtered {
        let position = ((x * 2.0 * WHOLE as f64).floor() as i64 + 1).div_euclid(2) - WHOLE / 2;
        (position.div_euclid(WHOLE), position.rem_euclid(WHOLE))
    } else {
        (x.floor() as i64, 0)
    };
    ([first, first + 1].map(|index| fold(index, size.into(), addressing)), weight)
}

/// The blend of floats, each with its weight.
fn blend(taps: &[(u32, i64)]) -> u32 {
    let flushed = |x: f32| if x.is_subnormal() { 0f32.copysign(x) } else { x };
    let floats = || taps.iter().map(|&(bits, weight)| (flushed(f32::from_bits(bits)), weight));
    if floats().any(|(x, _)| !x.is_finite()) {
        let sum: f32 = floats().map(|(x, _)| x).filter(|x| !x.is_finite()).sum();
        return if sum.is_nan() { u32::MAX >> 1 } else { sum.to_bits() };
    }
    if floats().all(|(x, _)| x == 0.0 && x.is_sign_negative()) {
        return (-0f32).to_bits();
    }
    let weighty = || floats().filter(|&(_, weight)| weight > 0);
    let largest = weighty().map(|(x, _)| x.abs().to_bits() >> 23).max().unwrap_or(0);
    let unit = 2f64.powi(largest as i32 - 126 - FILTER_BITS as i32);
    let sum: i64 = weighty().map(|(x, weight)| (f64::from(x) / unit) as i64 * weight).sum();
    let spare = (sum.unsigned_abs().max(1).ilog2() + 1).saturating_sub(f32::MANTISSA_DIGITS);
    let step = f64::from(1 << spare);
    let rounded = (sum as f64 / step).round() * step * unit / WHOLE as f64;
    let kept =
        if rounded.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(rounded) } else { rounded };
    (kept as f32).to_bits()
}

/// The blend of bytes, as a float.
fn fraction(taps: &[(u32, i64)], signed: bool, filtered: bool) -> u32 {
    let sum: i64 = taps.iter().map(|&(byte, weight)| i64::from(byte as i32) * weight).sum();
    let (numerator, denominator) = match (signed, filtered) {
        (false, _) => ((sum * 257 + 128) >> 8, 65_535),
        (true, false) => (sum / WHOLE, 127),
        (true, true) => (sum + (((sum & !15) * 257 + (1 << 14)) >> 15), 32_767),
    };
    (numerator.max(-denominator) as f32 / denominator as f32).to_bits()
}

/// The four channels, given the registers of `c`; unless `read`, which gives the word that holds an
/// address, does not know one that is needed.
pub fn evaluate_texture(
    kind: Coordinates,
    [x, y, low, high]: [u32; 4],
    read: impl Fn(u32) -> Option<u32>,
) -> Option<[u32; 4]> {
    let is_index = kind == Coordinates::Index;
    let texture = Texture::from_handle(u64::from(high) << 32 | u64::from(low), is_index);
    let Texture { narrow, signed, sampler, .. } = texture;
    let filtered = kind == Coordinates::Float && sampler.linear && (sampler.as_float || !narrow);
    let [(columns, right), (rows, below)] =
        [(0, x), (1, if is_index { 0 } else { y })].map(|(axis, bits)| match kind {
            Coordinates::Float => span(&texture, axis, bits, filtered),
            _ => ([(bits < texture.size[axis]).then_some(bits); 2], 0),
        });
    let both = (right * below + WHOLE / 2) / WHOLE;
    let weights = [[WHOLE - right - below + both, right - both], [below - both, both]];

    let mut channels = [0; 4];
    for (channel, result) in (0..texture.channels).zip(&mut channels) {
        let mut taps = Vec::new();
        for (row, column) in (0..=usize::from(below > 0))
            .flat_map(|row| (0..=usize::from(right > 0)).map(move |column| (row, column)))
        {
            let value = |(x, y)| {
                let texel = texture.address.wrapping_add(texture.offset([x, y]) as u32);
                let address = texel + if narrow { channel } else { 4 * channel };
                let bits = read(address)? >> (address % 4 * 8);
                Some(match (narrow, signed) {
                    (false, _) => bits,
                    (true, false) => bits as u8 as u32,
                    (true, true) => bits as i8 as u32,
                })
            };
            taps.push((
                columns[column].zip(rows[row]).map_or(Some(0), value)?,
                weights[row][column],
            ));
        }
        *result = match (narrow && sampler.as_float, filtered) {
            (true, _) => fraction(&taps, signed, filtered),
            (false, true) => blend(&taps),
            (false, false) => taps[0].0,
        };
    }
    Some(channels)
}
