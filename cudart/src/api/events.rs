//! Events, in simulated time.

use std::cell::Cell;
use std::rc::Rc;

use heddle_runtime::{RanOn, Report};

use super::graph::{Action, Capturing};
use super::queue::Ticket;
use super::work::Work;
use super::{Called, Code, Runtime, require};
use crate::host::Arguments;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// The flag of recording or waiting that makes a node of the graph that is being captured.
const EXTERNAL: u32 = 1;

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

/// Where an event was last recorded.
#[derive(Clone)]
enum Place {
    Nowhere,
    /// The time is known once the work is done.
    Queued(Ticket, Rc<Cell<Time>>),
    Captured(Capturing),
}

pub struct Event {
    is_timed: bool,
    place: Place,
}

impl Runtime<'_, '_> {
    fn create_event(&mut self, out: u64, flags: u32) -> Called {
        require(flags <= 7 && flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS)?;
        let event = Event { is_timed: flags & DISABLE_TIMING == 0, place: Place::Nowhere };
        let handle = self.give_handle(out)?;
        self.context.events.insert(handle, event);
        Ok(())
    }

    pub(super) fn event(&mut self, handle: u64) -> Called<&mut Event> {
        self.context.events.get_mut(&handle).ok_or(Code::INVALID_HANDLE)
    }

    /// Records an event as the work that `submit` is given.
    pub(super) fn stamp(
        &mut self,
        event: u64,
        submit: impl FnOnce(&mut Self, Work) -> Ticket,
    ) -> Ticket {
        let time = Rc::<Cell<Time>>::default();
        let ticket = submit(self, Work::Stamp(time.clone()));
        self.event(event).into_iter().for_each(|it| it.place = Place::Queued(ticket, time.clone()));
        ticket
    }

    /// The work that an event stands for, if that was submitted.
    pub(super) fn ticket_of(&self, event: u64) -> Option<Ticket> {
        let Place::Queued(ticket, _) = self.context.events.get(&event)?.place else { return None };
        Some(ticket)
    }

    pub(super) fn record(&mut self, event: u64, handle: u64, flags: u32) -> Called {
        require(flags <= EXTERNAL)?;
        self.event(event)?;
        let stream = self.open(handle)?;
        match (self.stream(handle)?.capturing.clone(), flags) {
            (Some(_), EXTERNAL) => self.capture(stream, Action::Record(event))?,
            (Some(capturing), _) => self.event(event)?.place = Place::Captured(capturing),
            (None, EXTERNAL) => return Err(Code::ILLEGAL_STATE),
            (None, _) => _ = self.stamp(event, |runtime, work| runtime.submit(stream, work, &[])),
        }
        Ok(())
    }

    pub(super) fn wait_for_event_in(&mut self, handle: u64, event: u64, flags: u32) -> Called {
        require(flags <= EXTERNAL)?;
        let (stream, place) = (self.open(handle)?, self.event(event)?.place.clone());
        match (place, self.is_capturing(stream), flags) {
            (_, true, EXTERNAL) => self.capture(stream, Action::Wait(event)),
            (_, false, EXTERNAL) => Err(Code::ILLEGAL_STATE),
            (Place::Nowhere, ..) => Ok(()),
            (Place::Captured(capturing), ..) => self.join_capture(stream, capturing),
            (Place::Queued(..), true, _) => {
                Err(self.spoil_capture_of(stream, Code::CAPTURE_ISOLATION))
            }
            (Place::Queued(ticket, _), false, _) => {
                self.submit(stream, Work::Nothing, &[ticket]);
                Ok(())
            }
        }
    }

    /// The work that the host waits for, or asks after, by an event.
    fn awaitable_event(&mut self, event: u64) -> Called<Vec<Ticket>> {
        match self.event(event)?.place.clone() {
            Place::Captured(capturing) => Err(self.spoil_by_event(&capturing)),
            _ => self.check_safe_in_captures().map(|()| Vec::from_iter(self.ticket_of(event))),
        }
    }

    fn elapsed(&mut self, out: u64, events: [u64; 2]) -> Called {
        let [start, end] = events.map(|handle| match self.event(handle)? {
            Event { is_timed: true, place: Place::Queued(ticket, time) } => {
                Ok((*ticket, time.clone()))
            }
            Event { is_timed: true, place: Place::Captured(_) } => Err(Code::INVALID_VALUE),
            _ => Err(Code::INVALID_HANDLE),
        });
        let (start, end) = (start?, end?);
        // Programs often ask without waiting, since a card has usually finished by then.
        self.device()?;
        self.query(vec![start.0, end.0])?;
        let (start, end) = (start.1.get(), end.1.get());
        let mut cycles = end.cycles - start.cycles;
        if end.untimed != start.untimed {
            cycles = f64::NAN;
            self.voice.warn(
                "`cudaEventElapsedTime` gives NaN across a launch that ran on the golden model",
            );
        } else if end.estimated != start.estimated {
            self.voice
                .warn("`cudaEventElapsedTime` gives an estimate across a launch that was sampled");
        }
        let milliseconds = cycles / (self.lasting.config.clock_mhz * 1000) as f64;
        self.host.write(out, &(milliseconds as f32).to_le_bytes())
    }

    pub(super) fn event_call(&mut self, name: &str, [a, b, c, ..]: Arguments) -> Called {
        match name {
            "Create" => self.create_event(a, 0),
            "CreateWithFlags" => self.create_event(a, b as u32),
            "Destroy" => self.context.events.remove(&a).map(drop).ok_or(Code::INVALID_HANDLE),
            "Record" => self.record(a, b, 0),
            "RecordWithFlags" => self.record(a, b, c as u32),
            "Synchronize" => self.awaitable_event(a).and_then(|tickets| self.wait(|_| tickets)),
            "Query" => self.awaitable_event(a).and_then(|tickets| self.query(tickets)),
            "ElapsedTime" => self.elapsed(a, [b, c]),
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
