//! What Heddle tells the program's user.

use std::collections::HashSet;

use heddle_runtime::{Error, InputError, Report};

use super::Code;

/// What the program's user may want to know of.
pub enum Event<'a> {
    /// A kernel has run so many cycles.
    Progress(&'a str, u64),
    /// A launch has ended, or Heddle could not make it.
    Launched(Result<Box<Report>, Error>),
    /// The program got an error whose code does not say enough.
    Warning(String),
    /// The program got an error from Heddle where a card would have done as it asked.
    Refused(String),
}

/// What is told of each event.
pub type Listener<'a> = &'a mut dyn FnMut(Event);

/// Says each warning and refusal once, however many calls and processes cause it.
pub struct Voice<'a> {
    pub listener: Listener<'a>,
    said: HashSet<String>,
}

impl<'a> Voice<'a> {
    pub fn new(listener: Listener<'a>) -> Self {
        Self { listener, said: HashSet::new() }
    }

    pub fn warn(&mut self, message: impl Into<String>) {
        let message = message.into();
        if self.said.insert(message.clone()) {
            (self.listener)(Event::Warning(message));
        }
    }

    /// Says that Heddle is to blame for an error.
    pub fn decline(&mut self, message: String) {
        if self.said.insert(message.clone()) {
            (self.listener)(Event::Refused(message));
        }
    }

    /// Tells of code that Heddle cannot run, and gives the program's error.
    pub fn refuse(&mut self, error: InputError, code: Code) -> Code {
        if self.said.insert(error.to_string()) {
            (self.listener)(Event::Launched(Err(error.into())));
        }
        code
    }
}
