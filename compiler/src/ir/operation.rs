//! A machine instruction whose operands are not yet registers.

use std::ops::{Not, Range};

use heddle_isa::field::{self, Combine, Field, FieldValue, Special};
use heddle_isa::{ConstantAddress, Instruction, Location, Opcode, Slot, Unit};
use smallvec::SmallVec;

use super::Value;

/// Something that an operation reads. Any kind may stand anywhere until [`crate::select`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    /// The opposite of a flag.
    Not(Value),
    /// A word, or 0 or 1 for a flag.
    Immediate(u32),
    Constant(ConstantAddress),
    /// The stack pointer, which is the same all through a routine.
    Stack,
}

impl Operand {
    pub const ZERO: Self = Self::Immediate(0);
    pub const FALSE: Self = Self::Immediate(0);
    pub const TRUE: Self = Self::Immediate(1);

    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) | Self::Not(value) => Some(value),
            _ => None,
        }
    }

    pub fn immediate(self) -> Option<u32> {
        if let Self::Immediate(bits) = self { Some(bits) } else { None }
    }

    /// Whether a register field can name it.
    pub fn is_register(self) -> bool {
        self.value().is_some() || self == Self::ZERO || self == Self::Stack
    }

    /// Whether two words are an FP64 number that an immediate or a constant can stand for.
    pub fn is_short_pair(words: &[Self]) -> bool {
        words[0] == Self::ZERO && !words[1].is_register()
    }

    /// The operand with its value replaced, and its negation kept.
    pub fn substitute(self, replacement: impl FnOnce(Value) -> Self) -> Self {
        match self {
            Self::Value(value) => replacement(value),
            Self::Not(value) => !replacement(value),
            _ => self,
        }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

/// The opposite of a flag.
impl Not for Operand {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Value(value) => Self::Not(value),
            Self::Not(value) => Self::Value(value),
            Self::Immediate(bit) => Self::Immediate(bit ^ 1),
            Self::Constant(_) | Self::Stack => unreachable!("a word is not a flag"),
        }
    }
}

/// What an operation does besides computing its results, which limits how it may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Its results depend on its sources alone.
    Pure,
    /// It reads memory that does not change while the kernel runs.
    Fetch,
    /// Its results depend on which threads execute it, so it stays in its block.
    Convergent,
    Load,
    Store,
    /// No memory access moves across it.
    Fence,
    /// Nothing moves across it.
    Pinned,
}

/// What a `nop` stands for, where no one instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Starts a routine. It gives the return address and the arguments.
    Entry,
    /// Calls the routine with this number.
    Call(usize),
    /// Ends a routine. It takes the return address and the results.
    Return,
    /// A flag for a branch, which [`crate::converge`] decides: whether every live thread of the
    /// warp is known to be here.
    IsConverged,
    /// Likewise, whether its source is a literal.
    IsLiteral,
    /// A statement in the survey of products and sums, by the number of its role there.
    Marker(usize),
    /// The word that the hardware gets for the two words of a pointer, which [`crate::pointers`]
    /// works out.
    Address,
}

/// What a call does to its caller.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// How many registers it may change, from the first.
    pub registers: u32,
    pub predicates: u32,
    /// Whether it may be waiting for another thread, which then needs a turn.
    pub polls: bool,
    /// Whether it may stand aside and let other threads of the warp go on.
    pub stalls: bool,
}

#[derive(Clone, Debug)]
pub struct Operation {
    /// The opcode and its modifiers, with the offset of a memory access.
    pub code: Instruction,
    /// `d`, or each word of a pair or a loaded vector. Empty if nothing reads it.
    pub results: SmallVec<[Value; 4]>,
    /// `pd`.
    pub flag: Option<Value>,
    /// Those of `a`, `b`, `c` and `pq` that the opcode has, with each word of a pair, of a
    /// stored vector or of a matrix.
    pub sources: SmallVec<[Operand; 3]>,
    /// `ps`.
    pub condition: Operand,
    pub guard: Operand,
    /// Bit n is set if threads that fail the guard still need the old value of definition n.
    pub kept: u32,
    /// Whether other code relies on this access to fault if its pointer is foreign.
    pub vouches: bool,
    pub link: Option<Link>,
    pub effect: Effect,
    pub location: Location,
}

impl Operation {
    /// An operation with no results yet.
    pub fn new(code: Instruction, sources: &[Operand]) -> Self {
        let opcode = code.opcode().expect("the compiler makes only known opcodes");
        let effect = match opcode {
            Opcode::Ld | Opcode::St if code.get(field::VOLATILE) => Effect::Fence,
            Opcode::Ld => Effect::Load,
            Opcode::St => Effect::Store,
            Opcode::Ldc | Opcode::Tex | Opcode::Tex3 | Opcode::Tld4 => Effect::Fetch,
            Opcode::S2r => match code.get(field::SPECIAL) {
                Special::Clock | Special::ClockHigh => Effect::Pinned,
                Special::Live => Effect::Convergent,
                Special::Tally => Effect::Fence,
                _ => Effect::Pure,
            },
            Opcode::Shfl | Opcode::Vote | Opcode::Mma => Effect::Convergent,
            Opcode::Nop => Effect::Fence,
            _ if matches!(opcode.spec().unit, Unit::Control | Unit::Memory | Unit::Atomic) => {
                Effect::Fence
            }
            _ => Effect::Pure,
        };
        let carries = opcode.spec().slots.contains(&Slot::CarryIn);
        Self {
            code,
            results: SmallVec::new(),
            flag: None,
            sources: sources.into(),
            condition: if carries { Operand::FALSE } else { Operand::TRUE },
            guard: Operand::TRUE,
            kept: 0,
            vouches: false,
            link: None,
            effect,
            location: Location::default(),
        }
    }

