//! Compiles PTX to Heddle machine code. It does no I/O. It fuses the multiplications and additions
//! that ptxas fuses, and otherwise never changes a floating-point result.
//!
//! ```
//! use heddle_compiler::{Module, Options};
//!
//! let module = Module::parse(
//!     ".version 7.0
//!      .entry clear(.param .u64 out) {
//!          .reg .u64 p;
//!          ld.param.u64 p, [out];
//!          st.global.u32 [p], 0;
//!      }",
//! )?;
//! let kernel = module.compile("clear", &Options::default())?;
//! assert_eq!((kernel.code.len(), kernel.registers), (7, 2));
//! # Ok::<(), heddle_isa::SourceError>(())
//! ```

mod allocate;
mod backend;
mod coalesce;
mod converge;
mod data;
mod debug;
mod emit;
mod flow;
mod ir;
mod library;
mod limits;
mod link;
mod lower;
mod optimise;
mod options;
mod pointers;
mod predicate;
mod ptx;
mod schedule;
mod select;
mod ssa;

use std::sync::{Arc, OnceLock};

use debug::{Compiled, Dwarf};
use heddle_isa::{Data, Kernel, Parameter, SourceError};
pub use options::{MAX_STACK_BYTES, MIN_REGISTERS, Options};
pub use pointers::Bounds;
pub use ptx::link;

/// A parsed PTX file.
#[derive(Debug)]
pub struct Module {
    unit: ptx::Unit,
    layout: data::Layout,
    dwarf: OnceLock<Dwarf>,
}

impl Module {
    /// Parses PTX. What a kernel's instructions mean is checked when it is compiled.
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        let mut unit = ptx::parse(text)?;
        library::link(&mut unit)?;
        Ok(Self { layout: data::Layout::new(&unit)?, unit, dwarf: OnceLock::new() })
    }

    /// The names of the kernels, in the order of the file.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        let kernels = self.unit.functions.iter().filter(|each| each.is_kernel && each.is_defined);
        kernels.map(|kernel| kernel.name.as_str())
    }

    /// The module's global and constant variables.
    pub fn data(&self) -> &Data {
        &self.layout.data
    }

    fn kernel(&self, name: &str) -> Result<usize, SourceError> {
        if let Some(&ptx::Item::Function(index)) = self.unit.names.get(name)
            && let ptx::Function { is_kernel: true, is_defined: true, .. } =
                &self.unit.functions[index]
        {
            return Ok(index);
        }
        let names: Vec<&str> = self.kernel_names().collect();
        let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Err(SourceError::new(0, 0, format!("there is no kernel `{name}`; the file has {others}")))
    }

    /// Whether a kernel has a call of this function, directly or through others.
    pub fn calls(&self, kernel: &str, function: &str) -> bool {
        match (self.kernel(kernel), self.unit.names.get(function)) {
            (Ok(kernel), Some(&ptx::Item::Function(function))) => {
                lower::reaches(&self.unit, kernel, function)
            }
            _ => false,
        }
    }

    /// Where a kernel's parameters lie, however it is compiled.
    pub fn parameters(&self, name: &str) -> Result<Vec<Parameter>, SourceError> {
        Ok(lower::Common::new(&self.unit.functions[self.kernel(name)?])?.kernel.parameters)
    }

    /// Compiles one kernel.
    pub fn compile(&self, name: &str, options: &Options) -> Result<Kernel, SourceError> {
        let index = self.kernel(name)?;
        let source = &self.unit.functions[index];
        options.check(source)?;
        let Self { unit, layout, .. } = self;
        let dwarf = options.debug.then(|| self.dwarf.get_or_init(|| Dwarf::read(unit)));
        let options = match dwarf.is_some_and(Dwarf::has_variables) {
            true => &Options { optimise: false, predicate: false, ..options.clone() },
            false => options,
        };
        let lowered = lower::lower(unit, layout, dwarf, index, options);
        let (program, places) = lowered.map_err(|error| unit.locate(error))?;
        let (kernel, placed) = backend::compile(program, options.budget(source), options)?;
        let compiled = Compiled { unit, layout, kernel: &kernel, places: &places, placed: &placed };
        Ok(Kernel { debug: dwarf.map(|dwarf| Arc::new(compiled.describe(dwarf))), ..kernel })
    }
}
