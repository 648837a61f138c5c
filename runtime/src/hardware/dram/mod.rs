//! The memory behind the AXI4 port: a beat a cycle in each direction, after a fixed latency and
//! whatever [`timing`] adds.
//!
//! AXI does not order reads against writes, so a write becomes visible only with its response.
//! Under stress the model also takes every other liberty that AXI allows: it stalls each channel,
//! delays and reorders bursts of different ids, interleaves their beats, and lets a read see a
//! later write.

mod shadow;
mod timing;

use std::collections::VecDeque;
use std::ops::Range;

use heddle_isa::Config;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::shadow::Shadow;
use self::timing::{ECC_WORD_BYTES, Timing};
use super::pins::{Beat, Input, MAX_BEAT_BYTES, Output, Pins};
use crate::Memory;

const INCREMENTING: u32 = 1;
const SLAVE_ERROR: u32 = 2;
/// No burst may cross a multiple of this.
const PAGE_BYTES: u32 = 4096;
/// A controller answers a write from its queue, in this share of the latency of a read.
const WRITE_LATENCY_DIVISOR: u64 = 8;

/// How the memory misbehaves. By default it does not.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DramOptions {
    /// Seeds random stalls, delays and reordering.
    pub stress: Option<u64>,
    /// Bursts that start at these addresses get an error response.
    pub failing: Range<u32>,
}

/// The payload of an address channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Request {
    id: u32,
    address: u32,
    beats: u32,
    size: u32,
    burst: u32,
}

impl Request {
    fn sample(pins: &impl Pins, ports: [Output; 5]) -> Self {
        let [id, address, length, size, burst] = ports.map(|port| pins.get(port));
        Self { id, address, beats: length + 1, size, burst }
    }

