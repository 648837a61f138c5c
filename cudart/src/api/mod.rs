//! The calls of the runtime API.
//!
//! Each is carried out before it returns, so streams are trivially in order. What a GPU would tell
//! only later, which is a kernel's output and its fault, waits for the call that would tell it.

mod calls;
mod code;
mod copy;
mod launch;
mod memory;
mod modules;
mod properties;
mod streams;
mod textures;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::Path;

pub use code::{Called, Code};
use heddle_isa::Preference;
use heddle_runtime::sanitize::Line;
use heddle_runtime::{Device, Error, Report};

use crate::host::{Host, Stream};
use crate::lines::Lines;

/// What the program's user may want to know of.
pub enum Event<'a> {
    /// A kernel has run so many cycles.
    Progress(&'a str, u64),
    /// A launch has ended, or Heddle could not make it.
    Launched(Result<Box<Report>, Error>),
    /// The program got an error whose code does not say enough.
    Warning(String),
}

/// What is told of each event.
pub type Listener<'a> = &'a mut dyn FnMut(Event);

/// What `cudaDeviceReset` destroys.
#[derive(Default)]
struct Context {
    memory: memory::Memory,
    streams: streams::Streams,
    textures: textures::Textures,
    /// That of a kernel's fault, which every later use of the GPU returns.
    sticky: Option<Code>,
    /// What kernels have printed since the program last waited for them.
    unprinted: Vec<(Stream, Vec<u8>)>,
    preference: Preference,
    stack_bytes: Option<u32>,
    output_bytes: Option<u32>,
    /// The stubs of the kernels that have run.
    launched: HashSet<u64>,
    flags: u32,
}

pub struct Runtime<'a> {
    host: Host,
    device: &'a mut Device,
    listener: Listener<'a>,
    /// 12 or 13.
    version: u32,
    context: Context,
    modules: modules::Modules,
    /// By thread.
    last_errors: HashMap<u64, Code>,
    /// The strings that the program has been given.
    kept: HashMap<String, u64>,
    warnings: HashSet<String>,
    lines: Lines,
    /// Simulated time.
    cycles: f64,
}

impl<'a> Runtime<'a> {
    /// Takes the shim's greeting, unless the program ended without one.
    pub fn start(
        mut host: Host,
        device: &'a mut Device,
        memory: &File,
        executable: &Path,
        listener: Listener<'a>,
    ) -> io::Result<Option<Self>> {
        let Some(greeting) = host.next_call() else { return Ok(None) };
        let [base, version, ..] = greeting.arguments;
        device.share_memory(memory, (base >> 32) as u32)?;
        Ok(host.give_result(0).ok().map(|()| Self {
            host,
            device,
            listener,
            version: version as u32,
            context: Context::default(),
            modules: modules::Modules::default(),
            last_errors: HashMap::new(),
            kept: HashMap::new(),
            warnings: HashSet::new(),
            lines: Lines::new(executable.to_owned()),
            cycles: 0.0,
        }))
    }

    pub fn serve(mut self) {
        while let Some(call) = self.host.next_call() {
            let result = self.answer(&call).unwrap_or_else(|code| {
                self.last_errors.insert(call.thread, code);
                code.0.into()
            });
            if self.host.give_result(result).is_err() {
                break;
            }
        }
        self.report_leaks();
    }

    /// Says each thing once.
    fn warn(&mut self, message: String) {
        if self.warnings.insert(message.clone()) {
            (self.listener)(Event::Warning(message));
        }
    }

    fn unsupported<T>(&mut self, what: &str) -> Called<T> {
        self.warn(format!("{what} is not supported"));
        Err(Code::NOT_SUPPORTED)
    }

    fn keep(&mut self, text: &str) -> Called<u64> {
        if !self.kept.contains_key(text) {
            self.kept.insert(text.to_owned(), self.host.keep(text)?);
        }
        Ok(self.kept[text])
    }

    /// The line that made this call, if the sanitizer wants to know.
    fn caller(&mut self) -> Option<Line> {
        self.device.sanitizer()?;
        self.lines.find(self.host.callers().ok()?)
    }

    /// What a call does that waits for the GPU.
    fn synchronise(&mut self) -> Called {
        for (stream, text) in std::mem::take(&mut self.context.unprinted) {
            self.host.print(stream, &text)?;
        }
        self.context.sticky.map_or(Ok(()), Err)
    }

    fn reset(&mut self) -> Called {
        self.context.sticky.take().map_or_else(|| self.report_leaks(), drop);
        self.synchronise()?;
        self.device.free_all();
        let sizes = self.device.set_output_and_heap_bytes(Device::DEFAULT_OUTPUT_AND_HEAP_BYTES);
        sizes.map_err(|_| Code::MEMORY_ALLOCATION)?;
        self.context = Context::default();
        self.last_errors.clear();
        self.unload_modules()
    }
}
