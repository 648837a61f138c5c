//! Streams, which say what each piece of work waits for.

use std::collections::BTreeMap;

use super::graph::{Action, Capturing};
use super::queue::Ticket;
use super::work::Work;
use super::{Called, Code, Runtime, require};

/// `cudaStreamLegacy`, which the null stream is unless a program is built otherwise; and `cudaStreamPerThread`.
pub const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;
const NON_BLOCKING: u32 = 1;
/// The bytes that kernels may print before they are shown, even if the program does not wait.
const MAX_UNPRINTED: usize = 1 << 16;

#[derive(Default)]
pub struct Stream {
    pub flags: u32,
    last: Option<Ticket>,
    pub capturing: Option<Capturing>,
    /// By `cudaStreamAttrID`. None has any effect.
    pub attributes: BTreeMap<u32, Vec<u8>>,
}

impl Stream {
    /// Whether it takes turns with the legacy stream.
    pub fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}

#[derive(Default)]
pub struct Streams {
    /// By their handles. A thread's own has an odd one, which the program never sees.
    pub all: BTreeMap<u64, Stream>,
    /// The work in blocking streams since the legacy one last had any, by stream.
    beside_legacy: BTreeMap<u64, Ticket>,
}

impl Runtime<'_, '_> {
    pub(super) fn create_stream(&mut self, out: u64, flags: u32) -> Called {
        require(flags <= NON_BLOCKING)?;
        let handle = self.give_handle(out)?;
        self.context.streams.all.insert(handle, Stream { flags, ..Stream::default() });
        Ok(())
    }

    /// The stream that a handle stands for in this call.
    pub(super) fn resolve(&mut self, handle: u64) -> Called<u64> {
        let built_in = match handle {
            0 if !self.caller.has_own_stream => LEGACY,
            LEGACY => LEGACY,
            0 | PER_THREAD => LEGACY + 2 * self.caller.thread,
            _ if handle.is_multiple_of(2) && self.context.streams.all.contains_key(&handle) => {
                return Ok(handle);
            }
            _ => return Err(Code::INVALID_HANDLE),
        };
        self.context.streams.all.entry(built_in).or_default();
        Ok(built_in)
    }

    pub(super) fn stream(&mut self, handle: u64) -> Called<&mut Stream> {
        let stream = self.resolve(handle)?;
        Ok(self.context.streams.all.entry(stream).or_default())
    }

    /// Its work goes on.
    pub(super) fn destroy_stream(&mut self, handle: u64) -> Called {
        if handle <= PER_THREAD || self.resolve(handle).is_err() {
            return Err(Code::INVALID_HANDLE);
        }
        self.abandon_capture(handle);
        self.context.streams.all.remove(&handle);
        Ok(())
    }

    /// What the next work in a stream waits for.
    fn ahead_in(&self, stream: u64) -> Vec<Ticket> {
        let Streams { all, beside_legacy } = &self.context.streams;
        let last = |stream| all.get(&stream).and_then(|it| it.last);
        let others = match stream {
            LEGACY => beside_legacy.values().copied().collect(),
            _ => Vec::from_iter(last(LEGACY).filter(|_| all[&stream].is_blocking())),
        };
        others.into_iter().chain(last(stream)).collect()
    }

    /// The stream for a handle, if it may be given work now. A program that is far ahead of the GPU has to wait.
    pub(super) fn open(&mut self, handle: u64) -> Called<u64> {
        let stream = self.resolve(handle)?;
        self.check_captures(stream)?;
        if self.lasting.queue.is_full() {
            self.device()?;
            self.lasting.queue.catch_up();
            if self.context.unprinted.iter().map(|(_, text)| text.len()).sum::<usize>()
                > MAX_UNPRINTED
            {
                self.print_with(self.host)?;
            }
        }
        Ok(stream)
    }

