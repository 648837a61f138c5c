//! What can go wrong while building or simulating a design.

use std::panic::Location;

/// A place in the Rust source of a design.
pub type SourceLine = &'static Location<'static>;

/// Why a design could not be elaborated or simulated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder was misused.
    #[error("{}:{}: {message}", line.file(), line.line())]
    Misuse {
        /// The Rust line at fault.
        line: SourceLine,
        /// What is wrong there.
        message: String,
    },
    /// A port, probe or scope was asked for by a name that is not known.
    #[error("no {kind} is named `{name}`{}", hint(nearest))]
    UnknownName {
        /// What was looked for.
        kind: &'static str,
        /// The name that was given.
        name: String,
        /// The most similar name that exists.
        nearest: Option<String>,
    },
    /// A prefix for Verilog names is not the start of a name.
    #[error("{0:?} cannot be a prefix: use ASCII letters, digits and `_`, and no digit first")]
    BadPrefix(String),
    /// A fault was asked for that the signal's width or operator does not allow.
    #[error("`{signal}` has no such bit, condition or operator as {change:?} needs")]
    ImpossibleChange {
        /// The module and the signal.
        signal: String,
        /// The fault.
        change: crate::Change,
    },
    /// The design could not be turned into code for this computer.
    #[error("cannot compile the design for this computer: {0}")]
    Compile(String),
    /// The design has a module that exists only as Verilog.
    #[error("`{0}` exists only as Verilog, which Heddle's own simulator cannot run")]
    Foreign(String),
    /// The waveform could not be written.
    #[error("cannot write the waveform {}: {source}", path.display())]
    Waveform {
        /// The waveform's file.
        path: std::path::PathBuf,
        /// What the system reported.
        source: std::io::Error,
    },
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|name| format!("; the nearest is `{name}`")).unwrap_or_default()
}

impl Error {
    pub(crate) fn unknown_name(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = String>,
    ) -> Self {
        let nearest = known.into_iter().min_by_key(|known| strsim::levenshtein(name, known));
        Error::UnknownName { kind, name: name.to_owned(), nearest }
    }
}
