//! Issue: decides which warps may go, and has the scheduler pick one. Combinational.
//!
//! Later stages never push back. Instead, each operand collector's queue is booked here, from the
//! pick until the instruction's last operand is read.
//!
//! The scoreboard does not see reads, and the two collectors run apart. So a warp with a booking
//! at one does not issue to the other, which could overwrite a register still to be read. A
//! control instruction waits for the memory collector, so that a barrier or an exit follows the
//! warp's stores into the load/store unit.

use super::buffer::Heads;
use crate::common::*;
use crate::operands::{MEMORY_QUEUE_DEPTH, arithmetic_queue_depth};
use crate::scheduler::{Candidates, warp_scheduler};

#[derive(Clone, Bundle)]
pub struct IssueInputs {
    pub heads: Heads,
    /// The warp, if any, that has just been placed in its slot, or has yielded.
    pub started: Bits,
    /// The same, only if it has yielded.
    pub yielded: Bits,
    pub halted: Bit,
    /// A collector is done with its oldest instruction.
    pub arithmetic_collected: Bit,
    pub memory_collected: Bit,
}

/// For the profiler. Each pair is of the arithmetic collector, and then of the memory collector.
#[derive(Clone, Bundle)]
struct Trace {
    ready: Bits,
    picked: Bits,
    held_by_lanes: Bits,
    held_by_memory: Bits,
    booking: Vec<Bits>,
    collected: Vec<Bit>,
}

struct Bookings {
    places: Vec<Register<Bits>>,
}

impl Bookings {
    fn new(m: &Module, name: &str, depth: usize, warps: usize) -> Self {
        Self { places: (0..depth).map(|n| m.register(&format!("{name}_{n}"), warps, 0)).collect() }
    }

    fn warps(&self) -> Bits {
        union(self.places.iter().map(Register::value))
    }

    fn has_room(&self) -> Bit {
        any_of(self.places.iter().map(|place| place.value().none()))
    }

    fn update(self, m: &Module, booking: Bits, collected: Bit) {
        let tail = ring_pointer(m, "tail", self.places.len(), booking.any());
        let head = ring_pointer(m, "head", self.places.len(), collected);
        for (n, place) in self.places.iter().enumerate() {
            place.load(place.value().gate(!(collected & head.bit(n))) | booking.gate(tail.bit(n)));
        }
    }
}

/// Those of the warps `waiting` to access memory that may. One that has yielded goes after the others.
///
/// Age alone is not enough. Warps that poll a flag keep the memory collector full, and whenever it has
/// room one of them has just issued its branch. A greedy scheduler would give that one the room.
fn in_turn(m: &Module, waiting: Bits, yielded: Bits) -> Bits {
    let deferred = m.register("deferred", waiting.width(), 0);
    let others = waiting & !deferred.value();
    deferred.load(deferred.value().gate(others.any()) | yielded);
    others
}

/// Returns the set of the one warp, if any, that issues.
pub fn issue(parent: &Module, config: &Config, inputs: IssueInputs) -> Bits {
    let m = &parent.child("issue", "issue");
    let IssueInputs { heads, started, yielded, halted, arithmetic_collected, memory_collected } =
        m.input("", inputs);
    let warps = config.warps_per_partition();

    let arithmetic = Bookings::new(m, "arithmetic_booking", arithmetic_queue_depth(config), warps);
    let memory = Bookings::new(m, "memory_booking", MEMORY_QUEUE_DEPTH, warps);
    let accessing = in_turn(m, heads.memory, yielded).gate(memory.has_room());
    let ready = (heads.arithmetic.gate(arithmetic.has_room()) | heads.control) & !memory.warps()
        | accessing & !arithmetic.warps();

    let grant = warp_scheduler(m, config, Candidates { ready, started, taken: !halted });
    let issued = grant.gate(!halted);
    m.assert("no_warp_is_in_both_collectors", (arithmetic.warps() & memory.warps()).none());
    m.cover("arithmetic_waited_for_an_access", (heads.arithmetic & memory.warps()).any());
    m.cover("control_waited_for_an_access", (heads.control & memory.warps()).any());
    m.cover("access_waited_for_arithmetic", (heads.memory & arithmetic.warps()).any());
    let held = (heads.arithmetic | heads.memory | heads.control) & !ready;
    let held_by_memory = held & (memory.warps() | heads.memory & !accessing);
    let trace = Trace {
        ready,
        picked: issued,
        held_by_lanes: held & !held_by_memory,
        held_by_memory,
        booking: vec![issued & heads.arithmetic, issued & heads.memory],
        collected: vec![arithmetic_collected, memory_collected],
    };
    m.wire("trace", trace);
    arithmetic.update(&m.group("arithmetic"), issued & heads.arithmetic, arithmetic_collected);
    memory.update(&m.group("memory"), issued & heads.memory, memory_collected);
    m.output("issued", issued)
}
