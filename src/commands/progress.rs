//! A line on the terminal that shows how a long command is getting on.

use std::sync::LazyLock;
use std::time::Duration;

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

/// Shows how far a job has come. `unit` is what its engine counts.
pub fn launch(spinner: &ProgressBar, progress: Progress, unit: &str) {
    let Progress { launch, launches, kernel, cycles, .. } = progress;
    let (launch, cycles) = (launch + 1, HumanCount(cycles));
    spinner.set_message(format!("launch {launch} of {launches}, {cycles} {unit}: {kernel}"));
}
