//! One conversion lane: between integers, FP16 and FP32, and the rarer bit operations.
//!
//! It takes [`super::LATENCY`] cycles and never stalls. That of a compact machine takes up to 68.
//!
//! For `i2f` of 3 it gives the bits of 3.0. For `popc` of `0b1011` it counts 3 at once, and the converter only
//! carries that result along, so that it leaves after the same six cycles.

use heddle_isa::{Opcode, field};

use crate::common::*;
use crate::float::{Conversion, ConversionRequest, Converter, Format, Kind};

const CONVERTER: Converter = Converter { wide: Format::SINGLE, narrow: Format::HALF };

#[derive(Clone, Copy, Bundle)]
pub struct ConvertControl {
    conversion: Conversion,
    /// It is `popc`.
    count_ones: Bit,
    /// It is `brev`.
    reverse: Bit,
}

#[hardware]
impl ConvertControl {
    pub fn decode(word: Word) -> Self {
        let kinds = [
            (Opcode::I2f, Kind::FromInteger),
            (Opcode::F2i, Kind::ToInteger),
            (Opcode::Frnd, Kind::ToWhole),
            (Opcode::F2h, Kind::Narrow),
            (Opcode::H2f, Kind::Widen),
            (Opcode::Clz, Kind::LeadingZeros),
            (Opcode::Popc, Kind::Carry),
            (Opcode::Brev, Kind::Carry),
            (Opcode::Prmt, Kind::Carry),
        ];
        let conversion = Conversion {
            kind: one_hot_select(&kinds.map(|(opcode, kind)| (word.is(opcode), Enum::of(kind)))),
            signed: word.flag(field::SIGNED),
            rounding: word.get(field::ROUNDING),
            flush: word.get(field::FLUSH),
            half_word: None,
        };
        Self { conversion, count_ones: word.is(Opcode::Popc), reverse: word.is(Opcode::Brev) }
    }
}

#[derive(Clone, Bundle)]
pub struct ConvertInput {
    pub control: ConvertControl,
    /// One thread's `x`, `y` and `z`.
    pub operands: [Bits; 3],
}

#[hardware]
fn permute([low_word, selector, high_word]: [Bits; 3]) -> Bits {
    let bytes = high_word.append(low_word).chunks(8);
    Bits::pack(selector.chunks(4).into_iter().take(WORD_BYTES).map(|nibble| {
        let byte = nibble.low(3).choose(&bytes);
        nibble.top().select(byte.top().repeat(8), byte)
    }))
}

/// What the converter is to do. The bit operations are done here, and it only carries their results.
#[hardware]
fn request(ConvertInput { control, operands }: ConvertInput) -> ConversionRequest {
    let value = operands[1];
    let others = [
        (control.count_ones, value.count_ones().extend(WORD_BITS)),
        (control.reverse, value.reverse()),
    ];
    let known = first_of(others, permute(operands));
    ConversionRequest { conversion: control.conversion, value, known }
}

/// One conversion lane: an operation in each cycle, with its result six cycles later.
#[hardware]
pub fn lane(parent: &Module, name: &str, input: Valid<ConvertInput>) -> Bits {
    let m = &parent.child("convert_lane", name);
    let request = m.input("input", input).map(request);
    m.output("result", CONVERTER.convert(m, request).value)
}

/// A small conversion lane, which shifts a bit a cycle. It takes an operation only once the last one's result has come.
#[hardware]
pub fn serial_lane(parent: &Module, name: &str, input: Valid<ConvertInput>) -> Valid<Bits> {
    let m = &parent.child("convert_lane", name);
    let request = m.input("input", input).map(request);
    m.output("result", CONVERTER.convert_serially(m, request))
}
