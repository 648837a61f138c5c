//! What can go wrong on the host, in words for the user.

use std::fmt;
use std::path::{Path, PathBuf};

use heddle_isa::SourceError;

use crate::{EngineError, Report};

/// Why a module, a launch or a job did not get to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or a request is wrong.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A kernel faulted, or reached the cycle limit.
    #[error("{0}")]
    Stopped(Box<Report>),
    /// The engine failed while it ran a kernel.
    #[error("kernel `{kernel}`: {error}{place}")]
    Engine {
        /// The kernel's name.
        kernel: String,
        /// What the engine said.
        error: EngineError,
        /// Lines that show the instruction concerned, if there is one.
        place: String,
    },
}

/// What is wrong with the input, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputError {
    /// The file at fault, if there is one.
    pub path: Option<PathBuf>,
    /// The line, from 1, or 0 where no one line is at fault.
    pub line: u32,
    /// The character in that line, from 1, or 0 where it is not known.
    pub column: u32,
    /// What is wrong, and what to do.
    pub message: String,
}

impl InputError {
    /// An error in no file.
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: None, line: 0, column: 0, message: message.into() }
    }

    /// Says that `word` is no known `kind`, and offers the nearest of `names` and a list of them.
    pub fn unknown<'a>(kind: &str, word: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(unknown(kind, word, names))
    }

    /// An error in a file as a whole.
    pub fn in_file(path: &Path, message: impl fmt::Display) -> Self {
        Self { path: Some(path.to_owned()), ..Self::new(message.to_string()) }
    }

    /// An error at a place in a file.
    pub fn in_source(path: &Path, error: SourceError) -> Self {
        let SourceError { line, column, message } = error;
        Self { path: Some(path.to_owned()), line, column, message }
    }
}

/// `path:line:column: message`, without the parts that are not known.
impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}", path.display())?;
            for number in [self.line, self.column].into_iter().take_while(|&number| number > 0) {
                write!(f, ":{number}")?;
            }
            write!(f, ": ")?;
        }
        write!(f, "{}", self.message)
    }
}

impl std::error::Error for InputError {}

pub(crate) fn unknown<'a>(
    kind: &str,
    word: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> String {
    const LONGEST_LIST: usize = 100;
    let names: Vec<&str> = names.into_iter().collect();
    let nearest = match heddle_isa::nearest(word, names.iter().copied()) {
        Some(nearest) => format!(" (did you mean `{nearest}`?)"),
        None => String::new(),
    };
    let list = match names.len() {
        0 => "there are none".to_owned(),
        1..=LONGEST_LIST => format!("the {kind}s are: {}", names.join(", ")),
        count => format!("the first of {count} are: {}", names[..LONGEST_LIST].join(", ")),
    };
    format!("unknown {kind} `{word}`{nearest}; {list}")
}

/// `1 thread`, `2 threads`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
