//! What a command has to say, as text or as JSON, and its exit status.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use heddle_gpu::InputError;
use serde_json::{Value, json};

/// How a command ended. The number is its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    /// A wrong result, a mismatch, a fault or the cycle limit.
    Failure = 1,
    /// Bad input, a refusal or a missing tool.
    BadInput = 2,
}

/// Everything that a command prints.
pub struct Reply {
    text: String,
    json: Value,
    errors: Vec<String>,
    status: Status,
    /// That of the program which `exec` ran, and which had standard output to itself.
    program_status: Option<u8>,
}

impl Reply {
    /// Success. `json` is an object.
    pub fn new(text: String, json: Value) -> Self {
        Self { text, json, errors: Vec::new(), status: Status::Success, program_status: None }
    }

    /// Puts `text` before the rest, and `value` in the JSON.
    pub fn preface(&mut self, text: &str, key: &str, value: Value) {
        self.text.insert_str(0, text);
        self.json[key] = value;
    }

    /// Takes another's errors and JSON, and its text if that is `shown`.
    pub fn absorb(&mut self, other: Self, shown: bool) {
        self.text += if shown { &other.text } else { "" };
        for (key, value) in other.json.as_object().into_iter().flatten() {
            if self.json.get(key).is_none() {
                self.json[key] = value.clone();
            }
        }
        self.errors.extend(other.errors);
        self.status = self.status.max(other.status);
    }

    /// Sends the text to standard error, and lets a program's failure decide the exit status.
    #[cfg(target_os = "linux")]
    pub fn stand_behind_program(&mut self, status: u8) {
        self.program_status = Some(status);
    }

    /// Adds an error. The first one, with its `details`, is the JSON's `error`.
    pub fn fail(&mut self, status: Status, message: String, mut details: Value) {
        if self.json.get("error").is_none() {
            details["message"] = json!(message);
            self.json["error"] = details;
        }
        self.errors.push(message);
        self.status = self.status.max(status);
    }

    pub fn into_json(self) -> Value {
        self.json
    }

    /// Whether an error has been added.
    pub fn has_failed(&self) -> bool {
        self.status != Status::Success
    }

    /// Its text, and then its errors.
    pub fn into_text(self) -> String {
        self.errors.iter().fold(self.text, |text, error| format!("{text}error: {error}\n"))
    }

    /// Ends with this status at least, for errors that the user has been shown.
    pub fn worsen(&mut self, status: Status) {
        self.status = self.status.max(status);
    }

    /// Adds an error in the input.
    pub fn refuse(&mut self, error: &InputError) {
        let known = |number: u32| (number > 0).then_some(number);
        let details = json!({
            "kind": "bad_input",
            "file": error.path.as_ref().map(|path| path.to_string_lossy()),
            "line": known(error.line),
            "column": known(error.column),
        });
        self.fail(Status::BadInput, error.to_string(), details);
    }

    /// Writes to standard error. There is nowhere left to report a failure of that.
    pub fn say(text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Prints the errors so far.
    pub fn say_errors(&mut self) {
        self.errors.drain(..).for_each(|error| Self::say(&format!("error: {error}\n")));
    }

    fn exit_status(&self) -> u8 {
        self.program_status.filter(|&status| status != 0).unwrap_or(self.status as u8)
    }

    /// Prints the result on standard output and the errors on standard error.
    pub fn print(mut self, json: bool) -> ExitCode {
        self.json["ok"] = json!(self.exit_status() == 0);
        if self.program_status.is_some() && !json {
            Self::say(&std::mem::take(&mut self.text));
        }
        let text = if json { format!("{:#}\n", self.json) } else { std::mem::take(&mut self.text) };
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                self.refuse(&InputError::new(format!("cannot write the output: {error}")));
            }
            _ => {}
        }
        self.say_errors();
        ExitCode::from(self.exit_status())
    }
}

impl From<InputError> for Reply {
    fn from(error: InputError) -> Self {
        let mut reply = Self::new(String::new(), json!({}));
        reply.refuse(&error);
        reply
    }
}
