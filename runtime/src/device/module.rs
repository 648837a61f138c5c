//! Kernels as the user brings them, and the machine code that a launch needs of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use heddle_compiler::{Bounds, MIN_REGISTERS, Options};
use heddle_isa::{Config, Data, Instruction, Kernel, Opcode, Parameter, Program, Register, field};

use super::{Argument, Shape, pack};
use crate::InputError;
use crate::cuda::CudaBuild;
use crate::file::{read_bytes, read_text};

/// The registers that a kernel may be asked to give up for another block, and what that may cost.
const MOST_SQUEEZED: u32 = 4;
const MOST_EXTRA_WORK: f64 = 1.02;

/// The cycles in which a beat's operands are read: the most registers that lie in one bank.
fn reading_cycles(word: &Instruction) -> f64 {
    let mut banks = [0u64; Register::BANKS];
    word.registers_read().for_each(|register| banks[register.bank()] |= 1 << register.0);
    banks.into_iter().map(u64::count_ones).fold(1, u32::max).into()
}

/// A guess at the collectors' time for a thread's instructions, if every loop makes eight trips.
fn work(kernel: &Kernel) -> f64 {
    let mut deeper = vec![0; kernel.code.len() + 1];
    for (pc, word) in kernel.code.iter().enumerate() {
        let target = word.get(field::TARGET) as usize;
        if word.opcode() == Some(Opcode::Bra) && target <= pc {
            (deeper[target], deeper[pc + 1]) = (deeper[target] + 1, deeper[pc + 1] - 1);
        }
    }
    let trips = deeper.iter().scan(1.0, |trips, &by| {
        *trips *= 8f64.powi(by);
        Some(*trips)
    });
    trips.zip(&kernel.code).map(|(trips, word)| trips * reading_cycles(word)).sum()
}

fn require_pc_bits(kernel: &Kernel, config: &Config) -> Result<(), InputError> {
    let (count, most) = (kernel.code.len(), config.max_instructions());
    if count <= most {
        return Ok(());
    }
    Err(InputError::new(format!(
        "kernel `{}` has {count} instructions, and this machine runs at most {most}; unroll less, or \
         use `--set pc_bits={}`",
        kernel.name,
        count.ilog2() + 1
    )))
}

/// Kernels and their variables, from PTX, assembly or a kernel image. A clone is cheap, and shares
/// the kernels that have been compiled.
#[derive(Clone, Debug)]
pub struct Module {
    contents: Arc<Contents>,
    stack_bytes: Option<u32>,
    max_registers: Option<u32>,
    predicate: bool,
    fmad: bool,
    sanitize: bool,
    debug: bool,
    bounds: Option<Bounds>,
}

#[derive(Debug)]
struct Contents {
    path: PathBuf,
    code: Code,
}

#[derive(Debug)]
enum Code {
    Ptx {
        text: String,
        ptx: Box<heddle_compiler::Module>,
        cache: Mutex<HashMap<(String, Options), Arc<Kernel>>>,
    },
    Machine {
        kernels: Vec<Arc<Kernel>>,
        data: Data,
    },
}

