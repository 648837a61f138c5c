//! One special-function lane: reciprocal, root and its reciprocal, `2^x`, logarithm, sine and cosine.
//!
//! ```text
//! to fixed point ─► reduce ─► look up, square ─► multiply ─► sum ─► measure ─► normalise ─► round
//! ```
//!
//! Every function goes the same way. The source is reduced to a point on one of the curves of
//! [`heddle_isa::sfu`]. A table gives a parabola for that segment of the curve, which is evaluated and rounded.
//! For the reciprocal of 6.0, which is 1.5 × 2², the curve gives 1 / 1.5, and the exponent becomes -2.
//!
//! Subnormal sources and results are zeros. It takes eight cycles and never stalls.

use heddle_isa::Opcode;
use heddle_isa::field::{ROUNDING, Rounding};
use heddle_isa::sfu::{
    self, Curve, FIRST_SQUARE_COLUMN, FRACTION_BITS, OFFSET_BITS, POSITION_BITS, Segment,
};

use crate::common::*;
use crate::float::{Format, Normalised, Special, Unpacked, Unrounded};

const SINGLE: Format = Format::SINGLE;
/// The bits above the point in a logarithm's magnitude, and in the power that `ex2` can reach.
const WHOLE_BITS: usize = SINGLE.exponent_bits - 1;
/// A quarter turn is the sine's whole curve.
const QUADRANT_BITS: usize = 2;

#[derive(Clone, Copy, Encoded)]
enum Function {
    Reciprocal,
    ReciprocalRoot,
    SquareRoot,
    Power,
    Logarithm,
    Sine,
    Cosine,
}

#[derive(Clone, Copy, Bundle)]
pub struct SpecialControl {
    /// Which function to compute.
    function: Enum<Function>,
}

#[hardware]
impl SpecialControl {
    pub fn decode(word: Word) -> Self {
        let functions = [
            (Opcode::Rcp, Function::Reciprocal),
            (Opcode::Rsq, Function::ReciprocalRoot),
            (Opcode::Sqrt, Function::SquareRoot),
            (Opcode::Ex2, Function::Power),
            (Opcode::Lg2, Function::Logarithm),
            (Opcode::Sin, Function::Sine),
            (Opcode::Cos, Function::Cosine),
        ];
        let choices = functions.map(|(opcode, function)| (word.is(opcode), Enum::of(function)));
        Self { function: one_hot_select(&choices) }
    }
}

#[derive(Clone, Bundle)]
pub struct SpecialInput {
    pub control: SpecialControl,
    /// One thread's FP32 operand.
    pub operand: Bits,
}

#[derive(Clone, Bundle)]
struct FixedPoint {
    function: Enum<Function>,
    float: Unpacked,
    /// Its magnitude with a position's bits below the point; for an angle, in quadrants.
    fixed: Bits,
}

/// What turns a curve's value into the result.
#[derive(Clone, Copy, Bundle)]
struct Scaling {
    sign: Bit,
    /// The biased exponent of the top bit of `whole`.
    exponent: Bits,
    /// A logarithm's integer part, in two's complement.
    whole: Bits,
    zero: Bit,
    special: Special,
}

/// A point on a curve: a segment, and an offset within it.
#[derive(Clone, Copy, Bundle)]
struct CurvePoint {
    segment: Bits,
    offset: Bits,
    falls: Bit,
    concave: Bit,
    square_root: Bit,
}

/// The source, as a point on a curve and what to do with the curve's value there.
#[derive(Clone, Copy, Bundle)]
struct Reduced {
    scaling: Scaling,
    point: CurvePoint,
}

/// A reduced source, with the square of the point's offset.
#[derive(Clone, Copy, Bundle)]
struct Squared {
    reduced: Reduced,
    square: Bits,
}

/// The magnitude of the parabola's linear or quadratic term.
#[derive(Clone, Copy, Bundle)]
struct Correction {
    magnitude: Bits,
    subtract: Bit,
}

/// The parabola's three terms.
#[derive(Clone, Bundle)]
struct ParabolaTerms {
    scaling: Scaling,
    value: Bits,
    corrections: [Correction; 2],
    /// The bits of each correction that lie below the value's last bit. Only a square root uses them.
    tails: [Bits; 2],
    square_root: Bit,
}

/// Stage 1: the source as a fixed-point number, which `2^x`, the sine and the cosine need.
#[hardware]
fn to_fixed_point(
    SpecialInput { control: SpecialControl { function }, operand }: SpecialInput,
) -> FixedPoint {
    let float = SINGLE.unpack(operand, high());
    let width = SINGLE.exponent_bits + POSITION_BITS;
    // At this exponent the significand lies just above the bits that are kept.
    let highest = SINGLE.bias() + SINGLE.fraction_bits + SINGLE.exponent_bits;
    let highest = |scale: usize| number(SINGLE.exponent_bits, highest - scale);
    let distance =
        function.is(Function::Power).select(highest(0), highest(QUADRANT_BITS)) - float.exponent;
    let raised = float.significand.append(Bits::zero(width));
    let shift = distance.low(count_width(raised.width()));
    let in_reach = (distance >> shift.width()).none();
    FixedPoint { function, float, fixed: (raised >> shift).low(width).gate(in_reach) }
}

