//! Launches, and how many of their blocks fit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_compiler::{MAX_STACK_BYTES, Options};
use heddle_isa::control::FaultKind;
use heddle_isa::{Kernel, Opcode, Preference, abi};
use heddle_runtime::{Argument, End, Error, InputError, LoadedModule, Report, Shape};

use super::calls::preference;
use super::code::require;
use super::properties::{MAX_BLOCK_DEPTH, max_block_threads};
use super::{Called, Code, Event, Runtime};
use crate::host::{Stream, not_null};

/// What a card gives a block, unless the program asks for more.
const CARD_SHARED_BYTES: usize = 48 << 10;
/// How long a kernel that could be waiting for the host runs before the user hears of that.
const PATIENCE: Duration = Duration::from_secs(10);
/// The bytes that kernels may print before they are shown, even if the program does not wait.
const MAX_UNPRINTED: usize = 1 << 16;

impl Runtime<'_> {
    /// A kernel compiled for no block in particular.
    pub(super) fn compiled(&mut self, stub: u64) -> Called<Arc<Kernel>> {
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
        if let Some(bytes) = self.context.limits.stack_bytes() {
            module = module.with_stack(bytes);
        }
        let own = Some(kernel.preference).filter(|&it| it != Preference::None);
        Ok((module, kernel.name, own.unwrap_or(preference(self.context.cache.into())?)))
    }

    /// `configuration` leads to the start of a `cudaLaunchConfig_t`.
    pub(super) fn launch(
        &mut self,
        configuration: u64,
        stub: u64,
        arguments: u64,
        wish: Option<Preference>,
    ) -> Called {
        let configuration = self.host.read(configuration, 40)?;
        let sizes = |offset: usize| [0, 4, 8].map(|axis| configuration.int(offset + axis));
        let shared_bytes = configuration.long(24).try_into().unwrap_or(u32::MAX);
        let shape = Shape { grid: sizes(0), block: sizes(12), shared_bytes };
        self.stream(configuration.long(32))?;
        let (module, name, preference) = self.ready(stub)?;
        if let Some(most) = self.kernel(stub)?.max_dynamic_shared.filter(|&it| it < shared_bytes) {
            self.warn(format!(
                "a launch was refused: kernel `{name}` is given {shared_bytes} bytes of dynamic shared \
                 memory, and `cudaFuncSetAttribute` has allowed it {most}"
            ));
            return Err(Code::INVALID_VALUE);
        }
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
        self.device.prefer(wish.unwrap_or(preference));
        self.device.wait_until(self.lasting.time.cycles as u64);
        let result = self.run(&module, &kernel, shape, &values);
        match &result {
            Ok(report) => self.account(report),
            Err(Error::Stopped(report)) => {
                self.account(report);
                self.excuse(report, &values);
            }
            Err(Error::Input(error)) => {
                return Err(self.refuse(error.clone(), Code::OUT_OF_RESOURCES));
            }
            Err(_) => self.context.sticky = Some(Code::UNKNOWN),
        }
        (self.listener)(Event::Launched(result.map(Box::new)));
        let unprinted: usize = self.context.unprinted.iter().map(|(_, text)| text.len()).sum();
        if unprinted > MAX_UNPRINTED && self.context.sticky.is_none() {
            self.synchronise()?;
        }
        self.return_mirrors()
    }

    /// Runs a kernel until it ends, its process dies or Heddle is interrupted.
    fn run(
        &mut self,
        module: &LoadedModule,
        kernel: &Kernel,
        shape: Shape,
        values: &[Argument],
    ) -> Result<Report, Error> {
        let (name, stop, started) = (&kernel.name, self.device.stop().clone(), Instant::now());
        // The compiler puts a `yield` in every loop that could be waiting for memory to change.
        let mut may_wait = kernel.code.iter().any(|word| word.opcode() == Some(Opcode::Yield));
        let mirrors = self.context.registered.mirrors().map(|(_, mirror, bytes)| (mirror, bytes));
        let visible = Vec::from_iter(
            self.context.memory.visible().chain(mirrors).chain(self.managed_variables()),
        );
        may_wait &= !visible.is_empty();
        self.device.set_host_visible(visible);
        let progress = &mut |cycles| {
            (self.listener)(Event::Progress(name, cycles));
            if self.host.is_gone() {
                stop.set(true);
            }
            if started.elapsed() > PATIENCE
                && std::mem::take(&mut may_wait)
                && self.said.insert(format!("{name} may wait"))
            {
                (self.listener)(Event::Warning(format!(
                    "kernel `{name}` is still running; if it waits for the host, it will never end, \
                     since here the host waits for each launch"
                )));
            }
        };
        progress(0);
        let result = self.device.launch_with_progress(module, name, shape, values, progress);
        stop.set(self.host.is_interrupted());
        result
    }

    /// Owns up to a fault that a card would not have had.
    fn excuse(&mut self, report: &Report, values: &[Argument]) {
        let End::Fault(fault) = report.outcome.end else { return };
        let is_registered = |value: &Argument| {
            let Argument::Bytes(bytes) = value else { return false };
            let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            words.any(|word| self.context.registered.start(word).is_some())
        };
        let name = &report.kernel.name;
        match fault.kind {
            FaultKind::IllegalAddress if values.iter().any(is_registered) => self.decline(format!(
                "kernel `{name}` was given the host's own address of registered memory; here it \
                 needs the one from `cudaHostGetDevicePointer`"
            )),
            FaultKind::IllegalAddress if self.context.memory.has_run_short => self.decline(format!(
                "kernel `{name}` faulted after an allocation had failed for which a card has room"
            )),
            FaultKind::StackOverflow if self.context.limits.is_stack_short() => self.decline(format!(
                "kernel `{name}` got less stack than `cudaLimitStackSize` asks for, since a thread \
                 has at most {MAX_STACK_BYTES} bytes"
            )),
            _ => {}
        }
    }

    /// Whether the program asked for too much, or Heddle cannot run its kernel.
    fn explain_refusal(&mut self, stub: u64, shape: &Shape, error: InputError) -> Code {
        let kernel = match self.compiled(stub) {
            Ok(kernel) => kernel,
            Err(code) => return code,
        };
        let config = self.device.config();
        let fits = |threads: u32| {
            let most = threads.min(kernel.max_threads.unwrap_or(u32::MAX));
            (1..=most).contains(&shape.block_threads())
                && shape.block[2] <= MAX_BLOCK_DEPTH
                && shape
                    .grid
                    .iter()
                    .zip(Shape::MAX_GRID)
                    .all(|(size, most)| (1..=most).contains(size))
        };
        let shared = kernel.shared_bytes.saturating_add(shape.shared_bytes) as usize;
        let code = match (fits(max_block_threads(config)), shared <= config.shared_bytes) {
            (true, true) => return self.refuse(error, Code::OUT_OF_RESOURCES),
            (false, _) if self.version == 12 => Code::INVALID_CONFIGURATION,
            _ => Code::INVALID_VALUE,
        };
        let message = format!("a launch was refused: {error}");
        match fits(abi::MAX_BLOCK_THREADS as u32) && shared <= CARD_SHARED_BYTES {
            true => self.decline(message),
            false => self.warn(message),
        }
        code
    }

    fn account(&mut self, report: &Report) {
        let Report { outcome, printed, kernel, .. } = report;
        self.lasting.time.pass(report);
        let assertions = printed.assertions.iter().map(|line| format!("{line}\n"));
        let texts = [
            (Stream::Output, printed.output.clone()),
            (Stream::Error, assertions.collect::<String>().into_bytes()),
        ];
        for (stream, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            match self.context.unprinted.last_mut() {
                Some((last, earlier)) if *last == stream => earlier.extend(text),
                _ => self.context.unprinted.push((stream, text)),
            }
        }
        if printed.is_cut_short {
            let name = &kernel.name;
            let message =
                format!("kernel `{name}` printed more than `cudaLimitPrintfFifoSize` holds");
            // A card may well have shown it all, since its driver reads while the kernel runs.
            if printed.has_failed() { self.warn(message) } else { self.decline(message) }
        }
        self.context.sticky = match &outcome.end {
            End::Completed => None,
            End::Fault(_) if printed.has_failed() => Some(Code::ASSERT),
            End::Fault(fault) => Some(Code::of_fault(fault)),
            End::CycleLimit(_) => Some(Code::TIMEOUT),
        };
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
