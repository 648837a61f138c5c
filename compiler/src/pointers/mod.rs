//! Makes an access fault if its whole 64-bit address is outside device memory.
//!
//! The hardware sees only a pointer's lower word. A pointer is *foreign* if its upper word is not
//! the device's, and its lower word may then belong to some unrelated buffer. So the code *checks*
//! the pointer: it compares the upper word, and gives the hardware [`abi::FOREIGN`] if that differs.
//! Arithmetic on pointers keeps all 64 bits, so one may leave device memory and come back.
//!
//! Most checks can be left out, and with them the work on upper words. Device memory fills only a
//! part of the 4 GiB that a word can name, so near it the lower word faults wherever the whole
//! address would. A pointer is known to be near in three ways.
//!
//! - Its span says so. In `a[threadIdx.x]`, `a` is the device's and the index is below 1,024.
//! - It is a short step from a pointer that an earlier access has used without a fault.
//! - It takes short steps round a loop that uses it on every trip. Then it needs a check only
//!   before the loop.
//!
//! A load does no harm, so one through a pointer that was itself just loaded goes first, and the check
//! follows while it waits. Walking a list or a tree is then no slower for being checked.

mod bounds;
mod span;
mod values;

use std::collections::{BTreeMap, HashMap};

pub use bounds::Bounds;
use heddle_isa::abi::{self, launch};
use heddle_isa::field::{self, Compare, Space};
use heddle_isa::{ConstantAddress, Location, Opcode};
use span::Span;
use values::{Pair, Step, Values};

use crate::Options;
use crate::ir::{self, Class, Dominators, Effect, Function, Link, Operand, Operation, Value};

/// Pointers that differ by a constant in this span share one check. It cannot carry a foreign
/// pointer, a null one or [`abi::FOREIGN`] into device memory, which starts at 64 KiB.
const OFFSETS: Span = Span { min: -0x7000, max: 0x7000 };
/// A foreign pointer whose lower word is below this keeps it, so that a null pointer is named so.
const NULL_END: u32 = 0x8000;
/// How far a step may go without reaching from one of the generic windows into the next.
const GENERIC_STEP: i64 = 1 << (abi::WINDOW_BITS - 2);
/// Bounds each search: through the accesses that may vouch for a pointer, the steps of one trip round
/// a loop, and the loops that hand a pointer on. Past it, the pointer is simply checked.
const PATIENCE: usize = 16;

/// A block, and how many of its operations come first.
type Place = (usize, usize);

/// A load, store or atomic through a pointer.
#[derive(Clone, Copy)]
struct Access {
    place: Place,
    /// Whether it is in the global space, and so cannot reach shared or local memory.
    is_global: bool,
}

/// What is to change in the function.
#[derive(Default)]
struct Edits {
    inserted: BTreeMap<Place, Vec<Operation>>,
    /// The operations that take the place of each [`Link::Address`].
    replaced: Vec<(Place, Operation)>,
    /// A block's parameter gets another word from an edge: the block, the parameter's number among
    /// those of the block, the block that the edge leaves, and the word.
    arguments: Vec<(usize, usize, usize, Operand)>,
    vouching: Vec<Place>,
}

struct Checker<'a> {
    function: &'a Function,
    values: Values<'a>,
    dominators: Dominators,
    /// For each block, its edges: where each comes from, and its arguments.
    incoming: Vec<Vec<(usize, &'a [Operand])>>,
    /// The first place at which each value can be read.
    homes: Vec<Place>,
    steps: HashMap<Pair, Step>,
    /// Each pointer that is one of [`OFFSETS`] from another: that other, its *root*, and the offset.
    roots: HashMap<Pair, (Pair, i64)>,
    /// By root, the first access of each block.
    accesses: HashMap<Pair, Vec<Access>>,
    /// The word for a root, in the global space or the generic, wherever the root can be read.
    words: HashMap<(Pair, bool), Operand>,
    /// How many loops the check of a pointer is being moved back through.
    depth: usize,
    new_values: ir::Values,
    edits: Edits,
}

