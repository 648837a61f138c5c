//! Temporary folders and outside programs that do not outlast Heddle, however it ends.
//!
//! Destructors do not run after a signal. So every such folder and program starts here, where the
//! [`janitor`] of the `heddle` command learns of it.

#[cfg(target_os = "linux")]
pub mod janitor;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use tempfile::TempDir;

/// The longest path of the system's temporary folder under which a socket's name still fits.
const LONGEST_BASE: usize = 64;

/// Whether a path means only itself to a shell, a Makefile and a list of paths.
pub fn is_plain(path: &Path) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._+-".contains(it);
    path.to_str().is_some_and(|text| text.chars().all(is_plain))
}

/// The system's temporary folder, or `/tmp` if tools would misread its name.
fn base() -> io::Result<PathBuf> {
    let stated = env::temp_dir();
    if !cfg!(unix) || stated.as_os_str().is_empty() {
        return Ok(if cfg!(unix) { "/tmp".into() } else { stated });
    }
    let missing = |error| io::Error::other(format!("TMPDIR is {}: {error}", stated.display()));
    let real = stated.canonicalize().map_err(missing)?;
    let suits = is_plain(&real) && real.as_os_str().len() <= LONGEST_BASE;
    Ok(if suits { real } else { "/tmp".into() })
}

/// A new folder, whose path is short and [plain](is_plain) on Unix.
pub fn temporary_folder() -> io::Result<TempDir> {
    #[cfg(target_os = "linux")]
    if let Some(root) = janitor::root()? {
        return TempDir::with_prefix_in("", root);
    }
    TempDir::with_prefix_in("heddle-", base()?)
}

/// A command for a tool. The tool's own children and temporary files are looked after too.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(base().map(|base| ("TMPDIR", base)));
    #[cfg(target_os = "linux")]
    janitor::adopt_tool(&mut command);
    command
}
