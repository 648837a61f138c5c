//! A GPU as a host program sees it: allocate, copy, load and launch.
//!
//! Device memory holds, from low addresses to high: the launch's constant bank, any data share, the allocations,
//! and for the length of a launch its code, literals and local memory. Those last lie past the end
//! of legal global addresses, so that a kernel that runs off the last buffer faults.

mod allocate;
mod area;
mod argument;
mod buffer;
mod module;
mod printed;
pub(crate) mod report;
mod shape;
mod space;
mod texture;
mod witness;

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use allocate::Allocations;
pub use allocate::Pointer;
pub(crate) use allocate::check_room;
pub use argument::Argument;
use argument::pack;
pub use buffer::Buffer;
use heddle_isa::abi::{self, launch as bank};
use heddle_isa::{Config, Kernel, Occupancy, Preference, Segment, SegmentKind, WARP_SIZE};
pub use module::Module;
pub use printed::Printed;
pub use report::Report;
pub use shape::Shape;
pub use space::AddressSpace;
pub(crate) use texture::describe as describe_texture;
pub use witness::{Begun, Witness};

use crate::sanitize::Sanitizer;
use crate::{End, Engine, EngineError, Error, InputError, Launch, Memory, Stop};

/// Bytes of device memory in the presets, and the most that a job's buffers may take.
pub const DEVICE_MEMORY_BYTES: u64 = 1 << 30;
/// The cycles after which a launch is stopped, unless [`Device::set_max_cycles`] says otherwise.
pub const DEFAULT_MAX_CYCLES: u64 = 10_000_000;

const LINE: u64 = abi::LINE_BYTES as u64;
/// Kernels can take the address of a parameter, so the launch bank lies among legal addresses.
const LAUNCH_BANK: u32 = abi::GLOBAL_START;

/// A module whose variables are in a device's memory.
#[derive(Clone, Debug)]
pub struct LoadedModule {
    module: Module,
    global: Pointer,
    constant: Pointer,
}

impl LoadedModule {
    /// The address and the size in bytes of a `__device__` or `__constant__` variable.
    pub fn symbol(&self, name: &str) -> Result<(Pointer, usize), InputError> {
        let (segment, symbol) = find_symbol(&self.module, name)?;
        Ok((self.segment(segment).offset(symbol.offset), symbol.size as usize))
    }

    /// The same variables, with kernels as [`Module::with_stack`] makes them.
    #[must_use]
    pub fn with_stack(&self, bytes: u32) -> Self {
        Self { module: self.module.with_stack(bytes), ..*self }
    }

    fn variables(&self) -> Vec<(heddle_isa::Symbol, Pointer)> {
        let each = |(kind, segment): (_, &Segment)| {
            let start = self.segment(kind);
            Vec::from_iter(segment.symbols.iter().map(|it| (it.clone(), start.offset(it.offset))))
        };
        segments(&self.module).map(each).concat()
    }

    fn segment(&self, kind: SegmentKind) -> Pointer {
        match kind {
            SegmentKind::Global => self.global,
            SegmentKind::Constant => self.constant,
        }
    }
}

fn segments(module: &Module) -> [(SegmentKind, &Segment); 2] {
    let data = module.data();
    [(SegmentKind::Global, &data.global), (SegmentKind::Constant, &data.constant)]
}

pub(crate) fn find_symbol<'a>(
    module: &'a Module,
    name: &str,
) -> Result<(SegmentKind, &'a heddle_isa::Symbol), InputError> {
    let all = || {
        segments(module)
            .into_iter()
            .flat_map(|(kind, segment)| segment.symbols.iter().map(move |symbol| (kind, symbol)))
    };
    all().find(|(_, symbol)| symbol.name == name).ok_or_else(|| {
        InputError::unknown("variable", name, all().map(|(_, symbol)| &*symbol.name))
    })
}

/// A GPU: an engine and its memory.
pub struct Device {
    engine: Box<dyn Engine>,
    memory: Memory,
    allocations: Allocations,
    areas: area::Areas,
    sanitizer: Option<Sanitizer>,
    pub(crate) witness: Option<Box<dyn Witness>>,
    max_cycles: u64,
    stop: Stop,
    preference: Preference,
    fmad: Option<bool>,
    debug: bool,
    /// The cycles and the launches so far, which nothing sets back.
    clock: u64,
    launches: u64,
}

