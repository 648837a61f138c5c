//! Shows the source and the machine code: where a thread is, `list` and `disassemble`.

use std::ops::Range;

use super::{Done, number};
use crate::EngineKind;
use crate::debugger::Debugger;
use crate::debugger::code::Line;
use crate::debugger::location::{Location, is_in};
use crate::profiler::Sources;

const LISTED_LINES: u32 = 10;
/// How many instructions `disassemble` shows on each side of the thread's.
const AROUND: u32 = 8;

impl Debugger {
    /// The line of the chosen frame, or before a run the first kernel's first.
    fn current_line(&self) -> Option<Line<'_>> {
        let frame =
            self.history().ok().and_then(|it| it.frames(self.focus).into_iter().nth(self.frame));
        let first = || {
            let code = *self.known_code().first()?;
            let own =
                (0..code.kernel.code.len() as u32).rev().filter_map(|pc| code.lines(pc).last());
            let file = own.clone().next()?.file;
            own.filter(|line| line.file == file).min_by_key(|line| line.number)
        };
        frame.and_then(|frame| frame.line).or_else(first)
    }

    pub(super) fn current_file(&self) -> String {
        let file = self
            .listed
            .as_ref()
            .map(|(file, _)| &**file)
            .or(self.current_line().map(|line| line.file));
        file.map_or_else(|| self.setup.source.display().to_string(), str::to_owned)
    }

    /// Those of these lines that the file has, each after its number.
    fn source(&self, file: &str, numbers: Range<u32>, marked: Option<u32>) -> String {
        let mut sources = Sources::new(Some(&self.setup.source));
        let count = sources.line_count(file);
        let line = |number| {
            let mark = if marked == Some(number) { "=>" } else { "" };
            let text = sources
                .place((file, number))
                .text
                .replace(|it: char| it.is_control() && it != '\t', " ");
            format!("{mark:2} {number:4}  {text}\n")
        };
        numbers.take_while(|&number| number as usize <= count).map(line).collect()
    }

    /// Says where the chosen thread is, after a `heading`.
    pub(super) fn show_place(&mut self, heading: &str, shows_instruction: bool) {
        self.listed = None;
        let Ok(history) = self.history() else { return self.say(heading) };
        let unit = if self.setup.simulation.engine == EngineKind::Golden {
            "instruction"
        } else {
            "cycle"
        };
        let moment = format!("launch {}, {unit} {}", history.launch + 1, history.time());
        let Some(frame) = history.frames(self.focus).into_iter().nth(self.frame) else {
            return self.say(format!("{heading}[{moment}, with no thread running]"));
        };
        let mut text = format!("{heading}{frame} [{}; {moment}]\n", history.name_of(self.focus));
        let source = frame
            .line
            .map(|it| self.source(it.file, it.number..it.number + 1, None))
            .unwrap_or_default();
        text += &source;
        if let Some(word) = history.code().kernel.code.get(frame.pc as usize)
            && (shows_instruction || source.is_empty())
        {
            text += &format!("=> pc {}: {word}", frame.pc);
        }
        self.say(text);
    }

    pub(super) fn list(&mut self, text: &str) -> Done {
        let around = |line: Line| {
            (line.file.to_owned(), line.number.saturating_sub(LISTED_LINES / 2).max(1))
        };
        let current = self.current_line();
        let (file, first) = match text {
            "" => self.listed.clone().or(current.map(around)).unwrap_or((self.current_file(), 1)),
            _ => match self.location(text)? {
                Location::Line(file, number) => {
                    let codes = self.known_code();
                    let mut known =
                        codes.iter().flat_map(|code| &code.kernel.files).map(String::as_str);
                    let file = known
                        .find(|&known| is_in(Line { file: known, number }, &file))
                        .unwrap_or(&file);
                    around(Line { file, number })
                }
                location => {
                    location.require_in(self.known_code().into_iter())?;
                    let lines = self
                        .known_code()
                        .into_iter()
                        .find_map(|it| it.lines(*location.pcs(it).first()?).next());
                    around(lines.ok_or("that code has no line of source")?)
                }
            },
        };
        let marked =
            current.filter(|it| is_in(*it, &file) && self.history().is_ok()).map(|it| it.number);
        let last = first.saturating_add(LISTED_LINES);
        match self.source(&file, first..last, marked) {
            text if !text.is_empty() => self.say(text),
            _ if self.source(&file, 1..2, None).is_empty() => {
                return Err(format!("`{file}` was not found"));
            }
            _ => return Err(format!("`{file}` ends before line {first}")),
        }
        (self.listed, self.answer.repeats) = (Some((file, last)), text.is_empty());
        Ok(())
    }

    pub(super) fn disassemble(&mut self, text: &str) -> Done {
        let history = self.history();
        let pc = history
            .as_ref()
            .ok()
            .and_then(|it| it.frames(self.focus).get(self.frame).map(|it| it.pc));
        let code = history
            .map(|it| it.code())
            .or_else(|why| self.known_code().first().copied().ok_or(why))?;
        let (first, last) = text.split_once([' ', ',']).unwrap_or((text, ""));
        let first = number(first, pc.unwrap_or(0).saturating_sub(AROUND))?;
        let last = number(last.trim(), first.saturating_add(2 * AROUND))?;
        let (mut text, mut shown) = (String::new(), None);
        for (at, word) in (0..=last).zip(&code.kernel.code).skip(first as usize) {
            let line = code.lines(at).next();
            if let Some(line) = line.filter(|&line| shown.replace(line) != Some(line)) {
                text += &format!("{line}\n");
            }
            text += &format!("{:2} {at:4}  {word}\n", if Some(at) == pc { "=>" } else { "" });
        }
        let count = code.kernel.code.len();
        self.say(
            Some(text)
                .filter(|it| !it.is_empty())
                .ok_or(format!("the kernel has {count} instructions"))?,
        );
        Ok(())
    }
}
