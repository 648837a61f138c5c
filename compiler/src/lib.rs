//! Compiles PTX to Heddle machine code.

mod options;

use heddle_isa::{Data, Kernel, SourceError};
pub use options::{MIN_REGISTERS, Options};

/// A parsed PTX file.
#[derive(Debug)]
pub struct Module {
    kernels: Vec<String>,
    data: Data,
}

impl Module {
    /// Parses PTX. What a kernel's instructions mean is checked when it is compiled.
    pub fn parse(_text: &str) -> Result<Self, SourceError> {
        Err(SourceError { line: 0, column: 0, message: "the PTX front end is not built".into() })
    }

    /// The names of the kernels, in the order of the file.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(String::as_str)
    }

    /// The module's global and constant variables.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Compiles one kernel.
    pub fn compile(&self, name: &str, _options: &Options) -> Result<Kernel, SourceError> {
        Err(SourceError { line: 0, column: 0, message: format!("there is no kernel `{name}`") })
    }
}
