//! What can go wrong with an export or with an outside tool.

use std::io;
use std::path::{Path, PathBuf};

use heddle_runtime::InputError;
use heddle_runtime::tools::{MissingTool, Tool};

/// Why an export or a tool failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tool is not installed, or is too old.
    #[error(transparent)]
    Missing(#[from] MissingTool),
    /// A tool ran and failed, or said something that makes no sense.
    #[error("{} failed:\n{output}", tool.name())]
    Failed {
        /// The tool.
        tool: Tool,
        /// The first of what it printed.
        output: String,
    },
    /// A tool failed, and left a log.
    #[error("{} failed:\n{cause}\nits log is {}", tool.name(), log.display())]
    Logged {
        /// The tool.
        tool: Tool,
        /// Its own error, or else the last of what it printed.
        cause: String,
        /// All that it printed.
        log: PathBuf,
    },
    /// A module or a file has a name that would mean something else in a tool's script.
    #[error("`{0}` cannot be given to Yosys: use only letters, digits, `_` and `.` in this name")]
    Name(String),
    /// The design cannot be simulated or routed as it was asked to be.
    #[error("{0}")]
    Design(String),
    /// A file or folder could not be read or written.
    #[error("{}: {source}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// An export would overwrite a file that no export wrote.
    #[error("{}: this is not Heddle's own output, and would be lost; move it, or export elsewhere", .0.display())]
    Foreign(PathBuf),
}

impl From<Error> for InputError {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}

/// Names the file in a failure.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::File { path: path.to_owned(), source })
    }
}
