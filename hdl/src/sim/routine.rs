//! Routines: straight lists of instructions that name no address.
//!
//! Addresses are kept beside each use of a routine, so twin lanes give the very same routine.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::bells::Bells;
use super::readers::Interests;
use super::state::Slot;
use super::tasks::{TaskId, Test};
use crate::netlist::Op;

/// Each change that waits to be told holds a register.
const MOST_NEWS: usize = 5;
/// Register allocation takes more than linear time, so a sequence is cut after so many instructions.
const LONGEST_SEQUENCE: usize = 6000;

/// The position of the instruction that made a value.
pub(super) type Local = u32;

/// An address, by its position in the list of the routine's use.
pub(super) type Reference = u32;

/// Memory that holds `width` bits, perhaps some number of strides on from the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub reference: Reference,
    pub width: usize,
    pub index: Option<(Local, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Instruction {
    Constant {
        value: u64,
        width: usize,
    },
    Compute {
        op: Op,
        width: usize,
        operands: SmallVec<[Local; 4]>,
    },
    Load(Access),
    /// Loads from the state's offset `offset`.
    LoadAt {
        offset: Local,
        width: usize,
    },
    Store {
        access: Access,
        value: Local,
    },
    /// Copies so many vectors, and gives the set of the places in a vector at which a byte has changed.
    Copy {
        to: Reference,
        from: Reference,
        vectors: usize,
    },
    /// Runs the instructions up to the matching `End` if the test passes.
    If(Local, Test),
    End,
    Call {
        routine: usize,
        record: Reference,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Address {
    State(usize),
    /// The record of a use of a routine.
    Record(Use),
}

/// One place where a routine is called.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub routine: usize,
    pub index: usize,
}

/// Each routine, after those that it calls, with the addresses of each of its uses.
pub(super) type Routines = IndexMap<Vec<Instruction>, Vec<Vec<Address>>, FxBuildHasher>;

/// Changes that readers have yet to hear of. The local is not zero if there are any, and has so many bits.
struct News {
    readers: Interests,
    change: (Local, usize),
}

/// The routine being written.
pub(super) struct Body<'a> {
    bells: &'a Bells,
    pub instructions: Vec<Instruction>,
    addresses: Vec<Address>,
    /// Values that the branches now open have computed or loaded.
    pub computed: FxHashMap<TaskId, Local>,
    pub loaded: FxHashMap<TaskId, Local>,
    news: Vec<News>,
}

impl<'a> Body<'a> {
    pub fn new(bells: &'a Bells) -> Self {
        let (instructions, addresses, computed, loaded, news) = Default::default();
        Self { bells, instructions, addresses, computed, loaded, news }
    }

    pub fn finish(mut self, routines: &mut Routines) -> Use {
        self.tell_all();
        let entry = routines.entry(self.instructions);
        let (routine, uses) = (entry.index(), entry.or_default());
        uses.push(self.addresses);
        Use { routine, index: uses.len() - 1 }
    }

    pub fn push(&mut self, instruction: Instruction) -> Local {
        self.instructions.push(instruction);
        self.instructions.len() as Local - 1
    }

    pub fn refer(&mut self, address: Address) -> Reference {
        self.addresses.push(address);
        self.addresses.len() as Reference - 1
    }

    pub fn access(&mut self, slot: Slot, index: Option<(Local, usize)>) -> Access {
        Access { reference: self.refer(Address::State(slot.offset)), width: slot.width, index }
    }

    pub fn load(&mut self, slot: Slot) -> Local {
        let access = self.access(slot, None);
        self.push(Instruction::Load(access))
    }

    pub fn compute(&mut self, op: Op, width: usize, operands: &[Local]) -> Local {
        self.push(Instruction::Compute { op, width, operands: operands.into() })
    }

    pub fn constant(&mut self, value: u64, width: usize) -> Local {
        self.push(Instruction::Constant { value, width })
    }

    /// Stores `value`, if there is no condition or it is set. If that changes anything, the readers will hear of it.
    pub fn store(
        &mut self,
        access: Access,
        mut value: Local,
        condition: Option<Local>,
        readers: &Interests,
    ) {
        let old = (condition.is_some() || !readers.is_empty())
            .then(|| self.push(Instruction::Load(access)));
        if let Some((condition, old)) = condition.zip(old) {
            value = self.compute(Op::Select, access.width, &[condition, value, old]);
        }
        self.push(Instruction::Store { access, value });
        if let Some(old) = old.filter(|_| !readers.is_empty()) {
            let change = self.compute(Op::Xor, access.width, &[old, value]);
            self.announce(readers, (change, access.width));
        }
    }

    /// Combines what a slot holds with `operand`, in place.
    pub fn update(&mut self, slot: Slot, op: Op, operand: Local) {
        let access = self.access(slot, None);
        let old = self.push(Instruction::Load(access));
        let value = self.compute(op, slot.width, &[old, operand]);
        self.push(Instruction::Store { access, value });
    }

    /// Has the readers' bells rung if `change` is not zero. That waits a while, since more news often has the same readers.
    pub fn announce(&mut self, readers: &Interests, mut change: (Local, usize)) {
        if let Some(at) = self.news.iter().position(|news| news.readers == *readers) {
            let (earlier, width) = self.news.remove(at).change;
            let width = width.max(change.1);
            change = (self.compute(Op::Or, width, &[earlier, change.0]), width);
        } else if self.news.len() == MOST_NEWS {
            let oldest = self.news.remove(0);
            self.tell(oldest);
        }
        self.news.extend((!readers.is_empty()).then(|| News { readers: readers.clone(), change }));
    }

    fn tell(&mut self, News { readers, change: (change, width) }: News) {
        let bit = if width == 1 { change } else { self.compute(Op::Any, 1, &[change]) };
        for (cluster, topics) in readers {
            let bell = self.bells.whole(cluster);
            let rung = match topics {
                1 => bit,
                _ => {
                    let topics = self.constant(topics.into(), bell.width);
                    self.compute(Op::Multiply, bell.width, &[bit, topics])
                }
            };
            self.update(bell, Op::Or, rung);
        }
    }

    fn tell_all(&mut self) {
        std::mem::take(&mut self.news).into_iter().for_each(|news| self.tell(news));
    }

    /// Starts instructions that run only if the test passes.
    pub fn begin(&mut self, tested: Local, test: Test) {
        self.tell_all();
        self.push(Instruction::If(tested, test));
    }

    pub fn end(&mut self) {
        self.tell_all();
        self.push(Instruction::End);
        self.loaded.clear();
    }

    pub fn call(&mut self, callee: Use) {
        self.tell_all();
        let record = self.refer(Address::Record(callee));
        self.push(Instruction::Call { routine: callee.routine, record });
        self.loaded.clear();
    }
}

/// A routine of many independent pieces, which is cut into several when it grows long.
pub(super) struct Sequence<'a> {
    whole: Body<'a>,
    last: Body<'a>,
}

impl<'a> Sequence<'a> {
    pub fn new(bells: &'a Bells) -> Self {
        Self { whole: Body::new(bells), last: Body::new(bells) }
    }

    /// Where to write the next piece.
    pub fn body(&mut self, routines: &mut Routines) -> &mut Body<'a> {
        if self.last.instructions.len() > LONGEST_SEQUENCE {
            let full = std::mem::replace(&mut self.last, Body::new(self.whole.bells));
            self.whole.call(full.finish(routines));
        }
        &mut self.last
    }

    pub fn finish(mut self, routines: &mut Routines) -> Use {
        if self.whole.instructions.is_empty() {
            return self.last.finish(routines);
        }
        self.whole.call(self.last.finish(routines));
        self.whole.finish(routines)
    }
}
