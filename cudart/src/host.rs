//! A line to the program's process: the calls that come over it, and the process's memory.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::api::{Called, Code, require};

const ARGUMENTS: usize = 12;
const NAME_BYTES: usize = 64;
/// The longest list of handles that a call takes.
const MAX_ELEMENTS: u64 = 1 << 24;
const FRAMES: usize = 32;
/// The longest that any wait for the program goes without looking for a signal.
pub const TICK: Duration = Duration::from_millis(20);

/// Gives the signal that is to end the run, once one has come.
pub type Interrupt = fn() -> Option<i32>;

/// In the order of `link.c`.
enum Request {
    Return,
    Read,
    Write,
    Measure,
    Keep,
    Expose,
    Print,
    Callers,
    StartHelper,
    Invoke,
    CatchUp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output = 1,
    Error = 2,
}

pub type Arguments = [u64; ARGUMENTS];

/// Who makes a call.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    /// A number that no other thread has had.
    pub thread: u64,
    /// That of the runtime library, 12 or 13; or 0 for the driver.
    pub version: u32,
    /// Whether the null stream stands for the thread's own.
    pub has_own_stream: bool,
    pub is_host_function: bool,
}

pub struct Call {
    pub caller: Caller,
    pub name: String,
    pub arguments: Arguments,
}

/// A struct of the API, by the offsets of its fields.
#[derive(Clone)]
pub struct Struct(pub Vec<u8>);

impl Struct {
    pub fn zeros(bytes: usize) -> Self {
        Self(vec![0; bytes])
    }

