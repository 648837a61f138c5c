//! Launches as they are submitted, and how many of their blocks fit.

use std::rc::Rc;
use std::sync::Arc;

use heddle_compiler::Options;
use heddle_isa::{Kernel, Opcode, Preference, abi};
use heddle_runtime::{Argument, InputError, LoadedModule, Shape};

use super::attributes::{DEFAULT_SHARED_BYTES, preference};
use super::properties::{MAX_BLOCK_DEPTH, max_block_threads};
use super::work::Work;
use super::{Called, Code, Runtime, require};
use crate::host::Struct;

/// A launch as a call describes it.
#[derive(Clone, Copy)]
pub struct Request {
    pub kernel: u64,
    pub shape: Shape,
    /// Leads to a pointer to each argument.
    pub arguments: u64,
    /// The driver's other way to give them.
    pub extra: u64,
    pub is_cooperative: bool,
    pub preference: Option<Preference>,
}

impl Request {
    /// `sizes` are those of the grid and of a block, and the bytes of dynamic shared memory.
    pub fn new(kernel: u64, sizes: [u32; 7], arguments: u64) -> Self {
        let [grid, block] = [0, 3].map(|first| std::array::from_fn(|axis| sizes[first + axis]));
        let shape = Shape { grid, block, shared_bytes: sizes[6] };
        Self { kernel, shape, arguments, extra: 0, is_cooperative: false, preference: None }
    }
}

/// A launch that has been checked, with a copy of its arguments.
#[derive(Clone)]
pub struct Launch {
    pub kernel: u64,
    pub module: LoadedModule,
    pub name: String,
    pub shape: Shape,
    pub values: Vec<Argument>,
    pub preference: Preference,
    pub is_cooperative: bool,
    /// Whether it has a loop that could be waiting for memory to change.
    pub may_wait: bool,
}

impl Runtime<'_, '_> {
    /// A kernel compiled for no block in particular.
    pub(super) fn compiled(&mut self, handle: u64) -> Called<Arc<Kernel>> {
        let kernel = self.kernel(handle)?.clone();
        let mut options = Options::default();
        options.machine = self.lasting.config.clone();
        let compiled = self.parse(kernel.module)?.0.compile(&kernel.name, &options);
        compiled.map_err(|error| self.voice.refuse(error, Code::INVALID_PTX))
    }

    /// Its module, its name and its preference.
    fn ready(&mut self, handle: u64) -> Called<(LoadedModule, String, Preference)> {
        let kernel = self.kernel(handle)?.clone();
        let mut module = self.load(kernel.module)?;
        if let Some(bytes) = self.context.limits.stack_bytes() {
            module = module.with_stack(bytes);
        }
        let own = Some(kernel.preference).filter(|&it| it != Preference::None);
        Ok((module, kernel.name, own.unwrap_or(preference(self.context.cache.into())?)))
    }

    fn compile(
        &self,
        module: &LoadedModule,
        name: &str,
        shape: &Shape,
    ) -> Result<Arc<Kernel>, InputError> {
        if shape.block[2] > MAX_BLOCK_DEPTH {
            return Err(InputError::new(format!("a block's z is at most {MAX_BLOCK_DEPTH}")));
        }
        module.module(self.lasting.sanitizes).compile_for(name, &self.lasting.config, shape)
    }

    /// The buffer of arguments that `extra` names: it lists keys and values, up to a key of 0.
    fn packed_arguments(&self, extra: u64) -> Called<Struct> {
        let (mut buffer, mut bytes) = (0, 0);
        for place in (extra..).step_by(16).take(2) {
            match self.host.read_long(place)? {
                1 => buffer = self.host.read_long(place + 8)?,
                2 => bytes = self.host.read_long(self.host.read_long(place + 8)?)?,
                _ => return Err(Code::INVALID_VALUE),
            }
        }
        require(bytes <= abi::launch::MAX_PARAMETER_BYTES as u64)?;
        self.host.read(buffer, bytes as usize)
    }

    fn arguments(&self, kernel: &Kernel, request: Request) -> Called<Vec<Argument>> {
        let places = kernel.parameters.iter().map(|it| (it.offset as usize, it.size as usize));
        if request.extra != 0 && !kernel.parameters.is_empty() {
            require(request.arguments == 0)?;
            let packed = self.packed_arguments(request.extra)?.0;
            let value =
                |(offset, size)| Some(Argument::Bytes(packed.get(offset..offset + size)?.into()));
            return places.map(value).collect::<Option<_>>().ok_or(Code::INVALID_VALUE);
        }
        let pointers = self.host.read_longs(request.arguments, kernel.parameters.len() as u64)?;
        let value = |(pointer, (_, size))| Ok(Argument::Bytes(self.host.read(pointer, size)?.0));
        pointers.into_iter().zip(places).map(value).collect()
    }

