//! The program's process, as the shim presents it: its calls, and its memory during each.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use crate::api::{Called, Code};

const ARGUMENTS: usize = 10;
const NAME_BYTES: usize = 64;
const FRAMES: usize = 32;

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

#[derive(Clone, Copy)]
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

/// The link breaks only when the program has died, so no one sees this code.
impl From<io::Error> for Code {
    fn from(_: io::Error) -> Self {
        Self::UNKNOWN
    }
}

pub struct Host(pub UnixStream);

impl Host {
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

    pub fn give_result(&mut self, result: u64) -> Called {
        self.ask(Request::Return, result, 0)
    }

    fn ask(&mut self, request: Request, address: u64, bytes: usize) -> Called {
        let words = [request as u64, address, bytes as u64];
        Ok(self.0.write_all(words.map(u64::to_le_bytes).as_flattened())?)
    }

    fn send(&mut self, request: Request, address: u64, bytes: &[u8]) -> Called {
        self.ask(request, address, bytes.len())?;
        Ok(self.0.write_all(bytes)?)
    }

    fn receive(&mut self, bytes: usize) -> Called<Struct> {
        let mut received = Struct::zeros(bytes);
        self.0.read_exact(&mut received.0)?;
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
