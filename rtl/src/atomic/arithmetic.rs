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

/// The new value of any function but a float's addition.
#[hardware]
pub fn integer(AtomicOperands { function, wide, old, operands }: AtomicOperands) -> Bits {
    let [first, second] = [operands.low(PAIR_BITS), operands.high(PAIR_BITS)];
    let replacement = wide.select(second, first >> WORD_BITS);
    let [[x, x_upper], [c, c_upper]] =
        [old, first].map(|it| [it.low(WORD_BITS), it.high(WORD_BITS)]);
    let upper_decides = wide.select(x_upper.ne(c_upper), low());
    let signed = encodes(function, Function::SignedMin) | encodes(function, Function::SignedMax);
    let signs_differ = wide.select(x_upper.top() ^ c_upper.top(), x.top() ^ c.top());
    let below = upper_decides.select(x_upper.lt(c_upper), x.lt(c)) ^ signed & signs_differ;
    let (equal, is_zero) = (x.eq(c) & !upper_decides, x.none() & wide.implies(x_upper.none()));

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
        | is(Function::Decrement) & !is_zero & (below | equal);
    let given = is(Function::CompareAndSwap).select(replacement, first);
    // Where `old` has a one, it may flip the result. Written so, each bit takes one look-up table.
    let [flips_ones, flips_zeros] =
        [Function::And, Function::Or].map(|it| is(it) | is(Function::Xor));
    let flips = given.gate(flips_ones) | (!given).gate(flips_zeros);
    let combined = given.gate(flips_ones.implies(flips_zeros)) ^ old & flips;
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