    pub(super) fn check_launch(&mut self, request: Request) -> Called<Work> {
        let Request { kernel: handle, shape, is_cooperative, .. } = request;
        let (module, name, preference) = self.ready(handle)?;
        let kernel = self.compile(&module, &name, &shape);
        let kernel = kernel.map_err(|error| self.explain_refusal(handle, &shape, error))?;
        let (given, most) = (shape.shared_bytes, self.max_dynamic_shared(handle, &kernel)?);
        if given > most {
            self.voice.warn(format!(
                "a launch was refused: kernel `{name}` is given {given} bytes of dynamic shared memory, and may \
                 have {most} until `cudaFuncSetAttribute` allows it more"
            ));
            return Err(Code::INVALID_VALUE);
        }
        if is_cooperative {
            let held = self.resident_blocks(handle, shape.block_threads(), given.into())?;
            let (blocks, held) = (shape.blocks(), u64::from(held) * self.lasting.config.sms as u64);
            if blocks > held {
                self.voice.warn(format!(
                    "a cooperative launch of kernel `{name}` has {blocks} blocks, and this machine holds {held}"
                ));
                return Err(Code::COOPERATIVE_TOO_LARGE);
            }
        }
        let (values, preference) =
            (self.arguments(&kernel, request)?, request.preference.unwrap_or(preference));
        // The compiler puts a `yield` in every such loop.
        let may_wait = kernel.code.iter().any(|word| word.opcode() == Some(Opcode::Yield));
        self.context.launched.insert(handle);
        let launch = Launch {
            kernel: handle,
            module,
            name,
            shape,
            values,
            preference,
            is_cooperative,
            may_wait,
        };
        Ok(Work::Launch(Rc::new(launch)))
    }

    /// The request and the stream in a `cudaLaunchConfig_t` or a `CUlaunchConfig`.
    pub(super) fn read_request(
        &self,
        configuration: u64,
        kernel: u64,
        arguments: u64,
    ) -> Called<(Request, u64)> {
        let configuration = self.host.read(configuration, 40)?;
        let mut sizes = configuration.ints(0);
        if self.caller.version > 0 {
            sizes[6] = configuration.long(24).try_into().unwrap_or(u32::MAX);
        }
        Ok((Request::new(kernel, sizes, arguments), configuration.long(32)))
    }

    pub(super) fn launch(&mut self, request: Request, stream: u64) -> Called {
        self.open(stream)?;
        self.check_launch(request).and_then(|work| self.enqueue(stream, work))
    }

    /// Whether the program asked for too much, or Heddle cannot run its kernel.
    fn explain_refusal(&mut self, handle: u64, shape: &Shape, error: InputError) -> Code {
        let kernel = match self.compiled(handle) {
            Ok(kernel) => kernel,
            Err(code) => return code,
        };
        let config = &self.lasting.config;
        let fits = |threads: u32| {
            let most = threads.min(kernel.max_threads.unwrap_or(u32::MAX));
            let mut grid = shape.grid.iter().zip(Shape::MAX_GRID);
            (1..=most).contains(&shape.block_threads())
                && shape.block[2] <= MAX_BLOCK_DEPTH
                && grid.all(|(size, most)| (1..=most).contains(size))
        };
        let shared = kernel.shared_bytes.saturating_add(shape.shared_bytes);
        let code = match (fits(max_block_threads(config)), shared as usize <= config.shared_bytes) {
            (true, true) => return self.voice.refuse(error, Code::OUT_OF_RESOURCES),
            (false, _) if self.caller.version == 12 => Code::INVALID_CONFIGURATION,
            _ => Code::INVALID_VALUE,
        };
        let message = format!("a launch was refused: {error}");
        match fits(abi::MAX_BLOCK_THREADS as u32) && shared <= DEFAULT_SHARED_BYTES {
            true => self.voice.decline(message),
            false => self.voice.warn(message),
        }
        code
    }

    /// The blocks that an SM would hold in a launch with plenty of them.
    pub(super) fn resident_blocks(
        &mut self,
        handle: u64,
        threads: u32,
        shared: u64,
    ) -> Called<u32> {
        require(threads as i32 > 0)?;
        self.compiled(handle)?;
        let (module, name, preference) = self.ready(handle)?;
        let shared_bytes = shared.try_into().unwrap_or(u32::MAX);
        let shape = Shape { shared_bytes, ..Shape::linear(Shape::MAX_GRID[0], threads) };
        let Ok(kernel) = self.compile(&module, &name, &shape) else { return Ok(0) };
        // Here a card heeds only a limit that has been raised.
        let is_large = kernel.shared_bytes.saturating_add(shared_bytes) > DEFAULT_SHARED_BYTES;
        if is_large && shared_bytes > self.max_dynamic_shared(handle, &kernel)? {
            return Ok(0);
        }
        let (config, shared) = (&self.lasting.config, kernel.shared_bytes + shared_bytes);
        let large_l1 = config.takes_large_l1(preference, threads, kernel.registers, shared);
        Ok(config.split(large_l1).occupancy(threads, kernel.registers, shared).blocks)
    }

    /// The block size that keeps the most threads resident, and the blocks that then fill the machine.
    pub(super) fn best_block(&mut self, handle: u64, shared: u64, limit: u32) -> Called<[u32; 2]> {
        let most =
            self.function_attributes(handle)?[0].min(if limit == 0 { u32::MAX } else { limit });
        let mut best = [0, 0];
        for threads in (1..=most).rev().filter(|&threads| threads == most || threads % 32 == 0) {
            let blocks =
                self.resident_blocks(handle, threads, shared)? * self.lasting.config.sms as u32;
            best = if blocks * threads > best[0] * best[1] { [blocks, threads] } else { best };
            if best[0] * best[1]
                == (self.lasting.config.sms * self.lasting.config.warps * 32) as u32
            {
                break;
            }
        }
        Ok(best)
    }

    pub(super) fn available_shared(
        &mut self,
        out: u64,
        handle: u64,
        blocks: u32,
        threads: u32,
    ) -> Called {
        require((1..=self.resident_blocks(handle, threads, 0)?).contains(&blocks))?;
        let share = self.lasting.config.shared_bytes as u32 / blocks;
        let (share, kernel) = (share - share % abi::SHARED_UNIT as u32, self.compiled(handle)?);
        let spare = share
            .saturating_sub(kernel.shared_bytes)
            .min(self.max_dynamic_shared(handle, &kernel)?);
        self.host.write_long(out, spare.into())
    }
}
