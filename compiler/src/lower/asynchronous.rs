//! `cp.async` and `mbarrier`. A copy is done at once, so there is never one to wait for.
//!
//! A barrier object is two words of shared memory. The first has the phase in its top bit, and below that the
//! arrivals that are still awaited. The second has the arrivals that each phase expects. The state that an arrival
//! gives is the first word as it was.

use heddle_isa::field::{Atomic, Compare, Space};

use super::atomic::Cell;
use super::memory::{Access, SCOPES};
use super::number::{Number, Term};
use super::{Lowered, Lowering};
use crate::ptx::{StateSpace, Type};

const PHASE: u64 = 1 << 31;
const BYTE: Type = Type { bits: 8, ..Type::U32 };

/// Copies so many `words`, but only the first `wanted` bytes come from global memory. The rest are zeros.
fn copy<'a>(to: Number<'a>, from: Number<'a>, words: u32, wanted: Number<'a>) {
    let code = to.code;
    let [target, source] = [(StateSpace::Shared, to), (StateSpace::Global, from)]
        .map(|(space, address)| Access::plain(space, Type::U32, words, address));
    if wanted.known() == Some(u64::from(4 * words)) {
        return target.store(&source.load(false));
    }
    let [partly, again, after] = [(); 3].map(|()| code.add_block());
    code.branch(wanted.is(Compare::Lt, u64::from(4 * words)), partly);
    target.store(&source.load(false));
    code.jump(after);

    code.enter(partly);
    target.store(&vec![0.beside(to); words as usize]);
    let done = code.variable(Type::U32);
    code.set(done, 0.beside(done));
    code.jump(again);
    code.enter(again);
    code.branch(done.is(Compare::Ge, wanted), after);
    let byte = Access::plain(StateSpace::Global, BYTE, 1, from + done).load(false);
    Access::plain(StateSpace::Shared, BYTE, 1, to + done).store(&byte);
    code.set(done, done + 1);
    code.jump(again);
    code.enter(after);
}

/// Counts arrivals, and begins the next phase if they are the last. Gives the state.
fn arrive<'a>(barrier: Cell<'a>, count: Number<'a>) -> Number<'a> {
    let (code, state) = (count.code, barrier.change(Atomic::Add, &[-count]));
    let after = code.add_block();
    code.branch((state & (PHASE - 1)).is(Compare::Ne, count), after);
    let expected = barrier.next().read();
    barrier.change(Atomic::Add, &[expected + PHASE]);
    code.jump(after);
    code.enter(after);
    state
}

impl<'a> Lowering<'a, '_> {
    fn barrier_object(&mut self, index: usize) -> Lowered<Cell<'a>> {
        let named = self.modifiers.one_of(&["shared", "shared::cta"]).map(|_| StateSpace::Shared);
        self.modifiers.require(&["b64"])?;
        let space = if named.is_some() { Space::Shared } else { Space::Generic };
        Ok(Cell { space, address: self.address(index, named)?, volatile: false })
    }

    pub(super) fn copy_asynchronously(&mut self) -> Lowered {
        if let Some(other) = self.modifiers.one_of(&["bulk", "reduce"]) {
            return Err(self.modifiers.unsupported(other));
        }
        self.modifiers.require(&["async"])?;
        match self.modifiers.require(&[
            "ca",
            "cg",
            "commit_group",
            "wait_group",
            "wait_all",
            "mbarrier",
        ])? {
            "commit_group" | "wait_all" => return Ok(()),
            "wait_group" => return self.source(0, Type::U32).map(drop),
            "mbarrier" => {
                self.modifiers.require(&["arrive"])?;
                let barrier = self.barrier_object(0)?;
                // Otherwise it would first add the arrival that it is about to make.
                if self.modifiers.take("noinc") {
                    self.order("cta");
                    arrive(barrier, self.code.literal(1, Type::U32));
                }
                return Ok(());
            }
            _ => {}
        }
        self.modifiers.require(&["shared", "shared::cta"])?;
        self.modifiers.require(&["global"])?;
        self.modifiers.one_of(&["L2::64B", "L2::128B", "L2::256B"]);
        let to = self.address(0, Some(StateSpace::Shared))?;
        let from = self.address(1, Some(StateSpace::Global))?;
        let size = self.source(2, Type::U32)?;
        let Some(bytes @ (4 | 8 | 16)) = size.known() else {
            return Err(self.expected("a size of 4, 8 or 16"));
        };
        let has_policy = self.modifiers.take("L2::cache_hint");
        let wanted = match self.statement.operands.get(3..).unwrap_or_default() {
            rest if rest.len() <= has_policy.into() => size,
            // It is a number of bytes, or else a predicate that says to read none.
            _ => self
                .source(3, Type::U32)
                .or_else(|_| self.source_flag(3).map(|it| size.unless(it, 0)))?,
        };
        if has_policy {
            self.source(self.operands_used, Type::U64)?;
        }
        copy(to, from, bytes as u32 / 4, wanted);
        Ok(())
    }

    pub(super) fn barrier_in_memory(&mut self) -> Lowered {
        if let Some(other) = self.modifiers.one_of(&["expect_tx", "complete_tx", "shared::cluster"])
        {
            return Err(self.modifiers.unsupported(other));
        }
        let actions =
            ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count"];
        let action = self.modifiers.require(&actions)?;
        self.modifiers.one_of(&["release", "acquire", "relaxed"]);
        self.modifiers.one_of(SCOPES);
        let given = self.statement.operands.len();
        match action {
            "init" => {
                let (barrier, count) = (self.barrier_object(0)?, self.source(1, Type::U32)?);
                [barrier, barrier.next()]
                    .iter()
                    .for_each(|it| _ = it.change(Atomic::Exchange, &[count]));
                Ok(())
            }
            "inval" => self.barrier_object(0).map(drop),
            "pending_count" => {
                self.modifiers.require(&["b64"])?;
                let state = self.source(1, Type::U64)?;
                self.result(state.lower() & (PHASE - 1), Type::U32)
            }
            "arrive" | "arrive_drop" => {
                self.modifiers.take("noComplete");
                let barrier = self.barrier_object(1)?;
                let count = if given > 2 {
                    self.source(2, Type::U32)?
                } else {
                    self.code.literal(1, Type::U32)
                };
                self.order("cta");
                if action == "arrive_drop" {
                    barrier.next().change(Atomic::Add, &[-count]);
                }
                self.result(arrive(barrier, count).resize(64), Type::U64)
            }
            _ => {
                let barrier = self.barrier_object(1)?;
                let awaited = match self.modifiers.take("parity") {
                    true => self.source(2, Type::U32)? << 31,
                    false => self.source(2, Type::U64)?.lower(),
                };
                if action == "try_wait" && given > 3 {
                    self.source(3, Type::U32)?;
                }
                let has_ended = (barrier.read() ^ awaited).signed().is(Compare::Lt, 0);
                self.order("cta");
                self.result(self.code.number(has_ended, Type::PREDICATE), Type::PREDICATE)
            }
        }
    }
}
