//! Reads the debugger's commands, from a terminal with line editing or from any other standard input.

use std::io::{self, IsTerminal, Write};

use heddle_gpu::InputError;
use heddle_gpu::debugger::{Debugger, command_names};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Context, Editor};
use serde_json::json;

use crate::commands::reply::{Reply, Status};

/// Completes the name of a command.
struct Names;

impl rustyline::completion::Completer for Names {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok((
            0,
            command_names()
                .filter(|name| name.starts_with(&line[..cursor]))
                .map(str::to_owned)
                .collect(),
        ))
    }
}

impl rustyline::hint::Hinter for Names {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Names {}
impl rustyline::validate::Validator for Names {}
impl rustyline::Helper for Names {}

/// A script's status tells of any command that was refused and any failure that it met. A person has seen those.
pub fn converse(mut debugger: Debugger, json: bool) -> Result<Reply, InputError> {
    let unreadable =
        |error: ReadlineError| InputError::new(format!("cannot read a command: {error}"));
    let settings = rustyline::Config::builder().auto_add_history(true).build();
    let mut editor = Editor::<Names, DefaultHistory>::with_config(settings).map_err(unreadable)?;
    editor.set_helper(Some(Names));
    let is_person = io::stdin().is_terminal();
    if is_person {
        Reply::say(
            "Heddle's debugger. `help` lists the commands, and `start` runs to the first kernel.\n",
        );
    }
    let (mut transcript, mut repeated, mut status) = (Vec::new(), String::new(), Status::Success);
    loop {
        let line = match editor.readline(if is_person && !json { "(heddle) " } else { "" }) {
            Ok(line) if line.trim().is_empty() && is_person => std::mem::take(&mut repeated),
            Ok(line) => line.trim_start_matches('\u{feff}').to_owned(),
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(unreadable(error)),
        };
        let answer = debugger.execute(&line);
        if json {
            transcript
                .push(json!({ "command": line, "output": answer.text, "error": answer.error }));
        } else if io::stdout().write_all(answer.text.as_bytes()).is_err() {
            break;
        }
        if let Some(error) = answer.error {
            Reply::say(&format!("error: {error}\n"));
            status = Status::BadInput;
        }
        repeated = if answer.repeats { line } else { String::new() };
        if answer.quits {
            break;
        }
    }
    let mut reply = Reply::new(String::new(), json!({ "commands": transcript }));
    if !is_person {
        reply.worsen(status.max(if debugger.has_failed() {
            Status::Failure
        } else {
            Status::Success
        }));
    }
    Ok(reply)
}
