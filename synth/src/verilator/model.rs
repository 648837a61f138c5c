//! A Verilated design in a shared library; bridge.cpp is the other half.

#![expect(unsafe_code, reason = "this is the C boundary")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::slice;

use libloading::Library;

type Visit = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char, *mut u8, c_int);
type New = unsafe extern "C" fn(c_int) -> *mut c_void;
type Delete = unsafe extern "C" fn(*mut c_void);
type Nets = unsafe extern "C" fn(*mut c_void, Visit, *mut c_void);
type Evaluate = unsafe extern "C" fn(*mut c_void) -> *const c_char;

/// A port, or a signal that Verilator was told to keep.
pub(super) struct Net {
    /// A port's name, or else the dotted path from the top module's name down.
    pub name: String,
    pub width: usize,
    data: *mut u8,
}

impl Net {
    /// The size of the integer, or of the array of 32-bit words, in which Verilator keeps it.
    fn bytes(&self) -> usize {
        match self.width {
            ..=64 => self.width.div_ceil(8).next_power_of_two(),
            wide => 4 * wide.div_ceil(32),
        }
    }
}

pub(super) struct Model {
    model: *mut c_void,
    nets: Vec<Net>,
    new: New,
    delete: Delete,
    list: Nets,
    evaluate: Evaluate,
    /// Keeps the functions above mapped.
    _library: Library,
}

// SAFETY: nothing else points at the model, and the bridge selects its context on each call, so it
// belongs to no thread.
unsafe impl Send for Model {}

impl Model {
    /// Loads what [`super::build::library`] built. A seed makes its initial state random.
    pub fn load(path: &Path, seed: Option<u64>) -> Result<Self, libloading::Error> {
        // SAFETY: the library's name is a hash that covers bridge.cpp, so it has these functions,
        // with these types.
        let mut model = unsafe {
            let library = Library::new(path)?;
            Self {
                model: std::ptr::null_mut(),
                nets: Vec::new(),
                new: *library.get(b"heddle_new")?,
                delete: *library.get(b"heddle_delete")?,
                list: *library.get(b"heddle_nets")?,
                evaluate: *library.get(b"heddle_evaluate")?,
                _library: library,
            }
        };
        model.power_up(seed);
        Ok(model)
    }

    /// Makes the design anew. Its nets keep their numbers.
    pub fn power_up(&mut self, seed: Option<u64>) {
        // Verilator's seeds are positive, and the bridge takes zero for none.
        let seed = seed.map_or(0, |seed| (seed % c_int::MAX as u64) as c_int + 1);
        self.power_down();
        // SAFETY: the new model is alive, and `note_net` takes its first argument for these nets.
        unsafe {
            self.model = (self.new)(seed);
            (self.list)(self.model, note_net, (&raw mut self.nets).cast());
        }
    }

    fn power_down(&mut self) {
        self.nets.clear();
        let model = std::mem::replace(&mut self.model, std::ptr::null_mut());
        if !model.is_null() {
            // SAFETY: the model is alive, and nothing points at it or into it any more.
            unsafe { (self.delete)(model) }
        }
    }

    /// The ports, in the order in which they were built, and then the other nets.
    pub fn nets(&self) -> &[Net] {
        &self.nets
    }

    /// The value of a net, 64 bits at a time.
    #[inline]
    pub fn read(&self, net: usize) -> impl Iterator<Item = u64> {
        let net = &self.nets[net];
        // SAFETY: the net has this many bytes in the living model, which changes only through
        // `&mut self`.
        let bytes = unsafe { slice::from_raw_parts(net.data, net.bytes()) };
        bytes.chunks(8).map(|word| word.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)))
    }

    /// Drives an input with a value that fits it.
    #[inline]
    pub fn write(&mut self, port: usize, words: &[u64]) {
        let net = &self.nets[port];
        // SAFETY: the net has this many bytes in the living model, which nothing else is using.
        let bytes = unsafe { slice::from_raw_parts_mut(net.data, net.bytes()) };
        for (at, byte) in bytes.iter_mut().enumerate() {
            *byte = words.get(at / 8).map_or(0, |word| word.to_le_bytes()[at % 8]);
        }
    }

    /// Lets the design answer its inputs, and says why it stopped if it did.
    #[inline]
    pub fn evaluate(&mut self) -> Option<String> {
        // SAFETY: the model is alive, and the result is null or a C string that lasts until the
        // next call.
        unsafe {
            let failure = (self.evaluate)(self.model);
            (!failure.is_null()).then(|| CStr::from_ptr(failure).to_string_lossy().trim().into())
        }
    }
}

/// # Safety
/// `nets` points at a `Vec<Net>` that nothing else is using, and both names are C strings.
unsafe extern "C" fn note_net(
    nets: *mut c_void,
    scope: *const c_char,
    name: *const c_char,
    data: *mut u8,
    width: c_int,
) {
    // SAFETY: the caller promises it.
    let (nets, scope, name) =
        unsafe { (&mut *nets.cast::<Vec<Net>>(), CStr::from_ptr(scope), CStr::from_ptr(name)) };
    let (scope, name) = (scope.to_string_lossy(), name.to_string_lossy());
    // Verilator spells a name with a `$` as an escaped identifier.
    let name = format!("{scope}.{name}").trim_start_matches('.').replace(['\\', ' '], "");
    nets.push(Net { name, width: width as usize, data });
}

impl Drop for Model {
    fn drop(&mut self) {
        self.power_down();
    }
}
