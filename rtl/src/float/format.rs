//! Binary floating-point formats, and taking a number apart.

use crate::common::*;

#[derive(Clone, Copy)]
pub struct Format {
    pub exponent_bits: usize,
    pub fraction_bits: usize,
}

#[derive(Clone, Bundle)]
pub struct Unpacked {
    pub sign: Bit,
    /// Biased. A subnormal has 1, like the least normal numbers, whose scale it shares.
    pub exponent: Bits,
    /// With the hidden bit.
    pub significand: Bits,
    pub zero: Bit,
    pub infinite: Bit,
    pub nan: Bit,
}

#[hardware]
impl Format {
    pub const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    /// The format of a register, or of a pair.
    pub fn of(value: Bits) -> Self {
        if value.width() == Self::DOUBLE.bits() { Self::DOUBLE } else { Self::SINGLE }
    }

    pub fn bits(self) -> usize {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn precision(self) -> usize {
        self.fraction_bits + 1
    }

    pub fn bias(self) -> usize {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub fn one(self) -> Bits {
        number(self.bits(), self.bias()) << self.fraction_bits
    }

    /// The only NaN that the rounder makes.
    pub fn nan(self) -> Bits {
        Bits::ones(self.bits()) >> 1
    }

    /// Positive infinity, without its sign bit.
    pub fn infinity(self) -> Bits {
        Bits::ones(self.exponent_bits).append(Bits::zero(self.fraction_bits))
    }

    /// All but the sign.
    pub fn magnitude(self, value: Bits) -> Bits {
        value.low(self.bits() - 1)
    }

    fn exponent(self, value: Bits) -> Bits {
        self.magnitude(value).high(self.exponent_bits)
    }

    pub fn is_nan(self, value: Bits) -> Bit {
        self.exponent(value).all() & value.low(self.fraction_bits).any()
    }

    /// Whether `flush` takes a value's fraction away.
    pub fn is_flushed(self, value: Bits, flush: Bit) -> Bit {
        flush & self.exponent(value).none()
    }

    /// `value`, but a subnormal becomes a zero of its sign when `flush`.
    pub fn flush(self, value: Bits, flush: Bit) -> Bits {
        let keep = !self.is_flushed(value, flush);
        value.high(1 + self.exponent_bits).append(value.low(self.fraction_bits).gate(keep))
    }

    /// Limits a value to [+0, 1]; NaN gives +0.
    pub fn saturate(self, value: Bits, nan: Bit) -> Bits {
        let exponent = self.exponent(value);
        let at_least_one = exponent.top() | exponent.low(self.exponent_bits - 1).all();
        at_least_one.select(self.one(), value).gate(!value.top() & !nan)
    }

    pub fn unpack(self, value: Bits, flush: Bit) -> Unpacked {
        let exponent = self.exponent(value);
        let fraction = value.low(self.fraction_bits);
        let normal = exponent.any();
        Unpacked {
            sign: value.top(),
            exponent: exponent | (!normal).extend(self.exponent_bits),
            significand: normal.append(fraction.gate(normal | !flush)),
            zero: !normal & (flush | fraction.none()),
            infinite: exponent.all() & fraction.none(),
            nan: self.is_nan(value),
        }
    }
}
