//! One FP64 lane: the same multiply-add, comparison and converter as for FP32, built for FP64.
//!
//! Only the handling of NaN is new, and it follows NVIDIA's. The result is the first NaN among `b`, `c` and
//! `a`, made quiet. It keeps its payload, and the sign that it had before any `-x` or `|x|`. For example,
//! `dadd` of 1.0 and a negated NaN gives that NaN, with its sign unchanged. Such a result is known at once, as
//! a minimum or maximum is, and both wait out the latency in the converter's registers.
//!
//! It takes [`super::LATENCY`] cycles and never stalls.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Rounding};

use super::inputs::SignChange;
use super::{LATENCY, compare};
use crate::common::*;
use crate::float::{Conversion, ConversionRequest, Converter, FmaOperands, Format, Kind, fma};

const DOUBLE: Format = Format::DOUBLE;
const SINGLE: Format = Format::SINGLE;
const CONVERTER: Converter = Converter { wide: DOUBLE, narrow: SINGLE };

#[derive(Clone, Copy, Encoded)]
enum Class {
    Add,
    Multiply,
    MultiplyAdd,
    Test,
    Choose,
    Convert,
}

#[derive(Clone, Bundle)]
pub struct DoubleControl {
    /// Which part of the lane gives the result.
    class: Enum<Class>,
    signs: [SignChange; 3],
    comparison: compare::CompareControl,
    conversion: Conversion,
    /// Whether the source is a 32-bit integer.
    extends: Bit,
}

#[hardware]
impl DoubleControl {
    pub fn decode(word: Word) -> Self {
        use Opcode::*;
        let classes = [
            (word.is(Dadd), Class::Add),
            (word.is(Dmul), Class::Multiply),
            (word.is(Dfma), Class::MultiplyAdd),
            (word.is(Dsetp), Class::Test),
            (word.is_any(&[Dmin, Dmax]), Class::Choose),
        ];
        let kinds = [
            (word.is_any(&[I2d, L2d]), Kind::FromInteger),
            (word.is_any(&[D2i, D2l]), Kind::ToInteger),
            (word.is(Drnd), Kind::ToWhole),
            (word.is(D2f), Kind::Narrow),
            (word.is(F2d), Kind::Widen),
        ];
        let (classes, kinds) = (
            classes.map(|(chosen, class)| (chosen, Enum::of(class))),
            kinds.map(|(chosen, kind)| (chosen, Enum::of(kind))),
        );
        Self {
            class: first_of(classes, Enum::of(Class::Convert)),
            signs: [0, 1, 2].map(|n| SignChange::of(word, n)),
            comparison: compare::CompareControl::decode(word),
            conversion: Conversion {
                kind: first_of(kinds, Enum::of(Kind::Carry)),
                signed: word.get(field::SIGNED),
                rounding: word.get(field::ROUNDING),
                flush: low(),
                half_word: Some(word.is(D2i)),
            },
            extends: word.is(I2d),
        }
    }
}

#[derive(Clone, Bundle)]
pub struct DoubleInput {
    pub control: DoubleControl,
    /// The sources `a`, `b` and `c`. One that the instruction does not have is zero.
    pub operands: [Bits; 3],
    /// The thread's source predicate.
    pub predicate: Bit,
}

#[derive(Clone, Bundle)]
pub struct DoubleOutput {
    /// The result's bits.
    pub data: Bits,
    /// The result of a comparison.
    pub predicate: Bit,
}

/// A sum multiplies by 1, and a product adds the zero that changes nothing, whatever its sign.
#[hardware]
fn fma_operands(control: &DoubleControl, operands: [Bits; 3]) -> FmaOperands {
    let [a, b, c] = [0, 1, 2].map(|n| control.signs[n].apply(operands[n]));
    let rounding = control.conversion.rounding;
    let neutral = (!encodes(rounding, Rounding::Down)).append(Bits::zero(DOUBLE.bits() - 1));
    let others = [
        (control.class.is(Class::Add), [DOUBLE.one(), b]),
        (control.class.is(Class::Multiply), [b, neutral]),
    ];
    let [b, c] = first_of(others, [b, c]);
    FmaOperands { a, b, c, rounding, flush: low(), saturate: low() }
}

