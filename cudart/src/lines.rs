//! The lines of the host's source that its calls come from, by binutils' `addr2line`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use heddle_runtime::sanitize::Line;

pub struct Lines {
    executable: PathBuf,
    known: HashMap<Vec<u64>, Option<Line>>,
}

/// Whether a file belongs to CUDA or to C++, which tells the user less than their line that called it.
fn is_library(file: &str) -> bool {
    let marks = ["/include/cuda", "/include/crt/", "/cccl/", "/thrust/", "/cub/", "/include/c++/"];
    file.ends_with(".stub.c") || marks.iter().any(|mark| file.contains(mark))
}

impl Lines {
    pub fn new(executable: PathBuf) -> Self {
        Self { executable, known: HashMap::new() }
    }

    /// The innermost of the user's lines among some callers. It needs a build with `-g`.
    pub fn find(&mut self, callers: Vec<u64>) -> Option<Line> {
        let look_up = |callers: &Vec<u64>| {
            let mut command = Command::new("addr2line");
            command.arg("--inlines").arg("--exe").arg(&self.executable);
            let output = command.args(callers.iter().map(|it| format!("{it:#x}"))).output().ok()?;
            String::from_utf8_lossy(&output.stdout).lines().find_map(|place| {
                let (file, line) = place.rsplit_once(':').filter(|it| !is_library(it.0))?;
                let line = line.split(' ').next()?.parse().ok().filter(|&line| line > 0)?;
                Some((file.to_owned(), line))
            })
        };
        self.known.entry(callers).or_insert_with_key(look_up).clone()
    }
}
