//! Chooses among the copies of a tool by asking each for its version.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use super::{Tool, cache_folder, programs, search_path};

/// The copy of a tool that Heddle uses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// Its absolute path.
    pub path: PathBuf,
    /// None if it runs but does not say, as a build from between two releases may not.
    pub version: Option<String>,
}

/// No copy of a tool is new enough.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is needed, in version {} or later, {}; {}", tool.name(), tool.minimum(), self.findings(), tool.advice())]
pub struct MissingTool {
    tool: Tool,
    /// What is wrong with each copy that there is.
    rejected: Vec<String>,
}

impl MissingTool {
    fn findings(&self) -> String {
        match self.rejected.is_empty() {
            true => "and was not found".to_owned(),
            false => format!("but {}", self.rejected.join(", and ")),
        }
    }
}

impl Tool {
    /// The first copy that is new enough, or else the first that states no version. Copies are asked
    /// when a command first needs the tool, and only once.
    pub fn search(self) -> Result<&'static Found, MissingTool> {
        static CHOICES: [OnceLock<Result<Found, MissingTool>>; Tool::ALL.len()] =
            [const { OnceLock::new() }; Tool::ALL.len()];
        CHOICES[self as usize].get_or_init(|| self.choose()).as_ref().map_err(Clone::clone)
    }

    /// The path of the copy that [`search`](Self::search) chooses.
    pub fn find(self) -> Result<PathBuf, MissingTool> {
        Ok(self.search()?.path.clone())
    }

    /// A command that runs that copy, with no input.
    pub fn command(self) -> Result<Command, MissingTool> {
        Ok(command(&self.search()?.path))
    }

    fn choose(self) -> Result<Found, MissingTool> {
        let names = [Some(self.name().to_owned()), self.other_name()];
        let (mut seen, mut unversioned, mut rejected) = (HashSet::new(), None, Vec::new());
        for path in names.iter().flatten().flat_map(|name| programs(name)) {
            // A folder may be on `PATH` twice, as `/bin` and `/usr/bin` often are.
            if !seen.insert(path.canonicalize().ok()) {
                continue;
            }
            match self.version_at(&path) {
                Ok(Some(version)) if numbers(&version) < numbers(self.minimum()) => {
                    rejected.push(format!("{} is {version}", path.display()));
                }
                Ok(version @ Some(_)) => return Ok(Found { path, version }),
                Ok(None) => unversioned = unversioned.or(Some(Found { path, version: None })),
                Err(reason) => rejected.push(format!("{} does not run ({reason})", path.display())),
            }
        }
        unversioned.ok_or(MissingTool { tool: self, rejected })
    }

    /// The version that the copy at `path` states, or why it cannot be asked.
    fn version_at(self, path: &Path) -> Result<Option<String>, String> {
        if let Some(owner) = self.comes_with() {
            let beside = which::which(path.with_file_name(owner.name()));
            return beside.map_or(Ok(None), |beside| owner.version_at(&beside));
        }
        let output = command(path).arg(self.version_option()).output();
        let output = output.map_err(|error| error.to_string())?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        match output.status.success() {
            true => Ok(first_version(&text).map(str::to_owned)),
            false => Err(text.lines().next().map_or(output.status.to_string(), str::to_owned)),
        }
    }
}

fn command(program: &Path) -> Command {
    let mut command = crate::cleanup::tool(program);
    command.env("PATH", search_path()).stdin(Stdio::null());
    // This variable would make Heddle's own Verilator run the files of the user's.
    if cache_folder().is_some_and(|cache| program.starts_with(cache)) {
        command.env_remove("VERILATOR_ROOT");
    }
    command
}

/// The first run of numbers with dots between them.
fn first_version(text: &str) -> Option<&str> {
    let runs = text.split(|it: char| !it.is_ascii_digit() && it != '.');
    runs.map(|run| run.trim_matches('.')).find(|run| run.contains('.'))
}

fn numbers(version: &str) -> Vec<u64> {
    version.split('.').map(|number| number.parse().unwrap_or(0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_what_each_tool_prints() {
        for (printed, version) in [
            ("Verilator 5.006 2023-01-22 rev (Debian 5.006-3)", Some("5.006")),
            ("Icarus Verilog version 11.0 (stable) ()", Some("11.0")),
            ("Preparing. This might take a while...\nYosys 0.39+12 (clang 14.0.0)", Some("0.39")),
            ("\"nextpnr-ecp5\" -- Place and Route (Version nextpnr-0.11.1)", Some("0.11.1")),
            ("\"nextpnr-ecp5\" -- Place and Route (Version 7c0c1c40)", None),
            ("x86_64-conda-linux-gnu-c++ (conda-forge gcc 16.2.0-7) 16.2.0", Some("16.2.0")),
            (
                "Copyright (c) 2005-2025\nCuda compilation tools, release 13.0, V13.0.88",
                Some("13.0"),
            ),
            ("Debian clang version 14.0.6", Some("14.0.6")),
        ] {
            assert_eq!(first_version(printed), version, "{printed}");
        }
    }

    #[test]
    fn versions_compare_as_numbers() {
        let ascending = ["0.9", "0.39", "0.39.1", "0.100", "5.006", "5.044", "10.2"].map(numbers);
        assert!(ascending.is_sorted_by(|older, newer| older < newer));
    }
}
