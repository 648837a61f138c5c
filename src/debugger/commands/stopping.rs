//! The commands that set breakpoints and watchpoints.

use super::{Done, number};
use crate::debugger::Debugger;
use crate::debugger::choice::Choice;
use crate::debugger::code::Code;
use crate::debugger::expression::Expression;
use crate::debugger::location::Location;
use crate::debugger::points::{Breakpoint, Kind, Watchpoint};
use crate::debugger::thread::Sight;
use crate::table::Table;

/// Splits a text before the first word after its first for which `starts` holds.
fn split_before(text: &str, starts: impl Fn(&str) -> bool) -> (&str, &str) {
    let word = |at: usize| text[at + 1..].split([' ', '(']).next().unwrap_or_default();
    let at = text.match_indices(' ').map(|(at, _)| at).find(|&at| starts(word(at)));
    at.map_or((text, ""), |at| (text[..at].trim(), &text[at + 1..]))
}

impl Debugger {
    /// A job's kernels, or the one that a program is in.
    pub(super) fn known_code(&self) -> Vec<Code<'_>> {
        match &self.setup.kernels {
            Some((kernels, path)) => kernels.iter().map(|kernel| Code { kernel, path }).collect(),
            None => self.history().map(|history| history.code()).into_iter().collect(),
        }
    }

    /// Reads a place. A number alone is a line of the file that the user is in, and nothing is where they are.
    pub(super) fn location(&self, text: &str) -> Result<Location, String> {
        match (text, text.parse()) {
            ("", _) => {
                let frame = self.history()?.frames(self.focus).into_iter().nth(self.frame);
                Ok(Location::Pc(frame.ok_or("no thread is running")?.pc))
            }
            (_, Ok(line)) => Ok(Location::Line(self.current_file(), line)),
            _ => Location::parse(text),
        }
    }

    pub(super) fn add_breakpoint(&mut self, text: &str, is_temporary: bool) -> Done {
        let (rest, condition) = split_before(text, |word| word == "if");
        let (place, choice) = split_before(rest, Choice::is_key);
        let (location, choice) = (self.location(place)?, Choice::parse(choice)?);
        if self.setup.kernels.is_some() {
            location.require_in(self.known_code().into_iter())?;
        }
        let text = format!("{location}{choice} {condition}").trim().to_owned();
        let condition = condition.strip_prefix("if").map(Expression::parse).transpose()?;
        let breakpoint = Breakpoint { location, choice, condition, is_temporary };
        let number = self.points.add(text.clone(), Kind::Break(breakpoint));
        self.say(format!("Breakpoint {number} at {text}"));
        Ok(())
    }

    pub(super) fn add_watchpoint(&mut self, text: &str) -> Done {
        let mut watchpoint = Watchpoint::new(Expression::parse(text)?);
        if let Ok(history) = self.history() {
            watchpoint.bind(&Sight::new(history, self.focus, self.frame))?;
        }
        let number = self.points.add(text.to_owned(), Kind::Watch(watchpoint));
        self.say(format!("Watchpoint {number}: {text}"));
        Ok(())
    }

    /// Turns points on or off, or with no `is_enabled` removes them.
    pub(super) fn change_points(&mut self, text: &str, is_enabled: Option<bool>) -> Done {
        let numbers =
            text.split_whitespace().map(|word| number(word, 0)).collect::<Result<Vec<u32>, _>>()?;
        if let Some(unknown) = numbers.iter().find(|number| !self.points.all().contains_key(number))
        {
            return Err(format!("there is no breakpoint or watchpoint {unknown}"));
        }
        self.points.edit().retain(|number, point| {
            let is_meant = numbers.is_empty() || numbers.contains(number);
            point.is_enabled = is_enabled.filter(|_| is_meant).unwrap_or(point.is_enabled);
            !is_meant || is_enabled.is_some()
        });
        Ok(())
    }

    pub(super) fn list_points(&self) -> String {
        let mut table = Table::new(&[">number", "kind", "enabled", "where"]);
        for (number, point) in self.points.all() {
            let kind = match &point.kind {
                Kind::Break(breakpoint) if breakpoint.is_temporary => "tbreak",
                Kind::Break(_) => "break",
                Kind::Watch(watchpoint) if watchpoint.is_pending() => "watch, not yet found",
                Kind::Watch(_) => "watch",
            };
            let enabled = if point.is_enabled { "yes" } else { "no" };
            table.row([
                number.to_string(),
                kind.to_owned(),
                enabled.to_owned(),
                point.text.clone(),
            ]);
        }
        if self.points.all().is_empty() {
            "There are no breakpoints or watchpoints.".to_owned()
        } else {
            table.to_string()
        }
    }
}
