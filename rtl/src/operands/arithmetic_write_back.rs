//! Write-back for arithmetic: carries each step's destination alongside the lanes, writes the results as they
//! come out, and wakes the instructions that wait for them.
//!
//! An instruction reads its first beat three cycles after it issues, and a beat a cycle from then on. So it
//! may issue before its operands are written. With 16 lanes, and `fadd r2, r0, r1` followed by a reader of `r2`:
//!
//! | Cycle | `fadd` | The reader |
//! | --- | --- | --- |
//! | 0, 1 | Its two beats enter the lanes | |
//! | 3 | Its scoreboard entry is freed | |
//! | 4 | | It issues |
//! | 6 | Beat 0 is written | |
//! | 7 | Beat 1 is written | It reads beat 0 |
//! | 8 | | It reads beat 1 |
//!
//! A predicate is read only one cycle after issue, so its entry is freed only one cycle before it is written.
//! This port comes first at every bank, so it never stalls.

use super::arithmetic_collector::ResultDestination;
use super::register_file::{RegisterWrite, WarpWrite};
use crate::arithmetic::{QUICK, Results};
use crate::common::*;
use crate::pipeline::{Completion, PredicateWrite};

#[derive(Clone, Bundle)]
pub struct ArithmeticWrites {
    pub register: Valid<WarpWrite>,
    pub predicate: Valid<PredicateWrite>,
    /// An instruction that writes no predicate will be written back in time for any that issues next.
    pub register_ready: Valid<Completion>,
    /// The same, for an instruction that writes a predicate.
    pub predicate_ready: Valid<Completion>,
}

/// The destinations of the steps that are on their way through the lanes.
struct InFlight {
    /// Element n is the step that was about to enter the lanes n cycles ago. If that step takes n cycles,
    /// its results leave in the next.
    steps: Vec<Valid<ResultDestination>>,
}

#[hardware]
impl InFlight {
    /// Delay each step's destination for as long as its lanes take.
    fn new(m: &Module, config: &Config, entering: Valid<ResultDestination>) -> Self {
        let mut steps: Vec<Valid<ResultDestination>> = vec![entering];
        for age in 0..config.fma_stages {
            let Valid { valid, value } = steps[age].clone();
            let stays = Valid { valid: valid & !(value.quick & Bits::from(age == QUICK)), value };
            steps.push(stays.then(m, &format!("destination{}", age + 1), |it| it));
        }
        Self { steps }
    }

    /// The step whose results leave the lanes `lead` cycles after the next, or sooner if it is only just entering them.
    fn ahead(&self, m: &Module, lead: usize) -> Valid<ResultDestination> {
        let [quick, slow] = [QUICK, self.steps.len() - 1].map(|cycles| {
            let Valid { valid, value } = self.steps[cycles.saturating_sub(lead)].clone();
            Valid { valid: valid & value.quick.eq(u64::from(cycles == QUICK)), value }
        });
        m.assert("one_step_at_a_time", !(quick.valid & slow.valid));
        quick.valid.select(quick, slow)
    }
}

/// A predicate is written once, for the whole warp, with the instruction's last step. This gathers the
/// bits of the earlier steps until then.
#[hardware]
pub fn gather_predicate(
    m: &Module,
    due: &Valid<ResultDestination>,
    from_lanes: Bits,
) -> ThreadMask {
    let ResultDestination { ref predicate, executed, kept, is_vote, .. } = due.value;
    let computed = executed.gate(!is_vote);
    let of_beat = computed & from_lanes | !computed & kept;

    // Each beat enters at the top of the mask, and has moved down to its own threads' bits by the end.
    let earlier = m.unreset_register("earlier_steps", Bits::zero(WARP_SIZE));
    let gathered = of_beat.append(earlier.value()).high(WARP_SIZE);
    earlier.load_when(due.valid.select(predicate.valid, low()), gathered);
    ThreadMask::of(gathered)
}

/// Everything, so many `cycles` later, as if the lanes had that many more stages.
#[hardware]
fn deepened(m: &Module, writes: ArithmeticWrites, cycles: usize) -> ArithmeticWrites {
    ArithmeticWrites {
        register: delay_line(m, "later_register", writes.register, cycles),
        predicate: delay_line(m, "later_predicate", writes.predicate, cycles),
        register_ready: delay_line(m, "later_register_ready", writes.register_ready, cycles),
        predicate_ready: delay_line(m, "later_predicate_ready", writes.predicate_ready, cycles),
    }
}

/// Writes the lanes' results to the register file and the predicates as they come out, and tells the
/// scoreboard when their readers may issue. It never stalls.
#[hardware]
pub fn arithmetic_write_back(
    parent: &Module,
    config: &Config,
    destination: Valid<ResultDestination>,
    results: Results,
) -> ArithmeticWrites {
    let m = &parent.child("arithmetic_write_back", "arithmetic_write_back");
    let in_flight = InFlight::new(m, config, m.input("destination", destination));
    let results = m.input("result", results);
    let Valid { valid, value: waking } = in_flight.ahead(m, config.issue_lead());
    let register_ready =
        Valid { valid: valid & waking.last & !waking.predicate.valid, value: waking.instruction };
    let next_due = in_flight.ahead(m, 0);
    let next = &next_due.value;
    let predicate_ready =
        Valid { valid: next_due.valid & next.last & next.predicate.valid, value: next.instruction };

    /// A register is written in this cycle. Loads must give way to that, so it is known from the start
    /// of the cycle.
    let writing = m.delay("writing", next_due.valid & next.register.valid & next.executed.any());
    let due = next_due.then(m, "due", |due| due);
    let value = gather_predicate(m, &due, results.predicates);

    let ResultDestination { instruction, last, register, predicate, executed, .. } = due.value;
    let warp = instruction.warp;
    let write =
        RegisterWrite { address: register.value, mask: executed, data: Bits::pack(results.data) };
    let writes = ArithmeticWrites {
        register: Valid { valid: writing, value: WarpWrite { warp, write } },
        predicate: Valid {
            valid: due.valid & last & predicate.valid,
            value: PredicateWrite { warp, predicate: predicate.value, value },
        },
        register_ready,
        predicate_ready,
    };
    m.output("", deepened(m, writes, config.lane_latency))
}
