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
use super::register_file::{RegisterAddress, RegisterWrite, WarpWrite};
use crate::arithmetic::{LATE, LATENCY, QUICK, Results};
use crate::common::*;
use crate::pipeline::{Completion, Lanes, PredicateWrite};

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
        let mut steps: Vec<Valid<ResultDestination>> = Vec::new();
        steps.push(entering);
        for age in 0..LATENCY + LATE {
            let Valid { valid, value } = steps[age].clone();
            let stays = Valid { valid: valid & !takes(config, &value, age), value };
            steps.push(stays.then(m, &format!("destination{}", age + 1), |it| it));
        }
        Self { steps }
    }

    /// The step of this `age`, valid if its lanes take so many `cycles`.
    fn step(&self, config: &Config, age: usize, cycles: usize) -> Valid<ResultDestination> {
        let Valid { valid, value } = self.steps[age].clone();
        Valid { valid: valid & takes(config, &value, cycles), value }
    }
}

/// Whether a step's lanes take exactly so many `cycles`.
fn takes(config: &Config, step: &ResultDestination, cycles: usize) -> Bit {
    let is_late = Lanes::are_late(step.lanes, config);
    match cycles {
        QUICK => step.quick,
        LATENCY => !step.quick & !is_late,
        _ if cycles == LATENCY + LATE => is_late,
        _ => low(),
    }
}

/// The destination of the results that leave the lanes in the next cycle.
#[hardware]
fn due(m: &Module, config: &Config, in_flight: &InFlight) -> Valid<ResultDestination> {
    let [quick, on_time, late] =
        [QUICK, LATENCY, LATENCY + LATE].map(|cycles| in_flight.step(config, cycles, cycles));

    // An FP64 result is written twice: its lower word a cycle before the late results, and its upper
    // word with them.
    let Valid { valid, value: early } = in_flight.steps[LATENCY + LATE - 1].clone();
    let lower = Valid {
        valid: valid & Lanes::Double.are(early.lanes, config),
        value: ResultDestination { last: low(), ..early },
    };
    let late = late.map(|it| {
        let upper = Lanes::Double.are(it.lanes, config);
        let Valid { valid, value: address } = it.register;
        let register = address.register | upper.extend(address.register.width());
        let register = Valid {
            valid: valid & upper.implies(it.pair),
            value: RegisterAddress { register, ..address },
        };
        ResultDestination { register, ..it }
    });

    let due = Bits::pack([quick.valid, on_time.valid, lower.valid, late.valid]);
    m.assert("one_result_at_a_time", due.eq(lowest_one(due)));
    first_of([late, lower, quick].map(|it| (it.valid, it)), on_time)
}

/// Wake-up: frees an instruction's scoreboard entry as soon as no reader could overtake its writes.
#[hardware]
fn wake(m: &Module, config: &Config, in_flight: &InFlight) -> Valid<Completion> {
    let [quick, on_time, late] = [QUICK, LATENCY, LATENCY + LATE].map(|cycles| {
        let age = cycles.saturating_sub(config.issue_lead());
        let Valid { valid, value: step } = in_flight.step(config, age, cycles);
        Valid { valid: valid & step.last & !step.predicate.valid, value: step.instruction }
    });
    let waking = Bits::pack([quick.valid, on_time.valid, late.valid]);
    m.assert("one_wake_up_at_a_time", waking.eq(lowest_one(waking)));
    first_of([late, quick].map(|it| (it.valid, it)), on_time)
}

/// A predicate is written once, for the whole warp, with the instruction's last step. This gathers the
/// bits of the earlier steps until then.
#[hardware]
fn gather_predicate(
    m: &Module,
    config: &Config,
    due: &Valid<ResultDestination>,
    from_lanes: Bits,
) -> ThreadMask {
    let ResultDestination { ref register, ref predicate, served, executed, kept, is_vote, .. } =
        due.value;
    let computed = executed.gate(!is_vote);
    let of_beat = computed & from_lanes | !computed & kept;
    let of_every_beat = ThreadMask::of(of_beat.repeat(config.beats()));
    let in_step = (0..config.beats() as u64).map(|n| served.gate(register.value.beat.eq(n)));
    let step_threads = ThreadMask::of(Bits::pack(in_step));

    let earlier = m.unreset_register("earlier_steps", step_threads);
    let gathered = step_threads & of_every_beat | !step_threads & earlier.value();
    earlier.load_when(due.valid & predicate.valid, gathered);
    gathered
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
    let register_ready = wake(m, config, &in_flight);
    let next_due = due(m, config, &in_flight);
    let next = &next_due.value;
    let predicate_ready =
        Valid { valid: next_due.valid & next.last & next.predicate.valid, value: next.instruction };

    /// A register is written in this cycle. Loads must give way to that, so it is known from the start
    /// of the cycle.
    let writing = m.delay("writing", next_due.valid & next.register.valid & next.executed.any());
    let due = next_due.then(m, "due", |due| due);
    let value = gather_predicate(m, config, &due, results.predicates);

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
