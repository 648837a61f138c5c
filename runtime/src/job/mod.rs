//! Job files: a module, its buffers, and the launches to run on them.

mod check;
mod content;
mod document;
mod parse;
mod plan;
mod schema;
mod texture;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use check::Checker;
pub use check::{Comparison, Difference};
use document::Document;
use heddle_isa::{Config, Kernel, Preference};
pub use plan::{Expected, Plan, PlannedLaunch};

use crate::array::{Tolerance, byte_count};
use crate::{
    Argument, Array, Device, ElementType, Error, InputError, Module, Pointer, Report, Shape,
};

/// A job file, with everything that it names.
#[derive(Debug)]
pub struct Job {
    path: PathBuf,
    /// Each `offset` below is a place in this text.
    text: String,
    inputs: Vec<PathBuf>,
    module: Module,
    fmad: bool,
    /// Stands for any of its pointers.
    any_pointer: Pointer,
    config: Option<PathBuf>,
    stress: Option<u64>,
    buffers: Vec<Buffer>,
    textures: Vec<texture::JobTexture>,
    variables: Vec<Variable>,
    launches: Vec<JobLaunch>,
}

#[derive(Debug)]
struct Buffer {
    name: String,
    offset: usize,
    in_data_share: bool,
    address: Option<Pointer>,
    /// Which of the module's segments it holds: the global one, or the constant one.
    variables: Option<usize>,
    element_type: ElementType,
    shape: Vec<u64>,
    initial: Option<Array>,
    expectation: Option<Expectation>,
}

impl Buffer {
    fn bytes(&self) -> usize {
        byte_count(self.element_type, &self.shape) as usize
    }
}

#[derive(Debug)]
struct Expectation {
    array: Array,
    tolerance: Tolerance,
}

#[derive(Debug)]
struct Variable {
    name: String,
    array: Array,
}

#[derive(Debug)]
struct JobLaunch {
    kernel: String,
    shape: Shape,
    stack_bytes: Option<u32>,
    preference: Preference,
    is_cooperative: bool,
    arguments: Vec<JobArgument>,
    kernel_offset: usize,
    block_offset: usize,
    arguments_offset: usize,
}

#[derive(Debug)]
enum JobArgument {
    Buffer(usize),
    Number(Argument),
    Struct(Vec<Field>),
}

#[derive(Debug)]
enum Field {
    Buffer(usize),
    Number(Vec<u8>),
}

impl JobLaunch {
    /// `named` gives what a buffer's or a texture's name stands for.
    fn arguments(&self, named: impl Fn(usize) -> Argument) -> Vec<Argument> {
        let resolve = |argument: &JobArgument| match argument {
            JobArgument::Buffer(buffer) => named(*buffer),
            JobArgument::Number(number) => number.clone(),
            JobArgument::Struct(fields) => Argument::Bytes(lay_out(fields, &named)),
        };
        self.arguments.iter().map(resolve).collect()
    }

    fn takes(&self, buffer: usize) -> bool {
        self.arguments.iter().any(|argument| match argument {
            JobArgument::Buffer(each) => *each == buffer,
            JobArgument::Number(_) => false,
            JobArgument::Struct(fields) => {
                fields.iter().any(|field| matches!(field, Field::Buffer(each) if *each == buffer))
            }
        })
    }
}

/// A struct as C lays it out: each field at a multiple of its size, and the whole padded to a
/// multiple of the largest.
fn lay_out(fields: &[Field], named: impl Fn(usize) -> Argument) -> Vec<u8> {
    let (mut bytes, mut alignment) = (Vec::new(), 1);
    for field in fields {
        let field = match field {
            Field::Buffer(buffer) => match named(*buffer) {
                Argument::Pointer(pointer) => &pointer.bits().to_le_bytes()[..],
                Argument::Texture(handle) => &handle.to_le_bytes(),
                _ => unreachable!("a name is a buffer's or a texture's"),
            },
            Field::Number(number) => number,
        };
        alignment = alignment.max(field.len());
        bytes.resize(bytes.len().next_multiple_of(field.len()), 0);
        bytes.extend_from_slice(field);
    }
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
    bytes
}

