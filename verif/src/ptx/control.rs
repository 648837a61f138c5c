//! Control flow that always ends: every cycle counts down a register that nothing else writes.

use super::calls::NEARLY_UNIFORM;
use super::generator::{Class, Generator, Habits};
use super::tree::{Part, Statement};

/// The most times that a thread may run one statement.
const MOST_REPEATS: u32 = 32;
/// The most times round one loop.
const TRIPS: u32 = 4;
const DEEPEST: u32 = 5;
/// How many runs a function's body counts as, which leaves it one level of loops.
const FUNCTION_REPEATS: u32 = MOST_REPEATS / TRIPS;

/// Where a statement is.
#[derive(Clone)]
pub struct Scope {
    depth: u32,
    repeats: u32,
    /// Whether all of a block's threads that have not exited come here equally often.
    uniform: bool,
    /// Labels ahead that may be jumped to: the ends of bodies and the tests of loops.
    escapes: Vec<String>,
}

impl Scope {
    fn inner(&self, uniform: bool, repeats: u32, escapes: &[&String]) -> Self {
        let mut inner = self.clone();
        inner.depth += 1;
        inner.repeats *= repeats;
        inner.uniform = uniform;
        // A thread that left a uniform body early could miss a barrier.
        if !uniform {
            inner.escapes.extend(escapes.iter().copied().cloned());
        }
        inner
    }
}

impl Generator {
    pub fn top_level(&mut self) -> Vec<Statement> {
        let (repeats, uniform) =
            if self.is_function { (FUNCTION_REPEATS, false) } else { (1, true) };
        let scope = Scope { depth: 0, repeats, uniform, escapes: Vec::new() };
        let mut body = Vec::new();
        while self.budget > 0 {
            body.push(self.statement(|this| this.any(&scope)));
        }
        if !self.is_function {
            body.push(self.statement(|this| this.products(&scope)));
        }
        body
    }

    fn body(&mut self, scope: &Scope) {
        let length = self.dice.pick(&[0, 1, 1, 2, 3, 4, 8]).min(self.budget + 1);
        let body = (0..length).map(|_| self.statement(|this| this.any(scope))).collect();
        self.push(Part::Body(body));
    }

    /// One statement in the midst of another.
    pub fn between(&mut self, scope: &Scope) {
        if scope.depth < DEEPEST {
            let inner = scope.inner(scope.uniform, 1, &[]);
            let statement = self.statement(|this| this.any(&inner));
            self.push(Part::Body(vec![statement]));
        }
    }

    fn any(&mut self, scope: &Scope) {
        self.budget = self.budget.saturating_sub(1);
        if self.budget > 0 && scope.depth < DEEPEST && self.dice.percent(self.habits.control) {
            let uniform = scope.uniform && self.dice.percent(25);
            let may_repeat = scope.repeats * TRIPS <= MOST_REPEATS;
            return match self.dice.below(10) {
                0..3 if may_repeat => self.repetition(scope, uniform),
                3 | 4 if may_repeat => self.tangle(scope),
                5 => self.switch(scope),
                _ => self.conditional(scope, uniform),
            };
        }
        let Habits { calls, warp, products, .. } = self.habits;
        if calls > 0 && scope.repeats <= FUNCTION_REPEATS && self.dice.percent(calls) {
            return self.call();
        } else if warp > 0 && self.dice.percent(if scope.uniform { warp } else { warp / 5 }) {
            return self.across_warp();
        } else if self.dice.percent(products) {
            return self.products(scope);
        }
        match self.dice.below(100) {
            0..8 if !scope.escapes.is_empty() => {
                let target = self.dice.pick(&scope.escapes);
                self.branch(false, &target);
            }
            // Some threads of a warp could wait at the barrier while others wait for them to vote.
            0..3 if scope.uniform && warp == 0 => self.exchange(),
            8 if !self.is_function => {
                self.show(Class::Word, "%sum");
                self.emit(
                    "add.u32 <tr1>, <R>, %thread; and.b32 <tr2>, <tr1>, 7; \
                     setp.eq.u32 <tp1>, <tr2>, 5; @<tp1> (exit|ret)",
                );
            }
            9..14 => self.rotation(),
            _ if self.dice.percent(self.habits.memory) => self.access(),
            _ => self.assignment(),
        }
    }

    fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn place_label(&mut self, name: &str) {
        let rank = self.dice.percent(self.habits.shuffling).then(|| 1 + self.dice.below(1000));
        self.push(Part::Label(name.to_owned(), rank));
    }

    /// A word that is the same throughout a block, but that the compiler cannot know.
    fn uniform_word(&mut self) -> String {
        self.compute(
            Class::Word,
            "ld.param.u8 <tr1>, [number+(0|1|2|5)]; add.u32 <=>, <tr1>, %block",
        )
    }

