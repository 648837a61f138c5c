//! One lane of the tensor unit: a row times a column, plus an addend, with a single rounding.
//!
//! ```text
//! unpack ─► multiply ─► find the largest exponent ─► align ─► add ─► normalise ─► round
//! ```
//!
//! The products are exact, and are not normalised: 1.5 × 1.5 is `10.01` with an exponent of 0. Every term moves right
//! to the largest exponent, and keeps 25 bits of fraction. So beside that product, 2^-25 counts and 2^-26 is lost. The
//! terms are added exactly. The sum is cut to FP32, or rounded to the nearest FP16. Every bit is as an H200 gives it.
//!
//! It takes a dot product in every cycle, answers [`STAGES`] cycles later, and never stalls.

use heddle_isa::field::{self, Product, Rounding};
use heddle_isa::tensor::{FLOOR_DEPTH, KEPT_BITS};

use super::terms::{
    Infinities, SCALE_BITS, TF32, Term, addend_term, byte, has_bytes, product_term,
};
use crate::common::*;
use crate::float::{Format, Normalised, Special, Unrounded};
use crate::pipeline::TensorMode;

pub const STAGES: usize = 10;
/// An aligned term is less than 4.
const ALIGNED_BITS: usize = KEPT_BITS + 2;
/// The zeros below a product as it starts to move.
const PADDING: usize = KEPT_BITS - 2 * TF32.fraction_bits;
/// Bits in the sum, with its sign. That of the integers needs as many.
const SUM_BITS: usize = KEPT_BITS + FLOOR_DEPTH + 1;
/// How many exponents one stage compares, and how many terms it adds.
const COMPARED: usize = 4;
const ADDED: usize = 6;

#[derive(Clone, Bundle)]
pub struct DotOperands {
    pub mode: TensorMode,
    /// The words of a row of A.
    pub row: Vec<Bits>,
    /// The words of a column of B.
    pub column: Vec<Bits>,
    /// The element of C. One of FP16 is the lower half.
    pub addend: Bits,
}

/// A stage's value, with what the last stages need.
#[derive(Clone, Bundle)]
struct Carried<T: Bundle> {
    value: T,
    mode: TensorMode,
    infinities: Infinities,
}

impl<T: Bundle> Carried<T> {
    fn map<U: Bundle>(self, step: impl FnOnce(T, TensorMode) -> U) -> Carried<U> {
        Carried { value: step(self.value, self.mode), mode: self.mode, infinities: self.infinities }
    }
}

#[derive(Clone, Bundle)]
struct DotFactors {
    products: Vec<Term<[Bits; 2]>>,
    addend: Term<Bits>,
    odd_bytes: Vec<[Bits; 2]>,
    integer_addend: Bits,
}

#[derive(Clone, Bundle)]
struct DotTerms {
    /// Each has `ALIGNED_BITS`.
    terms: Vec<Term<Bits>>,
    /// The largest of their scales is among these.
    scales: Vec<Bits>,
    /// Terms that need no alignment, in two's complement.
    integers: Vec<Bits>,
}

#[derive(Clone, Bundle)]
struct Sums {
    scale: Bits,
    /// They add up to the result, in two's complement.
    parts: Vec<Bits>,
}

/// A result of either kind.
#[derive(Clone, Bundle)]
struct Either<T: Bundle> {
    float: T,
    integer: Bits,
}

/// Joins neighbours, then neighbouring pairs, and so on, which is quicker than joining one after another.
fn tree(items: &[Bits], join: fn(Bits, Bits) -> Bits) -> Bits {
    let (left, right) = items.split_at(items.len() / 2);
    if left.is_empty() { right[0] } else { join(tree(left, join), tree(right, join)) }
}

#[hardware]
fn larger(a: Bits, b: Bits) -> Bits {
    a.gt(b).select(a, b)
}

#[hardware]
fn total(items: &[Bits]) -> Bits {
    tree(items, |a, b| a + b)
}

