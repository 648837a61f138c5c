//! The option `--fmad`, which every command that compiles PTX shares.

use std::path::Path;

use heddle_gpu::{InputError, Job, Module};

#[derive(clap::Args)]
pub struct Fmad {
    /// Whether to fuse a multiplication with the addition that uses it, as NVIDIA's compilers do
    /// [default: true, unless the job or the program says otherwise]
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    pub fmad: Option<bool>,
}

impl Fmad {
    pub fn is_on(&self) -> bool {
        self.fmad.unwrap_or(true)
    }

    pub fn read_module(&self, path: &Path) -> Result<Module, InputError> {
        Module::read_with_fmad(path, self.is_on())
    }

    pub fn read_job(&self, path: &Path) -> Result<Job, InputError> {
        Job::read_with_fmad(path, self.fmad)
    }
}
