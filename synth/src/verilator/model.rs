//! A Verilated GPU in a shared library; bridge.cpp is the other half.

#![expect(unsafe_code, reason = "this is the C boundary")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use heddle_runtime::EngineError;
use heddle_runtime::hardware::pins::{Beat, Input, MAX_BEAT_BYTES, Output, Pins};
use libloading::Library;

#[repr(C)]
struct Ports {
    inputs: [u32; Input::ALL.len()],
    outputs: [u32; Output::ALL.len()],
    read_data: Beat,
    write_data: Beat,
    write_strobes: [u8; MAX_BEAT_BYTES / 8],
}

type New = unsafe extern "C" fn(c_int) -> *mut c_void;
type Delete = unsafe extern "C" fn(*mut c_void);
type Clock = unsafe extern "C" fn(*mut c_void, *mut Ports, bool) -> *const c_char;

pub(super) struct Model {
    model: *mut c_void,
    clock: Clock,
    delete: Delete,
    ports: Ports,
    /// Keeps the functions above mapped.
    _library: Library,
}

// SAFETY: nothing else points at the model, and the bridge selects its context on each call, so it
// belongs to no thread.
unsafe impl Send for Model {}

impl Model {
    /// Loads what [`super::build::library`] built. A seed makes its initial state random.
    pub fn load(path: &Path, seed: Option<u64>) -> Result<Self, libloading::Error> {
        // Verilator's seeds are positive, and the bridge takes zero for none.
        let seed = seed.map_or(0, |seed| (seed % c_int::MAX as u64) as c_int + 1);
        let ports = Ports {
            inputs: [0; _],
            outputs: [0; _],
            read_data: [0; _],
            write_data: [0; _],
            write_strobes: [0; _],
        };
        // SAFETY: the library's name is a hash that covers bridge.cpp and the list of ports, so it
        // has these functions, with these types.
        unsafe {
            let library = Library::new(path)?;
            let new = *library.get::<New>(b"heddle_new")?;
            let clock = *library.get::<Clock>(b"heddle_clock")?;
            let delete = *library.get::<Delete>(b"heddle_delete")?;
            Ok(Self { model: new(seed), clock, delete, ports, _library: library })
        }
    }

    /// One edge, and what a failed assertion printed.
    #[inline]
    fn edge(&mut self, reset: bool) -> Option<String> {
        // SAFETY: the model is alive, `Ports` is laid out as in the bridge, and the result is null
        // or a C string that lasts until the next call.
        unsafe {
            let printed = (self.clock)(self.model, &raw mut self.ports, reset);
            (!printed.is_null()).then(|| CStr::from_ptr(printed).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: the model is alive and is not used again, and the library is dropped after this.
        unsafe { (self.delete)(self.model) }
    }
}

impl Pins for Model {
    #[inline]
    fn set(&mut self, input: Input, value: u32) {
        self.ports.inputs[input as usize] = value;
    }

    fn set_read_data(&mut self, beat: &Beat) {
        self.ports.read_data = *beat;
    }

    #[inline]
    fn get(&self, output: Output) -> u32 {
        self.ports.outputs[output as usize]
    }

    fn write_data(&self) -> (Beat, u128) {
        (self.ports.write_data, u128::from_le_bytes(self.ports.write_strobes))
    }

    #[inline]
    fn clock(&mut self, cycle: u64) -> Result<(), EngineError> {
        let Some(printed) = self.edge(false) else { return Ok(()) };
        let message = printed.lines().next().unwrap_or_default().to_owned();
        Err(EngineError::Hardware { cycle, message })
    }

    fn reset(&mut self) {
        // Assertions are off during reset.
        self.edge(true);
    }
}
