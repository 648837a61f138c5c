//! One integer lane: a multiply-adder, a funnel shifter, bitwise logic and a comparator.
//!
//! Only the part that an instruction needs is clocked. The work takes two stages; the result then
//! waits out the rest of [`LATENCY`]. It never stalls.

use heddle_isa::{Opcode, field};

use super::{LATENCY, compare};
use crate::common::*;

const WORKING_STAGES: usize = 2;

#[derive(Clone, Copy, Encoded)]
enum Part {
    Adder,
    Logic,
    Shifter,
    Comparator,
}

#[derive(Clone, Bundle)]
pub struct Control {
    part: Enum<Part>,
    signed: Bit,
    /// Only an upper word depends on this, so it need not wait for the opcode.
    signed_factors: Bit,
    high: Bit,
    invert_product: Bit,
    invert_addend: Bit,
    truth_table: Bits,
    left: Bit,
    wrap: Bit,
    compare: compare::Control,
}

impl Control {
    pub fn decode(word: Word) -> Self {
        use Opcode::{Fmax, Fmin, Fsetp, Imax, Imin, Isetp, Lop3, Sel, Shf, Shl, Shr};
        let parts = [
            (word.is(Lop3), Part::Logic),
            (word.is_any(&[Shl, Shr, Shf]), Part::Shifter),
            (word.is_any(&[Sel, Imin, Imax, Isetp, Fmin, Fmax, Fsetp]), Part::Comparator),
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
            compare: compare::Control::decode(word),
        }
    }
}

#[derive(Clone, Bundle)]
pub struct Input {
    pub control: Control,
    pub operands: [Bits; 3],
    /// The carry in, or what a comparison is combined with.
    pub predicate: Bit,
}

#[derive(Clone, Bundle)]
pub struct Output {
    pub data: Bits,
    pub predicate: Bit,
}

#[derive(Clone, Bundle)]
struct Terms {
    product: Bits,
    addend: Bits,
    carry: Bit,
    high: Bit,
    invert_product: Bit,
    invert_addend: Bit,
}

fn multiply(Input { control, operands: [x, y, z], predicate }: &Input) -> Terms {
    let Control { signed_factors, high, invert_product, invert_addend, .. } = *control;
    let widen = |value: Bits| (value.top() & signed_factors).append(value);
    let product = widen(*x).multiply_signed(widen(*y)).low(2 * WORD_BITS);
    Terms { product, addend: *z, carry: *predicate, high, invert_product, invert_addend }
}

fn add(terms: Terms) -> Output {
    // A borrow is a carry's opposite.
    let subtract = terms.invert_product | terms.invert_addend;
    let product =
        invert_if(terms.invert_product, terms.high.choose(&terms.product.chunks(WORD_BITS)));
    let sum = product
        .add_with_carry(invert_if(terms.invert_addend, terms.addend), terms.carry ^ subtract);
    Output { data: sum.low(WORD_BITS), predicate: sum.top() ^ subtract }
}

/// Each input in turn, from the last, halves the truth table.
fn logic(Input { control, operands, .. }: &Input) -> Bits {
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

fn funnel(Input { control, operands: [x, y, z], .. }: &Input) -> Funnel {
    let within = log2(WORD_BITS);
    let whole_word = number(within + 1, WORD_BITS);
    let clamped = !control.wrap & (*y >> within).any();
    let amount = clamped.select(whole_word, y.low(within).extend(within + 1));
    let upper = *z | (control.signed & x.top()).repeat(WORD_BITS);
    Funnel { source: upper.append(*x), right_by: control.left.select(whole_word - amount, amount) }
}

fn shift(Funnel { source, right_by }: Funnel) -> Bits {
    let within = (source >> right_by.low(log2(WORD_BITS))).low(WORD_BITS);
    right_by.top().select(source.high(WORD_BITS), within)
}

pub fn lane(parent: &Module, name: &str, input: Valid<Input>) -> Valid<Output> {
    let m = &parent.child("integer_lane", name);
    let Valid { valid, value: input } = m.input("input", input);
    let Input { control, operands: [x, y, _], predicate } = input.clone();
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
            let only_data = |data| Output { data, predicate: low() };
            let compared = Output { data: ordered.choice(), predicate: ordered.test() };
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
    m.output("result", result.delayed(m, "waiting", LATENCY - WORKING_STAGES))
}
