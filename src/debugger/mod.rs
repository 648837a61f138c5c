//! The debugger: breakpoints, steps forwards and backwards, and values, on the RTL or the golden model.
//!
//! The engine runs on a thread of its own, and logs what it does ([`feed`]). The user moves through that log
//! ([`history`], [`motion`]), and looks at the state which it leads to ([`thread`], [`expression`]).

mod choice;
pub(crate) mod code;
mod commands;
pub(crate) mod expression;
mod feed;
mod history;
pub(crate) mod location;
mod motion;
mod points;
mod thread;

use std::path::PathBuf;
use std::sync::Arc;

pub use commands::command_names;
use heddle_isa::{Config, Kernel};
use heddle_runtime::{Device, Stop};

use self::history::{History, Past};
use self::points::Points;
use self::thread::Thread;
use crate::Simulation;

/// What is to be debugged, and on what.
pub struct Setup {
    /// The engine.
    pub simulation: Simulation,
    /// The machine.
    pub config: Config,
    /// The limit of each launch.
    pub max_cycles: u64,
    /// Runs the job or the program from its start to its end.
    pub target: Arc<dyn Fn(&mut Device) -> Conclusion + Send + Sync>,
    /// Is told when to end a target that does not heed its device's [`Stop`], and when that is over.
    pub abandon: fn(bool),
    /// A job's kernels, and what messages call their module. A program's are not known before it runs.
    pub kernels: Option<(Vec<Arc<Kernel>>, PathBuf)>,
    /// Sources are looked for beside this file.
    pub source: PathBuf,
    /// The files that no waveform may replace.
    pub inputs: Vec<PathBuf>,
    /// Is set when the user wants the prompt back.
    pub interrupt: Stop,
}

/// How a job or a program ended.
#[derive(Clone)]
pub struct Conclusion {
    /// What to tell the user.
    pub text: String,
    /// Whether something went wrong.
    pub has_failed: bool,
}

/// What a command says.
#[derive(Default)]
pub struct Answer {
    /// Whole lines.
    pub text: String,
    /// Why it could not be carried out, or not to its end.
    pub error: Option<String>,
    /// Whether an empty line should repeat it.
    pub repeats: bool,
    /// Whether the session is over.
    pub quits: bool,
}

#[derive(Default)]
enum Run {
    #[default]
    None,
    /// The target has made no launch.
    Starting(Box<Past>),
    Launched(Box<History>),
}

/// A session.
pub struct Debugger {
    setup: Setup,
    run: Run,
    points: Points,
    /// The thread that commands are about, and its frame, counted from the innermost.
    focus: Thread,
    frame: usize,
    /// Whether the user knows of any breakpoint or failure at this moment.
    is_told: bool,
    /// The file and the line at which `list` goes on.
    listed: Option<(String, u32)>,
    has_failed: bool,
    answer: Answer,
}

impl Debugger {
    /// Nothing runs until a command says so.
    pub fn new(setup: Setup) -> Self {
        let (run, points, focus, listed, answer) = Default::default();
        Self {
            setup,
            run,
            points,
            focus,
            frame: 0,
            is_told: false,
            listed,
            has_failed: false,
            answer,
        }
    }

    /// Carries out one line.
    pub fn execute(&mut self, line: &str) -> Answer {
        self.setup.interrupt.set(false);
        self.answer.error = commands::dispatch(self, line.trim()).err();
        std::mem::take(&mut self.answer)
    }

    /// Whether the user has been shown a fault, a mismatch or a wrong result.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    fn say(&mut self, text: impl AsRef<str>) {
        self.answer.text.extend(text.as_ref().lines().flat_map(|line| [line, "\n"]));
    }

    fn history(&self) -> Result<&History, String> {
        match &self.run {
            Run::Launched(history) => Ok(history),
            Run::Starting(_) => Err("no kernel has been launched".to_owned()),
            Run::None => {
                Err("nothing is running; set a breakpoint and `run`, or `start`".to_owned())
            }
        }
    }

    fn end_run(&mut self) {
        let past = match std::mem::take(&mut self.run) {
            Run::None => return,
            Run::Starting(past) => *past,
            Run::Launched(history) => history.past,
        };
        past.feed.end(&self.setup.abandon);
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        self.end_run();
    }
}
