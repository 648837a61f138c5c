//! What random kernels have exercised: the RTL's cover points, and every opcode and modifier.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock};

use bitvec::prelude::*;
use heddle_hdl::Cover;
use heddle_isa::field::{self, OperandKind, Space, Span};
use heddle_isa::{Config, Instruction, Opcode, Unit};
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{Launch, Memory, Outcome};
use serde::{Deserialize, Serialize};

/// Named things that should each happen, and whether each has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, bool>", into = "BTreeMap<String, bool>")]
pub struct Points {
    /// In alphabetical order. Most runs share one list, and then a merge is an OR of their bits.
    names: Arc<[String]>,
    hit: BitVec,
}

impl Points {
    /// How many there are.
    pub fn total(&self) -> usize {
        self.names.len()
    }

    /// How many have happened.
    pub fn hit(&self) -> usize {
        self.hit.count_ones()
    }

    /// The names of those that have not.
    pub fn holes(&self) -> impl Iterator<Item = &str> {
        self.hit.iter_zeros().map(|index| self.names[index].as_str())
    }

    /// A name that comes more than once has happened if any of them has.
    fn new(points: impl IntoIterator<Item = (String, bool)>) -> Self {
        let mut by_name = BTreeMap::new();
        points.into_iter().for_each(|(name, hit)| *by_name.entry(name).or_default() |= hit);
        by_name.into()
    }

    fn iter(&self) -> impl Iterator<Item = (String, bool)> {
        self.names.iter().cloned().zip(self.hit.iter().by_vals())
    }

    fn index(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|known| known.as_str().cmp(name)).ok()
    }

    /// Notes that a point has happened, if it is one of these.
    fn mark(&mut self, name: &str) {
        if let Some(index) = self.index(name) {
            self.hit.set(index, true);
        }
    }

    fn merge(&mut self, other: &Self) {
        if self.names == other.names {
            self.hit |= &other.hit;
        } else if self.names.is_empty() {
            self.clone_from(other);
        } else if !other.names.is_empty() {
            *self = Self::new(self.iter().chain(other.iter()));
        }
    }

    /// The points that `known` lacks, or has as holes that these have hit.
    fn beyond(&self, known: &Self) -> Self {
        let is_new = |(name, hit): &(String, bool)| {
            known.index(name).is_none_or(|index| *hit && !known.hit[index])
        };
        Self::new(self.iter().filter(is_new))
    }
}

impl From<BTreeMap<String, bool>> for Points {
    fn from(points: BTreeMap<String, bool>) -> Self {
        Self { hit: points.values().collect(), names: points.into_keys().collect() }
    }
}

