//! A GPU as a host program sees it: allocate, copy, load and launch.
//!
//! Device memory holds, from low addresses to high: the launch's constant bank, any data share, the allocations,
//! and for the length of a launch its code, literals and local memory. Those last lie past the end
//! of legal global addresses, so that a kernel that runs off the last buffer faults.

mod argument;
mod module;
mod report;
mod shape;
mod texture;

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Instant;

pub use argument::Argument;
pub(crate) use argument::pack;
use heddle_isa::abi::{self, launch as bank};
use heddle_isa::{Config, Kernel, Preference, Segment, SegmentKind, WARP_SIZE};
pub use module::Module;
pub use report::Report;
pub use shape::Shape;
pub(crate) use texture::describe as describe_texture;

use crate::{End, Engine, EngineError, Error, InputError, Launch, Memory};

/// Bytes of device memory. Buffers, variables, code and local memory share them.
pub const DEVICE_MEMORY_BYTES: u64 = 1 << 30;
/// The cycles after which a launch is stopped, unless [`Device::set_max_cycles`] says otherwise.
pub const DEFAULT_MAX_CYCLES: u64 = 10_000_000;

/// The upper half of every pointer. It is not zero, so that a kernel which drops it is wrong here
/// as it is on silicon.
const POINTER_HIGH: u32 = 0x7f00;
/// What `cudaMalloc` promises.
const ALIGNMENT: u64 = 256;
const LINE: u64 = abi::LINE_BYTES as u64;
/// Kernels can take the address of a parameter, so the launch bank lies among legal addresses.
const LAUNCH_BANK: u32 = abi::GLOBAL_START;

/// An address in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pointer(pub(crate) u32);

impl Pointer {
    /// The 32 bits that the hardware uses.
    pub fn address(self) -> u32 {
        self.0
    }

    /// The 64 bits that a kernel sees.
    pub fn bits(self) -> u64 {
        u64::from(POINTER_HIGH) << 32 | u64::from(self.0)
    }

