//! Running the outside tools.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::AtPath;
use crate::{Error, Tool};

/// How many lines of a failed tool's output an error shows.
const LINES_SHOWN: usize = 40;
/// How many of a log's last lines are searched for the cause of a failure.
const LINES_KEPT: usize = 12;

/// The command that runs a tool in `folder`, and the tool's path.
fn command(tool: Tool, folder: &Path) -> Result<(Command, PathBuf), Error> {
    let mut command = tool.command()?;
    command.current_dir(folder);
    Ok((command, tool.find()?))
}

/// How this crate runs a [`Tool`].
pub(crate) trait Run: Copy + Into<Tool> {
    /// Runs it in `folder`, and returns all that it printed.
    ///
    /// Callers name files relative to the folder, so that no tool's own parser meets the spaces or
    /// the quotes in a user's path.
    fn run(
        self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, Error> {
        let (mut command, program) = command(self.into(), folder)?;
        let output = command.args(arguments).output().at(&program)?;
        let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() {
            return Ok(text);
        }
        Err(self.failed(&format!("{text}({})", output.status)))
    }

    /// Runs it in `folder`, and passes each line that it prints to the file `log` there and to `watch`,
    /// which may stop it by breaking with a reason.
    fn run_logged(
        self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        log: &str,
        watch: &mut dyn FnMut(&str) -> ControlFlow<String>,
    ) -> Result<(), Error> {
        let log = folder.join(log);
        let mut file = File::create(&log).at(&log)?;
        let (mut command, program) = command(self.into(), folder)?;
        let (reader, writer) = io::pipe().at(&program)?;
        command.args(arguments).stdout(writer.try_clone().at(&program)?).stderr(writer);
        let mut child = command.spawn().at(&program)?;
        // The pipe ends only once the command's own copy of it is closed.
        drop(command);

        let (mut last, mut stopped) = (VecDeque::new(), None);
        let copied = BufReader::new(reader).split(b'\n').try_for_each(|line| {
            let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
            if let ControlFlow::Break(reason) = watch(&line) {
                stopped.get_or_insert(reason);
                child.kill()?;
            }
            file.write_all(format!("{line}\n").as_bytes())?;
            last.drain(..last.len().saturating_sub(LINES_KEPT - 1));
            last.push_back(line);
            Ok(())
        });
        let status = child.wait().at(&program)?;
        copied.at(&log)?;
        if let Some(cause) = stopped {
            return Err(Error::Logged { tool: self.into(), cause, log });
        }
        if status.success() {
            return Ok(());
        }
        // Yosys gives the details of some errors as warnings just before them.
        let first = last.iter().position(|line| line.contains("ERROR") || line.contains("Warning"));
        match first.filter(|_| last.iter().any(|line| line.contains("ERROR"))) {
            Some(first) => drop(last.drain(..first)),
            None => last.push_back(format!("({status})")),
        }
        Err(Error::Logged { tool: self.into(), cause: Vec::from(last).join("\n"), log })
    }

    fn failed(self, output: &str) -> Error {
        let output = output.lines().take(LINES_SHOWN).collect::<Vec<_>>().join("\n");
        Error::Failed { tool: self.into(), output }
    }
}

impl Run for Tool {}
