//! Comparing integers and floats, and choosing between them. Two steps, each a pipeline stage.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Combine};

use super::with_sign;
use crate::common::*;
use crate::float::Format;

#[derive(Clone, Bundle)]
pub struct Control {
    float: Bit,
    signed: Bit,
    flush: Bit,
    absolute: [Bit; 2],
    negate: [Bit; 2],
    test: Bits,
    combine: Bits,
    by_predicate: Bit,
    greater: Bit,
}

impl Control {
    pub fn decode(word: Word) -> Self {
        let float = word.matches(|spec| spec.signed_sources() > 0);
        Self {
            float,
            signed: word.get(field::SIGNED),
            flush: word.flag(field::FLUSH),
            absolute: [0, 1].map(|n| word.get(field::ABSOLUTE[n]) & float),
            negate: [0, 1].map(|n| word.get(field::NEGATE[n]) & float),
            test: word.get(field::COMPARE),
            combine: word.get(field::COMBINE),
            by_predicate: word.is(Opcode::Sel),
            greater: word.is_any(&[Opcode::Imax, Opcode::Fmax, Opcode::Dmax]),
        }
    }
}

/// Two values, and how they are ordered.
#[derive(Clone, Bundle)]
pub struct Ordered {
    control: Control,
    predicate: Bit,
    values: [Bits; 2],
    nan: [Bit; 2],
    /// In an order that puts -0 below +0. Arbitrary for equal bits.
    below: Bit,
    equal: Bit,
}

/// `combine` as [`Combine`] has it.
pub fn combine(combine: Bits, test: Bits, predicate: Bits, equal: Bits) -> Bits {
    let results = Combine::ALL.iter().map(|how| match how {
        Combine::And => test & predicate,
        Combine::Or => test | predicate,
        Combine::Xor => test ^ predicate,
        Combine::Chain => equal & predicate | !equal & test,
    });
    combine.choose(&results.collect::<Vec<_>>())
}

pub fn order(control: Control, operands: [Bits; 2], predicate: Bit) -> Ordered {
    let values = [0, 1].map(|n| with_sign(operands[n], control.absolute[n], control.negate[n]));
    let [x, y] = values;
    let format = Format::of(x);
    let floats = values.map(|value| format.unpack(value, control.flush));

    // Under equal top bits, unsigned and signed integers order as the rest does; negative floats
    // order the other way.
    let smaller = format.magnitude(x).lt(format.magnitude(y)) ^ (control.float & x.top());
    let top_decides = (control.float | control.signed).select(x.top(), y.top());
    Ordered {
        predicate,
        values,
        nan: [0, 1].map(|n| control.float & floats[n].nan),
        below: (x.top() ^ y.top()).select(top_decides, smaller),
        equal: x.eq(y) | control.float & floats[0].zero & floats[1].zero,
        control,
    }
}

impl Ordered {
    /// The result of `isetp`, `fsetp` or `dsetp`.
    pub fn test(&self) -> Bit {
        let unordered = self.nan[0] | self.nan[1];
        let [less, equal, greater] =
            [self.below & !self.equal, self.equal, !self.below & !self.equal]
                .map(|outcome| outcome & !unordered);
        let passed = (Bits::pack([less, equal, greater, unordered]) & self.control.test).any();
        combine(self.control.combine, passed, self.predicate, equal)
    }

    /// The result of `sel`, or of a minimum or maximum.
    pub fn choice(&self) -> Bits {
        let Self { control, nan, values, .. } = self;
        let by_order = nan[1] | !nan[0] & (self.below ^ control.greater);
        let chosen =
            control.by_predicate.select(self.predicate, by_order).select(values[0], values[1]);
        let format = Format::of(chosen);
        (nan[0] & nan[1]).select(format.nan(), format.flush(chosen, control.flush))
    }
}
