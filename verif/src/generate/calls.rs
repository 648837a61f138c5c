//! Random indirect branches: functions, which may recurse, and switches.

use heddle_isa::Condition;
use rand::Rng;

use super::control::Depth;
use super::memory::{AND, logic};
use super::plan::Generator;
use super::statement::{Function, Statement, Switch};

/// A function's stack, which holds four return addresses.
const STACK_BYTES: u32 = 16;

impl Generator {
    /// It takes the counter of a loop at this depth, and a stack of its own.
    pub fn function(&mut self, budget: u32, depth: Depth) -> Statement {
        let level = self.plan.counters[depth.loops];
        let stack = self.plan.local_bytes + STACK_BYTES * depth.loops as u32;
        self.stack_bytes = self.stack_bytes.max(STACK_BYTES * (depth.loops as u32 + 1));
        let (levels, callers) = (self.pick(&[1, 1, 2, 4]), self.random.random_range(1..=3));
        let body = budget / (levels * callers);
        let first = self.random.random_range(0..=body);
        let inside = Depth { loops: depth.loops + 1, ..depth };
        Statement::Function(Function {
            setup: logic(AND, level, self.source(None), 4 * (levels - 1)),
            level,
            stack: stack as i32,
            link: self.plan.temporary,
            test: self.plan.test,
            callers: self.choices(callers, budget / 4, depth),
            exclusive: self.one_in(2),
            before_callers: self.one_in(4),
            head: self.sequence(first, inside),
            tail: self.sequence(body - first, inside),
        })
    }

    pub fn switch(&mut self, budget: u32, depth: Depth) -> Statement {
        let arms = self.pick(&[1, 2, 2, 3, 5]);
        Statement::Switch(Switch {
            target: self.plan.temporary,
            junk: self.one_in(3).then(|| self.source(None)),
            once: self.one_in(3).then(|| self.guard()),
            arms: self.choices(arms, budget, depth),
        })
    }

    fn choices(
        &mut self,
        count: u32,
        budget: u32,
        depth: Depth,
    ) -> Vec<(Condition, Vec<Statement>)> {
        (0..count).map(|_| (self.condition(), self.sequence(budget / count, depth))).collect()
    }
}
