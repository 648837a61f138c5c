//! The golden engine: runs a launch on the model, a warp at a time, with no notion of cycles.

mod apart;
mod execute;
mod memories;
mod overlay;
mod run;
mod undefined;
mod watch;

use heddle_isa::Config;
use heddle_runtime::sanitize::Sanitizer;
use heddle_runtime::trace::Event;
use heddle_runtime::{End, Engine, EngineError, Launch, Memory, Outcome, Stop};

use self::apart::Apart;
pub(crate) use self::execute::execute;
pub(crate) use self::memories::Memories;
use self::run::{Home, Run};

/// The golden SIMT model as an [`Engine`].
///
/// It keeps as many blocks resident as the hardware would, and their warps take turns. Its limit,
/// its progress and the `clock` register all count warp instructions.
pub struct Golden {
    config: Config,
    large_l1: bool,
    stop: Stop,
    listener: Option<Listener>,
    threads: usize,
}

/// Hears of each warp's start and each issue, with the number of instructions before it.
pub type Listener = Box<dyn FnMut(u64, &Event) + Send>;

impl Golden {
    /// A model of this machine.
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            large_l1: false,
            stop: Stop::default(),
            listener: None,
            threads: 1,
        }
    }

    /// The same model, which shares a launch's blocks among so many threads where no result can depend on that.
    #[must_use]
    pub fn on_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The same model, which tells what its warps do.
    #[must_use]
    pub fn telling(self, listener: Listener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    fn run(
        &mut self,
        (launch, first): (&Launch, u64),
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
        sanitizer: Option<&mut Sanitizer>,
    ) -> Outcome {
        let config = self.config.split(self.large_l1);
        let fit = config.occupancy(launch.block_threads, launch.registers, launch.shared_bytes);
        let home = |place, sm| Home {
            sm,
            place,
            first_slot: sm * config.warps as u32 + place * launch.block_warps(),
        };
        let homes =
            (0..fit.blocks).flat_map(|place| (0..config.sms as u32).map(move |sm| home(place, sm)));
        let (homes, blocks) = (Vec::from_iter(homes), first..launch.blocks());
        let is_watched = sanitizer.is_some() || self.listener.is_some();
        let apart = Apart { config: &self.config, launch, stop: &self.stop, limit: max_cycles };
        if self.threads > 1
            && !is_watched
            && !homes.is_empty()
            && launch.block_threads > 0
            && blocks.end > first + 1
            && let Some((end, counts)) = apart.run(blocks.clone(), memory, self.threads, progress)
        {
            return Outcome { end, counters: counts.counters() };
        }
        let mut run = Run::new(&self.config, launch, &self.stop, memory);
        (run.sanitizer, run.listener) = (sanitizer, self.listener.as_mut());
        let end = run.grid(blocks, &homes, max_cycles, progress).unwrap_or_else(End::Fault);
        Outcome { end, counters: run.counts.counters() }
    }
}

impl Engine for Golden {
    fn config(&self) -> &Config {
        &self.config
    }

    fn split(&mut self, large_l1: bool) {
        self.large_l1 = large_l1;
    }

    fn obey(&mut self, stop: Stop) {
        self.stop = stop;
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        self.launch_from(launch, 0, memory, max_cycles, progress)
    }

    fn launch_from(
        &mut self,
        launch: &Launch,
        first: u64,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        Ok(self.run((launch, first), memory, max_cycles, progress, None))
    }

    fn launch_sanitized(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
        sanitizer: &mut Sanitizer,
    ) -> Result<Outcome, EngineError> {
        Ok(self.run((launch, 0), memory, max_cycles, progress, Some(sanitizer)))
    }
}
