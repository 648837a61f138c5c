//! Issue: decides which warps may go, and has the scheduler pick one. It is combinational.
//!
//! Later stages never push back. Instead, issue keeps a *credit* for each slot in the queue of each
//! operand collector. An instruction holds its credit until its last operand has been read, and
//! while a collector has no credit left, nothing issues to it. An instruction of the narrow lanes also
//! holds one of their credits, until it has been written back.
//!
//! The credits also prevent write-after-read (WAR) hazards, which the scoreboard does not see:
//!
//! ```text
//! st  [r0], r4    waits in the memory collector, and has not read r4 yet
//! mov r4, r2      would overwrite r4 first, if the arithmetic collector took it now
//! ```
//!
//! So a warp that holds a credit of one collector does not issue to another. A control instruction
//! waits for the memory collector too, so that a barrier or an exit follows the warp's stores into
//! the load/store unit. Only a `bra` waits for neither.

use super::buffer::Heads;
use crate::common::*;
use crate::pipeline::{
    arithmetic_queue_depth, memory_queue_depth, narrow_queue_depth, tensor_queue_depth,
};
use crate::scheduler::warp_scheduler;

#[derive(Clone, Bundle)]
pub struct IssueInputs {
    pub heads: Heads,
    /// The warp, if any, that has just started or yielded, and so is now the youngest.
    pub started: WarpSet,
    /// The warp, if any, that has just yielded.
    pub yielded: WarpSet,
    /// The SM has faulted, so nothing may issue.
    pub halted: Bit,
    /// The arithmetic collector has finished with its oldest instruction, and returns its credit.
    pub arithmetic_collected: Bit,
    /// The narrow lanes have finished with their oldest instruction, and return its credit.
    pub narrow_finished: Bit,
    /// The memory collector has finished with its oldest instruction, and returns its credit.
    pub memory_collected: Bit,
    /// The tensor collector has finished with its oldest instruction, and returns its credit.
    pub tensor_collected: Option<Bit>,
}

/// What the profiler reads. In each pair, the arithmetic collector comes first.
#[derive(Clone, Bundle)]
struct IssueTrace {
    ready: WarpSet,
    picked: WarpSet,
    held_by_lanes: WarpSet,
    held_by_memory: WarpSet,
    booking: Vec<WarpSet>,
    collected: Vec<Bit>,
}

/// The credits of one collector. Each register is the warp that holds a credit, one-hot, or is empty.
struct CreditHolders {
    holders: Vec<Register<WarpSet>>,
}

#[hardware]
impl CreditHolders {
    fn new(m: &Module, config: &Config, name: &str, depth: usize) -> Self {
        let holder = |n| m.register_of(&format!("{name}_{n}"), config.warp_set());
        Self { holders: (0..depth).map(holder).collect() }
    }

    fn warps(&self) -> WarpSet {
        union(self.holders.iter().map(Register::value))
    }

    fn any_free(&self) -> Bit {
        any_of(self.holders.iter().map(|holder| holder.value().none()))
    }

    /// Gives a credit to the warp that issues, and takes the oldest back when it is `collected`.
    fn update(self, m: &Module, issuing: WarpSet, collected: Bit) {
        let tail = ring_pointer(m, "tail", self.holders.len(), issuing.any());
        let head = ring_pointer(m, "head", self.holders.len(), collected);
        for (n, holder) in self.holders.iter().enumerate() {
            let returned = collected & head.bit(n);
            holder.load(holder.value().gate(!returned) | issuing.gate(tail.bit(n)));
        }
    }
}

/// Fairness at the memory collector: a warp that has yielded is deferred until no other warp is
/// `waiting` to access memory. Gives the waiting warps that are not deferred.
///
/// Age alone is not enough. Warps that poll a flag keep the memory collector full, and whenever it has
/// room one of them has just issued its branch. A greedy scheduler would give that one the room.
#[hardware]
fn defer_yielded(m: &Module, waiting: WarpSet, yielded: WarpSet) -> WarpSet {
    /// The warps that have yielded, and let the others access memory first.
    let deferred = m.register_of("deferred", waiting.zeroed());
    let not_deferred = waiting & !deferred.value();
    deferred.load(deferred.value().gate(not_deferred.any()) | yielded);
    not_deferred
}

