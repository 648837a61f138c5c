//! The new value that each atomic function computes. For integers that is combinational, and a float
//! addition takes six cycles.

use heddle_isa::field::Atomic as Function;

use super::PAIR_BITS;
use crate::common::*;
use crate::float::{Format, adder};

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
    let sum = old + first_of(steps, first);

    // Every function ends in one of four ways, which share one multiplexer.
    let is = |which| encodes(function, which);
    let (least, greatest) =
        (is(Function::Min) | is(Function::SignedMin), is(Function::Max) | is(Function::SignedMax));
    let keeps = least & below | greatest & !below | is(Function::CompareAndSwap) & !equal;
    let wraps = is(Function::Increment) & !below;
    let adds = is(Function::Add)
        | is(Function::Increment) & below
        | is(Function::Decrement) & x.any() & (below | equal);
    let given = is(Function::CompareAndSwap).select(replacement, first);
    let bitwise =
        Bits::pack([is(Function::And) | is(Function::Xor), is(Function::Or) | is(Function::Xor)]);
    let combined = bitwise.choose(&[given, old & given, old | given, old ^ given]);
    Bits::pack([keeps | wraps, adds | wraps]).choose(&[combined, old, sum, sum.zeroed()])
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
        let numbers = [inputs.old, inputs.operands].map(|it| it.low(format.bits()));
        let numbers = Valid { valid: float.select(chosen, low()), value: numbers };
        let sum = adder(&m.group(name), format, numbers, flush);
        (sum.valid, sum.value.extend(PAIR_BITS))
    };
    let mut sums = vec![add("adder32", Format::SINGLE, !inputs.wide, flush)];
    sums.extend(adds_doubles.then(|| add("adder64", Format::DOUBLE, inputs.wide, false)));
    first_of(sums, integer(inputs))
}
