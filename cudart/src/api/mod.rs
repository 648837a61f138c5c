//! The calls of the runtime API, and in `driver/` those of the driver API.
//!
//! A call either acts at once, or adds [work](work::Work) to the [queue](queue::Queue), or has to wait. One that waits
//! fails with [`Code::LATER`], and is made again when something has changed. A call that needs the device itself, as
//! an allocation does, waits for all the work that was ready when it came. So memory is laid out alike on every run.

mod arrays;
mod attributes;
mod calls;
mod code;
mod copy;
mod driver;
mod events;
mod graph;
mod hints;
mod launch;
mod limits;
mod memory;
mod mirrors;
mod modules;
mod pools;
mod process;
mod properties;
mod queue;
mod registered;
mod running;
mod streams;
mod textures;
mod transfer;
mod voice;
mod work;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

pub use code::{Called, Code, require};
use heddle_isa::Config;
use heddle_runtime::Device;
use heddle_runtime::sanitize::Line;
pub use process::Process;
pub use voice::{Event, Listener, Voice};

use self::queue::Ticket;
use crate::host::{Caller, Host, Stream};
use crate::lines::Lines;

/// Handles look like pointers, and are none that the program has.
const FIRST_HANDLE: u64 = 0x4845_0000_0000;

/// What `cudaDeviceReset` destroys.
#[derive(Default)]
struct Context {
    memory: memory::Memory,
    pools: pools::Pools,
    registered: registered::Registered,
    streams: streams::Streams,
    events: HashMap<u64, events::Event>,
    graphs: graph::Graphs,
    arrays: HashMap<u64, arrays::Array>,
    textures: textures::Textures,
    /// That of a kernel's fault, which ends all work.
    fault: Option<Code>,
    /// The same, once a call has waited for the kernel. Every later use of the GPU returns it.
    sticky: Option<Code>,
    /// What kernels have printed since the program last waited for them.
    unprinted: Vec<(Stream, Vec<u8>)>,
    /// A `cudaFuncCache`.
    cache: u32,
    limits: limits::Limits,
    /// The kernels that have been launched.
    launched: HashSet<u64>,
    flags: u32,
}

/// What each of the program's threads has for itself.
#[derive(Default)]
struct Thread {
    last_error: Option<Code>,
    /// The driver's contexts, of which the last is current.
    contexts: Vec<u64>,
    /// A `cudaStreamCaptureMode`.
    capture_mode: u32,
    last_submitted: Option<Ticket>,
}

/// What a process keeps through `cudaDeviceReset`.
struct Lasting {
    config: Config,
    total_bytes: u64,
    /// The upper half of every pointer into device memory.
    high: u32,
    sanitizes: bool,
    /// Whether its parent had called CUDA before the fork, which leaves it without a GPU.
    is_barred: bool,
    /// Its folder in `/proc`.
    folder: PathBuf,
    threads: HashMap<u64, Thread>,
    queue: queue::Queue,
    contexts: driver::Contexts,
    links: HashMap<u64, driver::Link>,
    /// The helper that reads and writes its memory between calls, and the one that runs its host functions.
    courier: Option<Rc<Host>>,
    invoker: Option<Rc<Host>>,
    /// The strings that it has been given.
    kept: HashMap<Vec<u8>, u64>,
    handles: u64,
    lines: Lines,
    time: events::Time,
}

/// What a call that has to wait remembers from one try to the next.
#[derive(Default)]
struct Patience {
    /// The first ticket that was given out after it came.
    since: Ticket,
    has_waited: bool,
    awaited: Option<Vec<Ticket>>,
}

/// A process, during one of its calls or a piece of its work.
struct Runtime<'a, 'v> {
    host: &'a Host,
    caller: Caller,
    patience: &'a mut Patience,
    /// None while a kernel runs, or while earlier work is ready to.
    device: Option<&'a mut Device>,
    voice: &'a mut Voice<'v>,
    context: &'a mut Context,
    modules: &'a mut modules::Modules,
    lasting: &'a mut Lasting,
}

impl Runtime<'_, '_> {
    fn unsupported<T>(&mut self, what: &str) -> Called<T> {
        self.voice.decline(format!("{what} is not supported"));
        Err(Code::NOT_SUPPORTED)
    }

    fn keep(&mut self, bytes: impl AsRef<[u8]>) -> Called<u64> {
        let bytes = bytes.as_ref();
        if !self.lasting.kept.contains_key(bytes) {
            self.lasting.kept.insert(bytes.to_owned(), self.host.keep(bytes)?);
        }
        Ok(self.lasting.kept[bytes])
    }

    fn new_handle(&mut self) -> u64 {
        self.lasting.handles += 1;
        FIRST_HANDLE + 16 * self.lasting.handles
    }

    /// Makes a handle, and gives it to the program too.
    fn give_handle(&mut self, out: u64) -> Called<u64> {
        let handle = self.new_handle();
        self.host.write_long(out, handle).map(|()| handle)
    }

    fn thread(&mut self) -> &mut Thread {
        self.lasting.threads.entry(self.caller.thread).or_default()
    }

    /// The line that made this call, if the sanitizer wants to know.
    fn calling_line(&self) -> Option<Line> {
        self.lasting.sanitizes.then(|| self.lasting.lines.find(&self.host.callers().ok()?))?
    }

    /// The device, once earlier work is done with it.
    fn device(&mut self) -> Called<&mut Device> {
        if self.device.is_some() && self.context.fault.is_some() {
            self.synchronise()?;
        }
        self.device.as_deref_mut().ok_or(Code::LATER)
    }

    /// Waits for the work that `tickets` names when the call comes, and then does as [`Self::synchronise`].
    fn wait(&mut self, tickets: impl FnOnce(&Self) -> Vec<Ticket>) -> Called {
        let mut awaited = self.patience.awaited.take().unwrap_or_else(|| tickets(self));
        while awaited.pop_if(|ticket| self.lasting.queue.is_done(*ticket)).is_some() {}
        if !self.patience.awaited.insert(awaited).is_empty() {
            return Err(Code::LATER);
        }
        self.lasting.queue.catch_up();
        self.synchronise()
    }

    /// The same for all the work that there is.
    fn wait_for_everything(&mut self) -> Called {
        self.wait(|runtime| runtime.lasting.queue.unfinished())
    }

    /// What a call does that has waited for the GPU: it shows what kernels have printed, and tells of their fault.
    fn synchronise(&mut self) -> Called {
        self.print_with(self.host)?;
        self.context.pools.release();
        self.context.sticky = self.context.fault;
        self.context.sticky.map_or(Ok(()), Err)
    }

    fn print_with(&mut self, host: &Host) -> Called {
        while let Some((stream, text)) = self.context.unprinted.first() {
            host.print(*stream, text)?;
            self.context.unprinted.remove(0);
        }
        Ok(())
    }

    fn reset(&mut self) -> Called {
        if self.wait_for_everything() == Err(Code::LATER) || self.device.is_none() {
            return Err(Code::LATER);
        }
        self.report_leaks();
        *self.context = Context::default();
        self.device()?.free_all();
        self.apply_limits()?;
        self.lasting.threads.values_mut().for_each(|thread| thread.last_error = None);
        self.unload_modules()
    }
}
