//! Takes the operands of a dot product apart. It is combinational.
//!
//! One set of 16 multipliers serves every type. Each factor becomes a sign, an exponent with FP32's bias, and a
//! significand of 11 bits:
//!
//! | Type | The multipliers take | 1.5 or 3 becomes |
//! | --- | --- | --- |
//! | FP16 | All 16 pairs | `1.1000000000`, with 112 added to its exponent |
//! | BF16 | All 16, with three zeros appended | `1.1000000000` |
//! | TF32 | Its 8 pairs, and 8 pairs of zeros | `1.1000000000` |
//! | Bytes | The magnitudes of the even bytes. The odd ones have multipliers of their own. | `00000000011` |

use heddle_isa::field::Product;

use crate::common::*;
use crate::float::{Format, Unpacked};

/// What every float factor is widened to.
pub const TF32: Format = Format { exponent_bits: 8, fraction_bits: 10 };
/// Bits in the sum of two factors' exponents, which has twice their bias. It is 0 for a term that is zero.
pub const SCALE_BITS: usize = TF32.exponent_bits + 1;
const HALF_BITS: usize = WORD_BITS / 2;
const BYTE_BITS: usize = 8;

/// A term of the sum, or the two factors that will make one.
#[derive(Clone, Bundle)]
pub struct Term<T: Bundle> {
    pub sign: Bit,
    pub scale: Bits,
    pub magnitude: T,
}

/// The infinities among the terms. A NaN counts as both.
#[derive(Clone, Copy, Bundle)]
pub struct Infinities {
    pub plus: Bit,
    pub minus: Bit,
}

#[hardware]
impl Infinities {
    fn of(sign: Bit, infinite: Bit, nan: Bit) -> Self {
        Self { plus: infinite & !sign | nan, minus: infinite & sign | nan }
    }

    pub fn among(all: &[Self]) -> Self {
        Self {
            plus: any_of(all.iter().map(|it| it.plus)),
            minus: any_of(all.iter().map(|it| it.minus)),
        }
    }
}

pub fn has_bytes(product: Bits) -> Bit {
    product.top()
}

/// An FP16 number, with the exponent and the precision that it would have in a `wider` format.
#[hardware]
fn widened_half(half: Bits, wider: Format) -> Unpacked {
    let number = Format::HALF.unpack(half, low());
    let rebias = (wider.bias() - Format::HALF.bias()) as u64;
    let significand = number.significand.extend(wider.precision());
    Unpacked {
        exponent: number.exponent.extend(wider.exponent_bits) + rebias,
        significand: significand << (wider.fraction_bits - Format::HALF.fraction_bits),
        ..number
    }
}

/// Byte `index` of a word of A or of B, which are `side` 0 and 1, in two's complement.
#[hardware]
pub fn byte(product: Bits, side: usize, word: Bits, index: usize) -> Bits {
    let bits = word.chunks(BYTE_BITS)[index];
    (product.bit(side) & bits.top()).append(bits)
}

/// The factor in the lower or the upper `half` of a word.
#[hardware]
fn factor(product: Bits, side: usize, word: Bits, half: usize) -> Unpacked {
    let bits = word.chunks(HALF_BITS)[half];
    let as_tf32 = word.high(TF32.bits()).gate(Bits::from(half == 1));
    let as_bf16 = bits.append(Bits::zero(TF32.bits() - HALF_BITS));
    let wide = TF32.unpack(encodes(product, Product::Tf32).select(as_tf32, as_bf16), low());

    let even = byte(product, side, word, 2 * half);
    let magnitude = even.top().select(even.zeroed() - even, even).extend(TF32.precision());
    let integer = Unpacked { sign: even.top(), significand: magnitude, ..wide.zeroed() };
    let is_half = encodes(product, Product::F16) | encodes(product, Product::Packed);
    first_of([(has_bytes(product), integer), (is_half, widened_half(bits, TF32))], wide)
}

/// The product of the factors in one `half` of a word of A and of B, before it is multiplied out.
#[hardware]
pub fn product_term(product: Bits, words: [Bits; 2], half: usize) -> (Term<[Bits; 2]>, Infinities) {
    let [a, b] = [0, 1].map(|side| factor(product, side, words[side], half));
    let (sign, zero, infinite) = (a.sign ^ b.sign, a.zero | b.zero, a.infinite | b.infinite);
    let scale = a.exponent.add_with_carry(b.exponent, low()).gate(!zero);
    let term = Term { sign, scale, magnitude: [a.significand, b.significand] };
    (term, Infinities::of(sign, infinite, a.nan | b.nan | infinite & zero))
}

/// The addend of a sum of floats. It is zero in a sum of bytes.
#[hardware]
pub fn addend_term(product: Bits, word: Bits) -> (Term<Bits>, Infinities) {
    let half = widened_half(word.low(HALF_BITS), Format::SINGLE);
    let single = Format::SINGLE.unpack(word.gate(!has_bytes(product)), low());
    let c = encodes(product, Product::Packed).select(half, single);
    let scale = (c.exponent.extend(SCALE_BITS) + TF32.bias() as u64).gate(!c.zero);
    (
        Term { sign: c.sign, scale, magnitude: c.significand },
        Infinities::of(c.sign, c.infinite, c.nan),
    )
}