impl Device {
    /// A GPU with nothing allocated.
    pub fn new(engine: Box<dyn Engine>) -> Self {
        let mut device = Self {
            engine,
            memory: Memory::default(),
            allocations: Allocations::default(),
            areas: area::Areas::default(),
            sanitizer: None,
            witness: None,
            max_cycles: DEFAULT_MAX_CYCLES,
            stop: Stop::default(),
            preference: Preference::None,
            fmad: None,
            debug: false,
            clock: 0,
            launches: 0,
        };
        device.engine.obey(device.stop.clone());
        device.free_all();
        device
    }

    /// The machine that it is.
    pub fn config(&self) -> &Config {
        self.engine.config()
    }

    /// Its engine, if that is an `E`.
    pub fn engine<E: Engine>(&self) -> Option<&E> {
        (&*self.engine as &dyn Any).downcast_ref()
    }

    /// The same, to change.
    pub fn engine_mut<E: Engine>(&mut self) -> Option<&mut E> {
        (&mut *self.engine as &mut dyn Any).downcast_mut()
    }

    /// Completes the waveform, if there is one. Unlike dropping the device, it reports a failure.
    pub fn close(mut self) -> Result<(), EngineError> {
        self.engine.finish()
    }

    /// Stops each later launch after so many cycles.
    pub fn set_max_cycles(&mut self, max_cycles: u64) {
        self.max_cycles = max_cycles;
    }

    /// The switch that ends a launch early. The launch's [`Report`] says where the warps were.
    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// Moves the clock that kernels read on to this cycle, for time that passes between launches.
    pub fn wait_until(&mut self, cycle: u64) {
        self.clock = self.clock.max(cycle);
    }

    /// Says how later launches would rather divide each SM's array between shared memory and the L1.
    pub fn prefer(&mut self, preference: Preference) {
        self.preference = preference;
    }

    /// Overrides [`Module::fmad`] in every module that is loaded later.
    pub fn set_fmad(&mut self, fmad: bool) {
        self.fmad = Some(fmad);
    }

    /// Compiles every module that is loaded later [for a debugger](Module::for_debugger).
    pub fn serve_debugger(&mut self) {
        self.debug = true;
    }

    /// Tells `witness` of each later launch.
    pub fn call_witness(&mut self, witness: Box<dyn Witness>) {
        self.witness = Some(witness);
    }

    /// Frees everything, and from then on checks the accesses of kernels. It needs the golden engine.
    pub fn sanitize(&mut self) {
        self.sanitizer = Some(Sanitizer::default());
        self.free_all();
    }

    /// What has been checking accesses, since [`sanitize`](Self::sanitize).
    pub fn sanitizer(&self) -> Option<&Sanitizer> {
        self.sanitizer.as_ref()
    }

    /// The same, to tell it what the host does.
    #[doc(hidden)]
    pub fn sanitizer_mut(&mut self) -> Option<&mut Sanitizer> {
        self.sanitizer.as_mut()
    }

    /// Allocates and initialises a module's variables.
    pub fn load(&mut self, module: &Module) -> Result<LoadedModule, InputError> {
        let module = if self.debug { &module.for_debugger() } else { module };
        let loaded = LoadedModule {
            module: module.with_fmad(self.fmad.unwrap_or(module.fmad())),
            global: self.allocate(module.data().global.size as usize)?,
            constant: self.allocate(module.data().constant.size as usize)?,
        };
        for (kind, segment) in segments(module) {
            let base = loaded.segment(kind);
            self.write(base, &segment.initial)?;
            for relocation in &segment.relocations {
                let place = base.offset(relocation.offset);
                let target = loaded.segment(relocation.target).bits();
                let pointer = self.memory.read_u64(place.address()).wrapping_add(target);
                self.write(place, &pointer.to_le_bytes())?;
            }
        }
        self.attach_areas(&loaded)?;
        Ok(loaded)
    }