#[hardware]
fn point_on(curve: Curve, position: Bits) -> CurvePoint {
    let first = number(index_width(sfu::segments().len()), curve.first_segment());
    CurvePoint {
        segment: first | position.high(curve.index_bits()).extend(first.width()),
        offset: (position << curve.index_bits()).high(OFFSET_BITS),
        falls: curve.falls().into(),
        concave: curve.is_concave().into(),
        square_root: curve.is_square_root().into(),
    }
}

/// Stage 2: choose the curve and the point on it, and find the exponent and the special cases.
#[hardware]
fn reduce(FixedPoint { function, float, fixed }: FixedPoint) -> Reduced {
    let Unpacked { sign, exponent, significand, zero, infinite, nan } = float;
    let fraction = significand.low(SINGLE.fraction_bits);
    let fraction = fraction.append(Bits::zero(POSITION_BITS - fraction.width()));
    let unbiased = exponent - SINGLE.bias() as u64;
    let negative = sign & !zero;

    // A cosine is the sine of a quarter turn more, and in odd quadrants the curve runs backward.
    let quadrant = (fixed >> POSITION_BITS).low(QUADRANT_BITS)
        + function.is(Function::Cosine).extend(QUADRANT_BITS);
    let backward = function.is(Function::Power).select(sign, quadrant.bit(0));
    let signed = invert_if(backward, fixed) + backward.extend(fixed.width());
    let position = signed.low(POSITION_BITS);
    // The sine's far end has no position, but the last one rounds to the same 1.
    let far_end = backward & fixed.low(POSITION_BITS).none();
    let beyond = exponent.ge((SINGLE.bias() + WHOLE_BITS) as u64);

    // A result is the curve's value times `2^scale`.
    let scaled = |scale: Bits, zero, special| Scaling {
        sign: low(),
        exponent: scale.sign_extend(scale.width() + 1) + (SINGLE.bias() + WHOLE_BITS - 1) as u64,
        whole: unbiased.zeroed(),
        zero,
        special,
    };
    let unscaled = |special| scaled(unbiased.zeroed(), low(), special);

    let reciprocal =
        Scaling { sign, ..scaled(-unbiased, infinite, Special { nan, infinite: zero }) };
    let root = Scaling {
        sign,
        ..scaled(
            -unbiased.shift_right_signed(1),
            infinite,
            Special { nan: nan | negative, infinite: zero },
        )
    };
    let square_root = Scaling {
        sign,
        ..scaled(unbiased.shift_right_signed(1), zero, Special { nan: nan | negative, infinite })
    };
    let by_parity =
        |even, odd| unbiased.bit(0).select(point_on(odd, fraction), point_on(even, fraction));
    let power = scaled(
        signed.high(SINGLE.exponent_bits),
        beyond & sign,
        Special { nan, infinite: beyond & !sign },
    );
    let logarithm = Scaling {
        sign: !infinite & unbiased.top(),
        whole: unbiased,
        ..unscaled(Special { nan: nan | negative, infinite: zero | infinite })
    };
    let sine = Scaling {
        sign: quadrant.top() ^ (sign & function.is(Function::Sine)),
        ..unscaled(Special { nan: nan | infinite, infinite: low() })
    };
    let (scaling, point) = first_of(
        [
            (
                function.is(Function::Reciprocal),
                (reciprocal, point_on(Curve::Reciprocal, fraction)),
            ),
            (
                function.is(Function::ReciprocalRoot),
                (root, by_parity(Curve::EvenRoot, Curve::OddRoot)),
            ),
            (
                function.is(Function::SquareRoot),
                (square_root, by_parity(Curve::EvenSquareRoot, Curve::OddSquareRoot)),
            ),
            (function.is(Function::Power), (power, point_on(Curve::Power, position))),
            (function.is(Function::Logarithm), (logarithm, point_on(Curve::Logarithm, fraction))),
        ],
        (sine, point_on(Curve::Sine, position | far_end.repeat(POSITION_BITS))),
    );
    Reduced { scaling, point }
}

/// One coefficient of a segment, a cycle later.
#[hardware]
fn look_up(m: &Module, name: &str, segment: &Valid<Bits>, column: fn(&Segment) -> u32) -> Bits {
    let words = || sfu::segments().iter().map(|segment| u64::from(column(segment)));
    let width = count_width(words().fold(0, u64::max) as usize);
    let table = m.memory(name, sfu::segments().len(), width, Collision::Unused);
    table.with_contents(words()).read(segment.valid, segment.value)
}