    pub fn int(&self, offset: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|index| self.0[offset + index]))
    }

    pub fn long(&self, offset: usize) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.0[offset + index]))
    }

    pub fn ints<const N: usize>(&self, offset: usize) -> [u32; N] {
        std::array::from_fn(|index| self.int(offset + 4 * index))
    }

    pub fn longs<const N: usize>(&self, offset: usize) -> [u64; N] {
        std::array::from_fn(|index| self.long(offset + 8 * index))
    }

    #[must_use]
    pub fn with_ints(mut self, offset: usize, values: &[u32]) -> Self {
        self.set(offset, &Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes())));
        self
    }

    #[must_use]
    pub fn with_longs(mut self, offset: usize, values: &[u64]) -> Self {
        self.set(offset, &Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes())));
        self
    }

    pub fn set(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

pub struct Host {
    stream: UnixStream,
    interrupt: Interrupt,
}

impl AsFd for Host {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

impl Host {
    pub fn new(stream: UnixStream, interrupt: Interrupt) -> io::Result<Self> {
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(TICK))?;
        Ok(Self { stream, interrupt })
    }

    pub fn is_interrupted(&self) -> bool {
        (self.interrupt)().is_some()
    }

    /// The folder that `/proc` has for the process.
    pub fn process(&self) -> io::Result<PathBuf> {
        Ok(format!("/proc/{}", socket_peercred(self)?.pid.as_raw_nonzero()).into())
    }

    /// One that leads nowhere.
    pub fn closed(&self) -> io::Result<Self> {
        Self::new(UnixStream::pair()?.0, self.interrupt)
    }

    /// Makes a line, and sends the process its end.
    fn branch(&self) -> Called<Self> {
        let pair = UnixStream::pair().and_then(|it| Ok((Self::new(it.0, self.interrupt)?, it.1)));
        let (ours, theirs) = pair.map_err(|_| Code::OPERATING_SYSTEM)?;
        self.give_file(theirs.as_fd()).map(|()| ours)
    }

    /// Answers the process, which has asked for another line. There is none once it has ended.
    pub fn next_line(&self) -> Option<Self> {
        self.receive(8).and_then(|_| self.branch()).ok()
    }

    /// Starts a thread in the process that makes no calls, and gives the line to it.
    pub fn start_helper(&self) -> Called<Self> {
        self.ask(Request::StartHelper, 0, 0)?;
        let helper = self.branch()?;
        if self.receive(8)?.long(0) == 0 { Ok(helper) } else { Err(Code::OPERATING_SYSTEM) }
    }

    /// Has a helper call a function. The line can be read when that has returned.
    pub fn invoke(&self, function: u64, arguments: [u64; 3]) -> Called {
        self.send(Request::Invoke, function, arguments.map(u64::to_le_bytes).as_flattened())
    }

    /// Waits until a helper has done all that it has been told.
    pub fn catch_up(&self) -> Called {
        self.ask(Request::CatchUp, 0, 0).and_then(|()| self.take_return())
    }

    pub fn take_return(&self) -> Called {
        self.receive(8).map(drop)
    }

    /// Repeats a step, which is given the bytes so far, until it has moved all of them.
    fn transfer(&self, bytes: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> Called {
        let mut moved = 0;
        while moved < bytes {
            match step(moved).map_err(|error| error.kind()) {
                Ok(more @ 1..) => moved += more,
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) if !self.is_interrupted() => {}
                // The process has died or is about to, so no one sees this code.
                _ => return Err(Code::UNKNOWN),
            }
        }
        Ok(())
    }

    fn put(&self, bytes: &[u8]) -> Called {
        self.transfer(bytes.len(), |moved| (&self.stream).write(&bytes[moved..]))
    }

    pub fn give_file(&self, file: BorrowedFd) -> Called {
        let (files, mut room) =
            ([file], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut extra = SendAncillaryBuffer::new(&mut room);
        extra.push(SendAncillaryMessage::ScmRights(&files));
        let byte = [IoSlice::new(&[0])];
        self.transfer(1, |_| Ok(sendmsg(self, &byte, &mut extra, SendFlags::NOSIGNAL)?))
    }

    /// Waits for a call. There is none once the program has ended.
    pub fn next_call(&self) -> Option<Call> {
        let call = self.receive(16 + 8 * ARGUMENTS + NAME_BYTES).ok()?;
        let name = call.0[16 + 8 * ARGUMENTS..].split(|&byte| byte == 0).next()?;
        let [thread, flavour] = call.longs(0);
        let [has_own_stream, is_host_function] = [8, 9].map(|bit| flavour >> bit & 1 != 0);
        Some(Call {
            caller: Caller {
                thread,
                version: (flavour as u8).into(),
                has_own_stream,
                is_host_function,
            },
            name: String::from_utf8_lossy(name).into(),
            arguments: call.longs(16),
        })
    }

    /// After a signal there is none, or the program would go on from a launch that was cut short.
    pub fn give_result(&self, result: u64) -> Called {
        if self.is_interrupted() {
            return Err(Code::UNKNOWN);
        }
        self.ask(Request::Return, result, 0)
    }

    fn ask(&self, request: Request, address: u64, bytes: usize) -> Called {
        let words = [request as u64, address, bytes as u64];
        self.put(words.map(u64::to_le_bytes).as_flattened())
    }

    fn send(&self, request: Request, address: u64, bytes: &[u8]) -> Called {
        self.ask(request, address, bytes.len())?;
        self.put(bytes)
    }

    fn receive(&self, bytes: usize) -> Called<Struct> {
        let mut received = Struct::zeros(bytes);
        self.transfer(bytes, |moved| (&self.stream).read(&mut received.0[moved..]))?;
        Ok(received)
    }

    pub fn read(&self, address: u64, bytes: usize) -> Called<Struct> {
        self.ask(Request::Read, not_null(address)?, bytes)?;
        self.receive(bytes)
    }

    pub fn read_long(&self, address: u64) -> Called<u64> {
        Ok(self.read(address, 8)?.long(0))
    }

    /// An array of pointers or handles, which may be null if it is empty.
    pub fn read_longs(&self, address: u64, count: u64) -> Called<Vec<u64>> {
        require(count <= MAX_ELEMENTS)?;
        let bytes = if count == 0 { Vec::new() } else { self.read(address, 8 * count as usize)?.0 };
        Ok(bytes.as_chunks().0.iter().map(|&long| u64::from_le_bytes(long)).collect())
    }

    /// The bytes before the next zero.
    pub fn read_text(&self, address: u64) -> Called<Vec<u8>> {
        self.ask(Request::Measure, not_null(address)?, 0)?;
        let length = self.receive(8)?.long(0);
        Ok(self.read(address, length as usize)?.0)
    }

    pub fn read_string(&self, address: u64) -> Called<String> {
        Ok(String::from_utf8_lossy(&self.read_text(address)?).into())
    }

    /// Writes as much of a text as fits in so many bytes with its zero, and gives that much.
    pub fn write_string(&self, address: u64, room: u32, text: &str) -> Called<usize> {
        require(room as i32 > 0)?;
        let text = &text.as_bytes()[..text.len().min(room as usize - 1)];
        self.write(address, &[text, &[0]].concat()).map(|()| text.len())
    }

    pub fn write_longs(&self, address: u64, values: &[u64]) -> Called {
        self.write(address, &Struct::zeros(8 * values.len()).with_longs(0, values).0)
    }

    /// Writes a result that the caller need not want.
    pub fn offer(&self, address: u64, bytes: &[u8]) -> Called {
        if address == 0 { Ok(()) } else { self.write(address, bytes) }
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Called {
        self.send(Request::Write, not_null(address)?, bytes)
    }

    pub fn write_int(&self, address: u64, value: u32) -> Called {
        self.write(address, &value.to_le_bytes())
    }

    pub fn write_long(&self, address: u64, value: u64) -> Called {
        self.write(address, &value.to_le_bytes())
    }

    /// Gives the address of a copy, with a zero after it, that lasts as long as the program.
    pub fn keep(&self, bytes: &[u8]) -> Called<u64> {
        self.send(Request::Keep, 0, bytes)?;
        Ok(self.receive(8)?.long(0))
    }

    /// Lets the program touch the pages that hold these bytes of device memory.
    pub fn expose(&self, address: u64, bytes: usize) -> Called {
        self.ask(Request::Expose, address, bytes)?;
        if self.receive(8)?.long(0) == 0 { Ok(()) } else { Err(Code::MEMORY_ALLOCATION) }
    }

    /// Prints through the program's own buffer, which keeps the order of its output.
    pub fn print(&self, stream: Stream, text: &[u8]) -> Called {
        self.send(Request::Print, stream as u64, text)
    }

    /// The calls that led here, innermost first, as addresses in the program's file.
    pub fn callers(&self) -> Called<Vec<u64>> {
        self.ask(Request::Callers, 0, 0)?;
        let frames = self.receive(8 * FRAMES)?;
        // The others lie in libraries.
        let is_in_program = |address: &u64| (1..1 << 32).contains(address);
        Ok((0..FRAMES).map(|frame| frames.long(8 * frame)).filter(is_in_program).collect())
    }
}

/// Waits for at most so long, and says which of the files can be read.
pub fn readable(files: &[BorrowedFd], patience: Duration) -> io::Result<Vec<bool>> {
    let mut polled = Vec::from_iter(files.iter().map(|file| PollFd::new(file, PollFlags::IN)));
    match poll(&mut polled, Timespec::try_from(patience).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(polled.iter().map(|it| !it.revents().is_empty()).collect()),
        Err(error) => Err(error.into()),
    }
}

pub fn not_null(address: u64) -> Called<u64> {
    if address == 0 { Err(Code::INVALID_VALUE) } else { Ok(address) }
}
