//! Functions, calls, and operations across a warp.
//!
//! A kernel has one kind of warp operation, always with a full mask. Wherever they are in the code,
//! each thread's nth then meets the nth of every other thread of its warp that has one.

use std::collections::HashSet;

use super::generator::{Class, Definition, Generator};
use super::memory::{AREA, NAMED_PAIRS, NAMED_WORDS};
use super::tree::{self, Part, Statement};

/// Forms that give a word, but for their mask.
pub const WARP_OPERATIONS: &[&str] = &[
    "vote.sync.ballot.b32 <=>, (|!)<P>",
    "vote.sync.ballot.b32 <=>, (|!)<P>",
    "and.b32 <tr1>, <R>, (1|3|7); match.any.sync.b32 <=>, <tr1>",
    "redux.sync.add.u32 <=>, <R>",
];

/// Tests that are the same in a whole warp, and those that only look so.
pub const NEARLY_UNIFORM: &str = "(mov.u32 <tr1>, %tid.x|mov.u32 <tr1>, %laneid|\
    add.u32 <tr1>, %thread, (0|1|16|32)|shr.u32 <tr2>, %thread, (4|5); mul.lo.u32 <tr1>, <tr2>, 32); \
    setp.(lt|le|gt|ge|eq).u32 <tp1>, <tr1>, (0|16|31|32|32|33)";

const FUNCTIONS: usize = 3;
const RESULTS: &str = "(.reg .b64 %result)";
const PARAMETERS: &str = "(.reg .b32 %who, .reg .b32 %depth, .reg .b32 %word, .reg .b64 %pair)";

pub fn name(function: usize) -> String {
    format!("function{function}")
}

pub fn signature(function: usize) -> String {
    format!(".func {RESULTS} {}{PARAMETERS}", name(function))
}

/// The body of a kernel or function, with what it declares.
#[derive(Clone, Debug)]
pub struct Routine {
    registers: [u32; 5],
    definitions: Vec<Definition>,
    pub body: Vec<Statement>,
}

fn mention(body: &[Statement], names: &mut HashSet<String>) {
    let separator = |each: char| !each.is_alphanumeric() && !"%_".contains(each);
    for line in tree::lay_out(body, false) {
        names.extend(line.split(separator).map(str::to_owned));
    }
}

impl Routine {
    /// Its PTX, in braces. `names` starts empty, and gets every name in that.
    pub fn text(&self, shuffled: bool, names: &mut HashSet<String>) -> String {
        mention(&self.body, names);
        let mut code = self.body.clone();
        for definition in self.definitions.iter().rev() {
            if names.contains(&definition.name) {
                code.insert(0, definition.code.clone());
                mention(&code[..1], names);
            }
        }

        let mut lines = vec!["{".to_owned()];
        if names.contains("depot") {
            lines.push(format!("    .local .align 16 .b8 depot[{AREA}];"));
        }
        for (class, count) in Class::ALL.into_iter().zip(self.registers) {
            lines.push(format!("    .reg .{} %{}<{count}>;", class.ty(), class.letter()));
        }
        for (ty, named) in [("b32", NAMED_WORDS), ("b64", NAMED_PAIRS)] {
            let used = named.iter().filter(|name| names.contains(**name));
            lines.extend(used.map(|name| format!("    .reg .{ty} {name};")));
        }
        lines.extend(tree::lay_out(&code, shuffled));
        lines.join("\n") + "\n}"
    }
}

impl Generator {
    /// Ends a body, and forgets its registers.
    pub fn routine(&mut self, body: Vec<Statement>) -> Routine {
        (self.variables, self.classes, self.latest) = Default::default();
        let definitions = std::mem::take(&mut self.definitions);
        Routine { registers: std::mem::take(&mut self.registers), definitions, body }
    }

    /// Functions compute from their arguments alone, and call only themselves and earlier ones.
    pub fn define_functions(&mut self) {
        if self.habits.calls == 0 {
            return;
        }
        let (budget, memory) = (self.budget, std::mem::take(&mut self.habits.memory));
        let forms = self.forms.clone();
        self.forms.iter_mut().for_each(|forms| forms.retain(|form| !form.contains(['%', '['])));
        self.is_function = true;
        for _ in 0..FUNCTIONS {
            self.budget = self.dice.pick(&[1, 4, 10]);
            let function = self.function();
            self.functions.push(function);
        }
        (self.budget, self.habits.memory, self.is_function) = (budget, memory, false);
        self.forms = forms;
    }