    /// The address so many bytes further on.
    pub fn offset(self, bytes: u32) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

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

/// Refuses a request that would take device memory up to `end`.
pub(crate) fn check_room(end: u64, bytes: u64, what: &str) -> Result<(), InputError> {
    if end <= DEVICE_MEMORY_BYTES {
        return Ok(());
    }
    Err(InputError::new(format!(
        "out of device memory: there is no room for {bytes} bytes of {what} in the limit of {} MiB",
        DEVICE_MEMORY_BYTES >> 20
    )))
}

/// A GPU: an engine and its memory.
pub struct Device {
    engine: Box<dyn Engine>,
    memory: Memory,
    /// The size of each allocation, by its address.
    allocations: BTreeMap<u32, u32>,
    max_cycles: u64,
    preference: Preference,
}

/// Memory with nothing allocated.
fn empty_memory(config: &Config) -> Memory {
    Memory::new(abi::DATA_SHARE + config.data_share_bytes as u32)
}

impl Device {
    /// A GPU with nothing allocated.
    pub fn new(engine: Box<dyn Engine>) -> Self {
        Self {
            memory: empty_memory(engine.config()),
            engine,
            preference: Preference::None,
            allocations: BTreeMap::new(),
            max_cycles: DEFAULT_MAX_CYCLES,
        }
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

    /// Says how later launches would rather divide each SM's array between shared memory and the L1.
    pub fn prefer(&mut self, preference: Preference) {
        self.preference = preference;
    }

    /// Allocates zeros in the data share, at a multiple of 16 bytes.
    pub fn allocate_in_data_share(&mut self, bytes: usize) -> Result<Pointer, InputError> {
        let size = self.config().data_share_bytes;
        let last = self.allocations.range(..abi::DATA_SHARE + size as u32).next_back();
        let start = last
            .map_or(abi::DATA_SHARE, |(start, bytes)| (start + bytes.max(&1)).next_multiple_of(16));
        let needed = ((start - abi::DATA_SHARE) as usize).saturating_add(bytes.max(1));
        if needed > size {
            return Err(InputError::new(format!(
                "the data share has {size} bytes, and {needed} are needed; raise `data_share_bytes` in \
                 the configuration"
            )));
        }
        self.allocations.insert(start, bytes as u32);
        Ok(Pointer(start))
    }

    /// Allocates zeros, at a multiple of 256 bytes and after every earlier allocation.
    pub fn allocate(&mut self, bytes: usize) -> Result<Pointer, InputError> {
        self.allocate_aligned(bytes, ALIGNMENT)
    }

    fn allocate_aligned(&mut self, bytes: usize, alignment: u64) -> Result<Pointer, InputError> {
        let start = u64::from(self.memory.size()).next_multiple_of(alignment);
        // An empty allocation still has an address of its own.
        let end = start.saturating_add(bytes.max(1) as u64);
        self.check_room(end, bytes as u64, "data")?;
        self.memory.resize(end.next_multiple_of(LINE) as u32);
        self.allocations.insert(start as u32, bytes as u32);
        Ok(Pointer(start as u32))
    }

    fn check_room(&self, end: u64, bytes: u64, what: &str) -> Result<(), InputError> {
        let needed = end - u64::from(abi::GLOBAL_START);
        match self.engine.memory_bytes() {
            Some(size) if needed > size => Err(InputError::new(format!(
                "out of device memory: {bytes} bytes of {what} bring the total to {} KiB, and this \
                 machine has {} KiB; use less, or a machine with more",
                needed.div_ceil(1024),
                size >> 10
            ))),
            _ => check_room(end, bytes, what),
        }
    }

    /// Frees every allocation and every loaded module. The engine is kept.
    pub fn free_all(&mut self) {
        self.memory = empty_memory(self.config());
        self.allocations.clear();
    }

    /// Copies to the device, within one allocation.
    pub fn write(&mut self, to: Pointer, bytes: &[u8]) -> Result<(), InputError> {
        let range = self.range(to, bytes.len())?;
        self.memory.bytes_mut()[range].copy_from_slice(bytes);
        Ok(())
    }

    /// Bytes of the device, within one allocation.
    pub fn read(&self, from: Pointer, bytes: usize) -> Result<&[u8], InputError> {
        Ok(&self.memory.bytes()[self.range(from, bytes)?])
    }

    fn range(&self, pointer: Pointer, bytes: usize) -> Result<std::ops::Range<usize>, InputError> {
        let range = pointer.0 as usize..(pointer.0 as usize).saturating_add(bytes);
        match self.allocations.range(..=pointer.0).next_back() {
            Some((&start, &size)) if range.end <= (start + size) as usize => Ok(range),
            _ => Err(InputError::new(format!(
                "the {bytes} bytes at {:#x} are not within one allocation",
                pointer.0
            ))),
        }
    }

    /// Allocates and initialises a module's variables.
    pub fn load(&mut self, module: &Module) -> Result<LoadedModule, InputError> {
        let loaded = LoadedModule {
            module: module.clone(),
            global: self.allocate(module.data().global.size as usize)?,
            constant: self.allocate(module.data().constant.size as usize)?,
        };
        for (kind, segment) in segments(module) {
            let base = loaded.segment(kind);
            self.write(base, &segment.initial)?;
            for relocation in &segment.relocations {
                let place = base.offset(relocation.offset);
                let target = loaded.segment(relocation.target).bits();
                let pointer = self.memory.read_u64(place.0).wrapping_add(target);
                self.write(place, &pointer.to_le_bytes())?;
            }
        }
        Ok(loaded)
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
        let kernel = module.module.compile_for(kernel, self.config(), &shape)?;
        let shared_bytes = kernel.shared_bytes.saturating_add(shape.shared_bytes);
        let large_l1 = self.config().takes_large_l1(
            self.preference,
            shape.block_threads(),
            kernel.registers,
            shared_bytes,
        );
        let occupancy = shape.fit(&kernel, &self.config().split(large_l1))?;
        if self.config().lent_ways() > 0 {
            self.engine.split(large_l1);
        }
        self.fill_launch_bank(module, &shape, &pack(&kernel, arguments)?);
        let launch = self.place(module, &kernel, &shape)?;

        let started = Instant::now();
        let outcome = self.engine.launch(&launch, &mut self.memory, self.max_cycles, progress);
        let elapsed = started.elapsed();
        self.memory.resize(launch.global_end);

        let path = module.module.path().to_owned();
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
        if let End::CycleLimit(warps) = &mut outcome.end {
            // Fetch runs ahead of issue, even past the end of the code, where no line is known.
            let last = kernel.code.len().saturating_sub(1) as u32;
            warps.iter_mut().for_each(|warp| warp.pc = warp.pc.min(last));
        }
        let max_cycles = self.max_cycles;
        let report =
            Report { kernel, shape, occupancy, outcome, elapsed, launch, path, max_cycles };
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
            (bank::POINTER_HIGH, &[POINTER_HIGH]),
            (bank::DYNAMIC_SHARED, &[shape.shared_bytes]),
            (bank::GLOBAL_SEGMENT, &[module.global.0]),
            (bank::CONSTANT_SEGMENT, &[module.constant.0]),
            (bank::LAUNCH_SEGMENT, &[LAUNCH_BANK]),
            (bank::SMS, &[self.config().sms as u32]),
            (bank::WARPS, &[self.config().warps as u32]),
        ];
        for (offset, words) in entries {
            self.memory.write(LAUNCH_BANK + u32::from(offset), &word_bytes(words));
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

        // The spare line is for the caches' prefetch. Its zeros are illegal instructions, which
        // stop a kernel that runs off the end of its code.
        let after = |start: u64, bytes: usize| (start + bytes as u64).next_multiple_of(LINE) + LINE;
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
        banks[usize::from(abi::USER_BANK)] = module.constant.0;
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
