//! A line on the terminal that shows how a long command is getting on.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use heddle_gpu::Progress;
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::reply::Reply;

/// Every spinner, so that a note can move them out of its way.
static SHOWN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Tells the user something that is no error, on standard error.
pub fn note(text: &str) {
    SHOWN.suspend(|| Reply::say(&format!("note: {text}\n")));
}

/// A spinner on standard error, if that is a terminal. It is erased when dropped.
pub fn spinner(message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3}  {wide_msg}")
        .expect("the template is valid")
        .tick_chars("|/-\\ ");
    let spinner = SHOWN
        .add(ProgressBar::new_spinner())
        .with_style(style)
        .with_message(message)
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

/// The progress of a run that may take an hour. Where there is no terminal for a spinner, it writes a
/// line now and then.
pub struct Stages {
    spinner: ProgressBar,
    last_line: Instant,
}

impl Stages {
    const BETWEEN_LINES: Duration = Duration::from_secs(60);

    pub fn new(message: &'static str) -> Self {
        Self { spinner: spinner(message), last_line: Instant::now() }
    }

    pub fn show(&mut self, step: &str) {
        self.spinner.set_message(step.to_owned());
        if self.spinner.is_hidden() && self.last_line.elapsed() >= Self::BETWEEN_LINES {
            Reply::say(&format!("{:>3} min  {step}\n", self.spinner.elapsed().as_secs() / 60));
            self.last_line = Instant::now();
        }
    }
}

/// Shows how far a job has come. `unit` is what its engine counts.
pub fn launch(spinner: &ProgressBar, progress: Progress, unit: &str) {
    let Progress { launch, launches, kernel, cycles, .. } = progress;
    let (launch, cycles) = (launch + 1, HumanCount(cycles));
    spinner.set_message(format!("launch {launch} of {launches}, {cycles} {unit}: {kernel}"));
}
