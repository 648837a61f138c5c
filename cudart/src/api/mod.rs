//! The calls of the runtime API.
//!
//! Each is carried out before it returns, so streams are trivially in order. What a GPU would tell
//! only later, which is a kernel's output and its fault, waits for the call that would tell it.

mod attributes;
mod calls;
mod code;
mod copy;
mod launch;
mod limits;
mod memory;
mod modules;
mod process;
mod properties;
mod registered;
mod streams;
mod textures;

use std::collections::HashSet;

pub use code::{Called, Code};
use heddle_runtime::sanitize::Line;
use heddle_runtime::{Device, Error, Report};
pub use process::{Gpu, Process};

use crate::host::{Host, Stream};

/// What the program's user may want to know of.
pub enum Event<'a> {
    /// A kernel has run so many cycles.
    Progress(&'a str, u64),
    /// A launch has ended, or Heddle could not make it.
    Launched(Result<Box<Report>, Error>),
    /// The program got an error whose code does not say enough.
    Warning(String),
    /// The program got an error from Heddle where a card would have done as it asked.
    Refused(String),
}

/// What is told of each event.
pub type Listener<'a> = &'a mut dyn FnMut(Event);

/// What `cudaDeviceReset` destroys.
#[derive(Default)]
struct Context {
    memory: memory::Memory,
    registered: registered::Registered,
    streams: streams::Streams,
    textures: textures::Textures,
    /// That of a kernel's fault, which every later use of the GPU returns.
    sticky: Option<Code>,
    /// What kernels have printed since the program last waited for them.
    unprinted: Vec<(Stream, Vec<u8>)>,
    /// A `cudaFuncCache`.
    cache: u32,
    limits: limits::Limits,
    /// The stubs of the kernels that have run.
    launched: HashSet<u64>,
    flags: u32,
}

/// A process, during its turn at the GPU.
struct Runtime<'a> {
    host: &'a mut Host,
    device: &'a mut Device,
    listener: Listener<'a>,
    said: &'a mut HashSet<String>,
    /// 12 or 13, or 0 for the stand-in of the driver.
    version: u32,
    context: &'a mut Context,
    modules: &'a mut modules::Modules,
    lasting: &'a mut process::Lasting,
}

impl Runtime<'_> {
    fn warn(&mut self, message: String) {
        if self.said.insert(message.clone()) {
            (self.listener)(Event::Warning(message));
        }
    }

    /// Says that Heddle is to blame for an error.
    fn decline(&mut self, message: String) {
        if self.said.insert(message.clone()) {
            (self.listener)(Event::Refused(message));
        }
    }

    fn unsupported<T>(&mut self, what: &str) -> Called<T> {
        self.decline(format!("{what} is not supported"));
        Err(Code::NOT_SUPPORTED)
    }

    fn keep(&mut self, text: &str) -> Called<u64> {
        if !self.lasting.kept.contains_key(text) {
            self.lasting.kept.insert(text.to_owned(), self.host.keep(text)?);
        }
        Ok(self.lasting.kept[text])
    }

    /// The line that made this call, if the sanitizer wants to know.
    fn caller(&mut self) -> Option<Line> {
        self.device.sanitizer()?;
        self.lasting.lines.find(&self.host.callers().ok()?)
    }

    /// What a call does that waits for the GPU.
    fn synchronise(&mut self) -> Called {
        while let Some((stream, text)) = self.context.unprinted.first() {
            self.host.print(*stream, text)?;
            self.context.unprinted.remove(0);
        }
        self.context.sticky.map_or(Ok(()), Err)
    }

    fn reset(&mut self) -> Called {
        self.context.sticky.take().map_or_else(|| self.report_leaks(), drop);
        self.synchronise()?;
        self.device.free_all();
        *self.context = Context::default();
        self.apply_limits()?;
        self.lasting.last_errors.clear();
        self.unload_modules()
    }
}