/// A NaN made quiet, with as much of its payload as the other format holds.
#[hardware]
fn quiet(nan: Bits, from: Format, to: Format) -> Bits {
    let payload = nan.low(from.fraction_bits - 1).append(Bits::zero(to.fraction_bits));
    let result = nan.top().append(Bits::ones(to.exponent_bits + 1));
    result.append(payload.high(to.fraction_bits - 1)).extend(DOUBLE.bits())
}

/// The result, if a NaN among the sources decides it.
#[hardware]
fn nan_result(control: &DoubleControl, operands: [Bits; 3]) -> Valid<Bits> {
    let [a, b, c] = operands;
    let nan = operands.map(|operand| DOUBLE.is_nan(operand));
    let (kind, single) = (control.conversion.kind, a.low(SINGLE.bits()));

    let sign_alone = |width| (!(Bits::ones(width) >> 1)).extend(DOUBLE.bits());
    let halved = control.conversion.half_word.map(|half| (half, sign_alone(WORD_BITS)));
    let values = [
        (kind.is(Kind::ToInteger), first_of(halved, sign_alone(DOUBLE.bits()))),
        (kind.is(Kind::Narrow), quiet(a, DOUBLE, SINGLE)),
        (kind.is(Kind::Widen), quiet(single, SINGLE, DOUBLE)),
    ];
    let decisions = [
        (kind.is(Kind::FromInteger), low()),
        (kind.is(Kind::Widen), SINGLE.is_nan(single)),
        (control.class.is(Class::Choose), nan[0] & nan[1]),
    ];
    let first = first_of([(nan[1], b), (nan[2], c)], a);
    Valid {
        valid: first_of(decisions, any_of(nan)),
        value: first_of(values, quiet(first, DOUBLE, DOUBLE)),
    }
}

/// One FP64 lane: a multiply-add, a comparison or a conversion in each cycle, with its result six cycles later.
#[hardware]
pub fn lane(parent: &Module, name: &str, input: Valid<DoubleInput>) -> DoubleOutput {
    let m = &parent.child("double_lane", name);
    let Valid { valid, value: DoubleInput { control, operands, predicate } } =
        m.input("input", input);
    let [a, b, _] = operands;
    // Gating every class with `valid` lets the simulator skip an idle lane.
    let class = |classes: &[Class]| valid & control.class.is_any(classes);
    let nan = nan_result(&control, operands);
    let by_nan = valid.select(nan.valid, low());

    let fuses = class(&[Class::Add, Class::Multiply, Class::MultiplyAdd]) & !by_nan;
    let (terms, _always_ready) = m.stream("terms", fuses, fma_operands(&control, operands));
    let fused = fma(m, "fma", DOUBLE, LATENCY, terms);
    let invalid = quiet(high().append(Bits::zero(DOUBLE.bits() - 1)), DOUBLE, DOUBLE);
    let sum = DOUBLE.is_nan(fused.payload).select(invalid, fused.payload);

    let tests = class(&[Class::Test]);
    let ordered = compare::order(control.comparison.clone(), [a, b], predicate);
    let tested = Valid { valid: tests, value: ordered.test() }.delayed(m, "tested", LATENCY);

    let conversion = control.conversion;
    let word = a.low(WORD_BITS);
    let extended = (conversion.signed & word.top()).repeat(WORD_BITS).append(word);
    let request = ConversionRequest {
        conversion: Conversion {
            kind: by_nan.select(Enum::of(Kind::Carry), conversion.kind),
            ..conversion
        },
        value: control.extends.select(extended, a),
        known: by_nan.select(nan.value, ordered.choice()),
    };
    let converted = CONVERTER.convert(m, Valid { valid: valid & !fuses & !tests, value: request });

    let data = fused.accept(high()).select(sum, converted.value);
    m.output("result", DoubleOutput { data, predicate: tested.value })
}

/// Makes a top module of one lane, which takes an instruction word beside its operands.
#[hardware]
pub fn alone(m: &Module) {
    let word = Word { bits: m.input("instruction", Bits::zero(Word::BITS)) };
    let value = DoubleInput {
        control: DoubleControl::decode(word),
        operands: ["a", "b", "c"].map(|name| m.input(name, Bits::zero(DOUBLE.bits()))),
        predicate: m.input("ps", low()),
    };
    let result = lane(m, "lane", Valid { valid: m.input("valid", low()), value });
    m.output("result", result.data);
    m.output("pd", result.predicate);
}
