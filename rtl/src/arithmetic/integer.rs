//! One integer lane. Every instruction takes the same way through it, so it has one circuit of each kind:
//!
//! ```text
//! x, y ────► multiplier ────► product ─────────────┐
//! x, y, z ─► truth table ───► word ─────► rotator ─┴─► adder ─► result
//! ```
//!
//! | Instruction | Product | Word | Rotated right by |
//! | --- | --- | --- | --- |
//! | `imad` | `x * y` | `z` | 0 |
//! | `isub`, whose `y` is 1 | `x` | `!z`, with a carry | 0 |
//! | `lop3` | 0 | The instruction's own table | 0 |
//! | `imin`, `sel` | 0 | `x` or `y`, as the comparator says | 0 |
//! | A shift of `z:x` right by 8 | 0 | The low 8 bits of `z`, below the upper 24 of `x` | 8 |
//!
//! Stage 1 registers the product and the word, and stage 2 adds them. A `quick` result then leaves at once. Any
//! other waits, and leaves when an FMA's would. The lane never stalls.

use heddle_isa::{Opcode, field};

use super::QUICK;
use super::compare::{self, Ordered};
use crate::common::*;
use crate::float::Format;

/// The truth tables of the three inputs themselves. That of any function is the same function of these.
const X: u8 = 0xf0;
const Y: u8 = 0xcc;
const Z: u8 = 0xaa;

#[derive(Clone, Copy, Encoded)]
enum Part {
    Adder,
    Logic,
    Shifter,
    Comparator,
}

#[derive(Clone, Bundle)]
pub struct IntegerControl {
    /// Which part of the lane gives the result: the adder, the logic, the shifter or the comparator.
    part: Enum<Part>,
    /// Integers are two's complement.
    signed: Bit,
    /// The factors are signed. That changes only a product's upper word, so the opcode need not be checked.
    signed_factors: Bit,
    /// The upper word of the product is wanted.
    high: Bit,
    /// The product is subtracted.
    invert_product: Bit,
    /// `z` is subtracted.
    invert_addend: Bit,
    /// The function of `lop3`.
    truth_table: Bits,
    /// A shift goes left.
    left: Bit,
    /// A shift's amount is taken modulo 32.
    wrap: Bit,
    compare: compare::CompareControl,
}

#[hardware]
impl IntegerControl {
    pub fn decode(word: Word) -> Self {
        use Opcode::{Fmax, Fmin, Fsetp, Imax, Imin, Isetp, Lop3, Sel, Shf, Shl, Shr};
        let comparisons = [Sel, Imin, Imax, Isetp, Fmin, Fmax, Fsetp];
        let parts = [
            (word.is(Lop3), Part::Logic),
            (word.is_any(&[Shl, Shr, Shf]), Part::Shifter),
            (word.is_such("compares", |opcode| comparisons.contains(&opcode)), Part::Comparator),
        ];
        Self {
            part: first_of(parts.map(|(when, part)| (when, Enum::of(part))), Enum::of(Part::Adder)),
            signed: word.flag(field::SIGNED),
            signed_factors: word.get(field::SIGNED),
            high: word.flag(field::HIGH),
            invert_product: word.is(Opcode::Irsub),
            invert_addend: word.is(Opcode::Isub),
            truth_table: word.get(field::TRUTH_TABLE),
            left: word.flag(field::LEFT) | word.is(Shl),
            wrap: word.flag(field::WRAP),
            compare: compare::CompareControl::decode(word),
        }
    }
}

#[derive(Clone, Bundle)]
pub struct IntegerInput {
    pub control: IntegerControl,
    /// The result leaves after two cycles, and not six.
    pub quick: Bit,
    /// One thread's `x`, `y` and `z`.
    pub operands: [Bits; 3],
    /// The carry in, or what a comparison is combined with.
    pub predicate: Bit,
}

#[derive(Clone, Bundle)]
pub struct IntegerOutput {
    /// The result's bits.
    pub data: Bits,
    /// A carry, or the result of a comparison.
    pub predicate: Bit,
}

/// What stage 1 leaves.
#[derive(Clone, Bundle)]
struct IntegerTerms {
    product: Bits,
    word: Bits,
    right_by: Bits,
    carry: Bit,
    /// The resulting predicate is the adder's carry, inverted if this is set. A comparison makes no carry.
    flip: Bit,
}

/// One word of the 64-bit product of `x` and `y`.
#[hardware]
fn multiply(IntegerInput { control, operands: [x, y, _], .. }: &IntegerInput) -> Bits {
    let widen = |value: Bits| (value.top() & control.signed_factors).append(value);
    let product = widen(*x).multiply_signed(widen(*y)).low(2 * WORD_BITS);
    invert_if(control.invert_product, control.high.choose(&product.chunks(WORD_BITS)))
}

