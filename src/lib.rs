//! Heddle: an open, synthesizable, Fermi-class GPU that runs CUDA kernels on its RTL.
//!
//! ```
//! use heddle_gpu::{Config, EngineKind, Module, Shape, Simulation};
//!
//! let ptx = "
//!     .version 8.0
//!     .target sm_75
//!     .address_size 64
//!     .visible .entry answer(.param .u64 out) {
//!         .reg .b64 %pointer;
//!         ld.param.u64 %pointer, [out];
//!         st.u32 [%pointer], 42;
//!         ret;
//!     }";
//!
//! let mut device = Simulation::new(EngineKind::Rtl).open(&Config::tiny())?;
//! let module = device.load(&Module::from_ptx("answer.ptx", ptx)?)?;
//! let out = device.zeros::<u32>(1)?;
//! device.launch(&module, "answer", Shape::linear(1, 1), &[(&out).into()])?;
//! assert_eq!(device.download(&out)?, [42]);
//! # Ok::<(), heddle_gpu::Error>(())
//! ```

mod choice;
pub mod profiler;
mod simulation;
pub mod sweep;
mod trigger;

// The command uses these too. They are no part of the library's interface.
#[doc(hidden)]
pub mod debugger;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod names;
#[doc(hidden)]
pub mod table;

pub use choice::{Choice, KernelName};
pub use heddle_compiler::Options as CompileOptions;
pub use heddle_fpga::{BoardEngine, Traffic};
pub use heddle_isa::control::{Counter, FaultKind, WarpState};
pub use heddle_isa::texture::{Addressing, Sampler};
pub use heddle_isa::{Config, Preference};
pub use heddle_runtime::hardware::{Injection, Wave, WaveEvent};
pub use heddle_runtime::profile;
pub use heddle_runtime::sanitize::{Finding, Mistake, Sanitizer};
pub use heddle_runtime::{
    Argument, Array, Buffer, BufferReport, Comparison, Counters, DEFAULT_MAX_CYCLES,
    DEVICE_MEMORY_BYTES, Device, Difference, Element, ElementType, End, EngineError, Error, Fault,
    InputError, Job, JobReport, LoadedModule, Module, Outcome, Pointer, Printed, Progress, RanOn,
    Report, Sample, Shape, Stop, Warp,
};
pub use heddle_synth::Replacement;
pub use simulation::{EngineKind, Simulation, design, design_with};
pub use trigger::{Fired, Trigger, When};
