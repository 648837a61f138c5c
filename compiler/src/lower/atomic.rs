//! `atom` and `red`. What the hardware lacks, which is everything on halves, is a loop around a
//! compare-and-swap of the word that holds the half.

use heddle_isa::field::{self, Atomic, Compare, Space};
use heddle_isa::{Instruction, Opcode};

use super::half::{self, HALVES};
use super::memory::SCOPES;
use super::modifiers::{BITS, FLOATS, WORDS_AND_PAIRS};
use super::number::Number;
use super::{Lowered, Lowering};
use crate::ir::Operation;
use crate::ptx::{Kind, StateSpace, Type};

/// A value in memory.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub space: Space,
    pub address: Number<'a>,
    /// The host may be using it too.
    pub volatile: bool,
}

impl<'a> Cell<'a> {
    /// The word after it.
    pub fn next(self) -> Self {
        Self { address: self.address + 4, ..self }
    }

    /// The word that it holds now.
    pub fn read(self) -> Number<'a> {
        let code = Instruction::new(Opcode::Ld).with(field::SPACE, self.space);
        let code = code.with(field::SIZE, field::Size::B32).with(field::VOLATILE, true);
        self.address.code.compute(Operation::new(code, &[self.address.low]), Type::U32)
    }

    /// Gives what it held.
    pub fn change(self, function: Atomic, operands: &[Number<'a>]) -> Number<'a> {
        let code = Instruction::new(Opcode::Atom).with(field::SPACE, self.space);
        let code = code.with(field::VOLATILE, self.volatile);
        let code = code.with(field::ATOMIC, function).with(field::WIDE, operands[0].is_wide());
        let words = operands.iter().flat_map(|operand| operand.words());
        let sources: Vec<_> = [self.address.low].into_iter().chain(words).collect();
        self.address.code.compute(Operation::new(code, &sources), operands[0].ty)
    }

    /// The same for a `ty` of up to a word, which becomes `next` of what it was.
    fn update(self, ty: Type, next: impl FnOnce(Number<'a>) -> Number<'a>) -> Number<'a> {
        let code = self.address.code;
        // Only the bit that picks a half is cleared, so that a misaligned address still faults.
        let half_bit = if ty.bits == 16 { 2 } else { 0 };
        let word = Self { address: self.address & !half_bit, ..self };
        let shift = (self.address & half_bit) << 3;
        let mask = code.literal((1 << ty.bits) - 1, Type::U32) << shift;

        // The first try is a guess, which also reads the word.
        let (expected, again) = (code.variable(Type::U32), code.add_block());
        code.set(expected, code.literal(0, Type::U32));
        code.jump(again);
        code.enter(again);
        let old = (expected >> shift).cast(ty);
        let new = expected.blend(next(old).cast(Type::U32) << shift, mask);
        let found = word.change(Atomic::CompareAndSwap, &[expected, new]);
        let failed = found.is(Compare::Ne, expected);
        code.set(expected, found);
        code.branch(failed, again);
        old
    }
}

impl<'a> Lowering<'a, '_> {
    /// The function that the modifiers name, and its type.
    fn atomic_function(&mut self, gives: bool) -> Lowered<(Atomic, Type)> {
        let names = ["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"];
        let name = self.modifiers.require(&names[..if gives { 10 } else { 8 }])?;
        let ty = self.modifiers.ty(match name {
            "add" => &[WORDS_AND_PAIRS, FLOATS, HALVES],
            "min" | "max" => &[WORDS_AND_PAIRS],
            "inc" | "dec" => &[&["u32"]],
            "cas" => &[BITS],
            _ => &[&["b32", "b64"]],
        })?;
        let function = match (name, ty.kind) {
            ("add", Kind::Float | Kind::Packed | Kind::Brain) => Atomic::FloatAdd,
            ("min", Kind::Signed) => Atomic::SignedMin,
            ("max", Kind::Signed) => Atomic::SignedMax,
            _ => {
                let position = field::ATOMIC.span.names.iter().position(|&known| known == name);
                Atomic::ALL[position.expect("the hardware has PTX's names")]
            }
        };
        Ok((function, ty))
    }

    pub(super) fn atomic(&mut self) -> Lowered {
        let gives = self.modifiers.opcode == "atom";
        let order = self.modifiers.one_of(&["relaxed", "acquire", "release", "acq_rel"]);
        let scope = self.modifiers.one_of(SCOPES).unwrap_or("gpu");
        let named = self.space();
        let space = match named {
            None => Space::Generic,
            Some(StateSpace::Global) => Space::Global,
            Some(StateSpace::Shared) => Space::Shared,
            Some(_) => return Err(self.error("an atomic operation needs global or shared memory")),
        };
        let (function, ty) = self.atomic_function(gives)?;
        let first = usize::from(gives);
        let cell = Cell { space, address: self.address(first, named)?, volatile: scope == "sys" };
        let count = 1 + usize::from(function == Atomic::CompareAndSwap);
        let operands = (1..=count).map(|index| self.source(first + index, ty));
        let operands = operands.collect::<Lowered<Vec<_>>>()?;
        if self.modifiers.take("L2::cache_hint") {
            self.source(first + count + 1, Type::U64)?;
        }

        if matches!(order, Some("release" | "acq_rel")) {
            self.order(scope);
        }
        let old = if half::is_half(ty) {
            self.modifiers.require(&["noftz"])?;
            cell.update(ty, |old| {
                let pairs =
                    half::lanes(old, false).into_iter().zip(half::lanes(operands[0], false));
                half::join(pairs.map(|(a, b)| a + b), ty, false)
            })
        } else if ty.bits == 16 {
            cell.update(ty, |old| old.unless(old.is(Compare::Eq, operands[0]), operands[1]))
        } else {
            cell.change(function, &operands)
        };
        if matches!(order, Some("acquire" | "acq_rel")) {
            self.order(scope);
        }
        if gives { self.result(old, ty) } else { Ok(()) }
    }
}