    /// Adds work to an open stream, which then also waits for the `others`.
    pub(super) fn submit(&mut self, stream: u64, work: Work, others: &[Ticket]) -> Ticket {
        let after = [&self.ahead_in(stream), others].concat();
        let ticket = self.lasting.queue.submit(work, after);
        let Streams { all, beside_legacy } = &mut self.context.streams;
        let own = all.entry(stream).or_default();
        own.last = Some(ticket);
        if stream == LEGACY {
            beside_legacy.clear();
        } else if own.is_blocking() {
            beside_legacy.insert(stream, ticket);
        }
        *self.thread().last_submitted.insert(ticket)
    }

    /// Adds work to a stream, or to the graph that it is capturing.
    pub(super) fn enqueue(&mut self, handle: u64, work: Work) -> Called {
        let stream = self.open(handle)?;
        if self.is_capturing(stream) {
            return self.capture(stream, Action::Work(work));
        }
        self.submit(stream, work, &[]);
        Ok(())
    }

    /// A stream that the host may wait for, or ask after.
    fn awaitable(&mut self, handle: u64) -> Called<u64> {
        let stream = self.resolve(handle)?;
        self.check_captures(stream)?;
        self.forbid_capture(stream).map(|()| stream)
    }

    pub(super) fn wait_for_stream(&mut self, handle: u64) -> Called {
        if self.patience.awaited.is_some() {
            return self.wait(|_| Vec::new());
        }
        let stream = self.awaitable(handle)?;
        self.wait(|runtime| runtime.ahead_in(stream))
    }

    pub(super) fn query_stream(&mut self, handle: u64) -> Called {
        let stream = self.awaitable(handle)?;
        let own = self.context.streams.all[&stream].last;
        self.query(if stream == LEGACY { self.ahead_in(stream) } else { Vec::from_iter(own) })
    }

    pub(super) fn query(&mut self, tickets: Vec<Ticket>) -> Called {
        if tickets.into_iter().all(|ticket| self.lasting.queue.is_done(ticket)) {
            return self.synchronise();
        }
        self.lasting.queue.hurry();
        Err(Code::NOT_READY)
    }

    /// The calls on streams. Every stream has the same priority.
    pub(super) fn stream_call(
        &mut self,
        name: &str,
        [a, b, c, d, ..]: crate::host::Arguments,
    ) -> Called {
        const VALUE_BYTES: usize = 32;
        match name {
            "Create" => self.create_stream(a, 0),
            "CreateWithFlags" | "CreateWithPriority" => self.create_stream(a, b as u32),
            "Destroy" => self.destroy_stream(a),
            "Synchronize" => self.check_safe_in_captures().and_then(|()| self.wait_for_stream(a)),
            "Query" => self.check_safe_in_captures().and_then(|()| self.query_stream(a)),
            "GetFlags" => {
                self.stream(a).map(|it| it.flags).and_then(|it| self.host.write_int(b, it))
            }
            "GetId" => self.resolve(a).and_then(|it| self.host.write_long(b, it)),
            "GetPriority" | "GetDevice" => self.resolve(a).and_then(|_| self.host.write_int(b, 0)),
            "WaitEvent" => self.wait_for_event_in(a, b, c as u32),
            "AttachMemAsync" => self.attach(a, b, c, d as u32),
            "AddCallback" => {
                require(d as u32 == 0)?;
                self.awaitable(a)?;
                self.function(b, c, Some(a)).and_then(|work| self.enqueue(a, work))
            }
            "SetAttribute" => {
                let value = self.host.read(c, if b as u32 == 1 { VALUE_BYTES } else { 4 })?.0;
                self.stream(a).map(|stream| _ = stream.attributes.insert(b as u32, value))
            }
            "GetAttribute" => {
                let value = self.stream(a)?.attributes.get(&(b as u32)).cloned();
                self.host.write(
                    c,
                    &value.unwrap_or(vec![0; if b as u32 == 1 { VALUE_BYTES } else { 4 }]),
                )
            }
            "CopyAttributes" => {
                let attributes = self.stream(b)?.attributes.clone();
                self.stream(a).map(|stream| stream.attributes = attributes)
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