    /// Machine code for a launch of this shape, whatever its arguments. A launch, which knows them,
    /// runs code that checks fewer pointers.
    pub fn compile(
        &self,
        module: &LoadedModule,
        kernel: &str,
        shape: &Shape,
    ) -> Result<Arc<Kernel>, InputError> {
        let module = module.module.sanitized(self.sanitizer.is_some());
        module.compile_for(kernel, self.config(), shape)
    }

    /// Compiles a kernel for this shape and runs it to its end.
    pub fn launch(
        &mut self,
        module: &LoadedModule,
        kernel: &str,
        shape: Shape,
        arguments: &[Argument],
    ) -> Result<Report, Error> {
        self.launch_with_progress(module, kernel, shape, arguments, &mut |_| {})
    }

    /// As [`launch`](Self::launch); `progress` is told the cycles so far, several times a second.
    pub fn launch_with_progress(
        &mut self,
        module: &LoadedModule,
        kernel: &str,
        shape: Shape,
        arguments: &[Argument],
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        let sanitized = module.module.sanitized(self.sanitizer.is_some());
        let (bounded, parameters) = sanitized.bounded(
            kernel,
            shape.grid,
            arguments,
            (self.config(), self.allocations.high),
        )?;
        let kernel = bounded.compile_for(kernel, self.config(), &shape)?;
        let shared_bytes = kernel.shared_bytes.saturating_add(shape.shared_bytes);
        let large_l1 = self.config().takes_large_l1(
            self.preference,
            shape.block_threads(),
            kernel.registers,
            shared_bytes,
        );
        let split = self.config().split(large_l1);
        let occupancy = shape.fit(&kernel, &split)?;
        let lent_bytes = self.config().shared_bytes - split.shared_bytes;
        let large_l1 = (self.config().lent_ways() > 0).then_some(large_l1);
        large_l1.inspect(|&large_l1| self.engine.split(large_l1));
        self.fill_launch_bank(module, &shape, &parameters);
        let launch = self.place(module, &kernel, &shape)?;

        let (path, max_cycles) = (module.module.path().to_owned(), self.max_cycles);
        let variables = if self.witness.is_some() { module.variables() } else { Vec::new() };
        let begun = Begun { kernel, path, shape, variables, launch, large_l1, max_cycles };

        self.witness.iter_mut().for_each(|witness| witness.begin(&begun, &self.memory));
        let result = self.run(begun, (occupancy, lent_bytes), progress);
        self.witness.iter_mut().for_each(|witness| witness.end(&result));
        result
    }

    fn run(
        &mut self,
        Begun { kernel, path, shape, launch, max_cycles, .. }: Begun,
        (occupancy, lent_bytes): (Occupancy, usize),
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        let (started, memory) = (Instant::now(), &mut self.memory);
        let outcome = match &mut self.sanitizer {
            None => self.engine.launch(&launch, memory, max_cycles, progress),
            Some(sanitizer) => {
                sanitizer.start(&kernel, &path, shape, &launch);
                self.engine.launch_sanitized(&launch, memory, max_cycles, progress, sanitizer)
            }
        };
        let elapsed = started.elapsed();
        self.memory.resize(launch.global_end);
        let printed = self.take_printed();
        // A warp that was stopped may hold the heap's lock, and have changed half of a list.
        if !outcome.as_ref().is_ok_and(|outcome| outcome.end == End::Completed) {
            self.empty_heap();
        }

        let mut outcome = outcome.map_err(|error| {
            let place = match &error {
                EngineError::Mismatch { mismatch, .. } | EngineError::Hang { mismatch, .. } => {
                    mismatch.pc
                }
                _ => None,
            };
            let place = place.map(|pc| report::place(&kernel, &path, pc)).unwrap_or_default();
            Error::Engine { kernel: kernel.name.clone(), error, place }
        })?;
        self.clock = self.clock.saturating_add(outcome.counters.time());
        self.launches += 1;
        if let End::CycleLimit(warps) = &mut outcome.end {
            // Fetch runs ahead of issue, even past the end of the code, where no line is known.
            let last = kernel.code.len().saturating_sub(1) as u32;
            warps.iter_mut().for_each(|warp| warp.pc = warp.pc.min(last));
        }
        if let Some(fault) = printed.fault(&shape) {
            outcome.end = End::Fault(fault);
        }
        let report = Report {
            kernel,
            shape,
            occupancy,
            lent_bytes,
            outcome,
            printed,
            elapsed,
            launch,
            path,
            max_cycles: (!self.stop.is_set()).then_some(max_cycles),
        };
        match report.outcome.end {
            End::Completed => Ok(report),
            _ => Err(Error::Stopped(Box::new(report))),
        }
    }