/// The least scale that the terms are aligned to. With it, the sum's top bit has the least exponent of its format.
#[hardware]
fn floor(product: Bits) -> Bits {
    let of = |format: Format| number(SCALE_BITS, 2 * TF32.bias() + 1 - format.bias() - FLOOR_DEPTH);
    // The products of bytes have a scale of 0, and so move back over their padding.
    let cases = [
        (has_bytes(product), number(SCALE_BITS, PADDING)),
        (encodes(product, Product::Packed), of(Format::HALF)),
    ];
    first_of(cases, of(Format::SINGLE))
}

/// Stage 1: unpack the operands, and find the infinities and NaNs.
#[hardware]
fn unpack(DotOperands { mode, row, column, addend }: DotOperands) -> Carried<DotFactors> {
    let product = mode.product;
    let halves = || row.iter().zip(&column).flat_map(|(&a, &b)| [([a, b], 0), ([a, b], 1)]);
    let (products, mut infinities): (Vec<_>, Vec<Infinities>) =
        halves().map(|(words, half)| product_term(product, words, half)).unzip();
    let odd_byte = |(words, half): ([Bits; 2], usize)| {
        [0, 1].map(|side| byte(product, side, words[side], 2 * half + 1).gate(has_bytes(product)))
    };
    let (float_addend, of_addend) = addend_term(product, addend);
    infinities.push(of_addend);
    let factors = DotFactors {
        products,
        addend: float_addend,
        odd_bytes: halves().map(odd_byte).collect(),
        integer_addend: addend.gate(has_bytes(product)),
    };
    Carried { value: factors, mode, infinities: Infinities::among(&infinities) }
}

/// Stage 2: multiply, and begin to look for the largest scale.
#[hardware]
fn multiply(
    DotFactors { products, addend, odd_bytes, integer_addend }: DotFactors,
    mode: TensorMode,
) -> DotTerms {
    let products = products.into_iter().map(|Term { sign, scale, magnitude: [a, b] }| Term {
        sign,
        scale,
        magnitude: a.multiply(b).append(Bits::zero(PADDING)),
    });
    let magnitude =
        addend.magnitude.extend(ALIGNED_BITS) << (KEPT_BITS - Format::SINGLE.fraction_bits);
    let terms = Vec::from_iter(products.chain([Term { magnitude, ..addend }]));
    let scales = Vec::from_iter(terms.iter().map(|it| it.scale).chain([floor(mode.product)]));
    let odd_products = odd_bytes.into_iter().map(|[a, b]| a.multiply_signed(b));
    DotTerms {
        terms,
        scales: scales.chunks(COMPARED).map(|some| tree(some, larger)).collect(),
        integers: odd_products.chain([integer_addend]).collect(),
    }
}

/// Stage 3: find the largest scale, and add up some of the integers.
#[hardware]
fn compare(DotTerms { terms, scales, integers }: DotTerms) -> DotTerms {
    let sum = |some: &[Bits]| {
        let width = some.iter().map(|it| it.width()).fold(0, usize::max) + index_width(some.len());
        total(&Vec::from_iter(some.iter().map(|it| it.sign_extend(width.min(SUM_BITS)))))
    };
    let (addend, products) = integers.split_last().expect("there is an addend");
    let integers = products.chunks(ADDED).map(sum).chain([*addend]).collect();
    DotTerms { terms, scales: vec![tree(&scales, larger)], integers }
}

/// Stage 4: move each term right to that scale, and finish adding the integers.
#[hardware]
fn align(DotTerms { terms, scales, integers }: DotTerms) -> DotTerms {
    let moved =
        |term: Term<Bits>| Term { magnitude: term.magnitude >> (scales[0] - term.scale), ..term };
    let integers = Vec::from_iter(integers.into_iter().map(|it| it.sign_extend(SUM_BITS)));
    DotTerms {
        terms: terms.into_iter().map(moved).collect(),
        integers: vec![total(&integers)],
        scales,
    }
}

