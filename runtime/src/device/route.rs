//! Runs only some launches on the device's engine, and the others on a faster one, in the same memory.

use std::path::PathBuf;

use super::Device;
use super::sample::{self, Sample};
use crate::{End, Engine, EngineError, Launch, Outcome};

/// Which launches a device is to study, and how.
#[non_exhaustive]
pub struct Routing {
    /// Is asked of each launch while the profiler is on, with the kernel's name, whether that launch is *chosen*.
    pub chooses: Box<dyn FnMut(&str) -> bool + Send>,
    /// Whether the profiler is on.
    pub is_on: bool,
    /// What runs the other launches. Without it, the device's own engine does.
    pub stand_in: Option<Box<dyn Engine>>,
    /// Whether the stand-in also finishes the large grids of chosen launches.
    pub samples: bool,
    /// The folder in which each chosen launch is written as a job.
    pub capture: Option<PathBuf>,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            chooses: Box::new(|_| true),
            is_on: true,
            stand_in: None,
            samples: false,
            capture: None,
        }
    }
}

/// What ran a launch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RanOn {
    /// The device's own engine.
    Engine,
    /// The [stand-in](Routing::stand_in).
    StandIn,
    /// The engine ran its first blocks, and the stand-in the rest.
    Both(Sample),
}

/// The share of a launch that goes to the device's own engine.
pub(super) enum Route {
    Whole,
    Nothing,
    /// The blocks of this smaller grid, of which so many are resident at once.
    First([u32; 3], u64),
}

impl Device {
    /// Says which of the later launches are to be studied.
    pub fn route(&mut self, mut routing: Routing) {
        routing.stand_in.iter_mut().for_each(|engine| engine.obey(self.stop.clone()));
        self.routing = routing;
    }

    /// Does the work of `cudaProfilerStart` and `cudaProfilerStop`: no launch is chosen while the profiler is off.
    pub fn set_profiler(&mut self, is_on: bool) {
        self.routing.is_on = is_on;
    }

    /// A stand-in counts instructions, and may run as many as the machine could issue within the limit of cycles.
    pub(super) fn stand_ins_limit(&self) -> u64 {
        self.max_cycles.saturating_mul((self.config().sms * self.config().partitions) as u64)
    }

    /// An SM holds so many `blocks` at once.
    pub(super) fn find_route(&mut self, is_chosen: bool, launch: &Launch, blocks: u32) -> Route {
        let sms = self.config().sms as u64;
        match &mut self.routing.stand_in {
            Some(_) if !is_chosen => Route::Nothing,
            Some(stand_in) if self.routing.samples => {
                let wave = u64::from(blocks) * sms;
                let grid = sample::choose(&mut **stand_in, launch, &self.memory, wave);
                grid.map_or(Route::Whole, |grid| Route::First(grid, wave))
            }
            _ => Route::Whole,
        }
    }

    pub(super) fn follow(
        &mut self,
        route: &Route,
        launch: &Launch,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(Outcome, RanOn), EngineError> {
        let (limit, memory, max_cycles) =
            (self.stand_ins_limit(), &mut self.memory, self.max_cycles);
        match (route, &mut self.routing.stand_in, &mut self.sanitizer) {
            (Route::Nothing, Some(stand_in), _) => {
                Ok((stand_in.launch(launch, memory, limit, progress)?, RanOn::StandIn))
            }
            (&Route::First(grid, wave), Some(stand_in), _) => {
                let first = Launch { grid, ..launch.clone() };
                let begun = self.engine.launch(&first, memory, max_cycles, progress)?;
                if begun.end != End::Completed {
                    return Ok((begun, RanOn::Engine));
                }
                let cycles = begun.counters.time();
                let rest =
                    stand_in.launch_from(launch, first.blocks(), memory, limit, &mut |_| {
                        progress(cycles)
                    })?;
                let both = rest
                    .counters
                    .iter()
                    .map(|(it, count)| (it, count + begun.counters.get(it).unwrap_or(0)));
                let known =
                    both.filter(|&(counter, _)| begun.counters.get(counter).is_some()).collect();
                let sample = Sample::new(
                    (first.blocks(), wave),
                    begun.counters,
                    self.engine.pace(),
                    &rest.counters,
                );
                Ok((Outcome { end: rest.end, counters: known }, RanOn::Both(sample)))
            }
            (_, _, Some(sanitizer)) => Ok((
                self.engine.launch_sanitized(launch, memory, max_cycles, progress, sanitizer)?,
                RanOn::Engine,
            )),
            _ => Ok((self.engine.launch(launch, memory, max_cycles, progress)?, RanOn::Engine)),
        }
    }
}