    /// An operation with no modifiers and no results yet.
    pub fn of(opcode: Opcode, sources: &[Operand]) -> Self {
        Self::new(Instruction::new(opcode), sources)
    }

    pub fn linking(link: Link, sources: &[Operand]) -> Self {
        Self { link: Some(link), effect: Effect::Pinned, ..Self::of(Opcode::Nop, sources) }
    }

    pub fn with<T: FieldValue>(self, field: Field<T>, value: T) -> Self {
        Self { code: self.code.with(field, value), ..self }
    }

    pub fn given(self, condition: Operand) -> Self {
        Self { condition, ..self }
    }

    pub fn giving(mut self, result: Value) -> Self {
        self.results.push(result);
        self
    }

    pub fn setting(self, flag: Value) -> Self {
        Self { flag: Some(flag), ..self }
    }

    pub fn at(self, location: Location) -> Self {
        Self { location, ..self }
    }

    pub fn opcode(&self) -> Opcode {
        self.code.opcode().expect("the compiler makes only known opcodes")
    }

    pub fn get<T: FieldValue>(&self, field: Field<T>) -> T {
        self.code.get(field)
    }

    /// Whether its first source is an address, to which it adds an offset.
    pub fn has_address(&self) -> bool {
        self.opcode().spec().slots.contains(&Slot::Address)
    }

    /// The runs of sources that must each lie in aligned registers, once [`crate::select`] has run.
    pub fn vector_sources(&self) -> SmallVec<[Range<usize>; 3]> {
        let count = self.sources.len();
        if self.opcode() == Opcode::Mma {
            let (b, c) = (self.code.registers_in(Slot::A), count - self.code.registers_in(Slot::C));
            return [0..b, b..c, c..count].into();
        }
        if !self.opcode().reads_pairs() {
            let data = usize::from(self.has_address() || self.opcode() == Opcode::Tex3)..count;
            let is_vector = self.opcode().spec().unit.accesses_memory() && data.len() > 1;
            return is_vector.then_some(data).into_iter().collect();
        }
        let pairs = (0..count).step_by(2).map(|low| low..low + 2);
        pairs.filter(|pair| !Operand::is_short_pair(&self.sources[pair.clone()])).collect()
    }

    pub fn callee(&self) -> Option<usize> {
        if let Some(Link::Call(routine)) = self.link { Some(routine) } else { None }
    }

    /// As [`Footprint::polls`].
    pub fn polls(&self, callees: &[Footprint]) -> bool {
        self.opcode() == Opcode::Ld && self.get(field::VOLATILE)
            || self.opcode() == Opcode::Atom
            || self.callee().is_some_and(|routine| callees[routine].polls)
    }

    /// As [`Footprint::stalls`].
    pub fn stalls(&self, callees: &[Footprint]) -> bool {
        matches!(self.opcode(), Opcode::Bar | Opcode::Barn | Opcode::Yield)
            || self.callee().is_some_and(|routine| callees[routine].stalls)
    }

    /// Whether it takes or gives a carry.
    pub fn carries(&self) -> bool {
        self.opcode().spec().slots.contains(&Slot::CarryIn)
            && (self.flag.is_some() || self.condition != Operand::FALSE)
    }

    /// Whether it can be left out when nothing reads its results.
    pub fn is_removable(&self) -> bool {
        matches!(self.effect, Effect::Pure | Effect::Fetch | Effect::Convergent | Effect::Load)
            && !self.vouches
    }

    /// The target and source, if all that it does is copy.
    pub fn as_copy(&self) -> Option<(Value, Operand)> {
        match self.opcode() {
            Opcode::Mov => Some((*self.results.first()?, self.sources[0])),
            Opcode::Psetp
                if self.condition == Operand::TRUE && self.get(field::COMBINE) == Combine::And =>
            {
                Some((self.flag?, self.sources[0]))
            }
            _ => None,
        }
    }

    pub fn definitions(&self) -> impl Iterator<Item = Value> + '_ {
        self.results.iter().copied().chain(self.flag)
    }

    pub fn definitions_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.results.iter_mut().chain(&mut self.flag)
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.sources.iter_mut().chain([&mut self.condition, &mut self.guard])
    }

    /// The values that must be intact before it runs.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        let operands = self.sources.iter().chain([&self.condition, &self.guard]);
        let kept = self
            .definitions()
            .enumerate()
            .filter(|(index, _)| self.kept.unbounded_shr(*index as u32) & 1 != 0);
        operands.filter_map(|operand| operand.value()).chain(kept.map(|(_, value)| value))
    }

    /// Renames what it reads and what it writes.
    pub fn rename(&mut self, mut name: impl FnMut(Value) -> Value) {
        for operand in self.operands_mut() {
            *operand = operand.substitute(|value| name(value).into());
        }
        self.definitions_mut().for_each(|value| *value = name(*value));
    }
}
