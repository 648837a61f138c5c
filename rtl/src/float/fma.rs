//! One lane's fused multiply-add: `a * b + c` with a single rounding, subnormals included.
//!
//! It takes an operation every cycle and answers [`STAGES`] cycles later, or as many as it is built for.
//! It stalls only when its result is refused.
//!
//! The sum is formed in a window in which the product stays put and the addend slides right:
//!
//! ```text
//! | addend: p bits | 2 | product: 2p bits | 2 | sticky |
//! ```
//!
//! An addend that would lie further left stays there too. The product is then below a quarter of
//! its last place, where only the fact that it is nonzero matters. The window's exponent is never
//! below the addend's, so the result never has to move right, even when it is subnormal.
//!
//! For 1.5 × 2.0 + 0.25, the product is `11.00` in binary. The addend slides until its one bit stands two places
//! below the point, and the sum, `11.01`, is 3.25.

use heddle_isa::field::{ROUNDING, Rounding};

use super::{Format, Special, Unrounded};
use crate::common::*;

pub const STAGES: usize = 6;
/// The spare bits on each side of the product.
const GAP: usize = 2;

#[derive(Clone, Bundle)]
pub struct FmaOperands {
    /// The first factor.
    pub a: Bits,
    /// The second factor.
    pub b: Bits,
    /// The addend.
    pub c: Bits,
    /// The direction of rounding: to nearest, toward zero, down or up.
    pub rounding: Bits,
    /// Subnormal operands and results become zeros.
    pub flush: Bit,
    /// The result is limited to lie from 0 to 1.
    pub saturate: Bit,
}

/// A stage's value, with the modifiers that the last stage needs.
#[derive(Clone, Bundle)]
struct Staged<T: Bundle> {
    value: T,
    rounding: Bits,
    flush: Bit,
    saturate: Bit,
}

impl<T: Bundle> Staged<T> {
    fn map<U: Bundle>(self, step: impl FnOnce(T) -> U) -> Staged<U> {
        let Self { value, rounding, flush, saturate } = self;
        Staged { value: step(value), rounding, flush, saturate }
    }
}

/// What is known of the sum before its digits are.
#[derive(Clone, Bundle)]
struct Outline {
    /// The addend's sign, or the product's if that is infinite.
    sign: Bit,
    subtract: Bit,
    exponent: Bits,
    special: Special,
}

#[derive(Clone, Bundle)]
struct Factors {
    outline: Outline,
    a: Bits,
    b: Bits,
    c: Bits,
    shift: Bits,
}

#[derive(Clone, Bundle)]
struct Terms {
    outline: Outline,
    product: Bits,
    addend: Bits,
}

/// The window's width without its sticky bit.
fn window(format: Format) -> usize {
    3 * format.precision() + 2 * GAP
}

/// Stage 1: unpack the operands, find the special cases, and work out how far the addend must slide.
#[hardware]
fn prepare(format: Format, operands: &FmaOperands) -> Factors {
    let [a, b, c] = [operands.a, operands.b, operands.c].map(|x| format.unpack(x, operands.flush));
    let product_sign = a.sign ^ b.sign;
    let subtract = product_sign ^ c.sign;
    let product_infinite = a.infinite | b.infinite;
    let product_zero = a.zero | b.zero;
    let invalid = product_infinite & (product_zero | c.infinite & subtract);
    let special =
        Special { nan: a.nan | b.nan | c.nan | invalid, infinite: product_infinite | c.infinite };

    // The product's top bit has exponent `a + b - bias + 1`, and lies this far below the window's.
    let depth = format.precision() + GAP;
    let width = count_width((2 << format.exponent_bits) + window(format)) + 1;
    let [exponent_a, exponent_b, exponent_c] = [&a, &b, &c].map(|x| x.exponent.extend(width));
    let top = exponent_a + exponent_b + (number(width, depth + 1) - number(width, format.bias()));
    let distance = top - exponent_c;
    let addend_leads = distance.top() | product_zero;
    let shift_width = count_width(window(format));
    let out_of_window = (distance >> shift_width).any();
    let shift = (distance.low(shift_width) | out_of_window.repeat(shift_width)).gate(!addend_leads);

    let outline = Outline {
        sign: product_infinite.select(product_sign, c.sign),
        subtract: subtract & !special.infinite,
        exponent: addend_leads.select(exponent_c, top).low(width - 1),
        special,
    };
    Factors { outline, a: a.significand, b: b.significand, c: c.significand, shift }
}