/// How far a job has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The launch that is running, from 0.
    pub launch: usize,
    /// How many the job has.
    pub launches: usize,
    /// Its kernel.
    pub kernel: &'a str,
    /// Its cycles so far.
    pub cycles: u64,
}

/// What became of a job.
#[derive(Debug)]
#[non_exhaustive]
pub struct JobReport {
    /// The launches that completed, in order.
    pub launches: Vec<Report>,
    /// What stopped the next one, if any did not complete.
    pub failure: Option<Error>,
    /// Every buffer as the job left it, in the order of the file.
    pub buffers: Vec<BufferReport>,
}

/// A buffer at the end of a job.
#[derive(Debug)]
#[non_exhaustive]
pub struct BufferReport {
    /// Its name in the job.
    pub name: String,
    /// Where it lay.
    pub pointer: Pointer,
    /// Its contents.
    pub array: Array,
    /// How it compares with its `expect` file, if it has one and every launch completed.
    pub comparison: Option<Comparison>,
}

impl JobReport {
    /// Whether every launch completed and every buffer is as expected.
    pub fn passed(&self) -> bool {
        self.failure.is_none() && self.comparisons().all(Comparison::passed)
    }

    /// The launches that completed, and then the one that a fault or the cycle limit stopped.
    pub fn started(&self) -> impl Iterator<Item = &Report> {
        let stopped = match &self.failure {
            Some(Error::Stopped(launch)) => Some(&**launch),
            _ => None,
        };
        self.launches.iter().chain(stopped)
    }

    /// The comparison of each buffer that has one.
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.buffers.iter().filter_map(|buffer| buffer.comparison.as_ref())
    }
}

impl Job {
    /// Whether a file has the name of a job, which ends in `.toml`.
    pub fn is_named(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    }

