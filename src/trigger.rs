//! A waveform of the cycles around an event.
//!
//! The run itself records nothing but its launches, so it is as fast as any. Once the event's cycle is known, the
//! launches run again with the waveform's window there.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use heddle_isa::debug::Encoding;
use heddle_isa::{Config, Kernel};
use heddle_runtime::hardware::{Wave, WaveEvent};
use heddle_runtime::trace::{Event, Mismatch, Observer, Sampler};
use heddle_runtime::{
    Begun, Device, EngineError, Error, InputError, Launch, Memory, Outcome, Recording, Report,
    Stop, Witness,
};

use crate::Simulation;
use crate::debugger::code::Code;
use crate::debugger::expression::{Expression, Ty, Value, World};
use crate::debugger::location::{Location, arriving};
use crate::simulation::Watchers;

/// The event to wait for: `failure`, `FILE:LINE`, `pc=N`, or a condition on signals.
#[derive(Clone, Debug)]
pub struct When(Awaited);

#[derive(Clone, Debug)]
enum Awaited {
    Failure,
    Issue(Location),
    /// Each of its names is one of these paths.
    Signals(Expression, Vec<String>),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(match Location::parse(text.trim())? {
            _ if text.trim() == "failure" => Awaited::Failure,
            Location::Function(_) => {
                let (mut condition, mut paths) = (Expression::parse(text)?, Vec::new());
                join_paths(&mut condition, &mut paths)?;
                if paths.is_empty() {
                    return Err(
                        "write `failure`, `FILE:LINE`, `pc=N`, or a condition that names a signal"
                            .into(),
                    );
                }
                Awaited::Signals(condition, paths)
            }
            location => Awaited::Issue(location),
        }))
    }
}

impl When {
    /// Refuses a line or a pc at which none of a job's kernels has code. `module` is what messages call their file.
    pub fn check(&self, kernels: &[Arc<Kernel>], module: &Path) -> Result<(), InputError> {
        let Awaited::Issue(location) = &self.0 else { return Ok(()) };
        location
            .require_in(kernels.iter().map(|kernel| Code { kernel, path: module }))
            .map_err(InputError::new)
    }
}

/// Turns each `a.b.c` into one name, and lists those.
fn join_paths(expression: &mut Expression, paths: &mut Vec<String>) -> Result<(), String> {
    fn path(expression: &Expression) -> Option<String> {
        match expression {
            Expression::Name(name) => Some(name.clone()),
            Expression::Member(scope, name) => Some(format!("{}.{name}", path(scope)?)),
            _ => None,
        }
    }
    match expression {
        // A viewer shows the top module's name first.
        _ if let Some(path) = path(expression) => {
            let path = path.strip_prefix("gpu.").unwrap_or(&path);
            paths.push(path.to_owned());
            *expression = Expression::Name(path.to_owned());
        }
        Expression::Member(..) | Expression::Unary("*" | "&", _) | Expression::Binary("@", _) => {
            return Err("a signal is a number; for bit 3 of `x`, write `x >> 3 & 1`".to_owned());
        }
        Expression::Unary(_, operand) | Expression::Cast { operand, .. } => {
            join_paths(operand, paths)?
        }
        Expression::Binary(_, operands) => {
            operands.iter_mut().try_for_each(|it| join_paths(it, paths))?
        }
        _ => {}
    }
    Ok(())
}

/// Signals by their paths, and their values in one cycle.
struct Signals<'a>(&'a [String], &'a [u64]);

impl World for Signals<'_> {
    fn look_up(&self, name: &str) -> Result<Value, String> {
        let place = self.0.iter().position(|path| path == name).expect("every name is a path");
        Ok(Value::new(Ty::Number(Encoding::Unsigned, 8), self.1[place]))
    }
}

/// Waits for an event while a device runs, and then writes its waveform. Its clones are the same trigger.
#[derive(Clone)]
pub struct Trigger(Arc<Mutex<State>>);

struct State {
    awaited: Awaited,
    wave: Wave,
    /// How many cycles the waveform has before the event and after it.
    window: (u64, u64),
    config: Config,
    recording: Recording,
    /// Where the location is in the kernel that runs.
    pcs: Vec<u32>,
    /// The first time that this launch did what is awaited, or for a failure showed a fault.
    seen: Option<WaveEvent>,
    has_fired: bool,
}

/// When the event came, and the cycles that the waveform holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fired {
    /// Counted from 0.
    pub launch: usize,
    /// In that launch.
    pub cycle: u64,
    /// The launch may have ended sooner.
    pub cycles: Range<u64>,
}

