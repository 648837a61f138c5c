//! The changes that make a kernel smaller or plainer.

use std::collections::HashSet;
use std::ops::Range;

use heddle_isa::field::{self, Field};
use heddle_isa::{Condition, Instruction, Operand, Predicate, Register, Slot};

/// The code without some instructions. A target among them becomes what follows.
pub fn without(code: &[Instruction], gone: Range<usize>) -> Vec<Instruction> {
    let retarget = |&word: &Instruction| {
        if !slots(word).any(|slot| slot == Slot::Target) {
            return word;
        }
        let target = word.get(field::TARGET) as usize;
        word.with(
            field::TARGET,
            (target - (target.clamp(gone.start, gone.end) - gone.start)) as u32,
        )
    };
    define_sources(code[..gone.start].iter().chain(&code[gone.end..]).map(retarget))
}

/// The code with one instruction replaced.
pub fn replaced(code: &[Instruction], pc: usize, new: Instruction) -> Vec<Instruction> {
    define_sources(code.iter().enumerate().map(|(at, &word)| if at == pc { new } else { word }))
}

/// Turns each source that no earlier instruction writes into `rz` or `pt`. Lockstep cannot check
/// what comes of an undefined value, so one would hide the failure.
fn define_sources(code: impl Iterator<Item = Instruction>) -> Vec<Instruction> {
    let (mut registers, mut predicates) = (HashSet::new(), HashSet::new());
    let define = |mut word: Instruction| {
        for source in register_sources(word) {
            if !registers.contains(&word.get(source)) {
                word = word.with(source, Register::ZERO);
            }
        }
        for source in predicate_sources(word) {
            let Condition { predicate, .. } = word.get(source);
            if predicate != Predicate::TRUE && !predicates.contains(&predicate) {
                word = word.with(source, Condition::ALWAYS);
            }
        }
        registers.extend(word.registers_written());
        predicates.extend(word.predicate_written());
        word
    };
    code.map(define).collect()
}

/// The instruction with one source fewer, in every way. Whatever made that source may then go.
pub fn plainer(word: Instruction) -> impl Iterator<Item = Instruction> {
    let unconditional = predicate_sources(word).flat_map(move |source| {
        let varies = word.get(source).predicate != Predicate::TRUE;
        let fixed = [Condition::ALWAYS, Condition::NEVER].into_iter().filter(move |_| varies);
        fixed.map(move |condition| word.with(source, condition))
    });
    let zeroed = register_sources(word).map(move |source| word.with(source, Register::ZERO));
    unconditional.chain(zeroed).filter(move |&plainer| plainer != word)
}

/// The instruction reading `new` wherever it read `old`.
pub fn reading(word: Instruction, old: Register, new: Register) -> Instruction {
    let sources = register_sources(word).filter(|&source| word.get(source) == old);
    sources.fold(word, |word, source| word.with(source, new))
}

fn slots(word: Instruction) -> impl Iterator<Item = Slot> {
    word.opcode().into_iter().flat_map(|opcode| opcode.spec().slots).copied()
}

fn register_sources(word: Instruction) -> impl Iterator<Item = Field<Register>> {
    slots(word).filter_map(move |slot| match (slot, word.b()) {
        (Slot::A | Slot::Address, _) => Some(field::A),
        (Slot::B(_), Operand::Register(_)) => Some(field::B_REGISTER),
        (Slot::C, _) => Some(field::C),
        _ => None,
    })
}

fn predicate_sources(word: Instruction) -> impl Iterator<Item = Field<Condition>> {
    let sources = slots(word).filter_map(|slot| match slot {
        Slot::Ps | Slot::OptionalPs | Slot::CarryIn => Some(field::PS),
        Slot::Pq => Some(field::PQ),
        _ => None,
    });
    std::iter::once(field::GUARD).chain(sources)
}
