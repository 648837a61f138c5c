//! One integer lane: a multiply-adder, a funnel shifter, bitwise logic and a comparator.
//!
//! For `imad` of 3, 4 and 5, stage 1 registers the product 12, and stage 2 adds the 5. `iadd` goes the same way
//! with a factor of 1. Only the part that an instruction needs is clocked. A `quick` result then leaves at
//! once. Any other waits out the rest of [`LATENCY`], and leaves when an FMA's would. The lane never stalls.

use heddle_isa::{Opcode, field};

use super::{LATENCY, QUICK, compare};
use crate::common::*;

#[derive(Clone, Copy, Encoded)]
enum Part {
    Adder,
    Logic,
    Shifter,
    Comparator,
}

#[derive(Clone, Bundle)]
pub struct IntegerControl {
    part: Enum<Part>,
    signed: Bit,
    /// The factors are signed. That changes only a product's upper word, so the opcode need not be checked.
    signed_factors: Bit,
    high: Bit,
    invert_product: Bit,
    invert_addend: Bit,
    truth_table: Bits,
    left: Bit,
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
    pub operands: [Bits; 3],
    /// The carry in, or what a comparison is combined with.
    pub predicate: Bit,
}

#[derive(Clone, Bundle)]
pub struct IntegerOutput {
    pub data: Bits,
    pub predicate: Bit,
}

#[derive(Clone, Bundle)]
struct IntegerTerms {
    product: Bits,
    addend: Bits,
    carry: Bit,
    high: Bit,
    invert_product: Bit,
    invert_addend: Bit,
}

/// The adder, stage 1: the 64-bit product of `x` and `y`.
#[hardware]
fn multiply(
    IntegerInput { control, operands: [x, y, z], predicate, .. }: &IntegerInput,
) -> IntegerTerms {
    let IntegerControl { signed_factors, high, invert_product, invert_addend, .. } = *control;
    let widen = |value: Bits| (value.top() & signed_factors).append(value);
    let product = widen(*x).multiply_signed(widen(*y)).low(2 * WORD_BITS);
    IntegerTerms { product, addend: *z, carry: *predicate, high, invert_product, invert_addend }
}

/// The adder, stage 2: adds or subtracts one word of the product and the addend.
#[hardware]
fn add(terms: IntegerTerms) -> IntegerOutput {
    // A borrow is a carry's opposite.
    let subtract = terms.invert_product | terms.invert_addend;
    let product =
        invert_if(terms.invert_product, terms.high.choose(&terms.product.chunks(WORD_BITS)));
    let sum = product
        .add_with_carry(invert_if(terms.invert_addend, terms.addend), terms.carry ^ subtract);
    IntegerOutput { data: sum.low(WORD_BITS), predicate: sum.top() ^ subtract }
}

/// `lop3`: looks each bit up in a truth table of 8 rows. Each input, from the last, selects half of the rows.
#[hardware]
fn logic(IntegerInput { control, operands, .. }: &IntegerInput) -> Bits {
    let rows = control.truth_table.bits().into_iter().map(|bit| bit.repeat(WORD_BITS)).collect();
    let halve = |rows: Vec<Bits>, &input: &Bits| {
        rows.chunks(2).map(|pair| pair[0] & !input | pair[1] & input).collect()
    };
    operands.iter().rev().fold(rows, halve)[0]
}

#[derive(Clone, Bundle)]
struct Funnel {
    source: Bits,
    right_by: Bits,
}

/// The shifter, stage 1: expresses every shift as a right shift of the 64 bits `z:x`.
fn funnel(IntegerInput { control, operands: [x, y, z], .. }: &IntegerInput) -> Funnel {
    let within = log2(WORD_BITS);
    let whole_word = number(within + 1, WORD_BITS);
    let clamped = !control.wrap & (*y >> within).any();
    let amount = clamped.select(whole_word, y.low(within).extend(within + 1));
    let upper = *z | (control.signed & x.top()).repeat(WORD_BITS);
    Funnel { source: upper.append(*x), right_by: control.left.select(whole_word - amount, amount) }
}

/// The shifter, stage 2: the right shift, by 0 to 32 bits.
#[hardware]
fn shift(Funnel { source, right_by }: Funnel) -> Bits {
    let within = (source >> right_by.low(log2(WORD_BITS))).low(WORD_BITS);
    right_by.top().select(source.high(WORD_BITS), within)
}

/// One integer lane: an operation in each cycle, with its result two or six cycles later.
#[hardware]
pub fn lane(parent: &Module, name: &str, input: Valid<IntegerInput>) -> Valid<IntegerOutput> {
    let m = &parent.child("integer_lane", name);
    let Valid { valid, value: input } = m.input("input", input);
    let IntegerInput { control, quick, operands: [x, y, _], predicate } = input.clone();
    let using = |part| valid & control.part.is(part);

    let terms = m.capture("terms", using(Part::Adder), multiply(&input));
    let bits = m.capture("bits", using(Part::Logic), logic(&input));
    let funnel = m.capture("funnel", using(Part::Shifter), funnel(&input));
    let ordered = compare::order(control.compare.clone(), [x, y], predicate);
    let ordered = m.capture("ordered", using(Part::Comparator), ordered);

    let result = Valid { valid, value: control.part }.then(m, "part", |part| part).then(
        m,
        "computed",
        |part| {
            let only_data = |data| IntegerOutput { data, predicate: low() };
            let compared = IntegerOutput { data: ordered.choice(), predicate: ordered.test() };
            first_of(
                [
                    (part.is(Part::Adder), add(terms)),
                    (part.is(Part::Logic), only_data(bits)),
                    (part.is(Part::Shifter), only_data(shift(funnel))),
                ],
                compared,
            )
        },
    );
    let leaves_now = Valid { valid: valid & quick, value: () }.delayed(m, "quick", QUICK).valid;
    let waiting = Valid { valid: result.valid & !leaves_now, ..result.clone() };
    let waited = waiting.delayed(m, "waiting", LATENCY - QUICK);
    m.output("result", leaves_now.select(result, waited))
}
