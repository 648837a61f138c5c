//! A whole CUDA program in a sweep.

use std::ffi::OsString;
use std::hash::Hash;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use heddle_cudart::Event;
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};

use super::folder::Point;
use super::task::figures;
use crate::{Device, End, Error, InputError};

/// A program that is ready to run, and its arguments.
pub struct Program {
    built: heddle_cudart::Program,
    content: Vec<u8>,
    arguments: Vec<OsString>,
    fmad: Option<bool>,
}

impl Program {
    /// Whether a file is CUDA source, a binary or a script.
    pub fn is_at(path: &Path) -> bool {
        heddle_cudart::Program::is_at(path)
    }

    /// Builds a `.cu` file with these further flags of nvcc, or checks an executable.
    pub fn prepare(
        path: &Path,
        flags: &[OsString],
        arguments: &[OsString],
        fmad: Option<bool>,
    ) -> Result<Self, InputError> {
        let built = heddle_cudart::Program::prepare(path, flags, fmad, None)?;
        Ok(Self { content: built.content()?, built, arguments: arguments.to_vec(), fmad })
    }

    /// All that is known to decide its result.
    pub(super) fn content(&self) -> impl Hash {
        (&self.content, &self.arguments, self.fmad)
    }

    pub(super) fn run(&self, device: &mut Device) -> Result<Point, InputError> {
        // Two at once could write to the same files.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);

        self.fmad.inspect(|&fmad| device.set_fmad(fmad));
        let (mut point, mut trouble) = (Point::new("pass", String::new(), []), None);
        let listener = &mut |event: Event| match event {
            Event::Refused(why) => _ = trouble.get_or_insert(("refused", why)),
            Event::Launched(Ok(report)) => point.add(figures(&report)),
            // A card would fault too, so that is the program's affair.
            Event::Launched(Err(Error::Stopped(report)))
                if matches!(report.outcome.end, End::Fault(_)) =>
            {
                point.add(figures(&report))
            }
            Event::Launched(Err(error)) => {
                _ = trouble.get_or_insert(("stopped", error.to_string()))
            }
            Event::Progress(..) | Event::Warning(_) => {}
        };
        let ended = self.built.run(&self.arguments, true, device, listener, || None)?;
        let status = ended.status;
        if let Some(SIGHUP | SIGINT | SIGKILL | SIGQUIT | SIGTERM) = status.signal() {
            return Err(InputError::new(format!(
                "the program was ended by {status}, so its run has no result"
            )));
        }
        let output = String::from_utf8_lossy(&ended.output);
        let last_words = output
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| format!(", after `{line}`"));
        let wrong = (!status.success()).then(|| {
            ("wrong", format!("it ended with {status}{}", last_words.unwrap_or_default()))
        });
        if let Some((result, message)) = trouble.or(wrong) {
            (point.result, point.message) = (result.to_owned(), message);
        }
        Ok(point)
    }
}
