//! Comparing integers and floats, and choosing between them.
//!
//! The work has two steps: [`order`] compares, and then [`Ordered::test`] or
//! [`Ordered::choice`] gives the result. For `fmin` of -0.0 and +0.0, the first finds -0.0 `below`, and the
//! second chooses it. For `fsetp.lt` of the same two, they are also `equal`, so the test is false.

use heddle_isa::Opcode;
use heddle_isa::field;

use super::inputs::SignChange;
use crate::common::*;
use crate::float::Format;
use crate::pipeline::combine;

#[derive(Clone, Bundle)]
pub struct CompareControl {
    /// The values are floats, and not integers.
    float: Bit,
    /// Integers are two's complement.
    signed: Bit,
    /// Subnormals count as zeros.
    flush: Bit,
    /// For each value, clear its sign.
    absolute: [Bit; 2],
    /// For each value, then flip its sign.
    negate: [Bit; 2],
    /// The outcomes that pass, from the lowest bit: less, equal, greater, unordered.
    test: Bits,
    /// How the test meets the source predicate: and, or, xor, or chain.
    combine: Bits,
    /// The source predicate picks the value, as in `sel`.
    by_predicate: Bit,
    /// The greater value is picked, and not the lesser.
    greater: Bit,
}

#[hardware]
impl CompareControl {
    pub fn decode(word: Word) -> Self {
        let float = word.matches("has_float_sources", |spec| spec.signed_sources() > 0);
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
    control: CompareControl,
    predicate: Bit,
    values: [Bits; 2],
    nan: [Bit; 2],
    /// The first is below the second, where -0 counts as below +0. It means nothing if their bits are equal.
    below: Bit,
    equal: Bit,
}

#[hardware]
pub fn order(control: CompareControl, operands: [Bits; 2], predicate: Bit) -> Ordered {
    let values = [0, 1].map(|n| {
        SignChange { absolute: control.absolute[n], negate: control.negate[n] }.apply(operands[n])
    });
    let [x, y] = values;
    let format = Format::of(x);
    let floats = values.map(|value| format.unpack(value, control.flush));

    // If the top bits are equal, the other bits decide, and for negative floats they decide the other way.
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

#[hardware]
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

    /// Whether `sel`, a minimum or a maximum gives the first value.
    pub fn takes_first(&self) -> Bit {
        let by_order = self.nan[1] | !self.nan[0] & (self.below ^ self.control.greater);
        self.control.by_predicate.select(self.predicate, by_order)
    }

    /// Whether it gives neither, but the standard NaN.
    pub fn both_are_nan(&self) -> Bit {
        self.nan[0] & self.nan[1]
    }

    /// The sign of what it gives, and whether that is a subnormal which must become zero.
    pub fn adjustment(&self) -> (Bit, Bit) {
        let format = Format::of(self.values[0]);
        let [first, second] =
            self.values.map(|it| (it.top(), format.is_flushed(it, self.control.flush)));
        self.both_are_nan().select((low(), low()), self.takes_first().select(first, second))
    }

    /// The whole result of `sel`, or of a minimum or maximum.
    pub fn choice(&self) -> Bits {
        let chosen = self.takes_first().select(self.values[0], self.values[1]);
        let format = Format::of(chosen);
        self.both_are_nan().select(format.nan(), format.flush(chosen, self.control.flush))
    }
}
