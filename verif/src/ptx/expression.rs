//! Turns forms into instructions: makes their choices and fills their holes.

use std::collections::HashMap;

use super::dice::Dice;
use super::generator::{Class, Generator};
use super::tree::Part;

/// The most forms that nest in one statement.
const DEEPEST: u32 = 3;

/// Reads alternatives up to the bracket that closes them, and gives one.
fn choose(text: &mut std::str::Chars, dice: &mut Dice) -> String {
    let (mut earlier, mut current) = (Vec::new(), String::new());
    loop {
        match text.next() {
            Some('(') => current += &choose(text, dice),
            Some('|') => earlier.push(std::mem::take(&mut current)),
            Some(')') | None => break,
            Some('\\') => current.push('|'),
            Some(other) => current.push(other),
        }
    }
    earlier.push(current);
    dice.pick(&earlier)
}

impl Generator {
    /// Pushes a form that has no result of its own.
    pub fn emit(&mut self, form: &str) {
        self.expand(form, Class::Word, "");
    }

    /// Pushes a form, and gives the new register that has its result.
    pub fn compute(&mut self, class: Class, form: &str) -> String {
        let result = self.register(class);
        self.expand(form, class, &result);
        result
    }

    /// Pushes what the holes need and then the form, so that nothing comes into a carry chain.
    pub fn expand(&mut self, form: &str, class: Class, result: &str) {
        let form = choose(&mut form.chars(), &mut self.dice);
        let form = form.replace('#', &class.bits().to_string());
        let mut pieces = form.split(['<', '>']);
        let mut named = HashMap::new();
        let mut text = String::new();
        while let Some(plain) = pieces.next() {
            text += plain;
            let Some(hole) = pieces.next() else { break };
            text += &match hole.strip_suffix(|last: char| last.is_ascii_digit()) {
                _ if hole == "=" => result.to_owned(),
                Some(kind) => named.entry(hole).or_insert_with(|| self.fill(kind, class)).clone(),
                None => self.fill(hole, class),
            };
        }
        text.split("; ").for_each(|line| self.push(Part::Line(line.to_owned())));
    }

    fn fill(&mut self, hole: &str, result: Class) -> String {
        let class = |letter: &str| {
            let named = |class: &Class| letter.eq_ignore_ascii_case(&class.letter().to_string());
            Class::ALL.into_iter().find(named).unwrap_or(result)
        };
        let bits = result.bits();
        match hole {
            "k" => self.immediate(result),
            "s" => self.dice.below(bits).to_string(),
            "n" | "b" if self.dice.percent(50) => {
                let any = self.dice.below(bits + 4);
                self.dice.pick(&[any, any, any, 0, 8, 16, 31, 32, bits - 1, bits, 255]).to_string()
            }
            "n" if self.dice.percent(15) => self.source(Class::Word),
            "n" | "b" => self.compute(Class::Word, "and.b32 <=>, <R>, (7|15|31|31|63|255)"),
            "z" if self.dice.percent(50) => {
                let all = u64::MAX >> (64 - bits);
                format!("{:#x}", self.dice.integer(bits).clamp(1, all - 1))
            }
            "z" => self.compute(
                result,
                "add.u# <tx1>, <X1>, 1; setp.lo.u# <tp1>, <tx1>, 2; selp.b# <=>, 7, <X1>, <tp1>",
            ),
            "c" => {
                let any = self.held(Class::Float);
                self.without_nan(&any)
            }
            _ if hole.starts_with('t') => self.register(class(&hole[1..])),
            _ if hole.starts_with(char::is_uppercase) => self.held(class(hole)),
            _ => self.source(class(hole)),
        }
    }

    pub fn without_nan(&mut self, float: &str) -> String {
        let test =
            format!("(testp.number.f32 <tp1>, {float}|setp.num.f32 <tp1>, {float}, {float})");
        self.compute(Class::Float, &format!("{test}; selp.f32 <=>, {float}, 0f40490fdb, <tp1>"))
    }

    pub fn immediate(&mut self, class: Class) -> String {
        match class {
            Class::Flag => self.dice.below(2).to_string(),
            Class::Float => format!("0f{:08x}", self.dice.float()),
            _ => format!("{:#x}", self.dice.integer(class.bits())),
        }
    }

    fn source(&mut self, class: Class) -> String {
        match self.dice.percent(self.habits.immediates) {
            true => self.immediate(class),
            false => self.held(class),
        }
    }

    /// A register with a value: a variable, or a new one that nothing else reads.
    pub fn held(&mut self, class: Class) -> String {
        if self.depth < DEEPEST && self.dice.percent(self.habits.nesting) {
            let result = self.register(class);
            self.assign(class, &result);
            return result;
        }
        if self.dice.percent(self.habits.immediates / 4) {
            let value = self.immediate(class);
            return self.compute(class, &format!("mov.{} <=>, {value}", class.ty()));
        }
        match self.latest.clone() {
            Some((held, name)) if held == class && self.dice.percent(30) => name,
            _ if class == Class::Word && self.dice.percent(10) => self.dice.pick(&self.counters),
            _ => self.variable(class),
        }
    }

    /// Gives a register any value. The last instruction pushed is the one that writes it.
    pub fn assign(&mut self, class: Class, result: &str) {
        self.depth += 1;
        if self.dice.percent(self.habits.memory / 2) {
            self.load(class, result);
        } else {
            let form = self.dice.pick(&self.forms[class as usize]);
            self.expand(form, class, result);
        }
        self.depth -= 1;
    }

    /// Assigns to a variable.
    pub fn assignment(&mut self) {
        let class = self.dice.pick(&self.classes);
        let name = self.variable(class);
        self.assign(class, &name);
        self.perhaps_guard();
        // Most values are overwritten before the end, and would take their errors with them.
        if self.dice.percent(50) {
            let word = self.as_word(class, &name);
            self.emit(&format!("mad.lo.u32 %sum, %sum, 0x01000193, {word}"));
        }
        self.latest = Some((class, name));
    }

    /// Passes the values of some variables round, which in a loop makes a cycle of copies.
    pub fn rotation(&mut self) {
        let class = self.dice.pick(&self.classes);
        let (ty, mut to) = (class.ty(), self.variable(class));
        let first = self.compute(class, &format!("mov.{ty} <=>, {to}"));
        for _ in 0..=self.dice.below(3) {
            let from = self.variable(class);
            self.emit(&format!("mov.{ty} {to}, {from}"));
            to = from;
        }
        self.emit(&format!("mov.{ty} {to}, {first}"));
    }

    /// A word that depends on the whole of a register.
    pub fn as_word(&mut self, class: Class, name: &str) -> String {
        let form = match class {
            Class::Word => return name.to_owned(),
            Class::Flag => format!("selp.b32 <=>, 1, 2, {name}"),
            Class::Half => format!("cvt.u32.u16 <=>, {name}"),
            Class::Pair => {
                format!("mov.b64 {{<tr1>, <tr2>}}, {name}; mad.lo.u32 <=>, <tr2>, 3, <tr1>")
            }
            Class::Float => format!("mov.b32 <=>, {}", self.without_nan(name)),
        };
        self.compute(Class::Word, &form)
    }
}