/// Stage 5: add the terms in groups. A negative one is inverted, and the ones that it then lacks are counted apart.
#[hardware]
fn add_groups(DotTerms { terms, scales, integers }: DotTerms) -> Sums {
    let inverted = |some: &[Term<Bits>]| {
        let width = ALIGNED_BITS + 1 + index_width(ADDED);
        let each = some.iter().map(|it| invert_if(it.sign, it.magnitude.extend(width)));
        total(&Vec::from_iter(each)).sign_extend(SUM_BITS)
    };
    let negatives = those(&terms, |it| it.sign).count_ones().extend(SUM_BITS);
    let parts = terms.chunks(ADDED).map(inverted).chain([negatives + integers[0]]);
    Sums { scale: scales[0], parts: parts.collect() }
}

/// Stage 7: the sum as a sign and a magnitude, or as an integer.
#[hardware]
fn conclude(
    Sums { scale, parts }: Sums,
    mode: TensorMode,
    Infinities { plus, minus }: Infinities,
) -> Either<Unrounded> {
    let (sum, negative) = (parts[0], parts[0].top());
    let float = Unrounded {
        sign: (plus | minus).select(minus, negative),
        exponent: scale - floor(mode.product) + 1,
        magnitude: negative.select(sum.zeroed() - sum, sum),
        special: Special { nan: plus & minus, infinite: plus | minus },
    };
    let overflows = mode.saturate & negative.ne(sum.bit(WORD_BITS - 1));
    let limit = negative.append((!negative).repeat(WORD_BITS - 1));
    Either { float, integer: overflows.select(limit, sum.low(WORD_BITS)) }
}

/// Stage 10: round. Either format overflows to infinity, and a zero has no sign.
#[hardware]
fn round(Either { float, integer }: Either<Normalised>, mode: TensorMode) -> Bits {
    let rounded = |number: Normalised, format: Format| {
        let bits = number.round(
            format,
            crate::common::number(field::ROUNDING.span.width, Rounding::Nearest as usize),
        );
        bits.gate(format.magnitude(bits).any()).extend(WORD_BITS)
    };
    let single = Normalised { guard: low(), sticky: low(), ..float.clone() };
    let below = float.fraction.low(Format::SINGLE.fraction_bits - Format::HALF.fraction_bits);
    let half = Normalised {
        fraction: float.fraction.high(Format::HALF.fraction_bits),
        guard: below.top(),
        sticky: below.low(below.width() - 1).any() | float.guard | float.sticky,
        ..float
    };
    let cases = [
        (has_bytes(mode.product), integer),
        (encodes(mode.product, Product::Packed), rounded(half, Format::HALF)),
    ];
    first_of(cases, rounded(single, Format::SINGLE))
}

/// Computes the dot product of a row and a column of eight words each, plus an addend, in ten stages.
#[hardware]
pub fn dot_product(parent: &Module, name: &str, operands: Valid<DotOperands>) -> Valid<Bits> {
    let m = &parent.child("dot_product", name);
    let result = (m.input("operands", operands))
        .then(m, "factors", unpack)
        .then(m, "products", |it| it.map(multiply))
        .then(m, "compared", |it| it.map(|terms, _| compare(terms)))
        .then(m, "aligned", |it| it.map(|terms, _| align(terms)))
        .then(m, "groups", |it| it.map(|terms, _| add_groups(terms)))
        .then(m, "sum", |it| it.map(|sums, _| Sums { parts: vec![total(&sums.parts)], ..sums }))
        .then(m, "unrounded", |it| {
            let infinities = it.infinities;
            it.map(|sums, mode| conclude(sums, mode, infinities))
        })
        .then(m, "measured", |it| {
            it.map(|Either { float, integer }, _| Either {
                float: float.measure(Format::SINGLE, low()),
                integer,
            })
        })
        .then(m, "normalised", |it| {
            it.map(|Either { float, integer }, _| Either {
                float: float.normalise(Format::SINGLE),
                integer,
            })
        })
        .then(m, "rounded", |it| round(it.value, it.mode));
    m.output("result", result)
}
