//! A kernel's instructions in the terms of its source: their lines, functions and scopes.

use std::fmt;
use std::path::Path;

use heddle_isa::Kernel;
use heddle_isa::debug::{Routine, Scope};

use crate::names::demangled;
use crate::profiler::is_toolkits;

/// A kernel, and what messages call its module.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub kernel: &'a Kernel,
    pub path: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: u32,
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        write!(f, "{}:{}", name.replace(char::is_control, " "), self.number)
    }
}

/// A function that a thread is in, whether it was called or inlined.
#[derive(Clone)]
pub struct Frame<'a> {
    pub function: String,
    pub line: Option<Line<'a>>,
    pub pc: u32,
    /// Its stack pointer.
    pub stack: u32,
    /// The innermost first.
    pub scopes: Vec<&'a Scope>,
}

impl Frame<'_> {
    /// Whether it is in code that the user wrote.
    pub fn is_users(&self) -> bool {
        self.line.is_some_and(|line| !is_toolkits(line.file))
    }
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.function)?;
        self.line.map_or(Ok(()), |line| write!(f, " at {line}"))
    }
}

impl<'a> Code<'a> {
    pub fn routine(self, pc: u32) -> Option<&'a Routine> {
        self.kernel.debug.as_ref()?.routines.iter().find(|routine| routine.pcs.contains(&pc))
    }

    pub fn scopes(self) -> &'a [Scope] {
        self.kernel.debug.as_ref().map_or(&[], |debug| &debug.scopes)
    }

    /// The line of PTX or assembly.
    pub fn module_line(self, pc: u32) -> Option<Line<'a>> {
        let number = self.kernel.locations.get(pc as usize)?.line;
        let has_lines = number > 0 && self.routine(pc).is_none_or(|routine| routine.has_lines);
        has_lines.then_some(Line { file: self.path.to_str()?, number })
    }

    /// An instruction's line, and then those of the calls through which it was inlined. A kernel that names
    /// no CUDA has the lines of its module.
    pub fn lines(self, pc: u32) -> impl Iterator<Item = Line<'a>> {
        let own = self.module_line(pc);
        let chain = self.kernel.call_chain(pc).map(|(file, number)| Line { file, number });
        let is_borrowed = self.routine(pc).is_some_and(|routine| !routine.has_lines);
        chain.filter(move |_| !is_borrowed).chain(own.filter(|_| self.kernel.files.is_empty()))
    }

    /// The functions that an instruction is in, the innermost first. All but the last are inlined.
    pub fn frames(self, pc: u32, stack: u32) -> Vec<Frame<'a>> {
        let frame = |function, line, scopes| Frame { function, line, pc, stack, scopes };
        let at = self.module_line(pc).map(|line| line.number);
        let around =
            self.scopes().iter().rev().filter(|it| at.is_some_and(|at| it.lines.contains(&at)));
        let (mut frames, mut scopes, mut line) = (Vec::new(), Vec::new(), self.lines(pc).next());
        for scope in around {
            scopes.push(scope);
            if let Some(function) = &scope.function {
                frames.push(frame(demangled(function), line, std::mem::take(&mut scopes)));
                line = scope.call.as_ref().map(|(file, number)| Line { file, number: *number });
            }
        }
        if !frames.is_empty() {
            return frames;
        }
        let name = match self.routine(pc).map(|routine| routine.name.as_deref()) {
            Some(None) => "a routine of the compiler's".to_owned(),
            name => demangled(name.flatten().unwrap_or(&self.kernel.name)),
        };
        let mut lines = Vec::from_iter(self.lines(pc));
        let outermost = frame(name, lines.pop(), Vec::new());
        let inlined = |line| frame("an inlined function".to_owned(), Some(line), Vec::new());
        lines.into_iter().map(inlined).chain([outermost]).collect()
    }
}
