//! One process of the program: its calls, and the work that they leave. It has its own memory, modules and errors,
//! as it would on a GPU.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use heddle_runtime::{AddressSpace, Device};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};

use super::work::Work;
use super::{Code, Context, Event, Lasting, Patience, Runtime, Voice, modules};
use crate::host::{Call, Caller, Host, readable};
use crate::lines::Lines;

/// The longest that a process keeps the GPU from the others, unless one launch takes longer.
const TURN: Duration = Duration::from_millis(20);

/// A call that has not been answered, on the line that it came over.
pub(super) struct Waiting {
    line: Host,
    pub call: Call,
    patience: Patience,
}

/// All that the calls see.
pub(super) struct State {
    pub context: Context,
    pub modules: modules::Modules,
    pub lasting: Lasting,
}

pub struct Process {
    /// On this it asks for lines.
    control: Host,
    /// Those that have no call.
    lines: Vec<Host>,
    /// In the order in which they came.
    pub(super) waiting: Vec<Waiting>,
    /// Stands for a courier that has not been hired.
    nobody: Host,
    pub(super) is_gone: bool,
    pub(super) memory: File,
    space: AddressSpace,
    pub(super) state: State,
}

/// A file in no folder, so that no disk can fill under it.
fn device_memory(bytes: usize) -> io::Result<File> {
    let file = File::from(memfd_create("device memory", MemfdFlags::CLOEXEC)?);
    let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    file.set_len(limit.min(bytes as u64)).map(|()| file)
}

impl Process {
    /// Takes the shim's greeting, unless the connection closed without one.
    pub fn greet(control: Host, device: &mut Device) -> io::Result<Option<Self>> {
        let Some(greeting) = control.next_call() else { return Ok(None) };
        let ([base, is_barred, ..], config) = (greeting.arguments, device.config().clone());
        let (memory, mut space) = (device_memory(config.device_bytes())?, AddressSpace::default());
        let (high, folder) = ((base >> 32) as u32, control.process()?);
        device.exchange(&mut space);
        let shared = device.share_memory(&memory, high);
        device.exchange(&mut space);
        shared?;
        let lasting = Lasting {
            config,
            total_bytes: device.free_and_total_bytes().1,
            high,
            sanitizes: device.sanitizer().is_some(),
            is_barred: is_barred != 0,
            lines: Lines::new(folder.join("exe")),
            folder,
            threads: HashMap::new(),
            queue: Default::default(),
            contexts: Default::default(),
            links: HashMap::new(),
            courier: None,
            invoker: None,
            kept: HashMap::new(),
            handles: 0,
            time: Default::default(),
        };
        let ((context, modules, lines, waiting), nobody) = (Default::default(), control.closed()?);
        let (state, is_gone) =
            (State { context, modules, lasting }, control.give_file(memory.as_fd()).is_err());
        Ok(Some(Self { control, lines, waiting, nobody, is_gone, memory, space, state }))
    }

    /// What it may send something on.
    pub fn files(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let invoker = self.state.lasting.invoker.as_deref();
        [&self.control].into_iter().chain(invoker).chain(&self.lines).map(Host::as_fd)
    }

    /// How long it is until it has work to do, if nothing is sent.
    pub fn patience(&self) -> Duration {
        match self.state.lasting.queue.patience() {
            Some(_) if !self.waiting.is_empty() => Duration::ZERO,
            patience => patience.unwrap_or(Duration::MAX),
        }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.control.is_interrupted()
    }

    /// Takes what it sends within so long, and says whether there was anything.
    pub(super) fn listen(&mut self, patience: Duration) -> bool {
        let ready = readable(&Vec::from_iter(self.files()), patience).unwrap_or_default();
        let (has_news, mut ready) = (ready.contains(&true), ready.into_iter());
        let mut is_ready = || ready.next() == Some(true);
        let (wants_a_line, lasting) = (is_ready(), &mut self.state.lasting);
        if let Some(invoker) = lasting.invoker.as_ref().filter(|_| is_ready()) {
            self.is_gone |= invoker.take_return().is_err();
            lasting.queue.take_return();
        }
        for line in self.lines.extract_if(.., |_| is_ready()) {
            let patience = Patience { since: lasting.queue.next_ticket(), ..Patience::default() };
            match line.next_call() {
                Some(call) => self.waiting.push(Waiting { line, call, patience }),
                None => self.is_gone = true,
            }
        }
        match wants_a_line.then(|| self.control.next_line()) {
            Some(None) => self.is_gone = true,
            line => self.lines.extend(line.flatten()),
        }
        has_news
    }

