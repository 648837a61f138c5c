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
    /// Bad input or a missing tool.
    BadInput = 2,
}

/// Everything that a command prints.
pub struct Reply {
    text: String,
    json: Value,
    errors: Vec<String>,
    status: Status,
}

impl Reply {
    /// Success. `json` is an object.
    pub fn new(text: String, json: Value) -> Self {
        Self { text, json, errors: Vec::new(), status: Status::Success }
    }

    /// Puts `text` before the rest, and `value` in the JSON.
    pub fn preface(&mut self, text: &str, key: &str, value: Value) {
        self.text.insert_str(0, text);
        self.json[key] = value;
    }

    /// Adds an error. The first one, with its `details`, is the JSON's `error`.
    pub fn fail(&mut self, status: Status, message: String, mut details: Value) {
        if self.errors.is_empty() {
            details["message"] = json!(message);
            self.json["error"] = details;
        }
        self.errors.push(message);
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

    /// Prints the result on standard output and the errors on standard error.
    pub fn print(mut self, json: bool) -> ExitCode {
        self.json["ok"] = json!(self.status == Status::Success);
        let text = if json { format!("{:#}\n", self.json) } else { std::mem::take(&mut self.text) };
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                self.refuse(&InputError::new(format!("cannot write the output: {error}")));
            }
            _ => {}
        }
        for error in &self.errors {
            // There is nowhere left to report a failure of standard error.
            let _ = writeln!(io::stderr(), "error: {error}");
        }
        ExitCode::from(self.status as u8)
    }
}

impl From<InputError> for Reply {
    fn from(error: InputError) -> Self {
        let mut reply = Self::new(String::new(), json!({}));
        reply.refuse(&error);
        reply
    }
}