impl From<Points> for BTreeMap<String, bool> {
    fn from(points: Points) -> Self {
        points.iter().collect()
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

/// The units whose opcodes count only on a machine that has them.
const ADDED: [Unit; 2] = [Unit::Custom, Unit::Tensor];
/// For a machine with each set of those, which has a bit for each.
static UNTOUCHED: LazyLock<[Coverage; 1 << ADDED.len()]> =
    LazyLock::new(|| std::array::from_fn(untouched));

/// Every opcode and modifier, with none hit.
fn untouched(added: usize) -> Coverage {
    let is_there =
        |unit| ADDED.iter().position(|&it| it == unit).is_none_or(|bit| added >> bit & 1 != 0);
    let all = Opcode::ALL.iter().filter(|it| is_there(it.spec().unit));
    let opcodes = all.clone().map(|opcode| (opcode.spec().mnemonic.to_owned(), false));
    let choices = all.flat_map(|&opcode| {
        modifiers(opcode).flat_map(move |span| {
            values(opcode, span).iter().map(move |value| (choice(opcode, span, value), false))
        })
    });
    let (opcodes, modifiers) = (Points::new(opcodes), Points::new(choices));
    Coverage { covers: Points::default(), opcodes, modifiers }
}

impl Coverage {
    /// The coverage of one run.
    pub(crate) fn of(
        config: &Config,
        covers: &[Cover],
        code: &[Instruction],
        marks: &Executed,
    ) -> Self {
        let covers = covers.iter().map(|it| (format!("{}.{}", it.module, it.name), it.hit));
        let added =
            ADDED.iter().rfold(0, |set, &it| set << 1 | usize::from(config.lacks(it).is_none()));
        let untouched = UNTOUCHED[added].clone();
        let mut coverage = Self { covers: Points::new(covers), ..untouched };
        let mut seen = HashSet::new();
        for pc in marks.issued.iter_ones() {
            let Some(opcode) = code[pc].opcode() else { continue };
            // A thread that executes these ends the launch, so to issue one is all that is asked.
            if !marks.executed[pc] && !matches!(opcode, Opcode::Trap | Opcode::Overflow) {
                continue;
            }
            coverage.opcodes.mark(opcode.spec().mnemonic);
            for span in modifiers(opcode) {
                let bits = code[pc].bits(span);
                if seen.insert((opcode, span.low, bits))
                    && let Some(value) = values(opcode, span).get(bits as usize)
                {
                    coverage.modifiers.mark(&choice(opcode, span, value));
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

    /// The least that has the same effect as this when it is merged into `known`.
    pub(crate) fn beyond(&self, known: &Self) -> Self {
        Self {
            covers: self.covers.beyond(&known.covers),
            opcodes: self.opcodes.beyond(&known.opcodes),
            modifiers: self.modifiers.beyond(&known.modifiers),
        }
    }
}

/// The name of the point for one value of a modifier.
fn choice(opcode: Opcode, span: Span, value: &str) -> String {
    format!("{} {}={value}", opcode.spec().mnemonic, span.name)
}

/// The fields of an instruction that are flags or enumerations.
fn modifiers(opcode: Opcode) -> impl Iterator<Item = Span> {
    opcode.spec().fields().filter(|span| span.width == 1 || !span.names.is_empty())
}

/// The legal values of such a field, in the order of their encodings.
fn values(opcode: Opcode, span: Span) -> &'static [&'static str] {
    match span.names {
        [] => &["off", "on"],
        names if (opcode, span) == (Opcode::Mma, field::B_KIND.span) => {
            &names[..OperandKind::Immediate as usize]
        }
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
pub(crate) struct Executed {
    /// A bit for each pc that a warp has issued.
    issued: Arc<BitVec<AtomicUsize>>,
    /// A bit for each pc at which the guard held in some thread.
    executed: Arc<BitVec<AtomicUsize>>,
}

impl Executed {
    pub fn new(code: &[Instruction]) -> Self {
        let unmarked = || Arc::new(BitVec::repeat(false, code.len()));
        Self { issued: unmarked(), executed: unmarked() }
    }
}

impl Observer for Executed {
    fn begin(&mut self, _: &Launch, _: &Memory) {}

    fn event(&mut self, _: u64, event: &Event) -> Result<(), Mismatch> {
        if let Event::Issue { pc, executed, .. } = *event
            && (pc as usize) < self.issued.len()
        {
            self.issued.set_aliased(pc as usize, true);
            if executed != 0 {
                self.executed.set_aliased(pc as usize, true);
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
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn only_what_a_thread_executed_counts_and_the_rest_are_holes() {
        let upward = Instruction::new(Opcode::Fadd).with(field::ROUNDING, Rounding::Up);
        let code = [upward, Instruction::new(Opcode::Fmul), Instruction::new(Opcode::Ffma)];
        let mut marks = Executed::new(&code);
        for (pc, executed) in [(0, 1), (1, 0)] {
            marks.event(0, &Event::Issue { warp: 0, pc, active: 1, executed }).unwrap();
        }
        let coverage = Coverage::of(&Config::tiny(), &[], &code, &marks);
        let opcodes = Opcode::ALL.iter().filter(|it| !ADDED.contains(&it.spec().unit)).count();
        assert_eq!((coverage.opcodes.hit(), coverage.opcodes.total()), (1, opcodes));
        let holes: Vec<&str> = coverage.modifiers.holes().collect();
        assert!(holes.contains(&"fadd rounding=rz") && holes.contains(&"fadd ftz=on"));
        assert!(!holes.contains(&"fadd rounding=rp") && !holes.contains(&"fadd ftz=off"));
    }

    #[test]
    fn merging_only_what_is_new_gives_the_union() {
        fn property(known: Vec<(u8, bool)>, later: Vec<(u8, bool)>) -> bool {
            let points = |list: &[(u8, bool)]| {
                Points::new(list.iter().map(|&(name, hit)| ((name % 4).to_string(), hit)))
            };
            let union = points(&[&known[..], &later].concat());
            let (known, later) = (points(&known), points(&later));
            [later.beyond(&known), later].iter().all(|added| {
                let mut merged = known.clone();
                merged.merge(added);
                merged == union && added.beyond(&merged).total() == 0
            })
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(12, 1));
        check.quickcheck(property as fn(_, _) -> bool);
    }
}
