//! Rewrites the code so that values without a place live elsewhere: a word in local memory, a flag
//! in a word, and a constant nowhere, since it can be made again.
//!
//! A value is first cut into pieces, each of which serves uses that are close together. A piece
//! that finds no place either is cut into brief ones, which serve one operation and always fit.

use std::collections::{HashMap, HashSet};

use heddle_isa::field::{self, Compare, Space};
use heddle_isa::{Instruction, Location, Opcode, SourceError, abi};

use crate::ir::{Block, Class, Effect, Function, Operand, Operation, Ranges, Track, Value, Values};

/// How many operations may lie between two uses of one piece.
const REACH: usize = 12;
/// How many of the latest slots a value tries to share before it takes a new one.
const SLOTS_TRIED: usize = 256;

/// Where a spilled value is kept.
#[derive(Clone)]
enum Home {
    /// A base and an offset in local memory.
    Memory(Operand, u32),
    Word(Value),
    Recomputed(Operation),
}

impl Home {
    fn access(opcode: Opcode, offset: u32, sources: &[Operand]) -> Operation {
        let code = Instruction::new(opcode).with(field::SPACE, Space::Local);
        Operation::new(code.with(field::B_IMMEDIATE, offset), sources)
    }

    fn load(&self, target: Value, location: Location) -> Operation {
        match self {
            Self::Memory(base, offset) => {
                Self::access(Opcode::Ld, *offset, &[*base]).giving(target)
            }
            Self::Word(word) => Operation::of(Opcode::Isetp, &[(*word).into(), Operand::ZERO])
                .with(field::COMPARE, Compare::Ne)
                .setting(target),
            Self::Recomputed(recipe) => Operation::new(recipe.code, &recipe.sources).giving(target),
        }
        .at(location)
    }

    fn store(&self, source: Value, location: Location) -> Option<Operation> {
        let store = match self {
            Self::Memory(base, offset) => {
                Self::access(Opcode::St, *offset, &[*base, source.into()])
            }
            Self::Word(word) => Operation::of(Opcode::Sel, &[Operand::ZERO, Operand::Immediate(1)])
                .given(Operand::Not(source))
                .giving(*word),
            Self::Recomputed(_) => return None,
        };
        Some(store.at(location))
    }

    /// Whether the operation is a load or store of this home.
    fn is_moved_by(&self, operation: &Operation, value: Value) -> bool {
        let same = |other: Operation| {
            (other.code, &other.sources, &other.results, other.guard)
                == (operation.code, &operation.sources, &operation.results, operation.guard)
        };
        let at = operation.location;
        same(self.load(value, at)) || self.store(value, at).is_some_and(same)
    }
}

/// The words whose only definition reads no value, with those definitions.
pub fn recomputable(function: &Function) -> HashMap<Value, &Operation> {
    let mut writes = vec![0u32; function.values.count()];
    function.operations().flat_map(Operation::definitions).for_each(|v| writes[v.index()] += 1);
    let recipes = function.operations().filter(|operation| {
        let is_cheap = matches!(operation.opcode(), Opcode::Mov | Opcode::S2r);
        is_cheap && operation.effect == Effect::Pure && operation.uses().next().is_none()
    });
    let named = recipes.filter_map(|recipe| Some((*recipe.results.first()?, recipe)));
    named.filter(|(value, _)| writes[value.index()] == 1).collect()
}

pub struct Spiller {
    base: Operand,
    start: u32,
    end: u32,
    /// The home of the value that each piece is part of.
    pieces: HashMap<Value, Home>,
    brief: HashSet<Value>,
}

impl Spiller {
    pub fn new(base: Operand, start: u32) -> Self {
        Self { base, start, end: start, pieces: HashMap::new(), brief: HashSet::new() }
    }

    pub fn bytes(&self) -> u32 {
        self.end - self.start
    }

    pub fn is_brief(&self, value: Value) -> bool {
        self.brief.contains(&value)
    }

    pub fn make_brief(&mut self, value: Value) -> Value {
        self.brief.insert(value);
        value
    }