/// Stage 2: multiply the significands, and slide the addend. The bits that fall out become its sticky bit.
#[hardware]
fn multiply_and_align(format: Format, factors: Factors) -> Terms {
    let Factors { outline, a, b, c, shift } = factors;
    let aligned = c.append(Bits::zero(window(format) - c.width())) >> shift;
    let fallen_out = !(Bits::ones(window(format)) << shift).high(c.width());
    Terms { outline, product: a.multiply(b), addend: aligned.append((c & fallen_out).any()) }
}

/// Stage 3: the exact sum or difference, as a sign and a magnitude.
#[hardware]
fn add(terms: Terms, rounding: Bits) -> Unrounded {
    let Terms { outline: Outline { sign, subtract, exponent, special }, product, addend } = terms;
    let product = product.append(Bits::zero(GAP + 1));
    let sum = addend.add_with_carry(invert_if(subtract, product.extend(addend.width())), subtract);
    // Subtracting both ways at once is quicker than negating afterwards.
    let product_wins = subtract & !sum.top();
    let reversed = low().append(product) - low().append(addend.low(product.width()));
    let difference = reversed.low(product.width()).extend(addend.width());
    let magnitude = product_wins.select(difference, sum.low(addend.width()));

    // The terms are equal if neither subtraction has borrowed.
    let cancelled = subtract & sum.top() & !reversed.top() & addend.slice(product.width()..).none();
    let sign = cancelled.select(encodes(rounding, Rounding::Down), sign ^ product_wins);
    Unrounded { sign, exponent, magnitude, special }
}

trait Cut: Sized {
    /// A stage's register, if it is `kept`.
    #[track_caller]
    fn stage_if(self, kept: bool, m: &Module, name: &str) -> Self;
}

impl<T: Bundle> Cut for Stream<T> {
    fn stage_if(self, kept: bool, m: &Module, name: &str) -> Self {
        if kept { self.stage(m, name) } else { self }
    }
}

/// Computes `a * b + c` with a single rounding, in six steps: prepare, multiply and align, add, count the
/// leading zeros, normalise, and round. With six `stages` each step has its own. With fewer, some share one, and with
/// more, the result waits.
#[hardware]
pub fn fma(
    parent: &Module,
    name: &str,
    format: Format,
    stages: usize,
    operands: Stream<FmaOperands>,
) -> Stream<Bits> {
    let m = &parent.child(&format!("fma{}", format.bits()), name);
    let operands = m.input_stream("operands", operands);

    let result = operands
        .map(|operands| {
            let FmaOperands { rounding, flush, saturate, .. } = operands;
            Staged { value: prepare(format, &operands), rounding, flush, saturate }
        })
        .stage_if(stages >= 4, m, "factors")
        .map(|staged| staged.map(|factors| multiply_and_align(format, factors)))
        .stage(m, "terms")
        .map(|staged| {
            let rounding = staged.rounding;
            staged.map(|terms| add(terms, rounding))
        })
        .stage(m, "sum")
        .map(|staged| {
            let flush = staged.flush;
            staged.map(|sum| sum.measure(format, flush))
        })
        .stage_if(stages >= 6, m, "measured")
        .map(|staged| staged.map(|measured| measured.normalise(format)))
        .stage_if(stages >= 5, m, "normalised")
        .map(|Staged { value, rounding, flush, saturate }| {
            let nan = value.special.nan;
            let rounded = format.flush(value.round(format, rounding), flush);
            saturate.select(format.saturate(rounded, nan), rounded)
        })
        .stage(m, "rounded");
    m.output_stream(
        "result",
        (STAGES..stages).fold(result, |it, n| it.stage(m, &format!("waiting{n}"))),
    )
}

/// Makes a top module of one lane.
#[hardware]
pub fn fma_alone(m: &Module, format: Format) {
    let [number, rounding] = [format.bits(), ROUNDING.span.width].map(Bits::zero);
    let shape =
        FmaOperands { a: number, b: number, c: number, rounding, flush: low(), saturate: low() };
    m.output_stream(
        "result",
        fma(m, "lane", format, STAGES, m.input_stream_port("operands", shape)),
    );
}