/// Replaces each [`Link::Address`] by the word that the hardware is to get. The function must be
/// in single-assignment form, and not yet simplified.
pub fn check(function: &mut Function, options: &Options) {
    if !function.operations().any(|operation| operation.link == Some(Link::Address)) {
        return;
    }
    let mut checker = Checker::new(function, options);
    for (index, block) in function.blocks.iter().enumerate() {
        for (at, operation) in block.operations.iter().enumerate() {
            if operation.link == Some(Link::Address) {
                checker.replace((index, at), operation);
            }
        }
    }

    let Checker { new_values, edits, .. } = checker;
    function.values = new_values;
    for ((block, at), operation) in edits.replaced {
        function.blocks[block].operations[at] = operation;
    }
    for (block, at) in edits.vouching {
        let access = &mut function.blocks[block].operations[at];
        access.vouches = true;
        // No store may now move ahead of it.
        if access.effect == Effect::Fetch {
            access.effect = Effect::Load;
        }
    }
    for (block, number, source, word) in edits.arguments {
        let edges = function.blocks[source].edges.iter_mut();
        edges.filter(|edge| edge.target == block).for_each(|edge| edge.arguments[number] = word);
    }
    let mut inserted = edits.inserted;
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let old = std::mem::take(&mut block.operations).into_iter().map(Some).chain([None]);
        for (at, operation) in old.enumerate() {
            block.operations.extend(inserted.remove(&(index, at)).into_iter().flatten());
            block.operations.extend(operation);
        }
    }
}

fn is_global(operation: &Operation) -> bool {
    operation.get(field::SPACE) == Space::Global
}

impl<'a> Checker<'a> {
    fn new(function: &'a Function, options: &'a Options) -> Self {
        let mut incoming = vec![Vec::new(); function.blocks.len()];
        for (index, block) in function.blocks.iter().enumerate() {
            block.edges.iter().for_each(|it| incoming[it.target].push((index, &*it.arguments)));
        }
        let values = Values::new(function, &incoming, options);
        let mut roots = HashMap::new();
        for &(pointer, Step { base, by }) in &values.steps {
            let (root, offset) = roots.get(&base).copied().unwrap_or((base, 0));
            let offset = Some(by + Span::exactly(offset)).filter(|it| it.is_within(OFFSETS));
            roots.extend(offset.and_then(Span::known).map(|offset| (pointer, (root, offset))));
        }
        let mut checker = Self {
            function,
            dominators: Dominators::new(function),
            incoming,
            homes: vec![(0, 0); function.values.count()],
            steps: values.steps.iter().copied().collect(),
            values,
            roots,
            accesses: HashMap::new(),
            words: HashMap::new(),
            depth: 0,
            new_values: function.values.clone(),
            edits: Edits::default(),
        };
        checker.find_homes_and_accesses();
        checker
    }

    fn find_homes_and_accesses(&mut self) {
        let mut pointers: HashMap<Operand, Pair> = HashMap::new();
        for (index, block) in self.function.blocks.iter().enumerate() {
            block.parameters.iter().for_each(|value| self.homes[value.index()] = (index, 0));
            for (at, operation) in block.operations.iter().enumerate() {
                operation.definitions().for_each(|it| self.homes[it.index()] = (index, at + 1));
                if operation.link == Some(Link::Address) {
                    let pointer = [operation.sources[0], operation.sources[1]];
                    pointers.insert(operation.results[0].into(), pointer);
                } else if operation.has_address()
                    && let Some(&pointer) = pointers.get(&operation.sources[0])
                {
                    let accesses = self.accesses.entry(self.root(pointer).0).or_default();
                    if accesses.last().is_none_or(|last| last.place.0 != index) {
                        accesses
                            .push(Access { place: (index, at), is_global: is_global(operation) });
                    }
                }
            }
        }
    }

