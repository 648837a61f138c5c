//! One process of the program. It has its own memory, modules and errors, as it would on a GPU.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;

use heddle_runtime::{AddressSpace, Device};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};

use super::streams::Time;
use super::{Code, Context, Event, Listener, Runtime, modules};
use crate::host::Host;
use crate::lines::Lines;

/// What the processes share.
pub struct Gpu<'a> {
    pub device: &'a mut Device,
    pub listener: Listener<'a>,
    /// The warnings and refusals so far. Each is said once.
    pub said: HashSet<String>,
}

/// What a process keeps through `cudaDeviceReset`.
pub(super) struct Lasting {
    /// Whether its parent had called CUDA before the fork, which leaves it without a GPU.
    pub is_barred: bool,
    /// By thread.
    pub last_errors: HashMap<u64, Code>,
    /// The strings that it has been given.
    pub kept: HashMap<String, u64>,
    pub lines: Lines,
    pub time: Time,
}

pub struct Process {
    host: Host,
    version: u32,
    space: AddressSpace,
    context: Context,
    modules: modules::Modules,
    lasting: Lasting,
}

/// A file in no folder, so that no disk can fill under it.
fn device_memory(bytes: usize) -> io::Result<File> {
    let file = File::from(memfd_create("device memory", MemfdFlags::CLOEXEC)?);
    let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    file.set_len(limit.min(bytes as u64)).map(|()| file)
}

impl Process {
    /// Takes the shim's greeting, unless the connection closed without one.
    pub fn greet(mut host: Host, gpu: &mut Gpu) -> io::Result<Option<Self>> {
        let Some(greeting) = host.next_call() else { return Ok(None) };
        let [base, version, is_barred, ..] = greeting.arguments;
        let (memory, mut space) =
            (device_memory(gpu.device.config().device_bytes())?, AddressSpace::default());
        gpu.device.exchange(&mut space);
        let shared = gpu.device.share_memory(&memory, (base >> 32) as u32);
        gpu.device.exchange(&mut space);
        shared?;
        let lasting = Lasting {
            is_barred: is_barred != 0,
            last_errors: HashMap::new(),
            kept: HashMap::new(),
            lines: Lines::new(host.executable()?),
            time: Time::default(),
        };
        let (context, modules) = Default::default();
        let process = Self { host, version: version as u32, space, context, modules, lasting };
        Ok(process.host.give_file(&memory).ok().map(|()| process))
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    fn take_turn<T>(&mut self, gpu: &mut Gpu, act: impl FnOnce(&mut Runtime) -> T) -> T {
        let Self { host, version, space, context, modules, lasting } = self;
        let Gpu { device, listener, said } = gpu;
        device.exchange(space);
        let version = *version;
        let result =
            act(&mut Runtime { host, device, listener, said, version, context, modules, lasting });
        device.exchange(space);
        result
    }

    /// Answers a call, and says whether the process lives on.
    pub fn serve(&mut self, gpu: &mut Gpu) -> bool {
        let lives = self.take_turn(gpu, |runtime| {
            let Some(call) = runtime.host.next_call() else { return false };
            let result = runtime.answer(&call).unwrap_or_else(|code| {
                runtime.lasting.last_errors.insert(call.thread, code);
                code.0.into()
            });
            runtime.host.give_result(result).is_ok()
        });
        // An interrupted process is kept, so that it hears of the signal before it loses the GPU.
        if lives || self.host.is_interrupted() {
            return true;
        }
        self.take_turn(gpu, |runtime| runtime.report_leaks());
        self.abandon(gpu);
        false
    }

    /// Shows what its kernels printed, if it can no longer print that itself.
    pub fn abandon(&mut self, gpu: &mut Gpu) {
        let text: Vec<u8> = self.context.unprinted.drain(..).flat_map(|(_, text)| text).collect();
        if !text.is_empty() {
            let text = String::from_utf8_lossy(&text);
            let warning = "the program ended before it showed this output of its kernels";
            (gpu.listener)(Event::Warning(format!("{warning}:\n{}", text.trim_end())));
        }
    }
}
