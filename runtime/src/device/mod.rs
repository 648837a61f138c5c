//! A GPU as a host program sees it: allocate, copy, load and launch.
//!
//! Device memory holds, from low addresses to high: the launch's constant bank, any data share, the allocations,
//! and for the length of a launch its code, literals and local memory. Those last lie past the end
//! of legal global addresses, so that a kernel that runs off the last buffer faults.

mod allocate;
mod area;
mod argument;
mod buffer;
mod capture;
mod launch;
mod ledger;
mod module;
mod printed;
pub(crate) mod report;
mod route;
mod sample;
mod shape;
mod space;
mod texture;
mod witness;

use std::any::Any;

use allocate::Allocations;
pub use allocate::Pointer;
pub(crate) use allocate::check_room;
pub use argument::Argument;
use argument::pack;
pub use buffer::Buffer;
use heddle_isa::{Config, Preference, Segment, SegmentKind, abi};
pub use module::Module;
pub use printed::Printed;
pub use report::Report;
pub use route::{RanOn, Routing};
pub use sample::Sample;
pub use shape::Shape;
pub use space::AddressSpace;
pub(crate) use texture::describe as describe_texture;
pub use witness::{Begun, Witness};

use crate::sanitize::Sanitizer;
use crate::{Engine, EngineError, InputError, Memory, Stop};

/// Bytes of device memory in the presets, and the most that a job's buffers may take.
pub const DEVICE_MEMORY_BYTES: u64 = 1 << 30;
/// The cycles after which a launch is stopped, unless [`Device::set_max_cycles`] says otherwise.
pub const DEFAULT_MAX_CYCLES: u64 = 10_000_000;

const LINE: u64 = abi::LINE_BYTES as u64;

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

    /// The module, as a device compiles it that `sanitizes` or does not.
    #[doc(hidden)]
    pub fn module(&self, sanitizes: bool) -> Module {
        self.module.sanitized(sanitizes)
    }

    /// Each variable, and where it lies.
    #[doc(hidden)]
    pub fn variables(&self) -> Vec<(heddle_isa::Symbol, Pointer)> {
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
    routing: Routing,
    memory: Memory,
    allocations: Allocations,
    areas: area::Areas,
    sanitizer: Option<Sanitizer>,
    pub(crate) witness: Option<Box<dyn Witness>>,
    max_cycles: u64,
    stop: Stop,
    preference: Preference,
    is_cooperative: bool,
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
            routing: Routing::default(),
            memory: Memory::default(),
            allocations: Allocations::default(),
            areas: area::Areas::default(),
            sanitizer: None,
            witness: None,
            max_cycles: DEFAULT_MAX_CYCLES,
            stop: Stop::default(),
            preference: Preference::None,
            is_cooperative: false,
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

    /// Says whether later launches are cooperative: all their blocks are resident at once, and can meet in
    /// `grid.sync()`. One whose grid is too large for that is refused.
    pub fn cooperate(&mut self, is_cooperative: bool) {
        self.is_cooperative = is_cooperative;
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
        self.load_around(module, [None; 2])
    }

    /// Frees a module's variables. It must not be launched again.
    pub fn unload(&mut self, module: &LoadedModule) -> Result<(), InputError> {
        self.detach_areas(module);
        self.free(module.global).and(self.free(module.constant))
    }

    /// The same as [`load`](Self::load), where the global or the constant variables may already be in memory.
    pub(crate) fn load_around(
        &mut self,
        module: &Module,
        present: [Option<Pointer>; 2],
    ) -> Result<LoadedModule, InputError> {
        let module = if self.debug { &module.for_debugger() } else { module };
        let mut place = |index: usize| {
            present[index]
                .map_or_else(|| self.allocate(segments(module)[index].1.size as usize), Ok)
        };
        let (global, constant) = (place(0)?, place(1)?);
        let loaded = LoadedModule {
            module: module.with_fmad(self.fmad.unwrap_or(module.fmad())),
            global,
            constant,
        };
        for ((kind, segment), _) in
            segments(module).into_iter().zip(present).filter(|it| it.1.is_none())
        {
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
}
