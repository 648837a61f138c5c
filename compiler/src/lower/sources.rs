//! Turns the `.loc`s of a PTX file into the source files and inlined lines of one kernel.

use std::collections::HashMap;
use std::iter::successors;

use heddle_isa::{InlinedLine, Location};

use crate::ptx::{Statement, Unit};

/// Those that the kernel's statements have named so far.
#[derive(Default)]
pub struct Sources {
    pub files: Vec<String>,
    pub inlined: Vec<InlinedLine>,
    /// The place in `files` of each file number of the PTX.
    file_numbers: HashMap<u32, u32>,
    /// The place of each line in `inlined`.
    line_numbers: HashMap<InlinedLine, u32>,
}

impl Sources {
    /// Where a statement came from. `call` is the call at which its function is being inlined.
    pub fn locate(&mut self, unit: &Unit, statement: &Statement, call: Location) -> Location {
        let line = statement.position.line;
        let Some(source) = statement.source.and_then(|it| self.renumber(unit, it.place)) else {
            // The maths library's functions have no lines of their own.
            return Location { line, ..call };
        };
        let entry = |number: Option<u32>| unit.lines.get(number? as usize);
        let innermost = entry(statement.source.map(|it| it.line));
        let chain = successors(innermost, |it| entry(it.caller)).take(InlinedLine::DEEPEST);
        let chain = Vec::from_iter(chain.filter_map(|it| self.renumber(unit, it.source)));

        let mut inlined = None;
        if chain.len() + usize::from(call.source.is_some()) > 1 {
            let outermost = call.inlined.or_else(|| Some(self.add(call.source?, None)));
            inlined = chain.into_iter().rfold(outermost, |caller, it| Some(self.add(it, caller)));
        }
        Location { line, source: Some(source), inlined }
    }

    fn renumber(&mut self, unit: &Unit, (file, line): (u32, u32)) -> Option<(u32, u32)> {
        let path = unit.files.get(&file)?;
        let number = self.file_numbers.entry(file).or_insert_with(|| {
            self.files.push(path.clone());
            self.files.len() as u32 - 1
        });
        Some((*number, line))
    }

    fn add(&mut self, source: (u32, u32), caller: Option<u32>) -> u32 {
        *self.line_numbers.entry(InlinedLine { source, caller }).or_insert_with_key(|&line| {
            self.inlined.push(line);
            self.inlined.len() as u32 - 1
        })
    }
}