    fn root(&self, pointer: Pair) -> (Pair, i64) {
        self.roots.get(&pointer).copied().unwrap_or((pointer, 0))
    }

    fn replace(&mut self, place: Place, address: &Operation) {
        let pointer = [address.sources[0], address.sources[1]];
        let word =
            self.word(pointer, Access { place, is_global: is_global(address) }, address.location);
        let copy = self.new_values.copy(address.results[0], word, address.location);
        self.edits.replaced.push((place, copy));
    }

    /// The word that the hardware is to get for a pointer, in an access at this place.
    fn word(&mut self, pointer: Pair, access: Access, location: Location) -> Operand {
        let (root, offset) = self.root(pointer);
        let wide = self.values.pair(root);
        if wide.is_pointer && (wide.span + OFFSETS).is_within(self.near(access.is_global)) {
            return pointer[0];
        }
        if let Some(&Step { base, by }) = self.steps.get(&root)
            && let Some(earlier) = self.voucher(self.root(base).0, by, access)
        {
            self.edits.vouching.push(earlier);
            return pointer[0];
        }

        let key = (root, access.is_global);
        let word = match self.words.get(&key).copied() {
            Some(word) => word,
            None if self.check_after_load(root, location).is_some() => root[0],
            None => {
                self.depth += 1;
                let is_checked = self.depth <= PATIENCE
                    && self.check_before_loop(root, access.is_global, location).is_some();
                self.depth -= 1;
                if is_checked { root[0] } else { self.checked(root, wide.is_pointer, location) }
            }
        };
        self.words.insert(key, word);
        if word == root[0] {
            return pointer[0];
        }
        let sum = Operation::of(Opcode::Iadd, &[word, Operand::Immediate(offset as u32)]);
        self.insert(access.place, sum.at(location), Class::Word)
    }

    /// The device addresses at which the lower word faults wherever the whole address would.
    fn near(&self, is_global: bool) -> Span {
        let below = i64::from(self.values.memory_bytes()) - (1 << 32);
        Span { min: if is_global { below } else { -2 * GENERIC_STEP }, max: u32::MAX.into() }
    }

    /// An access through `root` that always comes before `access`, and from which a step of `by`
    /// stays near device memory.
    fn voucher(&self, root: Pair, by: Span, access: Access) -> Option<Place> {
        let vouches = |earlier: &&Access| {
            let reach = match earlier.is_global && access.is_global {
                true => -self.near(true).min / 2,
                false => GENERIC_STEP,
            };
            earlier.place < access.place
                && self.dominators.dominates(earlier.place.0, access.place.0)
                && by.is_within(Span { min: -reach, max: reach })
        };
        self.accesses.get(&root)?.iter().take(PATIENCE).find(vouches).map(|it| it.place)
    }

    fn end_of(&self, block: usize) -> Place {
        (block, self.function.blocks[block].operations.len())
    }

    /// If a pointer takes short steps round a loop that uses it on every trip, sees that it is
    /// checked as it enters the loop.
    fn check_before_loop(&mut self, pointer: Pair, is_global: bool, at: Location) -> Option<()> {
        let head = self.homes[pointer[0].value()?.index()].0;
        let parameters = &self.function.blocks[head].parameters;
        let number = |word: Operand| parameters.iter().position(|&it| word == it.into());
        let numbers = [number(pointer[0])?, number(pointer[1])?];
        let edges = self.incoming[head].iter().map(|&(from, it)| (from, numbers.map(|n| it[n])));
        let (entries, latches): (Vec<_>, Vec<_>) = edges.partition(|&(from, _)| from < head);

        let voucher = |&(latch, next): &(usize, Pair)| {
            let end = Access { place: self.end_of(latch), is_global };
            self.voucher(pointer, self.distance(pointer, next)?, end)
        };
        let vouchers: Vec<Place> = latches.iter().map(voucher).collect::<Option<_>>()?;
        let is_used_at_once = vouchers.first()?.0 == head;
        for (source, first) in entries {
            let word = self.word(first, Access { place: self.end_of(source), is_global }, at);
            // The checked word can stand in for the real one only if a fault is sure to follow.
            if word != first[0] {
                self.edits
                    .arguments
                    .push(is_used_at_once.then_some((head, numbers[0], source, word))?);
            }
        }
        self.edits.vouching.extend(vouchers);
        Some(())
    }

