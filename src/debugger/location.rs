//! A place in the code as the user names it, and the instructions at which a thread comes to it.

use std::fmt;
use std::path::Path;

use heddle_isa::{Instruction, Opcode, Predicate, field};

use super::code::{Code, Line};
use crate::names::demangled;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// The end of a file's path, and a line.
    Line(String, u32),
    Pc(u32),
    /// A kernel or a function.
    Function(String),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(file, line) => write!(f, "{file}:{line}"),
            Self::Pc(pc) => write!(f, "pc {pc}"),
            Self::Function(name) => write!(f, "{name}"),
        }
    }
}

impl Location {
    /// Reads `FILE:LINE`, `*PC`, `pc=PC` or a name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let after_word = text.strip_prefix("pc").filter(|rest| rest.starts_with(['=', ' ', ':']));
        if let Some(digits) = text.strip_prefix('*').or(after_word) {
            let digits = digits.trim_start_matches(['=', ' ', ':']);
            let pc =
                digits.strip_prefix("0x").map_or(digits.parse(), |it| u32::from_str_radix(it, 16));
            return pc.map(Self::Pc).map_err(|_| format!("`{digits}` is not a pc"));
        }
        Ok(match text.rsplit_once(':').map(|(file, line)| (file, line.trim().parse())) {
            Some((file, Ok(line))) => {
                Self::Line(file.trim().trim_matches(['"', '\'']).to_owned(), line)
            }
            _ => Self::Function(text.to_owned()),
        })
    }

    /// In order. A line with no code stands for the next that has some, in the same function.
    pub fn pcs(&self, code: Code) -> Vec<u32> {
        let count = code.kernel.code.len() as u32;
        let mut pcs = match self {
            &Self::Pc(pc) => Vec::from_iter((pc < count).then_some(pc)),
            Self::Function(name) => function_entries(code, name),
            Self::Line(file, wanted) => {
                let numbers = |pc| {
                    let lines = code.lines(pc).chain(code.module_line(pc));
                    lines.filter(|line| is_in(*line, file)).map(|line| line.number)
                };
                let routines =
                    code.kernel.debug.iter().flat_map(|it| &it.routines).map(|it| it.pcs.clone());
                let whole = code.kernel.debug.is_none().then_some(0..count);
                let begun = routines
                    .chain(whole)
                    .filter(|pcs| pcs.clone().flat_map(numbers).any(|it| it <= *wanted));
                let nearest =
                    begun.flatten().flat_map(numbers).filter(|number| number >= wanted).min();
                let is_there = |pc| numbers(pc).any(|number| Some(number) == nearest);
                let late =
                    |pc| Some(after_prologue(code, pc)).filter(|&it| is_there(it)).unwrap_or(pc);
                entries(code, is_there).into_iter().map(late).collect()
            }
        };
        pcs.sort_unstable();
        pcs
    }

    /// Refuses a location at which none of these kernels has code.
    pub fn require_in<'a>(
        &self,
        kernels: impl Iterator<Item = Code<'a>> + Clone,
    ) -> Result<(), String> {
        if kernels.clone().any(|code| !self.pcs(code).is_empty()) {
            return Ok(());
        }
        let mut known = Vec::from_iter(kernels.flat_map(|code| match self {
            Self::Line(..) => {
                [code.kernel.files.clone(), vec![code.path.display().to_string()]].concat()
            }
            Self::Function(_) => vec![demangled(&code.kernel.name)],
            Self::Pc(_) => vec![code.kernel.code.len().saturating_sub(1).to_string()],
        }));
        known.sort();
        known.dedup();
        Err(match self {
            Self::Line(file, _)
                if known.iter().any(|it| is_in(Line { file: it, number: 0 }, file)) =>
            {
                format!("no kernel that is launched has code at {self}")
            }
            Self::Line(file, _) => {
                format!("no code comes from `{file}`; the files are: {}", known.join(", "))
            }
            Self::Function(name) => {
                format!(
                    "there is no kernel or function `{name}`; the kernels are: {}",
                    known.join(", ")
                )
            }
            Self::Pc(_) => format!("no kernel has {self}; the last is {}", known.join(" or ")),
        })
    }
}

