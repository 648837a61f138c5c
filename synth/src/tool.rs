//! Finding and running the outside tools.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Error;
use crate::error::AtPath;

/// How many lines of a failed tool's output an error shows.
const LINES_SHOWN: usize = 40;

/// A program that some commands need. It is looked for on `PATH`, and then where `scripts/test`
/// installs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// Lints the Verilog, and turns it into C++.
    Verilator,
    /// Compiles the Verilog for four-state simulation.
    Icarus,
    /// Synthesizes it.
    Yosys,
    /// Proves its assertions. It comes with Yosys.
    Abc,
    /// Builds what Verilator writes.
    CppCompiler,
}

impl Tool {
    /// Every tool.
    pub const ALL: &[Self] =
        &[Self::Verilator, Self::Icarus, Self::Yosys, Self::Abc, Self::CppCompiler];

    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verilator => "verilator",
            Self::Icarus => "iverilog",
            Self::Yosys => "yosys",
            Self::Abc => "yosys-abc",
            Self::CppCompiler => "c++",
        }
    }

    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::CppCompiler => "install GCC's or Clang's C++ compiler and put it on PATH",
            _ => "put it on PATH, or run `scripts/test --install` in Heddle's repository",
        }
    }

    /// Where it is installed.
    pub fn find(self) -> Result<PathBuf, Error> {
        let find = |name: &str| which::which_in_global(name, Some(search_path())).ok()?.next();
        // The Linux package of Verilator brings a compiler, under this name.
        let packaged = format!("{}-conda-linux-gnu-c++", env::consts::ARCH);
        find(self.name())
            .or_else(|| (self == Self::CppCompiler).then(|| find(&packaged))?)
            .ok_or(Error::Missing(self))
    }

    /// Runs it in `folder`, and returns all that it printed.
    ///
    /// Callers name files relative to the folder, so that no tool's own parser meets the spaces or
    /// the quotes in a user's path.
    pub(crate) fn run(
        self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, Error> {
        let program = self.find().and_then(|path| std::path::absolute(&path).at(&path))?;
        let output = Command::new(&program)
            .args(arguments)
            .current_dir(folder)
            .env("PATH", search_path())
            .stdin(Stdio::null())
            .output()
            .at(&program)?;
        let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() {
            return Ok(text);
        }
        Err(self.failed(&format!("{text}({})", output.status)))
    }

    pub(crate) fn failed(self, output: &str) -> Error {
        let output = output.lines().take(LINES_SHOWN).collect::<Vec<_>>().join("\n");
        Error::Failed { tool: self, output }
    }
}

/// Where Heddle keeps installed tools and finished builds, if the user has a place for those.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(stated.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("heddle"))
}

fn search_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = cache_folder().map(|cache| cache.join("tools").join("bin"));
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    env::join_paths(folders.chain(installed)).unwrap_or_else(|_| path.clone())
}
