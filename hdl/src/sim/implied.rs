//! What else must hold when a fact does.
//!
//! Many enables are different results of one busy bit. A value that several of them need has no
//! guard among the enables, but has that bit.

use smallvec::SmallVec;

use super::tasks::{Fact, TaskId, Tasks, Test, Work};
use crate::netlist::Op;

const MOST_IMPLIED: usize = 6;

/// A wider value is data, not a set of requests, and is too seldom zero to be worth a branch.
pub(super) const WIDEST_SET: usize = 16;

/// Ascending. None stands for what cannot happen, and so implies everything.
type Consequences = Option<SmallVec<[Fact; MOST_IMPLIED]>>;

/// For each task, what follows if it is zero, and if it is not. Each fact's task is one that must have
/// been computed for that to be known, so it is safe to test.
pub(super) struct Implications(Vec<[Consequences; 2]>);

fn both(a: Consequences, b: Consequences) -> Consequences {
    let mut all = a?;
    all.extend(b?);
    all.sort_unstable();
    all.dedup();
    all.truncate(MOST_IMPLIED);
    all.shrink_to_fit();
    Some(all)
}

fn either(a: Consequences, b: Consequences) -> Consequences {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.into_iter().filter(|fact| b.contains(fact)).collect()),
        (a, b) => a.or(b),
    }
}

impl Implications {
    pub fn new(tasks: &Tasks) -> Self {
        let mut found = Self(Vec::with_capacity(tasks.list.len()));
        for id in 0..tasks.list.len() as TaskId {
            let consequences = [false, true].map(|is_set| found.derive(tasks, id, is_set));
            found.0.push(consequences);
        }
        found
    }

    fn derive(&self, tasks: &Tasks, id: TaskId, is_set: bool) -> Consequences {
        let (task, nothing) = (&tasks[id], Some(SmallVec::new()));
        let Work::Compute(op) = &task.work else { return nothing };
        let of =
            |operand: TaskId, is_set: bool| self.0[operand as usize][usize::from(is_set)].clone();
        let each = |operands: &[TaskId], join: fn(_, _) -> _| {
            operands.iter().map(|&it| of(it, is_set)).reduce(join)?
        };
        let (operands, is_bit) = (&task.operands[..], task.width == 1);
        let deeper = match (op, is_set) {
            (Op::Constant(value), _) => return nothing.filter(|_| (value.bits() > 0) == is_set),
            (Op::Not, _) if is_bit => return of(operands[0], !is_set),
            (Op::And, true) | (Op::Or | Op::Concat, false) => each(operands, both),
            (Op::Or | Op::Concat | Op::Xor, true) => each(operands, either),
            (Op::And, false) if is_bit => each(operands, either),
            (Op::Any | Op::SignExtend | Op::Reverse, _) => return of(operands[0], is_set),
            (Op::Slice(_) | Op::ShiftLeft | Op::ShiftRight | Op::Parity, true) => {
                of(operands[0], true)
            }
            (Op::Choose, _) => each(&operands[1..], either),
            (Op::Select, _) => {
                let arm = |taken, item| both(of(operands[0], taken), of(item, is_set));
                either(arm(true, operands[1]), arm(false, operands[2]))
            }
            _ => nothing,
        };
        let is_telling = is_bit || is_set && task.width <= WIDEST_SET;
        let itself = is_telling.then(|| Fact::bit(id, is_set));
        both(deeper, Some(SmallVec::from_iter(itself)))
    }

    pub fn of(&self, fact: Fact) -> &[Fact] {
        let is_set = match fact.test {
            Test::Is(value) | Test::AtLeast(value) => value > 0,
        };
        self.0[fact.task as usize][usize::from(is_set)].as_deref().unwrap_or_default()
    }
}
