//! What decides a job's result, so that a stored result is used only for the very same run.
//!
//! It is what was loaded and compiled, and not the files' names or dates. So a header that the CUDA
//! source includes counts, and so does the compiler that read it.

use std::hash::Hash;

use heddle_isa::{Config, Kernel};

use super::Job;
use crate::InputError;

impl Job {
    /// All that decides its result on any machine: its text, its arrays and its module's variables.
    /// The rest is its [`machine_code`](Self::machine_code).
    pub fn content(&self) -> impl Hash {
        let buffers = self.buffers.iter().flat_map(|buffer| {
            buffer.initial.iter().chain(buffer.expectation.iter().map(|it| &it.array))
        });
        let textures = self.textures.iter().map(|texture| &texture.texels);
        let variables = self.variables.iter().map(|variable| &variable.array);
        let arrays: Vec<_> = buffers.chain(textures).chain(variables).collect();

        // nvcc makes up new names for some variables each time, and only those of the job matter.
        let mut data = self.module.data().clone();
        for segment in [&mut data.global, &mut data.constant] {
            segment.symbols.retain(|symbol| self.variables.iter().any(|it| it.name == symbol.name));
        }
        (&self.text, self.fmad, arrays, data)
    }

    /// The code that its launches run on a machine, or why they cannot run there.
    pub fn machine_code(&self, config: &Config) -> Result<impl Hash, InputError> {
        let kernels = self.kernels(config)?;
        // A source file's name may hold that of the compiler's temporary folder.
        let nameless = |kernel: &Kernel| Kernel { files: Vec::new(), ..kernel.clone() };
        Ok(Vec::from_iter(kernels.iter().map(|kernel| nameless(kernel))))
    }
}