impl Trigger {
    /// Only the launch and the cycles that `wave` names are searched.
    pub fn new(when: When, wave: Wave, before: u64, after: u64) -> Self {
        let (config, recording, pcs, seen, has_fired) = Default::default();
        let window = (before, after);
        Self(Arc::new(Mutex::new(State {
            awaited: when.0,
            wave,
            window,
            config,
            recording,
            pcs,
            seen,
            has_fired,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Builds the machine, with this watching it.
    pub fn open(&self, simulation: &Simulation, config: &Config) -> Result<Device, InputError> {
        self.lock().config = config.clone();
        let is_issue = matches!(self.lock().awaited, Awaited::Issue(_));
        let observer = is_issue.then(|| Box::new(self.clone()) as Box<dyn Observer>);
        // This refuses an engine that has no waveform, before anything runs.
        Simulation { wave: Some(self.lock().wave.clone()), ..simulation.clone() }.check()?;
        let mut device = simulation
            .open_watched(config, Watchers { observer, samplers: vec![Box::new(self.clone())] })?;
        device.call_witness(Box::new(self.clone()));
        Ok(device)
    }

    /// Writes the waveform, if the event has come. `simulation` must be the one that was opened.
    pub fn write(&self, simulation: &Simulation) -> Result<Option<Fired>, InputError> {
        let state = self.lock();
        let Some(event) = state.seen.filter(|_| state.has_fired) else { return Ok(None) };
        let (launch, cycle, (before, after)) =
            (state.recording.count() - 1, event.cycle, state.window);
        let cycles = cycle.saturating_sub(before)..cycle.saturating_add(after).saturating_add(1);
        let mut wave = state.wave.clone();
        (wave.trace.cycles, wave.launch, wave.event) = (cycles.clone(), Some(launch), Some(event));
        simulation.replay(&state.config, &state.recording, wave, &Stop::default())?;
        Ok(Some(Fired { launch: state.recording.launch(launch).number, cycle, cycles }))
    }
}

impl State {
    fn see(&mut self, cycle: u64, sm: usize) {
        let is_searched = self.wave.launch.is_none_or(|launch| {
            self.recording
                .count()
                .checked_sub(1)
                .is_some_and(|last| self.recording.launch(last).number == launch)
        });
        if is_searched && self.wave.trace.cycles.contains(&cycle) {
            self.seen.get_or_insert(WaveEvent { cycle, sm });
        }
    }
}

impl Witness for Trigger {
    fn begin(&mut self, begun: &Begun, memory: &Memory) {
        let state = &mut *self.lock();
        if !state.has_fired {
            state.recording.add(begun, memory);
            state.seen = None;
            if let Awaited::Issue(location) = &state.awaited {
                state.pcs = location.pcs(Code { kernel: &begun.kernel, path: &begun.path });
            }
        }
    }

    fn end(&mut self, result: &Result<Report, Error>) {
        let state = &mut *self.lock();
        match (&state.awaited, result) {
            _ if state.has_fired => {}
            (Awaited::Failure, Ok(_)) => state.seen = None,
            (Awaited::Failure, Err(Error::Stopped(report))) => {
                state.see(report.outcome.counters.time(), 0)
            }
            (Awaited::Failure, Err(Error::Engine { error, .. })) => match error {
                EngineError::Mismatch { cycle, mismatch }
                | EngineError::Hang { cycle, mismatch } => {
                    state.seen = None;
                    state.see(*cycle, mismatch.warp.unwrap_or(0) as usize / state.config.warps);
                }
                EngineError::Hardware { cycle, message } => state.see(*cycle, sm_named_in(message)),
                _ => {}
            },
            _ => {}
        }
        state.has_fired = state.seen.is_some();
    }
}

/// The SM in the first path that a text has, or else 0.
fn sm_named_in(text: &str) -> usize {
    text.split('.').find_map(|scope| scope.strip_prefix("sm")?.parse().ok()).unwrap_or(0)
}

impl Observer for Trigger {
    fn begin(&mut self, _: &Launch, _: &Memory) {}

    fn event(&mut self, cycle: u64, event: &Event) -> Result<(), Mismatch> {
        let state = &mut *self.lock();
        if let &Event::Issue { warp, pc, active, executed } = event
            && state.seen.is_none()
            && state.pcs.contains(&pc)
        {
            let word = state.recording.launch(state.recording.count() - 1).kernel.code[pc as usize];
            if matches!(state.awaited, Awaited::Issue(Location::Pc(_)))
                || arriving(word, active, executed) != 0
            {
                state.see(cycle, warp as usize / state.config.warps);
            }
        }
        Ok(())
    }

    fn end(&mut self, _: &Outcome, _: &Memory) -> Result<(), Mismatch> {
        Ok(())
    }
}

impl Sampler for Trigger {
    fn signals(&self) -> Vec<String> {
        let state = self.lock();
        match &state.awaited {
            Awaited::Failure => {
                (0..state.config.sms).map(|sm| format!("sm{sm}.fault_valid")).collect()
            }
            Awaited::Issue(_) => Vec::new(),
            Awaited::Signals(_, paths) => paths.clone(),
        }
    }

    fn is_optional(&self) -> bool {
        matches!(self.lock().awaited, Awaited::Failure)
    }

    fn sample(&mut self, cycle: u64, values: &[u64]) {
        let state = &mut *self.lock();
        let sm = match &state.awaited {
            _ if state.seen.is_some() => None,
            Awaited::Signals(condition, paths) => {
                let holds = (&Signals(paths, values) as &dyn World).holds(condition);
                (holds == Ok(true)).then(|| sm_named_in(&paths[0]))
            }
            _ => values.iter().position(|&faults| faults != 0),
        };
        sm.into_iter().for_each(|sm| state.see(cycle, sm));
    }
}
