//! Streams, and events in simulated time.

use std::collections::HashMap;

use heddle_runtime::{RanOn, Report};

use super::code::require;
use super::{Called, Code, Runtime};

/// The null stream, `cudaStreamLegacy` and `cudaStreamPerThread`.
const DEFAULT_STREAMS: u64 = 3;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// Simulated time, and how many of the launches in it were not timed as a whole.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub cycles: f64,
    untimed: u64,
    estimated: u64,
}

impl Time {
    pub fn pass(&mut self, launch: &Report) {
        self.cycles += launch.time() as f64;
        self.untimed += u64::from(launch.ran_on == RanOn::StandIn);
        self.estimated += u64::from(launch.sample().is_some());
    }
}

pub struct Event {
    is_timed: bool,
    recorded: Option<Time>,
}

#[derive(Default)]
pub struct Streams {
    /// With their flags.
    streams: HashMap<u64, u32>,
    events: HashMap<u64, Event>,
    created: u64,
}

/// The flags of recording an event or waiting for it. The only one is for capturing a graph.
pub fn outside_a_capture(flags: u64) -> Called {
    if flags as u32 == 1 { Err(Code::ILLEGAL_STATE) } else { require(flags as u32 == 0) }
}

impl Runtime<'_> {
    fn new_handle(&mut self, out: u64) -> Called<u64> {
        self.context.streams.created += 1;
        let handle = 16 * self.context.streams.created;
        self.host.write_long(out, handle).map(|()| handle)
    }

    pub(super) fn create_stream(&mut self, out: u64, flags: u32) -> Called {
        require(flags <= 1)?;
        let handle = self.new_handle(out)?;
        self.context.streams.streams.insert(handle, flags);
        Ok(())
    }

    /// Its flags.
    pub(super) fn stream(&self, handle: u64) -> Called<u32> {
        let flags = self.context.streams.streams.get(&handle).copied();
        flags.or((handle < DEFAULT_STREAMS).then_some(0)).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn destroy_stream(&mut self, handle: u64) -> Called {
        self.context.streams.streams.remove(&handle).map(drop).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn create_event(&mut self, out: u64, flags: u32) -> Called {
        require(flags <= 7 && flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS)?;
        let event = Event { is_timed: flags & DISABLE_TIMING == 0, recorded: None };
        let handle = self.new_handle(out)?;
        self.context.streams.events.insert(handle, event);
        Ok(())
    }

    pub(super) fn event(&mut self, handle: u64) -> Called<&mut Event> {
        self.context.streams.events.get_mut(&handle).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn destroy_event(&mut self, handle: u64) -> Called {
        self.context.streams.events.remove(&handle).map(drop).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn record(&mut self, event: u64, stream: u64) -> Called {
        self.stream(stream)?;
        self.event(event)?.recorded = Some(self.lasting.time);
        Ok(())
    }

    pub(super) fn elapsed(&mut self, out: u64, start: u64, end: u64) -> Called {
        let mut time = |handle| {
            let event = self.event(handle)?;
            event.recorded.filter(|_| event.is_timed).ok_or(Code::INVALID_HANDLE)
        };
        let (end, start) = (time(end)?, time(start)?);
        let mut cycles = end.cycles - start.cycles;
        if end.untimed != start.untimed {
            cycles = f64::NAN;
            self.warn(
                "`cudaEventElapsedTime` gives NaN across a launch that ran on the golden model"
                    .into(),
            );
        } else if end.estimated != start.estimated {
            self.warn(
                "`cudaEventElapsedTime` gives an estimate across a launch that was sampled".into(),
            );
        }
        let milliseconds = cycles / (self.device.config().clock_mhz * 1000) as f64;
        self.host.write(out, &(milliseconds as f32).to_le_bytes())
    }
}