    fn branch(&mut self, uniform: bool, target: &str) {
        let form = if uniform {
            let word = self.uniform_word();
            format!("and.b32 <tr1>, {word}, 1; setp.eq.u32 <tp1>, <tr1>, 0; @<tp1> bra(|.uni)")
        } else if self.habits.warp > 0 && self.dice.percent(30) {
            format!("{NEARLY_UNIFORM}; @(|!)<tp1> bra")
        } else {
            "(@(|!)<P> bra|and.b32 <tr1>, <R>, (1|2|5); setp.ne.u32 <tp1>, <tr1>, 0; @(|!)<tp1> bra)"
                .to_owned()
        };
        self.emit(&format!("{form} {target}"));
    }

    fn conditional(&mut self, scope: &Scope, uniform: bool) {
        let [otherwise, end] = [(); 2].map(|()| self.new_label());
        self.branch(uniform, &otherwise);
        // A jump from the first arm into the second makes a graph that is not series-parallel.
        self.body(&scope.inner(uniform, 1, &[&otherwise, &end]));
        if self.dice.percent(50) {
            self.emit(&format!("bra {end}"));
            self.place_label(&otherwise);
            self.body(&scope.inner(uniform, 1, &[&end]));
        } else {
            self.place_label(&otherwise);
        }
        self.place_label(&end);
    }

    /// A new counter, set to less than [`TRIPS`].
    fn counter(&mut self, uniform: bool) -> String {
        let counter = self.register(Class::Word);
        // It is still read if the loop around its readers is shrunk away.
        self.define(&counter, |this| this.emit(&format!("mov.u32 {counter}, 0")));
        let source = match self.dice.percent(25) {
            true => self.dice.below(TRIPS).to_string(),
            false if uniform => self.uniform_word(),
            false => self.held(Class::Word),
        };
        self.emit(&format!("and.b32 {counter}, {source}, {}", TRIPS - 1));
        self.counters.push(counter.clone());
        counter
    }

    /// Counts down, and jumps if the count has or has not run out.
    fn count(&mut self, counter: &str, run_out: bool, target: &str) {
        let test = if run_out { "lt" } else { "ge" };
        self.emit(&format!(
            "add.s32 {counter}, {counter}, -1; setp.{test}.s32 <tp1>, {counter}, 0; \
             @<tp1> bra {target}"
        ));
    }

    /// A loop with its test at the bottom, in the middle or at the top.
    fn repetition(&mut self, scope: &Scope, uniform: bool) {
        let [top, test, end] = [(); 3].map(|()| self.new_label());
        let counter = self.counter(uniform);
        if self.dice.percent(20) {
            self.branch(uniform, &test);
        }
        self.place_label(&top);
        self.body(&scope.inner(uniform, TRIPS, &[&test, &end]));
        self.place_label(&test);
        if self.dice.percent(50) {
            self.count(&counter, false, &top);
        } else {
            self.count(&counter, true, &end);
            self.body(&scope.inner(uniform, TRIPS, &[&top, &end]));
            self.emit(&format!("bra {top}"));
        }
        self.place_label(&end);
        self.counters.pop();
    }

    /// Blocks that jump to each other at random and are entered at two: often irreducible.
    fn tangle(&mut self, scope: &Scope) {
        let blocks: Vec<String> = (0..2 + self.dice.below(3)).map(|_| self.new_label()).collect();
        let end = self.new_label();
        let counter = self.counter(false);
        self.branch(false, &blocks[blocks.len() - 1]);
        for block in &blocks {
            self.place_label(block);
            self.body(&scope.inner(false, TRIPS, &[&end]));
            self.count(&counter, true, &end);
            let [taken, other] = [(); 2].map(|()| self.dice.pick(&blocks));
            self.branch(false, &taken);
            if self.dice.percent(50) {
                self.emit(&format!("bra {other}"));
            }
        }
        self.place_label(&end);
        self.counters.pop();
    }

    /// An indexed branch, whose cases may repeat, be unreachable, or fall into the next.
    fn switch(&mut self, scope: &Scope) {
        let cases: Vec<String> = (0..2 + self.dice.below(3)).map(|_| self.new_label()).collect();
        let [table, end] = [(); 2].map(|()| self.new_label());
        let targets: Vec<String> = (0..4).map(|_| self.dice.pick(&cases)).collect();
        self.emit(&format!(
            "and.b32 <tr1>, <R>, 3; {table}: .branchtargets {}; brx.idx <tr1>, {table}",
            targets.join(", ")
        ));
        for case in &cases {
            self.place_label(case);
            self.body(&scope.inner(false, 1, &[&end]));
            if self.dice.percent(70) {
                self.emit(&format!("bra {end}"));
            }
        }
        self.place_label(&end);
    }
}
