//! What random kernels have exercised: the RTL's cover points, and every opcode and modifier.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use heddle_hdl::Cover;
use heddle_isa::field::{self, OperandKind, Space, Span};
use heddle_isa::{Instruction, Opcode};
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{Launch, Memory, Outcome};
use serde::{Deserialize, Serialize};

/// Named things that should each happen, and whether each has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Points(BTreeMap<String, bool>);

impl Points {
    /// How many there are.
    pub fn total(&self) -> usize {
        self.0.len()
    }

    /// How many have happened.
    pub fn hit(&self) -> usize {
        self.0.values().filter(|&&hit| hit).count()
    }

    /// The names of those that have not.
    pub fn holes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|&(_, &hit)| !hit).map(|(name, _)| name.as_str())
    }

    fn note(&mut self, name: &str, hit: bool) {
        match self.0.get_mut(name) {
            Some(known) => *known |= hit,
            None => drop(self.0.insert(name.to_owned(), hit)),
        }
    }

    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, &hit)| self.note(name, hit));
    }
}

/// What some runs have exercised.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The RTL's cover points, as `module.name`: hit in any instance, on any machine.
    pub covers: Points,
    /// The opcodes that some thread has executed.
    pub opcodes: Points,
    /// For each opcode, every value of each modifier, sign, special register and kind of operand.
    pub modifiers: Points,
}

impl Coverage {
    /// The coverage of one run.
    pub(crate) fn of(covers: &[Cover], code: &[Instruction], executed: &Executed) -> Self {
        let mut coverage = Self::default();
        for cover in covers {
            coverage.covers.note(&format!("{}.{}", cover.module, cover.name), cover.hit);
        }
        let (mut opcodes, mut choices) = (BTreeSet::new(), HashSet::new());
        for (word, ran) in code.iter().zip(executed.0.iter()) {
            let Some(opcode) = word.opcode() else { continue };
            // A thread that executes these ends the launch, so to issue one is all that is asked.
            let ran = if matches!(opcode, Opcode::Trap | Opcode::Overflow) {
                &ran.issued
            } else {
                &ran.executed
            };
            if ran.load(Ordering::Relaxed) {
                opcodes.insert(opcode);
                choices.extend(modifiers(opcode).map(|span| (opcode, span.low, word.bits(span))));
            }
        }
        for &opcode in Opcode::ALL {
            let mnemonic = opcode.spec().mnemonic;
            coverage.opcodes.note(mnemonic, opcodes.contains(&opcode));
            for span in modifiers(opcode) {
                for (bits, value) in (0..).zip(values(opcode, span)) {
                    let hit = choices.contains(&(opcode, span.low, bits));
                    coverage.modifiers.note(&format!("{mnemonic} {}={value}", span.name), hit);
                }
            }
        }
        coverage
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.covers.merge(&other.covers);
        self.opcodes.merge(&other.opcodes);
        self.modifiers.merge(&other.modifiers);
    }
}

/// The fields of an instruction that are flags or enumerations.
fn modifiers(opcode: Opcode) -> impl Iterator<Item = Span> {
    opcode.spec().fields().filter(|span| span.width == 1 || !span.names.is_empty())
}

/// The legal values of such a field, in the order of their encodings.
fn values(opcode: Opcode, span: Span) -> &'static [&'static str] {
    match span.names {
        [] => &["off", "on"],
        names if span == field::B_KIND.span && !opcode.spec().swaps() => {
            &names[..OperandKind::SwappedConstant as usize]
        }
        // An atomic on local memory always faults.
        names if (opcode, span) == (Opcode::Atom, field::SPACE.span) => {
            &names[..Space::Local as usize]
        }
        names => names,
    }
}

/// An observer that marks the instructions that the hardware runs. Its clones share the marks.
#[derive(Clone)]
pub(crate) struct Executed(Arc<[Marks]>);

#[derive(Default)]
struct Marks {
    issued: AtomicBool,
    executed: AtomicBool,
}

impl Executed {
    pub fn new(code: &[Instruction]) -> Self {
        Self(code.iter().map(|_| Marks::default()).collect())
    }
}

impl Observer for Executed {
    fn begin(&mut self, _: &Launch, _: &Memory) {}

    fn event(&mut self, _: u64, event: &Event) -> Result<(), Mismatch> {
        if let Event::Issue { pc, executed, .. } = *event
            && let Some(marks) = self.0.get(pc as usize)
        {
            marks.issued.store(true, Ordering::Relaxed);
            if executed != 0 {
                marks.executed.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    fn end(&mut self, _: &Outcome, _: &Memory) -> Result<(), Mismatch> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use heddle_isa::field::Rounding;

    use super::*;

    #[test]
    fn only_what_a_thread_executed_counts_and_the_rest_are_holes() {
        let upward = Instruction::new(Opcode::Fadd).with(field::ROUNDING, Rounding::Up);
        let code = [upward, Instruction::new(Opcode::Fmul), Instruction::new(Opcode::Ffma)];
        let mut marks = Executed::new(&code);
        for (pc, executed) in [(0, 1), (1, 0)] {
            marks.event(0, &Event::Issue { warp: 0, pc, active: 1, executed }).unwrap();
        }
        let coverage = Coverage::of(&[], &code, &marks);
        assert_eq!((coverage.opcodes.hit(), coverage.opcodes.total()), (1, Opcode::ALL.len()));
        let holes: Vec<&str> = coverage.modifiers.holes().collect();
        assert!(holes.contains(&"fadd rounding=rz") && holes.contains(&"fadd ftz=on"));
        assert!(!holes.contains(&"fadd rounding=rp") && !holes.contains(&"fadd ftz=off"));
    }
}