    fn check(self, beat_bytes: u32) -> Result<Self, String> {
        let Self { address, beats, size, burst, .. } = self;
        let broken = if burst != INCREMENTING {
            "is not INCR"
        } else if 1 << size != beat_bytes {
            "has beats narrower or wider than the port"
        } else if !address.is_multiple_of(beat_bytes) {
            "is not aligned to its beats"
        } else if address % PAGE_BYTES + beats * beat_bytes > PAGE_BYTES {
            "crosses a 4 KB boundary"
        } else {
            return Ok(self);
        };
        Err(format!("the burst of {beats} beats at {address:#x} {broken}"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct WriteBeat {
    data: Beat,
    strobes: u128,
    last: bool,
}

impl WriteBeat {
    fn is_partial(&self) -> bool {
        let word = (1 << ECC_WORD_BYTES) - 1;
        (0..MAX_BEAT_BYTES)
            .step_by(ECC_WORD_BYTES)
            .any(|at| ![0, word].contains(&(self.strobes >> at & word)))
    }
}

/// The receiving end of a channel that the GPU drives.
struct Receiver<T> {
    name: &'static str,
    ready: bool,
    /// What was offered and not taken at the last edge.
    waiting: Option<T>,
}

impl<T: PartialEq> Receiver<T> {
    fn new(name: &'static str) -> Self {
        Self { name, ready: true, waiting: None }
    }

    /// What the edge transferred. An offer must stay as it is until it is taken.
    #[inline]
    fn receive(&mut self, valid: bool, sample: impl FnOnce() -> T) -> Result<Option<T>, String> {
        if !valid && self.waiting.is_none() {
            return Ok(None);
        }
        let offer = valid.then(sample);
        if self.waiting.take().is_some_and(|waiting| Some(&waiting) != offer.as_ref()) {
            return Err(format!("the {} channel changed while it waited for ready", self.name));
        }
        if self.ready {
            return Ok(offer);
        }
        self.waiting = offer;
        Ok(None)
    }
}

/// A burst that waits for its data or its response.
struct Pending<T> {
    request: Request,
    due: u64,
    contents: T,
}

struct Reading {
    sent: u32,
    /// The data as it was at the request. Without it, each beat is read as it is sent.
    snapshot: Option<Vec<u8>>,
}

struct Stress {
    random: ChaCha8Rng,
    stall_probability: f64,
    most_delay: u64,
}

impl Stress {
    fn new(seed: u64, latency: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let stall_probability = random.random_range(0.05..0.6);
        let most_delay = random.random_range(4..=latency + 16);
        Self { random, stall_probability, most_delay }
    }

    fn stalls(&mut self) -> bool {
        self.random.random_bool(self.stall_probability)
    }
}

pub(super) struct Dram {
    beat_bytes: u32,
    latency: u64,
    timing: Timing,
    failing: Range<u32>,
    stress: Option<Stress>,
    now: u64,
    read_address: Receiver<Request>,
    write_address: Receiver<Request>,
    write_data: Receiver<WriteBeat>,
    reads: VecDeque<Pending<Reading>>,
    /// Addresses and data that have not met yet; either may come first.
    write_requests: VecDeque<Request>,
    write_beats: VecDeque<WriteBeat>,
    writes: VecDeque<Pending<Vec<WriteBeat>>>,
    /// What the L2 and the data share may hold, if the machine has either.
    pub shadow: Option<Shadow>,
    offering_data: bool,
    offering_response: bool,
}

impl Dram {
    pub fn new(config: &Config, options: &DramOptions) -> Self {
        let latency = config.memory_latency as u64;
        Self {
            beat_bytes: config.beat_bytes() as u32,
            latency,
            timing: Timing::new(config),
            failing: options.failing.clone(),
            stress: options.stress.map(|seed| Stress::new(seed, latency)),
            now: 0,
            read_address: Receiver::new("read address"),
            write_address: Receiver::new("write address"),
            write_data: Receiver::new("write data"),
            reads: VecDeque::new(),
            write_requests: VecDeque::new(),
            write_beats: VecDeque::new(),
            writes: VecDeque::new(),
            shadow: (config.l2_bytes + config.data_share_bytes > 0).then(Shadow::default),
            offering_data: false,
            offering_response: false,
        }
    }

    /// Drives the inputs of a memory that has just been made.
    pub fn connect(&self, pins: &mut impl Pins) {
        self.drive_ready(pins);
        pins.set(Input::ReadDataValid, 0);
        pins.set(Input::ResponseValid, 0);
    }

    /// Whether a write has been begun and not answered.
    pub fn is_writing(&self) -> bool {
        !(self.writes.is_empty() && self.write_requests.is_empty() && self.write_beats.is_empty())
            || self.write_address.waiting.is_some()
            || self.write_data.waiting.is_some()
    }

    pub fn is_idle(&self) -> bool {
        let reading = !self.reads.is_empty() || self.read_address.waiting.is_some();
        !(reading || self.is_writing() || self.offering_data || self.offering_response)
    }

    /// Takes what the last edge transferred, and drives the inputs for the next.
    #[inline]
    pub fn cycle(&mut self, pins: &mut impl Pins, memory: &mut Memory) -> Result<(), String> {
        self.now += 1;
        self.take_read(pins, memory)?;
        self.take_write(pins)?;
        if !self.offering_data || pins.is_high(Output::ReadDataReady) {
            self.offer_data(pins, memory);
        }
        if !self.offering_response || pins.is_high(Output::ResponseReady) {
            self.offer_response(pins, memory);
        }
        if let Some(stress) = &mut self.stress {
            self.read_address.ready = !stress.stalls();
            self.write_address.ready = !stress.stalls();
            self.write_data.ready = !stress.stalls();
            self.drive_ready(pins);
        }
        Ok(())
    }

    fn drive_ready(&self, pins: &mut impl Pins) {
        pins.set(Input::ReadAddressReady, self.read_address.ready.into());
        pins.set(Input::WriteAddressReady, self.write_address.ready.into());
        pins.set(Input::WriteDataReady, self.write_data.ready.into());
    }

    /// When to offer what is to arrive `latency` edges after this one, if it need not wait.
    fn due(&mut self, latency: u64, request: Request, partial: bool) -> u64 {
        let wait =
            self.timing.wait(self.now, request.address, request.beats * self.beat_bytes, partial);
        let stress = self.stress.as_mut();
        let delay = stress.map_or(0, |stress| stress.random.random_range(0..=stress.most_delay));
        self.now + latency.saturating_sub(1) + wait + delay
    }

    #[inline]
    fn take_read(&mut self, pins: &impl Pins, memory: &Memory) -> Result<(), String> {
        use Output::{ReadAddress, ReadAddressValid, ReadBurst, ReadId, ReadLength, ReadSize};
        let sample =
            || Request::sample(pins, [ReadId, ReadAddress, ReadLength, ReadSize, ReadBurst]);
        if let Some(request) = self.read_address.receive(pins.is_high(ReadAddressValid), sample)? {
            let request = request.check(self.beat_bytes)?;
            let early = self.stress.as_mut().is_none_or(|stress| stress.random.random());
            let snapshot = early.then(|| {
                let mut bytes = vec![0; (request.beats * self.beat_bytes) as usize];
                memory.read(request.address, &mut bytes);
                bytes
            });
            let due = self.due(self.latency, request, false);
            self.reads.push_back(Pending { request, due, contents: Reading { sent: 0, snapshot } });
        }
        Ok(())
    }

    #[inline]
    fn take_write(&mut self, pins: &impl Pins) -> Result<(), String> {
        use Output::{WriteAddress, WriteBurst, WriteId, WriteLength, WriteSize};
        let ports = [WriteId, WriteAddress, WriteLength, WriteSize, WriteBurst];
        let valid = pins.is_high(Output::WriteAddressValid);
        if let Some(request) = self.write_address.receive(valid, || Request::sample(pins, ports))? {
            self.write_requests.push_back(request.check(self.beat_bytes)?);
        }
        let sample = || {
            let (data, strobes) = pins.write_data();
            WriteBeat { data, strobes, last: pins.is_high(Output::WriteDataLast) }
        };
        if let Some(beat) = self.write_data.receive(pins.is_high(Output::WriteDataValid), sample)? {
            self.write_beats.push_back(beat);
        }

        let Some(&request) = self.write_requests.front() else { return Ok(()) };
        let beats = request.beats as usize;
        match self.write_beats.iter().take(beats).position(|beat| beat.last) {
            None if self.write_beats.len() < beats => Ok(()),
            Some(last) if last + 1 == beats => {
                self.write_requests.pop_front();
                let contents: Vec<_> = self.write_beats.drain(..beats).collect();
                let partial = contents.iter().any(WriteBeat::is_partial);
                let due = self.due(self.latency / WRITE_LATENCY_DIVISOR, request, partial);
                self.writes.push_back(Pending { request, due, contents });
                Ok(())
            }
            _ => Err(format!(
                "WLAST does not mark the last of the {beats} beats at {:#x}",
                request.address
            )),
        }
    }

    fn response_code(&self, request: Request) -> u32 {
        if self.failing.contains(&request.address) { SLAVE_ERROR } else { 0 }
    }

    #[inline]
    fn offer_data(&mut self, pins: &mut impl Pins, memory: &Memory) {
        let next = next(&self.reads, self.now, &mut self.stress);
        if self.offering_data != next.is_some() {
            self.offering_data = next.is_some();
            pins.set(Input::ReadDataValid, self.offering_data.into());
        }
        let Some(index) = next else { return };
        let Pending { request, contents: reading, .. } = &mut self.reads[index];
        let (request, offset) = (*request, reading.sent * self.beat_bytes);
        let mut beat = [0; MAX_BEAT_BYTES];
        let bytes = &mut beat[..self.beat_bytes as usize];
        match &reading.snapshot {
            Some(snapshot) => bytes.copy_from_slice(&snapshot[offset as usize..][..bytes.len()]),
            None => memory.read(request.address + offset, bytes),
        }
        if let Some(shadow) = &mut self.shadow {
            shadow.read(request.address + offset, bytes, memory);
        }
        reading.sent += 1;
        let last = reading.sent == request.beats;
        if last {
            self.reads.remove(index);
        }
        pins.set_read_data(&beat);
        pins.set(Input::ReadDataId, request.id);
        pins.set(Input::ReadDataCode, self.response_code(request));
        pins.set(Input::ReadDataLast, last.into());
    }

    #[inline]
    fn offer_response(&mut self, pins: &mut impl Pins, memory: &mut Memory) {
        let next = next(&self.writes, self.now, &mut self.stress);
        if self.offering_response != next.is_some() {
            self.offering_response = next.is_some();
            pins.set(Input::ResponseValid, self.offering_response.into());
        }
        let Some(write) = next.and_then(|index| self.writes.remove(index)) else { return };
        let code = self.response_code(write.request);
        pins.set(Input::ResponseId, write.request.id);
        pins.set(Input::ResponseCode, code);
        if code == SLAVE_ERROR {
            return;
        }
        for (number, beat) in (0..).zip(&write.contents) {
            let address = write.request.address + number * self.beat_bytes;
            let bytes = &beat.data[..self.beat_bytes as usize];
            memory.write_some(address, bytes, beat.strobes);
            if let Some(shadow) = &mut self.shadow {
                shadow.wrote(address, bytes, beat.strobes, memory);
            }
        }
    }
}

/// The burst to serve now. Those of one id are always served in order.
#[inline]
fn next<T>(queue: &VecDeque<Pending<T>>, now: u64, stress: &mut Option<Stress>) -> Option<usize> {
    let oldest = queue.front()?;
    let Some(stress) = stress else { return (oldest.due <= now).then_some(0) };
    if stress.stalls() {
        return None;
    }
    let id = queue[stress.random.random_range(0..queue.len() as u32) as usize].request.id;
    let index = queue.iter().position(|pending| pending.request.id == id)?;
    (queue[index].due <= now).then_some(index)
}

#[cfg(test)]
mod tests;