impl Module {
    /// Reads a file: CUDA if its name ends in `.cu`, assembly if in `.hasm`, an image if in `.hbin`,
    /// else PTX.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        Self::read_with_fmad(path, true)
    }

    /// As [`read`](Self::read). Without `fmad`, neither the CUDA compiler nor Heddle's fuses a
    /// multiplication with an addition.
    pub fn read_with_fmad(path: &Path, fmad: bool) -> Result<Self, InputError> {
        Self::read_as(path, CudaBuild { fmad, describes_variables: false })
    }

    pub(crate) fn read_as(path: &Path, build: CudaBuild) -> Result<Self, InputError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let module = match extension.as_str() {
            "hasm" => Self::from_assembly(path, &read_text(path)?),
            "hbin" => Program::from_image(&read_bytes(path)?)
                .map(|program| Self::from_program(path, program))
                .map_err(|error| InputError::in_file(path, error)),
            "cu" => Self::from_ptx(format!("{} (as PTX)", path.display()), &build.compile(path)?),
            "cubin" | "fatbin" => Err(InputError::in_file(
                path,
                "Heddle reads CUDA as source, or as the PTX of `nvcc -arch=sm_75 -lineinfo -ptx FILE.cu`",
            )),
            _ => Self::from_ptx(path, &read_text(path)?),
        };
        Ok(module?.with_fmad(build.fmad))
    }

    /// Parses PTX. Messages call it `name`.
    pub fn from_ptx(name: impl AsRef<Path>, text: &str) -> Result<Self, InputError> {
        let path = name.as_ref().to_owned();
        let ptx = heddle_compiler::Module::parse(text)
            .map_err(|error| InputError::in_source(&path, error))?;
        let code = Code::Ptx { text: text.to_owned(), ptx: Box::new(ptx), cache: Mutex::default() };
        Ok(Self::new(path, code))
    }

    /// Assembles Heddle assembly. Messages call it `name`.
    pub fn from_assembly(name: impl AsRef<Path>, text: &str) -> Result<Self, InputError> {
        let program = heddle_isa::assemble(text)
            .map_err(|error| InputError::in_source(name.as_ref(), error))?;
        Ok(Self::from_program(name, program))
    }

    /// Takes machine code as it is. Messages call it `name`.
    pub fn from_program(name: impl AsRef<Path>, program: Program) -> Self {
        let kernels = program.kernels.into_iter().map(Arc::new).collect();
        let code = Code::Machine { kernels, data: program.data };
        Self::new(name.as_ref().to_owned(), code)
    }

    fn new(path: PathBuf, code: Code) -> Self {
        let contents = Arc::new(Contents { path, code });
        Self {
            contents,
            stack_bytes: None,
            max_registers: None,
            predicate: true,
            fmad: true,
            sanitize: false,
            debug: false,
            bounds: None,
        }
    }

    /// The same module, whose launches give each thread so many bytes of stack for recursion and
    /// `alloca`. Machine code keeps the stack that it was compiled with.
    #[must_use]
    pub fn with_stack(&self, bytes: u32) -> Self {
        Self { stack_bytes: Some(bytes), ..self.clone() }
    }

    /// The same module, whose PTX is compiled to use at most so many registers a thread.
    #[must_use]
    pub fn with_max_registers(&self, max_registers: Option<u32>) -> Self {
        Self { max_registers, ..self.clone() }
    }

    /// The same module, whose launches turn short branches into guarded instructions, as they do at
    /// first, or keep them.
    #[must_use]
    pub fn with_predication(&self, predicate: bool) -> Self {
        Self { predicate, ..self.clone() }
    }

    /// The same module, whose PTX has its multiplications fused with additions as ptxas fuses them,
    /// as it does at first, or runs as it is written.
    #[must_use]
    pub fn with_fmad(&self, fmad: bool) -> Self {
        Self { fmad, ..self.clone() }
    }

    /// Whether its multiplications may be fused with additions.
    pub fn fmad(&self) -> bool {
        self.fmad
    }

    /// The same module, whose PTX is compiled [for a debugger](Options::debug).
    #[must_use]
    pub fn for_debugger(&self) -> Self {
        Self { debug: true, ..self.clone() }
    }

    /// The same module, compiled so that the registers suffice for all of a grid's blocks at once.
    pub(crate) fn for_all_blocks(&self, config: &Config, shape: &Shape) -> Self {
        let most = config.register_limit(shape.block_threads(), shape.blocks_for_each_sm(config));
        self.with_max_registers(Some(most.min(self.max_registers.unwrap_or(most))))
    }

    pub(super) fn sanitized(&self, sanitize: bool) -> Self {
        Self { sanitize, ..self.clone() }
    }

    pub(crate) fn is_ptx(&self) -> bool {
        matches!(self.contents.code, Code::Ptx { .. })
    }

    /// The name and the contents of a file that holds it.
    pub(super) fn as_file(&self) -> (&'static str, Vec<u8>) {
        match &self.contents.code {
            Code::Ptx { text, .. } => ("module.ptx", text.clone().into()),
            Code::Machine { kernels, data } => {
                let kernels = kernels.iter().map(|kernel| Kernel::clone(kernel)).collect();
                ("module.hbin", Program { kernels, data: data.clone() }.to_image())
            }
        }
    }

    /// What a job must say to have it compiled alike: `fmad`, `max_registers` and `stack`.
    pub(super) fn settings(&self) -> (bool, Option<u32>, Option<u32>) {
        (self.fmad, self.max_registers, self.stack_bytes.filter(|_| self.is_ptx()))
    }

    /// What messages call it.
    pub fn path(&self) -> &Path {
        &self.contents.path
    }

    /// The names of its kernels, in the order of the file.
    pub fn kernel_names(&self) -> Vec<&str> {
        match &self.contents.code {
            Code::Ptx { ptx, .. } => ptx.kernel_names().collect(),
            Code::Machine { kernels, .. } => kernels.iter().map(|each| &*each.name).collect(),
        }
    }

    /// Whether a kernel's PTX has a call of this function, directly or through others.
    #[doc(hidden)]
    pub fn calls(&self, kernel: &str, function: &str) -> bool {
        matches!(&self.contents.code, Code::Ptx { ptx, .. } if ptx.calls(kernel, function))
    }

    /// Its variables.
    pub fn data(&self) -> &Data {
        match &self.contents.code {
            Code::Ptx { ptx, .. } => ptx.data(),
            Code::Machine { data, .. } => data,
        }
    }

    fn kernel_index(&self, name: &str) -> Result<usize, InputError> {
        let names = self.kernel_names();
        let index = names.iter().position(|&each| each == name);
        index.ok_or_else(|| InputError::unknown("kernel", name, names))
    }

    /// Where a kernel's parameters lie.
    pub fn parameters(&self, name: &str) -> Result<Vec<Parameter>, InputError> {
        let index = self.kernel_index(name)?;
        match &self.contents.code {
            Code::Machine { kernels, .. } => Ok(kernels[index].parameters.clone()),
            Code::Ptx { ptx, .. } => {
                ptx.parameters(name).map_err(|error| InputError::in_source(self.path(), error))
            }
        }
    }

    /// The same module, whose code serves only launches with much the same grid and arguments as
    /// these; and the bytes of those arguments. The device's pointers have `pointer_high`.
    pub(crate) fn bounded(
        &self,
        name: &str,
        grid: [u32; 3],
        arguments: &[Argument],
        (config, pointer_high): (&Config, u32),
    ) -> Result<(Self, Vec<u8>), InputError> {
        let parameters = self.parameters(name)?;
        let values = pack(name, &parameters, arguments)?;
        let memory_bytes = config.device_bytes() as u32;
        let bounds = Bounds::new(grid, &parameters, &values, pointer_high, memory_bytes);
        Ok((Self { bounds: Some(bounds), ..self.clone() }, values))
    }

    /// A kernel's machine code. PTX is compiled once for each set of options.
    pub fn compile(&self, name: &str, options: &Options) -> Result<Arc<Kernel>, InputError> {
        let index = self.kernel_index(name)?;
        match &self.contents.code {
            Code::Machine { kernels, .. } => Ok(kernels[index].clone()),
            Code::Ptx { ptx, cache, .. } => {
                let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
                let mut key = (name.to_owned(), options.clone());
                key.1.fmad &= self.fmad;
                key.1.debug |= self.debug;
                let ceiling = self.max_registers.unwrap_or(u32::MAX).max(MIN_REGISTERS);
                key.1.max_registers = key.1.max_registers.min(ceiling);
                if let Some(kernel) = cache.get(&key) {
                    return Ok(kernel.clone());
                }
                let kernel = ptx
                    .compile(name, &key.1)
                    .map_err(|error| InputError::in_source(self.path(), error))?;
                Ok(cache.entry(key).or_insert(Arc::new(kernel)).clone())
            }
        }
    }

    /// Machine code for launches of this shape on this machine.
    ///
    /// A kernel is scheduled to leave room for as many blocks as the grid has and the SM's other
    /// resources allow. It spills so that one block fits, or one more if that costs almost nothing.
    pub fn compile_for(
        &self,
        name: &str,
        config: &Config,
        shape: &Shape,
    ) -> Result<Arc<Kernel>, InputError> {
        shape.check()?;
        let threads = shape.block_threads();
        let limit = |blocks: u32| config.register_limit(threads, blocks.max(1)).max(MIN_REGISTERS);
        let useful = |registers: u32, static_shared: u32| {
            let shared = static_shared.saturating_add(shape.shared_bytes);
            let resident = config.occupancy(threads, registers, shared).blocks;
            u64::from(resident).min(shape.blocks().div_ceil(config.sms as u64)) as u32
        };
        let compile = |certain: u32, hoped: u32| {
            let mut options = Options::default();
            (options.predicate, options.sanitize) = (self.predicate, self.sanitize);
            (options.machine, options.block) = (config.clone(), Some(shape.block));
            options.stack_bytes = self.stack_bytes.unwrap_or(options.stack_bytes);
            options.max_registers = limit(certain);
            options.bounds.clone_from(&self.bounds);
            options.preferred_registers = Some(limit(hoped));
            self.compile(name, &options)
        };
        let resident = |kernel: &Kernel| useful(kernel.registers, kernel.shared_bytes);

        // Where fewer blocks fit than were hoped for, their threads may as well have the rest.
        let frugal = compile(1, useful(0, 0))?;
        let blocks = resident(&frugal);
        let squeezed = (blocks < useful(0, frugal.shared_bytes)
            && frugal.registers <= limit(blocks + 1) + MOST_SQUEEZED)
            .then(|| compile(blocks + 1, blocks + 1).ok())
            .flatten()
            .filter(|it| resident(it) > blocks && work(it) <= work(&frugal) * MOST_EXTRA_WORK);
        let kernel = match squeezed {
            Some(squeezed) => squeezed,
            None => Some(compile(1, blocks)?).filter(|it| resident(it) >= blocks).unwrap_or(frugal),
        };
        self.require_units(&kernel, config)?;
        require_pc_bits(&kernel, config)?;
        shape.fit(&kernel, config)?;
        Ok(kernel)
    }

    fn require_units(&self, kernel: &Kernel, config: &Config) -> Result<(), InputError> {
        let lacking = |(pc, word): (u32, &Instruction)| {
            word.units().find_map(|unit| config.lacks(unit)).map(|unit| (pc, unit))
        };
        let Some((pc, (unit, key))) = (0..).zip(&kernel.code).find_map(lacking) else {
            return Ok(());
        };
        let little = if key.ends_with("bytes") { 1024 } else { 2 };
        Err(InputError::new(format!(
            "kernel `{}` needs the {unit}, which this machine lacks; add it with `--set {key}={little}`{}",
            kernel.name,
            super::report::place(kernel, self.path(), pc)
        )))
    }
}
