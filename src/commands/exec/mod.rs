//! `heddle exec`: a whole CUDA program on an engine. And the commands that provide its tools.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod status_line;
#[cfg(target_os = "linux")]
mod toolkit;

use std::ffi::OsString;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use linux::run;
#[cfg(target_os = "linux")]
pub use toolkit::{environment, install_nvcc, install_python, nvcc};
#[cfg(not(target_os = "linux"))]
pub use unavailable::{
    install_nvcc, install_nvcc as install_python, install_nvcc as environment, nvcc, run,
};

use super::engine::EngineOptions;
use super::fmad::Fmad;
use super::profile_outputs::Outputs;

#[derive(clap::Args)]
#[command(override_usage = "heddle exec [OPTIONS] <PROGRAM> [NVCC FLAGS]... [-- <ARGS>...]")]
pub struct Arguments {
    /// A .cu file, which nvcc's flags and further sources may follow; a .py file; a binary that was built
    /// after `heddle env`; or a command such as `python` or `make`
    program: PathBuf,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    nvcc: Vec<OsString>,
    #[command(flatten)]
    options: EngineOptions,
    #[command(flatten)]
    fmad: Fmad,
    /// Show where each launch's cycles go
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    outputs: Outputs,
    /// The program's own arguments
    #[arg(last = true)]
    args: Vec<OsString>,
}

/// Marks as nvcc's each word of a `heddle exec` or `debug` that follows the program and is not Heddle's own.
///
/// clap can take unknown flags only by taking every word after them, Heddle's options included.
pub fn mark_nvcc_flags(mut heddle: clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let name = words.iter().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let Some(name) =
        ["exec", "debug"].into_iter().find(|&known| name.is_some_and(|it| it == known))
    else {
        return words;
    };
    heddle.build();
    let exec = heddle.find_subcommand(name).expect("it is a command");
    let (mut words, mut marked, mut plain_words) = (words.into_iter(), Vec::new(), 0);
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let long = text.strip_prefix("--").and_then(|rest| rest.split('=').next());
        let option = exec.get_arguments().find(|it| long.is_some() && it.get_long() == long);
        // They are `heddle`, the command and the program.
        if plain_words >= 3 && option.is_none() && text != "--" && text != "-h" {
            marked.push("--nvcc".into());
        }
        marked.push(word);
        match option {
            Some(it) if it.get_action().takes_values() && !text.contains('=') => {
                marked.extend(words.next());
            }
            _ if text == "--" => marked.extend(words.by_ref()),
            _ => plain_words += usize::from(!text.starts_with('-')),
        }
    }
    marked
}

#[cfg(not(target_os = "linux"))]
mod unavailable {
    use heddle_gpu::InputError;

    use crate::commands::reply::Reply;

    pub fn install_nvcc() -> Result<Reply, InputError> {
        Err(InputError::new("whole CUDA programs need Linux, or WSL; `heddle run` works here"))
    }

    pub fn run(_: &super::Arguments, _: bool) -> Result<Reply, InputError> {
        install_nvcc()
    }

    pub fn nvcc(_: std::path::PathBuf, _: &[std::ffi::OsString]) -> Result<Reply, InputError> {
        install_nvcc()
    }
}