    fn function(&mut self) -> Routine {
        self.define("%thread", |this| this.emit("mov.u32 %thread, %who"));
        self.define("%sum", |this| this.emit("mov.u32 %sum, %word"));
        for class in Class::ALL.repeat(2) {
            let name = self.register(class);
            let form = match class {
                Class::Flag => "and.b32 <tr1>, %word, (1|2|12); setp.ne.u32 <=>, <tr1>, 0",
                Class::Half => "cvt.u16.(u32 <=>, %word|u64 <=>, %pair)",
                Class::Word => "(xor.b32 <=>, %word, <k>|cvt.u32.u64 <=>, %pair)",
                Class::Pair => "add.u64 <=>, %pair, <k>",
                Class::Float => "cvt.rn.f32.s32 <=>, %word",
            };
            self.define(&name, |this| this.expand(form, class, &name));
            self.variables[class as usize].push(name);
            self.classes.push(class);
        }
        let mut body = self.top_level();
        body.push(self.statement(|this| this.emit("mad.wide.u32 %result, %sum, 3, <D>")));
        // Every body mentions `ret`, so one that is shrunk to nothing still gives a result.
        let mut routine = self.routine(body);
        let first = Statement(vec![Part::Line("mov.b64 %result, %pair".to_owned())]);
        routine.definitions.push(Definition { name: "ret".to_owned(), code: first });
        routine
    }

    pub fn call(&mut self) {
        let (word, pair) = (self.held(Class::Word), self.held(Class::Pair));
        let result = self.variable(Class::Pair);
        let (earlier, mut guard) = (self.functions.len(), String::new());
        let (mut callee, depth);
        if self.is_function {
            // Each call from a function goes one level down, so that all end.
            callee = name(self.dice.below(earlier as u32 + 1) as usize);
            depth = self.compute(Class::Word, "sub.u32 <=>, %depth, 1");
            guard = format!("@{} ", self.compute(Class::Flag, "setp.ne.u32 <=>, %depth, 0"));
        } else {
            callee = name(self.dice.below(earlier as u32) as usize);
            depth = self.compute(Class::Word, "rem.u32 <=>, <R>, 3");
        }
        let mut choices = String::new();
        if earlier > 0 && self.dice.percent(30) {
            let other = name(self.dice.below(earlier as u32) as usize);
            let form = format!(
                "mov.u64 <td1>, {callee}; mov.u64 <td2>, {other}; selp.b64 <=>, <td1>, <td2>, <P>"
            );
            self.labels += 1;
            let label = format!("L{}", self.labels);
            let by_shape = self.dice.percent(50) || callee == other;
            self.push(Part::Line(match by_shape {
                true => format!("{label}: .callprototype (.reg .b64 _) _ {PARAMETERS}"),
                false => format!("{label}: .calltargets {callee}, {other}"),
            }));
            (callee, choices) = (self.compute(Class::Pair, &form), format!(", {label}"));
        }
        let arguments = format!("(%thread, {depth}, {word}, {pair})");
        self.push(Part::Line(format!("{guard}call ({result}), {callee}, {arguments}{choices}")));
        self.latest = Some((Class::Pair, result));
    }

    pub fn across_warp(&mut self) {
        let mask = match self.dice.percent(25) {
            // The compiler cannot tell that this is all ones.
            true => self.compute(Class::Word, "and.b32 <tr1>, <R>, 31; shr.s32 <=>, -1, <tr1>"),
            false => "0xffffffff".to_owned(),
        };
        let result = self.variable(Class::Word);
        self.expand(&format!("{}, {mask}", self.warp_operation), Class::Word, &result);
        self.perhaps_guard();
        self.emit(&format!("mad.lo.u32 %sum, %sum, 0x01000193, {result}"));
        self.latest = Some((Class::Word, result));
    }
}
