//! Launches, and what a program can ask and say about a kernel.

use std::sync::Arc;

use heddle_compiler::{MAX_STACK_BYTES, Options};
use heddle_isa::{Kernel, Preference, abi};
use heddle_runtime::{Argument, End, Error, InputError, LoadedModule, Report, Shape};

use super::code::require;
use super::properties::{MAX_BLOCK_DEPTH, max_block_threads};
use super::{Called, Code, Event, Runtime};
use crate::fatbin::ARCHITECTURE;
use crate::host::{Stream, Struct, not_null};

/// A frame here holds every value that outlives a call, so it needs about this many times CUDA's.
const STACK_FACTOR: u32 = 4;
/// `cudaLaunchAttributeID`s that change nothing when every launch waits for the last.
const HINTS: [u32; 7] = [0, 1, 3, 6, 8, 9, 10];
/// What kernels may print before it is shown, even if the program does not wait for them.
const MAX_UNPRINTED: usize = 64;

impl Runtime<'_> {
    /// A kernel compiled for no block in particular.
    fn compiled(&mut self, stub: u64) -> Called<Arc<Kernel>> {
        let kernel = self.kernel(stub)?.clone();
        let mut options = Options::default();
        options.machine = self.device.config().clone();
        let compiled = self.parse(kernel.module)?.0.compile(&kernel.name, &options);
        compiled.map_err(|error| self.refuse(error, Code::INVALID_PTX))
    }

    /// Its module, its name and its preference.
    fn ready(&mut self, stub: u64) -> Called<(LoadedModule, String, Preference)> {
        let kernel = self.kernel(stub)?.clone();
        let mut module = self.load(kernel.module)?;
        if let Some(bytes) = self.context.stack_bytes {
            module = module.with_stack(bytes.saturating_mul(STACK_FACTOR).min(MAX_STACK_BYTES));
        }
        let own = Some(kernel.preference).filter(|&it| it != Preference::None);
        Ok((module, kernel.name, own.unwrap_or(self.context.preference)))
    }

    /// `configuration` leads to the start of a `cudaLaunchConfig_t`.
    pub(super) fn launch(&mut self, configuration: u64, stub: u64, arguments: u64) -> Called {
        let configuration = self.host.read(configuration, 40)?;
        let sizes = |offset: usize| [0, 4, 8].map(|axis| configuration.int(offset + axis));
        let shared_bytes = configuration.long(24).try_into().unwrap_or(u32::MAX);
        let shape = Shape { grid: sizes(0), block: sizes(12), shared_bytes };
        self.stream(configuration.long(32))?;
        let (module, name, preference) = self.ready(stub)?;
        let kernel = self.device.compile(&module, &name, &shape);
        let too_deep = || InputError::new(format!("a block's z is at most {MAX_BLOCK_DEPTH}"));
        let kernel = kernel
            .and_then(|it| (shape.block[2] <= MAX_BLOCK_DEPTH).then_some(it).ok_or_else(too_deep));
        let kernel = kernel.map_err(|error| self.explain_refusal(stub, &shape, error))?;

        let mut values = Vec::new();
        for (index, parameter) in (0..).zip(&kernel.parameters) {
            let value = self.host.read(not_null(arguments)? + 8 * index, 8)?.long(0);
            values.push(Argument::Bytes(self.host.read(value, parameter.size as usize)?.0));
        }
        self.refresh_mirrors()?;
        self.refresh_textures();
        self.context.launched.insert(stub);
        self.device.prefer(preference);
        self.device.wait_until(self.cycles as u64);
        let progress = &mut |cycles| (self.listener)(Event::Progress(&name, cycles));
        let result = self.device.launch_with_progress(&module, &name, shape, &values, progress);
        match &result {
            Ok(report) => self.account(report),
            Err(Error::Stopped(report)) => self.account(report),
            Err(Error::Input(error)) => {
                return Err(self.refuse(error.clone(), Code::OUT_OF_RESOURCES));
            }
            Err(_) => self.context.sticky = Some(Code::UNKNOWN),
        }
        (self.listener)(Event::Launched(result.map(Box::new)));
        if self.context.unprinted.len() > MAX_UNPRINTED && self.context.sticky.is_none() {
            self.synchronise()?;
        }
        self.return_mirrors()
    }

    pub(super) fn launch_with_attributes(
        &mut self,
        start: u64,
        stub: u64,
        arguments: u64,
    ) -> Called {
        let configuration = self.host.read(start, 56)?;
        for index in 0..u64::from(configuration.int(48)) {
            let attribute = self.host.read(configuration.long(40).wrapping_add(72 * index), 12)?;
            if !HINTS.contains(&attribute.int(0)) && attribute.int(8) != 0 {
                return self.unsupported(&format!("launch attribute {}", attribute.int(0)));
            }
        }
        self.launch(start, stub, arguments)
    }

    /// Whether the program asked for too much, or Heddle cannot run its kernel.
    fn explain_refusal(&mut self, stub: u64, shape: &Shape, error: InputError) -> Code {
        let kernel = match self.compiled(stub) {
            Ok(kernel) => kernel,
            Err(code) => return code,
        };
        let config = self.device.config();
        let most = max_block_threads(config).min(kernel.max_threads.unwrap_or(u32::MAX));
        let fits = (1..=most).contains(&shape.block_threads())
            && shape.block[2] <= MAX_BLOCK_DEPTH
            && shape.grid.iter().zip(Shape::MAX_GRID).all(|(size, most)| (1..=most).contains(size));
        let shared = kernel.shared_bytes.saturating_add(shape.shared_bytes);
        let code = match (fits, shared as usize <= config.shared_bytes) {
            (true, true) => return self.refuse(error, Code::OUT_OF_RESOURCES),
            (false, _) if self.version == 12 => Code::INVALID_CONFIGURATION,
            _ => Code::INVALID_VALUE,
        };
        self.warn(format!("a launch was refused: {error}"));
        code
    }

    fn account(&mut self, report: &Report) {
        let Report { outcome, printed, kernel, .. } = report;
        self.cycles += outcome.counters.time() as f64;
        let assertions = printed.assertions.iter().map(|line| format!("{line}\n"));
        let texts = [
            (Stream::Output, printed.output.clone()),
            (Stream::Error, assertions.collect::<String>().into_bytes()),
        ];
        self.context.unprinted.extend(texts.into_iter().filter(|(_, text)| !text.is_empty()));
        if printed.is_cut_short {
            let name = &kernel.name;
            self.warn(format!("kernel `{name}` printed more than `cudaLimitPrintfFifoSize` holds"));
        }
        self.context.sticky = match &outcome.end {
            End::Completed => None,
            End::Fault(_) if printed.has_failed() => Some(Code::ASSERT),
            End::Fault(fault) => Some(Code::of_fault(fault)),
            End::CycleLimit(_) => Some(Code::TIMEOUT),
        };
    }

    fn spare_shared(&self, kernel: &Kernel) -> u32 {
        (self.device.config().shared_bytes as u32).saturating_sub(kernel.shared_bytes)
    }

    /// `cudaFuncAttributes`. A kernel is compiled to fit its block, so registers do not limit that.
    pub(super) fn kernel_attributes(&mut self, out: u64, stub: u64) -> Called {
        let (kernel, registered) = (self.compiled(stub)?, self.kernel(stub)?.clone());
        let (module, architecture) = self.parse(registered.module)?;
        let mut attributes = Struct::zeros(144);
        let sizes = [kernel.shared_bytes, module.data().constant.size, kernel.local_bytes];
        attributes.set(0, sizes.map(|size| u64::from(size).to_le_bytes()).as_flattened());
        let numbers = [
            max_block_threads(self.device.config()).min(kernel.max_threads.unwrap_or(u32::MAX)),
            kernel.registers,
            architecture,
            ARCHITECTURE as u32,
            0,
            registered.max_dynamic_shared.unwrap_or(self.spare_shared(&kernel)),
            u32::MAX,
        ];
        attributes.set(24, numbers.map(u32::to_le_bytes).as_flattened());
        self.host.write(out, &attributes.0)
    }

    pub(super) fn set_kernel_attribute(&mut self, stub: u64, attribute: u32, value: i32) -> Called {
        const MAX_DYNAMIC_SHARED: u32 = 8;
        const PERCENT_SHARED: u32 = 9;
        match (attribute, value) {
            (MAX_DYNAMIC_SHARED, 0..) => {
                let kernel = self.compiled(stub)?;
                require(value as u32 <= self.spare_shared(&kernel))?;
                self.kernel(stub)?.max_dynamic_shared = Some(value as u32);
                Ok(())
            }
            (PERCENT_SHARED, -1) => self.prefer(stub, Preference::None),
            (PERCENT_SHARED, 0..50) => self.prefer(stub, Preference::L1),
            (PERCENT_SHARED, 50..=100) => self.prefer(stub, Preference::Shared),
            (MAX_DYNAMIC_SHARED | PERCENT_SHARED, _) => Err(Code::INVALID_VALUE),
            _ => self.unsupported(&format!("attribute {attribute} of `cudaFuncSetAttribute`")),
        }
    }

    pub(super) fn prefer(&mut self, stub: u64, preference: Preference) -> Called {
        self.kernel(stub).map(|kernel| kernel.preference = preference)
    }

    pub(super) fn kernel_name(&mut self, out: u64, stub: u64) -> Called {
        let name = self.kernel(stub)?.name.clone();
        let address = self.keep(&name)?;
        self.host.write_long(out, address)
    }

    /// The blocks that an SM would hold in a launch with plenty of them.
    pub(super) fn resident_blocks(&mut self, stub: u64, threads: u32, shared: u64) -> Called<u32> {
        require(threads as i32 > 0)?;
        self.compiled(stub)?;
        let (module, name, preference) = self.ready(stub)?;
        let shared_bytes = shared.try_into().unwrap_or(u32::MAX);
        let shape = Shape { shared_bytes, ..Shape::linear(Shape::MAX_GRID[0], threads) };
        let Ok(kernel) = self.device.compile(&module, &name, &shape) else { return Ok(0) };
        let (config, shared) = (self.device.config(), kernel.shared_bytes + shared_bytes);
        let large_l1 = config.takes_large_l1(preference, threads, kernel.registers, shared);
        Ok(config.split(large_l1).occupancy(threads, kernel.registers, shared).blocks)
    }

    pub(super) fn available_shared(
        &mut self,
        out: u64,
        stub: u64,
        blocks: u32,
        threads: u32,
    ) -> Called {
        require((1..=self.resident_blocks(stub, threads, 0)?).contains(&blocks))?;
        let share = self.device.config().shared_bytes as u32 / blocks;
        let share = share - share % abi::SHARED_UNIT as u32;
        let spare = share.saturating_sub(self.compiled(stub)?.shared_bytes);
        self.host.write_long(out, spare.into())
    }
}
