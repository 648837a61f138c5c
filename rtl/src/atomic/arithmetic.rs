//! The new value that each atomic function computes. For integers that is combinational, and a float
//! addition takes the six cycles of an FMA.

use heddle_isa::field::{Atomic as Function, ROUNDING, Rounding};

use super::PAIR_BITS;
use crate::common::*;
use crate::float::{FmaOperands, Format, fma};

/// Unless it is `wide`, a value's upper word means nothing.
#[derive(Clone, Bundle)]
pub struct AtomicOperands {
    pub function: Bits,
    pub wide: Bit,
    pub old: Bits,
    pub operands: Bits,
}

#[hardware]
fn integer(AtomicOperands { function, wide, old, operands }: AtomicOperands) -> Bits {
    let [first, second] = [operands.low(PAIR_BITS), operands.high(PAIR_BITS)];
    let replacement = wide.select(second, first >> WORD_BITS);
    // Sign-extending two words keeps their order, signed or unsigned, so one 64-bit comparator serves all.
    let [x, c] = [old, first].map(|it| wide.select(it, it.low(WORD_BITS).sign_extend(PAIR_BITS)));
    let signed = encodes(function, Function::SignedMin) | encodes(function, Function::SignedMax);
    let (below, equal) = (x.lt(c) ^ (signed & (x.top() ^ c.top())), x.eq(c));

    let steps = [
        (encodes(function, Function::Increment), number(PAIR_BITS, 1)),
        (encodes(function, Function::Decrement), Bits::ones(PAIR_BITS)),
    ];
    let sum = x + first_of(steps, c);
    let results = Function::ALL.iter().map(|function| match function {
        Function::Add | Function::FloatAdd => sum,
        Function::Min | Function::SignedMin => below.select(x, c),
        Function::Max | Function::SignedMax => below.select(c, x),
        Function::Increment => sum.gate(below),
        Function::Decrement => (x.any() & (below | equal)).select(sum, c),
        Function::And => x & c,
        Function::Or => x | c,
        Function::Xor => x ^ c,
        Function::Exchange => c,
        Function::CompareAndSwap => equal.select(replacement, x),
    });
    function.choose(&results.collect::<Vec<_>>())
}

/// One lane's arithmetic: gives an integer's new value at once, and a float's six cycles later.
#[hardware]
pub fn arithmetic(
    m: &Module,
    inputs: Valid<AtomicOperands>,
    flush: bool,
    adds_doubles: bool,
) -> Bits {
    let Valid { valid, value: inputs } = inputs;
    let float = valid.select(encodes(inputs.function, Function::FloatAdd), low());
    let add = |name: &str, format: Format, chosen: Bit, flush: bool| {
        let operands = FmaOperands {
            a: inputs.old.low(format.bits()),
            b: format.one(),
            c: inputs.operands.low(format.bits()),
            rounding: number(ROUNDING.span.width, Rounding::Nearest as usize),
            flush: flush.into(),
            saturate: low(),
        };
        let (operands, _) =
            m.stream(&format!("{name}_operands"), float.select(chosen, low()), operands);
        let sum = fma(m, name, format, operands);
        (sum.accept(high()), sum.payload.extend(PAIR_BITS))
    };
    let mut sums = vec![add("adder32", Format::SINGLE, !inputs.wide, flush)];
    sums.extend(adds_doubles.then(|| add("adder64", Format::DOUBLE, inputs.wide, false)));
    first_of(sums, integer(inputs))
}
