//! Shrinking: makes a failing trial as small as will still fail, and saves it as a job.
//!
//! A change is kept if the golden model still completes the kernel and the hardware still fails
//! with the same symptom. Lockstep allows for races, so a kernel need not stay free of them.
//! Nothing depends on the clock, so one failure always shrinks to the same trial.

mod edit;
mod save;
mod values;

use heddle_isa::control::Counter;
use heddle_isa::{Condition, Instruction, Opcode, Register, WARP_SIZE, field};
use heddle_runtime::{Device, EngineError, Shape};

pub use self::save::save;
pub(crate) use self::save::save_replaced;
use self::values::Values;
use crate::Golden;
use crate::fuzz::{Failure, MAX_CYCLES, Rig, Symptom, Trial};

/// The most runs of the RTL that one failure may take.
const MAX_RUNS: u32 = 20_000;
/// The most cycles that they may take together.
const MAX_TOTAL_CYCLES: u64 = 30_000_000;
/// How many other seeds of the timing and initial state a change is given when all else has failed.
const OTHER_TIMINGS: u64 = 6;

/// The smallest trial found that fails on `rig` as `trial` does, and its failure.
pub fn shrink(rig: &mut Rig, trial: Trial, failure: Failure) -> (Trial, Failure) {
    let mut model = Device::new(Box::new(Golden::new(&trial.config)));
    // Without lockstep, a change that brings in a race would pass for the failure.
    let can_shrink = rig.is_in_lockstep() && failure.symptom() != Symptom::Stopped;
    let (Ok(run), true) = (trial.case.run(&mut model), can_shrink) else {
        return (trial, failure);
    };
    // Taking out a branch can lengthen a run, and taking out a count can make it endless.
    let instructions = run.report.outcome.counters.get(Counter::WarpInstructions).unwrap_or(0);
    model.set_max_cycles(2 * instructions);

    let mut shrinker = Shrinker { rig, model, trial, failure, timings: 0, runs: 0, cycles: 0 };
    shrinker.reduce();
    shrinker.timings = OTHER_TIMINGS;
    shrinker.reduce();
    shrinker.timings = 0;
    // Many warps keep a race likely while the code changes, so they go last.
    while shrinker.narrow_launch() {
        shrinker.reduce();
    }
    shrinker.clear_data();
    (shrinker.trial, shrinker.failure)
}

/// A bit for each predicate that some instruction reads and none writes. The hardware starts with any value
/// there, so such a kernel could go astray even once the bug is mended.
fn unwritten_predicates(code: &[Instruction]) -> u8 {
    let live = || code.iter().filter(|word| word.get(field::GUARD) != Condition::NEVER);
    let read = live().flat_map(Instruction::predicates_read).fold(0, |all, it| all | 1 << it.0);
    live().filter_map(Instruction::predicate_written).fold(read, |left, it| left & !(1 << it.0))
}

struct Shrinker<'a> {
    rig: &'a mut Rig,
    model: Device,
    trial: Trial,
    failure: Failure,
    /// How many other timings a change may try.
    timings: u64,
    runs: u32,
    cycles: u64,
}

