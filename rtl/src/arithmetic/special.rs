//! One special-function lane: reciprocal, root and its reciprocal, `2^x`, logarithm, sine and cosine.
//!
//! Every function takes one road: reduce the source to a position on one of the curves of
//! [`heddle_isa::sfu`], look up that segment's parabola, evaluate it, and round. Subnormal sources
//! and results are zeros. It takes eight cycles and never stalls.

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
pub struct Control {
    function: Enum<Function>,
}

impl Control {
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
pub struct Input {
    pub control: Control,
    pub operand: Bits,
}

#[derive(Clone, Bundle)]
struct Source {
    function: Enum<Function>,
    float: Unpacked,
    /// Its magnitude with a position's bits below the point; for an angle, in quadrants.
    fixed: Bits,
}

/// What turns a curve's value into the result.
#[derive(Clone, Copy, Bundle)]
struct Outline {
    sign: Bit,
    /// The biased exponent of the top bit of `whole`.
    exponent: Bits,
    /// A logarithm's integer part, in two's complement.
    whole: Bits,
    zero: Bit,
    special: Special,
}

/// A place on a curve.
#[derive(Clone, Copy, Bundle)]
struct Place {
    segment: Bits,
    offset: Bits,
    falls: Bit,
    concave: Bit,
    square_root: Bit,
}

/// The parabola's three terms.
#[derive(Clone, Bundle)]
struct Terms {
    value: Bits,
    /// The magnitude of each of the others, and whether it is subtracted.
    corrections: [(Bits, Bit); 2],
    /// The bits of each that lie below the value's last. Only a square root heeds them.
    tails: [Bits; 2],
    square_root: Bit,
}

fn to_fixed_point(Input { control: Control { function }, operand }: Input) -> Source {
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
    Source { function, float, fixed: (raised >> shift).low(width).gate(in_reach) }
}

fn place_on(curve: Curve, position: Bits) -> Place {
    let first = number(index_width(sfu::segments().len()), curve.first_segment());
    Place {
        segment: first | position.high(curve.index_bits()).extend(first.width()),
        offset: (position << curve.index_bits()).high(OFFSET_BITS),
        falls: curve.falls().into(),
        concave: curve.is_concave().into(),
        square_root: curve.is_square_root().into(),
    }
}

fn reduce(Source { function, float, fixed }: Source) -> (Outline, Place) {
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
    let scaled = |scale: Bits, zero, special| Outline {
        sign: low(),
        exponent: scale.sign_extend(scale.width() + 1) + (SINGLE.bias() + WHOLE_BITS - 1) as u64,
        whole: unbiased.zeroed(),
        zero,
        special,
    };
    let unscaled = |special| scaled(unbiased.zeroed(), low(), special);

    let reciprocal =
        Outline { sign, ..scaled(-unbiased, infinite, Special { nan, infinite: zero }) };
    let root = Outline {
        sign,
        ..scaled(
            -unbiased.shift_right_signed(1),
            infinite,
            Special { nan: nan | negative, infinite: zero },
        )
    };
    let square_root = Outline {
        sign,
        ..scaled(unbiased.shift_right_signed(1), zero, Special { nan: nan | negative, infinite })
    };
    let by_parity =
        |even, odd| unbiased.bit(0).select(place_on(odd, fraction), place_on(even, fraction));
    let power = scaled(
        signed.high(SINGLE.exponent_bits),
        beyond & sign,
        Special { nan, infinite: beyond & !sign },
    );
    let logarithm = Outline {
        sign: !infinite & unbiased.top(),
        whole: unbiased,
        ..unscaled(Special { nan: nan | negative, infinite: zero | infinite })
    };
    let sine = Outline {
        sign: quadrant.top() ^ (sign & function.is(Function::Sine)),
        ..unscaled(Special { nan: nan | infinite, infinite: low() })
    };
    first_of(
        [
            (
                function.is(Function::Reciprocal),
                (reciprocal, place_on(Curve::Reciprocal, fraction)),
            ),
            (
                function.is(Function::ReciprocalRoot),
                (root, by_parity(Curve::EvenRoot, Curve::OddRoot)),
            ),
            (
                function.is(Function::SquareRoot),
                (square_root, by_parity(Curve::EvenSquareRoot, Curve::OddSquareRoot)),
            ),
            (function.is(Function::Power), (power, place_on(Curve::Power, position))),
            (function.is(Function::Logarithm), (logarithm, place_on(Curve::Logarithm, fraction))),
        ],
        (sine, place_on(Curve::Sine, position | far_end.repeat(POSITION_BITS))),
    )
}

/// One coefficient of a segment, a cycle later.
fn look_up(m: &Module, name: &str, segment: &Valid<Bits>, column: fn(&Segment) -> u32) -> Bits {
    let words = || sfu::segments().iter().map(|segment| u64::from(column(segment)));
    let width = count_width(words().fold(0, u64::max) as usize);
    let table = m.memory(name, sfu::segments().len(), width, Collision::Unused);
    table.with_contents(words()).read(segment.valid, segment.value)
}

/// The offset's square, to as many bits.
fn square(Place { offset, square_root, .. }: Place) -> Bits {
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

fn sum(outline: Outline, Terms { value, corrections, tails, square_root }: Terms) -> Unrounded {
    let Outline { sign, exponent, whole, zero, special } = outline;
    let add = |sum: Bits, (term, subtract): (Bits, Bit), borrow: Bit| {
        let term = invert_if(subtract, term.extend(sum.width()));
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

pub fn lane(parent: &Module, name: &str, input: Valid<Input>) -> Bits {
    let m = &parent.child("special_lane", name);
    let reduced =
        m.input("input", input).then(m, "source", to_fixed_point).then(m, "reduced", reduce);
    let segment = reduced.clone().map(|(_, place)| place.segment);
    let value = look_up(m, "values", &segment, |segment| segment.value);
    let slope = look_up(m, "slopes", &segment, |segment| segment.slope);
    let bend = look_up(m, "bends", &segment, |segment| segment.bend);

    let nearest = number(ROUNDING.span.width, Rounding::Nearest as usize);
    let result = reduced
        .then(m, "squared", |(outline, place)| (outline, place, square(place)))
        .then(m, "terms", |(outline, Place { offset, falls, concave, square_root, .. }, square)| {
            let [linear, quadratic] = [slope.multiply(offset), bend.multiply(square)];
            let corrections =
                [(linear.high(slope.width()), falls), (quadratic.high(bend.width()), concave)];
            let tails = [linear, quadratic].map(|product| product.low(OFFSET_BITS));
            (outline, Terms { value, corrections, tails, square_root })
        })
        .then(m, "sum", |(outline, terms)| sum(outline, terms))
        .then(m, "measured", |sum| sum.measure(high()))
        .then(m, "normalised", |measured| {
            // Ties go away from zero. That needs no sticky bit, and division relies on it for the
            // reciprocal of a significand of all ones.
            Normalised { sticky: high(), ..measured.normalise(SINGLE) }
        })
        .then(m, "rounded", |normalised| SINGLE.flush(normalised.round(SINGLE, nearest), high()));
    m.output("result", result.value)
}

/// Makes a top module of one lane, which takes an instruction word beside its operand.
pub fn alone(m: &Module) {
    let word = Word { bits: m.input("instruction", Bits::zero(Word::BITS)) };
    let value =
        Input { control: Control::decode(word), operand: m.input("b", Bits::zero(WORD_BITS)) };
    m.output("result", lane(m, "lane", Valid { valid: m.input("valid", low()), value }));
}