    /// The sum of the steps that lead from one pointer to another.
    fn distance(&self, from: Pair, mut to: Pair) -> Option<Span> {
        let mut sum = Span::exactly(0);
        for _ in 0..PATIENCE {
            let (root, offset) = self.root(to);
            sum = sum + Span::exactly(offset);
            if root == from {
                return Some(sum);
            }
            let step = self.steps.get(&root)?;
            (to, sum) = (step.base, sum + step.by);
        }
        None
    }

    /// If a pointer is loaded, and its first use is a load in the same block, follows that with an access
    /// that only the threads with a foreign pointer make, and that faults.
    fn check_after_load(&mut self, pointer: Pair, location: Location) -> Option<()> {
        let [low, high] = pointer.map(|word| Some(self.homes[word.value()?.index()]));
        let ((block, after), first) = (low?, self.accesses.get(&pointer)?.first()?.place);
        let loads = |at: usize| {
            let operation = &self.function.blocks[block].operations[at];
            operation.opcode() == Opcode::Ld && operation.effect != Effect::Fence
        };
        if low != high || first.0 != block || !loads(after.checked_sub(1)?) || !loads(first.1) {
            return None;
        }
        let place = (block, first.1 + 1);
        let guard = self.is_foreign(pointer, false, place, location);
        let access = Operation::of(Opcode::Ld, &[Operand::Immediate(abi::FOREIGN)])
            .with(field::SPACE, Space::Global);
        let access = Operation { guard, vouches: true, ..access.at(location) };
        self.edits.inserted.entry(place).or_default().push(access);
        Some(())
    }

    /// Checks a pointer as soon as it is computed, so that no loop that only uses it repeats that.
    fn checked(&mut self, [low, high]: Pair, is_not_null: bool, location: Location) -> Operand {
        let home = |word: Operand| word.value().map_or((0, 0), |value| self.homes[value.index()]);
        // A routine's first operation takes its arguments, and must stay the first.
        let is_entry = |operation: &Operation| operation.link == Some(Link::Entry);
        let start = self.function.blocks[0].operations.iter().position(is_entry);
        let place = home(low).max(home(high)).max((0, start.map_or(0, |at| at + 1)));

        let is_foreign = self.is_foreign([low, high], is_not_null, place, location);
        let choice = Operation::of(Opcode::Sel, &[low, Operand::Immediate(abi::FOREIGN)]);
        self.insert(place, choice.given(!is_foreign).at(location), Class::Word)
    }

    /// A flag for the threads whose pointer is foreign, and not null.
    fn is_foreign(
        &mut self,
        [low, high]: Pair,
        is_not_null: bool,
        place: Place,
        at: Location,
    ) -> Operand {
        let test =
            |how, a, b| Operation::of(Opcode::Isetp, &[a, b]).with(field::COMPARE, how).at(at);
        let own = ConstantAddress { bank: abi::LAUNCH_BANK, offset: launch::POINTER_HIGH };
        let differs =
            self.insert(place, test(Compare::Ne, high, Operand::Constant(own)), Class::Flag);
        if is_not_null {
            return differs;
        }
        let is_large = test(Compare::Ge, low, Operand::Immediate(NULL_END)).given(differs);
        self.insert(place, is_large, Class::Flag)
    }

    fn insert(&mut self, place: Place, operation: Operation, class: Class) -> Operand {
        let result: Value = self.new_values.create(class);
        self.edits.inserted.entry(place).or_default().push(match class {
            Class::Word => operation.giving(result),
            Class::Flag => operation.setting(result),
        });
        result.into()
    }
}