/// Stage 3, beside the look-up: the offset's square, cut to as many bits as the offset has.
#[hardware]
fn square(CurvePoint { offset, square_root, .. }: CurvePoint) -> Bits {
    let kept = |products: Bits| products.high(2 * OFFSET_BITS - FIRST_SQUARE_COLUMN);
    let bits = FIRST_SQUARE_COLUMN / 2..OFFSET_BITS;
    let one = |bit: usize| offset.bit(bit).extend(2 * OFFSET_BITS);
    let with_itself = union(bits.clone().map(|bit| one(bit) << (2 * bit)));
    let with_lower =
        |bit| offset.low(bit).gate(offset.bit(bit)).extend(2 * OFFSET_BITS) << (bit + 1);
    let rows: Vec<_> = bits.map(with_lower).chain([with_itself]).map(kept).collect();
    let short = rows.iter().fold(rows[0].zeroed(), |sum, &row| sum + row);
    let short = short.append(Bits::zero(OFFSET_BITS - short.width()));
    square_root.select(short, offset.multiply(offset).high(OFFSET_BITS))
}

/// Stage 4: multiply the segment's coefficients by the offset and by its square.
#[hardware]
fn multiply(
    Squared { reduced, square }: Squared,
    [value, slope, bend]: [Bits; 3],
) -> ParabolaTerms {
    let Reduced { scaling, point: CurvePoint { offset, falls, concave, square_root, .. } } =
        reduced;
    let [linear, quadratic] = [slope.multiply(offset), bend.multiply(square)];
    let corrections = [
        Correction { magnitude: linear.high(slope.width()), subtract: falls },
        Correction { magnitude: quadratic.high(bend.width()), subtract: concave },
    ];
    let tails = [linear, quadratic].map(|product| product.low(OFFSET_BITS));
    ParabolaTerms { scaling, value, corrections, tails, square_root }
}

/// Stage 5: add the parabola's terms, and scale the sum.
#[hardware]
fn sum(
    ParabolaTerms { scaling, value, corrections, tails, square_root }: ParabolaTerms,
) -> Unrounded {
    let Scaling { sign, exponent, whole, zero, special } = scaling;
    let add = |sum: Bits, Correction { magnitude, subtract }, borrow: Bit| {
        let term = invert_if(subtract, magnitude.extend(sum.width()));
        sum.add_with_carry(term, subtract & !borrow).low(sum.width())
    };
    let [linear, quadratic] = corrections;
    let curve = add(add(value, linear, low()), quadratic, square_root & tails[0].le(tails[1]));
    let spare = square_root.repeat(FRACTION_BITS - SINGLE.fraction_bits);
    let curve = curve & !spare.extend(curve.width());
    let total = whole.low(WHOLE_BITS).append(Bits::zero(FRACTION_BITS));
    let total = total | curve.extend(total.width());
    // Inverting is negating to within the last bit, which lies far below those that are kept.
    Unrounded { sign, exponent, magnitude: invert_if(whole.top(), total).gate(!zero), special }
}

/// One special-function lane: an operation in each cycle, with its result eight cycles later.
#[hardware]
pub fn lane(parent: &Module, name: &str, input: Valid<SpecialInput>) -> Bits {
    let m = &parent.child("special_lane", name);
    let reduced =
        m.input("input", input).then(m, "source", to_fixed_point).then(m, "reduced", reduce);
    let segment = reduced.clone().map(|reduced| reduced.point.segment);
    let value = look_up(m, "values", &segment, |segment| segment.value);
    let slope = look_up(m, "slopes", &segment, |segment| segment.slope);
    let bend = look_up(m, "bends", &segment, |segment| segment.bend);

    let nearest = number(ROUNDING.span.width, Rounding::Nearest as usize);
    let result = reduced
        .then(m, "squared", |reduced| Squared { reduced, square: square(reduced.point) })
        .then(m, "terms", |squared| multiply(squared, [value, slope, bend]))
        .then(m, "sum", sum)
        .then(m, "measured", |sum| sum.measure(SINGLE, high()))
        .then(m, "normalised", |measured| {
            // Ties go away from zero. That needs no sticky bit, and division relies on it for the
            // reciprocal of a significand of all ones.
            Normalised { sticky: high(), ..measured.normalise(SINGLE) }
        })
        .then(m, "rounded", |normalised| SINGLE.flush(normalised.round(SINGLE, nearest), high()));
    m.output("result", result.value)
}

/// Makes a top module of one lane, which takes an instruction word beside its operand.
#[hardware]
pub fn alone(m: &Module) {
    let word = Word { bits: m.input("instruction", Bits::zero(Word::BITS)) };
    let value = SpecialInput {
        control: SpecialControl::decode(word),
        operand: m.input("b", Bits::zero(WORD_BITS)),
    };
    m.output("result", lane(m, "lane", Valid { valid: m.input("valid", low()), value }));
}