impl Shrinker<'_> {
    fn code(&self) -> &[Instruction] {
        &self.trial.case.kernel.code
    }

    /// Makes a change, if the trial still fails.
    fn attempt(&mut self, change: impl FnOnce(&mut Trial)) -> bool {
        if self.runs >= MAX_RUNS || self.cycles >= MAX_TOTAL_CYCLES {
            return false;
        }
        let mut trial = self.trial.clone();
        change(&mut trial);
        let newly_unwritten =
            unwritten_predicates(&trial.case.kernel.code) & !unwritten_predicates(self.code());
        if newly_unwritten != 0 || trial.case.run(&mut self.model).is_err() {
            return false;
        }
        let limit = 2 * (self.failure.cycle() + crate::lockstep::patience(&trial.config));
        for _ in 0..=self.timings {
            self.runs += 1;
            match self.rig.run_watched(&trial, limit, None) {
                Ok(report) => {
                    self.cycles += report.outcome.counters.get(Counter::Cycles).unwrap_or(0)
                }
                Err(failure) => {
                    self.cycles += failure.cycle();
                    if failure.symptom() == Symptom::Hang {
                        self.cycles += crate::lockstep::patience(&trial.config);
                    }
                    let blames_the_kernel =
                        failure.to_string().contains(crate::lockstep::CANNOT_FOLLOW);
                    if failure.symptom() == self.failure.symptom() && !blames_the_kernel {
                        (self.trial, self.failure) = (trial, failure);
                        return true;
                    }
                }
            }
            trial.stress = trial.stress.wrapping_add(1);
        }
        false
    }

    fn attempt_code(&mut self, code: Vec<Instruction>) -> bool {
        self.attempt(|trial| trial.case.kernel.code = code)
    }

    /// Works on the code until nothing more can go.
    fn reduce(&mut self) {
        self.delete();
        while (self.simplify() | self.bypass() | self.substitute_constants()) && self.delete() {}
    }

    /// Takes out runs of instructions, long ones first. The last instructions go first, since
    /// nothing needs them.
    fn delete(&mut self) -> bool {
        let before = self.code().len();
        let mut length = before.next_power_of_two() / 2;
        while length > 0 {
            let (mut end, mut progress) = (self.code().len(), false);
            while end > 0 {
                let start = end.saturating_sub(length);
                let deleted = self.attempt_code(edit::without(self.code(), start..end));
                progress |= deleted;
                // Short runs overlap, so that a pair that must go together is found anywhere.
                end = if deleted || length > 4 { start } else { end - 1 };
            }
            if length > 1 || !progress {
                length /= 2;
            }
        }
        self.code().len() < before
    }

    /// Drops guards and sources.
    fn simplify(&mut self) -> bool {
        let mut progress = false;
        for pc in (0..self.code().len()).rev() {
            while edit::plainer(self.code()[pc])
                .any(|word| self.attempt_code(edit::replaced(self.code(), pc, word)))
            {
                progress = true;
            }
        }
        progress
    }

    /// Takes an instruction out of a chain, by having its readers read one of its sources.
    fn bypass(&mut self) -> bool {
        let before = self.code().len();
        for pc in (0..before).rev() {
            let word = self.code()[pc];
            let Some(result) = sole_result(word) else { continue };
            word.registers_read().filter(|&source| source != result).any(|source| {
                let mut code = self.code().to_vec();
                for later in &mut code[pc + 1..] {
                    *later = edit::reading(*later, result, source);
                    if later.registers_written().any(|register| register == result) {
                        break;
                    }
                }
                self.attempt_code(edit::without(&code, pc..pc + 1))
            });
        }
        self.code().len() < before
    }

    /// Replaces instructions by the values that they gave in a thread that failed.
    fn substitute_constants(&mut self) -> bool {
        let values = Values::new(self.code());
        let again = self.rig.run_watched(&self.trial, MAX_CYCLES, Some(Box::new(values.clone())));
        let (slot, lanes) = match again.as_ref().err().and_then(Failure::cause) {
            Some(EngineError::Mismatch { mismatch, .. } | EngineError::Hang { mismatch, .. }) => {
                (mismatch.warp.unwrap_or(0), mismatch.lanes)
            }
            _ => (0, 0),
        };
        let lane = lanes.trailing_zeros() as usize % WARP_SIZE;
        let mut progress = false;
        for pc in (0..self.code().len()).rev() {
            let word = self.code()[pc];
            if word.opcode() != Some(Opcode::Movi)
                && let (Some(result), Some(value)) =
                    (sole_result(word), values.result(pc, slot, lane))
            {
                let constant = Instruction::new(Opcode::Movi).with(field::D, result);
                let code = edit::replaced(self.code(), pc, constant.with(field::WORD, value));
                progress |= self.attempt_code(code);
            }
        }
        progress
    }

    /// Launches fewer blocks or fewer threads.
    fn narrow_launch(&mut self) -> bool {
        let shape = self.trial.case.shape;
        let [blocks, threads] =
            [shape.grid, shape.block].map(|sizes| sizes.iter().product::<u32>());
        let grids = [1, 2, blocks / 2].into_iter().filter(|count| (1..blocks).contains(count));
        let sizes = [1, 32, 64, 96, 128, threads / 64 * 32].into_iter();
        let sizes = sizes.filter(|count| (1..threads).contains(count));
        (grids.map(|count| Shape { grid: [count, 1, 1], ..shape }))
            .chain(sizes.map(|count| Shape { block: [count, 1, 1], ..shape }))
            .any(|shape| self.attempt(|trial| trial.case.shape = shape))
    }

    /// Clears the data that does not matter, so that the job need not show it.
    fn clear_data(&mut self) {
        self.attempt(|trial| trial.case.constants.clear());
        self.attempt(|trial| trial.case.kernel.literals.clear());
        for buffer in 0..self.trial.case.buffers.len() {
            self.attempt(|trial| trial.case.buffers[buffer].fill(0));
        }
    }
}

/// The register that an instruction writes, if it writes just one.
fn sole_result(word: Instruction) -> Option<Register> {
    let mut written = word.registers_written();
    written.next().filter(|_| written.next().is_none())
}
