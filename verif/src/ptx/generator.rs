//! The state of one kernel while it is generated: its registers, and the statement being written.

use super::calls::{Routine, WARP_OPERATIONS};
use super::dice::Dice;
use super::forms::FAMILIES;
use super::tree::{Part, Statement};

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Flag,
    Half,
    Word,
    Pair,
    Float,
}

impl Class {
    pub const ALL: [Self; 5] = [Self::Flag, Self::Half, Self::Word, Self::Pair, Self::Float];

    /// What names it in registers and in the holes of forms.
    pub fn letter(self) -> char {
        ['p', 'h', 'r', 'd', 'f'][self as usize]
    }

    pub fn ty(self) -> &'static str {
        ["pred", "b16", "b32", "b64", "f32"][self as usize]
    }

    pub fn bits(self) -> u32 {
        [1, 16, 32, 64, 32][self as usize]
    }
}

/// Code that gives a name its first value. A kernel has it only if it mentions the name.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub code: Statement,
}

/// How often a kernel does things, in percent. Kernels differ in this, so that some are all of one
/// kind of trouble.
pub struct Habits {
    pub immediates: u32,
    pub nesting: u32,
    pub guards: u32,
    pub control: u32,
    pub memory: u32,
    pub shuffling: u32,
    pub calls: u32,
    pub warp: u32,
    pub products: u32,
}

pub struct Generator {
    pub dice: Dice,
    pub habits: Habits,
    pub block_threads: u32,
    pub has_doubles: bool,
    /// By class: the forms, how many registers there are, and those that are assigned many times.
    pub forms: [Vec<&'static str>; 5],
    pub registers: [u32; 5],
    pub variables: [Vec<String>; 5],
    /// Words that may be read but not written: loop counters, and the thread's number.
    pub counters: Vec<String>,
    /// Each uses only those before it.
    pub definitions: Vec<Definition>,
    /// The classes of new statements, each as often as it has variables.
    pub classes: Vec<Class>,
    /// The variable that was last assigned.
    pub latest: Option<(Class, String)>,
    /// How deep in an expression the hole being filled is.
    pub depth: u32,
    pub labels: u32,
    /// How many results have a place in a thread's row.
    pub results: u32,
    /// How many more statements there may be.
    pub budget: u32,
    /// The kernel's one operation across a warp.
    pub warp_operation: &'static str,
    /// The functions that may be called.
    pub functions: Vec<Routine>,
    /// Whether this is the body of one more, and not the kernel's.
    pub is_function: bool,
    parts: Vec<Part>,
}

impl Generator {
    pub fn new(mut dice: Dice, block_threads: u32, has_doubles: bool) -> Self {
        let forms = Class::ALL.map(|class| {
            let giving = FAMILIES.iter().filter(|(classes, _)| classes.contains(&class));
            giving.flat_map(|(_, forms)| forms.iter().copied()).collect()
        });
        let habits = Habits {
            immediates: dice.pick(&[5, 20, 20, 50]),
            nesting: dice.pick(&[0, 15, 30]),
            guards: dice.pick(&[0, 10, 10, 40]),
            control: dice.pick(&[0, 8, 15, 15, 30]),
            memory: dice.pick(&[5, 15, 40]),
            shuffling: dice.pick(&[0, 30, 100]),
            calls: dice.pick(&[0, 0, 5, 15]),
            warp: dice.pick(&[0, 0, 10, 25]),
            products: dice.pick(&[3, 8, 20]),
        };
        Self {
            warp_operation: if habits.warp > 0 { dice.pick(WARP_OPERATIONS) } else { "" },
            functions: Vec::new(),
            is_function: false,
            budget: dice.pick(&[15, 30, 50, 80]),
            dice,
            habits,
            block_threads,
            has_doubles,
            forms,
            registers: [0; 5],
            variables: Default::default(),
            counters: vec!["%thread".to_owned()],
            definitions: Vec::new(),
            classes: Vec::new(),
            latest: None,
            depth: 0,
            labels: 0,
            results: 0,
            parts: Vec::new(),
        }
    }

    /// The whole of the kernel's body.
    pub fn kernel(&mut self) -> Routine {
        self.define_functions();
        self.define_pointers();
        for class in Class::ALL {
            let counts: &[u32] = match class {
                Class::Flag => &[2, 3, 6, 14],
                Class::Half => &[1, 2, 4],
                Class::Word => &[4, 6, 12, 40],
                Class::Pair | Class::Float => &[2, 3, 6, 14],
            };
            for _ in 0..self.dice.pick(counts) {
                let name = self.register(class);
                self.define(&name, |this| this.initialise(class, &name));
                self.variables[class as usize].push(name);
                self.classes.push(class);
            }
        }
        let mut body = self.top_level();
        for class in Class::ALL {
            for name in self.variables[class as usize].clone() {
                // Those that are not shown die early, and some of their assignments are dead.
                if self.dice.percent(85) {
                    body.push(self.statement(|this| this.show(class, &name)));
                }
            }
        }
        body.push(self.statement(|this| this.show(Class::Word, "%sum")));
        self.routine(body)
    }

    pub fn register(&mut self, class: Class) -> String {
        let count = &mut self.registers[class as usize];
        *count += 1;
        format!("%{}{}", class.letter(), *count - 1)
    }

    pub fn variable(&mut self, class: Class) -> String {
        self.dice.pick(&self.variables[class as usize])
    }

    pub fn push(&mut self, part: Part) {
        self.parts.push(part);
    }

    /// What `write` pushes, as one statement.
    pub fn statement(&mut self, write: impl FnOnce(&mut Self)) -> Statement {
        let outer = std::mem::take(&mut self.parts);
        write(self);
        Statement(std::mem::replace(&mut self.parts, outer))
    }

    pub fn define(&mut self, name: &str, write: impl FnOnce(&mut Self)) {
        let code = self.statement(write);
        self.definitions.push(Definition { name: name.to_owned(), code });
    }

    /// Now and then, puts a guard on the instruction that was pushed last.
    pub fn perhaps_guard(&mut self) {
        if self.dice.percent(self.habits.guards) {
            let guard = format!("@{}{} ", self.dice.pick(&["", "!"]), self.variable(Class::Flag));
            // ptxas drops the guard of a `testp`, and spoils the result of a `set` that is skipped.
            if let Some(Part::Line(line)) = self.parts.last_mut()
                && !line.starts_with("testp.")
                && !line.starts_with("set.")
            {
                line.insert_str(0, &guard);
            }
        }
    }
}