    fn fill_launch_bank(&mut self, module: &LoadedModule, shape: &Shape, parameters: &[u8]) {
        let [x, y, _] = shape.block;
        let entries: [(u16, &[u32]); 11] = [
            (bank::BLOCK_SIZE, &shape.block),
            (bank::GRID_SIZE, &shape.grid),
            (bank::ROW_RECIPROCAL, &[bank::reciprocal(x)]),
            (bank::PLANE_RECIPROCAL, &[bank::reciprocal(x * y)]),
            (bank::POINTER_HIGH, &[self.allocations.high]),
            (bank::DYNAMIC_SHARED, &[shape.shared_bytes]),
            (bank::GLOBAL_SEGMENT, &[module.global.address()]),
            (bank::CONSTANT_SEGMENT, &[module.constant.address()]),
            (bank::LAUNCH_SEGMENT, &[LAUNCH_BANK]),
            (bank::SMS, &[self.config().sms as u32]),
            (bank::WARPS, &[self.config().warps as u32]),
        ];
        for (offset, words) in entries {
            self.memory.write(LAUNCH_BANK + u32::from(offset), &word_bytes(words));
        }
        let pairs = [
            (bank::PERIOD, bank::period(self.config().clock_mhz)),
            (bank::CLOCK, self.clock),
            (bank::GRID_ID, self.launches + 1),
        ];
        for (offset, value) in pairs {
            self.memory.write(LAUNCH_BANK + u32::from(offset), &value.to_le_bytes());
        }
        self.memory.write(LAUNCH_BANK + u32::from(bank::PARAMETERS), parameters);
    }

    /// Puts the kernel's code, literals and local memory after the last allocation.
    fn place(
        &mut self,
        module: &LoadedModule,
        kernel: &Kernel,
        shape: &Shape,
    ) -> Result<Launch, InputError> {
        let code: Vec<u8> = kernel.code.iter().flat_map(|each| each.0.to_le_bytes()).collect();
        let literals = word_bytes(&kernel.literals);
        let local_bytes = u64::from(kernel.local_bytes).next_multiple_of(16);
        let all_local_bytes =
            local_bytes * (WARP_SIZE * self.config().warps * self.config().sms) as u64;

        let spare = self.config().spare_bytes() as u64;
        let after =
            |start: u64, bytes: usize| (start + bytes as u64).next_multiple_of(LINE) + spare;
        let global_end = self.memory.size();
        let code_address = u64::from(global_end);
        let literal_address = after(code_address, code.len());
        let local_address = after(literal_address, literals.len());
        let end = local_address + all_local_bytes;
        self.check_room(end, end - code_address, "code and local memory")?;
        self.memory.resize(end as u32);
        self.memory.write(code_address as u32, &code);
        self.memory.write(literal_address as u32, &literals);

        let mut banks = [0; abi::BANKS];
        banks[usize::from(abi::LAUNCH_BANK)] = LAUNCH_BANK;
        banks[usize::from(abi::USER_BANK)] = module.constant.address();
        banks[usize::from(abi::LITERAL_BANK)] = literal_address as u32;
        Ok(Launch {
            grid: shape.grid,
            block_threads: shape.block_threads(),
            registers: kernel.registers,
            shared_bytes: (kernel.shared_bytes + shape.shared_bytes)
                .next_multiple_of(abi::SHARED_UNIT as u32),
            local_bytes: local_bytes as u32,
            local_address: local_address as u32,
            code_address: code_address as u32,
            global_end,
            banks,
        })
    }
}

fn word_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
