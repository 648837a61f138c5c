//! The program's process, as the shim presents it: its calls, and its memory during each.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::api::{Called, Code};

const ARGUMENTS: usize = 10;
const NAME_BYTES: usize = 64;
const FRAMES: usize = 32;
/// The longest that any wait for the program goes without looking for a signal.
pub const TICK: Duration = Duration::from_millis(20);

/// Gives the signal that is to end the run, once one has come.
pub type Interrupt = fn() -> Option<i32>;

/// In the order of `shim.c`.
enum Request {
    Return,
    Read,
    Write,
    Measure,
    Keep,
    Expose,
    Print,
    Callers,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output = 1,
    Error = 2,
}

pub struct Call {
    /// A number that no other thread has had.
    pub thread: u64,
    pub name: String,
    pub arguments: [u64; ARGUMENTS],
}

/// A struct of the API, by the offsets of its fields.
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

    /// Whether the process has died in the middle of a call, when it has nothing to send.
    pub fn is_gone(&self) -> bool {
        poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    /// A path to the file that the process runs, for as long as it lives.
    pub fn executable(&self) -> io::Result<PathBuf> {
        Ok(format!("/proc/{}/exe", socket_peercred(self)?.pid.as_raw_nonzero()).into())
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

    /// Answers the greeting.
    pub fn give_file(&self, file: &File) -> Called {
        let (files, mut room) =
            ([file.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut extra = SendAncillaryBuffer::new(&mut room);
        extra.push(SendAncillaryMessage::ScmRights(&files));
        let byte = [IoSlice::new(&[0])];
        self.transfer(1, |_| Ok(sendmsg(self, &byte, &mut extra, SendFlags::NOSIGNAL)?))
    }

    /// Waits for a call. There is none once the program has ended.
    pub fn next_call(&mut self) -> Option<Call> {
        let call = self.receive(8 + 8 * ARGUMENTS + NAME_BYTES).ok()?;
        let name = call.0[8 + 8 * ARGUMENTS..].split(|&byte| byte == 0).next()?;
        Some(Call {
            thread: call.long(0),
            name: String::from_utf8_lossy(name).into(),
            arguments: std::array::from_fn(|index| call.long(8 + 8 * index)),
        })
    }

    /// After a signal there is none, or the program would go on from a launch that was cut short.
    pub fn give_result(&mut self, result: u64) -> Called {
        if self.is_interrupted() {
            return Err(Code::UNKNOWN);
        }
        self.ask(Request::Return, result, 0)
    }

    fn ask(&mut self, request: Request, address: u64, bytes: usize) -> Called {
        let words = [request as u64, address, bytes as u64];
        self.put(words.map(u64::to_le_bytes).as_flattened())
    }

    fn send(&mut self, request: Request, address: u64, bytes: &[u8]) -> Called {
        self.ask(request, address, bytes.len())?;
        self.put(bytes)
    }

    fn receive(&mut self, bytes: usize) -> Called<Struct> {
        let mut received = Struct::zeros(bytes);
        self.transfer(bytes, |moved| (&self.stream).read(&mut received.0[moved..]))?;
        Ok(received)
    }

    pub fn read(&mut self, address: u64, bytes: usize) -> Called<Struct> {
        self.ask(Request::Read, not_null(address)?, bytes)?;
        self.receive(bytes)
    }

    pub fn read_string(&mut self, address: u64) -> Called<String> {
        self.ask(Request::Measure, not_null(address)?, 0)?;
        let length = self.receive(8)?.long(0);
        Ok(String::from_utf8_lossy(&self.read(address, length as usize)?.0).into())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Called {
        self.send(Request::Write, not_null(address)?, bytes)
    }

    pub fn write_int(&mut self, address: u64, value: u32) -> Called {
        self.write(address, &value.to_le_bytes())
    }

    pub fn write_long(&mut self, address: u64, value: u64) -> Called {
        self.write(address, &value.to_le_bytes())
    }

    /// Gives the address of a copy that lasts as long as the program.
    pub fn keep(&mut self, text: &str) -> Called<u64> {
        self.send(Request::Keep, 0, text.as_bytes())?;
        Ok(self.receive(8)?.long(0))
    }

    /// Lets the program touch the pages that hold these bytes of device memory.
    pub fn expose(&mut self, address: u64, bytes: usize) -> Called {
        self.ask(Request::Expose, address, bytes)?;
        if self.receive(8)?.long(0) == 0 { Ok(()) } else { Err(Code::MEMORY_ALLOCATION) }
    }

    /// Prints through the program's own buffer, which keeps the order of its output.
    pub fn print(&mut self, stream: Stream, text: &[u8]) -> Called {
        self.send(Request::Print, stream as u64, text)
    }

    /// The calls that led here, innermost first, as addresses in the program's file.
    pub fn callers(&mut self) -> Called<Vec<u64>> {
        self.ask(Request::Callers, 0, 0)?;
        let frames = self.receive(8 * FRAMES)?;
        // The others lie in libraries.
        let is_in_program = |address: &u64| (1..1 << 32).contains(address);
        Ok((0..FRAMES).map(|frame| frames.long(8 * frame)).filter(is_in_program).collect())
    }
}

pub fn not_null(address: u64) -> Called<u64> {
    if address == 0 { Err(Code::INVALID_VALUE) } else { Ok(address) }
}