pub fn is_in(line: Line, file: &str) -> bool {
    let [known, given] = [line.file, file].map(|it| it.replace('\\', "/"));
    let [known, given] = [&known, &given].map(|it| Path::new(it.trim_start_matches("./")));
    known.ends_with(given) || given.ends_with(known)
}

/// Whether a name of the PTX or of DWARF is what the user means, with or without its namespace and its template.
pub fn is_named(known: &str, name: &str) -> bool {
    let whole = demangled(known);
    let plain = whole.split('<').next().unwrap_or_default();
    [known, &whole, plain, plain.rsplit("::").next().unwrap_or_default()].contains(&name)
}

fn function_entries(code: Code, name: &str) -> Vec<u32> {
    let Some(debug) = &code.kernel.debug else {
        return Vec::from_iter(is_named(&code.kernel.name, name).then_some(0));
    };
    let is_it = |known: &Option<String>| known.as_ref().is_some_and(|known| is_named(known, name));
    let called = debug.routines.iter().filter(|it| is_it(&it.name)).map(|it| it.pcs.start);
    let inlined = debug.scopes.iter().filter(|it| it.call.is_some() && is_it(&it.function));
    let first_pcs = inlined.filter_map(|scope| {
        let mut pcs = 0..code.kernel.code.len() as u32;
        pcs.find(|&pc| code.module_line(pc).is_some_and(|it| scope.lines.contains(&it.number)))
    });
    called.map(|pc| after_prologue(code, pc)).chain(first_pcs).collect()
}

/// A routine that keeps its variables in memory starts by storing its parameters. This gives the
/// instruction after that, if `pc` is the first, and otherwise `pc`.
fn after_prologue(code: Code, pc: u32) -> u32 {
    let is_first =
        |it: &&heddle_isa::debug::Routine| it.pcs.start == pc && !code.scopes().is_empty();
    let Some(routine) = code.routine(pc).filter(is_first) else { return pc };
    let heading = routine.pcs.clone().find_map(|pc| code.lines(pc).next());
    let is_in_body = |&pc: &u32| {
        let frames = code.frames(pc, 0);
        frames.len() > 1
            || frames[0].scopes.len() > 1
            || frames[0].line.is_some_and(|it| Some(it) != heading)
    };
    routine.pcs.clone().find(is_in_body).unwrap_or(pc)
}

/// The first of some instructions on each way that leads to them.
///
/// The instructions of a line may be scattered among others. Only a branch from elsewhere starts a new way.
fn entries(code: Code, is_there: impl Fn(u32) -> bool) -> Vec<u32> {
    let words = &code.kernel.code;
    let mut is_joined = vec![false; words.len()];
    for (pc, word) in (0..).zip(words).filter(|(_, word)| word.opcode() == Some(Opcode::Bra)) {
        let target = is_joined.get_mut(word.get(field::TARGET) as usize);
        target.into_iter().for_each(|is_joined| *is_joined |= !is_there(pc));
    }
    let mut is_passed = false;
    let is_entry = |&pc: &u32| {
        is_passed &= !is_joined[pc as usize];
        let is_here = is_there(pc);
        let is_first = is_here && !is_passed;
        is_passed |= is_here || is_last_of_its_way(words[pc as usize]) && !is_call(words, pc);
        is_first
    };
    (0..words.len() as u32).filter(is_entry).collect()
}

fn is_last_of_its_way(word: Instruction) -> bool {
    let guard = word.get(field::GUARD);
    matches!(word.opcode(), Some(Opcode::Bra | Opcode::Exit))
        && guard.predicate == Predicate::TRUE
        && !guard.negated
}

fn is_call(words: &[Instruction], pc: u32) -> bool {
    pc > 0 && words[pc as usize - 1].opcode() == Some(Opcode::Adr)
}

/// The threads that an instruction counts as coming to its line. Those that fail a guard have skipped the
/// line, unless the instruction is the branch that decides whether they do.
pub fn arriving(word: Instruction, active: u32, executed: u32) -> u32 {
    if matches!(word.opcode(), Some(Opcode::Bra | Opcode::Exit)) { active } else { executed }
}