    /// Tries each call that waits. There is no `device` while a kernel runs.
    pub(super) fn answer(&mut self, mut device: Option<&mut Device>, voice: &mut Voice) {
        for mut waiting in std::mem::take(&mut self.waiting) {
            let (Waiting { line, call, patience }, State { context, modules, lasting }) =
                (&mut waiting, &mut self.state);
            let is_in_turn =
                lasting.queue.first_ready().is_none_or(|first| first >= patience.since);
            let (device, caller) = (device.as_deref_mut().filter(|_| is_in_turn), call.caller);
            match (Runtime {
                host: line,
                caller,
                patience,
                device,
                voice,
                context,
                modules,
                lasting,
            })
            .answer(call)
            {
                Err(Code::LATER) => {
                    waiting.patience.has_waited = true;
                    self.waiting.push(waiting);
                }
                result => {
                    self.is_gone |=
                        line.give_result(result.unwrap_or_else(|code| code.0.into())).is_err();
                    self.lines.push(waiting.line);
                }
            }
        }
    }

    /// Acts on behalf of no call.
    pub(super) fn act<T>(
        &mut self,
        device: &mut Device,
        voice: &mut Voice,
        act: impl FnOnce(&mut Runtime) -> T,
    ) -> T {
        let State { context, modules, lasting } = &mut self.state;
        let (courier, patience) = (lasting.courier.clone(), &mut Patience::default());
        let (host, caller) = (courier.as_deref().unwrap_or(&self.nobody), Caller::default());
        act(&mut Runtime {
            host,
            caller,
            patience,
            device: Some(device),
            voice,
            context,
            modules,
            lasting,
        })
    }

    fn work(&mut self, device: &mut Device, voice: &mut Voice) {
        let Some((ticket, work)) = self.state.lasting.queue.begin() else { return };
        match work {
            Work::Function(function) => return self.act(device, voice, |it| it.invoke(function)),
            Work::Launch(launch) if self.state.context.fault.is_none() => {
                self.run(device, voice, &launch)
            }
            work => self.act(device, voice, |it| it.perform(work)),
        }
        // Work is not done until what it wrote to the program's own memory is there.
        self.state.lasting.courier.iter().for_each(|courier| _ = courier.catch_up());
        self.state.lasting.queue.finish(ticket);
    }

    /// Answers its calls and does its work for a while, and says whether it lives on.
    pub fn serve(&mut self, device: &mut Device, voice: &mut Voice) -> bool {
        let started = Instant::now();
        device.exchange(&mut self.space);
        self.listen(Duration::ZERO);
        // An interrupted process is kept, so that it hears of the signal before it loses the GPU.
        while !self.is_gone && !self.is_interrupted() {
            self.answer(Some(device), voice);
            if !self.patience().is_zero() || started.elapsed() > TURN {
                break;
            }
            self.work(device, voice);
        }
        let lives = !self.is_gone || self.is_interrupted();
        if !lives {
            self.act(device, voice, |runtime| runtime.report_leaks());
            self.abandon(voice);
        }
        device.exchange(&mut self.space);
        lives
    }

    /// Shows what its kernels printed, if it can no longer print that itself.
    pub fn abandon(&mut self, voice: &mut Voice) {
        let unprinted = self.state.context.unprinted.drain(..);
        let text: Vec<u8> = unprinted.flat_map(|(_, text)| text).collect();
        if !text.is_empty() {
            let text = String::from_utf8_lossy(&text);
            let warning = "the program ended before it showed this output of its kernels";
            (voice.listener)(Event::Warning(format!("{warning}:\n{}", text.trim_end())));
        }
    }
}
