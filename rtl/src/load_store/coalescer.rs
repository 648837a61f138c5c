//! The coalescer: takes an access apart into passes, one a cycle, each of which one memory can serve at once.
//!
//! It only combines masks, since [the conflicts](super::conflicts) are known already. A thread *leads* if no
//! earlier thread that is still pending is its rival, and a pass serves the leaders and their partners. Say threads
//! 0 to 3 load words 0, 32, 0 and 1 of shared memory:
//!
//! | Pass | Pending | Leaders | Served |
//! | --- | --- | --- | --- |
//! | 1 | 0, 1, 2, 3 | 0, 3 | 0, 2, 3 |
//! | 2 | 1 | 1 | 1 |
//!
//! Threads never share an atomic operation. So a pass of one serves only the leaders, and of those only the first
//! and its partners.
//!
//! In local and constant memory the words of a vector cannot be had at once, so a pass is repeated for each.
//! With fewer than four banks, that is so in every memory.
//! A pass leaves a cycle after it is formed. The coalescer stalls only while it has no credit for a memory
//! that the access needs.

use super::conflicts::Relations;
use crate::common::*;
use crate::pipeline::{ColumnWords, QUARTERS, VECTOR_BITS, quarter_of, whole_vectors};

/// A bit for each of the memories.
#[derive(Clone, Copy, Bundle)]
pub struct Memories {
    pub shared: Bit,
    /// The L1, and all that lies behind it.
    pub cached: Bit,
    pub constant: Bit,
    pub texture: Bit,
}

impl Memories {
    pub fn each(self) -> [Bit; 4] {
        [self.shared, self.cached, self.constant, self.texture]
    }

    fn zip(self, other: Self, combine: impl Fn(Bit, Bit) -> Bit) -> Self {
        let [shared, cached, constant, texture] =
            [0, 1, 2, 3].map(|n| combine(self.each()[n], other.each()[n]));
        Self { shared, cached, constant, texture }
    }
}

/// All that the coalescer must know of an access. Each mask has a bit for each of its threads.
#[derive(Clone, Bundle)]
pub struct Plan {
    pub threads: Bits,
    /// The threads whose address is in shared memory.
    pub shared: Bits,
    /// For each thread but the first.
    pub relations: Vec<Relations>,
    /// The memories that its passes go to.
    pub needs: Memories,
    /// How many words each thread has after its first: 0, 1 or 3.
    pub more_words: Bits,
    /// Each pass is repeated for each of those words.
    pub wordwise: Bit,
    pub atomic: Bit,
}

#[derive(Clone, Bundle)]
pub struct Pass {
    /// The memory that it goes to. It is none if the access has no thread, or faults.
    pub target: Memories,
    /// The first thread that it serves.
    pub first: Bits,
    /// The threads that it serves.
    pub served: Bits,
    /// The threads that are left for later passes.
    pub left: Bits,
    /// For each quarter of the columns, which word of a vector it carries.
    pub words: ColumnWords,
    /// Which of a vector's repeats it is, in an access that goes a word at a time, and otherwise 0.
    pub repeat: Bits,
    /// It is the access's last pass.
    pub last: Bit,
}

/// The threads that the next pass serves, of those that are `pending`.
#[hardware]
fn choose_threads(pending: Bits, relations: &[Relations], atomic: Bit) -> Bits {
    let unrivalled = relations.iter().map(|it| (pending.low(it.rivals.width()) & it.rivals).none());
    let leaders = pending & Bits::pack([high()].into_iter().chain(unrivalled));
    let leading = atomic.select(lowest_one(pending), leaders);
    let partnered =
        relations.iter().map(|it| (leading.low(it.partners.width()) & it.partners).any());
    let led = leading | Bits::pack([low()].into_iter().chain(partnered));
    atomic.select(leaders, pending) & led
}

/// Stage 3, pass: form the oldest access's next pass, if there are `credits` for its memories.
#[hardware]
pub fn coalesce(m: &Module, plans: Stream<Plan>, credits: Memories) -> Valid<Pass> {
    let Plan { threads, shared, relations, needs, more_words, wordwise, atomic } =
        plans.payload.clone();
    /// The threads of the oldest access that earlier passes have served.
    let served_before = m.register("served_before", threads.width(), 0);
    /// Which word of a vector is next, in an access that goes a word at a time.
    let repeat = m.register("repeat", VECTOR_BITS, 0);
    let lacking = needs.zip(credits, |need, has| plans.valid.select(need & !has, low()));
    let passing = plans.valid & !any_of(m.wire("trace_full", lacking).each());

    let pending = threads & !served_before.value();
    let served = choose_threads(pending, &relations, atomic);
    let left = pending & !served;
    let is_last_repeat = wordwise.implies(repeat.value().eq(more_words));
    let last = is_last_repeat & left.none();
    repeat.load_when(passing, (repeat.value() + 1).gate(!is_last_repeat));
    served_before.load_when(passing & is_last_repeat, (served_before.value() | served).gate(!last));
    plans.accept(passing.select(last, low()));

    let first = first_member(pending);
    let in_shared = (lowest_one(pending) & shared).any();
    let target =
        Memories { shared: needs.shared & in_shared, cached: needs.cached & !in_shared, ..needs };
    let words =
        wordwise.select([repeat.value(); QUARTERS], whole_vectors(quarter_of(first), more_words));

    m.assert("a_pass_serves_a_thread", passing.select(pending.any().implies(served.any()), high()));
    m.cover("mixed_spaces", passing & needs.shared & needs.cached);
    m.cover("waited_for_a_credit", plans.valid & !passing);
    let pass = Pass { target, first, served, left, words, repeat: repeat.value(), last };
    Valid { valid: passing, value: pass }
}
