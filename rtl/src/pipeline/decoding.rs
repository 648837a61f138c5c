//! Questions about an instruction word that several stages ask. All are combinational.

use heddle_isa::field::{self, Atomic, Combine, OperandKind, Product, Size};
use heddle_isa::{Opcode, Predicate, Slot, Unit};

use crate::common::*;

/// One, two or four consecutive registers. The first one's number is a multiple of their count.
#[derive(Clone, Copy, Bundle)]
pub struct RegisterRange {
    pub used: Bit,
    pub first: Bits,
    /// How many registers follow the first: 0, 1 or 3.
    pub more: Bits,
}

#[hardware]
impl RegisterRange {
    pub fn overlap(self, other: Self) -> Bit {
        let ignored = (self.more | other.more).extend(self.first.width());
        self.used & other.used & ((self.first ^ other.first) & !ignored).none()
    }
}

/// Everything that an instruction reads or writes. An unused predicate is `pt`.
#[derive(Clone, Bundle)]
pub struct Footprint {
    pub destination: RegisterRange,
    pub sources: [RegisterRange; 3],
    pub destination_predicate: Bits,
    pub source_predicates: [Bits; 3],
}

/// The [`Size`] of the value that a memory instruction loads, stores or changes.
#[hardware]
pub fn access_size(word: Word) -> Bits {
    let sizes =
        [Size::B32, Size::B64, Size::B128].map(|it| number(field::SIZE.span.width, it as usize));
    let cases = [
        (word.is(Opcode::Atom), word.get(field::WIDE).choose(&sizes[..2])),
        (word.is(Opcode::Tld4), sizes[2]),
        (word.runs_on(Unit::Texture), word.get(field::CHANNELS).choose(&sizes)),
    ];
    first_of(cases, word.get(field::SIZE))
}

/// How many registers that value needs beyond its first: 0, 1 or 3.
#[hardware]
pub fn extra_words(word: Word) -> Bits {
    let extra: Vec<_> = Size::ALL.iter().map(|size| number(2, size.registers() - 1)).collect();
    access_size(word).choose(&extra)
}

/// How many registers operand `c` of a memory instruction needs beyond its first.
#[hardware]
pub fn extra_operands(word: Word) -> Bits {
    let compares = word.is(Opcode::Atom) & word.has(field::ATOMIC, Atomic::CompareAndSwap);
    let words = extra_words(word);
    first_of([(compares, words << 1 | 1), (word.runs_on(Unit::Texture), Bits::ones(2))], words)
}

/// How many registers each of `a`, `b` and `c` of an `mma` needs beyond its first. `d` is like `c`.
#[hardware]
pub fn extra_fragments(word: Word) -> [Bits; 3] {
    let (is_long, is_packed) = (!word.get(field::SHORT), word.has(field::PRODUCT, Product::Packed));
    [is_long.append(high()), low().append(is_long), (!is_packed).append(high())]
}

/// Whether it is for the tensor unit. If the machine lacks one, that is a constant and costs no logic.
pub fn multiplies(config: &Config, word: Word) -> Bit {
    word.is(Opcode::Mma) & Bits::from(config.has_tensor_unit())
}

pub fn accesses_memory(word: Word) -> Bit {
    word.matches("accesses_memory", |spec| spec.unit.accesses_memory())
}

pub fn writes_predicate(word: Word) -> Bit {
    word.uses(&[Slot::Pd, Slot::CarryOut])
}

pub fn writes_pair(word: Word) -> Bit {
    word.is_such("writes_pair", Opcode::writes_pair)
}

pub fn reads_pairs(word: Word) -> Bit {
    word.is_such("reads_pairs", Opcode::reads_pairs)
}

/// A control instruction with an operand takes the arithmetic pipe, which can read one.
pub fn steers_by_operand(word: Word) -> Bit {
    word.is_any(&[Opcode::Brx, Opcode::Barn])
}

pub fn reads_ps(word: Word) -> Bit {
    word.uses(&[Slot::Ps, Slot::OptionalPs, Slot::CarryIn])
}

/// The registers and predicates that an instruction reads and writes.
#[hardware]
pub fn footprint(config: &Config, word: Word) -> Footprint {
    let [vector, operands] =
        [extra_words, extra_operands].map(|it| it(word).gate(accesses_memory(word)));
    let [written, read] = [writes_pair, reads_pairs].map(|pair| pair(word).extend(vector.width()));
    let [rows, columns, sums] =
        extra_fragments(word).map(|more| more.gate(multiplies(config, word)));
    let registers = |used: Bit, field, more| {
        let first = word.get(field);
        RegisterRange { used: used & !is_rz(first), first, more }
    };
    let width = field::PD.span.width;
    let predicate = |used: Bit, bits: Bits| {
        used.select(bits.low(width), number(width, Predicate::TRUE.0.into()))
    };
    Footprint {
        destination: registers(word.uses(&[Slot::D]), field::D, vector | written | sums),
        sources: [
            registers(word.uses(&[Slot::A, Slot::Address]), field::A, read | rows),
            registers(word.b_is(OperandKind::Register), field::B_REGISTER, read | columns),
            registers(word.uses(&[Slot::C]), field::C, operands | read | sums),
        ],
        destination_predicate: predicate(writes_predicate(word), word.get(field::PD)),
        source_predicates: [
            predicate(high(), word.get(field::GUARD)),
            predicate(reads_ps(word), word.get(field::PS)),
            predicate(word.uses(&[Slot::Pq]), word.get(field::PQ)),
        ],
    }
}

/// Combines the result of a `test` with a `predicate`, in the way that the [`Combine`] field says.
#[hardware]
pub fn combine(combine: Bits, test: Bits, predicate: Bits, equal: Bits) -> Bits {
    let results = Combine::ALL.iter().map(|how| match how {
        Combine::And => test & predicate,
        Combine::Or => test | predicate,
        Combine::Xor => test ^ predicate,
        Combine::Chain => equal & predicate | !equal & test,
    });
    combine.choose(&results.collect::<Vec<_>>())
}