/// Every shift is a right shift of the 64 bits `z:x`. This is its distance, from 0 to 32.
#[hardware]
fn shift_distance(control: &IntegerControl, y: Bits) -> Bits {
    let within = log2(WORD_BITS);
    let whole_word = number(within + 1, WORD_BITS);
    let clamped = !control.wrap & (y >> within).any();
    let amount = clamped.select(whole_word, y.low(within).extend(within + 1));
    control.left.select(whole_word - amount, amount)
}

/// The truth table that makes the word. For a shift, `y` will be a mask of the bits that come from `z`.
#[hardware]
fn truth_table(control: &IntegerControl, x: Bits, ordered: &Ordered) -> Bits {
    let table = |bits: u8| number(u8::BITS as usize, bits.into());
    let fills_with_ones = control.signed & x.top();
    let chosen = ordered.takes_first().select(table(X), table(Y));
    let tables = [
        (Part::Adder, invert_if(control.invert_addend, table(Z))),
        (Part::Logic, control.truth_table),
        (Part::Shifter, fills_with_ones.select(table(Y | X), table(Y & Z | !Y & X))),
    ];
    let of_comparison = ordered.both_are_nan().select(table(u8::MAX), chosen);
    first_of(tables.map(|(part, table)| (control.part.is(part), table)), of_comparison)
}

/// Looks each bit up in a truth table of 8 rows. Each input, from the last, selects half of the rows.
///
/// Where two rows agree, their difference is zero, so an undefined input that makes no difference does no harm.
#[hardware]
fn look_up(table: Bits, inputs: [Bits; 3]) -> Bits {
    let rows = table.bits().into_iter().map(|bit| bit.repeat(WORD_BITS)).collect();
    let halve = |rows: Vec<Bits>, &input: &Bits| {
        rows.chunks(2).map(|pair| pair[0] ^ input & (pair[0] ^ pair[1])).collect()
    };
    inputs.iter().rev().fold(rows, halve)[0]
}

/// Stage 1: multiply, compare, and look the word up.
#[hardware]
fn prepare(input: &IntegerInput) -> IntegerTerms {
    let IntegerInput { control, operands: [x, y, z], predicate, .. } = input.clone();
    let [adds, shifts, compares] =
        [Part::Adder, Part::Shifter, Part::Comparator].map(|it| control.part.is(it));
    let ordered = compare::order(control.compare.clone(), [x, y], predicate);
    let distance = shift_distance(&control, y);
    let from_z = !(Bits::ones(WORD_BITS) << distance);
    let word = look_up(truth_table(&control, x, &ordered), [x, shifts.select(from_z, y), z]);

    // A float that is chosen may change its sign, and lose its fraction.
    let (sign, is_flushed) = compares.select(ordered.adjustment(), (word.top(), low()));
    let fraction = word.low(Format::SINGLE.fraction_bits);
    let exponent = word.slice(fraction.width()..WORD_BITS - 1);
    // A borrow is a carry's opposite.
    let subtracts = control.invert_product | control.invert_addend;
    IntegerTerms {
        product: multiply(input).gate(adds),
        word: Bits::pack([fraction.gate(!is_flushed), exponent, sign]),
        right_by: distance.low(log2(WORD_BITS)).gate(shifts),
        carry: adds & (predicate ^ subtracts),
        flip: compares.select(ordered.test(), subtracts),
    }
}

/// Stage 2: rotate the word, and add the product.
#[hardware]
fn add(IntegerTerms { product, word, right_by, carry, flip }: IntegerTerms) -> IntegerOutput {
    let rotated = (word.append(word) >> right_by).low(WORD_BITS);
    let sum = product.add_with_carry(rotated, carry);
    IntegerOutput { data: sum.low(WORD_BITS), predicate: sum.top() ^ flip }
}

/// One integer lane: an operation in each cycle, with its result two cycles later if it is `quick`, and otherwise when an FMA's would come.
#[hardware]
pub fn lane(
    parent: &Module,
    name: &str,
    config: &Config,
    input: Valid<IntegerInput>,
) -> Valid<IntegerOutput> {
    let m = &parent.child("integer_lane", name);
    let input = m.input("input", input);
    let (valid, quick) = (input.valid, input.value.quick);
    let result = input.then(m, "terms", |input| prepare(&input)).then(m, "computed", add);
    if config.compact {
        return m.output("result", result);
    }
    let leaves_now = Valid { valid: valid & quick, value: () }.delayed(m, "quick", QUICK).valid;
    let waiting = Valid { valid: result.valid & !leaves_now, ..result.clone() };
    let waited = waiting.delayed(m, "waiting", config.fma_stages - QUICK);
    m.output("result", leaves_now.select(result, waited))
}
