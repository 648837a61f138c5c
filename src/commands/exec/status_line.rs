//! The progress of a launch, on a terminal that the program writes to as well.
//!
//! A spinner would erase a line that the program has begun. This shows its text after the cursor,
//! leaves the cursor where it is, and is gone before the program's call returns.

use std::env;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crate::commands::reply::Reply;

/// A program that is over sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(200);
const ERASE_AFTER_CURSOR: &str = "\x1b[K";
/// Saves the cursor and stops lines from wrapping; and undoes both.
const AROUND: [&str; 2] = ["\x1b7\x1b[?7l", "\x1b[?7h\x1b8"];

pub struct StatusLine {
    /// None if there is no terminal.
    started: Option<Instant>,
    shown: Option<Instant>,
}

impl StatusLine {
    pub fn new() -> Self {
        let is_terminal = io::stderr().is_terminal() && env::var_os("TERM") != Some("dumb".into());
        Self { started: is_terminal.then(Instant::now), shown: None }
    }

    /// `text` is given the time since the program started.
    pub fn show(&mut self, text: impl FnOnce(Duration) -> String) {
        let is_due = self.shown.is_none_or(|shown| shown.elapsed() > INTERVAL);
        if let Some(elapsed) =
            self.started.map(|it| it.elapsed()).filter(|&it| it > DELAY && is_due)
        {
            let [before, after] = AROUND;
            Reply::say(&format!("{before}{ERASE_AFTER_CURSOR}{}{after}", text(elapsed)));
            self.shown = Some(Instant::now());
        }
    }

    pub fn clear(&mut self) {
        if self.shown.take().is_some() {
            Reply::say(ERASE_AFTER_CURSOR);
        }
    }
}