    pub fn spill(
        &mut self,
        function: &mut Function,
        evicted: &[Value],
        ranges: &Ranges,
    ) -> Result<(), SourceError> {
        let mut recipes: HashMap<Value, Operation> =
            recomputable(function).into_iter().map(|(value, op)| (value, op.clone())).collect();
        let mut slots: Vec<Track> = Vec::new();
        let mut homes = HashMap::new();
        for &value in evicted {
            let home = if let Some(home) = self.pieces.get(&value) {
                home.clone()
            } else if let Some(recipe) = recipes.remove(&value) {
                Home::Recomputed(recipe)
            } else if function.values.class(value) == Class::Flag {
                Home::Word(function.values.create(Class::Word))
            } else {
                let mut recent = (0..slots.len()).rev().take(SLOTS_TRIED);
                let slot = recent.find(|&slot| slots[slot].admits(ranges.of(value)));
                let slot = slot.unwrap_or(slots.len());
                slots.resize_with(slots.len().max(slot + 1), Track::default);
                slots[slot].insert(value, ranges.of(value));
                Home::Memory(self.base, self.end + 4 * slot as u32)
            };
            homes.insert(value, home);
        }
        self.end += 4 * slots.len() as u32;
        if self.end as usize > abi::MAX_LOCAL_BYTES {
            return Err(function.error(format!(
                "with its spilled registers the kernel needs more than {} bytes of local memory",
                abi::MAX_LOCAL_BYTES
            )));
        }
        for block in &mut function.blocks {
            let (values, held) = (&mut function.values, HashMap::new());
            Rewriter { spiller: self, homes: &homes, values, held, output: Vec::new() }
                .block(block);
        }
        Ok(())
    }
}

/// Spills values in one block.
struct Rewriter<'a> {
    spiller: &'a mut Spiller,
    homes: &'a HashMap<Value, Home>,
    values: &'a mut Values,
    /// The latest piece of each value, and how many operations had been written at its last use.
    held: HashMap<Value, (Value, usize)>,
    output: Vec<Operation>,
}

impl Rewriter<'_> {
    fn block(mut self, block: &mut Block) {
        for operation in std::mem::take(&mut block.operations) {
            self.operation(operation);
        }
        let location = block.location;
        let test = |flag| self.read(flag, location).into();
        block.condition = block.condition.map(|condition| condition.substitute(test));
        block.operations = self.output;
    }

    fn is_piece(&self, value: Value) -> bool {
        self.spiller.pieces.contains_key(&value)
    }

    fn new_piece(&mut self, value: Value) -> Value {
        let piece = self.values.like(value);
        if self.is_piece(value) {
            self.spiller.make_brief(piece);
        } else {
            self.spiller.pieces.insert(piece, self.homes[&value].clone());
            self.held.insert(value, (piece, self.output.len()));
        }
        piece
    }

    /// A value that has the contents of this one now.
    fn read(&mut self, value: Value, location: Location) -> Value {
        let Some(home) = self.homes.get(&value) else { return value };
        if let Some((piece, last)) = self.held.get_mut(&value)
            && self.output.len() - *last <= REACH
        {
            *last = self.output.len();
            return *piece;
        }
        let piece = self.new_piece(value);
        self.output.push(home.load(piece, location));
        piece
    }

    fn operation(&mut self, mut operation: Operation) {
        let (homes, location) = (self.homes, operation.location);
        let mut mentioned = operation.uses().chain(operation.definitions());
        // The old loads and stores of a piece give way to those of its brief pieces.
        if mentioned.any(|v| homes.get(&v).is_some_and(|home| home.is_moved_by(&operation, v))) {
            return;
        }
        drop(mentioned);
        // A copy to or from a spilled word is the store or load itself.
        if let Some((target, Operand::Value(source))) = operation.as_copy()
            && operation.guard == Operand::TRUE
        {
            match (homes.get(&target), homes.get(&source)) {
                (None, Some(home)) => return self.output.push(home.load(target, location)),
                (Some(home), None) => {
                    self.held.remove(&target);
                    return self.output.extend(home.store(source, location));
                }
                _ => {}
            }
        }

        if operation.callee().is_some() {
            self.held.clear();
        }
        let mut read = HashMap::new();
        for value in operation.uses() {
            read.entry(value).or_insert_with(|| self.read(value, location));
        }
        for operand in operation.operands_mut() {
            *operand = operand.substitute(|value| read[&value].into());
        }
        let kept = operation.kept;
        let mut stores = Vec::new();
        for (index, value) in operation.definitions_mut().enumerate() {
            if let Some(home) = homes.get(value) {
                *value = if kept >> index & 1 != 0 { read[value] } else { self.new_piece(*value) };
                stores.extend(home.store(*value, location));
            }
        }
        self.output.push(operation);
        self.output.extend(stores);
    }
}