    /// The files that it was read from, the job file among them.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().map(PathBuf::as_path)
    }

    /// The machine that it asks for: a preset's name, or the path of a file.
    pub fn config(&self) -> Option<&Path> {
        self.config.as_deref()
    }

    /// The seed that it asks for, of a random initial state and a memory under stress.
    pub fn stress(&self) -> Option<u64> {
        self.stress
    }

    /// Says whether short branches become guarded instructions, as they do at first.
    pub fn set_predication(&mut self, predicate: bool) {
        self.module = self.module.with_predication(predicate);
    }

    /// Its kernels.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// How many launches it makes.
    pub fn launch_count(&self) -> usize {
        self.launches.len()
    }

    /// The names of its buffers, in the order of the file.
    pub fn buffer_names(&self) -> impl Iterator<Item = &str> {
        self.buffers.iter().map(|buffer| &*buffer.name)
    }

    fn locate(&self, offset: usize, error: InputError) -> InputError {
        Document { path: &self.path, text: &self.text }.locate(offset, error)
    }

    /// Compiles every launch for this machine, and checks its arguments and that its block fits.
    /// This needs no engine, so a mistake in the last launch is found before the first one runs.
    pub fn check(&self, config: &Config) -> Result<(), InputError> {
        self.kernels(config).map(drop)
    }

    /// The machine code that each launch runs on this machine.
    pub fn kernels(&self, config: &Config) -> Result<Vec<Arc<Kernel>>, InputError> {
        let mut kernels = Vec::new();
        for launch in &self.launches {
            let JobLaunch { kernel, shape, stack_bytes, .. } = launch;
            let module = stack_bytes.map_or(self.module.clone(), |it| self.module.with_stack(it));
            let module =
                if launch.is_cooperative { module.for_all_blocks(config, shape) } else { module };
            module.parameters(kernel).map_err(|error| self.locate(launch.kernel_offset, error))?;
            let arguments = launch.arguments(|_| self.any_pointer.into());
            let bounded =
                module.bounded(kernel, shape.grid, &arguments, (config, self.any_pointer.high()));
            let (module, _) =
                bounded.map_err(|error| self.locate(launch.arguments_offset, error))?;
            let compiled = module.compile_for(kernel, config, shape);
            kernels.push(compiled.map_err(|error| self.locate(launch.block_offset, error))?);
        }
        Ok(kernels)
    }

    /// Frees everything on the device, and runs the launches in order until one does not complete.
    pub fn run(
        &self,
        device: &mut Device,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<JobReport, InputError> {
        self.check(device.config())?;
        device.start_afresh_like(self.any_pointer);
        // Those that say where they lie come first, so that nothing takes their place.
        let placed =
            self.buffers.iter().map(|it| it.address.map(|_| self.allocate(device, it)).transpose());
        let placed = placed.collect::<Result<Vec<_>, _>>()?;
        let present = [0, 1]
            .map(|segment| self.buffers.iter().find(|it| it.variables == Some(segment))?.address);
        let module =
            device.load_around(&self.module, present).map_err(|error| self.locate(0, error))?;
        for variable in &self.variables {
            device.write(module.symbol(&variable.name)?.0, variable.array.bytes())?;
        }
        let pointers = self
            .buffers
            .iter()
            .zip(placed)
            .map(|(it, placed)| placed.map_or_else(|| self.allocate(device, it), Ok));
        let pointers = pointers.collect::<Result<Vec<_>, _>>()?;
        let mut named: Vec<Argument> = pointers.iter().map(|&pointer| pointer.into()).collect();
        for texture in &self.textures {
            let handle = device.create_texture(&texture.texels, texture.sampler);
            named.push(Argument::Texture(
                handle.map_err(|error| self.locate(texture.offset, error))?,
            ));
        }
        let mut checkers: Vec<_> = self.buffers.iter().map(Checker::new).collect();

        let (mut launches, mut failure) = (Vec::new(), None);
        for (index, launch) in self.launches.iter().enumerate() {
            let JobLaunch { kernel, shape, stack_bytes, .. } = launch;
            let module = stack_bytes.map_or(module.clone(), |bytes| module.with_stack(bytes));
            let arguments = launch.arguments(|index| named[index].clone());
            device.prefer(launch.preference);
            device.cooperate(launch.is_cooperative);
            let mut tell = |cycles| {
                progress(Progress { launch: index, launches: self.launches.len(), kernel, cycles });
            };
            tell(0);
            match device.launch_with_progress(&module, kernel, *shape, &arguments, &mut tell) {
                Ok(report) => launches.push(report),
                Err(Error::Input(error)) => {
                    failure = Some(self.locate(launch.kernel_offset, error).into());
                    break;
                }
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
            for (checker, &pointer) in checkers.iter_mut().zip(&pointers) {
                if let Some(checker) = checker {
                    checker.after_launch(index, device.read(pointer, checker.bytes())?);
                }
            }
        }

        let mut buffers = Vec::new();
        for (index, (buffer, checker)) in self.buffers.iter().zip(checkers).enumerate() {
            let bytes = device.read(pointers[index], buffer.bytes())?.to_vec();
            let array = Array::new(buffer.element_type, &buffer.shape, bytes)
                .expect("a buffer has the bytes of its shape");
            let comparison = checker
                .filter(|_| failure.is_none())
                .map(|checker| checker.compare(&array, index, &self.launches));
            let (name, pointer) = (buffer.name.clone(), pointers[index]);
            buffers.push(BufferReport { name, pointer, array, comparison });
        }
        Ok(JobReport { launches, failure, buffers })
    }

    fn allocate(&self, device: &mut Device, buffer: &Buffer) -> Result<Pointer, InputError> {
        let pointer = match buffer.address {
            Some(start) => device.allocate_at(start, buffer.bytes()),
            None if buffer.in_data_share => device.allocate_in_data_share(buffer.bytes()),
            None => device.allocate(buffer.bytes()),
        };
        let pointer = pointer.map_err(|error| self.locate(buffer.offset, error))?;
        if let Some(sanitizer) = device.sanitizer_mut() {
            sanitizer.name(pointer, format!("buffer `{}`", buffer.name));
        }
        if let Some(witness) = &mut device.witness {
            witness.name(
                &buffer.name,
                pointer,
                (buffer.element_type, buffer.shape.iter().product()),
            );
        }
        device.write(pointer, buffer.initial.as_ref().map_or(&[], Array::bytes))?;
        Ok(pointer)
    }
}