/// Issues at most one warp a cycle, among those whose oldest instruction has no hazard and whose
/// operand collector has room. The output is that warp, one-hot.
#[hardware]
pub fn issue(parent: &Module, config: &Config, inputs: IssueInputs) -> WarpSet {
    let m = &parent.child("issue", "issue");
    let inputs = m.input("", inputs);
    let IssueInputs {
        heads, started, yielded, halted, arithmetic_collected, memory_collected, ..
    } = inputs;

    let arithmetic =
        CreditHolders::new(m, config, "arithmetic_credit", arithmetic_queue_depth(config));
    let memory = CreditHolders::new(m, config, "memory_credit", memory_queue_depth(config));
    let (in_arithmetic, in_memory) = (arithmetic.warps(), memory.warps());
    let narrow = Credits::new(m, "narrow_credits", narrow_queue_depth(config));
    let lacks_narrow_credit = heads.narrow.gate(!narrow.any());
    let may_compute = heads.arithmetic.gate(arithmetic.any_free()) & !lacks_narrow_credit;
    let may_access = defer_yielded(m, heads.memory, yielded).gate(memory.any_free());
    let tensor = (heads.tensor.zip(inputs.tensor_collected))
        .map(|it| (CreditHolders::new(m, config, "tensor_credit", tensor_queue_depth(config)), it));
    let none = config.warp_set();
    let (in_tensor, may_multiply) = (tensor.as_ref())
        .map_or((none, none), |(credits, (heads, _))| {
            (credits.warps(), heads.gate(credits.any_free()))
        });
    let ready = (may_compute & !in_tensor | may_multiply & !in_arithmetic | heads.control)
        & !in_memory
        | may_access & !in_arithmetic & !in_tensor
        | heads.branch;

    let issued = warp_scheduler(m, config, ready, started, !halted).gate(!halted);
    let (to_arithmetic, to_memory) = (issued & heads.arithmetic, issued & heads.memory);
    arithmetic.update(&m.group("arithmetic"), to_arithmetic, arithmetic_collected);
    narrow.update((issued & heads.narrow).any(), inputs.narrow_finished);
    memory.update(&m.group("memory"), to_memory, memory_collected);
    if let Some((credits, (multiplying, collected))) = tensor {
        credits.update(&m.group("tensor"), issued & multiplying, collected);
        m.assert(
            "no_warp_is_in_the_tensor_collector_and_another",
            (in_tensor & (in_arithmetic | in_memory)).none(),
        );
        m.cover(
            "another_pipe_waited_for_a_product",
            ((heads.arithmetic | heads.memory) & in_tensor).any(),
        );
        m.cover(
            "product_waited_for_another_pipe",
            (multiplying & (in_arithmetic | in_memory)).any(),
        );
    }

    m.assert("no_warp_is_in_both_collectors", (in_arithmetic & in_memory).none());
    m.cover("arithmetic_waited_for_an_access", (heads.arithmetic & in_memory).any());
    m.cover(
        "arithmetic_passed_a_narrow_instruction",
        lacks_narrow_credit.any() & to_arithmetic.any(),
    );
    m.cover("control_waited_for_an_access", (heads.control & in_memory).any());
    m.cover("access_waited_for_arithmetic", (heads.memory & in_arithmetic).any());
    let held = heads.ready() & !ready;
    let held_by_memory = held & (in_memory | heads.memory & !may_access);
    m.wire(
        "trace",
        IssueTrace {
            ready,
            picked: issued,
            held_by_lanes: held & !held_by_memory,
            held_by_memory,
            booking: vec![to_arithmetic, to_memory],
            collected: vec![arithmetic_collected, memory_collected],
        },
    );
    m.output("issued", issued)
}
