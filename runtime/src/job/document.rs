//! A job file's text, so that every complaint about the job has a line and plain words.

use std::path::Path;

use heddle_isa::SourceError;
use serde::Deserialize;
use toml::Spanned;

use super::schema;
use crate::InputError;
use crate::error::unknown;

/// What serde says that it expected or found, and what the author of a job calls that.
const PLAIN_WORDS: [(&str, &str); 10] = [
    ("a string", "text in quotes"),
    ("a boolean", "true or false"),
    ("u32", "a whole number"),
    ("u64", "a whole number"),
    ("f64", "a number"),
    ("a sequence", "a list"),
    ("a map", "a section with single brackets"),
    ("sequence", "list"),
    ("map", "table"),
    ("floating", "float"),
];

/// A job file's name and text.
#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl Document<'_> {
    pub fn parse(self) -> Result<schema::Job, InputError> {
        let toml = toml::Deserializer::parse(self.text).map_err(|error| {
            InputError::in_source(self.path, SourceError::in_toml(self.text, &error))
        })?;
        schema::Job::deserialize(toml)
            .map_err(|error| self.error(error.span().map_or(0, |span| span.start), explain(error)))
    }

    /// An error at a byte offset in the text.
    pub fn error(self, offset: usize, message: impl Into<String>) -> InputError {
        InputError::in_source(self.path, SourceError::at(self.text, offset, message))
    }

    /// An error at a key or a value.
    pub fn error_at<T>(self, place: &Spanned<T>, message: impl Into<String>) -> InputError {
        self.error(place.span().start, message)
    }

    /// Puts an error at a byte offset, unless it has a line of its own in another file.
    pub fn locate(self, offset: usize, error: InputError) -> InputError {
        if error.line > 0 { error } else { self.error(offset, error.to_string()) }
    }

    /// The meaning of the one of some names that the value of `key` is.
    pub fn choice<T: Copy>(
        self,
        key: &str,
        given: &Spanned<String>,
        choices: &[(&str, T)],
    ) -> Result<T, InputError> {
        let found = choices.iter().find(|(name, _)| name == given.get_ref());
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|&(name, _)| name)).join(", ");
            self.error_at(given, format!("`{key}` cannot be `{given}`; it is one of: {names}"))
        })
    }
}

/// Rewords serde's complaint, which speaks of Rust's types, names no key and suggests none.
fn explain(mut error: toml::de::Error) -> String {
    // Without the text to quote, the error shows the keys that lead to it, as "in `launch.grid`".
    error.set_input(None);
    let (shown, message) = (error.to_string(), error.message());
    let keys = shown.strip_prefix(message).unwrap_or_default().trim().trim_end_matches('`');
    let key = keys.rsplit(['`', '.']).next().unwrap_or_default();
    let plain = |words| PLAIN_WORDS.iter().find(|it| it.0 == words).map_or(words, |it| it.1);

    let (complaint, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    // TOML hands a date to serde as a table with one private key.
    if complaint.contains("$__toml_private_datetime") {
        format!("`{key}` cannot hold a date or a time")
    } else if let Some(word) = complaint.strip_prefix("unknown field ") {
        unknown("key", word.trim_matches('`'), expected.split('`').skip(1).step_by(2))
    } else if let Some(missing) = message.strip_prefix("missing field ") {
        format!("`{key}` needs a {missing}")
    } else if let (Some((_, number)), "u32" | "u64") =
        (complaint.split_once(": integer `"), expected)
    {
        format!("{} is out of range for `{key}`", number.split('`').next().unwrap_or_default())
    } else if (key, expected) == ("launch", "a sequence") {
        "`launch` must be written `[[launch]]`, with double brackets".to_owned()
    } else if let Some(found) = complaint.strip_prefix("invalid type: ") {
        let found = found.split(' ').next().unwrap_or_default();
        format!("`{key}` must be {}, not this {}", plain(expected), plain(found))
    } else if message.starts_with("must be ") {
        format!("`{key}` {message}")
    } else {
        format!("`{key}`: {message}")
    }
}
